-- Sort keys for numeric strings, such as CSV cells: "9" must sort before "10", and "$950" before "$1,200.50".
local checks = require "ration.checks"
local native = require "ration.rows.core"
local numbers = require "ration.csv.numbers"

local SUFFIX_EXPONENTS = { K = 3, M = 6, B = 9, T = 12 }

---@param text string
---@return number? with_point
---@return number? with_comma
local function parse_candidates(text)
  local hours, minutes, seconds = text:match "^(%d%d?):(%d%d):?(%d?%d?)$"
  if hours then
    local total_seconds = hours * 3600 + minutes * 60 + (tonumber(seconds) or 0)
    return total_seconds, total_seconds
  elseif text:find "^%-?%d+$" then
    return tonumber(text), tonumber(text)
  end
  local digits, suffix = text:match "^(.*)([%%KMBT])$"
  local with_point, with_comma = numbers.parse_candidates(digits or text, SUFFIX_EXPONENTS[suffix] or 0)
  return with_point, with_comma
end

---@param texts (string?)[]
---@param count integer
---@return (number?)[]?
local function parse_plain_numbers(texts, count)
  local plain = {}
  for i = 1, count do
    local text = texts[i]
    if text then
      plain[i] = tonumber(text)
      if not plain[i] or (math.type(plain[i]) == "float" and text:find "^%d+$") then
        return nil -- not a number, or an integer that overflows 64 bits
      end
    end
  end
  return plain
end

---Parses each numeric string in `texts`. Raises if the decimal mark is inconsistent or ambiguous.
---@param texts (string?)[]
---@param count integer
---@param label string
---@return table<integer, number>
local function parse_formatted_numbers(texts, count, label)
  local by_point, by_comma, point_example, comma_example, ambiguous_text = {}, {}, nil, nil, nil
  for _, i in ipairs(native.find_number_candidates(texts, count)) do
    local text = texts[i] --[[@as string]]
    by_point[i], by_comma[i] = parse_candidates(text)
    if by_point[i] ~= by_comma[i] then
      point_example = point_example or not by_comma[i] and text
      comma_example = comma_example or not by_point[i] and text
      ambiguous_text = ambiguous_text or text:find "," and text
    end
  end
  if point_example and comma_example then
    local message = "%s holds numbers with different decimal marks, %s and %s; convert them first"
    checks.refuse(message, label, checks.show(point_example), checks.show(comma_example))
  elseif ambiguous_text and not (point_example or comma_example) then
    local message = "%s holds numbers such as %s, whose comma has two readings; use `types` in csv.read"
    checks.refuse(message, label, checks.show(ambiguous_text))
  end
  return comma_example and by_comma or by_point
end

---Whether the strings with `keys` are fixed-width identifiers among other identifiers (CUSIPs), or years among dates.
---@param texts (string?)[]
---@param count integer
---@param keys table<integer, number>
---@return boolean
local function are_codes(texts, count, keys)
  local width = #texts[next(keys)]
  for i = 1, count do
    local text = texts[i]
    if text and not (keys[i] and #text == width and text:find "^%d%w+$") then
      if keys[i] or not (text:find "%d" or numbers.MISSING[text:lower()]) then
        return false
      end
    end
  end
  return true
end

---Returns zero-padded string keys, which order integers of any length exactly. Returns nil unless all are unsigned and
---at least one overflows 64 bits.
---@param texts (string?)[]
---@param keys table<integer, number>
---@return table<integer, string>?
local function pad_long_integers(texts, keys)
  local width, has_long, padded = 0, false, {}
  for i, key in pairs(keys) do
    if not texts[i]:find "^%d+$" then
      return nil
    end
    width, has_long = math.max(width, #texts[i]), has_long or math.type(key) == "float"
  end
  for i in pairs(has_long and keys or {}) do
    padded[i] = ("0"):rep(width - #texts[i]) .. texts[i]
  end
  return has_long and padded or nil
end

---Returns sort keys for `texts`, or nil if byte order applies. If all other strings are numeric, markers such as "N/A"
---count as missing. Otherwise each non-numeric string is its own key.
---@param texts (string?)[]
---@param count integer
---@param label string
---@return any[]? keys
---@return integer? text_index The index of the first string that is neither numeric nor missing.
local function compute_numeric_keys(texts, count, label)
  local plain = parse_plain_numbers(texts, count)
  if plain then
    return plain
  end
  ---@type table<integer, any>
  local keys = parse_formatted_numbers(texts, count, label)
  if not next(keys) then
    return nil
  end
  for i = 1, count do
    local text = not keys[i] and texts[i]
    if text and not numbers.MISSING[text:lower()] then
      keys[i] = text:find "^[+-]?[Ii][Nn][Ff]" and parse_candidates(text) or nil
      if not keys[i] and are_codes(texts, count, keys) then
        return nil
      elseif not keys[i] then
        for row_index = 1, count do
          keys[row_index] = keys[row_index] or texts[row_index]
        end
        return keys, i
      end
    end
  end
  return pad_long_integers(texts, keys) or keys
end

return compute_numeric_keys
