-- Ration's half of compare_json.py. For each line of stdin, a document in hexadecimal, it prints what
-- json.decode makes of it, in a form that leaves no doubt about types or bits, and that value encoded again.
local json = require "ration.json"

local function hex(bytes)
  return (bytes:gsub(".", function(byte)
    return ("%02x"):format(byte:byte())
  end))
end

local function describe(value)
  if math.type(value) == "float" then
    return "f" .. hex(string.pack(">d", value))
  elseif type(value) == "string" then
    return "s" .. hex(value)
  elseif type(value) ~= "table" then
    return tostring(value)
  end
  local parts = {}
  if json.is_array(value) then
    for index, item in ipairs(value) do
      parts[index] = describe(item)
    end
    return "[" .. table.concat(parts, ",") .. "]"
  end
  for key, item in pairs(value) do
    table.insert(parts, describe(key) .. ":" .. describe(item))
  end
  table.sort(parts)
  return "{" .. table.concat(parts, ",") .. "}"
end

for line in io.lines() do
  local text = line:gsub("..", function(digits)
    return string.char(tonumber(digits, 16))
  end)
  local is_read, value = pcall(json.decode, text, { nulls = true })
  print(is_read and describe(value) .. " " .. hex(json.encode(value)) or "refused")
end
