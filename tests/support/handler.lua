-- What a server does with a request. A handler is any of these, nested freely:
--
--   a reply      { status = 404, json = {...} }; see server.lua
--   a string     the JSON text of a 200 reply
--   a function   takes the request and returns a handler
--   a list       of handlers, one for each request in turn; the last one repeats
--   routes       { ["/quote"] = ..., ["POST /jobs"] = ..., ["*"] = ... }; any other path gets a 404
--   nil          always 200 and {"ok":true}
local handler = {}

local function is_routes(spec)
  local key = next(spec)
  return type(key) == "string" and key:find "[/*]"
end

-- `turns` remembers how far each list has got.
function handler.reply(spec, request, turns)
  local inner
  if spec == nil or type(spec) == "string" then
    return { body = spec or '{"ok":true}' }
  elseif type(spec) == "function" then
    inner = spec(request)
  elseif spec[1] then
    turns[spec] = math.min((turns[spec] or 0) + 1, #spec)
    inner = spec[turns[spec]]
  elseif is_routes(spec) then
    inner = spec[request.method .. " " .. request.path] or spec[request.path] or spec["*"] or { status = 404 }
  else
    return spec
  end
  return handler.reply(inner, request, turns)
end

return handler
