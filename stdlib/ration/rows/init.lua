local Frame = require "ration.rows.frame"
local checks = require "ration.checks"
local core = require "ration.core"
local keys = require "ration.rows.keys"
local native = require "ration.rows.core"
local specs = require "ration.rows.specs"

local is_missing, refuse, show = checks.is_missing, checks.refuse, checks.show

---Filters, sorts, groups, joins and reshapes lists of rows. No function changes what it is given. See
---[tables](../tables.md).
---@class ration.rows
local rows = {}

---One column's name, or a list of names.
---@alias ration.rows.Names string|string[]

---@param frame ration.rows.Frame
---@param name string
---@param expected any
---@return fun(index: integer): any
local function create_predicate(frame, name, expected)
  local values = frame:get_values(name)
  if type(expected) == "function" then
    return function(i)
      return values[i] ~= nil and expected(values[i])
    end
  end
  local examples, kinds, accepted, accepts_missing = native.examples(values, frame.count), {}, {}, false
  for _, example in ipairs(examples) do
    kinds[native.kind(example)] = true
  end
  local choices = type(expected) == "table" and expected or { expected }
  for i = 1, checks.length(choices, ("the choices for `%s`"):format(name)) do
    local choice = choices[i]
    if is_missing(choice) then
      accepts_missing = true
    elseif examples[1] ~= nil and not kinds[native.kind(choice)] then
      local message = "`%s` can never be %s, which is %s: it holds values such as %s, which is %s"
      refuse(message, name, show(choice), native.kind(choice), show(examples[1]), native.kind(examples[1]))
    else
      accepted[choice] = true
    end
  end
  return function(i)
    return accepted[values[i]] or accepts_missing and values[i] == nil
  end
end

---The rows that pass a test: a function of the row, or a condition for each of some columns. A condition is a value,
---a list of values, or a function of the cell. A missing cell passes none but `json.null`.
---
---```lua
---local filings = { { form = "10-K", size = 9 }, { form = "8-K", size = 2 }, { form = "10-Q" } }
---#rows.filter(filings, { form = { "10-K", "10-Q" } }) --> 2
---rows.filter(filings, { size = function(size) return size < 5 end }) --> { { form = "8-K", size = 2 } }
---```
---@param list table[]
---@param test table<string, any>|fun(row: table, position: integer): any
---@return table[]
function rows.filter(list, test)
  local frame = Frame.open(list)
  if type(test) == "function" then
    return frame:filter_rows(function(i)
      return test(list[i], i)
    end)
  elseif type(test) ~= "table" or test[1] ~= nil then
    refuse('rows.filter needs a function, or conditions such as { form = "10-K" }, not %s', show(test))
  end
  local names, conditions = specs.read(test)
  for index, name in ipairs(names) do
    conditions[index] = create_predicate(frame, name, conditions[index])
  end
  return frame:filter_rows(function(i)
    for index = 1, #conditions do
      if not conditions[index](i) then
        return false
      end
    end
    return true
  end)
end

---What a function makes of each item, with `json.null` for nil. For calls to a provider use `ration.map`, which is
---concurrent.
---
---```lua
---rows.map({ "a", "b" }, function(name, i) return { id = i, name = name } end)[2] --> { id = 2, name = "b" }
---```
---@param list any[]
---@param transform fun(item: any, position: integer): any
---@return any[]
function rows.map(list, transform)
  local count = checks.length(list, "the rows")
  specs.check_function(transform, "rows.map")
  local results = core.new_array(count)
  for i = 1, count do
    local result = transform(list[i], i)
    results[i] = result == nil and core.null or result
  end
  return results
end

---@param frame ration.rows.Frame
---@param key any
---@return any[] values
---@return boolean descending
local function compute_sort_column(frame, key)
  if type(key) == "function" then
    local values = core.new_array(frame.count)
    for i, row in ipairs(frame.rows) do
      local value = key(row)
      if not is_missing(value) then
        values[i] = value
      end
    end
    return frame:compute_sort_keys(values, "the key"), false
  end
  local name = type(key) == "string" and not frame.has_column[key] and key:match "^%-(.+)" or key
  return frame:compute_sort_keys(frame:get_values(name), ("`%s`"):format(name)), name ~= key
end

---Sorts by one key or several. A key is a column, a column after "-" for descending, or a function of one row. Equal
---rows keep their order, and missing values come last either way. Text goes by its bytes, so capitals come first;
---but numbers as text, as CSV gives them, go by their values and before other text either way, and ISO times go by
---the times, whatever their offsets.
---
---```lua
---rows.sort({ { n = 1 }, {}, { n = 3 } }, "-n") --> { { n = 3 }, { n = 1 }, {} }
---```
---@param list table[]
---@param ... ration.rows.Names|fun(row: table): any
---@return table[]
function rows.sort(list, ...)
  local frame, by, columns, descending = Frame.open(list), table.pack(...), {}, {}
  if by.n == 1 and type(by[1]) == "table" then
    by = table.pack(table.unpack(by[1], 1, checks.length(by[1], 'the keys, like { "ticker", "-date" },')))
  end
  for index = 1, math.max(by.n, 1) do
    columns[index], descending[index] = compute_sort_column(frame, by[index])
  end
  return frame:select_rows(native.order(columns, frame.count, descending))
end

---The first rows.
---@param list table[]
---@param count? integer 5 by default.
---@return table[]
function rows.head(list, count)
  count = checks.integer(count or 5, "the count", 0)
  local frame = Frame.open(list)
  return frame:slice(1, math.min(count, frame.count))
end

---The last rows.
---@param list table[]
---@param count? integer 5 by default.
---@return table[]
function rows.tail(list, count)
  local frame = Frame.open(list)
  local skipped_count = frame.count - checks.integer(count or 5, "the count", 0)
  return frame:slice(math.max(skipped_count, 0) + 1, frame.count)
end

---One row for each key: its first or its last, in the order of the list.
---
---```lua
---rows.distinct({ { year = 1, v = "old" }, { year = 1, v = "new" } }, "year", "last") --> { { year = 1, v = "new" } }
---```
---@param list table[]
---@param by? ration.rows.Names All columns by default.
---@param keep? "first"|"last" The first by default.
---@return table[]
function rows.distinct(list, by, keep)
  local frame = Frame.open(list)
  keep = checks.choice(keep or "first", "the row to keep", { "first", "last" })
  local ids, distinct_count = keys.assign_row_ids(frame, specs.read_names(frame, by or frame.names))
  local selected_indices = core.new_array(distinct_count)
  for i = 1, frame.count do
    selected_indices[ids[i]] = keep == "first" and selected_indices[ids[i]] or i
  end
  return frame:filter_rows(function(i)
    return selected_indices[ids[i]] == i
  end)
end

---The rows that have a value in each of some columns.
---@param list table[]
---@param names? ration.rows.Names All columns by default.
---@param ... string|table More of them.
---@return table[]
function rows.drop_missing(list, names, ...)
  local frame = Frame.open(list)
  local has_missing = core.new_array(frame.count)
  for _, name in ipairs(specs.read_names(frame, specs.pack_arguments(names, ...) or frame.names)) do
    local values = frame:get_values(name)
    for i = 1, frame.count do
      if values[i] == nil then
        has_missing[i] = true
      end
    end
  end
  return frame:filter_rows(function(i)
    return not has_missing[i]
  end)
end

---The rows by the value of one column, for look-ups. A value that is missing or comes twice is an error.
---
---```lua
---rows.index({ { ticker = "KO", cik = 21344 } }, "ticker").KO.cik --> 21344
---```
---@param list table[]
---@param name string
---@return table<any, table>
function rows.index(list, name)
  local frame = Frame.open_lazy(list)
  local values = frame:get_values(name)
  local index, invalid_index = native.index(list, frame.count, values)
  if invalid_index and values[invalid_index] == nil then
    refuse("row %d has no `%s`; rows.drop_missing leaves such rows out", invalid_index, name)
  elseif invalid_index then
    refuse(
      "row %d repeats %s; rows.distinct keeps one row for each",
      invalid_index,
      keys.format_key(list[invalid_index], { name })
    )
  end
  return index
end

return checks.publish(
  rows,
  require "ration.rows.columns",
  require "ration.rows.group",
  require "ration.rows.join",
  require "ration.rows.reshape"
)
