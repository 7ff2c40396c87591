-- Renders a report as GitHub Flavored Markdown.
local charts = require "ration.report.chart"
local format = require "ration.report.format"
local grid = require "ration.report.grid"
local render_sparkline = require "ration.report.sparkline"

local TREND_WIDTH = 24
local MAX_LISTED_POINTS = 60

---Escapes `text` so that it cannot form emphasis, a link, a tag, an entity, a formula or a cell delimiter.
---@param text string
---@return string
local function escape_inline(text)
  if not text:find "[^%d,.%%-]" then
    return text
  end
  return (text:gsub("[\\`*_%[%]<>|#&~$@]", "\\%0"):gsub("://", "\\://"):gsub("([Ww][Ww][Ww])%.", "%1\\."))
end

---Escapes `text` for the start of a line, where it could also begin a list, a rule or a code block.
---@param text string
---@return string
local function escape_paragraph(text)
  return (escape_inline(text):gsub("^ +", ""):gsub("^[-+=:]", "\\%0"):gsub("^(%d+)([.)])", "%1\\%2"))
end

---@param column ration.report.Column
---@param index integer
---@return string
local function render_cell(column, index)
  local text, link = escape_inline(column.texts[index]), column.links and column.links[index] or ""
  if link == "" or text == "" then
    return text
  end
  local url = link:gsub('[ "<>()\\|`]', function(character)
    return ("%%%02X"):format(character:byte())
  end)
  return ("[%s](%s)"):format(text, url)
end

---@param columns ration.report.Column[]
---@return string
local function render_table(columns)
  if grid.get_row_count(columns) == 0 then
    return "No rows."
  end
  local labels, rules = {}, {}
  for column_index, column in ipairs(columns) do
    labels[column_index], rules[column_index] = escape_inline(column.label), column.numeric and "--:" or "---"
  end
  local lines, cells = { table.concat(labels, " | "), table.concat(rules, " | ") }, {}
  for index = 1, grid.get_row_count(columns) do
    for column_index, column in ipairs(columns) do
      cells[column_index] = render_cell(column, index)
    end
    lines[#lines + 1] = table.concat(cells, " | ")
  end
  return "| " .. table.concat(lines, " |\n| ") .. " |"
end

---A row for each series of a line chart, with a sparkline in place of the line.
---@param chart ration.report.Chart
---@return string
local function render_summary(chart)
  local columns = {}
  for column_index, label in ipairs { "Series", "Trend", "First", "Last", "Low", "High" } do
    columns[column_index] = { label = label, numeric = column_index > 2, texts = {} }
  end
  for series_index, series in ipairs(chart.series) do
    local extrema, values = charts.find_extrema(series, #chart.xs) or {}, {}
    for x_index = 1, #chart.xs do
      values[#values + 1] = series.values[x_index]
    end
    columns[1].texts[series_index], columns[2].texts[series_index] =
      series.label, render_sparkline(values, TREND_WIDTH)
    for column_index, extremum in ipairs { "first", "last", "low", "high" } do
      columns[column_index + 2].texts[series_index] = chart.columns[series_index + 1].texts[extrema[extremum]]
        or ""
    end
  end
  return render_table(columns)
end

---@param parts string[]
---@param block ration.report.Block
local function add_caption(parts, block)
  parts[#parts + 1] = block.title and "**" .. escape_inline(block.title:match "^ *(.*[^ ])" or "") .. "**"
  parts[#parts + 1] = block.note and escape_paragraph(block.note)
end

---By block kind. Each appends its paragraphs to `parts`.
---@type table<string, fun(parts: string[], block: ration.report.Block)>
local BLOCK_RENDERERS = {
  heading = function(parts, block)
    parts[#parts + 1] = ("#"):rep(block.level + 1) .. " " .. escape_inline(block.title)
  end,
  text = function(parts, block)
    for _, text in ipairs(block.texts) do
      parts[#parts + 1] = escape_paragraph(text)
    end
  end,
  list = function(parts, block)
    local items = {}
    for index, text in ipairs(block.texts) do
      items[index] = "- " .. escape_paragraph(text)
    end
    parts[#parts + 1] = table.concat(items, "\n")
  end,
  figures = function(parts, block)
    local items = {}
    for index, figure in ipairs(block.figures) do
      local words =
        { ("- %s: **%s**"):format(escape_paragraph(figure.label), escape_inline(figure.text)), figure.change }
      words[#words + 1] = figure.note and escape_inline(figure.note)
      words[#words + 1] = figure.trend and render_sparkline(figure.trend, TREND_WIDTH)
      items[index] = table.concat(words, " ")
    end
    parts[#parts + 1] = table.concat(items, "\n")
  end,
  table = function(parts, block)
    add_caption(parts, block)
    parts[#parts + 1] = render_table(block.columns)
  end,
  chart = function(parts, block)
    local chart = block.chart --[[@as ration.report.Chart]]
    local xs = chart.columns[1].texts
    add_caption(parts, block)
    parts[#parts + 1] = chart.kind == "line" and #xs > 0 and render_summary(chart) or nil
    if chart.kind == "bar" or #xs <= MAX_LISTED_POINTS then
      parts[#parts + 1] = render_table(chart.columns)
    else
      local note = "A summary of %s, from %s to %s. The report in HTML has every one."
      parts[#parts + 1] = escape_inline(note:format(format.pluralize(#xs, "point"), xs[1], xs[#xs]))
    end
    parts[#parts + 1] = chart.omission_note and escape_inline(chart.omission_note)
  end,
}

---@param page ration.report.Page
---@return string
local function render_markdown(page)
  local parts = { "# " .. escape_inline(page.title), page.subtitle and escape_paragraph(page.subtitle) }
  parts[#parts + 1] = page.warning and "> " .. page.warning
  for _, block in ipairs(page.blocks) do
    BLOCK_RENDERERS[block.kind](parts, block)
  end
  return table.concat(parts, "\n\n") .. "\n"
end

return render_markdown
