-- Trading days and their hours, from the calendars that the scheduler uses too.
local checks = require "ration.checks"
local clocks = require "ration.date.clocks"
local core = require "ration.core"
local native = require "ration.date.core"
local parse_date_time = require "ration.date.read"

local DAY, format_time = clocks.DAY, clocks.format_time

---@class ration.date
local date = {}

---@class ration.date.Session
---@field date string
---@field open string A time.
---@field close string A time.
---@field early boolean Whether it closes early.
---@field name? string Why its hours differ.

local NO_OPTIONS = {}

---@type table<string, ration.date.Calendar>
local calendars = clocks.create_lazy_table(native.calendar)

---@param name? string
---@return ration.date.Calendar
local function get_calendar(name)
  return calendars[name or "nyse"]
end

---Returns the day of `value` in the calendar `name`. A time with an offset is converted to the market's zone first.
---@param value string
---@param name? string
---@return integer day
---@return ration.date.Calendar
local function parse_market_day(value, name)
  local calendar = get_calendar(name)
  local day, time_of_day, offset = parse_date_time(value, NO_OPTIONS)
  return offset and calendar:day_at(math.floor(day * DAY + time_of_day - offset)) or day, calendar
end

---Whether the market opens on a date.
---
---```lua
---date.is_trading_day "2027-03-26" --> false
---```
---@param value string
---@param calendar? string "nyse" by default, here and below.
---@return boolean
function date.is_trading_day(value, calendar)
  local day, market = parse_market_day(value, calendar)
  return (market:hours(day))
end

---The hours of a trading day, or nil if the market stays shut.
---
---```lua
---date.session("2026-11-27").close --> "2026-11-27T18:00:00Z"
---```
---@param value string
---@param calendar? string
---@return ration.date.Session?
function date.session(value, calendar)
  local day, market = parse_market_day(value, calendar)
  local is_open, name, open, close, early = market:hours(day)
  return is_open
      and {
        date = native.to_text(day),
        open = format_time(open),
        close = format_time(close),
        early = early,
        name = name,
      }
    or nil
end

---The trading days from one date to another, both included.
---
---```lua
---date.trading_days("2026-12-31", "2027-01-04") --> { "2026-12-31", "2027-01-04" }
---```
---@param from string
---@param to string
---@param calendar? string
---@return string[] dates
function date.trading_days(from, to, calendar)
  local first, market = parse_market_day(from, calendar)
  local dates = core.new_array(0)
  for day = first, (parse_market_day(to, calendar)) do
    dates[#dates + 1] = market:hours(day) and native.to_text(day) or nil
  end
  return dates
end

---The days from one date to another on which the market would open but for a holiday or closure.
---
---```lua
---date.holidays("2027-01-01", "2027-01-10") --> { { date = "2027-01-01", name = "New Year's Day" } }
---```
---@param from string
---@param to string
---@param calendar? string
---@return { date: string, name: string }[]
function date.holidays(from, to, calendar)
  local first, market = parse_market_day(from, calendar)
  local holidays = core.new_array(0)
  for day = first, (parse_market_day(to, calendar)) do
    local is_open, name = market:hours(day)
    if name and not is_open then
      holidays[#holidays + 1] = { date = native.to_text(day), name = name }
    end
  end
  return holidays
end

---The `count`th trading day after a date, or before it if `count` is negative. With 0, it is the date itself or
---else the next trading day.
---
---```lua
---date.add_trading_days("2027-01-04", -1) --> "2026-12-31"
---```
---@param value string
---@param count integer
---@param calendar? string
---@return string date
function date.add_trading_days(value, count, calendar)
  local day, market = parse_market_day(value, calendar)
  count = checks.integer(count, "the count of trading days")
  return native.to_text(count == 0 and market:advance(day - 1, 1) or market:advance(day, count))
end

---The newest trading day that had closed when the run began: the last one with complete data.
---@param calendar? string
---@return string date
function date.last_closed_day(calendar)
  local market, now = get_calendar(calendar), native.started()
  local today = market:day_at(now)
  local is_open, _, _, close = market:hours(today)
  return native.to_text(is_open and close <= now and today or market:advance(today, -1))
end

return date
