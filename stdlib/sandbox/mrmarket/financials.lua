-- The mock tools that return financial data.
local days = require "sandbox.kit.days"
local kit = require "sandbox.kit"
local results = require "sandbox.mrmarket.results"

local financials = {}

local QUARTER_DAYS = results.QUARTER_DAYS

---@param value number
---@param decimals? integer
---@return number
local function round_to_decimals(value, decimals)
  return math.floor(value * 10 ^ (decimals or 2) + 0.5) / 10 ^ (decimals or 2)
end

---@param ticker string
---@param day integer
---@return table
local function generate_statement(ticker, day)
  local company, noise = kit.random(ticker), kit.random(ticker .. day)
  local revenue = company(2e9, 4e10) * company(0.97, 1.2) ^ ((day - 20000) / 365) * noise(0.97, 1.03)
  local income = revenue * company(0.03, 0.3) * noise(0.9, 1.1)
  return {
    ticker = ticker,
    date = days.text(day),
    revenue = math.floor(revenue / 1e6) * 1000000,
    netIncome = math.floor(income / 1e6) * 1000000,
    eps = round_to_decimals(income / company(5e8, 3e9)),
  }
end

---@param ticker string
---@param request sandbox.Request
---@param count integer
---@return table[] statements Newest first.
local function generate_statements(ticker, request, count)
  local rows, last = {}, results.get_last_report_day(ticker, results.get_today(request))
  for index = 1, count do
    rows[index] = generate_statement(ticker, last - (index - 1) * QUARTER_DAYS)
  end
  return rows
end

---Returns five years of weekday closing prices, newest first, which exceeds one page.
---@param ticker string
---@param request sandbox.Request
---@return table[]
local function generate_prices(ticker, request)
  local rows, company, today = {}, kit.random(ticker .. " price"), results.get_today(request)
  local level, phase = company(20, 500), company(0, 6)
  for day = today - 1, today - 5 * 365, -1 do
    if days.weekday(day) % 6 ~= 0 then
      local close = level * (1 + 0.25 * math.sin(day / 170 + phase)) * kit.random(ticker .. day)(0.99, 1.01)
      rows[#rows + 1] = { date = days.text(day), close = round_to_decimals(close) }
    end
  end
  return rows
end

---Returns a tool that responds with one row for each of up to four companies.
---@param description string
---@param describe fun(newest: table, year_before: table, random: fun(low: number, high: number): number): table
---@return sandbox.Tool
local function create_comparison_tool(description, describe)
  return {
    description = description,
    arguments = { tickers = { type = "array", items = { type = "string" } } },
    required = { "tickers" },
    run = function(arguments, request)
      results.check_argument(#arguments.tickers <= 4, "Compare at most 4 companies.")
      local rows = {}
      for index, requested_ticker in ipairs(arguments.tickers) do
        local ticker = results.parse_ticker(requested_ticker)
        local quarters = generate_statements(ticker, request, 5)
        rows[index] = describe(quarters[1], quarters[5], kit.random(ticker .. description))
        rows[index].ticker = ticker
      end
      return results.get_offset_page(rows, {})
    end,
  }
end

financials.compare_companies = create_comparison_tool(
  "Size, margin and valuation side by side",
  function(newest, _, random)
    local margin = round_to_decimals(newest.netIncome / newest.revenue, 4)
    return {
      revenue = newest.revenue,
      netMargin = margin,
      priceToEarnings = round_to_decimals(random(8, 45), 1),
    }
  end
)

financials.get_growth_quality = create_comparison_tool(
  "Growth and its quality",
  function(newest, year_before, random)
    local growth = round_to_decimals(newest.revenue / year_before.revenue - 1, 4)
    return { revenueGrowth = growth, returnOnCapital = round_to_decimals(random(0.02, 0.4), 4) }
  end
)

financials.search_companies = {
  description = "Companies by name or ticker",
  arguments = { query = "string", offset = "integer" },
  required = { "query" },
  run = function(arguments)
    local rows = {}
    for _, company in ipairs(results.listed_companies) do
      if (company.ticker .. " " .. company.name):lower():find(arguments.query:lower(), 1, true) then
        rows[#rows + 1] = { ticker = company.ticker, name = company.name, cik = company.cik }
      end
    end
    return results.get_offset_page(rows, { offset = arguments.offset, limit = 25 })
  end,
}

financials.get_financials = {
  description = "Quarterly statements, newest first",
  arguments = { ticker = "string", periods = "integer" },
  required = { "ticker" },
  run = function(arguments, request)
    results.check_argument((arguments.periods or 0) <= 12, "Ask for at most 12 periods.")
    return results.get_offset_page(
      generate_statements(results.parse_ticker(arguments.ticker), request, arguments.periods or 4),
      {}
    )
  end,
}

financials.get_market_data = {
  description = "Daily prices or reported earnings, newest first",
  arguments = {
    ticker = "string",
    dataset = { type = "string", enum = { "prices", "earnings" } },
    offset = "integer",
    limit = "integer",
  },
  required = { "ticker", "dataset" },
  run = function(arguments, request)
    local ticker = results.parse_ticker(arguments.ticker)
    local rows = arguments.dataset == "earnings" and generate_statements(ticker, request, 8)
      or generate_prices(ticker, request)
    return results.get_offset_page(rows, arguments)
  end,
}

financials.get_analyst_estimates = {
  description = "Estimates for the next two quarters",
  arguments = { ticker = "string" },
  required = { "ticker" },
  run = function(arguments, request)
    local ticker = results.parse_ticker(arguments.ticker)
    local last = results.get_last_report_day(ticker, results.get_today(request))
    return results.get_offset_page(
      { generate_statement(ticker, last + QUARTER_DAYS), generate_statement(ticker, last + 2 * QUARTER_DAYS) },
      {}
    )
  end,
}

financials.get_earnings_calendar = {
  description = "Who reports when",
  arguments = { ticker = "string", from = "string", to = "string", offset = "integer" },
  run = function(arguments, request)
    local today, rows = results.get_today(request), {}
    local from = results.parse_day(arguments.from, today)
    local to = results.parse_day(arguments.to, from + 13)
    results.check_argument(
      from >= today - 120 and to <= today + 400,
      "Stay within 120 days back and 400 ahead."
    )
    results.check_argument(to - from < (arguments.ticker and 400 or 63), "The span is too long.")
    local companies = arguments.ticker and { { ticker = results.parse_ticker(arguments.ticker) } }
      or results.listed_companies
    for day = from, to do
      for _, company in ipairs(companies) do
        if results.get_last_report_day(company.ticker, day) == day then
          rows[#rows + 1] = { ticker = company.ticker, date = days.text(day) }
        end
      end
    end
    return results.get_offset_page(rows, arguments)
  end,
}

return financials
