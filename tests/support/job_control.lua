-- Stopping and continuing the binary, as a shell with job control does.
local scope = require "support.scope"
local t = require "support"
local uv = require "luv"

local job_control = {}

-- The kernel discards SIGTSTP for an orphaned process group, so the command needs a parent in its session.
-- The inner shell has no job control, so its `wait` gives the exit status and never that of a stop.
local SHELL = [[exec bash -c 'set -m; (set +m; "$@" & echo "pid $!" >&2; wait $!) & wait $!' bash "$@"]]

-- Like project:start_script. Returns the shell's process, and the pid of the binary.
function job_control.start_script(project, source)
  local process = project:start_script(source, { shell = SHELL })
  local pid = math.tointeger(process:wait_for "pid (%d+)\n")
  scope.defer(function()
    if not process.status then
      uv.kill(pid, "sigkill")
    end
  end)
  return process, pid
end

function job_control.is_stopped(pid)
  return t.read(("/proc/%d/stat"):format(pid)):find "%) T" ~= nil
end

function job_control.wait_until_stopped(pid)
  t.wait_for(function()
    return job_control.is_stopped(pid)
  end, "the process to stop")
end

-- Sends a signal such as "sigtstp", and waits until it has taken effect.
function job_control.stop_process(pid, signal)
  uv.kill(pid, signal)
  job_control.wait_until_stopped(pid)
end

function job_control.continue_process(pid)
  uv.kill(pid, "sigcont")
end

-- Whether it holds an exclusive flock or POSIX lock that starts at `offset`, or at any offset if that is nil.
function job_control.holds_lock(pid, offset)
  return t.read("/proc/locks"):find(("ADVISORY +WRITE +%d %%S+ %s "):format(pid, offset or "%d+")) ~= nil
end

return job_control
