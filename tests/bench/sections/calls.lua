local race = require "bench.race"
local report = require "bench.report"

return function()
  local job = { mode = "quote", count = 30000, concurrency = 64, rounds = 7 }
  local ours, floor, node, python, k6 = race.run(job, "unjournalled", "floor", "undici", "aiohttp", "k6")
  report.race("30,000 calls of 1 KB, 64 in flight", report.RATE, ours, floor, node, python, k6)
  report.goal_to_lead("Calls of 1 KB, `--no-journal`", report.RATE, 2, ours, node, python, k6)
  report.goal_to_lead("The same, beside the floor", report.RATE, 0.85, ours, floor)
  report.goal_to_lead("Peak memory in those calls", report.MEMORY, 2, ours, node, python, k6)
end
