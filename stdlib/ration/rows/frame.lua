-- Frame: a validated list of rows with its column names, which the functions of ration.rows operate on.
local checks = require "ration.checks"
local columns = require "ration.csv.columns"
local core = require "ration.core"
local compute_numeric_keys = require "ration.rows.figures"
local compute_time_keys = require "ration.rows.instants"
local native = require "ration.rows.core"
local numbers = require "ration.csv.numbers"
local sample = require "ration.stats.sample"

local null, refuse, show = core.null, checks.refuse, checks.show

-- Rows are built in batches so that a run can be interrupted between them.
local BATCH_ROWS = 1000

local UNORDERED_DATES = {
  "^%d%d?[/.-]%w%w?%w?[/.-]%d%d%d%d",
  "^%d%d?/%d%d?/%d%d$",
  "^%d%d?%-%a%a%a%-%d%d$",
  "^%d%d? %a%a%a+ %d%d%d%d$",
  "^%a%a%a+%.? %d%d?, %d%d%d%d$",
}

---@class ration.rows.Frame
---@field rows table[]
---@field count integer
---@field names string[]
---@field has_column table<string, true>
---@field description string Names the list in errors.
local Frame = {}

---@param frame ration.rows.Frame
local function find_columns(frame)
  local names, has = columns.collect_keys(frame.rows, 0), {}
  for _, name in ipairs(names) do
    if type(name) ~= "string" then
      refuse(
        "%s are lists, without names for their columns; rows.concat joins lists of rows",
        frame.description
      )
    end
    has[name] = true
  end
  frame.names, frame.has_column = names, has
end

---@param frame ration.rows.Frame
---@param key string
---@return any
function Frame.__index(frame, key)
  if key == "names" or key == "has_column" then
    find_columns(frame)
    return frame[key]
  end
  return Frame[key]
end

---Validates `list`. Finding the column names scans every cell, so it is deferred until `names` or `has_column` is read.
---@param list any
---@param description? string
---@return ration.rows.Frame
function Frame.open_lazy(list, description)
  description = description or "the rows"
  local count = checks.length(list, description)
  local stray = native.first_stray(list, count)
  if stray then
    refuse(
      'item %d of %s is %s, not a row such as { ticker = "AAPL" }',
      stray,
      description,
      show(list[stray])
    )
  end
  return setmetatable({ rows = list, count = count, description = description }, Frame)
end

---@param list any
---@param description? string
---@return ration.rows.Frame
function Frame.open(list, description)
  local frame = Frame.open_lazy(list, description)
  find_columns(frame)
  return frame
end

---Declares `names` as the columns of `list`, so that a column keeps its position even if no row has a value in it.
---@param list table[]
---@param names string[]
---@return table[] list
function Frame.declare_columns(list, names)
  return names[1] and core.columns(list, names) or list
end

---Converts `json.null` and NaN to nil, and returns any other value unchanged.
---@param value any
---@return any
function Frame.normalize_cell(value)
  if value ~= null and value == value then
    return value
  end
  return nil
end

---@param name any
function Frame:check_column(name)
  if type(name) ~= "string" then
    refuse("a column is named by text, not by %s", show(name))
  elseif self.count > 0 and rawget(self.rows[1], name) == nil and not self.has_column[name] then
    local message = "%s have no column `%s` (ration.columns declares one that may be empty)"
    core.raise("invalid_input", message:format(self.description, name), name, self.names)
  end
end

---@param name string
---@return any[] values With nil where one is missing.
function Frame:get_values(name)
  self:check_column(name)
  return native.column(self.rows, self.count, name)
end

---@param name string
---@return any[] cells The raw values, including `json.null`, NaN and "".
function Frame:get_cells(name)
  self:check_column(name)
  return native.column(self.rows, self.count, name, true)
end

---@param name string
---@return any[] values With `json.null` where one is missing.
function Frame:get_list(name)
  local values = self:get_values(name)
  return sample.generate_list(self.count, function(i)
    return values[i]
  end)
end

---@param name string
---@return (number?)[]
function Frame:get_numbers(name)
  local values = self:get_values(name)
  for _, i in ipairs((select(2, native.examples(values, self.count)))) do
    sample.check_number(values[i], ("`%s` in row %d"):format(name, i))
  end
  return values
end

---Returns the first string that is not a missing-value marker, if it is a date in a format that does not sort as text.
---@param texts (string?)[]
---@return string?
function Frame:find_unordered_date(texts)
  for i = 1, self.count do
    local text = texts[i]
    if text and not numbers.MISSING[text:lower()] then
      for _, pattern in ipairs(UNORDERED_DATES) do
        if text:find(pattern) then
          return text
        end
      end
      return nil
    end
  end
end

---Returns a sort key for each of `values`. Raises if they have mixed or unordered types.
---@param values any[]
---@param label string
---@return any[] keys
---@return integer? text_index In a column of numeric strings, the index of a non-numeric one.
function Frame:compute_sort_keys(values, label)
  local first, first_type
  for _, i in ipairs((select(2, native.examples(values, self.count)))) do
    local value_type = type(values[i])
    if value_type ~= first_type then
      if value_type ~= "number" and value_type ~= "string" and value_type ~= "boolean" then
        refuse("%s has no order: it is %s in row %d", label, show(values[i]), i)
      elseif first then
        local message = "%s has no order: it is %s in row %d but %s in row %d"
        refuse(message, label, show(values[first]), first, show(values[i]), i)
      end
      first, first_type = i, value_type
    end
  end
  if first_type ~= "string" then
    return values
  end
  local date = self:find_unordered_date(values)
  if date then
    refuse("%s holds dates such as %s, which do not sort as text; use date.parse", label, show(date))
  end
  local keys, text_index = compute_numeric_keys(values, self.count, label)
  return keys or compute_time_keys(values, self.count, label) or values, text_index
end

---Returns the rows at `indices`, as a list with the same columns.
---@param indices integer[]
---@return table[]
function Frame:select_rows(indices)
  return Frame.declare_columns(native.gather(self.rows, indices, #indices), self.names)
end

---@param first integer
---@param last integer
---@return table[]
function Frame:slice(first, last)
  return Frame.declare_columns(table.move(self.rows, first, last, 1, core.new_array(0)), self.names)
end

---@param predicate fun(index: integer): any
---@return table[]
function Frame:filter_rows(predicate)
  local indices, count = {}, 0
  for i = 1, self.count do
    if predicate(i) then
      count = count + 1
      indices[count] = i
    end
  end
  return self:select_rows(indices)
end

---@param count integer
---@param names string[]
---@param lists any[][] The values of each of those columns.
---@param base_rows? (table?)[] Rows whose cells are copied first.
---@param extra_columns? integer How many additional columns to preallocate.
---@return table[] rows New rows, whose columns are not declared.
function Frame.assemble_rows(count, names, lists, base_rows, extra_columns)
  return core.uncollected(count, function()
    local built = core.new_array(count)
    for first = 1, count, BATCH_ROWS do
      native.build(
        built,
        first,
        math.min(first + BATCH_ROWS - 1, count),
        names,
        lists,
        base_rows,
        extra_columns
      )
    end
    return built
  end)
end

---Declares `names` as the columns of `list`, which is derived from this frame. If the frame's rows have CSV column
---aliases, the rows of `list` get them too.
---@param list table[]
---@param names string[]
---@return table[] list
function Frame:propagate_columns(list, names)
  local inherited = self.count > 0 and getmetatable(self.rows[1])
  if type(inherited) == "table" and inherited.has_aliases then
    local aliases = columns.create_alias_metatable(names)
    for i = 1, #list do
      setmetatable(list[i], aliases)
    end
  end
  return Frame.declare_columns(list, names)
end

---@param extra_columns? integer How many additional columns to preallocate.
---@return table[] rows Shallow copies, which the caller may modify.
function Frame:copy_rows(extra_columns)
  return self:propagate_columns(Frame.assemble_rows(self.count, {}, {}, self.rows, extra_columns), self.names)
end

---New rows from a list of values for each column.
---@param names string[]
---@param lists any[][]
---@param count integer
---@return table[]
function Frame:build_rows(names, lists, count)
  local seen = {}
  for _, name in ipairs(names) do
    seen[name] = not seen[name] or refuse("the result would have two columns named `%s`", name)
  end
  return self:propagate_columns(Frame.assemble_rows(count, names, lists), names)
end

return Frame
