-- Mock of FirmTape's free archive and unauthenticated MCP server.
local kit = require "sandbox.kit"
local mcp = require "sandbox.kit.mcp"
local market_data = require "sandbox.firmtape.market_data"
local tools = require "sandbox.firmtape.tools"

local HOUR, DAY = 3600, 86400
-- Assumed values: FirmTape publishes neither the threshold nor how many 429 responses cause a block.
local MAX_ARCHIVE_DAYS_PER_HOUR, REJECTIONS_BEFORE_BLOCK = 33, 5

local hourly_profile_limit, daily_profile_limit = kit.distinct(50, HOUR), kit.distinct(150, DAY)
local archive_limit = kit.distinct(MAX_ARCHIVE_DAYS_PER_HOUR, HOUR)
local consecutive_rejections, blocked_until = 0, 0.0

---@param name string
---@param arguments table<string, any>
---@param request sandbox.Request
---@return sandbox.Outcome?
local function admit_call(name, arguments, request)
  local day = name == "get_gex_profile" and arguments.day
  local wait = day and (daily_profile_limit(request.now, day) or hourly_profile_limit(request.now, day))
  if wait then
    local text = ("Too many distinct days. The window rolls in %d minutes."):format(math.ceil(wait / 60))
    local rejection = mcp.result { isError = true, content = { { type = "text", text = text } } }
    rejection.refused = true
    return rejection
  end
end

---@param describe fun(session: sandbox.Session): table
---@return sandbox.Route
local function create_archive_route(describe)
  return function(request, day)
    local wait = archive_limit(request.now, day)
    consecutive_rejections = wait and consecutive_rejections + 1 or 0
    if consecutive_rejections == REJECTIONS_BEFORE_BLOCK then
      blocked_until = request.now + DAY
    end
    if wait then
      return { status = 429, json = { error = "Too many distinct days", retry_after_s = math.ceil(wait) } }
    end
    local session = market_data.find_session(day, request.now)
    return session and { json = describe(session) }
  end
end

local route = kit.routes {
  ["GET /api/days"] = function(request)
    local days = {}
    for index, session in ipairs((market_data.list_sessions(0, math.maxinteger, request.now))) do
      days[index] = session.day
    end
    return { json = { days = days } }
  end,
  ["GET /api/session/{day}"] = create_archive_route(function(session)
    return {
      day = session.day,
      open = session.open,
      high = session.high,
      low = session.low,
      close = session.close,
      zero_gamma_flip = session.levels.zero_gamma_flip,
      call_resistance = session.levels.call_resistance,
      put_support = session.levels.put_support,
      atm_iv_open = session.iv,
      net_gamma_percentile = session.percentile,
      flip_crossings = session.crossings,
    }
  end),
  ["GET /snapshots/{day}.json"] = create_archive_route(market_data.generate_snapshot),
}
local server = mcp.server { tools = tools, admit = admit_call }

---@param request sandbox.Request
---@return sandbox.Reply
return function(request)
  if request.now < blocked_until then
    return { status = 403, json = { error = "This looks like bulk archive copying" }, refused = true }
  end
  return (request.path == "/mcp" and server or route)(request)
end
