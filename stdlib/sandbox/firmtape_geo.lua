-- Mock of FirmTape's Geo. The quota is the real one; the responses are synthetic, and a query requires `q`.
local days = require "sandbox.kit.days"
local kit = require "sandbox.kit"
local product = require "sandbox.firmtape.product"

local MAX_CALLS_PER_MONTH = 20000

local resets_at, used = 0, 0

---@param now number
---@return integer used
local function refresh_usage(now)
  if now >= resets_at then
    local date = os.date("!*t", math.floor(now))
    resets_at, used = days.of(date.year --[[@as integer]], date.month + 1, 1) * 86400, 0
  end
  return used
end

---@param now number
---@return sandbox.Reply? rejection
local function try_charge(now)
  if refresh_usage(now) == MAX_CALLS_PER_MONTH then
    return kit.too_many(resets_at - now)
  end
  used = used + 1
end

return product.create_rest_and_mcp_handler(try_charge, function(request)
  if request.path == "/v1/usage" then
    return { json = { used = refresh_usage(request.now), limit = MAX_CALLS_PER_MONTH } }
  elseif not request.query.q then
    return product.create_error_response(400, "q is required")
  end
  return try_charge(request.now) or { json = { synthetic = true, q = request.query.q } }
end)
