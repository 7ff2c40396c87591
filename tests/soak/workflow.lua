-- One worker of the soak. A batch is 200 calls: 186 items, 4 orders, and a list of 10 pages.
local jsonl = require "ration.jsonl"
local ration = require "ration"

local acme = ration.api "acme"
local params = ration.params { worker = 1, batches = 1 }

-- Ration does not send again what brought a reply that cannot be read.
local function persist(call, arguments)
  while true do
    local ok, result = pcall(call, arguments)
    if ok then
      return result
    elseif result.code ~= "bad_response" then
      error(result)
    end
  end
end

local function list(arguments)
  return acme.list:all(arguments)
end

local function fetch(arguments)
  if arguments.n == 1 then
    return { list = persist(list, arguments) }
  elseif arguments.n % 40 > 0 then
    return persist(acme.item, arguments)
  end
  local ok, result = pcall(acme.order, arguments)
  return ok and result or { failed = tostring(result.code) }
end

for batch = 1, params.batches do
  local calls = {}
  for n = 1, 191 do
    calls[n] = { worker = params.worker, batch = batch, n = n }
  end
  jsonl.append("rows.jsonl", ration.map(calls, fetch))
end
