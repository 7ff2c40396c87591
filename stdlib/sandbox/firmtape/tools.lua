-- FirmTape's 14 unauthenticated tools, with their real arguments. The results have a subset of the real fields.
local days = require "sandbox.kit.days"
local json = require "ration.json"
local kit = require "sandbox.kit"
local mcp = require "sandbox.kit.mcp"
local market_data = require "sandbox.firmtape.market_data"

local DATE = { type = "string", pattern = "^\\d{4}-\\d{2}-\\d{2}$" }
local EVENTS = { [5] = { "nfp", "Payrolls" }, [12] = { "cpi", "CPI" }, [18] = { "fomc", "FOMC decision" } }

---@param words string
---@return table
local function create_enum_schema(words)
  local choices = {}
  for word in words:gmatch "%S+" do
    choices[#choices + 1] = word
  end
  return { type = "string", enum = choices }
end

---@param low integer
---@param high integer
---@return table
local function create_range_schema(low, high)
  return { type = "integer", minimum = low, maximum = high }
end

---@param arguments table<string, any>
---@return table<string, any>
local function add_futures_arguments(arguments)
  arguments.symbol, arguments.contract = create_enum_schema "SPX ES MES", "string"
  return arguments
end

---@param text string
---@return sandbox.Outcome
local function create_tool_error(text)
  return mcp.result { isError = true, content = { { type = "text", text = text } } }
end

---@generic T
---@param sessions sandbox.Session[]
---@param describe fun(session: sandbox.Session): T
---@return T[]
local function map_sessions(sessions, describe)
  local list = json.array()
  for index, session in ipairs(sessions) do
    list[index] = describe(session)
  end
  return list
end

---Returns a tool handler that describes the session of `arguments.day`, by default the newest.
---@param describe fun(session: sandbox.Session, arguments: table<string, any>, now: number): table
---@return sandbox.Run
local function create_day_handler(describe)
  return function(arguments, request)
    local session = market_data.find_session(arguments.day, request.now)
      or not arguments.day and market_data.list_sessions(0, math.maxinteger, request.now, 1)[1]
    if not session then
      return create_tool_error(("No session for %s."):format(arguments.day))
    end
    local result = describe(session, arguments, request.now)
    result.day = session.day
    return result
  end
end

---@param session sandbox.Session
---@return table
local function get_levels(session)
  local distance = market_data.round_to_cents(session.close - session.levels.zero_gamma_flip)
  return { day = session.day, levels = session.levels, close = session.close, close_minus_flip = distance }
end

---@param session sandbox.Session
---@return number
local function get_change_percent(session)
  return market_data.round_to_cents(100 * (session.close / session.open - 1))
end

---@param session sandbox.Session
---@return table
local function get_summary(session)
  return {
    day = session.day,
    session = {
      open = session.open,
      high = session.high,
      low = session.low,
      close = session.close,
      change_pct = get_change_percent(session),
      vwap_close = market_data.round_to_cents((session.high + session.low + session.close) / 3),
      atm_iv_open = session.iv,
    },
    dealer_positioning = {
      levels = session.levels,
      net_gamma_percentile = session.percentile,
      flip_crossings = session.crossings,
    },
  }
end

---@param session sandbox.Session
---@param arguments table<string, any>
---@return table
local function generate_profile(session, arguments)
  local strike_radius, strikes, net = arguments.strikes_around_spot or 20, {}, 0
  for step = -strike_radius, strike_radius do
    local strike = (math.floor(session.close / 5) + step) * 5
    local size = kit.random(session.day .. strike)(1e6, strike % 25 == 0 and 9e8 or 2e8) / (1 + step ^ 2 / 80)
    local gamma = math.floor(strike < session.levels.zero_gamma_flip and -size or size)
    strikes[#strikes + 1], net = { strike = strike, gamma = gamma }, net + gamma
  end
  local heaviest = table.move(strikes, 1, #strikes, 1, {})
  table.sort(heaviest, function(a, b)
    return math.abs(a.gamma) > math.abs(b.gamma)
  end)
  return {
    minute = arguments.minute or "15:55",
    book = arguments.book or "volume",
    expiry_scope = arguments.expiry_scope or "all",
    unit = "usd_per_1pct",
    spot = session.close,
    levels = session.levels,
    strikes = strikes,
    strikes_returned = #strikes,
    net_gamma_in_window = net,
    heaviest = table.move(heaviest, 1, 3, 1, {}),
  }
end

---@param arguments table<string, any>
---@param request sandbox.Request
---@return table
local function get_level_history(arguments, request)
  local from, to = days.read(arguments.from), days.read(arguments.to) or math.maxinteger
  local sessions, missing =
    market_data.list_sessions(from or 0, to, request.now, from and 40 or arguments.days or 20)
  return {
    from = sessions[1] and sessions[#sessions].day,
    to = sessions[1] and sessions[1].day,
    sessions = map_sessions(sessions, get_levels),
    movement = { sessions_counted = #sessions },
    missing = json.array(missing),
  }
end

---@param arguments table<string, any>
---@param request sandbox.Request
---@return table
local function get_coverage(arguments, request)
  local from, to = days.read(arguments.from) or 0, days.read(arguments.to) or math.maxinteger
  local sessions, missing = market_data.list_sessions(from, to, request.now)
  return {
    first_session = sessions[1] and sessions[#sessions].day,
    last_session = sessions[1] and sessions[1].day,
    sessions = #sessions,
    trading_days = #sessions + #missing,
    missing = json.array(missing),
  }
end

---@param arguments table<string, any>
---@param request sandbox.Request
---@return table
local function get_events(arguments, request)
  local from = days.read(arguments.from) or math.floor(market_data.to_new_york_time(request.now) // 86400)
  local to, list = days.read(arguments.to) or from + 6, json.array()
  if to - from >= 31 then
    return create_tool_error "A range spans 31 days at most."
  end
  for day = from, to do
    local event = market_data.is_trading_day(day) and EVENTS[tonumber(days.text(day):sub(9))]
    if event then
      list[#list + 1] = {
        date = days.text(day),
        time = "08:30",
        kind = event[1],
        name = event[2],
        impact = "high",
        in_session = false,
      }
    end
  end
  return { from = days.text(from), to = days.text(to), events = list }
end

---Filters by `dir` and `year`. Like the real tool, it silently ignores unknown filter values.
---@param arguments table<string, any>
---@param request sandbox.Request
---@return table
local function screen_sessions(arguments, request)
  local all, matches = market_data.list_sessions(0, math.maxinteger, request.now), {}
  local filters = { dir = ({ up = "up", down = "down" })[arguments.dir], year = arguments.year }
  for _, session in ipairs(all) do
    local dir, year = session.close > session.open and "up" or "down", session.day:sub(1, 4)
    if dir == (filters.dir or dir) and year == (filters.year or year) then
      matches[#matches + 1] = session
    end
  end
  local limit = arguments.limit or 20
  local sessions = map_sessions(table.move(matches, 1, limit, 1, {}), function(session)
    local flip = session.levels.zero_gamma_flip
    return {
      day = session.day,
      close = session.close,
      move_pct = get_change_percent(session),
      zero_gamma_flip = flip,
    }
  end)
  return {
    matched = #matches,
    screened = #all,
    truncated = #matches > limit,
    filters = filters,
    sessions = sessions,
  }
end

---@type table<string, string|table>
local SCREEN_ARGUMENTS = { limit = create_range_schema(1, 50) }
for name in ("regime open dir cross dow year move gpct iv sort event"):gmatch "%S+" do
  SCREEN_ARGUMENTS[name] = "string"
end

---@type table<string, sandbox.Tool>
local tools = {
  list_sessions = {
    arguments = { limit = create_range_schema(1, 50) },
    run = function(arguments, request)
      local all, newest = market_data.list_sessions(0, math.maxinteger, request.now), {}
      for index = 1, arguments.limit or 10 do
        newest[index] = all[index].day
      end
      return { total_sessions = #all, newest = newest }
    end,
  },
  get_coverage = { arguments = { from = DATE, to = DATE }, run = get_coverage },
  get_session = {
    arguments = add_futures_arguments { day = DATE },
    required = { "day" },
    run = create_day_handler(get_summary),
  },
  get_levels = {
    arguments = add_futures_arguments { day = DATE },
    required = { "day" },
    run = create_day_handler(get_levels),
  },
  get_level_history = {
    arguments = add_futures_arguments { days = create_range_schema(2, 40), from = DATE, to = DATE },
    run = get_level_history,
  },
  get_gex_profile = {
    arguments = add_futures_arguments {
      day = DATE,
      minute = "string",
      book = create_enum_schema "volume measured open_interest",
      expiry_scope = create_enum_schema "all 0dte",
      strikes_around_spot = create_range_schema(1, 200),
    },
    required = { "day" },
    run = create_day_handler(generate_profile),
  },
  get_events = {
    arguments = { from = DATE, to = DATE, impact = create_enum_schema "high med low" },
    run = get_events,
  },
  get_market_moving_minutes = {
    arguments = { day = DATE, tape_only = "boolean" },
    run = create_day_handler(function()
      return {
        minutes = {
          { time = "10:00", kind = "release", tape_confirmed = true, label = "A synthetic release" },
        },
      }
    end),
  },
  screen_sessions = { arguments = SCREEN_ARGUMENTS, run = screen_sessions },
  similar_days = {
    arguments = { day = DATE, minute = "string", k = create_range_schema(5, 30), lanes = json.decode "{}" },
    required = { "day" },
    run = create_day_handler(function(session, arguments, now)
      local minute = arguments.minute or "15:30"
      local earlier = market_data.list_sessions(0, days.read(session.day) - 1, now, arguments.k or 15)
      local similar = map_sessions(earlier, function(other)
        return { day = other.day, minute = minute, distance = math.abs(other.percentile - session.percentile) }
      end)
      return { minute = minute, matched = { n = #similar }, days = similar }
    end),
  },
  get_symbol_gamma = {
    arguments = { symbol = "string", contract = "string" },
    required = { "symbol" },
    run = function(arguments)
      return ("Synthetic gamma for %s. The real tool's fields are not published."):format(arguments.symbol)
    end,
  },
  get_watched_sites = {
    arguments = {
      country = "string",
      id = "string",
      q = "string",
      kind = create_enum_schema "refinery terminal lng depot port",
    },
    run = function(arguments)
      local site =
        { id = "site-1", name = "A synthetic site", kind = arguments.kind or "port", country = "NL" }
      return { sites = { site }, attribution = json.array() }
    end,
  },
  search = {
    arguments = { query = "string" },
    required = { "query" },
    run = function(_, request)
      return {
        results = {
          { id = "session:" .. market_data.list_sessions(0, math.maxinteger, request.now, 1)[1].day },
        },
      }
    end,
  },
  fetch = {
    arguments = { id = "string" },
    required = { "id" },
    run = function(arguments, request)
      local session = market_data.find_session((arguments.id:gsub("^session:", "")), request.now)
      return session and get_summary(session) or create_tool_error("Nothing at " .. arguments.id)
    end,
  },
}

for _, tool in pairs(tools) do
  tool.definition = { annotations = { readOnlyHint = true, idempotentHint = true } }
end

return tools
