-- Runs its arguments as a command, with TEST_POSTGRES naming a cluster that lasts as long.
local loop = require "support.loop"
local postgres = require "support.postgres"
local scope = require "support.scope"
local uv = require "luv"

local status

local function stop()
  status = status or 130
end

local ok, problem = pcall(function()
  for _, name in ipairs { "sigint", "sigterm" } do
    loop.own(uv.new_signal()):start(name, stop)
  end
  uv.os_setenv("TEST_POSTGRES", postgres.start().url)
  loop.own(
    assert(uv.spawn(arg[1], { args = { table.unpack(arg, 2) }, stdio = { 0, 1, 2 } }, function(code, signal)
      status = signal == 0 and code or 128 + signal
    end))
  )
  loop.wait_for(function()
    return status
  end, nil, math.huge)
end)
scope.leave()
assert(ok, problem)
os.exit(status)
