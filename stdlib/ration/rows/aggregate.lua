-- Compiles an aggregate spec such as { "close", "mean" } into a function of a group's row indices.
local checks = require "ration.checks"
local keys = require "ration.rows.keys"
local native = require "ration.rows.core"
local sample = require "ration.stats.sample"
local stats = require "ration.stats"

---One value from a group of rows: "count" for their number; a function of the rows; a column and one of "sum",
---"mean", "median", "stdev", "variance", "min", "max", "first", "last", "count", "distinct" and "list", which all
---leave out missing values; or columns and then a function of their lists, such as
---`{ "price", "size", stats.weighted_mean }`.
---@alias ration.rows.Aggregate string|any[]|fun(group: table[]): any

local AGGREGATE_NAMES =
  { "sum", "mean", "median", "stdev", "variance", "min", "max", "first", "last", "count", "distinct", "list" }

---Aggregates for values of any type. Each receives the non-missing values. Other names refer to `stats` functions.
---@type table<string, fun(values: any[]): any>
local GENERIC_AGGREGATES = { count = rawlen }

function GENERIC_AGGREGATES.first(values)
  return values[1]
end

function GENERIC_AGGREGATES.last(values)
  return values[#values]
end

function GENERIC_AGGREGATES.distinct(values)
  return (select(2, keys.assign_ids({ values }, #values)))
end

function GENERIC_AGGREGATES.list(values)
  return values
end

---@param frame ration.rows.Frame
---@param column string
---@param aggregate_name any
---@return fun(indices: integer[]): any
local function create_named_aggregator(frame, column, aggregate_name)
  checks.choice(aggregate_name, ("the aggregate of `%s`"):format(column), AGGREGATE_NAMES)
  if aggregate_name == "min" or aggregate_name == "max" then
    local values = frame:get_values(column)
    local sort_keys, text_index = frame:compute_sort_keys(values, ("`%s`"):format(column))
    if text_index then
      local message = "`%s` has no %s: it holds numbers, but is %s in row %d; convert it with tonumber"
      checks.refuse(message, column, aggregate_name, checks.show(values[text_index]), text_index)
    end
    return function(indices)
      -- Missing-value markers such as "N/A" have no sort key. If no value has one, return the group's first value.
      return values[native.extreme(sort_keys, #indices, aggregate_name == "max", indices) or indices[1]]
    end
  end
  local reduce = GENERIC_AGGREGATES[aggregate_name] or stats[aggregate_name]
  local values = GENERIC_AGGREGATES[aggregate_name] and frame:get_values(column) or frame:get_numbers(column)
  return function(indices)
    return reduce(native.gather(values, indices, #indices, true))
  end
end

---@param frame ration.rows.Frame
---@param spec any[] Column names, followed by a function.
---@return fun(indices: integer[]): any
local function create_custom_aggregator(frame, spec)
  local columns = {}
  for index = 1, #spec - 1 do
    columns[index] = frame:get_values(spec[index])
  end
  return function(indices)
    local lists = {}
    for index, values in ipairs(columns) do
      lists[index] = sample.generate_list(#indices, function(i)
        return values[indices[i]]
      end)
    end
    return spec[#spec](table.unpack(lists))
  end
end

---@param frame ration.rows.Frame
---@param name string The name of the result column.
---@param spec any
---@return fun(indices: integer[]): any
local function create_aggregator(frame, name, spec)
  if spec == "count" then
    return rawlen
  elseif type(spec) == "function" then
    return function(indices)
      return spec(frame:select_rows(indices))
    end
  elseif type(spec) == "string" then
    return create_named_aggregator(frame, name, spec)
  elseif type(spec) ~= "table" or #spec < 2 or (#spec > 2 and type(spec[#spec]) ~= "function") then
    checks.refuse(
      '`%s` must be "count", a function, or a column and an aggregate such as { "close", "mean" }',
      name
    )
  end
  return type(spec[#spec]) == "function" and create_custom_aggregator(frame, spec)
    or create_named_aggregator(frame, spec[1], spec[2])
end

return create_aggregator
