-- Converts input lists to vectors, and builds the result lists of ration.stats.
local checks = require "ration.checks"
local core = require "ration.core"
local vectors = require "ration.stats.core"

local null = core.null

local sample = {}

---@type table<string, string>
local HINT_BY_TYPE = {
  string = "; convert it with tonumber, or with `types` in csv.read",
  table = "; rows.column takes one column from rows",
}

---@param value any
---@param location integer|string An index, or a description of the value, for the error message.
---@return number? number Nil if it is missing.
function sample.check_number(value, location)
  if type(value) == "number" and value == value then
    return value
  elseif not checks.is_missing(value) then
    local description = math.type(location) and "value " .. location or location
    checks.refuse(
      "%s is %s, not a number%s",
      description,
      checks.show(value),
      HINT_BY_TYPE[type(value)] or ""
    )
  end
end

---@param values any
---@return ration.Vector
function sample.read_vector(values)
  local vector, invalid_index = vectors.read(values, checks.length(values, "the values"))
  if invalid_index then
    sample.check_number(values[invalid_index], invalid_index)
  end
  return vector
end

---@param values any
---@return (number?)[] floats With nil where one is missing.
---@return integer length
function sample.read_floats(values)
  local vector = sample.read_vector(values)
  return vector:floats(), #vector
end

---@param values any
---@return ration.Vector numbers The non-missing values.
function sample.read_present(values)
  return sample.read_vector(values):close_up()
end

---@param first any
---@param second any
---@return ration.Vector xs
---@return ration.Vector ys
function sample.read_vector_pair(first, second)
  local xs, ys = sample.read_vector(first), sample.read_vector(second)
  if #xs ~= #ys then
    checks.refuse("the lists must be equally long, not %d and %d; json.null marks a gap", #xs, #ys)
  end
  return xs, ys
end

---Reads two lists, and drops each pair in which either value is missing.
---@param first any
---@param second any
---@return ration.Vector xs
---@return ration.Vector ys
function sample.read_complete_pairs(first, second)
  local xs, ys = sample.read_vector_pair(first, second)
  return xs:close_up(ys), ys
end

---@param number? number
---@return number? number Nil for NaN.
function sample.nan_to_nil(number)
  return number == number and number or nil
end

---Builds a list of `length` values, with `json.null` wherever `get_value` returns nil or NaN.
---@param length integer
---@param get_value fun(index: integer): any Called in order.
---@return number[]
function sample.generate_list(length, get_value)
  local values = core.new_array(length)
  for i = 1, length do
    local value = get_value(i)
    values[i] = (value == nil or value ~= value) and null or value
  end
  return values
end

return sample
