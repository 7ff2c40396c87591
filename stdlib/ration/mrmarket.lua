local ration = require "ration"
local catalog = require "ration.catalog"
local checks = require "ration.checks"
local core = require "ration.core"
local rows = require "ration.rows"

---Returns a proxy that calls `create` on first access, so that loading this module does not require MRMARKET_URL.
---@param create fun(): table?
---@return table
local function create_lazy_table(create)
  local instance
  return setmetatable({}, {
    __index = function(_, key)
      instance = instance or assert(create())
      return instance[key]
    end,
  })
end

local api = create_lazy_table(function()
  return ration.api "mrmarket"
end)
local assumed_names = create_lazy_table(function()
  return catalog.get_provider("mrmarket", 0).assumed
end)

---Research on top of the `mrmarket` provider. It takes every unpublished name from the provider's `assumed`, so a
---correction there reaches each workflow that uses it. See [Mr. Market](../mrmarket.md).
---@class ration.mrmarket
local mrmarket = {}

local WINDOW_CHARACTERS = 15000

---Returns the field of `row` that `assumed[key]` names. Raises `bad_response` if it is missing.
---@param row table
---@param key string
---@return any
local function get_assumed_field(row, key)
  if row[assumed_names[key]] == nil then
    local message =
      "a row has no `%s`, only %s; that name is assumed: correct `assumed.%s` of mrmarket in ration.yaml"
    core.raise(
      "bad_response",
      message:format(assumed_names[key], table.concat(rows.columns { row }, ", "), key)
    )
  end
  return row[assumed_names[key]]
end

---A row for each company, with its `ticker` and the fields of both `compare_companies` and `get_growth_quality`.
---It costs two calls for every four companies.
---@param tickers string[]
---@return table[]
function mrmarket.compare(tickers)
  local unique_tickers, seen = {}, {}
  for index = 1, checks.length(tickers, "the tickers") do
    local key = tostring(tickers[index]):upper()
    unique_tickers[#unique_tickers + 1], seen[key] = not seen[key] and tickers[index] or nil, true
  end
  if not unique_tickers[1] then
    return ration.json.array {}
  end
  local tool_results = ration.map({ api.compare_companies, api.get_growth_quality }, function(tool)
    return rows.map(tool:all { [assumed_names.companies] = unique_tickers }, function(row)
      row.ticker = get_assumed_field(row, "row_company")
      return row
    end)
  end)
  return rows.left_join(tool_results[1], tool_results[2], "ticker")
end

---A company's statements, as the server gives them.
---@param ticker string
---@param periods? integer 12 at most.
---@return table[]
function mrmarket.financials(ticker, periods)
  return api.get_financials:all { [assumed_names.company] = ticker, [assumed_names.periods] = periods }
end

---A company's earnings. They spend none of the allowance for estimates.
---@param ticker string
---@return table[]
function mrmarket.earnings(ticker)
  return api.get_market_data:all { [assumed_names.company] = ticker, dataset = "earnings" }
end

---Analysts' estimates for a company. It spends one of the day's four lookups, unless it was asked for today.
---@param ticker string
---@return table[]
function mrmarket.estimates(ticker)
  return api.get_analyst_estimates:all { [assumed_names.company] = ticker }
end

---Who reports when, as `{ticker, date}`. It costs a call for every 63 days, or every 400 of one company.
---@param from string A date, no more than 120 days back.
---@param to string A date, no more than 400 days ahead.
---@param ticker? string
---@return { ticker: string, date: string }[]
function mrmarket.calendar(from, to, ticker)
  local reports = api.earnings_calendar:all {
    [assumed_names.from] = from,
    [assumed_names.to] = to,
    [assumed_names.company] = ticker,
  }
  return rows.map(reports, function(row)
    return {
      ticker = ticker or get_assumed_field(row, "row_company"),
      date = get_assumed_field(row, "row_date"),
    }
  end)
end

---A company's newest earnings calls, newest first.
---@param ticker string
---@param count? integer 1 unless given.
---@return { ticker: string, date: string, id: string|integer }[]
function mrmarket.calls(ticker, count)
  count = checks.integer(count or 1, "the count", 1)
  local calls, is_descending = {}, true
  -- The server's sort order is not published. Stop paging once enough rows have arrived in descending order.
  for row in api.transcripts:each { [assumed_names.company] = ticker } do
    local call = {
      ticker = ticker,
      date = get_assumed_field(row, "row_date"),
      id = get_assumed_field(row, "row_document"),
    }
    is_descending = is_descending and (#calls == 0 or call.date <= calls[#calls].date)
    calls[#calls + 1] = call
    if is_descending and #calls > math.max(count, 4) then
      break
    end
  end
  return calls[1] and rows.head(rows.sort(calls, "-date"), count) or ration.json.array {}
end

---The whole text of an earnings call. It costs a call for every 15,000 characters.
---@param id string|integer As `mrmarket.calls` gives it.
---@return string
function mrmarket.transcript(id)
  local arguments = { [assumed_names.document] = id }
  local text = api.transcript:text(arguments)
  if utf8.len(text) == WINDOW_CHARACTERS then
    local message = "the text ends after exactly one window, so the next may not be named at `%s`; "
      .. "that name is assumed: correct `assumed.next_window` of mrmarket in ration.yaml"
    core.raise("bad_response", message:format(assumed_names.next_window))
  end
  return text
end

return checks.publish(mrmarket)
