-- Mock of FirmTape's live levels. The market is always open, and prices change every TICK_SECONDS.
local days = require "sandbox.kit.days"
local json = require "ration.json"
local kit = require "sandbox.kit"
local product = require "sandbox.firmtape.product"
local market_data = require "sandbox.firmtape.market_data"

local MAX_CALLS_PER_MINUTE, TICK_SECONDS, HISTORY_DAYS = 120, 3, 90
local PRICES = { SPX = 6500, ES = 6525, NQ = 24000, SPY = 650, QQQ = 580, NVDA = 180, GLD = 340 }

local current_minute, used = 0.0, 0

---@param symbol string
---@param tick integer
---@return table
local function generate_entry(symbol, tick)
  local base = PRICES[symbol]
  if not base then
    return { sym = symbol, error = "unknown symbol " .. symbol }
  end
  local price = base * (1 + 0.006 * math.sin(tick / 12 + #symbol) + kit.random(symbol .. tick)(-2e-4, 2e-4))
  local flip = market_data.round_to_cents(base * 0.999)
  return {
    sym = symbol,
    session = "open",
    price = market_data.round_to_cents(price),
    price_as_of = os.date("!%Y-%m-%dT%H:%M:%S+00:00", tick * TICK_SECONDS),
    flip = flip,
    call_wall = market_data.round_to_cents(base * 1.005),
    put_wall = market_data.round_to_cents(base * 0.995),
    net_gamma = {
      value = math.floor((price / flip - 1) * 1e12),
      sign = price >= flip and "positive" or "negative",
      unit = "usd_per_1pct",
    },
  }
end

---@param request sandbox.Request
---@return sandbox.Reply
local function handle_levels(request)
  local tick, entries = math.floor(request.now // TICK_SECONDS), {}
  local etag = ('"%d"'):format(tick)
  if request.headers["if-none-match"] == etag then
    return { status = 304, headers = { ETag = etag } }
  end
  for symbol in (request.query.sym or ""):gmatch "[^,]+" do
    entries[#entries + 1] = generate_entry(symbol, tick)
  end
  local body = entries[1] and { levels = entries, next_update_s = TICK_SECONDS }
    or { error = "sym is required" }
  return { json = body, headers = { ETag = etag } }
end

---@param request sandbox.Request
---@return sandbox.Reply
local function handle_history(request)
  local today, list = math.floor(market_data.to_new_york_time(request.now) // 86400), json.array()
  local from = days.read(request.query.from) or today - HISTORY_DAYS
  if from < today - HISTORY_DAYS then
    return product.create_error_response(400, "History goes back 90 days")
  end
  for index, session in
    ipairs((market_data.list_sessions(from, days.read(request.query.to) or today, request.now)))
  do
    list[index] = { day = session.day, flip = session.levels.zero_gamma_flip }
  end
  return { json = { history = list } }
end

---@param request sandbox.Request
---@return sandbox.Reply
return function(request)
  if request.now // 60 ~= current_minute then
    current_minute, used = request.now // 60, 0
  end
  local response = product.get_operation(request) == "history" and handle_history(request)
    or request.path == "/api/v1/levels" and handle_levels(request)
    or product.create_error_response(404, "The stand-in has nothing at " .. request.path)
  if response.status ~= 304 and used == MAX_CALLS_PER_MINUTE then
    response = kit.too_many(60 - request.now % 60)
  elseif response.status ~= 304 then
    used = used + 1
  end
  return product.add_rate_limit_headers(response, MAX_CALLS_PER_MINUTE, used)
end
