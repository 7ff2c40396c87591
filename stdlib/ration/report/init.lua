local chart = require "ration.report.chart"
local checks = require "ration.checks"
local core = require "ration.core"
local file = require "ration.file"
local format = require "ration.report.format"
local grid = require "ration.report.grid"
local render_html = require "ration.report.html"
local render_markdown = require "ration.report.markdown"
local render_sparkline = require "ration.report.sparkline"

local refuse, show = checks.refuse, checks.show

---Reports as one self-contained HTML file or as Markdown, and sparklines. See [reports](../reports.md).
---@class ration.report
local report = {}

---How numbers are shown.
---@class ration.report.Style
---@field style? "exact"|"plain"|"percent"|"compact" 1,234.5 (the default), 1234.5, 12.3% for 0.123, or 1.23K.
---@field decimals? integer Rounds to this many.
---@field prefix? string Such as "$".
---@field suffix? string Such as " bp".

---@alias ration.report.Format "exact"|"plain"|"percent"|"compact"|ration.report.Style

---One key figure.
---@class ration.report.Figure
---@field label string What it is.
---@field value any A number or text. A missing value shows as a dash.
---@field format? ration.report.Format How a number is shown.
---@field change? number A fraction, shown as a rise or fall in percent.
---@field note? string Such as "on 2023".
---@field trend? number[] Drawn as a small line.

---What tables and charts have in common.
---@class ration.report.CardOptions
---@field title? string Goes above it.
---@field note? string Goes under the title.
---@field labels? table<string, string> Headings by column. Otherwise net_margin is "Net margin".
---@field half? boolean Takes half the width on a wide screen, so that two stand side by side.

---@class ration.report.TableOptions: ration.report.CardOptions
---@field columns? string[] Which to show, in order. All by default.
---@field formats? table<string, ration.report.Format> By column.
---@field links? table<string, string> For a column, the column that holds its http or https URL.

---@class ration.report.ChartOptions: ration.report.CardOptions
---@field x string The column of numbers, dates, times or names along the axis.
---@field y string|string[] The column of values, or several for a series each.
---@field by? string A column whose every value is a series.
---@field format? ration.report.Format How the values are shown.

---@class ration.report.LineOptions: ration.report.ChartOptions
---@field zero? boolean Makes the axis reach zero.
---@field log? boolean Gives equal ratios equal heights.
---@field zone? string Of an axis of times. UTC by default.

---@class ration.report.BarOptions: ration.report.ChartOptions
---@field stacked? boolean Stacks the series instead of drawing them side by side.
---@field horizontal? boolean By default, true if names would not fit under the bars.

---A report builder. What is added is checked and copied at once. Methods that add return the report, so
---calls chain.
---@class ration.Report
---@field package page ration.report.Page
local Report = {}

local METATABLE = { __index = Report, __name = "ration.Report" }
local SANDBOX_WARNING =
  "Synthetic data: this report was made in the sandbox, and none of its figures is real."
local TABLE_OPTIONS = { "title", "note", "labels", "half", "columns", "formats", "links" }
local CHART_OPTIONS = {
  line = { "title", "note", "labels", "half", "x", "y", "by", "format", "zero", "log", "zone" },
  bar = { "title", "note", "labels", "half", "x", "y", "by", "format", "stacked", "horizontal" },
}
local RENDERERS = { html = render_html, htm = render_html, md = render_markdown, markdown = render_markdown }

---@param value any
---@param description string Identifies the value in the error message.
---@return string
local function check_text(value, description)
  if type(value) ~= "string" and type(value) ~= "number" then
    refuse("%s must be text, not %s", description, show(value))
  end
  return format.sanitize_text(value)
end

---@param options table
---@param name string
---@return string?
local function check_optional_text(options, name)
  return options[name] and check_text(options[name], "`" .. name .. "`") or nil
end

---@param values any
---@param description string
---@return (number|false)[] numbers False where one is missing.
local function check_numbers(values, description)
  local numbers = {}
  for index = 1, checks.length(values, description) do
    local value = values[index]
    numbers[index] = not checks.is_missing(value) and chart.check_number(value, "value", index)
  end
  return numbers
end

---@param self any
---@return ration.report.Page
local function get_page(self)
  if getmetatable(self) ~= METATABLE then
    refuse "call the methods of a report with a colon, such as page:table(rows)"
  end
  return self.page
end

---@param self ration.Report
---@param create_block fun(): ration.report.Block
---@return ration.Report
local function add_block(self, create_block)
  table.insert(get_page(self).blocks, create_block())
  return self
end

---@param kind string
---@param options ration.report.CardOptions
---@return ration.report.Block
local function create_card(kind, options)
  return {
    kind = kind,
    title = check_optional_text(options, "title"),
    note = check_optional_text(options, "note"),
    half = options.half,
  }
end

---@param kind "line"|"bar"
---@param rows table[]
---@param provided_options any
---@return ration.report.Block
local function create_chart_card(kind, rows, provided_options)
  local options = {}
  for name, value in pairs(checks.options(provided_options, CHART_OPTIONS[kind])) do
    options[name] = value
  end
  if options.log and options.zero then
    refuse "a log axis cannot reach zero; give `log` or `zero`, not both"
  end
  local block = create_card("chart", options)
  block.chart = chart.build(kind, rows, options)
  block.title = block.title or block.chart.subject
  return block
end

---@param figure ration.report.Figure
---@return ration.report.FormattedFigure
local function format_figure(figure)
  checks.options(figure, { "label", "value", "format", "change", "note", "trend" })
  local label = check_text(figure.label, "a figure's `label`")
  local text =
    format.format_value(figure.value, format.parse_style(figure.format, grid.get_default_style(label)))
  local change = not checks.is_missing(figure.change)
      and (format.to_number(figure.change) or refuse("`change` must be a number, not %s", show(figure.change)))
    or nil
  return {
    label = label,
    text = text == "" and "–" or text,
    exact = text ~= "" and format.to_number(figure.value) and format.to_exact_string(figure.value) or "",
    change = change
      and (change > 0 and "+" or "") .. format.format_number(change, format.parse_style "percent"),
    direction = change and (change > 0 and "up" or change < 0 and "down" or "level"),
    note = check_optional_text(figure, "note"),
    trend = figure.trend and check_numbers(figure.trend, "`trend`"),
  }
end

---Starts a report. Under --sandbox it says, below its title, that its data is synthetic.
---
---```lua
---report.new("Prices"):text("All is well."):markdown() --> "# Prices\n\nAll is well.\n"
---```
---@param title string
---@param options? { subtitle?: string }
---@return ration.Report
function report.new(title, options)
  local page = {
    title = check_text(title, "the title of a report"),
    subtitle = check_optional_text(checks.options(options, { "subtitle" }), "subtitle"),
    warning = core.in_sandbox and SANDBOX_WARNING or nil,
    blocks = {},
  }
  return setmetatable({ page = page }, METATABLE)
end

---Adds a heading.
---@param text string
---@param level? 1|2 1 for a section, the default, and 2 for a part of one.
---@return ration.Report
function Report:heading(text, level)
  return add_block(self, function()
    if level ~= nil and level ~= 1 and level ~= 2 then
      refuse("the level of a heading must be 1 or 2, not %s", show(level))
    end
    return { kind = "heading", title = check_text(text, "a heading"), level = level or 1 }
  end)
end

---Adds text, in which an empty line starts a paragraph. Nothing in it is read as HTML or Markdown.
---@param text string
---@return ration.Report
function Report:text(text)
  return add_block(self, function()
    local texts = {}
    local lines = type(text) == "string" and text or check_text(text, "a paragraph")
    for paragraph in (lines:gsub("\r\n?", "\n") .. "\n\n"):gmatch "(.-)\n[ \t]*\n" do
      texts[#texts + 1] = paragraph:find "%S" and format.sanitize_text(paragraph:match "%S.*") or nil
    end
    return { kind = "text", texts = texts }
  end)
end

---Adds a list with bullets.
---@param items string[]
---@return ration.Report
function Report:list(items)
  return add_block(self, function()
    local texts = {}
    for index = 1, checks.length(items, "the items") do
      texts[index] = check_text(items[index], "item " .. index)
    end
    return { kind = "list", texts = texts }
  end)
end

---Adds a row of key figures.
---@param figures ration.report.Figure[]
---@return ration.Report
function Report:figures(figures)
  return add_block(self, function()
    local formatted_figures = {}
    for index = 1, checks.length(figures, "the figures") do
      formatted_figures[index] = format_figure(figures[index] or refuse("figure %d is missing", index))
    end
    return { kind = "figures", figures = formatted_figures }
  end)
end

---Adds a table of all the rows, which the reader can sort and filter. Numbers keep every digit unless a format
---rounds them. A column that no row has is an error, unless `ration.columns` declares it.
---@param rows table[]
---@param options? ration.report.TableOptions
---@return ration.Report
function Report:table(rows, options)
  return add_block(self, function()
    local block = create_card("table", checks.options(options, TABLE_OPTIONS))
    block.columns = grid.build_columns(rows, options or {})
    return block
  end)
end

---Adds a line chart. Numbers, dates and times along `x` are put in order and to scale; a missing value leaves a
---gap. Two rows of one series with the same `x` are an error.
---@param rows table[]
---@param options ration.report.LineOptions
---@return ration.Report
function Report:line(rows, options)
  return add_block(self, function()
    return create_chart_card("line", rows, options)
  end)
end

---Adds a bar chart, whose axis always reaches zero. Names along `x` keep the order of the rows; numbers and dates
---are put in order.
---@param rows table[]
---@param options ration.report.BarOptions
---@return ration.Report
function Report:bar(rows, options)
  return add_block(self, function()
    return create_chart_card("bar", rows, options)
  end)
end

---The report as a page that needs no other file and no network.
---@return string
function Report:html()
  return render_html(get_page(self))
end

---The report as Markdown. A chart becomes a table, and a line a sparkline.
---@return string
function Report:markdown()
  return render_markdown(get_page(self))
end

---Writes the report atomically, as HTML if `path` ends in .html or as Markdown if it ends in .md.
---@param path string
---@return string destination The path that was written, which under --sandbox is below sandbox-out/.
function Report:write(path)
  local page = get_page(self)
  local render = RENDERERS[tostring(path):lower():match "%.(%a+)$"]
  if not render then
    refuse("the name of a report must end in .html or .md, not %s", show(path))
  end
  return file.write(path, render(page))
end

---@param self ration.Report
---@return string
function METATABLE.__tostring(self)
  local page = get_page(self)
  return ('report "%s" of %s; :write "FILE.html" saves it'):format(
    page.title,
    format.pluralize(#page.blocks, "part")
  )
end

---Renders a report that a workflow returns, in the format of the extension of `output`; Markdown by default.
---@param self ration.Report
---@param output? string
---@return string
function METATABLE.__result(self, output)
  local render = RENDERERS[(output or ""):lower():match "%.(%a+)$"] or RENDERERS.md
  return render(get_page(self))
end

---A series as block characters, from its least value to its greatest. A missing value is a space.
---
---```lua
---report.sparkline { 1, 5, 8, 3 } --> "▁▅█▃"
---```
---@param values (number|nil)[]
---@param options? { width?: integer } At most 60 characters by default; past that, each shows a mean.
---@return string
function report.sparkline(values, options)
  local width = checks.integer(checks.options(options, { "width" }).width or 60, "`width`", 1)
  return render_sparkline(check_numbers(values, "the values"), width)
end

---A value as a report shows it, for use in text. A missing value gives "".
---
---```lua
---report.format(391035000000, { style = "compact", prefix = "$" }) --> "$391B"
---report.format(0.2397, "percent") --> "24.0%"
---```
---@param value any
---@param how? ration.report.Format
---@return string
function report.format(value, how)
  return format.format_value(value, format.parse_style(how))
end

checks.publish(Report)
return checks.publish(report)
