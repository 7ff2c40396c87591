-- The mock's companies. Every CIK has one; well-known tickers are listed, with synthetic names and CIKs.
local kit = require "sandbox.kit"

local companies = {}

---@class sandbox.Company
---@field cik integer
---@field name string
---@field ticker? string
---@field exchange string

local TICKERS = [[
  AAPL MSFT NVDA AMZN GOOGL GOOG META TSLA BRK-A BRK-B AVGO JPM LLY V UNH XOM MA JNJ PG HD COST WMT NFLX ABBV
  BAC KO CRM CVX MRK AMD PEP ORCL ADBE TMO CSCO MCD ACN ABT WFC IBM GE QCOM CAT TXN DIS VZ INTU AMGN PFE
  CMCSA UBER GS MS T AXP LOW RTX HON UNP NKE BA SBUX INTC UPS LMT DE BLK C F GM MMM TGT PYPL MU ON NA TRUE
]]

---@param cik integer
---@param ticker? string
---@return sandbox.Company
local function create_company(cik, ticker)
  local name = ("Synthetic Company %d"):format(cik)
  return { cik = cik, ticker = ticker, name = name, exchange = cik % 2 == 0 and "NYSE" or "Nasdaq" }
end

local listings, listed_by_cik = {}, {}

---Each listed company once.
---@type sandbox.Company[]
companies.listed = {}

for ticker in TICKERS:gmatch "%S+" do
  local company = create_company(math.floor(kit.random(ticker:match "%u+")(9e6, 1e7)), ticker)
  listings[#listings + 1] = company
  if not listed_by_cik[company.cik] then
    listed_by_cik[company.cik] = company
    table.insert(companies.listed, company)
  end
end

---@param cik integer
---@return sandbox.Company
function companies.get_by_cik(cik)
  return listed_by_cik[cik] or create_company(cik)
end

---@return table
function companies.list_tickers()
  local rows = {}
  for i, company in ipairs(listings) do
    rows[tostring(i - 1)] = { cik_str = company.cik, ticker = company.ticker, title = company.name }
  end
  return rows
end

---@return table
function companies.list_exchanges()
  local rows = {}
  for i, company in ipairs(listings) do
    rows[i] = { company.cik, company.name, company.ticker, company.exchange }
  end
  return { fields = { "cik", "name", "ticker", "exchange" }, data = rows }
end

return companies
