-- The test's event loop. It turns only while the test waits, so specs read as straight-line code.
local scope = require "support.scope"
local uv = require "luv"

local loop = { PATIENCE = 60 }

local failure -- raised in a callback, and not yet in the test

-- A write to a connection that the binary has closed must not end the test.
local sigpipe = uv.new_signal()
sigpipe:start("sigpipe", function() end)
sigpipe:unref()

-- Wraps a callback so that its error fails the test, rather than ending the process.
function loop.guard(callback)
  return function(...)
    local ok, problem = xpcall(callback, debug.traceback, ...)
    failure = failure or not ok and problem or nil
  end
end

function loop.close(handle)
  if not handle:is_closing() then
    handle:close()
  end
end

-- Hands the handle to the current scope.
function loop.own(handle)
  scope.defer(function()
    loop.close(handle)
    uv.run "nowait"
  end)
  return handle
end

function loop.free_port()
  local socket = uv.new_tcp()
  assert(socket:bind("127.0.0.1", 0))
  local port = socket:getsockname().port
  socket:close()
  uv.run "nowait"
  return port
end

function loop.after(seconds, callback)
  local timer = loop.own(uv.new_timer())
  uv.update_time()
  timer:start(math.ceil(seconds * 1000), 0, loop.guard(callback))
end

-- Turns the loop until `condition` returns a value, and returns that. `what` is for the failure message.
function loop.wait_for(condition, what, seconds)
  local deadline = uv.hrtime() + (seconds or loop.PATIENCE) * 1e9
  local tick = uv.new_timer()
  local _ <close> = setmetatable({}, {
    __close = function()
      tick:close()
      uv.run "nowait"
    end,
  })
  tick:start(20, 20, function() end)
  while true do
    if failure then
      local problem = failure
      failure = nil
      error(problem, 0)
    end
    local value = condition()
    if value then
      return value
    elseif uv.hrtime() > deadline then
      error("gave up waiting for " .. (type(what) == "function" and what() or what or "a condition"), 2)
    end
    uv.run "once"
  end
end

-- Lets real time pass while servers keep answering.
function loop.sleep(seconds)
  local deadline = uv.hrtime() + seconds * 1e9
  loop.wait_for(function()
    return uv.hrtime() >= deadline
  end)
end

return loop
