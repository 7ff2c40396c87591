-- Converts rows to columns of formatted text, for the HTML and Markdown renderers.
local Frame = require "ration.rows.frame"
local checks = require "ration.checks"
local columns = require "ration.csv.columns"
local format = require "ration.report.format"
local json = require "ration.json"

-- A column whose name is or ends in one of these words holds identifiers, which get no thousands separators.
local IDENTIFIER_NAMES =
  { year = true, fy = true, id = true, cik = true, sic = true, zip = true, code = true }
-- Text such as -$1,200 or 3.5%, which sorts as a number.
local FORMATTED_NUMBER_PATTERN = "^[+-]?%$?%d[%d,.]*%%?$"
local MAX_PADDED_DECIMALS = 6

---@class ration.report.Column
---@field label string
---@field numeric boolean
---@field texts string[] "" where a value is missing.
---@field exact? string[] The unrounded values, if the format may have rounded `texts`.
---@field links? string[] "" where a row has none.

local grid = {}

---Checks the rows. Returns their columns, and a function that raises on any other name.
---@param rows any
---@return string[] names
---@return fun(name: any): any check_column
function grid.get_column_names(rows)
  local frame = Frame.open(rows)
  return frame.names, function(name)
    frame:check_column(name)
    return name
  end
end

---Checks an option that is keyed by column.
---@param settings any
---@param option_name string
---@param check_column fun(name: any): any
---@return table
function grid.check_column_option(settings, option_name, check_column)
  if settings ~= nil and type(settings) ~= "table" then
    checks.refuse("`%s` must be a table keyed by column, not %s", option_name, checks.show(settings))
  end
  for _, name in ipairs(columns.collect_keys({ settings or {} }, 0)) do
    check_column(name)
  end
  return settings or {}
end

---@param name string
---@return "plain"|"exact"
function grid.get_default_style(name)
  return IDENTIFIER_NAMES[(name:match "%u?%l+$" or name:match "%a*$"):lower()] and "plain" or "exact"
end

---Aligns decimal points by appending zeros to `texts`, in place.
---@param texts string[]
local function pad_decimals(texts)
  local max_decimals = 0
  for _, text in ipairs(texts) do
    max_decimals = math.max(max_decimals, #(text:match "%.(%d+)$" or ""))
  end
  for index, text in ipairs(max_decimals > 0 and max_decimals <= MAX_PADDED_DECIMALS and texts or {}) do
    local point, decimals = text:match "^%-?[%d,]+(%.?)(%d*)$"
    if point then
      texts[index] = text .. (point == "" and "." or "") .. ("0"):rep(max_decimals - #decimals)
    end
  end
end

---@param label string
---@param values table<integer, any>
---@param count integer
---@param style ration.report.Style
---@return ration.report.Column
function grid.build_column(label, values, count, style)
  local is_unformatted = (style.style == "exact" or style.style == "plain")
    and not style.decimals
    and style.prefix .. style.suffix == ""
  local texts, exact = json.array(), not is_unformatted and json.array() or nil
  local number_count, text_count, has_strings = 0, 0, false
  for index = 1, count do
    local value = values[index]
    local text = format.format_value(value, style)
    local is_number = text ~= "" and format.to_number(value)
    if is_number or text:find(FORMATTED_NUMBER_PATTERN) then
      number_count = number_count + 1
    elseif text ~= "" then
      text_count = text_count + 1
    end
    texts[index], has_strings = text, has_strings or (text ~= "" and type(value) == "string")
    if exact then
      exact[index] = is_number and format.to_exact_string(value) or ""
    end
  end
  if is_unformatted and not has_strings then
    pad_decimals(texts)
  end
  return {
    label = label,
    numeric = number_count > 0 and number_count >= text_count,
    texts = texts,
    exact = exact,
  }
end

---@param rows table[]
---@param name string
---@return string[]
local function collect_links(rows, name)
  local links = json.array()
  for index, row in ipairs(rows) do
    local url = row[name]
    links[index] = type(url) == "string" and url:lower():find "^https?://" and format.sanitize_text(url) or ""
  end
  return links
end

---@param rows table[]
---@param options ration.report.TableOptions
---@return ration.report.Column[]
function grid.build_columns(rows, options)
  local names, check_column = grid.get_column_names(rows)
  local formats = grid.check_column_option(options.formats, "formats", check_column)
  local labels = grid.check_column_option(options.labels, "labels", check_column)
  local links = grid.check_column_option(options.links, "links", check_column)
  local report_columns = {}
  for column_index, name in ipairs(options.columns and columns.check_names(options.columns) or names) do
    check_column(name)
    local values = {}
    for index, row in ipairs(rows) do
      values[index] = row[name]
    end
    local label = labels[name] and format.sanitize_text(labels[name]) or format.to_heading(name)
    report_columns[column_index] =
      grid.build_column(label, values, #rows, format.parse_style(formats[name], grid.get_default_style(name)))
    report_columns[column_index].links = links[name] and collect_links(rows, check_column(links[name]))
  end
  return report_columns
end

---@param report_columns ration.report.Column[]
---@return integer
function grid.get_row_count(report_columns)
  return report_columns[1] and #report_columns[1].texts or 0
end

return grid
