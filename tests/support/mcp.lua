-- MCP servers for tests. They are the sandbox's (stdlib/sandbox/kit/mcp.lua), whose options and `failure`, `result`
-- and `reply` apply; a reply may use all of server.lua.
--
--   local project, server = mcp.acme("limits: {day: {max: 5, per: day}}", { era = "handshake", tools = { ... } })
--
-- server.options may be changed at any time. server:methods() lists what arrived, and server:calls() the requests
-- that call a tool.
local Project = require "support.project"
local dkjson = require "dkjson"
local files = require "support.files"
local stringx = require "pl.stringx"

-- To dkjson an empty table is an array, and to ration.json an object.
local function mark_objects(value)
  if type(value) == "table" then
    if next(value) == nil and not getmetatable(value) then
      setmetatable(value, { __jsontype = "object" })
    end
    for _, item in pairs(value) do
      mark_objects(item)
    end
  end
  return value
end

local json = { decode = dkjson.decode }

function json.encode(value)
  return dkjson.encode(mark_objects(value))
end

function json.array()
  return setmetatable({}, { __jsontype = "array" })
end

local environment = setmetatable({
  require = function()
    return json
  end,
}, { __index = _G })
local mcp = assert(loadfile(files.root .. "/stdlib/sandbox/kit/mcp.lua", "t", environment))()

local function methods(server, first)
  local names = {}
  for index = first or 1, #server.requests do
    local request = server.requests[index]
    table.insert(names, request.json and (request.json.method or "response") or request.method)
  end
  return names
end

local function calls(server, name)
  local found = {}
  for _, request in ipairs(server.requests) do
    local is_call = request.json and request.json.method == "tools/call"
    if is_call and (not name or request.json.params.name == name) then
      table.insert(found, request)
    end
  end
  return found
end

-- Starts one for a project. It answers at any path.
function mcp.serve(project, options)
  local server = project:serve(mcp.server(options))
  server.options, server.methods, server.calls = options, methods, calls
  return server
end

-- A project whose provider `acme` has that server as its `mcp` and the given YAML settings.
function mcp.acme(settings, options, project_options)
  local project = Project.new(project_options)
  local server = mcp.serve(project, options)
  project:provider("url:\nmcp: $URL/mcp\n" .. stringx.dedent(settings))
  return project, server
end

-- A `run` that gives each of these in turn, and then the last again. A function is called.
function mcp.in_turn(...)
  local outcomes, turn = { ... }, 0
  return function(...)
    turn = math.min(turn + 1, #outcomes)
    return type(outcomes[turn]) == "function" and outcomes[turn](...) or outcomes[turn]
  end
end

-- The text of one server-sent event that holds a message.
function mcp.event(message, id)
  message.jsonrpc = "2.0"
  return (id and "id: " .. id .. "\n" or "") .. "data: " .. json.encode(message) .. "\n\n"
end

return mcp
