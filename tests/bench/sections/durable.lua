local race = require "bench.race"
local report = require "bench.report"

return function()
  local ours = race.run({ mode = "quote", count = 30000, concurrency = 64, rounds = 3 }, "ration")
  -- The peer's best case. Each call that is already in its window slows the next.
  local theirs =
    race.run({ mode = "quote", count = 1000, concurrency = 1, rounds = 3, is_net = true }, "pyrate")
  report.race("Calls of 1 KB with every default on", report.RATE, ours, theirs)
  report.goal_to_lead("Calls of 1 KB, every default on", report.RATE, 10, ours, theirs)
end
