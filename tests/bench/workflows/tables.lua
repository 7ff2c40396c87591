-- The cases of ration.rows and ration.stats, for timing.lua.
local new_array = require("ration.core").new_array
local ration = require "ration"
local timing = require "timing"

math.randomseed(1)

-- An input is made only for the case that takes it, and at its full size, so that it leaves no freed memory behind.
local makers = {}

local function input(item_at)
  local function make(count)
    local items = new_array(count)
    for i = 1, count do
      items[i] = item_at(i, count)
    end
    return items
  end
  makers[make] = true
  return make
end

local xs = input(function()
  return 1 + math.random()
end)
local ys = input(function()
  return math.random() / 1e6
end)
local list = input(function(i)
  return { id = i, ticker = "T" .. i // 100, day = i % 100, x = i % 50 > 0 and 1 + math.random() or nil }
end)
-- The same ids, scattered.
local other = input(function(i, count)
  return { id = i * 7919 % count + 1, time = 1 + math.random() }
end)
-- Texts that are all different, in scattered order.
local events = input(function(i, count)
  local second = i * 7919 % count
  return { at = os.date("!%FT%TZ", 1800000000 + second), code = ("0000320193-%08d"):format(second) }
end)

local function a_fifth(count)
  return count // 5
end
makers[a_fifth] = true

local function same(value)
  return value
end

-- A case is a function's name, perhaps with a remark, and its arguments.
local rows = {
  filter = { list, { day = { 1, 2, 3 } } },
  map = { list, same },
  sort = { list, "x" },
  ["sort, two keys"] = { list, "ticker", "-x" },
  ["sort, times"] = { events, "at" },
  head = { list },
  tail = { list },
  distinct = { list, "x" },
  drop_missing = { list },
  index = { list, "id" },
  select = { list, { "id", { price = "x" } } },
  drop = { list, "x" },
  rename = { list, { price = "x" } },
  derive = { list, { y = { "x", same } } },
  column = { list, "x" },
  columns = { list },
  fill = { list, { x = 0 } },
  fill_forward = { list, "x" },
  group = { list, "ticker", { n = "count", x = "mean" } },
  ["group, interleaved"] = { list, "day", { n = "count", x = "mean" } },
  count = { list, "ticker" },
  split = { list, "ticker" },
  concat = { { list, other } },
  apply = { list, "ticker", same },
  describe = { list },
  join = { list, other, "id" },
  ["join, texts"] = { events, events, "code" },
  ["index, texts"] = { events, "code" },
  left_join = { list, other, "id" },
  full_join = { list, other, "id" },
  anti_join = { list, other, "id" },
  asof_join = { list, other, { x = "time" } },
  pivot = { list, { index = "ticker", columns = "day", values = "x" } },
  unpivot = { list, { index = "id", columns = "x" } },
  from_columns = { { x = xs, y = ys } },
  to_columns = { list },
  flatten = { list },
}

local stats = {
  quantile = { xs, 0.9 },
  ema = { xs, 20 },
  cumulative_returns = { ys },
  ["correlation, Spearman's"] = { xs, ys, "spearman" },
  ["rolling a function, window 5"] = { xs, 5, rawlen },
}
local OF_ONE =
  "count sum mean min max median variance stdev rank zscores shift diff returns cumulative_sum drawdown"
for name in (OF_ONE .. " max_drawdown"):gmatch "%S+" do
  stats[name] = { xs }
end
for name in ("weighted_mean covariance correlation regression"):gmatch "%S+" do
  stats[name] = { xs, ys }
end
for remark, size in pairs { ["window 20"] = 20, ["window n/5"] = a_fifth } do
  for _, name in ipairs { "mean", "max", "stdev", "median" } do
    stats[("rolling %s, %s"):format(name, remark)] = { xs, size, name }
  end
  stats["rolling_pairs, " .. remark] = { xs, ys, size, "correlation" }
end

local CASES = { rows = rows, stats = stats }
local TAKE_NO_LIST = { ["stats.cagr"] = true, ["stats.round"] = true }

local function names_of_cases()
  local names = {}
  for module, cases in pairs(CASES) do
    for label in pairs(cases) do
      table.insert(names, module .. "." .. label)
    end
  end
  table.sort(names)
  return timing.check_coverage(names, { "rows", "stats" }, TAKE_NO_LIST)
end

local function with_inputs(argument, count)
  if type(argument) ~= "table" then
    return makers[argument] and argument(count) or argument
  end
  local made = {}
  for key, member in pairs(argument) do
    made[key] = with_inputs(member, count)
  end
  return made
end

if not timing.case then
  return names_of_cases()
end

local module, label = timing.case:match "(%a+)%.(.*)"
local function call(arguments)
  return ration[module][label:match "^[%w_]+"](table.unpack(arguments))
end

local function prepare(count)
  return with_inputs(CASES[module][label], count)
end

call(prepare(100)) -- loading code is a fixed cost, which would flatter the growth
timing.run(prepare, call)
