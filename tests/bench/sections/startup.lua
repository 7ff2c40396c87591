local race = require "bench.race"
local report = require "bench.report"

return function()
  local job = { mode = "quote", count = 1, concurrency = 1, rounds = 21 }
  local ours, floor, k6, node, python = race.run(job, "ration", "floor", "k6", "undici", "aiohttp")
  report.race("Start, one call, exit", report.TIME, ours, floor, k6, node, python)
  report.goal_to_lead("Start, one call, exit", report.TIME, 2.5, ours, k6, node, python)
end
