-- Helpers shared by the mocks of FirmTape's paid products. Most real paths are unpublished, so these are synthetic.
local mcp = require "sandbox.kit.mcp"

local product = {}

---Returns `request.operation`, or the first path segment if that is nil or "http".
---@param request sandbox.Request
---@return string
function product.get_operation(request)
  return request.operation ~= "http" and request.operation or request.path:match "^/([^/]*)"
end

---@param status integer
---@param message string
---@return sandbox.Reply
function product.create_error_response(status, message)
  return { status = status, json = { error = message } }
end

---Sets the X-RateLimit headers of `response` from `max` and `used`, and returns it.
---@param response sandbox.Reply
---@param max integer
---@param used integer
---@return sandbox.Reply
function product.add_rate_limit_headers(response, max, used)
  response.headers = response.headers or {}
  response.headers["X-RateLimit-Limit"], response.headers["X-RateLimit-Remaining"] = max, max - used
  return response
end

---Returns a handler for both REST and an MCP server with the single tool `lookup`. They share one quota.
---@param try_charge fun(now: number): sandbox.Reply? Counts a call, or returns the response that rejects it.
---@param rest_handler sandbox.Handler
---@return sandbox.Handler
function product.create_rest_and_mcp_handler(try_charge, rest_handler)
  local lookup = {
    description = "An invented tool: the real ones are not published",
    arguments = { q = "string" },
    read_only = true,
    run = function(arguments, request)
      local rejection = try_charge(request.now)
      return rejection and mcp.reply(rejection) or { synthetic = true, q = arguments.q }
    end,
  }
  local server = mcp.server { tools = { lookup = lookup } }
  return function(request)
    local is_mcp = request.method == "DELETE" or request.body:find '"jsonrpc"'
    return is_mcp and server(request) or rest_handler(request)
  end
end

return product
