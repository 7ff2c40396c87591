-- Loads the mock providers, and converts their responses to the values that the C listener sends.
local json = require "ration.json"

---@param response sandbox.Reply
---@param now number
---@return integer status, table<string, string> headers, string body, boolean refused
local function serialize_response(response, now)
  assert(type(response) == "table", "it must return a reply table")
  local status = response.status or 200
  assert(math.type(status) == "integer" and status >= 200 and status <= 599, "status must be 200 to 599")
  local body = response.json ~= nil and json.encode(response.json) or response.body or ""
  assert(type(body) == "string", "body must be a string; a table goes in json")

  -- Date uses the run's clock instead of the listener's real one, since Ration corrects its clock from this header.
  local headers = {
    date = os.date("!%a, %d %b %Y %H:%M:%S GMT", math.floor(now)),
    ["content-type"] = response.json ~= nil and "application/json" or "text/plain",
    ["x-synthetic-data"] = "true",
  }
  for name, value in pairs(response.headers or {}) do
    headers[name:lower()] = tostring(value)
  end
  return status, headers, body, response.refused or status == 429
end

---@param name string
---@return sandbox.Handler
local function load_handler(name)
  local handler = require("sandbox." .. name)
  if type(handler) ~= "function" then
    error(("sandbox/%s.lua must return a function that takes a request and gives a reply"):format(name), 0)
  end
  return handler
end

---@param name string
---@param request sandbox.Request
local function handle_request(name, request)
  return serialize_response(load_handler(name)(request), request.now)
end

---@param project_directory string
---@param keyless boolean
---@param names string[]
return function(project_directory, keyless, names)
  package.path = project_directory .. "/?.lua;" .. project_directory .. "/?/init.lua"
  for _, name in ipairs(names) do
    if package.searchpath("sandbox." .. name, package.path) then
      load_handler(name)
    end
  end

  return function(name, request)
    request.keyless = keyless
    request.operation, request.query["ration.operation"] = request.query["ration.operation"], nil
    local ok, status, headers, body, refused = pcall(handle_request, name, request)
    if ok then
      return status, headers, body, refused
    end
    -- 400 instead of 5xx, since a retry would hide the handler's error.
    local message = ("the stand-in for %s failed: %s"):format(name, status)
    return serialize_response({ status = 400, body = message }, request.now)
  end
end
