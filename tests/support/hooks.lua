-- Loaded by busted before any spec (see .busted): gives each file, block and test a scope.
local busted = require "busted"
local scope = require "support.scope"

-- Loaded here, so that busted does not unload it after each file.
require "support"

local function enter(element)
  scope.enter(element)
  return nil, true
end

local function leave(element)
  local problem = scope.leave()
  if problem then
    local block = { descriptor = "teardown", name = element.name, trace = element.trace }
    busted.publish({ "error", "teardown" }, block, nil, problem, element.trace)
  end
  return nil, true
end

for _, kind in ipairs { "file", "describe", "test" } do
  busted.subscribe({ kind, "start" }, enter, { priority = 1 })
  busted.subscribe({ kind, "end" }, leave)
end
