local checks = require "ration.checks"
local date = require "ration.date"
local ration = require "ration"
local rows = require "ration.rows"

---FirmTape's levels as flat rows. See [FirmTape](../firmtape.md).
---@class ration.firmtape
local firmtape = {}

local FIRST_SESSION = "2022-04-14"
local LEVELS = { "zero_gamma_flip", "call_resistance", "put_support" }

---The last day that has ended in New York. What FirmTape says of it is final.
---@return string date
function firmtape.last_finished_day()
  return date.add(date.today "America/New_York", { days = -1 })
end

---@class ration.firmtape.Day
---@field day string
---@field close? number
---@field zero_gamma_flip? number
---@field call_resistance? number
---@field put_support? number
---@field regime? "above flip"|"below flip" Where it closed.
---@field change? number From the close before, as a fraction. Missing if the archive lacks that trading day.
---@field next_change? number The same for the next trading day.

---@param previous_day ration.firmtape.Day
---@param next_day ration.firmtape.Day
local function set_daily_change(previous_day, next_day)
  if previous_day.close and next_day.close and date.add_trading_days(previous_day.day, 1) == next_day.day then
    next_day.change = next_day.close / previous_day.close - 1
    previous_day.next_change = next_day.change
  end
end

---SPX's close and gamma levels for each session, oldest first. It needs no key and opens no limited day. It asks for
---whole calendar months, so that those which have ended come from the cache ever after.
---@param from string A date.
---@param to? string A date; the last finished day unless given.
---@return ration.firmtape.Day[]
function firmtape.history(from, to)
  local last_day = firmtape.last_finished_day()
  from, to = date.parse(from) or checks.refuse "the first day is missing", date.parse(to) or last_day
  from, last_day = from > FIRST_SESSION and from or FIRST_SESSION, to > last_day and to or last_day
  local month_starts = from <= to and date.range(date.start_of(from, "month"), to, { months = 1 }) or {}
  local months = ration.map(month_starts, function(month_start)
    local month_end = date.end_of(month_start, "month")
    return ration
      .api("firmtape").get_level_history
      :all { from = month_start, to = month_end < last_day and month_end or last_day }
  end, { concurrency = 2 })

  local days = {}
  for _, month in ipairs(months) do
    for _, session in ipairs(month) do
      if session.day >= from and session.day <= to then
        local row = { day = session.day, close = session.close }
        for _, name in ipairs(LEVELS) do
          row[name] = (session.levels or {})[name]
        end
        if row.close and row.zero_gamma_flip then
          row.regime = row.close >= row.zero_gamma_flip and "above flip" or "below flip"
        end
        days[#days + 1] = row
      end
    end
  end
  local columns = { "day", "close", LEVELS[1], LEVELS[2], LEVELS[3], "regime", "change", "next_change" }
  days = rows.sort(ration.columns(days, columns), "day")
  for index = 2, #days do
    set_daily_change(days[index - 1], days[index])
  end
  return days
end

---The live levels of some symbols, in one call. A symbol for which FirmTape reports an error does not cost the
---others their levels, as it does with the plain operation.
---@param symbols string[]
---@return table[] levels As FirmTape gives them: `sym`, `price`, `flip`, `call_wall`, `put_wall` and more.
---@return { sym: string, error: any }[] failures
---@return number? next_update Seconds until they next change.
function firmtape.live(symbols)
  checks.length(symbols, "the symbols")
  local ok, result = pcall(ration.api("firmtape_live").levels --[[@as function]], { sym = symbols })
  local response = ok and result or result.status == 200 and result.details or {}
  if not ok and (response.error or not response.levels) then
    error(result, 0)
  end
  local levels, failures = ration.json.array {}, ration.json.array {}
  for _, entry in ipairs(response.levels) do
    table.insert(entry.error and entry.error ~= "" and failures or levels, entry)
  end
  return levels, failures, response.next_update_s
end

return checks.publish(firmtape)
