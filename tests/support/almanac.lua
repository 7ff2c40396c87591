-- Jobs in New York, London and Sydney, and their due times in 2026. The times come from walking through the year
-- with each place's laws, and share neither code nor a zone database with the scheduler.
local t = require "support"

local almanac = { FROM = "2026-01-01T00:00:30Z", TO = "2027-01-01T00:00:00Z" }

local HOUR, STEP = 3600, 15 * 60

local function first_sunday(month, from_day)
  local day = t.time(("2026-%02d-%02dT00:00:00Z"):format(month, from_day))
  return day + (7 - os.date("!%w", day)) % 7 * 24 * HOUR
end

local function between(from, to, inside, outside)
  return function(time)
    return (time >= from and time < to and inside or outside) * HOUR
  end
end

local OFFSETS = {
  ["America/New_York"] = between(first_sunday(3, 8) + 7 * HOUR, first_sunday(11, 1) + 6 * HOUR, -4, -5),
  ["Europe/London"] = between(first_sunday(3, 25) + HOUR, first_sunday(10, 25) + HOUR, 1, 0),
  ["Australia/Sydney"] = between(first_sunday(4, 1) - 8 * HOUR, first_sunday(10, 1) - 8 * HOUR, 10, 11),
}

local NYSE_HOLIDAYS = "01-01 01-19 02-16 04-03 05-25 06-19 07-03 09-07 11-26 12-25"
local NYSE_EARLY_CLOSES = "11-27 12-24"

-- Whether a local time matches the Lua pattern, spelled as in "Mon 03-09 16:15".
local function shows(pattern)
  return function(shown)
    return shown:find(pattern)
  end
end

local function on_nyse(usual, early)
  return function(shown)
    local day, time = shown:match "^[MTWF].. (%S+) (%S+)"
    return day
      and not NYSE_HOLIDAYS:find(day, 1, true)
      and time == (NYSE_EARLY_CLOSES:find(day, 1, true) and early or usual)
  end
end

local EVERYWHERE = {
  { "cron: 30 1 * * *", shows "01:30" },
  { "cron: 30 2 * * *", shows "02:30" },
  { "cron: '@daily'", shows "00:00" },
  { "cron: 15 16 * * mon-fri", shows "^[MTWF].*16:15" },
  {
    "cron: 45 * 1-7 apr,oct,nov */7",
    shows "^Sun [01][014]%-0[1-7] ..:45",
    months = "04 10 11",
    any_hour = true,
  },
  {
    "cron: 0 * 8-31 Mar,OCT */7",
    shows "^Sun [01][03]%-.. ..:00",
    months = "03 10",
    from_day = 8,
    any_hour = true,
  },
  {
    "cron: 0 9 13 * fri",
    function(shown)
      return shown:find "^Fri.*09:00" or shown:find "%-13 09:00"
    end,
  },
}

local IN_NEW_YORK = {
  { "at: open-30m, calendar: nyse", on_nyse("09:00", "09:00") },
  { "at: close+15m, calendar: nyse", on_nyse("16:15", "13:15") },
}

local function matches(rule, local_time)
  local shown = os.date("!%a %m-%d %H:%M", local_time)
  local month, day = shown:match " (..)%-(..)"
  return rule[2](shown) and (rule.months or month):find(month) and tonumber(day) >= (rule.from_day or 1)
end

-- A fixed time is due when the clocks first reach or pass it. Any other is due whenever they show it.
local function due_times(rule, offset)
  local times, start = {}, t.time(almanac.FROM) // STEP * STEP
  local reached = start + offset(start)
  for time = start + STEP, t.time(almanac.TO), STEP do
    local now, is_due = time + offset(time), false
    for local_time = rule.any_hour and now or reached + STEP, now, STEP do
      is_due = is_due or matches(rule, local_time)
    end
    reached = math.max(reached, now)
    times[#times + 1] = is_due and t.iso(time) or nil
  end
  return times
end

-- The YAML of a zone's jobs, and the due times of each by its name.
function almanac.jobs(zone)
  local lines, expected = {}, {}
  for _, rules in ipairs { EVERYWHERE, zone == "America/New_York" and IN_NEW_YORK or nil } do
    for _, rule in ipairs(rules) do
      local name, schedule = "job" .. #lines + 1, rule[1]:gsub("^cron: ([^'].*)", "cron: '%1'")
      lines[#lines + 1] = ("%s: {script: job.lua, params: {job: %s}, zone: %s, %s}"):format(
        name,
        name,
        zone,
        schedule
      )
      expected[name] = due_times(rule, OFFSETS[zone])
    end
  end
  return table.concat(lines, "\n"), expected
end

almanac.ZONES = { "America/New_York", "Europe/London", "Australia/Sydney" }

-- The times after `from`, up to `to`.
function almanac.within(times, from, to)
  local chosen = {}
  for _, time in ipairs(times) do
    chosen[#chosen + 1] = time > from and time <= to and time or nil
  end
  return chosen
end

return almanac
