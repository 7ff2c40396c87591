local clients = require "bench.clients"
local race = require "bench.race"
local report = require "bench.report"

-- What counts as flat.
local MOST_GROWTH = 1.1

local function walk(count)
  local job = { mode = "rows", count = count }
  local taken = race.measure(race.start_project(job), job, clients.ration.command())
  report.row(report.number(count) .. " rows", report.number(taken.cpu * 1000), report.number(taken.memory))
  return taken.memory
end

return function()
  report.heading("Paging with `:each`, 100 rows a page", "CPU ms", "Peak MB")
  local small, large = walk(100000), walk(1000000)
  report.goal {
    work = "Peak memory from 100,000 to 1,000,000 paged rows",
    ours = ("%s to %s MB"):format(report.number(small), report.number(large)),
    target = "within 10%",
    is_met = large <= small * MOST_GROWTH,
  }
end
