-- Parses formatted numbers, such as 1,234.5 and 1.234,5 and 1 234,5 and ($12.00).
local numbers = {}

---The missing-value markers, in lower case.
---@type table<string, true>
numbers.MISSING = { [""] = true }
for word in ("na n/a #n/a nan null none . .. ... - -- \u{2013} \u{2014}"):gmatch "[^ ]+" do
  numbers.MISSING[word] = true
end

local GROUP_SEPARATORS = { "\u{a0}", "\u{202f}", "\u{2009}", "\u{2019}", "'" }
local CURRENCIES = { "$", "€", "£", "¥", "₹" }

---@param text string
---@return string unsigned
---@return string sign
local function strip_sign(text)
  local negative = text:match "^%((.*)%)$" or text:match "^%-(.*)" or text:match "^(.*)%-$"
  return negative or text:match "^%+?(.*)", negative and "-" or ""
end

---@param text string
---@return string remainder
---@return string? currency
local function strip_currency(text)
  for _, currency in ipairs(CURRENCIES) do
    local first, last = text:find(currency, 1, true)
    if first and not (text:sub(1, first):find "%d" and text:find("%d", last)) then
      return text:sub(1, first - 1) .. text:sub(last + 1), currency
    end
  end
  return text
end

---Drops separators of thousands, or of lakhs and crores.
---@param integer_part string
---@param decimal_mark string
---@return string? digits
local function remove_grouping(integer_part, decimal_mark)
  local separator = integer_part:match "%D"
  if not separator then
    return integer_part
  end
  local middle = separator ~= decimal_mark
    and separator:find "[., ]"
    and integer_part:match("^[1-9]%d?%d?(.*)%" .. separator .. "%d%d%d$")
  if middle and (middle:gsub("%" .. separator .. "%d%d%d", "") == "" or middle:gsub(",%d%d", "") == "") then
    return (integer_part:gsub("%D", ""))
  end
end

---@param digits string
---@param decimal_mark string
---@param exponent_shift integer A power of ten to multiply by.
---@return string? plain In the syntax that `tonumber` accepts.
local function normalize_number(digits, decimal_mark, exponent_shift)
  local mantissa, exponent = digits:match "^(.-)[eE]([+-]?%d%d?%d?)$"
  local integer_part, fraction = (mantissa or digits):match("^(.-)%" .. decimal_mark .. "(%d*)$")
  integer_part = remove_grouping(integer_part or mantissa or digits, decimal_mark)
  if integer_part and (integer_part ~= "" or (fraction or "") ~= "") then
    local power = (tonumber(exponent) or 0) + exponent_shift
    return integer_part
      .. (fraction and "." .. fraction or "")
      .. ((exponent or power ~= 0) and "e" .. power or "")
  end
end

---@param sign string
---@param plain string?
---@return number? number Nil if it overflows an integer or a float.
local function parse_exact(sign, plain)
  local number = plain and tonumber(sign .. plain)
  local is_rounded = math.type(number or 0) == "float" and not (plain or ""):find "%D"
  return number and math.abs(number) ~= math.huge and not is_rounded and number or nil
end

---Parses `text` with a decimal point and with a decimal comma. Each result is nil if that parse is invalid.
---@param text string
---@param exponent_shift integer
---@return number? with_point
---@return number? with_comma
---@return string? currency
function numbers.parse_candidates(text, exponent_shift)
  local currency
  if #text > 400 then
    return
  elseif text:find "[^%d.,-]" then
    text, currency = strip_currency(text)
    for _, separator in ipairs(GROUP_SEPARATORS) do
      text = text:gsub(separator, " ")
    end
    text = text:gsub("\u{2212}", "-"):match "^ *(.-) *$"
  end
  local digits, sign = strip_sign(text)
  digits = digits:match "^ *(.-) *$"
  if digits:find "^[Ii]" and (digits:lower() == "inf" or digits:lower() == "infinity") then
    local infinity = sign == "-" and -math.huge or math.huge
    return infinity, infinity
  end
  return parse_exact(sign, normalize_number(digits, ".", exponent_shift)),
    parse_exact(sign, normalize_number(digits, ",", exponent_shift)),
    currency
end

return numbers
