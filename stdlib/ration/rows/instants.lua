-- Sort keys for ISO 8601 times, whose byte order is chronological only if all have the same format and offset.
local checks = require "ration.checks"
local native = require "ration.rows.core"

local DATE = "^%d%d%d%d%-%d%d%-%d%d$"
local TIME = "^(%d%d%d%d%-%d%d%-%d%d[T ]%d%d:%d%d:?%d?%d?)%.?(%d*) ?([Z+-]?[%d:]*)$"
local UTC = { zone = "UTC" }
local BEFORE_YEAR_ONE = -100000000000

---@param texts (string?)[]
---@param count integer
---@return boolean Whether all are dates or times, and the times differ in offset, separator or precision.
local function have_mixed_time_formats(texts, count)
  local first = select(2, next(texts)) or ""
  local _, _, first_offset = first:match(TIME)
  if native.have_one_form(texts, count, first, #(first_offset or "")) then
    return false
  end
  local reference, reference_offset, formats_differ = nil, nil, false
  for i = 1, count do
    local text = texts[i]
    if text and not text:find(DATE) then
      local offset = select(3, text:match(TIME))
      if not offset then
        return false
      end
      reference, reference_offset = reference or text, reference_offset or offset
      formats_differ = formats_differ
        or offset ~= reference_offset
        or #text ~= #reference
        or text:byte(11) ~= reference:byte(11)
    end
  end
  return formats_differ
end

---Returns string keys in chronological order, with full fractional precision. Returns nil if `texts` already sort
---correctly.
---@param texts (string?)[]
---@param count integer
---@param label string
---@return (string?)[]?
local function compute_time_keys(texts, count, label)
  if not have_mixed_time_formats(texts, count) then
    return nil
  end
  local to_unix, keys, example_by_has_offset = require("ration.date").to_unix, {}, {}
  for i = 1, count do
    local text = texts[i]
    if text then
      local date_time, fraction, offset = text:match(TIME)
      if date_time then
        example_by_has_offset[offset ~= ""] = text
      end
      local seconds = to_unix(date_time and date_time .. offset or text, UTC) - BEFORE_YEAR_ONE
      keys[i] = ("%012d%s"):format(seconds, (fraction or ""):match "^.*[1-9]" or "")
    end
  end
  if example_by_has_offset[true] and example_by_has_offset[false] then
    local message = "in %s, %s says its zone but %s does not; use date.time with a zone"
    checks.refuse(
      message,
      label,
      checks.show(example_by_has_offset[true]),
      checks.show(example_by_has_offset[false])
    )
  end
  return keys
end

return compute_time_keys
