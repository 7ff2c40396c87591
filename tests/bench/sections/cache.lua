local race = require "bench.race"
local report = require "bench.report"

return function()
  local job = { mode = "quote", count = 5000, concurrency = 64, rounds = 3, is_cached = true, is_net = true }
  local ours, unjournalled, theirs = race.run(job, "ration", "unjournalled", "requests_cache")
  report.race("5,000 cache hits of 1 KB from a new process", report.RATE, ours, unjournalled, theirs)
  report.goal_to_lead("Cache hits from a new process", report.RATE, 10, ours, theirs)
end
