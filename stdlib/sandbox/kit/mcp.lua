-- An MCP server over Streamable HTTP for mock providers. Supports the handshake and stateless protocol modes.
local json = require "ration.json"

local mcp = {}

---@class sandbox.Outcome
---@field result? table<string, any> a complete tool result
---@field error? table<string, any> a JSON-RPC error
---@field reply? sandbox.Reply an HTTP response to send instead of a JSON-RPC message
---@field status? integer
---@field headers? table<string, string>
---@field refused? boolean

---@alias sandbox.Admit fun(name: string, arguments: table<string, any>, request: sandbox.Request): table?
---@alias sandbox.Run fun(arguments: table<string, any>, request: sandbox.Request): table|string

---@class sandbox.Tool
---@field run sandbox.Run returns data, text, or the result of `failure`, `result` or `reply`
---@field description? string
---@field arguments? table<string, string|table> the type or the JSON Schema of each
---@field required? string[]
---@field read_only? boolean
---@field definition? table<string, any> members that extend or override its entry in tools/list

---@class sandbox.McpOptions
---@field tools table<string, sandbox.Tool>
---@field admit? sandbox.Admit runs before the tool; a non-nil result is used instead of calling it
---@field era? "handshake"|"stateless" the protocol mode; both by default
---@field version? string the protocol version that `initialize` returns
---@field sse? boolean sends responses as event streams
---@field page_size? integer tools per page of tools/list
---@field ttl? number seconds for which a client may cache a stateless list
---@field sessions? table<string, true>|false the open session ids, or false to disable sessions

local STATELESS_VERSION, LATEST_HANDSHAKE_VERSION = "2026-07-28", "2025-11-25"
local VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
local REJECTION_CODES = { rate_limited = true, daily_allowance_used = true }
local Outcome = {}

---@param outcome sandbox.Outcome
---@return sandbox.Outcome
local function create_outcome(outcome)
  return setmetatable(outcome, Outcome)
end

---Returns an outcome that sends `result` unchanged as the tool result.
---@param result table<string, any>
---@return sandbox.Outcome
function mcp.result(result)
  return create_outcome { result = result }
end

---Returns an outcome that sends the HTTP response `reply` instead of a tool result.
---@param reply sandbox.Reply
---@return sandbox.Outcome
function mcp.reply(reply)
  return create_outcome { reply = reply }
end

---@param data table|string
---@return table<string, any>
local function create_tool_result(data)
  if type(data) == "string" then
    return { content = { { type = "text", text = data } } }
  end
  return { content = { { type = "text", text = json.encode(data) } }, structuredContent = data }
end

---Returns a tool error. The codes `rate_limited` and `daily_allowance_used` count as rejected requests.
---@param fields { code: string, message: string, [string]: any }
---@return sandbox.Outcome
function mcp.failure(fields)
  local result = create_tool_result(fields)
  result.isError = true
  return create_outcome { result = result, refused = REJECTION_CODES[fields.code] }
end

---@param code integer
---@param message string
---@param status? integer
---@return sandbox.Outcome
local function create_rpc_error(code, message, status)
  return { error = { code = code, message = message }, status = status }
end

---@param name string
---@param tool sandbox.Tool
---@return table<string, any>
local function build_tool_definition(name, tool)
  local properties = {}
  for argument, schema in pairs(tool.arguments or {}) do
    properties[argument] = type(schema) == "string" and { type = schema } or schema
  end
  local required = tool.required and tool.required[1] and tool.required or nil
  local definition = {
    name = name,
    description = tool.description,
    inputSchema = {
      type = "object",
      properties = properties,
      required = required,
      additionalProperties = false,
    },
    annotations = tool.read_only and { readOnlyHint = true } or nil,
  }
  for key, value in pairs(tool.definition or {}) do
    definition[key] = value
  end
  return definition
end

---@param options sandbox.McpOptions
---@param cursor? string
---@return table<string, any>
local function list_tools(options, cursor)
  local names, tools = {}, json.array()
  for name in pairs(options.tools) do
    names[#names + 1] = name
  end
  table.sort(names)
  local offset = tonumber(cursor) or 0
  local last = math.min(#names, offset + (options.page_size or #names))
  for index = offset + 1, last do
    tools[#tools + 1] = build_tool_definition(names[index], options.tools[names[index]])
  end
  return { tools = tools, nextCursor = last < #names and tostring(last) or nil }
end

---@param options sandbox.McpOptions
---@param params table<string, any>
---@param request sandbox.Request
---@return sandbox.Outcome
local function call_tool(options, params, request)
  local tool, arguments = options.tools[params.name], params.arguments or {}
  if not tool then
    return create_rpc_error(-32602, ("Unknown tool: %s"):format(params.name))
  end
  ---@type table|string|nil
  local data = options.admit and options.admit(params.name, arguments, request)
  for _, name in ipairs(tool.required or {}) do
    if not data and arguments[name] == nil then
      data = mcp.failure { code = "invalid_input", message = name .. " is required" }
    end
  end
  data = data or assert(tool.run(arguments, request), "a tool must return a table or a string")
  return getmetatable(data) == Outcome and data --[[@as sandbox.Outcome]]
    or { result = create_tool_result(data) }
end

---@param options sandbox.McpOptions
---@param message table<string, any>
---@param request sandbox.Request
---@return sandbox.Outcome
local function handle_stateless(options, message, request)
  local headers, params = request.headers, message.params
  if
    headers["mcp-protocol-version"] ~= params._meta[VERSION_KEY] or headers["mcp-method"] ~= message.method
  then
    return create_rpc_error(-32020, "The headers do not match the body", 400)
  elseif message.method == "tools/call" then
    return headers["mcp-name"] and call_tool(options, params, request)
      or create_rpc_error(-32020, "No Mcp-Name", 400)
  end
  local result = message.method == "tools/list" and list_tools(options, params.cursor)
    or message.method == "server/discover"
      and { supportedVersions = { STATELESS_VERSION }, capabilities = { tools = {} } }
  if not result then
    return create_rpc_error(-32601, "Method not found", 404)
  end
  result.ttlMs, result.cacheScope = math.floor((options.ttl or 0) * 1000), "private"
  return { result = result }
end

---@param options sandbox.McpOptions
---@param session string
---@return sandbox.Outcome
local function handle_initialize(options, session)
  if options.sessions then
    options.sessions[session] = true
  end
  return {
    headers = { ["Mcp-Session-Id"] = options.sessions and session or nil },
    result = {
      protocolVersion = options.version or LATEST_HANDSHAKE_VERSION,
      capabilities = { tools = {} },
      serverInfo = { name = "stand-in", version = "1" },
    },
  }
end

---@param options sandbox.McpOptions
---@param message table<string, any>
---@param request sandbox.Request
---@return sandbox.Outcome
local function handle_in_session(options, message, request)
  local session = request.headers["mcp-session-id"]
  if options.sessions and not options.sessions[session] then
    return session and create_rpc_error(-32001, "Session not found", 404)
      or create_rpc_error(-32000, "No session ID", 400)
  elseif request.method == "DELETE" and options.sessions then
    options.sessions[session] = nil
    return { reply = {} }
  elseif message.id == nil or not message.method then
    return { reply = { status = 202 } }
  elseif message.method == "tools/call" then
    return call_tool(options, message.params, request)
  elseif message.method == "tools/list" then
    return { result = list_tools(options, message.params and message.params.cursor) }
  end
  return message.method == "ping" and { result = {} } or create_rpc_error(-32601, "Method not found")
end

---@param outcome sandbox.Outcome
---@param id any
---@param as_stream? boolean
---@return sandbox.Reply
local function encode_response(outcome, id, as_stream)
  local body = json.encode { jsonrpc = "2.0", id = id, result = outcome.result, error = outcome.error }
  local headers = outcome.headers or {}
  as_stream = as_stream and not outcome.status
  headers["Content-Type"] = as_stream and "text/event-stream" or "application/json"
  body = as_stream and ("event: message\ndata: %s\n\n"):format(body) or body
  return { status = outcome.status, headers = headers, body = body, refused = outcome.refused }
end

---Returns a handler for the MCP endpoint. It rereads `options` on each request.
---@param options sandbox.McpOptions
---@return sandbox.Handler
function mcp.server(options)
  local session_count = 0
  if options.sessions == nil then
    options.sessions = {}
  end
  return function(request)
    if request.method ~= "POST" and request.method ~= "DELETE" then
      return { status = 405 }
    end
    local message = request.method == "POST" and json.decode(request.body) or {}
    local meta = message.params and message.params._meta
    local outcome
    if meta and meta[VERSION_KEY] and options.era ~= "handshake" then
      outcome = handle_stateless(options, message, request)
      if outcome.result and not outcome.result.resultType then
        outcome.result.resultType = "complete"
      end
    elseif options.era == "stateless" then
      outcome = create_rpc_error(-32022, "Unsupported protocol version", 400)
      outcome.error.data = { supported = { STATELESS_VERSION } }
    elseif message.method == "initialize" then
      session_count = session_count + 1
      outcome = handle_initialize(options, "session-" .. session_count)
    else
      outcome = handle_in_session(options, message, request)
    end
    return outcome.reply or encode_response(outcome, message.id, options.sse)
  end
end

return mcp
