local ration = require "ration"
local checks = require "ration.checks"
local core = require "ration.core"
local json = require "ration.json"
local rows = require "ration.rows"
local years = require "ration.edgar.years"

local api = ration.api "edgar"

---Research on top of the `edgar` provider: companies by ticker, and their figures year by year. See
---[EDGAR](../edgar.md).
---@class ration.edgar
local edgar = {}

---@type edgar.Measure
edgar.REVENUE = {
  total = true,
  "Revenues",
  "RevenuesNetOfInterestExpense",
  { "InterestIncomeExpenseNet", "NoninterestIncome" },
  "RegulatedAndUnregulatedOperatingRevenue",
  "SalesRevenueNet",
  "RevenueFromContractWithCustomerExcludingAssessedTax",
  "RevenueFromContractWithCustomerIncludingAssessedTax",
  "RealEstateRevenueNet",
  { "SalesRevenueGoodsNet", "SalesRevenueServicesNet" },
  "SalesRevenueGoodsNet",
  "SalesRevenueServicesNet",
  "ifrs-full:Revenue",
  "ifrs-full:RevenueFromContractsWithCustomers",
}

---@type edgar.Measure
edgar.GROSS_PROFIT = { "GrossProfit", "ifrs-full:GrossProfit" }

---@type edgar.Measure
edgar.OPERATING_INCOME = { "OperatingIncomeLoss", "ifrs-full:ProfitLossFromOperatingActivities" }

---@type edgar.Measure
edgar.NET_INCOME = {
  "NetIncomeLoss",
  "ProfitLoss",
  "ifrs-full:ProfitLossAttributableToOwnersOfParent",
  "ifrs-full:ProfitLoss",
}

---@class edgar.Company
---@field ticker string as EDGAR spells it
---@field cik integer
---@field name string

---@type table<string, table>?
local cached_listings

---Returns EDGAR's company list indexed by ticker, fetching it on first use.
---@return table<string, table>
local function get_listings()
  if not cached_listings then
    local by_ticker = {}
    for _, row in pairs(api.tickers {}) do
      by_ticker[row.ticker] = row
    end
    cached_listings = by_ticker
  end
  return cached_listings
end

---In the sandbox, returns a listing for any well-formed `ticker`, since the mock provider serves every CIK. Otherwise
---returns nil.
---@param ticker string
---@return table?
local function create_synthetic_listing(ticker)
  local stem = ticker:match "^(%u+)$" or ticker:match "^(%u+)%-%u%u?$"
  local cik = ration.in_sandbox and stem and #stem <= 5 and 10000000 + tonumber(stem, 36)
  return cik and { cik_str = cik, title = ("Synthetic Company %d"):format(cik) } or nil
end

---@param tickers string|string[]
---@return string[] tickers Deduplicated and in EDGAR's format: BRK.B and brk/b become BRK-B.
local function normalize_tickers(tickers)
  local inputs, list, seen = type(tickers) == "table" and tickers or { tickers or false }, {}, {}
  for index = 1, checks.length(inputs, "the tickers") do
    if type(inputs[index]) ~= "string" then
      checks.refuse('a ticker must be text such as "AAPL", not %s', checks.show(inputs[index] or nil))
    end
  end
  for word in table.concat(inputs, ","):gmatch "[^,;%s]+" do
    local ticker = word:upper():gsub("[./]", "-")
    list[#list + 1] = not seen[ticker] and ticker or nil
    seen[ticker] = true
  end
  return list
end

---The companies with these tickers, in the same order. Raises `not_found`, naming every unknown one.
---@param tickers string|string[] a list, or text such as "AAPL, brk.b"
---@return edgar.Company[]
function edgar.companies(tickers)
  local companies, unknown_tickers = json.array {}, {}
  for _, ticker in ipairs(normalize_tickers(tickers)) do
    local row = get_listings()[ticker] or create_synthetic_listing(ticker)
    if row then
      companies[#companies + 1] = { ticker = ticker, cik = row.cik_str, name = row.title }
    else
      unknown_tickers[#unknown_tickers + 1] = ticker
    end
  end
  if unknown_tickers[1] then
    core.raise("not_found", "EDGAR lists no company with the ticker " .. table.concat(unknown_tickers, ", "))
  end
  return companies
end

---The number by which EDGAR knows a company.
---@param ticker string
---@return integer
function edgar.cik(ticker)
  local companies = edgar.companies(ticker)
  return #companies == 1 and companies[1].cik
    or checks.refuse("edgar.cik takes one ticker, not %d", #companies)
end

---@param facts table By taxonomy.
---@param measures table<string, edgar.Measure>
---@return table<string, table>
local function select_concepts(facts, measures)
  local concepts = {}
  for _, tag in ipairs(years.list_tags(measures)) do
    local taxonomy, name = tag:match "^(.+):(.+)$"
    concepts[tag] = (facts[taxonomy or "us-gaap"] or {})[name or tag]
  end
  return concepts
end

---One company's fiscal years, oldest first, from one call.
---@param cik integer|string
---@param measures table<string, edgar.Measure|string> by the name that each is to have in a row
---@return table[] rows with `year`, `period_end`, `currency` and each measure that was reported
function edgar.years(cik, measures)
  local normalized = years.normalize_measures(measures)
  local facts = api.facts({ cik = cik }, { select = "facts" })
  return years.merge(
    select_concepts(facts, normalized),
    normalized,
    select_concepts(facts, { income = edgar.NET_INCOME })
  )
end

---The fiscal years of several companies as one list, in the order of the tickers. Share classes share a call.
---@param tickers string|string[]
---@param measures table<string, edgar.Measure|string>
---@param last? integer keep only so many of each company's newest years
---@return table[] rows as from `edgar.years`, each with its `ticker`
function edgar.yearly(tickers, measures, last)
  last = last and checks.integer(last, "the number of years", 1)
  years.normalize_measures(measures)
  local companies = edgar.companies(tickers)
  local filers = rows.distinct(companies, "cik")
  local histories = ration.map(filers, function(filer)
    return { cik = filer.cik, years = edgar.years(filer.cik, measures) }
  end)

  -- The first part has no rows; it makes `ticker` the first column.
  local parts = { ration.columns({}, { "ticker" }) }
  for _, company in ipairs(rows.join(companies, histories, "cik")) do
    if not company.years[1] then
      ration.log(("edgar: %s has reported no yearly figures under these tags"):format(company.ticker))
    end
    parts[#parts + 1] =
      rows.derive(rows.tail(company.years, last or #company.years), { ticker = company.ticker })
  end
  return rows.concat(parts)
end

return checks.publish(edgar)
