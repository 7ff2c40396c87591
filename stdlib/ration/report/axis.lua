-- Chart axes: normalizes values to the range 0 to 1, and generates ticks at round values.
local format = require "ration.report.format"
local native = require "ration.date.core"

local HOUR, DAY, MONTH = 3600, 86400, 2629746
local FIRST_MONDAY = 4 * DAY
-- stylua: ignore
local TIME_STEPS = {
  1, 2, 5, 15, 30, 60, 120, 300, 600, 900, 1800, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR,
  DAY, 2 * DAY, 7 * DAY, 14 * DAY, MONTH, 2 * MONTH, 3 * MONTH, 6 * MONTH,
}

---@class ration.report.Tick
---@field position number From 0 to 1.
---@field label string
---@field is_zero? boolean

---@class ration.report.Scale
---@field low number
---@field high number
---@field log? boolean

local axis = {}

---Normalizes `value`: `scale.low` maps to 0 and `scale.high` to 1.
---@param scale ration.report.Scale
---@param value number
---@return number
function axis.place(scale, value)
  if scale.low == scale.high then
    return 0.5
  elseif scale.log then
    return (math.log(value) - math.log(scale.low)) / (math.log(scale.high) - math.log(scale.low))
  end
  return (value + 0.0 - scale.low) / (scale.high + 0.0 - scale.low)
end

---Returns the smallest of 1, 2 and 5 times a power of ten that is at least `min_step`.
---@param min_step number
---@return number
local function round_up_step(min_step)
  local power = 10.0 ^ math.floor(math.log(min_step, 10))
  local ratio = min_step / power - 1e-9
  return power * (ratio <= 1 and 1 or ratio <= 2 and 2 or ratio <= 5 and 5 or 10)
end

---Formats `value` with enough digits to distinguish ticks that are `step` apart, up to `magnitude`.
---@param value number
---@param step number
---@param magnitude number
---@param style ration.report.Style
---@return string
local function format_tick_label(value, step, magnitude, style)
  local divisor, unit_suffix = 1, ""
  if style.style == "percent" then
    divisor, unit_suffix = 0.01, "%"
  elseif style.style ~= "plain" and magnitude >= 10000 and step >= magnitude / 1000 then
    divisor, unit_suffix = format.get_unit(magnitude)
  end
  local decimals = math.max(0, -math.floor(math.log(step / divisor, 10) + 1e-9))
  local text
  if value == 0 then
    text = unit_suffix == "%" and "0%" or "0"
  elseif magnitude / divisor >= 1e15 or decimals > 8 or (unit_suffix == "T" and magnitude >= 1e16) then
    text = ("%." .. math.ceil(math.log(magnitude / step, 10)) + 1 .. "g"):format(value) -- in the value's own unit
  else
    text = format.to_fixed(value / divisor, decimals)
    text = (style.style == "plain" and text or format.group_thousands(text)) .. unit_suffix
  end
  return format.add_affixes(text, style)
end

---@param scale ration.report.Scale
---@param step number
---@param style ration.report.Style
---@return ration.report.Tick[]
local function create_step_ticks(scale, step, style)
  local ticks, magnitude = {}, math.max(math.abs(scale.low + 0.0), math.abs(scale.high + 0.0))
  for count = math.floor(scale.low / step + 0.5), math.floor(scale.high / step + 0.5) do
    local position = axis.place(scale, count * step)
    if position > -0.001 and position < 1.001 then
      ticks[#ticks + 1] = {
        position = position,
        label = format_tick_label(count * step, step, magnitude, style),
        is_zero = count == 0,
      }
    end
  end
  return ticks
end

---Whether ticks between `low` and `high` would need more digits than a float has.
---@param low number
---@param high number
---@return boolean
local function is_flat(low, high)
  return high + 0.0 - low <= math.max(math.abs(high + 0.0) * 1e-12, 1e-300)
end

---Creates a linear axis, extended to round bounds.
---@param low number
---@param high number
---@param style ration.report.Style
---@param max_steps integer The approximate maximum number of steps.
---@param integers_only boolean Whether ticks are whole numbers.
---@return ration.report.Scale
---@return ration.report.Tick[]
function axis.linear(low, high, style, max_steps, integers_only)
  if is_flat(low, high) then
    local margin = math.abs(high + 0.0) > 1e-290 and math.abs(high + 0.0) / 10 or 1
    low, high = low == 0 and 0 or low - margin, high + margin
  end
  local step = math.max(round_up_step((high + 0.0 - low) / max_steps), integers_only and 1 or 0)
  local scale = { low = math.floor(low / step + 1e-9) * step, high = math.ceil(high / step - 1e-9) * step }
  return scale, create_step_ticks(scale, step, style)
end

---Creates a logarithmic axis. `low` and `high` must be positive.
---@param low number
---@param high number
---@param style ration.report.Style
---@return ration.report.Scale
---@return ration.report.Tick[]
function axis.create_log_axis(low, high, style)
  local decades, values = math.log(high, 10) - math.log(low, 10), {}
  local stride = math.max(1, math.ceil(decades / 6))
  for power = math.floor(math.log(low, 10)) // stride * stride, math.ceil(math.log(high, 10)) + stride, stride do
    for _, digit in ipairs(decades < 2.5 and { 1, 2, 5 } or { 1 }) do
      local value = tonumber(digit .. "e" .. power)
      if value <= low then
        values = { value }
      elseif #values < 2 or values[#values] < high then
        values[#values + 1] = value
      end
    end
  end
  local scale, ticks = { low = values[1], high = values[#values], log = true }, {}
  for index, value in ipairs(values) do
    ticks[index] =
      { position = axis.place(scale, value), label = format_tick_label(value, value, value, style) }
  end
  return scale, ticks
end

---Ticks for numbers within a scale whose ends are fixed.
---@param scale ration.report.Scale
---@param style ration.report.Style
---@param max_steps integer
---@param integers_only boolean
---@return ration.report.Tick[]
function axis.create_number_ticks(scale, style, max_steps, integers_only)
  if is_flat(scale.low, scale.high) then
    return {}
  end
  return create_step_ticks(
    scale,
    math.max(round_up_step((scale.high + 0.0 - scale.low) / max_steps), integers_only and 1 or 0),
    style
  )
end

---Returns the local times from `low` to `high` that are aligned to `step`.
---@param low integer
---@param high integer
---@param step integer
---@return integer[]
local function list_aligned_times(low, high, step)
  local times = {}
  if step < MONTH then
    for time = low + (FIRST_MONDAY - low) % step, high, step do
      times[#times + 1] = time
    end
    return times
  end
  local months, year = step // MONTH, native.to_parts(low // DAY)
  for month = year * 12 // months * months, native.to_parts(high // DAY) * 12 + 11, months do
    local day = native.from_parts(month // 12, month % 12 + 1, 1)
    times[#times + 1] = day and day * DAY >= low and day * DAY <= high and day * DAY or nil
  end
  return times
end

---Formats `time`, with the year or day only if it differs from that of `previous_time`.
---@param time integer
---@param previous_time? integer
---@param step integer
---@return string
local function format_time_label(time, previous_time, step)
  local label_pattern, context_pattern = "!%H:%M", "!%b %d,"
  if step >= 12 * MONTH then
    return tostring(os.date("!%Y", time))
  elseif step >= DAY then
    label_pattern, context_pattern = step >= MONTH and "!%b" or "!%b %d", "!%Y"
  elseif step < 60 then
    label_pattern = "!%H:%M:%S"
  end
  local label, context = tostring(os.date(label_pattern, time)), tostring(os.date(context_pattern, time))
  if not previous_time or os.date(context_pattern, previous_time) ~= context then
    label = step < DAY and context .. " " .. label or label .. (step < MONTH and ", " or " ") .. context
  end
  return (label:gsub("(%a) 0(%d%f[%D])", "%1 %2"))
end

---Ticks for seconds since 1970.
---@param scale ration.report.Scale
---@param max_steps integer
---@param whole_days boolean
---@param zone? ration.date.Zone
---@return ration.report.Tick[]
function axis.create_time_ticks(scale, max_steps, whole_days, zone)
  local low, high = math.ceil(scale.low), math.floor(scale.high)
  local min_step = math.max((high - low) / max_steps, whole_days and DAY or 1)
  local step = math.floor(round_up_step(math.max(1, min_step / (12 * MONTH)))) * 12 * MONTH
  for index = #TIME_STEPS, 1, -1 do
    step = TIME_STEPS[index] >= min_step and TIME_STEPS[index] or step
  end
  if zone then
    low, high = low + zone:offset(low), high + zone:offset(high)
  end
  local ticks, times = {}, list_aligned_times(low, high, step)
  for index, time in ipairs(times) do
    local position = axis.place(scale, zone and zone:first_showing(time) or time)
    -- A local time in a DST gap has the same position as the next tick, which replaces it.
    local tick_index = #ticks > 0 and ticks[#ticks].position == position and #ticks or #ticks + 1
    ticks[tick_index] = { position = position, label = format_time_label(time, times[index - 1], step) }
  end
  return ticks
end

return axis
