-- The time-series functions of ration.stats.
local checks = require "ration.checks"
local sample = require "ration.stats.sample"

local generate_list = sample.generate_list

---@class ration.stats
local stats = {}

---@class ration.stats.ReturnOptions
---@field periods? integer How far back to look. 1 by default.
---@field log? boolean Gives logarithmic returns.

---Positions count from 1 in the list given.
---@class ration.stats.Drawdown
---@field depth number Such as -0.25; 0 if it never fell.
---@field peak integer The last position at the high before the fall.
---@field trough integer
---@field recovery? integer The first position back at that high, if there is one.

---Each position gets the value, of any type, from `periods` before it.
---
---```lua
---stats.shift { "a", "b", "c" } --> { json.null, "a", "b" }
---```
---@param values any[]
---@param periods? integer 1 by default. A negative one looks ahead.
---@return any[]
function stats.shift(values, periods)
  periods = checks.integer(periods or 1, "the periods")
  return generate_list(checks.length(values, "the values"), function(i)
    return values[i - periods]
  end)
end

---@param values number[]
---@param periods? integer
---@param compare fun(previous: number, current: number): number?
---@return number[]
local function compute_changes(values, periods, compare)
  periods = checks.integer(periods or 1, "the periods", 1)
  local floats, length = sample.read_floats(values)
  return generate_list(length, function(i)
    return floats[i] and floats[i - periods] and compare(floats[i - periods], floats[i])
  end)
end

---Each value less the one `periods` before it.
---
---```lua
---stats.diff { 5, 7, 4 } --> { json.null, 2, -3 }
---```
---@param values number[]
---@param periods? integer 1 by default.
---@return number[]
function stats.diff(values, periods)
  return compute_changes(values, periods, function(previous, current)
    return current - previous
  end)
end

---The change from each value to the next, as a share. It is missing next to a gap, and from a value of 0 or less,
---where its sign would mislead.
---
---```lua
---stats.returns { 100, 110, 99 } --> { json.null, 0.1, -0.1 }
---```
---@param values number[]
---@param options? ration.stats.ReturnOptions
---@return number[]
function stats.returns(values, options)
  options = checks.options(options, { "periods", "log" })
  return compute_changes(values, options.periods, function(previous, current)
    if options.log then
      return previous > 0 and current > 0 and math.log(current / previous) or nil
    end
    return previous > 0 and (current - previous) / previous or nil
  end)
end

---The sum so far. It is missing where the value is, and goes on after.
---
---```lua
---stats.cumulative_sum { 1, json.null, 2 } --> { 1, json.null, 3 }
---```
---@param values number[]
---@return number[]
function stats.cumulative_sum(values)
  return sample.read_vector(values):accumulate():list()
end

---The return so far, compounded from simple returns. It is missing where the return is, and goes on after.
---
---```lua
---stats.cumulative_returns { 0.1, -0.1 } --> { 0.1, -0.01 }
---```
---@param returns number[]
---@return number[]
function stats.cumulative_returns(returns)
  local floats, length = sample.read_floats(returns)
  local total = 0.0
  return generate_list(length, function(i)
    if floats[i] then
      total = total + floats[i] * (1 + total)
      return total
    end
  end)
end

---The compound annual growth rate. Nil unless `first` and `years` are above 0 and `last` is not below it.
---
---```lua
---stats.cagr(100, 121, 2) --> 0.1
---```
---@param first number?
---@param last number?
---@param years number? The time between them: 2020 to 2025 is 5.
---@return number?
function stats.cagr(first, last, years)
  first, last = sample.check_number(first, "the first value"), sample.check_number(last, "the last value")
  years = sample.check_number(years, "the number of years")
  if first and last and years and first > 0 and last >= 0 and years > 0 then
    return sample.nan_to_nil((last / first) ^ (1 / years) - 1)
  end
end

---How far each price lies below the highest so far, as a share. A series that does not start above 0 is an error.
---
---```lua
---stats.drawdown { 100, 120, 90, 130 } --> { 0, 0, -0.25, 0 }
---```
---@param prices number[]
---@return number[]
function stats.drawdown(prices)
  local floats, length = sample.read_floats(prices)
  local high = 0.0
  return generate_list(length, function(i)
    if floats[i] then
      high = math.max(high, floats[i])
      if high <= 0 then
        checks.refuse("a drawdown needs prices that start above 0, not returns; value %d is %s", i, prices[i])
      end
      return (floats[i] - high) / high
    end
  end)
end

---The deepest fall from a high; the first, if several are as deep.
---
---```lua
---stats.max_drawdown { 100, 120, 90, 130 } --> { depth = -0.25, peak = 2, trough = 3, recovery = 4 }
---```
---@param prices number[]
---@return ration.stats.Drawdown?
function stats.max_drawdown(prices)
  local deepest, peak
  for i, depth in ipairs(stats.drawdown(prices)) do
    if depth == 0 then
      peak, deepest = i, deepest or { depth = depth, peak = i, trough = i }
      deepest.recovery = deepest.recovery or deepest.depth < 0 and i or nil
    elseif deepest and type(depth) == "number" and depth < deepest.depth then
      deepest = { depth = depth, peak = peak, trough = i }
    end
  end
  return deepest
end

---The exponential moving average, which starts at the first value and moves 2 / (span + 1) of the way to each next
---one. It is missing where the value is, and goes on after.
---
---```lua
---stats.ema({ 10, 20, 20 }, 3) --> { 10, 15, 17.5 }
---```
---@param values number[]
---@param span integer
---@return number[]
function stats.ema(values, span)
  local smoothing_factor = 2 / (checks.integer(span, "the span", 1) + 1.0)
  return sample.read_vector(values):smooth(smoothing_factor):list()
end

return stats
