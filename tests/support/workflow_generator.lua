-- Generates random workflows for tests/e2e/resume_property_spec.lua.
--
-- Every task has a label, which is part of all that it sends and writes, and a trace of all that it has seen. Files
-- whose names start with "shared" are written by all tasks, in no fixed order; each other file belongs to one task.
local generator = {}

local PRELUDE = [[
local ration = require "ration"
local acme, csv, file = ration.api "acme", ration.csv, ration.file

local function get(task, step)
  return acme.get { label = task.label .. "/" .. step }
end

local caught_quota

local function try_get(task, step, kind)
  local ok, result = pcall(acme.get, { label = task.label .. "/" .. step, fails = kind })
  caught_quota = not ok and result.code == "budget_exceeded" and result or caught_quota
  return ok and result or result.code
end

-- Whether a call that was in flight at a kill has run cannot be known.
local function post(task, step)
  local label, clock = task.label .. "/" .. step, "@" .. os.time()
  local ok, problem = pcall(acme.post, { label = label, trace = task.trace, clock = clock })
  if not ok and problem.code == "outcome_unknown" then
    ration.log("in flight: " .. label)
  elseif not ok then
    error(problem)
  end
  csv.append("shared_posts.csv", { label = label, clock = "t" .. clock })
end

local function describe(task, step)
  return ("%s/%s %s @%d"):format(task.label, step, task.trace, os.time())
end

local function write_with_io(path, mode, text)
  local handle = assert(io.open(path, mode))
  handle:write(text, "\n")
  handle:close()
end

local function count_lines(path)
  local handle <close> = io.open(path)
  return handle and select(2, handle:read("a"):gsub("\n", "")) or "none"
end

local function rewrite_with_row(path, text)
  local exists, rows = pcall(csv.read, path)
  rows = exists and rows or {}
  table.insert(rows, 1, { text = text })
  csv.write(path, rows)
  return #rows
end

local function rewrite_by_rename(path, text)
  local handle <close> = io.open(path)
  write_with_io(path .. ".new", "w", text .. "\n" .. (handle and handle:read "a" or ""))
  assert(os.rename(path .. ".new", path))
end

local function observe(task, value)
  task.trace = (task.trace .. "," .. tostring(value)):sub(-60)
end

local function start(parent, step, body)
  local task = { label = parent.label .. "." .. step, trace = "" }
  body(task)
  return task.trace
end

ration.state.seen = ration.state.seen or {}
local task = { label = "main", trace = "" }
]]

-- STEP stands for a number that no other statement has.
local STATEMENTS = {
  "observe(task, get(task, STEP))",
  "observe(task, get(task, STEP))",
  'observe(task, try_get(task, STEP, "never"))',
  'observe(task, try_get(task, STEP, "404"))',
  'observe(task, try_get(task, STEP, "500"))',
  'observe(task, try_get(task, STEP, "once"))',
  'observe(task, acme.get:fetch({ label = task.label .. "/STEP" }).source)',
  "observe(task, math.random(1000))",
  "ration.sleep(math.random(3))",
  'observe(task, select(2, pcall(ration.with_timeout, "1m", ration.sleep, "1h")).code)',
  "post(task, STEP)",
  "post(task, STEP)",
  'csv.append("shared.csv", { text = describe(task, STEP) })',
  'file.append("shared_ticks.txt", "tick\\n")',
  'write_with_io("shared.log", "a", describe(task, STEP))',
  'rewrite_with_row("shared_table.csv", describe(task, STEP))',
  'ration.jsonl.append(task.label .. ".txt", { text = describe(task, STEP) })',
  'write_with_io(task.label .. ".txt", "a", describe(task, STEP))',
  'write_with_io(task.label .. ".txt", "w", describe(task, STEP))',
  'file.write(task.label .. ".txt", describe(task, STEP) .. "\\n")',
  'rewrite_by_rename(task.label .. ".txt", describe(task, STEP))',
  'observe(task, count_lines(task.label .. ".txt"))',
  'observe(task, os.remove(task.label .. ".txt") or false)',
  'observe(task, rewrite_with_row(task.label .. ".csv", describe(task, STEP)))',
  "ration.state.seen[task.label] = task.trace; ration.state[STEP] = (ration.state[STEP] or 0) + 1",
}

-- BODY stands for the statements of a child task.
local NESTINGS = {
  [[observe(task, table.concat(ration.map({ 1, 2, 3 }, function(index)
    return start(task, "STEP_" .. index, function(task) BODY end)
  end, { concurrency = 2 })))]],
  [[do local child = ration.spawn(start, task, STEP, function(task) BODY end)
    observe(task, get(task, STEP)) observe(task, child:wait()) end]],
  [[observe(task, ration.with_timeout("10h", start, task, STEP, function(task) BODY end))]],
}

-- Files that exist before the run, by name.
generator.FILES = { ["main.txt"] = "old\n", ["main.csv"] = "text\nold\n", ["shared.csv"] = "text\nold\n" }

-- A quota always stops the workflow: the last call is never caught, and if the journal answers that call, a quota
-- that was caught earlier is raised again.
local EPILOGUE = [[

observe(task, get(task, "last"))
assert(not caught_quota, caught_quota)
return task.trace
]]

-- The source of a workflow, drawn from math.random.
function generator.generate()
  local step = 0
  local function generate_block(depth)
    local lines = {}
    for index = 1, math.random(3, 12 - 3 * depth) do
      step = step + 1
      local is_nested = depth < 2 and math.random(6) == 1
      local choices = is_nested and NESTINGS or STATEMENTS
      lines[index] = choices[math.random(#choices)]:gsub("STEP", step):gsub("BODY", function()
        return generate_block(depth + 1)
      end)
    end
    return table.concat(lines, "\n")
  end
  return PRELUDE .. generate_block(0) .. EPILOGUE
end

return generator
