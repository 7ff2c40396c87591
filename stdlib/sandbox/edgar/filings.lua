-- A synthetic company's filings: three 10-Qs and a 10-K a year.
local calendar = require "sandbox.edgar.calendar"
local days = require "sandbox.kit.days"

local filings = {}

local RECENT_FILING_COUNT = 40 -- the rest are on the older page

---@class sandbox.Filing
---@field year integer
---@field quarter integer
---@field form string
---@field accession string
---@field period string
---@field filed string

---Newest first.
---@param company sandbox.Company
---@return sandbox.Filing[]
function filings.generate_filings(company)
  local list = {}
  for year = calendar.LAST_YEAR, calendar.FIRST_YEAR + 2, -1 do
    for quarter = 4, 1, -1 do
      local period = calendar.get_quarter_end(company, year, quarter)
      local filed = days.text(period + (quarter == 4 and 45 or 33))
      list[#list + 1] = {
        year = year,
        quarter = quarter,
        form = quarter == 4 and "10-K" or "10-Q",
        accession = ("%010d-%s-%06d"):format(company.cik, filed:sub(3, 4), year % 100 * 10 + quarter),
        period = days.text(period),
        filed = filed,
      }
    end
  end
  return list
end

---Filings `first` to `last` as parallel arrays.
---@param list sandbox.Filing[]
---@param first integer
---@param last integer
---@return table<string, any[]>
local function to_columns(list, first, last)
  local result = {}
  for i = first, last do
    local filing = list[i]
    local row = {
      accessionNumber = filing.accession,
      filingDate = filing.filed,
      reportDate = filing.period,
      acceptanceDateTime = filing.filed .. "T16:30:00.000Z",
      act = "34",
      form = filing.form,
      fileNumber = "001-00000",
      filmNumber = filing.accession:sub(-6),
      items = "",
      core_type = "XBRL",
      size = 1000000 * filing.quarter,
      isXBRL = 1,
      isInlineXBRL = filing.year >= 2019 and 1 or 0,
      primaryDocument = "report.htm",
      primaryDocDescription = filing.form,
    }
    for name, value in pairs(row) do
      result[name] = result[name] or {}
      table.insert(result[name], value)
    end
  end
  return result
end

---@param company sandbox.Company
---@return table
function filings.get_submissions(company)
  local list = filings.generate_filings(company)
  local address = { street1 = "1 SYNTHETIC WAY", city = "NOWHERE", stateOrCountry = "DE", zipCode = "00000" }
  local older = {
    name = ("CIK%010d-submissions-001.json"):format(company.cik),
    filingCount = #list - RECENT_FILING_COUNT,
    filingFrom = list[#list].filed,
    filingTo = list[RECENT_FILING_COUNT + 1].filed,
  }
  return {
    cik = ("%010d"):format(company.cik),
    name = company.name,
    entityType = "operating",
    sic = "9995",
    sicDescription = "Synthetic data",
    tickers = { company.ticker or "SYNTH" },
    exchanges = { company.exchange },
    fiscalYearEnd = list[1].period:sub(6):gsub("-", ""),
    formerNames = {
      { name = "Synthetic Corp", from = "2001-01-02T00:00:00.000Z", to = "2008-12-31T00:00:00.000Z" },
    },
    addresses = { mailing = address, business = address },
    filings = { recent = to_columns(list, 1, RECENT_FILING_COUNT), files = { older } },
  }
end

---@param company sandbox.Company
---@return table
function filings.get_older_page(company)
  local list = filings.generate_filings(company)
  return to_columns(list, RECENT_FILING_COUNT + 1, #list)
end

---Returns a filing's directory index if `file` is "index.json", otherwise a document.
---@param cik string
---@param accession string
---@param file string
---@return sandbox.Reply?
function filings.get_archive_file(cik, accession, file)
  if not cik:find "^%d+$" or #accession ~= 18 or accession:find "%D" then
    return nil
  end
  local page = ("<html><body><p>Synthetic filing %s of company %s.</p></body></html>"):format(accession, cik)
  if file ~= "index.json" then
    return { headers = { ["Content-Type"] = "text/html" }, body = page }
  end
  local item = { name = "report.htm", type = "text.gif", size = tostring(#page) }
  item["last-modified"] = ("20%s-01-02 16:30:00"):format(accession:sub(11, 12))
  return {
    json = { directory = { name = ("/Archives/edgar/data/%s/%s"):format(cik, accession), item = { item } } },
  }
end

return filings
