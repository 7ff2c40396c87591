-- The functions of ration.date for date arithmetic, periods and ranges.
local checks = require "ration.checks"
local clocks = require "ration.date.clocks"
local core = require "ration.core"
local native = require "ration.date.core"
local parse_date_time = require "ration.date.read"

local refuse, show = checks.refuse, checks.show
local DAY, format_time = clocks.DAY, clocks.format_time

---@class ration.date
local date = {}

---Years and months go first, and stop at the end of a shorter month.
---@class ration.date.Span
---@field years? integer
---@field months? integer
---@field weeks? integer
---@field days? integer
---@field hours? integer
---@field minutes? integer
---@field seconds? integer

local SPAN_UNITS = { "years", "months", "weeks", "days", "hours", "minutes", "seconds" }
local MONTHS_PER_PERIOD = { month = 1, quarter = 3, year = 12 }
local NO_OPTIONS = {}

---@param value any
---@return integer
local function parse_day(value)
  return (parse_date_time(value, NO_OPTIONS))
end

---@param months integer Since the year 0.
---@return integer day
local function get_month_start(months)
  return native.from_parts(months // 12, months % 12 + 1, 1)
    or refuse "the date is outside the years 1 to 9999"
end

---@param months integer Since the year 0.
---@return integer day
local function get_month_end(months)
  return months % 12 == 11 and get_month_start(months) + 30 or get_month_start(months + 1) - 1
end

---@param span integer|ration.date.Span
---@return integer months
---@return integer days
---@return integer seconds
local function read_span(span)
  span = type(span) == "table" and checks.options(span, SPAN_UNITS)
    or { days = span or refuse "a span is missing: give days, or a table such as {months = 1}" }
  local counts = {}
  for _, unit in ipairs(SPAN_UNITS) do
    counts[unit] = checks.integer(span[unit] or 0, "`" .. unit .. "`")
    if math.abs(counts[unit] + 0.0) > clocks.MAX_UNIX_SECONDS then
      refuse("`%s` reaches outside the years 1 to 9999", unit)
    end
  end
  return counts.years * 12 + counts.months,
    counts.weeks * 7 + counts.days,
    counts.hours * 3600 + counts.minutes * 60 + counts.seconds
end

---@param day integer
---@param months integer
---@return integer day
local function add_months(day, months)
  if months == 0 then
    return day
  end
  local year, month, day_of_month = native.to_parts(day)
  months = year * 12 + month - 1 + months
  return math.min(get_month_start(months) + day_of_month - 1, get_month_end(months))
end

---A later date or time, or an earlier one for a negative span.
---
---```lua
---date.add("2027-01-04", -7) --> "2026-12-28"
---date.add("2027-01-31", { months = 1 }) --> "2027-02-28"
---date.add("2027-03-13T21:00:00Z", 1, "America/New_York") --> "2027-03-14T20:00:00Z"
---```
---@param value string
---@param span integer|ration.date.Span A number is days.
---@param zone? string With it, days and months keep the local time of day.
---@return string
function date.add(value, span, zone)
  local months, days, seconds = read_span(span)
  local day, time_of_day, offset = clocks.to_local_time(value, { zone = zone })
  local result_day = add_months(day, months) + days
  if not time_of_day then
    if seconds ~= 0 then
      refuse("%s has no time of day to add to; use date.time first", show(value))
    end
    return native.to_text(result_day)
  end
  if zone and result_day ~= day then
    return format_time(clocks.zones[zone]:first_showing(result_day * DAY + time_of_day) + seconds)
  end
  local start = offset and day * DAY + time_of_day - offset
    or math.floor(clocks.to_unix_seconds(value, { zone = zone }))
  return format_time(start + (result_day - day) * DAY + seconds)
end

---The days from one date to another, negative if `to` is earlier.
---
---```lua
---date.days_between("2026-12-28", "2027-01-04") --> 7
---```
---@param from string
---@param to string
---@return integer
function date.days_between(from, to)
  return parse_day(to) - parse_day(from)
end

---@param value string
---@param period string
---@return integer first
---@return integer last
local function get_period_bounds(value, period)
  local day = parse_day(value)
  local year, month, _, weekday = native.to_parts(day)
  local month_count =
    MONTHS_PER_PERIOD[checks.choice(period, "the period", { "week", "month", "quarter", "year" })]
  if not month_count then
    return day - weekday + 1, day - weekday + 7
  end
  local months = (year * 12 + month - 1) // month_count * month_count
  return get_month_start(months), get_month_end(months + month_count - 1)
end

---The first day of the period that holds a date. A week begins on Monday.
---
---```lua
---date.start_of("2027-05-20", "quarter") --> "2027-04-01"
---```
---@param value string
---@param period "week"|"month"|"quarter"|"year"
---@return string date
function date.start_of(value, period)
  return native.to_text((get_period_bounds(value, period)))
end

---The last day of the period that holds a date.
---
---```lua
---date.end_of("2028-02-10", "month") --> "2028-02-29"
---```
---@param value string
---@param period "week"|"month"|"quarter"|"year"
---@return string date
function date.end_of(value, period)
  return native.to_text((select(2, get_period_bounds(value, period))))
end

---The dates from one to another, both included. Each is counted from `from`, so month ends do not drift.
---
---```lua
---date.range("2027-01-31", "2027-03-31", { months = 1 }) --> { "2027-01-31", "2027-02-28", "2027-03-31" }
---```
---@param from string
---@param to string
---@param step? integer|ration.date.Span One day by default. It may be negative.
---@return string[] dates
function date.range(from, to, step)
  local months, days, seconds = read_span(step or 1)
  if
    seconds ~= 0
    or (months == 0 and days == 0)
    or (months > 0 and days < 0)
    or (months < 0 and days > 0)
  then
    refuse "the step of a range must be whole days or months, in one direction"
  end
  local first, last, direction = parse_day(from), parse_day(to), months + days > 0 and 1 or -1
  local dates, day = core.new_array(0), first
  while (last - day) * direction >= 0 do
    dates[#dates + 1] = native.to_text(day)
    day = add_months(first, months * #dates) + days * #dates
  end
  return dates
end

return date
