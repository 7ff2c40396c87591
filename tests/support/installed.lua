-- The package that `make deb` built, and a user who has nothing of the checkout.
local Process = require "support.process"
local Project = require "support.project"
local files = require "support.files"
local path = require "pl.path"
local uv = require "luv"

local installed = {}

local NOBODY = "65534"

-- Runs a command with the tests' own rights and environment, to its end.
function installed.run(command, cwd)
  return Process.start(command, { cwd = cwd, timeout = 300 }):wait()
end

function installed.deb()
  local version = installed.run({ Project.binary, "--version" }):ok().stdout:match " (%S+)"
  local architecture = installed.run({ "dpkg", "--print-architecture" }):ok().stdout:match "%S+"
  return ("%s/ration_%s_%s.deb"):format(path.dirname(Project.binary), version, architecture)
end

-- Returns the folder into which it is unpacked.
function installed.unpack()
  local root = files.temporary_folder()
  installed.run({ "dpkg-deb", "--extract", installed.deb(), root }):ok()
  return root
end

-- A new home, and a function that runs a shell script there: as nobody, if the tests run as root.
-- `bin` is added to the PATH.
function installed.user(bin)
  local home = files.temporary_folder()
  local env = {
    HOME = home,
    PATH = (bin or home .. "/.local/bin") .. ":/usr/bin:/bin",
    LANG = "C.UTF-8",
    TERM = "xterm",
  }
  return home,
    function(script, options)
      local command = { "bash", "-ec", script }
      if uv.getuid() == 0 then
        installed.run({ "chown", "-R", NOBODY .. ":" .. NOBODY, home }):ok()
        command = { "setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups", table.unpack(command) }
      end
      local terminal = options and options.terminal
      return Process.start(
        command,
        { cwd = home, env = env, terminal = terminal, timeout = terminal and 30 or 550 }
      )
    end
end

return installed
