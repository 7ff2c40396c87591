-- For specs of tests/lua that read and write files.
local data_files = {}

local made = {}

-- The path of a new file that holds `text`, or of none. It lasts until `clean`.
function data_files.new(text)
  local path = os.tmpname()
  made[#made + 1] = path
  local file <close> = assert(io.open(path, "wb"))
  assert(text and file:write(text) or os.remove(path))
  return path
end

function data_files.text(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

function data_files.clean()
  while made[1] do
    os.remove(table.remove(made))
  end
end

return data_files
