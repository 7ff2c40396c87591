-- A child process. `stdout` and `stderr` grow as it runs; `status` is set when it has ended, as a shell would
-- give it (128 + N after signal N). If it is still running when the test ends, it is killed.
local json = require "dkjson"
local loop = require "support.loop"
local scope = require "support.scope"
local utils = require "pl.utils"
local uv = require "luv"

local Process = {}
Process.__index = Process

local CRASHES = {}
for _, name in ipairs { "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV" } do
  CRASHES[128 + uv.constants[name]] = name
end

-- script(1) lends the command a pseudo-terminal, on which stdout and stderr are one stream.
local function on_terminal(command, columns)
  local line = ("stty rows 40 cols %d; exec %s"):format(columns, utils.quote_arg(command))
  return { "script", "--quiet", "--return", "--flush", "--command", line, "/dev/null" }
end

local function capture(process, name)
  local pipe = process.pipes[name]
  pipe:read_start(function(_, bytes)
    if bytes then
      process[name] = process[name] .. bytes
    else
      loop.close(pipe)
    end
  end)
end

local function has_ended(process)
  return process.status and process.pipes.stdout:is_closing() and process.pipes.stderr:is_closing()
end

local function check_health(process)
  local output = process.stdout .. process.stderr
  local fault = CRASHES[process.status]
    or output:match "%f[%a]%a+Sanitizer"
    or output:match "%d: runtime error: "
  if fault and not process.reported then
    process.reported = true
    error(("crash or sanitizer report (%s) from %s"):format(fault, process), 0)
  end
end

-- Options: cwd; env (the whole environment, by name); stdin (text, or true to keep it open for `write`);
-- terminal (true, or its width); timeout (real seconds that `wait` allows).
function Process.start(command, options)
  local process =
    setmetatable({ command = command, timeout = options.timeout, stdout = "", stderr = "" }, Process)
  local pipes = { stdin = uv.new_pipe(), stdout = uv.new_pipe(), stderr = uv.new_pipe() }
  for _, pipe in pairs(pipes) do
    loop.own(pipe)
  end
  local env = {}
  for name, value in pairs(options.env or uv.os_environ()) do
    env[#env + 1] = value and name .. "=" .. value or nil
  end
  if options.terminal then
    command = on_terminal(command, tonumber(options.terminal) or 100)
  end

  local handle, pid = uv.spawn(command[1], {
    args = { table.unpack(command, 2) },
    cwd = options.cwd,
    env = env,
    stdio = { pipes.stdin, pipes.stdout, pipes.stderr },
    detached = true, -- a group of its own, so that its children can be ended with it
  }, function(code, signal)
    process.status = signal == 0 and code or 128 + signal
  end)
  loop.own(assert(handle, ("cannot run %s: %s"):format(command[1], pid)))
  process.pid, process.pipes = pid, pipes
  scope.defer(function()
    process:kill()
  end)

  capture(process, "stdout")
  capture(process, "stderr")
  if type(options.stdin) == "string" then
    process:write(options.stdin)
  end
  if options.stdin ~= true and not options.terminal then
    process:close_stdin()
  end
  return process
end

function Process:__tostring()
  local command = table.concat(self.command, " ")
  return ("%s\nstatus: %s\nstdout: %s\nstderr: %s"):format(command, self.status, self.stdout, self.stderr)
end

-- On a terminal this types; "\3" is Ctrl-C.
function Process:write(text)
  self.pipes.stdin:write(text)
end

function Process:close_stdin()
  self.pipes.stdin:shutdown()
end

-- `name` is "sigint", "sigterm" and so on.
function Process:signal(name)
  assert(not self.status, "the process has already ended: " .. tostring(self))
  uv.kill(self.pid, name)
  return self
end

-- kill -9, of its children too.
function Process:kill()
  if not has_ended(self) then
    uv.kill(-self.pid, "sigkill")
  end
  return self:wait()
end

-- Waits for the end. A crash or a sanitizer's report fails the test.
function Process:wait()
  loop.wait_for(function()
    return has_ended(self)
  end, function()
    return "the end of " .. tostring(self)
  end, self.timeout)
  check_health(self)
  return self
end

-- Waits for the Lua pattern to turn up in stdout or stderr, and returns its first capture.
function Process:wait_for(pattern)
  return loop.wait_for(function()
    local found = self.stdout:match(pattern) or self.stderr:match(pattern)
    return found or has_ended(self) and error(("no %q from %s"):format(pattern, self), 0)
  end, function()
    return ("%q from %s"):format(pattern, self)
  end, self.timeout)
end

-- Waits, and fails the test unless the exit status is `status`.
function Process:exits(status)
  if self:wait().status ~= status then
    error(("expected status %d from %s"):format(status, self), 2)
  end
  return self
end

function Process:ok()
  return self:exits(0)
end

-- What a successful process printed, decoded. Nothing and null are nil.
function Process:json()
  local value, _, problem = json.decode(self:ok().stdout)
  assert(not problem or self.stdout == "", ("expected JSON from %s"):format(self))
  return value
end

return Process
