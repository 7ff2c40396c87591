-- Turns a company's XBRL facts into one row for each fiscal year. The rules are in docs/edgar.md.
local checks = require "ration.checks"
local core = require "ration.core"
local date = require "ration.date"
local rows = require "ration.rows"
local specs = require "ration.rows.specs"

local years = {}

---Tags in order of preference. A list among them stands for the sum of its tags, where a filing has them all.
---@class edgar.Measure
---@field [integer] string|string[]
---@field total? boolean some of the tags may hold only a part, so a value over twice the preferred one wins

---The values that one filing reports for one fiscal year.
---@class edgar.Report
---@field filed string
---@field accession string
---@field values table<string, number> by tag

local ANNUAL_FORMS = { ["10-K"] = true, ["10-KT"] = true, ["20-F"] = true, ["40-F"] = true }
local RESERVED_COLUMNS = { ticker = true, year = true, period_end = true, currency = true }

---Whether a fact covers twelve months, 52 weeks or 53.
---@param fact table
---@return boolean
local function is_annual_fact(fact)
  return fact.start ~= nil and math.abs(date.days_between(fact.start, fact["end"]) - 365) < 15
end

---A year of 52 or 53 weeks can end in the first days of January, and is still named for the year before.
---@param period_end string
---@return integer
local function get_fiscal_year(period_end)
  return tonumber(period_end:sub(1, 4), 10) - (period_end:sub(6) <= "01-07" and 1 or 0)
end

---@param entry string|string[]
---@return string[]
local function to_tag_list(entry)
  return type(entry) == "table" and entry or { entry }
end

---@param tags any
---@param depth integer The maximum nesting depth of lists.
---@return boolean
local function contains_only_tags(tags, depth)
  if type(tags) ~= "table" or depth == 0 then
    return type(tags) == "string"
  end
  for _, entry in ipairs(tags) do
    if not contains_only_tags(entry, depth - 1) then
      return false
    end
  end
  return tags[1] ~= nil
end

---Validates `measures`. Raises unless each has an unreserved name and at least one tag.
---@param measures any
---@return table<string, edgar.Measure> measures With each single tag wrapped in a list.
function years.normalize_measures(measures)
  local normalized, example = {}, '{ revenue = edgar.REVENUE, assets = "Assets" }'
  if type(measures) ~= "table" or measures[1] ~= nil or next(measures) == nil then
    checks.refuse("the measures must be tags by name, such as %s", example)
  end
  for name, measure in pairs(measures) do
    if RESERVED_COLUMNS[name] then
      checks.refuse("a measure cannot be called `%s`, since each row has that already", name)
    elseif not contains_only_tags(measure, 2) then
      checks.refuse("the measure `%s` must be a tag or a list of tags, as in %s", name, example)
    end
    normalized[name] = to_tag_list(measure)
  end
  return normalized
end

---Every tag that the measures name.
---@param measures table<string, edgar.Measure>
---@return string[] sorted
function years.list_tags(measures)
  local seen, tags = {}, {}
  for _, measure in pairs(measures) do
    for _, entry in ipairs(measure) do
      for _, tag in ipairs(to_tag_list(entry)) do
        tags[#tags + 1] = not seen[tag] and tag or nil
        seen[tag] = true
      end
    end
  end
  table.sort(tags)
  return tags
end

---@param parent table
---@param key string
---@return table
local function get_or_create_table(parent, key)
  parent[key] = parent[key] or {}
  return parent[key]
end

---Groups the annual facts and balances of `concepts` by period end, currency and accession number.
---@param concepts table<string, table>
---@return table<string, table<string, table<string, edgar.Report>>> periods
---@return table<string, true> year_ends those that an annual report confirms
---@return table<string, integer> fact_counts how many facts are in each currency
local function group_facts(concepts)
  local periods, year_ends, fact_counts = {}, {}, {}
  for tag, concept in pairs(concepts) do
    for unit, facts in pairs(concept.units) do
      local currency = unit:match "^(%u%u%u)$" or unit:match "^(%u%u%u)/shares$" or ""
      for _, fact in ipairs(facts) do
        local is_annual = is_annual_fact(fact)
        -- A proxy statement repeats figures, often rounded, in its table of executive pay.
        if (is_annual or not fact.start) and not fact.form:find "14[AC]" then
          local reports = get_or_create_table(get_or_create_table(periods, fact["end"]), currency)
          reports[fact.accn] = reports[fact.accn]
            or { filed = fact.filed, accession = fact.accn, values = {} }
          reports[fact.accn].values[tag] = fact.val
          fact_counts[currency] = (fact_counts[currency] or 0) + 1
          if is_annual and ANNUAL_FORMS[fact.form:gsub("/A$", "")] then
            year_ends[fact["end"]] = true
          end
        end
      end
    end
  end
  return periods, year_ends, fact_counts
end

---@param report edgar.Report
---@param entry string|string[]
---@return number?
local function get_entry_value(report, entry)
  local sum = 0
  for _, tag in ipairs(to_tag_list(entry)) do
    if not report.values[tag] then
      return nil
    end
    sum = sum + report.values[tag]
  end
  return sum
end

---Returns the entry of `measure` that applies to `report`, and its value.
---@param report edgar.Report
---@param measure edgar.Measure
---@return string|string[]|nil, number?
local function select_entry(report, measure)
  local chosen, best
  for _, entry in ipairs(measure) do
    local value = get_entry_value(report, entry)
    if value and (not best or measure.total and value > 2 * math.abs(best)) then
      chosen, best = entry, value
    end
  end
  return chosen, best
end

---Returns the value from the latest report, skipping one that has only a tag whose value differed from the selected
---entry's in an earlier report.
---@param reports edgar.Report[] oldest first
---@param measure edgar.Measure
---@return number?
local function get_latest_value(reports, measure)
  local selected_entry, result, differs = nil, nil, {}
  for _, report in ipairs(reports) do
    local chosen, value = select_entry(report, measure)
    if chosen and (not differs[chosen] or selected_entry and get_entry_value(report, selected_entry)) then
      selected_entry, result = chosen, value
      for _, entry in ipairs(measure) do
        local other = get_entry_value(report, entry)
        if other then
          differs[entry] = other ~= value
        end
      end
    end
  end
  return result
end

---@param by_accession? table<string, edgar.Report>
---@return edgar.Report[]
local function sort_reports(by_accession)
  local reports = {}
  for _, report in pairs(by_accession or {}) do
    reports[#reports + 1] = report
  end
  return rows.sort(reports, "filed", "accession")
end

---Returns the currency in `by_currency` with the highest count in `fact_counts`. The others are convenience
---translations.
---@param by_currency table<string, table>
---@param fact_counts table<string, integer>
---@return string?
local function select_primary_currency(by_currency, fact_counts)
  local primary
  for currency in pairs(by_currency) do
    local count_difference = primary and fact_counts[currency] - fact_counts[primary] or 1
    if currency ~= "" and (count_difference > 0 or count_difference == 0 and currency < primary) then
      primary = currency
    end
  end
  return primary
end

---@param concepts table<string, table> EDGAR's concepts by tag
---@param measures table<string, edgar.Measure>
---@param anchors? table<string, table> additional concepts that identify year ends, which balances do not
---@return table[] rows oldest first: `year`, `period_end`, `currency` and each measure that was reported
function years.merge(concepts, measures, anchors)
  local periods, year_ends, fact_counts = group_facts(concepts)
  for period_end in pairs((select(2, group_facts(anchors or {})))) do
    year_ends[period_end] = periods[period_end] and true
  end
  local merged = {}
  for period_end in pairs(year_ends) do
    local currency = select_primary_currency(periods[period_end], fact_counts)
    local monetary_reports, nonmonetary_reports =
      sort_reports(periods[period_end][currency]), sort_reports(periods[period_end][""])
    local row = { year = get_fiscal_year(period_end), period_end = period_end, currency = currency }
    for name, measure in pairs(measures) do
      row[name] = get_latest_value(monetary_reports, measure)
        or get_latest_value(nonmonetary_reports, measure)
    end
    merged[#merged + 1] = row
  end
  local columns = { "year", "period_end", "currency", table.unpack((specs.read(measures))) }
  return rows.sort(core.columns(merged, columns), "period_end")
end

return years
