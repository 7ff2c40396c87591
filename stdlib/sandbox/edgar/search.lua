-- Full-text search. A query matches one filing at a fixed interval of days, so results are consistent across date
-- ranges.
local json = require "ration.json"
local kit = require "sandbox.kit"
local calendar = require "sandbox.edgar.calendar"
local days = require "sandbox.kit.days"
local companies = require "sandbox.edgar.companies"

local PAGE_SIZE = 100
local FIRST_DAY, LAST_DAY = days.of(2001, 1, 1), days.of(calendar.LAST_YEAR, 12, 31)

---@param list string comma-separated
---@param random fun(low: number, high: number): number
---@return string?
local function pick_random_item(list, random)
  local items = {}
  for item in list:gmatch "[^,]+" do
    items[#items + 1] = item
  end
  return items[math.floor(random(1, #items + 1))]
end

---@param query table<string, string>
---@param day integer
---@return table
local function generate_hit(query, day)
  local random = kit.random((query.q or "") .. day)
  local cik = math.tointeger(tonumber(pick_random_item(query.ciks or "", random) or ""))
  local company = cik and companies.get_by_cik(cik)
    or companies.listed[math.floor(random(1, #companies.listed + 1))]
  local form, date = pick_random_item(query.forms or "8-K,10-Q,10-K", random), days.text(day)
  local accession = ("%010d-%s-%06d"):format(company.cik, date:sub(3, 4), day)
  local source = {
    adsh = accession,
    ciks = { ("%010d"):format(company.cik) },
    display_names = { ("%s  (CIK %010d)"):format(company.name, company.cik) },
    form = form,
    root_forms = { form },
    file_type = form,
    file_description = "Synthetic data",
    file_date = date,
    period_ending = date,
    items = json.array {},
    sics = { "9995" },
    biz_states = { "DE" },
    inc_states = { "DE" },
  }
  return { _index = "edgar_file", _id = accession .. ":report.htm", _score = 1, _source = source }
end

---@param request sandbox.Request
---@return sandbox.Reply
return function(request)
  local query = request.query
  local from = math.tointeger(tonumber(query.from or "0"))
  if not from or from < 0 or from + PAGE_SIZE > 10000 then
    return { status = 400, json = { error = "from + size must be at most 10000" } }
  end
  local step = math.floor(kit.random(query.q or "")(10, 60))
  local first = math.max(days.read(query.startdt) or FIRST_DAY, FIRST_DAY)
  local newest = math.min(days.read(query.enddt) or LAST_DAY, LAST_DAY) // step * step
  local total = math.max((newest - first) // step + 1, 0)

  local hits = json.array {}
  for index = from, math.min(from + PAGE_SIZE, total) - 1 do
    hits[#hits + 1] = generate_hit(query, newest - index * step)
  end
  return {
    json = {
      timed_out = false,
      hits = { total = { value = total, relation = "eq" }, hits = hits },
      query = { from = from, size = PAGE_SIZE },
    },
  }
end
