-- Makes the calls in CALLS, or else calls every tool that the server lists.
local json = require "ration.json"
local ration = require "ration"

local ARGUMENTS = { add_numbers = { a = 2, b = 3 }, valid_tool = { region = "west" } }

local peer, calls, results = ration.api "peer", {}, {}
for index, tool in ipairs(ration.tools "peer") do
  calls[index] = { name = tool.name, arguments = ARGUMENTS[tool.name] }
end
if os.getenv "CALLS" then
  calls = json.decode(os.getenv "CALLS", { nulls = true })
end
for _, call in ipairs(calls) do
  results[call.name] = peer[call.name](call.arguments)
end
return results
