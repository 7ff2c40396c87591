-- Synthetic market data for the FirmTape mocks. Every weekday has a session, except MISSING_DAY.
local days = require "sandbox.kit.days"
local kit = require "sandbox.kit"

local market_data = { FIRST_DAY = days.of(2022, 4, 14), MISSING_DAY = days.of(2023, 3, 14) }

local HOUR, DAY = 3600, 86400

---@class sandbox.Session
---@field day string
---@field open number
---@field high number
---@field low number
---@field close number
---@field levels { zero_gamma_flip: number, call_resistance: number, put_support: number }
---@field percentile integer
---@field crossings integer
---@field iv number

---@param value number
---@return number
function market_data.round_to_cents(value)
  return math.floor(value * 100 + 0.5) / 100
end

---Returns the Unix time `now` plus New York's UTC offset.
---@param now number
---@return number
function market_data.to_new_york_time(now)
  local year = os.date("!*t", math.floor(now)).year --[[@as integer]]
  local march, november = days.of(year, 3, 14), days.of(year, 11, 7)
  local is_summer = now >= (march - days.weekday(march)) * DAY + 7 * HOUR
    and now < (november - days.weekday(november)) * DAY + 6 * HOUR
  return now - (is_summer and 4 or 5) * HOUR
end

---The last day that has closed.
---@param now number
---@return integer
function market_data.get_last_closed_day(now)
  return math.floor((market_data.to_new_york_time(now) - 16 * HOUR) // DAY)
end

---@param day integer
---@return boolean
function market_data.is_trading_day(day)
  return day >= market_data.FIRST_DAY and days.weekday(day) % 6 ~= 0
end

---@param day integer
---@return number
local function compute_close(day)
  local age = day - market_data.FIRST_DAY
  local waves = 0.04 * math.sin(age / 61) + 0.012 * math.sin(age / 6.7)
  return market_data.round_to_cents(
    4400 * math.exp(0.00028 * age + waves + kit.random("close" .. day)(-0.006, 0.006))
  )
end

---@param day integer
---@return sandbox.Session
function market_data.generate_session(day)
  local random = kit.random("session" .. day)
  local close, open = compute_close(day), compute_close(day - (days.weekday(day) == 1 and 3 or 1))
  local flip = close * (0.997 - 0.009 * math.sin((day - market_data.FIRST_DAY) / 6.7) + random(-0.002, 0.002))
  return {
    day = days.text(day),
    open = open,
    high = market_data.round_to_cents(math.max(open, close) + random(1, 25)),
    low = market_data.round_to_cents(math.min(open, close) - random(1, 25)),
    close = close,
    levels = {
      zero_gamma_flip = market_data.round_to_cents(flip),
      call_resistance = math.ceil((close + random(10, 70)) / 25) * 25,
      put_support = math.floor((close - random(10, 90)) / 25) * 25,
    },
    percentile = math.floor(random(1, 100)),
    crossings = math.floor(random(0, 4)),
    iv = market_data.round_to_cents(random(9, 24)),
  }
end

---The session of a date, if the archive has it.
---@param text any
---@param now number
---@return sandbox.Session?
function market_data.find_session(text, now)
  local day = days.read(text)
  return day
      and market_data.is_trading_day(day)
      and day ~= market_data.MISSING_DAY
      and day <= market_data.get_last_closed_day(now)
      and market_data.generate_session(day)
    or nil
end

---The archive's sessions in a range of days, newest first.
---@param from integer
---@param to integer
---@param now number
---@param max_count? integer
---@return sandbox.Session[] sessions, string[] missing
function market_data.list_sessions(from, to, now, max_count)
  local sessions, missing = {}, {}
  for day = math.min(to, market_data.get_last_closed_day(now)), math.max(from, market_data.FIRST_DAY), -1 do
    if #sessions == max_count then
      break
    elseif day == market_data.MISSING_DAY then
      missing[1] = days.text(day)
    elseif market_data.is_trading_day(day) then
      sessions[#sessions + 1] = market_data.generate_session(day)
    end
  end
  return sessions, missing
end

---Returns a session's snapshot file, whose arrays are parallel to `minutes`.
---@param session sandbox.Session
---@return table<string, any>
function market_data.generate_snapshot(session)
  local file = { day = session.day, built = session.day .. "T21:30:00Z", minutes = {}, spot = {}, flip = {} }
  local random = kit.random("minutes" .. session.day)
  for minute = 1, 390 do
    local fraction = (minute - 1) / 389
    local noise = math.sin(math.pi * fraction) * random(-3, 3)
    file.minutes[minute] = ("%02d:%02d"):format((569 + minute) // 60, (569 + minute) % 60)
    file.spot[minute] =
      market_data.round_to_cents(session.open + fraction * (session.close - session.open) + noise)
    file.flip[minute] = session.levels.zero_gamma_flip
  end
  return file
end

return market_data
