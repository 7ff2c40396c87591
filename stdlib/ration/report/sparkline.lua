-- Renders a series as a string of block characters.
local axis = require "ration.report.axis"

local BLOCK_CHARACTERS = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" }

---@param values (number|false)[] False marks a missing value.
---@param width integer With more values than this, a character shows the mean of several.
---@return string
local function render_sparkline(values, width)
  width = math.min(width, #values)
  local means, scale = {}, { low = math.huge, high = -math.huge }
  for bucket = 1, width do
    local mean, count = 0.0, 0
    for index = (bucket - 1) * #values // width + 1, bucket * #values // width do
      if values[index] then
        count = count + 1
        mean = mean + (values[index] - mean) / count
      end
    end
    if count > 0 then
      means[bucket], scale.low, scale.high = mean, math.min(scale.low, mean), math.max(scale.high, mean)
    end
  end
  local parts = {}
  for bucket = 1, width do
    parts[bucket] = means[bucket]
        and BLOCK_CHARACTERS[math.max(1, math.ceil(axis.place(scale, means[bucket]) * #BLOCK_CHARACTERS))]
      or " "
  end
  return table.concat(parts)
end

return render_sparkline
