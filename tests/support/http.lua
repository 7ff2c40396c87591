-- HTTP/1.1 as bytes: reads requests and writes the heads of replies.
local json = require "dkjson"

local http = {}

local function unescape(text)
  return (text:gsub("%%(%x%x)", function(hex)
    return string.char(tonumber(hex, 16))
  end))
end

-- A name that is repeated gives a list.
function http.parse_query(text)
  local query = {}
  for pair in text:gsub("+", " "):gmatch "[^&]+" do
    local name, value = pair:match "([^=]*)=?(.*)"
    name, value = unescape(name), unescape(value)
    if type(query[name]) == "table" then
      table.insert(query[name], value)
    else
      query[name] = query[name] and { query[name], value } or value
    end
  end
  return query
end

-- The first request in `bytes` and the bytes after it, or nil if it is not all there yet.
function http.parse_request(bytes)
  local _, head_end = bytes:find("\r\n\r\n", 1, true)
  if not head_end then
    return nil
  end
  local request = { head = bytes:sub(1, head_end), headers = {} }
  request.method, request.target = request.head:match "^(%u+) (%S+) HTTP/1%.[01]\r\n"
  assert(request.method, "not an HTTP request: " .. request.head)
  for name, value in request.head:gmatch "\n([^:\r\n]+):[ \t]*([^\r\n]*)" do
    local earlier = request.headers[name:lower()]
    request.headers[name:lower()] = earlier and earlier .. ", " .. value or value
  end

  local body_end = head_end + tonumber(request.headers["content-length"] or 0)
  if #bytes < body_end then
    return nil
  end
  request.body = bytes:sub(head_end + 1, body_end)
  request.json = (request.headers["content-type"] or ""):find "json" and json.decode(request.body) or nil
  request.path = request.target:match "[^?]*"
  request.query = http.parse_query(request.target:match "%?(.*)" or "")
  return request, bytes:sub(body_end + 1)
end

-- `headers` win over `defaults`. A value of false leaves the field out, and a list repeats it.
function http.reply_head(status, defaults, headers)
  local fields = {}
  for _, layer in ipairs { defaults, headers } do
    for name, value in pairs(layer) do
      fields[name:lower()] = { name = name, values = type(value) == "table" and value or { value or nil } }
    end
  end
  local lines = {}
  for _, field in pairs(fields) do
    local repeats = {}
    for index, value in ipairs(field.values) do
      repeats[index] = ("%s: %s\r\n"):format(field.name, value)
    end
    table.insert(lines, table.concat(repeats))
  end
  table.sort(lines)
  return ("HTTP/1.1 %d Scripted\r\n%s\r\n"):format(status, table.concat(lines))
end

function http.chunk(bytes)
  return ("%x\r\n%s\r\n"):format(#bytes, bytes)
end

return http
