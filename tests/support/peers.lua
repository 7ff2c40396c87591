-- Other people's programs, for the benchmarks and the conformance checks. They install into the user's cache.
local Process = require "support.process"
local dir = require "pl.dir"
local files = require "support.files"
local path = require "pl.path"

local peers = {}

local CACHE = (os.getenv "XDG_CACHE_HOME" or os.getenv "HOME" .. "/.cache") .. "/ration-tools"

local function source(name)
  return ("%s/tests/%s/peers"):format(files.root, name)
end

-- Runs the installer, unless the folder already has what the file `pins` asks for.
local function provide(folder, pins, installer)
  local wanted = files.read(pins)
  if files.read(folder .. "/installed") ~= wanted then
    io.stderr:write(("Installing the peers into %s with %s\n"):format(folder, installer[1]))
    Process.start(installer, { timeout = 900 }):ok()
    files.write(folder .. "/installed", wanted)
  end
end

-- Installs what tests/NAME/peers/package.json pins, and copies the scripts that are beside it. Returns the folder.
function peers.install(name)
  local folder = ("%s/%s-peers"):format(CACHE, name)
  for _, file in ipairs(dir.getfiles(source(name))) do
    local copy, text = folder .. "/" .. path.basename(file), files.read(file)
    if files.read(copy) ~= text then
      files.write(copy, text)
    end
  end
  provide(folder, folder .. "/package.json", { "npm", "install", "--ignore-scripts", "--prefix", folder })
  return folder
end

-- Installs what tests/NAME/peers/environment.yml pins. Returns the folder of its programs.
function peers.install_programs(name)
  local folder, pins = ("%s/%s-programs"):format(CACHE, name), source(name) .. "/environment.yml"
  provide(folder, pins, { "micromamba", "create", "--quiet", "--yes", "--prefix", folder, "--file", pins })
  return folder .. "/bin"
end

return peers
