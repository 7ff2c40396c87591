-- What the workflows of scaling.lua share. Each prints the CPU seconds of one CASE on COUNT rows, and without a case
-- returns the names of all.
local ration = require "ration"

local timing = { case = os.getenv "CASE", count = tonumber(os.getenv "COUNT" or "") }

-- Fails unless each function of the modules begins one of the names, or is `excused`.
function timing.check_coverage(names, modules, excused)
  local is_covered = {}
  for _, name in ipairs(names) do
    is_covered[name:match "^[%w_.]+"] = true
  end
  for _, module in ipairs(modules) do
    for member in pairs(ration[module]) do
      local name = module .. "." .. member
      assert(is_covered[name] or excused[name], "no benchmark for " .. name)
    end
  end
  return names
end

-- Times `call(prepare(count))` under the same conditions whatever the count, has `check` see the result, and exits.
function timing.run(prepare, call, check)
  collectgarbage "stop"
  local input = prepare(timing.count)
  -- A plain collection would leave the mode and the time of the next one to what happened before. Entering the
  -- generational mode collects everything, and its first step sets that time from the size of the heap.
  collectgarbage "incremental"
  collectgarbage "generational"
  collectgarbage "restart"
  collectgarbage "step"
  -- Otherwise a small input would start in the processor's cache, and a large one would not.
  assert(os.execute "dd if=/dev/zero of=/dev/null bs=32M count=3 status=none")
  local began = os.clock()
  local result = call(input)
  -- Making a table runs any collection that the call put off.
  local kept = { result }
  print(os.clock() - began)
  assert(not check or check(kept[1]), "a wrong result")
  os.exit()
end

return timing
