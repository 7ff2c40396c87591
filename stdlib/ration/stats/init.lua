local checks = require "ration.checks"
local native = require "ration.rows.core"
local sample = require "ration.stats.sample"
local vectors = require "ration.stats.core"

local nan_to_nil = sample.nan_to_nil

---Statistics of lists of numbers, computed in floats. Missing values (nil, `json.null`, NaN and "") are left out, and
---a result that the rest cannot give is nil, never 0. See [tables](../tables.md).
---@class ration.stats
local stats = {}

---@class ration.stats.SpreadOptions
---@field population? boolean Divides by n rather than by n - 1.

---@class ration.stats.Fit
---@field slope number
---@field intercept number
---@field r2? number The share of the variance of y that the line explains. Nil if y does not vary.
---@field slope_error? number The standard error of the slope. It needs three pairs.
---@field count integer The pairs used.

---How many numbers are present.
---
---```lua
---stats.count { 3, json.null, 4 } --> 2
---```
---@param values number[]
---@return integer
function stats.count(values)
  return #sample.read_present(values)
end

---The sum, with rounding errors compensated.
---
---```lua
---stats.sum { 1e16, 1, -1e16 } --> 1
---stats.sum { json.null } --> nil
---```
---@param values number[]
---@return number?
function stats.sum(values)
  local numbers = sample.read_present(values)
  return #numbers > 0 and nan_to_nil(numbers:total()) or nil
end

---The arithmetic mean.
---
---```lua
---stats.mean { 3, json.null, 4 } --> 3.5
---```
---@param values number[]
---@return number?
function stats.mean(values)
  local numbers = sample.read_present(values)
  return nan_to_nil(numbers:total() / #numbers)
end

---The mean by weights, such as a price by volume. Nil if the weights add up to 0.
---
---```lua
---stats.weighted_mean({ 10, 20 }, { 3, 1 }) --> 12.5
---```
---@param values number[]
---@param weights number[]
---@return number?
function stats.weighted_mean(values, weights)
  local numbers, weight_vector = sample.read_complete_pairs(values, weights)
  local total = weight_vector:total()
  return total ~= 0 and nan_to_nil(numbers:dot(weight_vector) / total) or nil
end

---The least number, unchanged.
---@param values number[]
---@return number?
function stats.min(values)
  local length = #sample.read_vector(values)
  return values[native.extreme(values, length, false)]
end

---The greatest number, unchanged.
---@param values number[]
---@return number?
function stats.max(values)
  local length = #sample.read_vector(values)
  return values[native.extreme(values, length, true)]
end

---The number that a share of the values lie below, interpolated as in pandas and Excel's PERCENTILE.INC.
---
---```lua
---stats.quantile({ 40, 10, 20, 30 }, 0.25) --> 17.5
---```
---@param values number[]
---@param share number From 0 to 1.
---@return number?
function stats.quantile(values, share)
  if not (type(share) == "number" and share >= 0 and share <= 1) then
    checks.refuse("a quantile must be from 0 to 1, such as 0.95, not %s", checks.show(share))
  end
  return nan_to_nil(sample.read_present(values):quantile(share))
end

---The middle number, or the mean of the middle two.
---@param values number[]
---@return number?
function stats.median(values)
  return stats.quantile(values, 0.5)
end

---@param count integer
---@param options? ration.stats.SpreadOptions
---@return integer?
local function get_degrees_of_freedom(count, options)
  count = checks.options(options, { "population" }).population and count or count - 1
  return count > 0 and count or nil
end

---The variance of a sample. It needs two numbers.
---@param values number[]
---@param options? ration.stats.SpreadOptions
---@return number?
function stats.variance(values, options)
  local numbers = sample.read_present(values)
  local degrees = get_degrees_of_freedom(#numbers, options)
  numbers:centre()
  return degrees and nan_to_nil(numbers:dot(numbers) / degrees)
end

---The standard deviation of a sample. It needs two numbers.
---
---```lua
---stats.stdev { 1, 3, 5 } --> 2
---```
---@param values number[]
---@param options? ration.stats.SpreadOptions
---@return number?
function stats.stdev(values, options)
  local variance = stats.variance(values, options)
  return variance and math.sqrt(variance)
end

---The covariance of a sample, over the pairs in which both are present.
---@param xs number[]
---@param ys number[]
---@param options? ration.stats.SpreadOptions
---@return number?
function stats.covariance(xs, ys, options)
  local dx, dy = sample.read_complete_pairs(xs, ys)
  local degrees = get_degrees_of_freedom(#dx, options)
  dx:centre()
  dy:centre()
  return degrees and nan_to_nil(dx:dot(dy) / degrees)
end

---The correlation, over the pairs in which both are present. Nil unless both sides vary.
---
---```lua
---stats.correlation({ 1, 2, 3 }, { 1, 3, 2 }) --> 0.5
---stats.correlation({ 1, 2, 3 }, { 1, 10, 1000 }, "spearman") --> 1
---```
---@param xs number[]
---@param ys number[]
---@param method? "pearson"|"spearman" Pearson's by default; Spearman's is that of the ranks.
---@return number?
function stats.correlation(xs, ys, method)
  local dx, dy = sample.read_complete_pairs(xs, ys)
  if checks.choice(method or "pearson", "the method", { "pearson", "spearman" }) == "spearman" then
    dx, dy = dx:rank(), dy:rank()
  end
  dx:centre()
  dy:centre()
  return nan_to_nil(vectors.correlation(dx:dot(dx), dx:dot(dy), dy:dot(dy)))
end

---The least-squares line of y on x. Nil unless x varies. With a market's returns as x, the slope is beta.
---
---```lua
---stats.regression({ 1, 2, 3 }, { 3, 5, 7 }) --> { slope = 2, intercept = 1, r2 = 1, slope_error = 0, count = 3 }
---```
---@param xs number[]
---@param ys number[]
---@return ration.stats.Fit?
function stats.regression(xs, ys)
  local dx, dy = sample.read_complete_pairs(xs, ys)
  local mean_x, mean_y = dx:centre(), dy:centre()
  local xx, xy = dx:dot(dx), dx:dot(dy)
  local slope, correlation = nan_to_nil(xy / xx), nan_to_nil(vectors.correlation(xx, xy, dy:dot(dy)))
  if not slope then
    return nil
  end
  local residuals = dy:subtract(dx, slope)
  return {
    slope = slope,
    intercept = mean_y - slope * mean_x,
    r2 = correlation and correlation ^ 2,
    slope_error = #dx > 2 and math.sqrt(residuals:dot(residuals) / (#dx - 2) / xx) or nil,
    count = #dx,
  }
end

---Each number's rank in ascending order, from 1. Equal numbers get the mean of their ranks.
---
---```lua
---stats.rank { 30, 10, 30 } --> { 2.5, 1, 2.5 }
---```
---@param values number[]
---@return number[] ranks
function stats.rank(values)
  return sample.read_vector(values):rank():list()
end

---How many standard deviations of the sample each number lies above the mean.
---
---```lua
---stats.zscores { 1, 3, 5 } --> { -1, 0, 1 }
---```
---@param values number[]
---@return number[] scores
function stats.zscores(values)
  local floats, length = sample.read_floats(values)
  local stdev, present_count = stats.stdev(values), 0
  local numbers = sample.read_present(values)
  numbers:centre()
  local deviations = numbers:floats()
  return sample.generate_list(length, function(i)
    present_count = present_count + (floats[i] and 1 or 0)
    return floats[i] and stdev and deviations[present_count] and deviations[present_count] / stdev
  end)
end

---Rounds as `string.format` does, to the decimal nearest to the float. A missing value gives nil.
---
---```lua
---stats.round(2 / 3, 2) --> 0.67
---```
---@param value number?
---@param decimals? integer 0 by default.
---@return number?
function stats.round(value, decimals)
  local format = ("%%.%df"):format(math.min(checks.integer(decimals or 0, "the decimals", 0), 99))
  local number = sample.check_number(value, "the value")
  if math.type(number) ~= "float" then
    return number
  end
  return (tonumber(format:format(number)) or number) + 0.0 -- the sum turns -0 into 0
end

return checks.publish(stats, require "ration.stats.series", require "ration.stats.rolling")
