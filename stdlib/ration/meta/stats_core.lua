---@meta ration.stats.core

---The native arithmetic of ration.stats; internal.
---@class ration.stats.core
local vectors = {}

---A C array of floats, with NaN for a missing value. A method that returns a vector modifies and returns `self`, except
---`roll`.
---@class ration.Vector
---@operator len: integer
local Vector = {}

---@return number[] values With `json.null` where one is missing.
function Vector:list() end

---@return (number?)[] values With nil where one is missing.
function Vector:floats() end

---Removes missing values. With `other`, removes from both vectors each pair in which either value is missing.
---@param other? ration.Vector
---@return ration.Vector
function Vector:close_up(other) end

---@return number sum With rounding errors compensated.
function Vector:total() end

---@param other ration.Vector
---@return number sum The compensated sum of products.
function Vector:dot(other) end

---Subtracts the mean from each value.
---@return number mean
function Vector:centre() end

---@param other ration.Vector
---@param factor number By which `other` is multiplied first.
---@return ration.Vector
function Vector:subtract(other, factor) end

---Overwrites the numbers, of which none may be missing.
---@param fraction number
---@return number
function Vector:quantile(fraction) end

---@return ration.Vector ranks
function Vector:rank() end

---@return ration.Vector sums Each is the sum so far.
function Vector:accumulate() end

---@param fraction number The smoothing factor of the exponential moving average.
---@return ration.Vector averages
function Vector:smooth(fraction) end

---@param statistic string A name that `stats.rolling` or `stats.rolling_pairs` takes.
---@param size integer
---@param min_count integer
---@param ys? ration.Vector
---@return ration.Vector
function Vector:roll(statistic, size, min_count, ys) end

---@param values any[]
---@param length integer
---@return ration.Vector vector Nil if `invalid_index` is returned.
---@return integer? invalid_index The index of a value that is neither a number nor missing.
function vectors.read(values, length) end

---From sums of products of deviations. NaN unless both sides vary.
---@param xx number
---@param xy number
---@param yy number
---@return number
function vectors.correlation(xx, xy, yy) end

return vectors
