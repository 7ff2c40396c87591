-- Converts rows to chart series that share one sorted list of x values, `xs`.
local checks = require "ration.checks"
local columns = require "ration.csv.columns"
local date = require "ration.date"
local format = require "ration.report.format"
local grid = require "ration.report.grid"
local native = require "ration.date.core"
local read_date = require "ration.date.read"

local refuse, show = checks.refuse, checks.show

local MAX_SERIES = 100
local MAX_MAGNITUDE = 1e300

---@class ration.report.Series
---@field label string
---@field values table<integer, number|false> By index in `xs`: false if missing, nil if there is no row.

---@class ration.report.Chart
---@field kind "line"|"bar"
---@field options ration.report.LineOptions|ration.report.BarOptions
---@field x_kind "number"|"date"|"time"|"text"
---@field xs number[] The distinct x values, sorted: numbers, Unix times or category indices.
---@field x_style ration.report.Style
---@field zone? ration.date.Zone The zone of the axis, if the times have UTC offsets.
---@field series ration.report.Series[]
---@field style ration.report.Style
---@field columns ration.report.Column[] The x values, then each series.
---@field subject string The default title, such as "Close by date".
---@field omission_note? string Says how many rows have no x.

local chart = {}

---@param rows table[]
---@param x string
---@return "number"|"date"|"time"|"text"
local function detect_x_kind(rows, x)
  local found
  for _, row in ipairs(rows) do
    local value = row[x]
    if not checks.is_missing(value) then
      local time_suffix = type(value) == "string" and value:match "^%d%d%d%d%-%d%d%-%d%d(.*)"
      local kind = time_suffix == "" and "date"
        or time_suffix and time_suffix:find "^[T ]%d%d:%d%d" and "time"
        or format.to_number(value) and "number"
        or "text"
      if found and found ~= kind and (found == "number" or kind == "number") or kind == "text" then
        return "text"
      end
      found = found == "time" and found or kind
    end
  end
  return found or "text"
end

---@param value any
---@param name string
---@param index integer
---@return number
function chart.check_number(value, name, index)
  local number = format.to_number(value)
  if not number or math.abs(number + 0.0) > MAX_MAGNITUDE then
    refuse("row %d has %s as its `%s`, which a chart cannot draw as a number", index, show(value), name)
  end
  return number --[[@as number]]
end

---Sets `xs` and `zone`.
---@param result ration.report.Chart
---@param rows table[]
---@return table<integer, integer> x_indices Each row's index in `xs`.
---@return any[] x_values Each x as written in its first row, or converted to `options.zone`.
local function build_x_axis(result, rows)
  local x, keys, first_value_by_key, category_indices = result.options.x, {}, {}, {}
  for index, row in ipairs(rows) do
    local value = row[x]
    local key
    if checks.is_missing(value) then
      key = false
    elseif result.x_kind == "text" then
      key = category_indices[value] or #result.xs + 1
      category_indices[value] = key
    elseif result.x_kind == "number" then
      key = chart.check_number(value, x, index)
    else
      local day, time_of_day, offset = read_date(value, {})
      key = day * 86400 + (time_of_day or 0) - (offset or 0)
      result.zone = result.zone or offset and native.zone(result.options.zone or "UTC")
    end
    if key and first_value_by_key[key] == nil then
      first_value_by_key[key], result.xs[#result.xs + 1] = value, key
    end
    keys[index] = key
  end
  table.sort(result.xs)
  local x_index_by_key, x_indices, x_values = {}, {}, {}
  for x_index, key in ipairs(result.xs) do
    x_index_by_key[key], x_values[x_index] = x_index, first_value_by_key[key]
    if result.zone and result.options.zone then
      x_values[x_index] = date.format(first_value_by_key[key], "%Y-%m-%d %H:%M:%S", result.options.zone)
        .. (first_value_by_key[key]:match "%.%d+" or "")
    end
  end
  for index = 1, #rows do
    x_indices[index] = x_index_by_key[keys[index]]
  end
  return x_indices, x_values
end

---@param result ration.report.Chart
---@param ys string[]
---@param get_label fun(name: string): string
---@return fun(row: table): ration.report.Series[] group One series for each of `ys`, created on first use.
local function create_series_lookup(result, ys, get_label)
  local by, groups = result.options.by, {}
  return function(row)
    local key = by and not checks.is_missing(row[by]) and row[by] or by and row[by] == false and "false" or ""
    if not groups[key] then
      groups[key] = {}
      local name = key == "" and "(missing)" or format.sanitize_text(key)
      for y_index, y in ipairs(ys) do
        local label = not by and get_label(y) or #ys == 1 and name or name .. ": " .. get_label(y)
        groups[key][y_index] = { label = label, values = {} }
        result.series[#result.series + 1] = groups[key][y_index]
      end
      if #result.series > MAX_SERIES then
        refuse("a chart holds at most %d series, and these rows make more; filter them first", MAX_SERIES)
      end
    end
    return groups[key]
  end
end

---@param result ration.report.Chart
---@param rows table[]
---@param x_indices table<integer, integer>
---@param ys string[]
---@param get_row_series fun(row: table): ration.report.Series[]
local function fill_series(result, rows, x_indices, ys, get_row_series)
  local options, omitted_count = result.options, 0
  for index, row in ipairs(rows) do
    local x_index = x_indices[index]
    omitted_count = omitted_count + (x_index and 0 or 1)
    for y_index, series in ipairs(x_index and get_row_series(row) or {}) do
      local value = row[ys[y_index]]
      if series.values[x_index] ~= nil then
        local hint = options.by and "aggregate them first" or "tell them apart with `by`, or aggregate them"
        refuse("row %d repeats the %s %s in one series; %s", index, options.x, show(row[options.x]), hint)
      end
      series.values[x_index] = not checks.is_missing(value) and chart.check_number(value, ys[y_index], index)
      if options.log and (series.values[x_index] or 1) < 1 / MAX_MAGNITUDE then
        refuse("row %d has %s as its `%s`, and a log axis needs values above zero", index, value, ys[y_index])
      end
    end
  end
  result.omission_note = omitted_count > 0
      and ("Not drawn: %s with no %s."):format(
        format.pluralize(omitted_count, "row"),
        format.sanitize_text(options.x)
      )
    or nil
end

---@param kind "line"|"bar"
---@param rows table[]
---@param options ration.report.LineOptions|ration.report.BarOptions
---@return ration.report.Chart
function chart.build(kind, rows, options)
  local _, check_column = grid.get_column_names(rows)
  if type(options.x) ~= "string" or not options.y then
    refuse 'a chart needs the columns `x` and `y`, such as { x = "date", y = "close" }'
  end
  local ys = type(options.y) == "table" and columns.check_names(options.y) or { options.y }
  local labels, names = grid.check_column_option(options.labels, "labels", check_column), {}
  local function get_label(name)
    return labels[name] and format.sanitize_text(labels[name]) or format.to_heading(name)
  end
  for y_index, y in ipairs(ys) do
    names[y_index] = get_label(check_column(y))
  end
  local x_label = get_label(check_column(options.x))
  local result = {
    kind = kind,
    options = options,
    x_kind = detect_x_kind(rows, options.x),
    xs = {},
    x_style = format.parse_style(nil, grid.get_default_style(options.x)),
    series = {},
    style = format.parse_style(options.format),
    subject = ("%s by %s"):format(table.concat(names, ", "), x_label:gsub("^%u%l", string.lower)),
  }
  if options.by then
    check_column(options.by)
  end
  local x_indices, x_values = build_x_axis(result, rows)
  fill_series(result, rows, x_indices, ys, create_series_lookup(result, ys, get_label))

  result.columns = { grid.build_column(x_label, x_values, #x_values, result.x_style) }
  for _, series in ipairs(result.series) do
    local values = {}
    for x_index = 1, #x_values do
      values[x_index] = series.values[x_index] or nil
    end
    table.insert(result.columns, grid.build_column(series.label, values, #x_values, result.style))
  end
  return result
end

---Returns the indices of the first, last, minimum and maximum values of `series`; nil if it has no values.
---@param series ration.report.Series
---@param count integer
---@return { first: integer, last: integer, low: integer, high: integer }?
function chart.find_extrema(series, count)
  local values, found = series.values, nil
  for x_index = 1, count do
    local value = values[x_index]
    if value then
      found = found or { first = x_index, low = x_index, high = x_index }
      found.low = value < values[found.low] and x_index or found.low
      found.high = value > values[found.high] and x_index or found.high
      found.last = x_index
    end
  end
  return found
end

return chart
