-- Parses dates and times in common formats, and rejects ambiguous ones.
local checks = require "ration.checks"
local native = require "ration.date.core"

local refuse, show = checks.refuse, checks.show

---Maps each word of `names`, and each of its prefixes of 3 or more letters, to the word's index.
---@param names string
---@return table<string, integer>
local function build_name_index(names)
  local numbers, count = {}, 0
  for name in names:gmatch "%a+" do
    count = count + 1
    for length = 3, #name do
      numbers[name:sub(1, length)] = count
    end
  end
  return numbers
end

local MONTHS =
  build_name_index "january february march april may june july august september october november december"
local WEEKDAYS = build_name_index "monday tuesday wednesday thursday friday saturday sunday"
local ORDINAL_SUFFIXES = { st = true, nd = true, rd = true, th = true }

---@param value any
---@return any never
local function raise_invalid_date(value)
  local hint = type(value) == "number" and "for a Unix time use date.from_unix"
    or "write it like 2027-01-04 or 2027-01-04T21:15:00Z"
  return refuse("%s is not a date; %s", show(value), hint)
end

---@param text string In lower case.
---@return string[]? fields The three numbers and month names, without a weekday.
local function split_date_fields(text)
  local fields = { text:match "^(%d%d%d%d)(%d%d)(%d%d)$" }
  if fields[1] then
    return fields
  end
  if text:find "[^%w ,./-]" or text:find "^%p" then
    return nil
  end
  for digits, word in text:gmatch "(%d*)(%a*)" do
    fields[#fields + 1] = digits ~= "" and digits or nil
    if MONTHS[word] then
      fields[#fields + 1] = word
    elseif word ~= "" and not WEEKDAYS[word] and not (digits ~= "" and ORDINAL_SUFFIXES[word]) then
      return nil
    end
  end
  return #fields == 3 and fields or nil
end

---@param year string
---@param month string
---@param day string
---@param century? integer
---@return integer? day
local function convert_fields_to_day(year, month, day, century)
  local full_year = year:find "^%d%d%d%d$" and tonumber(year)
    or century and year:find "^%d%d$" and century + tonumber(year)
  local month_number = MONTHS[month] or #month <= 2 and tonumber(month)
  if full_year and month_number and day:find "^%d%d?$" then
    return native.from_parts(
      full_year --[[@as integer]],
      month_number --[[@as integer]],
      tonumber(day) --[[@as integer]]
    )
  end
end

---@param value string|number The original input, for error messages.
---@param text string Its date, in lower case.
---@param options ration.date.Options
---@return integer day
local function parse_day(value, text, options)
  local first, second, third = table.unpack(split_date_fields(text) or raise_invalid_date(value))
  local century = options.century and checks.integer(options.century, "`century`", 0)
  local order = options.order and checks.choice(options.order, "`order`", { "mdy", "dmy", "ymd" })
  local candidates = {
    ymd = convert_fields_to_day(first, second, third, century),
    mdy = convert_fields_to_day(third, first, second, century),
    dmy = convert_fields_to_day(third, second, first, century),
  }
  if #first == 4 and candidates.ymd then
    return candidates.ymd
  end
  if not century and #third == 2 and not first:find "^%d%d%d" then
    refuse(
      '%s has a year of two digits; use date.parse with {century = 2000, order = "mdy"}, "dmy" or "ymd"',
      show(value)
    )
  end
  local is_numeric = not MONTHS[first] and not MONTHS[second]
  local day = candidates[order]
  if not day and not (order and is_numeric) then
    for _, candidate_order in ipairs { "mdy", "dmy", "ymd" } do
      local candidate = candidates[candidate_order]
      if day and candidate and candidate ~= day then
        local alternatives = native.to_text(day) .. " or " .. native.to_text(candidate)
        refuse(
          '%s could be %s; use date.parse with {order = "mdy"}, "dmy" or "ymd"',
          show(value),
          alternatives
        )
      end
      day = day or candidate
    end
  end
  return day
    or refuse(
      "%s is not a date%s: there is no such day",
      show(value),
      order and " in the order " .. order or ""
    )
end

---@param text string
---@return integer? seconds
local function parse_utc_offset(text)
  if text == "z" or text == "utc" or text == "gmt" then
    return 0
  end
  local sign, hours, minutes = text:match "^([+-])([01]%d):?([0-5]%d)$"
  if not sign then
    minutes, sign, hours = "0", text:match "^([+-])([01]%d)$"
  end
  return sign and (sign == "-" and -60 or 60) * (tonumber(hours) * 60 + tonumber(minutes)) --[[@as integer]]
end

---@param value string|number The original input, for error messages.
---@param text string Its time of day, in lower case.
---@return number seconds After midnight.
---@return integer? offset
local function parse_time_of_day(value, text)
  local hour, minute, after_minutes = text:match "^(%d%d?):(%d%d)(.*)$"
  local second, after_seconds = after_minutes:match "^:([0-5]%d%.?%d*)(.*)$"
  local meridiem, zone = (after_seconds or after_minutes):match "^ *([ap])m *(.*)$"
  zone = zone or (after_seconds or after_minutes):match "^ *(.*)$"
  hour, minute = tonumber(hour), tonumber(minute)
  if hour > (meridiem and 12 or 23) or minute > 59 or (second and tonumber(second) >= 60) then
    refuse("%s is not a time: there is no such time of day", show(value))
  end
  local offset = parse_utc_offset(zone)
  if zone:find "^%a+$" and not offset then
    refuse(
      '%s ends in an abbreviation, which can mean several zones; drop it and give a zone such as {zone = "Asia/Tokyo"}',
      show(value)
    )
  elseif zone ~= "" and not offset then
    raise_invalid_date(value)
  end
  hour = meridiem and hour % 12 + (meridiem == "p" and 12 or 0) or hour
  return hour * 3600 + minute * 60 + tonumber(second or 0), offset
end

---@param value any
---@param options ration.date.Options
---@return integer day As written.
---@return number? seconds After midnight, if it has a time of day.
---@return integer? offset From UTC in seconds, if it has one.
local function parse_date_time(value, options)
  local day = type(value) == "string" and native.from_text(value)
  if day then
    return day
  end
  local is_compact = math.type(value) == "integer" and value >= 10000101 and value <= 99991231
  if not (is_compact or type(value) == "string" and #value <= 100) then
    raise_invalid_date(value)
  end
  local text = tostring(value):lower():match "^%s*(.-)%s*$"
  local date, time_of_day = text:match "^(.-)[t ](%d%d?:%d%d.*)$"
  if not date then
    return parse_day(value, text, options)
  end
  return native.from_text(date) or parse_day(value, date, options), parse_time_of_day(value, time_of_day)
end

return parse_date_time
