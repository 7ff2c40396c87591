-- A synthetic company's XBRL facts, with the irregularities of real ones: a 10-K repeats the two previous years, one
-- year is restated, the revenue tag changes twice, and `fy` is the filing's year instead of the period's.
local kit = require "sandbox.kit"
local calendar = require "sandbox.edgar.calendar"
local days = require "sandbox.kit.days"
local companies = require "sandbox.edgar.companies"
local filings = require "sandbox.edgar.filings"

local facts = {}

local CONTRACT_REVENUE = "RevenueFromContractWithCustomerExcludingAssessedTax"
local BALANCES = { Assets = 1.4, Liabilities = 0.8, StockholdersEquity = 0.6, AccountsPayableCurrent = 0.1 }

---@class sandbox.Year
---@field revenue number
---@field shares table<string, number> of revenue, by tag
---@field overstated boolean whether it was first reported 4% too high

---@param company sandbox.Company
---@return table<integer, sandbox.Year>
local function generate_history(company)
  local random = kit.random(tostring(company.cik))
  local revenue, margin, restated_year = random(2e9, 4e10), random(0.3, 0.65), math.floor(random(2010, 2023))
  local years = {}
  for year = calendar.FIRST_YEAR, calendar.LAST_YEAR do
    revenue = revenue * random(0.95, 1.2)
    local gross = margin + random(-0.02, 0.02)
    local operating = gross - random(0.2, 0.3)
    local shares = { GrossProfit = gross, OperatingIncomeLoss = operating, NetIncomeLoss = operating * 0.8 }
    years[year] = { revenue = revenue, shares = shares, overstated = year == restated_year }
  end
  return years
end

---The tags that a filing gives revenue, each with its share of the total. One company in five has income
---besides its sales, and so reports a total and a part.
---@param company sandbox.Company
---@param filing sandbox.Filing
---@return table<string, number>
local function get_revenue_tags(company, filing)
  if filing.year < 2018 then
    return { SalesRevenueNet = 1 }
  elseif company.cik % 5 == 0 then
    return { Revenues = 1, [CONTRACT_REVENUE] = 0.85 }
  end
  return { [filing.year == 2018 and "Revenues" or CONTRACT_REVENUE] = 1 }
end

---The calendar year or quarter that a period is closest to, as EDGAR names it.
---@param first? integer nil for a balance
---@param last integer
---@return string
local function get_frame_name(first, last)
  local yearly = first and last - first > 300
  local middle = os.date("!*t", (last - (yearly and 175 or 45)) * 86400)
  local quarter = yearly and "" or "Q" .. (middle.month + 2) // 3
  return ("CY%d%s%s"):format(middle.year, quarter, first and "" or "I")
end

---@param company sandbox.Company
---@return table<string, table[]> facts by tag, oldest first
local function generate_facts(company)
  local history, by_tag, used_frames = generate_history(company), {}, {}

  local function add_facts(filing, first, last, revenue, shares)
    local start, finish, frame = first and days.text(first), days.text(last), get_frame_name(first, last)
    for tag, share in pairs(shares) do
      by_tag[tag] = by_tag[tag] or {}
      table.insert(by_tag[tag], 1, {
        start = start,
        ["end"] = finish,
        val = math.floor(revenue * share / 1e6) * 1000000,
        accn = filing.accession,
        fy = filing.year,
        fp = filing.quarter == 4 and "FY" or "Q" .. filing.quarter,
        form = filing.form,
        filed = filing.filed,
        frame = not used_frames[tag .. frame] and frame or nil, -- only the latest filing's fact has one
      })
      used_frames[tag .. frame] = true
    end
  end

  for _, filing in ipairs(filings.generate_filings(company)) do
    local quarters = filing.quarter == 4 and 4 or 1
    for year = filing.year, filing.year - (quarters == 4 and 2 or 0), -1 do
      local year_data = history[year]
      local revenue = year_data.revenue * (year_data.overstated and year == filing.year and 1.04 or 1)
      local first = calendar.get_quarter_end(company, year, filing.quarter - quarters) + 1
      local last = calendar.get_quarter_end(company, year, filing.quarter)
      add_facts(filing, first, last, revenue * quarters / 4, get_revenue_tags(company, filing))
      add_facts(filing, first, last, revenue * quarters / 4, year_data.shares)
      add_facts(filing, nil, last, year_data.revenue, BALANCES)
    end
  end
  return by_tag
end

---@param tag string
---@param fields table
---@return table fields with the tag's label and description
local function add_label(tag, fields)
  fields.label = tag:gsub("(%l)(%u)", "%1 %2")
  fields.description = "Synthetic data."
  return fields
end

---@param company sandbox.Company
---@return table
function facts.get_company_facts(company)
  local concepts = {}
  for tag, list in pairs(generate_facts(company)) do
    concepts[tag] = add_label(tag, { units = { USD = list } })
  end
  return { cik = company.cik, entityName = company.name, facts = { ["us-gaap"] = concepts } }
end

---@param company sandbox.Company
---@param taxonomy string
---@param tag string
---@return table?
function facts.get_concept(company, taxonomy, tag)
  local list = taxonomy == "us-gaap" and generate_facts(company)[tag] or nil
  local concept = { cik = company.cik, entityName = company.name, taxonomy = taxonomy, tag = tag }
  concept.units = { USD = list }
  return list and add_label(tag, concept)
end

---@param taxonomy string
---@param tag string
---@param unit string
---@param period string
---@return table?
function facts.get_frame(taxonomy, tag, unit, period)
  local rows = {}
  for _, company in ipairs(taxonomy == "us-gaap" and unit == "USD" and companies.listed or {}) do
    for _, fact in ipairs(generate_facts(company)[tag] or {}) do
      if fact.frame == period then
        rows[#rows + 1] = {
          accn = fact.accn,
          cik = company.cik,
          entityName = company.name,
          loc = "US-DE",
          start = fact.start,
          ["end"] = fact["end"],
          val = fact.val,
        }
      end
    end
  end
  local frame = { taxonomy = taxonomy, tag = tag, ccp = period, uom = unit, pts = #rows, data = rows }
  return rows[1] and add_label(tag, frame)
end

return facts
