-- Watches FirmTape's live levels, and logs each time that a price crosses its flip, call wall or put wall.
--   ration run scripts/watch_levels.lua --param symbols=NQ,GLD --param minutes=390
local ration = require "ration"
local firmtape = require "ration.firmtape"

local params = ration.params {
  symbols = { "NQ" },
  minutes = { default = 5, help = "how long to watch" },
  log = { default = "crossings.csv", help = "a CSV file that each crossing is added to, or nothing" },
}

local COLUMNS = { "time", "symbol", "level", "direction", "price", "at" }
local crossings, sides, warned = ration.columns(ration.json.array {}, COLUMNS), {}, {}

---@param entry table
---@param level string
local function check_crossing(entry, level)
  if not (entry.price and entry[level]) or entry.price == entry[level] then
    return
  end
  local key, side = entry.sym .. " " .. level, entry.price > entry[level] and "above" or "below"
  if sides[key] and sides[key] ~= side then
    local crossing = {
      time = entry.price_as_of,
      symbol = entry.sym,
      level = level,
      direction = side,
      price = entry.price,
      at = entry[level],
    }
    crossings[#crossings + 1] = crossing
    ration.log(("%s is %s its %s of %s, at %s"):format(entry.sym, side, level, entry[level], entry.price))
    if params.log ~= "" then
      ration.csv.append(params.log, ration.columns({ crossing }, COLUMNS))
    end
  end
  sides[key] = side
end

local deadline = os.time() + params.minutes * 60
while os.time() < deadline do
  local levels, failures, next_update = firmtape.live(params.symbols)
  for _, failure in ipairs(failures) do
    if not warned[failure.sym or ""] then
      warned[failure.sym or ""] = true
      ration.log("No levels for", failure.sym, failure.error)
    end
  end
  if #levels == 0 and #failures > 0 and not next(sides) then
    error("FirmTape has levels for none of the symbols", 0)
  end
  for _, entry in ipairs(levels) do
    for _, level in ipairs { "flip", "call_wall", "put_wall" } do
      check_crossing(entry, level)
    end
  end
  -- The levels do not change until `next_update` seconds have passed.
  ration.sleep(math.max(next_update or 3, 1))
end

return crossings
