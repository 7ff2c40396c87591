-- Mock of FirmTape's Orders, POSITIONS and Orders MCP server. The quota is real; the responses are synthetic.
local kit = require "sandbox.kit"
local product = require "sandbox.firmtape.product"
local market_data = require "sandbox.firmtape.market_data"

local MAX_CALLS_PER_DAY, DAY = 20000, 86400

local today, used = 0.0, 0

---@param now number
---@return sandbox.Reply? rejection
local function try_charge(now)
  local local_time = market_data.to_new_york_time(now)
  if local_time // DAY ~= today then
    today, used = local_time // DAY, 0
  end
  if used == MAX_CALLS_PER_DAY then
    return kit.too_many(DAY - local_time % DAY)
  end
  used = used + 1
end

local handler = product.create_rest_and_mcp_handler(try_charge, function(request)
  return try_charge(request.now)
    or { json = { synthetic = true, operation = product.get_operation(request) } }
end)

---@param request sandbox.Request
---@return sandbox.Reply
return function(request)
  local used_before = used
  local response = handler(request)
  return (used ~= used_before or response.status == 429)
      and product.add_rate_limit_headers(response, MAX_CALLS_PER_DAY, used)
    or response
end
