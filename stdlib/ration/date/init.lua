local checks = require "ration.checks"
local clocks = require "ration.date.clocks"
local native = require "ration.date.core"

local refuse, show = checks.refuse, checks.show
local to_unix_seconds, to_local_time, format_time =
  clocks.to_unix_seconds, clocks.to_local_time, clocks.format_time

---Dates, times and trading days. A date is text such as "2027-01-04" and a time is text in UTC such as
---"2027-01-04T21:15:00Z", so both sort, compare, join and print as they are. See [dates](../dates.md).
---@class ration.date
local date = {}

---@class ration.date.Options
---@field zone? string Such as "America/New_York": the zone of the result, and of a time that names none.
---@field order? "mdy"|"dmy"|"ymd" The field order of a date such as 01/04/2027.
---@field century? integer Added to a year of two digits, such as 2000.

---@class ration.date.Parts
---@field year integer
---@field quarter integer
---@field month integer
---@field day integer
---@field weekday integer Monday is 1 and Sunday is 7.
---@field hour integer
---@field minute integer
---@field second integer

local OPTIONS = { "zone", "order", "century" }
local UNITS_PER_SECOND = { s = 1, ms = 1000, us = 1000000, ns = 1000000000 }

---The time at which the run began. It stays the same throughout the run; `os.time` moves.
---@return string time
function date.now()
  return format_time(native.started())
end

---The day on which the run began.
---@param zone? string By default that of the job or of `--zone`, and otherwise UTC.
---@return string date
function date.today(zone)
  return native.to_text((to_local_time(date.now(), { zone = zone or native.run_zone() })))
end

---Parses a date in any common format. Of a time, it is the date as written, or in `zone` if that is given.
---A missing value gives nil. An ambiguous date is an error.
---
---```lua
---date.parse "Jan 4, 2027" --> "2027-01-04"
---date.parse("4/1/2027", { order = "dmy" }) --> "2027-01-04"
---date.parse("2027-01-05T01:00:00Z", { zone = "America/New_York" }) --> "2027-01-04"
---```
---@param value string|integer|nil
---@param options? ration.date.Options
---@return string? date
---@overload fun(value: string|integer, options?: ration.date.Options): string
function date.parse(value, options)
  options = checks.options(options, OPTIONS)
  return not checks.is_missing(value) and native.to_text((to_local_time(value, options))) or nil
end

---The time in UTC, to the second. A value without an offset needs `zone`; a date stands for its start.
---A local time that comes twice is the earlier, and one that the clocks skip moves forward with them.
---A missing value gives nil.
---
---```lua
---date.time("2027-01-04 4:15 pm", { zone = "America/New_York" }) --> "2027-01-04T21:15:00Z"
---```
---@param value string|integer|nil
---@param options? ration.date.Options
---@return string? time
function date.time(value, options)
  options = checks.options(options, OPTIONS)
  return not checks.is_missing(value) and format_time(math.floor(to_unix_seconds(value, options))) or nil
end

---Seconds since 1970, with any fraction. It reads what `date.time` reads.
---
---```lua
---date.to_unix "2027-01-04T21:15:00Z" --> 1799097300
---```
---@param value string|integer
---@param options? ration.date.Options
---@return number seconds
function date.to_unix(value, options)
  return to_unix_seconds(value, checks.options(options, OPTIONS))
end

---The time of a count since 1970, to the second. A missing value gives nil.
---
---```lua
---date.from_unix(1799097300000, "ms") --> "2027-01-04T21:15:00Z"
---```
---@param count number|string|nil
---@param unit? "s"|"ms"|"us"|"ns" Seconds by default.
---@return string? time
function date.from_unix(count, unit)
  local per_second = UNITS_PER_SECOND[checks.choice(unit or "s", "the unit", { "s", "ms", "us", "ns" })]
  if checks.is_missing(count) then
    return nil
  end
  local seconds = (tonumber(count) or refuse("%s is not a number", show(count))) // per_second
  if seconds ~= seconds or math.abs(seconds + 0.0) > clocks.MAX_UNIX_SECONDS then
    refuse('%s is outside the years 1 to 9999; give its unit: "ms", "us" or "ns"', show(count))
  end
  return format_time(math.floor(seconds))
end

---Writes a date or time with the codes of `os.date`, in English.
---
---```lua
---date.format("2027-01-04", "%a %d %b %Y") --> "Mon 04 Jan 2027"
---date.format("2027-01-04T21:15:00Z", "%H:%M %Z", "America/New_York") --> "16:15 EST"
---```
---@param value string
---@param pattern string
---@param zone? string Without it, a time is shown as it is written.
---@return string
function date.format(value, pattern, zone)
  local day, time_of_day, offset = to_local_time(value, { zone = zone })
  if type(pattern) ~= "string" then
    refuse('date.format needs a pattern such as "%%d %%b %%Y", not %s', show(pattern))
  end
  local seconds = day * clocks.DAY + (time_of_day or 0)
  return (
    pattern:gsub("%%.?", function(code)
      if code ~= "%z" and code ~= "%Z" then
        local is_known, text = pcall(os.date, "!" .. code, seconds)
        return is_known and text or refuse("the pattern has the unknown code `%s`", code)
      end
      local utc_offset = offset or seconds - to_unix_seconds(format_time(seconds):sub(1, -2), { zone = zone })
      local minutes = math.abs(utc_offset) // 60
      local digits = ("%s%02d%02d"):format(utc_offset < 0 and "-" or "+", minutes // 60, minutes % 60)
      if code == "%Z" and zone then
        return select(2, clocks.zones[zone]:offset(seconds - utc_offset))
      end
      return code == "%Z" and utc_offset == 0 and "UTC" or digits
    end)
  )
end

---The numbers in a date or time.
---
---```lua
---date.parts("2027-01-04").weekday --> 1
---```
---@param value string
---@param zone? string Without it, a time is taken as it is written.
---@return ration.date.Parts
function date.parts(value, zone)
  local days, time_of_day = to_local_time(value, { zone = zone })
  local year, month, day, weekday = native.to_parts(days)
  time_of_day = time_of_day or 0
  return {
    year = year,
    quarter = (month + 2) // 3,
    month = month,
    day = day,
    weekday = weekday,
    hour = time_of_day // 3600,
    minute = time_of_day // 60 % 60,
    second = time_of_day % 60,
  }
end

return checks.publish(date, require "ration.date.arithmetic", require "ration.date.trading")
