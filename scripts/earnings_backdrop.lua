-- Mr. Market's earnings dates against FirmTape's view of the market: for each report, whether SPX had closed above or
-- below its zero-gamma flip the session before, how it moved that day, and which major releases share the day.
--   ration run scripts/earnings_backdrop.lua --param tickers=AAPL,NVDA
local ration = require "ration"
local firmtape = require "ration.firmtape"
local mrmarket = require "ration.mrmarket"
local date, rows, stats = ration.date, ration.rows, ration.stats

local params = ration.params {
  tickers = { "AAPL", "MSFT", "NVDA" },
  back = { type = "integer", default = 110, help = "days to look back, up to 120" },
  ahead = { type = "integer", default = 60, help = "days to look ahead" },
}

local today = date.today "UTC"
local from, to = date.add(today, { days = -params.back }), date.add(today, { days = params.ahead })

-- The providers have their own limits, so neither waits for the other.
local market_task = ration.spawn(function()
  local events = ration.api("firmtape").get_events:all { from = from, to = to, impact = "high" }
  return firmtape.history(date.add_trading_days(from, -1)), events
end)
local reports = rows.concat(ration.map(params.tickers, function(ticker)
  return mrmarket.calendar(from, to, ticker)
end))
local days, events = market_task:wait()
local sessions = rows.index(days, "day")

local backdrop = rows.map(reports, function(report)
  local previous_session, report_session =
    sessions[date.add_trading_days(report.date, -1)] or {}, sessions[report.date] or {}
  local names = {}
  for _, event in ipairs(events) do
    names[#names + 1] = event.date == report.date and event.name or nil
  end
  return {
    ticker = report.ticker,
    date = report.date,
    spx_before = previous_session.regime,
    spx_change = stats.round(report_session.change, 4),
    releases = table.concat(names, ", "),
  }
end)
return rows.sort(
  ration.columns(backdrop, { "date", "ticker", "spx_before", "spx_change", "releases" }),
  "date",
  "ticker"
)
