---@meta ration.date.core

---@class ration.date.Zone
local Zone = {}

---@param seconds integer
---@return integer offset The UTC offset in seconds.
---@return string abbreviation
function Zone:offset(seconds) end

---Converts a local time to Unix time. A repeated local time gives the earlier instant; one in a DST gap is moved
---forward.
---@param local_seconds integer
---@return integer seconds
function Zone:first_showing(local_seconds) end

---@class ration.date.Calendar
local Calendar = {}

---Returns the day in the market's zone at the Unix time `seconds`.
---@param seconds integer
---@return integer day
function Calendar:day_at(seconds) end

---@param day integer
---@return boolean is_open
---@return string? name
---@return integer open
---@return integer close
---@return boolean closes_early
function Calendar:hours(day) end

---The `count`th trading day after `day`, or before it.
---@param day integer
---@param count integer
---@return integer day
function Calendar:advance(day, count) end

---The native functions of `ration.date`. Days and seconds count from 1970-01-01.
---@class ration.date.core
local core = {}

---Returns the start time of the run.
---@return integer seconds
function core.started() end

---The zone of the job, or of `--zone`.
---@return string?
function core.run_zone() end

---@param year integer
---@param month integer
---@param day integer
---@return integer? day
function core.from_parts(year, month, day) end

---@param day integer
---@return integer year
---@return integer month
---@return integer day
---@return integer weekday
function core.to_parts(day) end

---Parses YYYY-MM-DD. Returns nil for any other format.
---@param text string
---@return integer? day
function core.from_text(text) end

---@param day integer
---@return string
function core.to_text(day) end

---@param name string
---@return ration.date.Zone
function core.zone(name) end

---@param name string
---@return ration.date.Calendar
function core.calendar(name) end

return core
