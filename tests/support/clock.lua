-- The clock that a test shares with the binary (runtime/base/clock.h). Times are Unix seconds, as floats.
-- Real time passes on it too, so a simulated wait is never exact: assert on a range.
local files = require "support.files"
local scope = require "support.scope"
local uv = require "luv"

local Clock = {}
Clock.__index = Clock

local SKIPPED, SET_FORWARD = 0, 8 -- places in the file

local function days_since_1970(year, month, day)
  year = month <= 2 and year - 1 or year
  local day_of_year = (153 * ((month + 9) % 12) + 2) // 5 + day - 1
  return year * 365 + year // 4 - year // 100 + year // 400 + day_of_year - 719468
end

-- From "2026-03-08T05:00:00Z", which may have a fraction. A number passes through.
function Clock.parse(time)
  if type(time) == "number" then
    return time
  end
  local year, month, day, hour, minute, second = time:match "^(%d+)-(%d+)-(%d+)T(%d+):(%d+):([%d.]+)Z$"
  assert(year, "not a UTC time: " .. time)
  return days_since_1970(year + 0, month + 0, day + 0) * 86400 + hour * 3600 + minute * 60 + second
end

function Clock.iso(time)
  return os.date("!%Y-%m-%dT%H:%M:%SZ", math.floor(time))
end

function Clock.http_date(time)
  return os.date("!%a, %d %b %Y %H:%M:%S GMT", math.floor(time))
end

function Clock.real()
  return setmetatable({}, Clock)
end

function Clock.simulated(path)
  local file = assert(uv.fs_open(files.write(path, ("\0"):rep(16)), "r+", 0))
  scope.defer(function()
    uv.fs_close(file)
  end)
  return setmetatable({ path = path, file = file }, Clock)
end

local function offset(clock, place)
  return clock.file and string.unpack("i8", uv.fs_read(clock.file, 8, place)) / 1e6 or 0
end

local function move(clock, place, seconds)
  assert(clock.file, "the real clock cannot be moved")
  uv.fs_write(clock.file, string.pack("i8", math.ceil((offset(clock, place) + seconds) * 1e6)), place)
end

function Clock:now()
  local seconds, microseconds = uv.gettimeofday()
  return seconds + microseconds / 1e6 + offset(self, SKIPPED) + offset(self, SET_FORWARD)
end

-- How much waiting has been skipped so far. Unlike a difference of times, it does not grow on a busy machine.
function Clock:skipped()
  return offset(self, SKIPPED)
end

-- Lets time pass.
function Clock:skip(seconds)
  move(self, SKIPPED, seconds)
end

function Clock:skip_to(time)
  self:skip(Clock.parse(time) - self:now())
end

-- Sets the wall clock, forward or back, as `date --set` would. No time passes.
function Clock:set(time)
  move(self, SET_FORWARD, Clock.parse(time) - self:now())
end

return Clock
