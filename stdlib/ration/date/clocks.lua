-- Converts between local time in a zone and Unix time.
local checks = require "ration.checks"
local native = require "ration.date.core"
local parse_date_time = require "ration.date.read"

local DAY = 86400

local clocks = { DAY = DAY, MAX_UNIX_SECONDS = 253402300799 }

---Returns a table that calls `create_value` on the first access to each key, and caches the result.
---@param create_value fun(name: string): any
---@return table
function clocks.create_lazy_table(create_value)
  return setmetatable({}, {
    __index = function(cache, name)
      cache[name] = create_value(name)
      return cache[name]
    end,
  })
end

---@type table<string, ration.date.Zone>
clocks.zones = clocks.create_lazy_table(native.zone)

---@param seconds integer
---@return string
function clocks.format_time(seconds)
  local time_of_day = seconds % DAY
  return ("%sT%02d:%02d:%02dZ"):format(
    native.to_text(seconds // DAY),
    time_of_day // 3600,
    time_of_day // 60 % 60,
    time_of_day % 60
  )
end

---Converts `value` to local time in `options.zone`. Without a zone, or if `value` has no offset, it is not converted.
---@param value any
---@param options ration.date.Options
---@return integer day
---@return integer? time_of_day Seconds after midnight, unless it is a date.
---@return integer? offset
function clocks.to_local_time(value, options)
  local day, time_of_day, offset = parse_date_time(value, options)
  local zone = options.zone and clocks.zones[options.zone]
  time_of_day = time_of_day and math.floor(time_of_day)
  if not (zone and offset) then
    return day, time_of_day, offset
  end
  local seconds = day * DAY + time_of_day - offset
  offset = zone:offset(seconds)
  return (seconds + offset) // DAY, (seconds + offset) % DAY, offset
end

---@param value any
---@param options ration.date.Options
---@return number
function clocks.to_unix_seconds(value, options)
  local day, time_of_day, offset = parse_date_time(value, options)
  local zone = options.zone and clocks.zones[options.zone]
  time_of_day = time_of_day or 0
  if offset then
    return day * DAY + time_of_day - offset
  end
  if not zone then
    return checks.refuse(
      '%s does not say its zone; give one, such as {zone = "America/New_York"} or {zone = "UTC"}',
      checks.show(value)
    )
  end
  local whole_seconds = math.floor(time_of_day)
  return zone:first_showing(day * DAY + whole_seconds) + (time_of_day - whole_seconds)
end

return clocks
