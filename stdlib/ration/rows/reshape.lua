-- The functions of ration.rows that pivot, unpivot and flatten rows, and convert them to and from parallel arrays.
local Frame = require "ration.rows.frame"
local create_aggregator = require "ration.rows.aggregate"
local checks = require "ration.checks"
local core = require "ration.core"
local json = require "ration.json"
local keys = require "ration.rows.keys"
local native = require "ration.rows.core"
local sample = require "ration.stats.sample"
local specs = require "ration.rows.specs"

local refuse = checks.refuse

---@class ration.rows
local rows = {}

---@class ration.rows.Pivot
---@field index ration.rows.Names What each row of the result is about.
---@field columns string The column whose values become columns, in ascending order.
---@field values string The column that fills the cells.
---@field aggregate? string|fun(values: any[]): any Such as "sum". Without it, two rows for one cell are an error.

---@class ration.rows.Unpivot
---@field index ration.rows.Names The columns that every row of the result repeats.
---@field columns? ration.rows.Names The columns that become rows. All others by default.
---@field name? string The column for their names. "name" by default.
---@field value? string The column for their values. "value" by default.

---@param shape any
---@param required string[]
---@param optional string[]
local function check_shape(shape, required, optional)
  shape = checks.options(shape, specs.merge_names(required, optional))
  for _, name in ipairs(required) do
    if shape[name] == nil then
      refuse("the option `%s` is required", name)
    end
  end
end

---@param value string|number|boolean
---@return string
local function format_heading(value)
  local is_plain = type(value) == "string" or value == math.huge or value == -math.huge
  return is_plain and tostring(value) or json.encode(value)
end

---@param frame ration.rows.Frame
---@param name string
---@param index_names string[]
---@return string[] headings The result column's name for each input row.
---@return string[] distinct The distinct headings, sorted by value.
local function compute_headings(frame, name, index_names)
  local values = frame:get_values(name)
  local sort_keys = frame:compute_sort_keys(values, ("`%s`"):format(name))
  local ids, first_indices, headings = keys.assign_ids({ values }, frame.count), {}, {}
  for i, id in ipairs(ids) do
    local value = values[i]
    if value == nil then
      refuse("row %d has no `%s` to name its column; use rows.drop_missing or rows.fill first", i, name)
    elseif not first_indices[id] then
      first_indices[id], headings[id] = i, format_heading(value)
    end
  end
  local order = native.order({ native.gather(sort_keys, first_indices, #first_indices) }, #first_indices)
  local distinct = native.gather(headings, order, #order)
  for _, heading in ipairs(specs.subtract_names(index_names, specs.subtract_names(index_names, distinct))) do
    refuse("the result would have two columns named `%s`", heading)
  end
  return native.gather(headings, ids, frame.count), distinct
end

---@param frame ration.rows.Frame
---@param shape ration.rows.Pivot
---@param key string[] The columns that identify a result cell.
---@param ids integer[] The cell id of each input row.
---@param count integer
---@return any[] values By cell id.
---@return integer[]? first_indices Each cell's first row index. Nil if cells and rows correspond one to one.
local function compute_cells(frame, shape, key, ids, count)
  if count == frame.count and not shape.aggregate then
    return frame:get_values(shape.values)
  end
  local aggregate = create_aggregator(frame, shape.values, { shape.values, shape.aggregate or "first" })
  local cells, values = keys.group_by_id(ids, count), core.new_array(count)
  for id, cell in ipairs(cells) do
    if cell[2] and not shape.aggregate then
      local message = 'rows %d and %d both have %s; give an `aggregate`, such as "sum" or "last"'
      refuse(message, cell[1], cell[2], keys.format_key(frame.rows[cell[1]], key))
    end
    values[id] = Frame.normalize_cell(aggregate(cell))
  end
  return values, native.column(cells, count, 1)
end

---From long to wide: a row for each index, and a column for each value of `columns`. A cell with no row stays missing.
---
---```lua
---local long = { { t = "KO", year = 2026, eps = 3 }, { t = "KO", year = 2025, eps = 2 } }
---rows.pivot(long, { index = "t", columns = "year", values = "eps" }) --> { { t = "KO", ["2025"] = 2, ["2026"] = 3 } }
---```
---@param list table[]
---@param shape ration.rows.Pivot
---@return table[]
function rows.pivot(list, shape)
  local frame = Frame.open(list)
  check_shape(shape, { "index", "columns", "values" }, { "aggregate" })
  local index = specs.read_names(frame, shape.index)
  local headings, distinct = compute_headings(frame, shape.columns, index)
  local row_ids, count = keys.assign_row_ids(frame, index)
  local wide =
    frame:build_rows(index, keys.get_group_keys(frame, index, keys.group_by_id(row_ids, count)), count)
  local ids, cell_count = keys.assign_ids({ row_ids, headings }, frame.count)
  local values, first_indices =
    compute_cells(frame, shape, specs.merge_names(index, { shape.columns }), ids, cell_count)
  for id = 1, cell_count do
    local row_index = first_indices and first_indices[id] or id
    rawset(wide[row_ids[row_index]], headings[row_index], values[id])
  end
  return frame:propagate_columns(wide, specs.merge_names(index, distinct))
end

---From wide to long: a row for each cell, missing ones too.
---
---```lua
---rows.unpivot({ { t = "KO", bid = 60 } }, { index = "t" }) --> { { t = "KO", name = "bid", value = 60 } }
---```
---@param list table[]
---@param shape ration.rows.Unpivot
---@return table[]
function rows.unpivot(list, shape)
  local frame = Frame.open(list)
  check_shape(shape, { "index" }, { "columns", "name", "value" })
  local index = specs.read_names(frame, shape.index)
  local value_columns = specs.read_names(frame, shape.columns or specs.subtract_names(frame.names, index))
  local names, lists, count = specs.read { index, shape.name or "name", shape.value or "value" }, {}, 0
  for column_index in ipairs(names) do
    lists[column_index] = core.new_array(frame.count * #value_columns)
  end
  for _, row in ipairs(list) do
    for _, name in ipairs(value_columns) do
      count = count + 1
      for column_index = 1, #index do
        lists[column_index][count] = row[index[column_index]]
      end
      lists[#index + 1][count], lists[#index + 2][count] = name, row[name]
    end
  end
  return frame:build_rows(names, lists, count)
end

---@param value any
---@return boolean
local function is_list(value)
  return type(value) == "table" and (next(value) == nil or math.type((next(value))) == "integer")
end

---Rows from parallel arrays. A field that is no array is repeated in each row. Arrays of unequal length are an error.
---
---```lua
---rows.from_columns { day = "Mon", spot = { 5, json.null } } --> { { day = "Mon", spot = 5 }, { day = "Mon" } }
---rows.from_columns({ accn = { "0001" }, files = {} }, { id = "accn" }) --> { { id = "0001" } }
---```
---@param arrays table<string, any>
---@param columns? string|table The fields to take, as in `rows.select`. All by default.
---@return table[]
function rows.from_columns(arrays, columns)
  if type(arrays) ~= "table" or arrays[1] ~= nil then
    refuse 'rows.from_columns needs arrays by name, such as { date = { "2027-01-04" }, close = { 61 } }'
  end
  local fields = Frame.open({ arrays }, "the arrays")
  local names, sources = specs.read(columns or fields.names)
  local lists, first, count = {}, nil, 0
  for column_index, source in ipairs(sources) do
    fields:check_column(source)
    local value = arrays[source]
    if is_list(value) then
      local length = checks.length(value, ("`%s`"):format(source))
      if first and length ~= count then
        local message = "`%s` has %d values but `%s` has %d; name the arrays that belong together"
        refuse(message, first, count, source, length)
      end
      lists[column_index], first, count = value, first or source, length
    end
  end
  if sources[1] and not first then
    refuse("none of the fields is an array: %s", table.concat(sources, ", "))
  end
  for column_index, source in ipairs(sources) do
    lists[column_index] = lists[column_index]
      or sample.generate_list(count, function()
        return arrays[source]
      end)
  end
  return fields:build_rows(names, lists, count)
end

---Parallel arrays from rows, with `json.null` where a value is missing.
---@param list table[]
---@return table<string, any[]>
function rows.to_columns(list)
  local frame, arrays = Frame.open(list), {}
  for _, name in ipairs(frame.names) do
    arrays[name] = frame:get_list(name)
  end
  return arrays
end

local MAX_DEPTH = 100

---@param flat table
---@param prefix string
---@param record table
---@param depth integer
local function flatten_into(flat, prefix, record, depth)
  if depth > MAX_DEPTH then
    refuse("a row is nested more than %d deep, or holds itself", MAX_DEPTH)
  end
  for key, value in pairs(record) do
    local name = prefix .. tostring(key)
    if type(value) == "table" and not is_list(value) then
      flatten_into(flat, name .. ".", value, depth + 1)
    elseif flat[name] ~= nil then
      refuse("the result would have two columns named `%s`", name)
    else
      flat[name] = value
    end
  end
end

---New rows in which the fields of nested objects are columns. Arrays stay as they are.
---
---```lua
---rows.flatten { { t = "KO", quote = { bid = 60 } } } --> { { t = "KO", ["quote.bid"] = 60 } }
---```
---@param list table[]
---@return table[]
function rows.flatten(list)
  local frame, flattened, nested_names = Frame.open(list), core.new_array(0), {}
  for i, row in ipairs(list) do
    flattened[i] = {}
    flatten_into(flattened[i], "", row, 1)
  end
  local flattened_frame = Frame.open(flattened)
  for _, name in ipairs(frame.names) do
    nested_names[#nested_names + 1] = not flattened_frame.has_column[name]
        and next(frame:get_values(name))
        and name
      or nil
  end
  return frame:propagate_columns(
    flattened,
    specs.merge_names(specs.subtract_names(frame.names, nested_names), flattened_frame.names)
  )
end

return rows
