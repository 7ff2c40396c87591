-- Formats values for display in a report.
local checks = require "ration.checks"
local inspect = require "ration.inspect"
local json = require "ration.json"

local STYLES = { "exact", "plain", "percent", "compact" }
local UNITS = { [0] = "", "K", "M", "B", "T" }
local ACRONYMS = { id = true, cik = true, eps = true, url = true, cagr = true }

local format = {}

---Converts `value` to one line of valid UTF-8, without control characters or credentials.
---@param value any
---@return string
function format.sanitize_text(value)
  if type(value) == "table" and not (getmetatable(value) or {}).__tostring then
    value = json.encode(value)
  end
  return inspect.printable((tostring(value):gsub("[\t\r\n]+", " ")))
end

---A column's name as a heading: net_margin and netMargin are "Net margin".
---@param name string
---@return string
function format.to_heading(name)
  local spaced = format.sanitize_text(name):gsub("^%l%l%w*$", function(joined)
    return (joined:gsub("([%l%d])(%u)", "%1 %2"):gsub(" %u%l", string.lower))
  end)
  local words = spaced:gsub("_", " "):gsub("%a+", function(word)
    return ACRONYMS[word] and word:upper()
  end)
  return (words:gsub("^%l", string.upper))
end

---Returns `value` if it is a number, or parses it if it is a decimal string; otherwise nil.
---@param value any
---@return number?
function format.to_number(value)
  if type(value) == "string" then
    return value:find "^[+-]?[%d.][%d.eE+-]*$" and tonumber(value) or nil
  end
  return type(value) == "number" and value or nil
end

---Formats `number` without rounding and without a trailing ".0".
---@param number number|string
---@return string
function format.to_exact_string(number)
  if math.type(number) ~= "float" then
    return tostring(number)
  elseif number == math.huge or number == -math.huge then
    return number > 0 and "Infinity" or "-Infinity"
  end
  return (json.encode(number):gsub("%.0$", ""))
end

---Puts a comma between thousands.
---@param digits string
---@return string
function format.group_thousands(digits)
  local sign, integer_part, suffix = digits:match "^(%-?)(%d%d%d%d+)(.*)$"
  if not sign then
    return digits
  end
  local leading_length = (#integer_part - 1) % 3 + 1
  return sign
    .. integer_part:sub(1, leading_length)
    .. integer_part:sub(leading_length + 1):gsub("%d%d%d", ",%0")
    .. suffix
end

---@param count integer
---@param noun string
---@return string
function format.pluralize(count, noun)
  return ("%s %s%s"):format(format.group_thousands(tostring(count)), noun, count == 1 and "" or "s")
end

---@param number number
---@param decimals integer
---@return string
function format.to_fixed(number, decimals)
  if math.type(number) == "integer" then
    return number .. (decimals > 0 and "." .. ("0"):rep(decimals) or "")
  elseif math.abs(number) >= 1e21 then
    return ("%.6g"):format(number)
  end
  return (("%." .. decimals .. "f"):format(number):gsub("^%-([0.]+)$", "%1"))
end

---The largest of thousand, million, billion and trillion that does not exceed `magnitude`.
---@param magnitude number
---@return number divisor
---@return string unit_suffix
function format.get_unit(magnitude)
  local power = 0
  while power < #UNITS and magnitude >= 1000.0 ^ (power + 1) do
    power = power + 1
  end
  return 1000.0 ^ power, UNITS[power]
end

---@param number number
---@param decimals? integer Without it, enough for three digits.
---@return string
local function format_compact(number, decimals)
  -- Rounding comes first, so that 999,999 is 1.00M and not 1000K.
  local magnitude = math.abs(tonumber(("%.2e"):format(number)) --[[@as number]])
  local divisor, unit_suffix = format.get_unit(magnitude)
  if magnitude >= 1e15 or (divisor == 1 and not decimals) then
    return ("%.3g"):format(number)
  end
  magnitude = magnitude / divisor
  return format.to_fixed(number / divisor, decimals or magnitude >= 100 and 0 or magnitude >= 10 and 1 or 2)
    .. unit_suffix
end

---@param spec? ration.report.Format
---@param default? string The style if `spec` has none.
---@return ration.report.Style
function format.parse_style(spec, default)
  local style = checks.options(
    type(spec) == "string" and { style = spec } or spec,
    { "style", "decimals", "prefix", "suffix" }
  )
  if style.decimals and checks.integer(style.decimals, "`decimals`", 0) > 20 then
    checks.refuse("`decimals` must be 20 or less, not %d", style.decimals)
  end
  return {
    style = checks.choice(style.style or default or "exact", "the format", STYLES),
    decimals = style.decimals and math.tointeger(style.decimals),
    prefix = format.sanitize_text(style.prefix or ""),
    suffix = format.sanitize_text(style.suffix or ""),
  }
end

---Adds the prefix, after any minus sign, and the suffix.
---@param text string
---@param style ration.report.Style
---@return string
function format.add_affixes(text, style)
  if style.prefix ~= "" and text:sub(1, 1) == "-" then
    return "-" .. style.prefix .. text:sub(2) .. style.suffix
  end
  return style.prefix .. text .. style.suffix
end

---@param number number
---@param style ration.report.Style
---@return string
function format.format_number(number, style)
  local text
  if number == math.huge or number == -math.huge then
    return format.to_exact_string(number)
  elseif style.style == "percent" then
    text = format.group_thousands(format.to_fixed(number * 100.0, style.decimals or 1)) .. "%"
  elseif style.style == "compact" then
    text = format_compact(number, style.decimals)
  else
    text = style.decimals and format.to_fixed(number, style.decimals) or format.to_exact_string(number)
    text = style.style == "plain" and text or format.group_thousands(text)
  end
  return format.add_affixes(text, style)
end

---Formats any value; "" if it is missing. A numeric string keeps its digits unless `style` rounds.
---@param value any
---@param style ration.report.Style
---@return string
function format.format_value(value, style)
  if checks.is_missing(value) then
    return ""
  end
  local number = format.to_number(value)
  if not number then
    return format.sanitize_text(value)
  end
  local rounds = style.decimals or style.style == "percent" or style.style == "compact"
  return type(value) == "string" and not rounds and format.add_affixes(value, style)
    or format.format_number(number, style)
end

return format
