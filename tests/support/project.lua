-- A user's project on a machine of its own: a folder, a home, a store, a clock and a clean environment.
-- In every file written through it, $URL stands for the URL of its first server, $URL2 for the second...
local Clock = require "support.clock"
local Process = require "support.process"
local Server = require "support.server"
local files = require "support.files"
local nginx = require "support.nginx"
local path = require "pl.path"
local postgres = require "support.postgres"
local stringx = require "pl.stringx"
local tablex = require "pl.tablex"

local Project = { binary = path.abspath(os.getenv "RATION_BINARY" or "build/ration", files.root) }
Project.__index = Project

-- A Wednesday, far from the edge of any day or month.
local DEFAULT_START = "2026-06-10T12:00:00Z"

local function clean_environment(home)
  return {
    PATH = os.getenv "PATH",
    HOME = home,
    TMPDIR = home,
    XDG_CONFIG_HOME = home .. "/config",
    XDG_STATE_HOME = home .. "/state",
    XDG_CACHE_HOME = home .. "/cache",
    XDG_DATA_HOME = home .. "/data",
    LANG = "C.UTF-8",
    TERM = "xterm",
    TZ = "UTC",
    RATION_SEED = "1",
    -- Built-in providers name real hosts. A call that strays to one fails on this before any lookup.
    https_proxy = "never://leave-this-machine",
    no_proxy = "127.0.0.1,localhost,::1",
    G_DEBUG = "fatal-criticals",
    G_SLICE = "always-malloc",
    ASAN_OPTIONS = os.getenv "ASAN_OPTIONS",
    UBSAN_OPTIONS = "print_stacktrace=1",
  }
end

-- Options: at (when the simulated clock starts); real_clock (for processes that run at the same time, since
-- each would skip the others' time); env (false unsets a name); config (ration.yaml); files (text by name).
function Project.new(options)
  options = options or {}
  local top = files.temporary_folder()
  local project =
    setmetatable({ dir = top .. "/project", home = top .. "/home", servers = {}, scripts = 0 }, Project)
  assert(path.mkdir(project.dir) and path.mkdir(project.home))
  project.store = project.home .. "/state/ration/ration.db"
  project.clock = options.real_clock and Clock.real() or Clock.simulated(top .. "/clock")
  if not options.real_clock then
    project.clock:set(options.at or DEFAULT_START)
  end
  project.env = clean_environment(project.home)
  project.env.RATION_STORE = postgres.url and postgres.new_store(postgres.url)
  tablex.update(project.env, options.env or {})
  project.env.RATION_CLOCK = project.clock.path
  for name, text in pairs(tablex.union(options.files or {}, { ["ration.yaml"] = options.config })) do
    project:write(name, text)
  end
  return project
end

-- Starts a scripted server on the project's clock.
function Project:serve(handler)
  table.insert(self.servers, Server.new(self.clock, handler))
  return self.servers[#self.servers]
end

-- Starts nginx (see nginx.lua). Its Date is the real one, so the project's clock is set to that.
function Project:nginx(options)
  if self.clock.path then
    self.clock:set(Clock.real():now())
  end
  table.insert(self.servers, nginx.start(options))
  return self.servers[#self.servers]
end

function Project:path(name)
  return path.abspath(name, self.dir)
end

-- Returns the file's whole path.
function Project:write(name, text)
  local filled = text:gsub("%$URL(%d?)", function(number)
    return assert(self.servers[tonumber(number) or 1], "$URL needs a server to be started first").url
  end)
  return files.write(self:path(name), filled)
end

-- Nil if there is no such file.
function Project:read(name)
  return files.read(self:path(name))
end

-- All that its store holds, to be searched for what must not be there.
function Project:stored()
  local location = self.env.RATION_STORE or self.store
  if location:find "^postgres" then
    return postgres.dump(location)
  end
  return files.read(location) .. (files.read(location .. "-wal") or "")
end

-- Writes ./ration.yaml. The text may be indented.
function Project:config(yaml)
  self:write("ration.yaml", stringx.dedent(yaml))
end

-- Writes the user's own ration.yaml.
function Project:user_config(yaml)
  self:write(self.home .. "/config/ration/ration.yaml", stringx.dedent(yaml))
end

-- Configures one provider, `acme`, with these settings and, unless they name a `url`, the first server's.
function Project:provider(settings)
  settings = stringx.dedent(settings or "")
  local url = ("\n" .. settings):find "\nurl:" and "" or "url: $URL\n"
  self:write("ration.yaml", "providers:\n  acme:\n" .. stringx.indent(url .. settings, 4))
  self.has_acme = true
end

-- Starts the binary. `arguments` is a list, or a string of words. Its named fields are options as for
-- Process.start, where `env` adds to the project's: project:start { "run", "a.lua", terminal = true }.
-- `shell` is a line for sh, in which "$@" is the command.
function Project:start(arguments)
  arguments = type(arguments) == "string" and stringx.split(arguments) or arguments
  local options = tablex.union(arguments, {
    cwd = self:path(arguments.cwd or "."),
    env = tablex.union(self.env, arguments.env or {}),
  })
  local command = { Project.binary, table.unpack(arguments) }
  return Process.start(
    arguments.shell and { "sh", "-c", arguments.shell, "sh", table.unpack(command) } or command,
    options
  )
end

-- Runs the binary to its end, whatever its status: project:run("check"):ok().
function Project:run(arguments)
  return self:start(arguments):wait()
end

-- Starts `ration run` on Lua source, in which `ration` and (after Project:provider) `acme` are defined.
-- `arguments` go after the file's name.
function Project:start_script(source, arguments)
  self.scripts = self.scripts + 1
  local name = ("script%d.lua"):format(self.scripts)
  local acme = self.has_acme and 'local acme = ration.api "acme"; ' or ""
  self:write(name, 'local ration = require "ration"; ' .. acme .. source)
  arguments = type(arguments) == "string" and stringx.split(arguments) or tablex.copy(arguments or {})
  return self:start(tablex.insertvalues(arguments, 1, { "run", name }))
end

function Project:script(source, arguments)
  return self:start_script(source, arguments):wait()
end

-- What the source returns. The run must succeed.
function Project:eval(source, arguments)
  return self:script(source, arguments):json()
end

-- The fields of the error that the source raises. It must raise one.
function Project:error_of(source, arguments)
  local catcher = [[local ok, raised = pcall(function() %s
    end)
    assert(not ok, "expected an error")
    local fields = {}
    for key, value in pairs(type(raised) == "table" and raised or { message = raised }) do
      fields[key] = value
    end
    return fields]]
  return self:eval(catcher:format(source), arguments)
end

-- `ration quota --json` for a provider (acme by default), keyed by the limit's name.
function Project:quota(provider)
  local limits = {}
  for _, row in ipairs(self:run({ "quota", provider or "acme", "--json" }):json()) do
    limits[row.limit] = row
  end
  return limits
end

return Project
