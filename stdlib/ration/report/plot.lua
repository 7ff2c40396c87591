-- Renders a chart as HTML and SVG. Positions are percentages, so it scales to any width without scaling its text.
local axis = require "ration.report.axis"
local charts = require "ration.report.chart"
local format = require "ration.report.format"
local marks = require "ration.report.marks"
local markup = require "ration.report.markup"

local fill_template, format_percent = markup.fill_template, marks.format_percent

-- How many characters fit along the axis at each size of chart.css.
local SIZES = {
  { name = "narrow", capacity = 34 },
  { name = "medium", capacity = 58 },
  { name = "wide", capacity = 100 },
}
local MAX_TICK_CHARACTERS = 24
local MAX_HORIZONTAL_BARS = 300
local MAX_LABELED_DATES = 24

---@param texts string[]
---@return integer characters
local function get_max_length(texts)
  local max_length = 1
  for _, text in ipairs(texts) do
    max_length = math.max(max_length, utf8.len(text) or #text)
  end
  return max_length
end

---@param ticks ration.report.Tick[]
---@return integer characters
local function get_max_label_length(ticks)
  local labels = {}
  for index, tick in ipairs(ticks) do
    labels[index] = tick.label
  end
  return get_max_length(labels)
end

---Returns the minimum and maximum of the value axis, and whether all values are integers. `low` is nil if there are no
---values.
---@param chart ration.report.Chart
---@param spans? table<integer, number[]>[]
---@return number? low
---@return number high
---@return boolean integers_only
local function compute_extent(chart, spans)
  local low, high, integers_only = math.huge, -math.huge, chart.style.style ~= "percent"
  for series_index, series in ipairs(chart.series) do
    for x_index, value in pairs(series.values) do
      if value then
        local span = spans and spans[series_index][x_index]
        low, high = math.min(low, span and span[1] or value), math.max(high, span and span[2] or value)
        integers_only = integers_only and value % 1 == 0
      end
    end
  end
  if low <= high and chart.options.zero then
    low, high = math.min(low, 0), math.max(high, 0)
  end
  return low <= high and low or nil, high, integers_only
end

---Returns the position, from 0 to 1, of each x value: proportional for a line over numbers or dates, else evenly
---spaced.
---@param chart ration.report.Chart
---@return number[] positions
---@return ration.report.Scale? scale
local function compute_x_positions(chart)
  local xs, positions = chart.xs, {}
  local scale = chart.kind == "line" and chart.x_kind ~= "text" and { low = xs[1], high = xs[#xs] } or nil
  for x_index, x in ipairs(xs) do
    positions[x_index] = scale and axis.place(scale, x) or (x_index - 0.5) / #xs
  end
  return positions, scale
end

---Creates time ticks for evenly spaced bars. Each tick is assigned to the first bar at or after its time.
---@param chart ration.report.Chart
---@param positions number[]
---@param capacity integer
---@return ration.report.Tick[]
local function create_date_bar_ticks(chart, positions, capacity)
  local scale, ticks, x_index = { low = chart.xs[1], high = chart.xs[#positions] }, {}, 1
  for _, tick in ipairs(axis.create_time_ticks(scale, capacity // 10, chart.x_kind == "date", chart.zone)) do
    while x_index < #positions and axis.place(scale, chart.xs[x_index]) < tick.position do
      x_index = x_index + 1
    end
    if ticks[1] and positions[x_index] - ticks[#ticks].position < 7 / capacity then
      return {} -- the dates are too uneven
    end
    ticks[#ticks + 1] = { position = positions[x_index], label = tick.label }
  end
  return ticks
end

---@param chart ration.report.Chart
---@param positions number[]
---@param scale? ration.report.Scale
---@param capacity integer
---@return ration.report.Tick[]
local function create_x_ticks(chart, positions, scale, capacity)
  local ticks, texts = {}, chart.columns[1].texts
  local width = math.min(get_max_length(texts), MAX_TICK_CHARACTERS) + 2
  if scale and chart.x_kind == "number" then
    local integers_only = not table.concat(texts):find "[.e]"
    ticks = axis.create_number_ticks(
      scale,
      chart.x_style,
      capacity // math.max(8, math.min(width, 14)),
      integers_only
    )
  elseif scale then
    ticks = axis.create_time_ticks(scale, capacity // 10, chart.x_kind == "date", chart.zone)
  elseif (chart.x_kind == "date" or chart.x_kind == "time") and #positions > MAX_LABELED_DATES then
    ticks = create_date_bar_ticks(chart, positions, capacity)
  end
  if #ticks >= 2 then
    return ticks
  end
  ticks = {}
  for x_index, text in ipairs(texts) do
    if x_index == 1 or positions[x_index] - ticks[#ticks].position >= width / capacity then
      local truncated = utf8.len(text) > MAX_TICK_CHARACTERS
        and text:sub(1, utf8.offset(text, MAX_TICK_CHARACTERS) - 1) .. "…"
      ticks[#ticks + 1] = { position = positions[x_index], label = truncated or text }
    end
  end
  return ticks
end

---Renders the labels below the plot, once for each of SIZES.
---@param create_ticks fun(capacity: integer): ration.report.Tick[]
---@return string
local function render_bottom_axis(create_ticks)
  local parts = {}
  for _, size in ipairs(SIZES) do
    parts[#parts + 1] = ('<g class="x-axis %s">'):format(size.name)
    for _, tick in ipairs(create_ticks(size.capacity)) do
      -- A long label near either end is anchored at that end, so that it does not overflow the card.
      local overhang = utf8.len(tick.label) / 2 - 3
      local text_anchor = overhang > (1 - tick.position) * size.capacity and "end"
        or overhang - 2 > tick.position * size.capacity and "start"
      local x = format_percent(tick.position)
      parts[#parts + 1] = fill_template('<line x1="%s" x2="%s" y1="100%%" y2="102%%"/>', x, x)
        .. fill_template(
          '<text x="%s" y="100%%" dy="20" text-anchor="%s">%s</text>',
          x,
          text_anchor or "middle",
          tick.label
        )
    end
    parts[#parts + 1] = "</g>"
  end
  return table.concat(parts)
end

---Renders the grid lines, and their labels unless `horizontal` is set.
---@param ticks ration.report.Tick[]
---@param horizontal boolean
---@return string
local function render_value_axis(ticks, horizontal)
  local parts = { '<g class="y-axis">' }
  for _, tick in ipairs(ticks) do
    local class, position =
      tick.is_zero and ' class="zero"' or "",
      format_percent(horizontal and tick.position or 1 - tick.position)
    parts[#parts + 1] = horizontal
        and ('<line%s x1="%s" x2="%s" y2="100%%"/>'):format(class, position, position)
      or ('<line%s x2="100%%" y1="%s" y2="%s"/>'):format(class, position, position)
        .. fill_template('<text x="-10" y="%s" dy=".35em">%s</text>', position, tick.label)
  end
  return table.concat(parts) .. "</g>"
end

---@param ticks ration.report.Tick[]
---@param capacity integer
---@return ration.report.Tick[]
local function downsample_ticks(ticks, capacity)
  local kept, stride, origin = {}, math.ceil(#ticks * (get_max_label_length(ticks) + 1) / capacity), 1
  for index, tick in ipairs(ticks) do
    origin = tick.is_zero and index or origin
  end
  for index = (origin - 1) % stride + 1, #ticks, stride do
    kept[#kept + 1] = ticks[index]
  end
  return kept
end

---@param class string
---@param texts string[]
---@return string
local function render_side_list(class, texts)
  local parts = { ('<ol class="%s" aria-hidden="true">'):format(class) }
  for _, text in ipairs(texts) do
    parts[#parts + 1] = fill_template('<li title="%s">%s</li>', text, text == "" and "–" or text)
  end
  return table.concat(parts) .. "</ol>"
end

---@param chart ration.report.Chart
---@return string
local function render_legend(chart)
  if #chart.series < 2 and not chart.options.by then
    return ""
  end
  local parts = { '<ul class="legend">' }
  for series_index, series in ipairs(chart.series) do
    parts[#parts + 1] =
      fill_template('<li class="%s"><i></i>%s</li>', marks.get_series_classes(series_index), series.label)
  end
  return table.concat(parts) .. "</ul>"
end

---Builds the chart's text alternative for screen readers.
---@param chart ration.report.Chart
---@return string
local function build_aria_label(chart)
  local xs, kind = chart.columns[1].texts, chart.kind == "line" and "Line" or "Bar"
  local parts = { ("%s chart: %s, from %s to %s."):format(kind, chart.subject, xs[1], xs[#xs]) }
  for series_index, series in ipairs(chart.series) do
    local extrema, texts = charts.find_extrema(series, #xs), chart.columns[series_index + 1].texts
    parts[#parts + 1] = extrema
      and ("%s: lowest %s at %s, highest %s at %s."):format(
        series.label,
        texts[extrema.low],
        xs[extrema.low],
        texts[extrema.high],
        xs[extrema.high]
      )
  end
  return table.concat(parts, " ")
end

---@param chart ration.report.Chart
---@return boolean
local function is_horizontal(chart)
  local count, requested = #chart.xs, chart.options.horizontal
  if requested ~= nil or chart.kind == "line" or chart.x_kind ~= "text" then
    return requested or false
  end
  -- Use horizontal bars if the category labels would not all fit at the narrowest size.
  return count <= MAX_HORIZONTAL_BARS
    and count * (get_max_length(chart.columns[1].texts) + 2) > SIZES[1].capacity
end

---@param chart ration.report.Chart
---@return string
local function render_footnote(chart)
  local notes = { chart.omission_note }
  notes[#notes + 1] = chart.options.log and "Logarithmic scale." or nil
  notes[#notes + 1] = chart.zone and ("Times are in %s."):format(chart.options.zone or "UTC") or nil
  return notes[1] and fill_template('<p class="note">%s</p>', table.concat(notes, " ")) or ""
end

---Renders the content of a chart's card.
---@param chart ration.report.Chart
---@return string
local function render_plot(chart)
  local spans = chart.kind == "bar" and marks.compute_spans(chart) or nil
  local low, high, integers_only = compute_extent(chart, spans)
  if not low then
    return '<p class="empty">No values to draw.</p>' .. render_footnote(chart)
  end
  local horizontal = is_horizontal(chart)
  local scale, ticks
  if chart.options.log then
    scale, ticks = axis.create_log_axis(low, high, chart.style)
  else
    scale, ticks = axis.linear(low, high, chart.style, horizontal and 5 or 7, integers_only)
  end
  local positions, x_scale = compute_x_positions(chart)
  local bars_per_band = chart.options.stacked and 1 or #chart.series
  return table.concat {
    render_legend(chart),
    horizontal and ('<div class="plot horizontal" style="--bands:%d;--abreast:%d">'):format(
      #positions,
      bars_per_band
    ) or ('<div class="plot" style="--gutter:%dch">'):format(get_max_label_length(ticks)),
    horizontal and render_side_list("names", chart.columns[1].texts) or "",
    fill_template('<div class="area"><svg role="img" tabindex="0" aria-label="%s">', build_aria_label(chart)),
    render_value_axis(ticks, horizontal),
    render_bottom_axis(function(capacity)
      return horizontal and downsample_ticks(ticks, capacity // 2)
        or create_x_ticks(chart, positions, x_scale, capacity)
    end),
    spans and marks.render_bars(chart, spans, scale, horizontal)
      or marks.render_lines(chart.series, positions, scale),
    "</svg></div>",
    horizontal and #chart.series == 1 and render_side_list("values", chart.columns[2].texts) or "",
    "</div>",
    render_footnote(chart),
    markup.embed_json {
      columns = chart.columns,
      xs = x_scale and chart.xs,
      scale = not spans and scale or nil,
    },
    fill_template(
      "<details hidden><summary>Data: %s</summary></details>",
      format.pluralize(#positions, "row")
    ),
  }
end

return render_plot
