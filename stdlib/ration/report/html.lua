-- Renders a report as one HTML file. Its scripts add sorting, paging and tooltips; the rest works without JavaScript.
local core = require "ration.core"
local format = require "ration.report.format"
local grid = require "ration.report.grid"
local marks = require "ration.report.marks"
local markup = require "ration.report.markup"
local render_plot = require "ration.report.plot"

local fill_template = markup.fill_template

-- The number of table rows in the static HTML, limited to keep layout fast. table.js pages through all rows.
local MAX_STATIC_ROWS = 500

local HEAD = [[
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>%s</title>]]

---@param template string
---@param text? string
---@return string
local function render_optional(template, text)
  return text and fill_template(template, text) or ""
end

---@param template string
---@param texts string[]
---@return string
local function render_each(template, texts)
  local parts = {}
  for index, text in ipairs(texts) do
    parts[index] = fill_template(template, text)
  end
  return table.concat(parts)
end

---@param block ration.report.Block
---@param class string
---@param content string
---@return string
local function render_card(block, class, content)
  local caption = render_optional("<strong>%s</strong>", block.title)
    .. render_optional("<span>%s</span>", block.note)
  return ('<figure class="card %s%s">%s%s</figure>'):format(
    class,
    block.half and " half" or "",
    caption ~= "" and "<figcaption>" .. caption .. "</figcaption>" or "",
    content
  )
end

---@param column ration.report.Column
---@param index integer
---@return string
local function render_cell(column, index)
  local text, link = column.texts[index], column.links and column.links[index] or ""
  local class = (column.numeric and "number" or #text > 40 and "long" or "")
    .. (text == "" and " missing" or "")
  local content = link ~= "" and text ~= "" and fill_template('<a href="%s">%s</a>', link, text)
    or fill_template("%s", text)
  return ('<td class="%s"%s>%s</td>'):format(
    class,
    render_optional(' title="%s"', column.exact and column.exact[index]),
    content
  )
end

---@param columns ration.report.Column[]
---@return string
local function render_table(columns)
  local row_count, parts =
    grid.get_row_count(columns), { '<div class="sheet"><div class="scroller"><table><thead><tr>' }
  if row_count == 0 then
    return '<p class="empty">No rows.</p>'
  end
  for _, column in ipairs(columns) do
    parts[#parts + 1] =
      fill_template('<th scope="col" class="%s">%s</th>', column.numeric and "number" or "", column.label)
  end
  parts[#parts + 1] = "</tr></thead><tbody>"
  for index = 1, math.min(row_count, MAX_STATIC_ROWS) do
    parts[#parts + 1] = "\n<tr>"
    for _, column in ipairs(columns) do
      parts[#parts + 1] = render_cell(column, index)
    end
    parts[#parts + 1] = "</tr>"
  end
  parts[#parts + 1] = "</tbody></table></div>"
  if row_count > MAX_STATIC_ROWS then
    local note = '<p class="note">The first %d of %s. The rest are in this file, and need JavaScript.</p>'
    parts[#parts + 1] = fill_template(note, MAX_STATIC_ROWS, format.pluralize(row_count, "row"))
  end
  return table.concat(parts) .. "</div>" .. markup.embed_json { columns = columns }
end

---@param figure ration.report.FormattedFigure
---@return string
local function render_figure(figure)
  local change = figure.change
      and fill_template('<span class="change %s">%s</span> ', figure.direction, figure.change)
    or ""
  local context = change .. render_optional("%s", figure.note)
  return table.concat {
    fill_template('<div class="card"><dt>%s</dt>', figure.label),
    fill_template('<dd class="value" title="%s">%s</dd>', figure.exact, figure.text),
    context ~= "" and '<dd class="context">' .. context .. "</dd>" or "",
    figure.trend and '<dd class="history">' .. marks.render_trend(figure.trend) .. "</dd>" or "",
    "</div>",
  }
end

---@type table<string, fun(block: ration.report.Block): string>
local BLOCK_RENDERERS = {
  heading = function(block)
    return fill_template("<h%d>%s</h%d>", block.level + 1, block.title, block.level + 1)
  end,
  text = function(block)
    return render_each("<p>%s</p>", block.texts)
  end,
  list = function(block)
    return "<ul>" .. render_each("<li>%s</li>", block.texts) .. "</ul>"
  end,
  figures = function(block)
    local parts = {}
    for index, figure in ipairs(block.figures) do
      parts[index] = render_figure(figure)
    end
    return '<dl class="figures">' .. table.concat(parts) .. "</dl>"
  end,
  table = function(block)
    return render_card(block, "table", render_table(block.columns))
  end,
  chart = function(block)
    return render_card(block, "chart", render_plot(block.chart))
  end,
}

---@param page ration.report.Page
---@return string
local function render_html(page)
  local sources = core.library_sources()
  local function get_asset(name)
    return sources["ration/report/" .. name]
  end
  local parts = {
    fill_template(HEAD, page.title),
    "<style>\n" .. get_asset "theme.css" .. get_asset "chart.css" .. "</style>\n</head>\n<body>\n<main>",
    fill_template("<header><h1>%s</h1>", page.title)
      .. render_optional("<p>%s</p>", page.subtitle)
      .. "</header>",
    page.warning and fill_template('<p class="notice" role="note">%s</p>', page.warning),
  }
  for _, block in ipairs(page.blocks) do
    parts[#parts + 1] = BLOCK_RENDERERS[block.kind](block)
  end
  parts[#parts + 1] = '</main>\n<script type="module">\n'
    .. get_asset "table.js"
    .. get_asset "chart.js"
    .. "</script>"
  return table.concat(parts, "\n") .. "\n</body>\n</html>\n"
end

return render_html
