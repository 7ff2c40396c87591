-- Renders the lines and bars of a chart as SVG. Dense data is downsampled: the width is divided into buckets, and each
-- keeps its minimum and maximum, so that no spike is lost.
local axis = require "ration.report.axis"

local LINE_BUCKETS, BAR_BUCKETS = 2000, 400
local MAX_DOTS = 30
local BAND_FILL_RATIO, MAX_BAR_WIDTH, BAR_GAP_RATIO = 0.72, 0.1, 0.1

local marks = {}

---A fraction as an SVG or CSS length.
---@param fraction number
---@return string
function marks.format_percent(fraction)
  return ("%.5g%%"):format(math.floor(fraction * 100000 + 0.5) / 1000)
end

---The classes that give a series its colour and, past the eighth, its dashes or shade.
---@param series_index integer
---@return string
function marks.get_series_classes(series_index)
  return ("series color-%d round-%d"):format((series_index - 1) % 8 + 1, (series_index - 1) // 8 % 3 + 1)
end

---Returns the x indices to draw, downsampled, in segments that are split at missing values.
---@param values table<integer, number|false>
---@param positions number[]
---@return integer[][]
local function compute_segments(values, positions)
  local segments, segment = {}, {}
  local bucket, low, high, last
  local function flush_bucket()
    for _, x_index in ipairs(bucket and { math.min(low, high), math.max(low, high), last } or {}) do
      segment[#segment + 1] = segment[#segment] ~= x_index and x_index or nil
    end
    bucket = nil
  end
  for x_index, position in ipairs(positions) do
    local value = values[x_index]
    if value == false then
      flush_bucket()
      segment = segment[1] and {} or segment
    elseif value then
      if position * LINE_BUCKETS // 1 ~= bucket then
        flush_bucket()
        segments[#segments + 1] = not segment[1] and segment or nil
        segment[#segment + 1], bucket, low, high = x_index, position * LINE_BUCKETS // 1, x_index, x_index
      end
      low, high, last =
        value < values[low] and x_index or low, value > values[high] and x_index or high, x_index
    end
  end
  flush_bucket()
  return segments
end

---Renders a line in a 10,000 by 1,000 viewBox. A segment of one point is drawn as a dot.
---@param values table<integer, number|false>
---@param positions number[] From 0 to 1.
---@param scale ration.report.Scale
---@param has_dots boolean
---@return string
local function render_line(values, positions, scale, has_dots)
  local strokes, dots = {}, {}
  for _, segment in ipairs(compute_segments(values, positions)) do
    for index, x_index in ipairs(segment) do
      local point = ("%.0f %.0f"):format(
        positions[x_index] * 10000,
        1000 - axis.place(scale, values[x_index]) * 1000
      )
      strokes[#strokes + 1] = #segment > 1 and (index == 1 and "M" or "L") .. point or nil
      dots[#dots + 1] = (has_dots or #segment == 1) and "M" .. point .. "h.01" or nil
    end
  end
  return ('<path class="stroke" d="%s"/><path class="dots" d="%s"/>'):format(
    table.concat(strokes),
    table.concat(dots)
  )
end

local SCALED_SVG_TEMPLATE =
  '<svg class="%s" viewBox="0 0 10000 1000" preserveAspectRatio="none" aria-hidden="true">%s</svg>'

---@param series_list ration.report.Series[]
---@param positions number[]
---@param scale ration.report.Scale
---@return string
function marks.render_lines(series_list, positions, scale)
  local parts = {}
  for series_index, series in ipairs(series_list) do
    local paths = render_line(series.values, positions, scale, #positions * #series_list <= MAX_DOTS)
    parts[series_index] = ('<g class="%s">%s</g>'):format(marks.get_series_classes(series_index), paths)
  end
  return SCALED_SVG_TEMPLATE:format(#positions > 500 and "lines dense" or "lines", table.concat(parts))
end

---A line without axes.
---@param values (number|false)[]
---@return string
function marks.render_trend(values)
  local positions, scale = {}, { low = math.huge, high = -math.huge }
  for x_index, value in ipairs(values) do
    positions[x_index] = axis.place({ low = 1, high = #values }, x_index)
    scale.low, scale.high = math.min(scale.low, value or math.huge), math.max(scale.high, value or -math.huge)
  end
  return SCALED_SVG_TEMPLATE:format(
    "trend " .. marks.get_series_classes(1),
    render_line(values, positions, scale, false)
  )
end

---Returns each bar's value range, by series and x index. Stacks start at zero; negative values stack downward.
---@param chart ration.report.Chart
---@return table<integer, number[]>[]
function marks.compute_spans(chart)
  local spans, above, below = {}, {}, {}
  for series_index, series in ipairs(chart.series) do
    spans[series_index] = {}
    for x_index = 1, #chart.xs do
      local value = series.values[x_index]
      if value then
        local stack_ends = value < 0 and below or above
        local base = chart.options.stacked and stack_ends[x_index] or 0.0
        stack_ends[x_index] = base + value
        spans[series_index][x_index] = { math.min(base, base + value), math.max(base, base + value) }
      end
    end
  end
  return spans
end

---@param spans table<integer, number[]>
---@param count integer
---@param band_count integer
---@return table<integer, number[]>
local function merge_spans(spans, count, band_count)
  local band_spans = {}
  for x_index = 1, count do
    local span, band = spans[x_index], (x_index - 1) * band_count // count + 1
    local other = band_spans[band] or span
    band_spans[band] = span and { math.min(span[1], other[1]), math.max(span[2], other[2]) } or other
  end
  return band_spans
end

---@param chart ration.report.Chart
---@param spans table<integer, number[]>[]
---@param scale ration.report.Scale
---@param horizontal boolean
---@return string
function marks.render_bars(chart, spans, scale, horizontal)
  local band_count = horizontal and #chart.xs or math.min(#chart.xs, BAR_BUCKETS)
  local bars_per_band = chart.options.stacked and 1 or #spans
  local width = math.min(
    (band_count < #chart.xs and 1 or BAND_FILL_RATIO) / band_count / bars_per_band,
    horizontal and 1 or MAX_BAR_WIDTH
  )
  local gap = bars_per_band > 1 and width * BAR_GAP_RATIO or 0
  local rect = horizontal and '<rect y="%s" height="%s" x="%s" width="%s"/>'
    or '<rect x="%s" width="%s" y="%s" height="%s"/>'
  local parts =
    { band_count * bars_per_band > 80 and not horizontal and '<g class="bars dense">' or '<g class="bars">' }
  for series_index, series_spans in ipairs(spans) do
    parts[#parts + 1] = ('<g class="%s">'):format(marks.get_series_classes(series_index))
    series_spans = merge_spans(series_spans, #chart.xs, band_count)
    for band = 1, band_count do
      if series_spans[band] then
        local start = (band - 0.5) / band_count
          + ((series_index - 1) % bars_per_band - bars_per_band / 2) * width
        local low, high = axis.place(scale, series_spans[band][1]), axis.place(scale, series_spans[band][2])
        parts[#parts + 1] = rect:format(
          marks.format_percent(start + gap / 2),
          marks.format_percent(width - gap),
          marks.format_percent(horizontal and low or 1 - high),
          marks.format_percent(high - low)
        )
      end
    end
    parts[#parts + 1] = "</g>"
  end
  return table.concat(parts) .. "</g>"
end

return marks
