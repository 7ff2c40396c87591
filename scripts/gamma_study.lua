-- Does SPX move more after it closes below the zero-gamma flip? From FirmTape's free tools, printed and as a report.
--   ration run scripts/gamma_study.lua --param months=12
local ration = require "ration"
local firmtape = require "ration.firmtape"
local date, rows, stats = ration.date, ration.rows, ration.stats

local params = ration.params {
  months = { type = "integer", default = 6, help = "how far to look back" },
  report = { default = "gamma.html", help = "a .html or .md file, or nothing for no report" },
}

local days = firmtape.history(date.add(firmtape.last_finished_day(), { months = -params.months }))
local last = days[#days] or error("FirmTape has no session in that range", 0)

-- Each close's regime with the move that followed it, which was not known at the time.
local next_moves = rows.derive(rows.drop_missing(days, "regime", "next_change"), {
  move = { "next_change", math.abs },
  rose = function(day)
    return day.next_change > 0 and 1 or 0
  end,
})
local regimes = rows.group(rows.sort(next_moves, "regime"), "regime", {
  { sessions = "count" },
  { mean_next_move = { "move", "mean" } },
  { largest_next_move = { "move", "max" } },
  { share_that_rose = { "rose", "mean" } },
})

if params.report ~= "" then
  -- The only call that uses quota: one of 50 distinct days per hour.
  local profile = ration.api("firmtape").get_gex_profile { day = last.day }
  local page = ration.report.new("SPX and its gamma levels", { subtitle = days[1].day .. " to " .. last.day })
  page:figures {
    { label = "Close", value = last.close, change = last.change, trend = rows.column(days, "close") },
    {
      label = "Zero-gamma flip",
      value = last.zero_gamma_flip,
      note = last.regime and "closed " .. last.regime,
    },
    { label = "Call resistance", value = last.call_resistance },
    { label = "Put support", value = last.put_support },
  }
  page:line(days, {
    title = "Close and levels",
    x = "day",
    y = { "close", "zero_gamma_flip", "call_resistance", "put_support" },
  })
  local percent = { style = "percent", decimals = 2 }
  page:table(regimes, {
    title = "The next session, by where SPX closed",
    formats = { mean_next_move = percent, largest_next_move = percent, share_that_rose = "percent" },
  })
  page:bar(
    profile.strikes,
    { title = "Gamma by strike on " .. last.day, x = "strike", y = "gamma", format = "compact" }
  )
  page:table(
    rows.sort(days, "-day"),
    { title = "All sessions", formats = { change = percent, next_change = percent } }
  )
  ration.log("Wrote " .. page:write(params.report))
end

for _, regime in ipairs(regimes) do
  for _, column in ipairs { "mean_next_move", "largest_next_move", "share_that_rose" } do
    regime[column] = stats.round(regime[column], 4)
  end
end
return regimes
