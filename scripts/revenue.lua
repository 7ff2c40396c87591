-- Yearly revenue and margins from SEC filings, printed and as a report.
--   ration run scripts/revenue.lua --param tickers=AAPL,BRK.B --param years=5
local ration = require "ration"
local edgar = require "ration.edgar"
local rows, stats = ration.rows, ration.stats

local params = ration.params {
  tickers = { "AAPL" },
  years = { type = "integer", help = "how many of the newest years to show" },
  report = { default = "revenue.html", help = "a .html or .md file, or nothing for no report" },
}

local reported_years = edgar.yearly(params.tickers, {
  revenue = edgar.REVENUE,
  gross_profit = edgar.GROSS_PROFIT,
  operating_income = edgar.OPERATING_INCOME,
  net_income = edgar.NET_INCOME,
}, params.years)

---@param profit_column string
---@return fun(row: table): number? margin Missing unless both figures were reported.
local function create_margin_column(profit_column)
  return function(row)
    return row[profit_column] and (row.revenue or 0) > 0 and stats.round(row[profit_column] / row.revenue, 4)
      or nil
  end
end

local years = rows.select(reported_years, {
  "ticker",
  "year",
  "period_end",
  "currency",
  "revenue",
  { gross_margin = create_margin_column "gross_profit" },
  { operating_margin = create_margin_column "operating_income" },
  { net_margin = create_margin_column "net_income" },
})

if params.report ~= "" then
  -- A company that moves its fiscal year can end two in one calendar year. Charts take the later.
  local all_companies = rows.split(rows.distinct(years, { "ticker", "year" }, "last"), "ticker")
  local companies = table.move(all_companies, 1, 6, 1, {})
  local page = ration.report.new("Revenue and margins", { subtitle = "By fiscal year, from SEC filings" })
  if #all_companies > #companies then
    page:text "The figures and charts show the first six companies. The table has them all."
  end
  page:figures(rows.map(companies, function(history)
    local first, last = history[1], history[#history]
    local growth = first.currency == last.currency
      and stats.cagr(first.revenue, last.revenue, last.year - first.year)
    return {
      label = ("%s revenue, %d"):format(last.ticker, last.year),
      value = last.revenue,
      format = { style = "compact", suffix = " " .. last.currency },
      change = growth or nil,
      note = growth and "a year since " .. first.year or nil,
      trend = rows.column(history, "revenue"),
    }
  end))
  local charted = rows.concat(companies)
  for _, currency_rows in ipairs(rows.split(charted, "currency")) do
    local title = "Revenue in " .. currency_rows[1].currency
    page:bar(
      currency_rows,
      { title = title, x = "year", y = "revenue", by = "ticker", format = "compact", half = true }
    )
  end
  page:line(charted, { x = "year", y = "net_margin", by = "ticker", format = "percent", half = true })
  local formats = { gross_margin = "percent", operating_margin = "percent", net_margin = "percent" }
  page:table(years, { title = "All companies and years", formats = formats })
  ration.log("Wrote " .. page:write(params.report))
end

return years
