-- Mock of FirmTape's DATASET, which has no rate limit. The real file format is not published.
local product = require "sandbox.firmtape.product"
local market_data = require "sandbox.firmtape.market_data"

---@param request sandbox.Request
---@return sandbox.Reply
return function(request)
  local day = request.query.day or request.path:match "%d%d%d%d%-%d%d%-%d%d"
  local session = market_data.find_session(day, request.now)
  return session and { json = market_data.generate_snapshot(session) }
    or product.create_error_response(404, ("No session for %s"):format(day))
end
