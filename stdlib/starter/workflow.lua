-- Each company's latest filing at the SEC.
--
--   ration run workflow.lua --sandbox      synthetic data; spends nothing
--   EDGAR_USER_AGENT="Your Name you@example.com" ration run workflow.lua
local ration = require "ration"
local edgar = ration.api "edgar"

local tickers = { "AAPL", "MSFT", "NVDA" }

local ciks = {}
for _, company in pairs(edgar.tickers {}) do
  ciks[company.ticker] = company.cik_str
end

-- The calls run side by side, as fast as the SEC's limit allows.
return ration.map(tickers, function(ticker)
  local company = edgar.submissions { cik = ciks[ticker] or error("unknown ticker " .. ticker) }
  local filings = company.filings.recent
  return { ticker = ticker, name = company.name, form = filings.form[1], filed = filings.filingDate[1] }
end)
