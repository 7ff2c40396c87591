-- The functions of ration.rows that select, rename, compute and fill columns.
local Frame = require "ration.rows.frame"
local checks = require "ration.checks"
local core = require "ration.core"
local sample = require "ration.stats.sample"
local specs = require "ration.rows.specs"

local refuse = checks.refuse

---@class ration.rows
local rows = {}

---Where a column's values come from: a function of the row and its position; a list with a value for each row; or
---columns and then a function of their cells, such as `{ "profit", "revenue", divide }`, which is skipped where one of
---them is missing.
---@alias ration.rows.Source any[]|fun(row: table, position: integer): any

---@param frame ration.rows.Frame
---@param source any[] Column names, followed by a function.
---@return any[]
local function compute_from_cells(frame, source)
  local argument_count, lists, cells, values = #source - 1, {}, {}, core.new_array(frame.count)
  for index = 1, argument_count do
    lists[index] = frame:get_values(source[index])
  end
  for i = 1, frame.count do
    local is_complete = true
    for index = 1, argument_count do
      cells[index] = lists[index][i]
      is_complete = is_complete and cells[index] ~= nil
    end
    if is_complete then
      values[i] = source[argument_count + 1](table.unpack(cells, 1, argument_count))
    end
  end
  return values
end

---@param frame ration.rows.Frame
---@param name string
---@param source any
---@return any[]
local function compute_column(frame, name, source)
  if type(source) ~= "table" then
    local values, is_function = core.new_array(frame.count), type(source) == "function"
    for i, row in ipairs(frame.rows) do
      values[i] = source
      if is_function then
        values[i] = source(row, i)
      end
    end
    return values
  elseif type(source[#source]) == "function" then
    return compute_from_cells(frame, source)
  end
  local length = checks.length(source, ("the values of `%s`"):format(name))
  if length ~= frame.count then
    refuse("`%s` has %d values for %d rows; json.null marks a gap", name, length, frame.count)
  end
  return source
end

---@param frame ration.rows.Frame
---@param names string[]
---@param sources any[]
---@return table[]
local function project_columns(frame, names, sources)
  local lists = {}
  for index, source in ipairs(sources) do
    if type(source) == "string" then
      lists[index] = frame:get_cells(source)
    elseif type(source) == "table" or type(source) == "function" then
      lists[index] = compute_column(frame, names[index], source)
    else
      refuse(
        '`%s` cannot come from %s; list names, such as { "date", "close" }',
        names[index],
        checks.show(source)
      )
    end
  end
  return frame:build_rows(names, lists, frame.count)
end

---New rows with only these columns, in this order. An item is a name, or `{ name = "old name" }`, or
---`{ name = source }`.
---
---```lua
---rows.select({ { t = "KO", c = 61, v = 9 } }, { "t", { close = "c" } }) --> { { t = "KO", close = 61 } }
---```
---@param list table[]
---@param columns string|(string|table<string, string|ration.rows.Source>)[]
---@param ... string|table More of them.
---@return table[]
function rows.select(list, columns, ...)
  return project_columns(Frame.open(list), specs.read(specs.pack_arguments(columns, ...)))
end

---New rows without these columns.
---@param list table[]
---@param names ration.rows.Names
---@param ... string|table More of them.
---@return table[]
function rows.drop(list, names, ...)
  local frame = Frame.open(list)
  local remaining_names =
    specs.subtract_names(frame.names, specs.read_names(frame, specs.pack_arguments(names, ...)))
  return project_columns(frame, remaining_names, remaining_names)
end

---New rows in which some columns are renamed. The column order is unchanged.
---
---```lua
---rows.rename({ { val = 5, fy = 2026 } }, { revenue = "val" }) --> { { revenue = 5, fy = 2026 } }
---```
---@param list table[]
---@param names table<string, string> Each new name with the old one, as in `rows.select`.
---@return table[]
function rows.rename(list, names)
  local frame, renamed, result_names = Frame.open(list), {}, {}
  local new_names, old_names = specs.read(names)
  for index, name in ipairs(new_names) do
    if frame.has_column[name] and not frame.has_column[old_names[index]] then
      refuse('the new name goes first: write { %s = "%s" }', old_names[index], name)
    end
    frame:check_column(old_names[index])
    renamed[old_names[index]] = not renamed[old_names[index]] and name
      or refuse("`%s` is renamed twice", old_names[index])
  end
  for index, name in ipairs(frame.names) do
    result_names[index] = renamed[name] or name
  end
  return project_columns(frame, result_names, frame.names)
end

---@param frame ration.rows.Frame
---@param ... any The steps of `rows.derive`, not yet checked.
---@return integer
local function count_new_columns(frame, ...)
  local count = 0
  for _, columns in ipairs { ... } do
    for name in pairs(type(columns) == "table" and columns or {}) do
      count = count + (type(name) == "string" and not frame.has_column[name] and 1 or 0)
    end
  end
  return count
end

---New rows with columns added or replaced. Each is given a source, or one value for all rows. The columns of one
---table are computed from the rows as they were, and added by name; those of a further table see them and come after.
---
---```lua
---local function divide(a, b) return a / b end
---local years = { { profit = 1, sales = 4 }, { sales = 5 } }
---rows.column(rows.derive(years, { margin = { "profit", "sales", divide } }), "margin") --> { 0.25, json.null }
---```
---@param list table[]
---@param ... table<string, ration.rows.Source|string|number|boolean>
---@return table[]
function rows.derive(list, ...)
  local frame = Frame.open(list)
  frame.rows = frame:copy_rows(count_new_columns(frame, ...))
  for step = 1, math.max(select("#", ...), 1) do
    local columns = select(step, ...)
    if type(columns) ~= "table" or columns[1] ~= nil then
      refuse "rows.derive needs columns by name, such as { total = function(row) return row.a + row.b end }"
    end
    local names, lists = specs.read(columns)
    for index, name in ipairs(names) do
      lists[index] = compute_column(frame, name, lists[index])
    end
    for index, name in ipairs(names) do
      for i, row in ipairs(frame.rows) do
        rawset(row, name, Frame.normalize_cell(lists[index][i]))
      end
      frame.has_column[name] = true
    end
    frame.names = specs.merge_names(frame.names, names)
    frame:propagate_columns(frame.rows, frame.names)
  end
  return frame.rows
end

---One column as a list, with `json.null` where a value is missing, so that it lines up with the rows.
---@param list table[]
---@param name string
---@return any[]
function rows.column(list, name)
  return Frame.open_lazy(list):get_list(name)
end

---The names of the columns, in the order in which they print.
---@param list table[]
---@return string[]
function rows.columns(list)
  local names = Frame.open(list).names
  return sample.generate_list(#names, function(i)
    return names[i]
  end)
end

---New rows with a given value wherever one is missing.
---
---```lua
---rows.fill({ { paid = 2 }, {} }, { paid = 0 }) --> { { paid = 2 }, { paid = 0 } }
---```
---@param list table[]
---@param defaults table<string, any> By column.
---@return table[]
function rows.fill(list, defaults)
  local frame = Frame.open(list)
  if type(defaults) ~= "table" or defaults[1] ~= nil then
    refuse "rows.fill needs a value for each column, such as { dividend = 0 }"
  end
  local filled = frame:copy_rows()
  for _, name in ipairs((specs.read(defaults))) do
    local values = frame:get_values(name)
    for i, row in ipairs(filled) do
      if values[i] == nil then
        row[name] = defaults[name]
      end
    end
  end
  return filled
end

---New rows in which a missing value is the last one above it. Use `rows.apply` to keep series apart.
---
---```lua
---rows.fill_forward({ {}, { rate = 4 }, {} }, "rate") --> { {}, { rate = 4 }, { rate = 4 } }
---```
---@param list table[]
---@param names? ration.rows.Names All columns by default.
---@param ... string|table More of them.
---@return table[]
function rows.fill_forward(list, names, ...)
  local frame = Frame.open(list)
  local filled = frame:copy_rows()
  for _, name in ipairs(specs.read_names(frame, specs.pack_arguments(names, ...) or frame.names)) do
    local values = frame:get_values(name)
    for i = 2, frame.count do
      if values[i] == nil and values[i - 1] ~= nil then
        values[i], filled[i][name] = values[i - 1], values[i - 1]
      end
    end
  end
  return filled
end

return rows
