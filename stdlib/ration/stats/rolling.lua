-- Statistics of a sliding window.
local checks = require "ration.checks"
local sample = require "ration.stats.sample"

---@class ration.stats
local stats = {}

---@class ration.stats.WindowOptions
---@field min_count? integer How many numbers a window needs for a result. By default it must be full, with no gap.

---@param size any
---@param options? ration.stats.WindowOptions
---@return integer size
---@return integer min_count
local function check_window(size, options)
  size = checks.integer(size, "the size of the window", 1)
  local min_count =
    checks.integer(checks.options(options, { "min_count" }).min_count or size, "`min_count`", 1)
  if min_count > size then
    checks.refuse("`min_count` is %d, but the window holds only %d", min_count, size)
  end
  return size, min_count
end

---@param series ration.Vector
---@param size integer
---@param min_count integer
---@param statistic fun(numbers: number[]): any
---@return number[]
local function compute_custom_rolling(series, size, min_count, statistic)
  local floats, count = series:floats(), 0
  return sample.generate_list(#series, function(last)
    count = count + (floats[last] and 1 or 0) - (floats[last - size] and 1 or 0)
    if count < min_count then
      return nil
    end
    local window = {}
    for i = math.max(last - size, 0) + 1, last do
      window[#window + 1] = floats[i]
    end
    return statistic(window)
  end)
end

---A statistic of each value and those just before it. A named one takes about the same time whatever the size; a
---function is given a copy of each window.
---
---```lua
---stats.rolling({ 1, 3, 5, 10 }, 2, "mean") --> { json.null, 2, 4, 7.5 }
---stats.rolling({ 3, 1, 2 }, 2, "max", { min_count = 1 }) --> { 3, 3, 2 }
---```
---@param values number[]
---@param size integer
---@param statistic "sum"|"mean"|"median"|"min"|"max"|"variance"|"stdev"|fun(numbers: number[]): any
---@param options? ration.stats.WindowOptions
---@return number[]
function stats.rolling(values, size, statistic, options)
  local series = sample.read_vector(values)
  local min_count
  size, min_count = check_window(size, options)
  if type(statistic) == "function" then
    return compute_custom_rolling(series, size, min_count, statistic)
  end
  checks.choice(statistic, "the statistic", { "sum", "mean", "median", "min", "max", "variance", "stdev" })
  return series:roll(statistic --[[@as string]], size, min_count):list()
end

---A statistic of each pair and those just before it. The slope is that of y on x.
---
---```lua
---stats.rolling_pairs({ 1, 2, 3 }, { 2, 4, 9 }, 2, "slope") --> { json.null, 2, 5 }
---```
---@param xs number[]
---@param ys number[]
---@param size integer
---@param statistic "correlation"|"covariance"|"slope"
---@param options? ration.stats.WindowOptions
---@return number[]
function stats.rolling_pairs(xs, ys, size, statistic, options)
  local first, second = sample.read_vector_pair(xs, ys)
  local min_count
  size, min_count = check_window(size, options)
  checks.choice(statistic, "the statistic", { "correlation", "covariance", "slope" })
  return first:roll(statistic, size, min_count, second):list()
end

return stats
