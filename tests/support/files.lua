-- Files and temporary folders.
local dir = require "pl.dir"
local path = require "pl.path"
local scope = require "support.scope"
local utils = require "pl.utils"
local uv = require "luv"

local files = { root = uv.fs_realpath(path.dirname(debug.getinfo(1, "S").source:sub(2)) .. "/../..") }

-- Recorded replies of EDGAR, which are too large to keep in the repository.
files.edgar = os.getenv "EDGAR_RECORDINGS" or files.root .. "/../shared/edgar"

-- Nil if there is no such file.
function files.read(file)
  return (utils.readfile(file, true))
end

function files.write(file, text)
  dir.makepath(path.dirname(file))
  assert(utils.writefile(file, text, true))
  return file
end

function files.temporary_folder()
  local folder = uv.fs_realpath(assert(uv.fs_mkdtemp(uv.os_tmpdir() .. "/ration-test-XXXXXX")))
  scope.defer(function()
    assert(os.execute("rm -rf " .. utils.quote_arg(folder)))
  end)
  return folder
end

function files.gzip(text)
  local file = files.write(files.temporary_folder() .. "/plain", text)
  assert(os.execute("gzip " .. utils.quote_arg(file)))
  return files.read(file .. ".gz")
end

return files
