-- What the journal and a cache hit cost, beside the same calls without them.
local Project = require "support.project"
local race = require "bench.race"
local report = require "bench.report"
local tablex = require "pl.tablex"

local ROUNDS = 3

-- Equal replies would be stored only once.
local DISTINCT = [[location = /facts { sub_filter_types *; sub_filter '"cik":' '"id":$arg_id,"cik":'; }]]

local JOBS = {
  { title = "1 KB", mode = "quote", count = 20000, concurrency = 64 },
  { title = "3.5 MB, with `select`", mode = "select", count = 40, concurrency = 1 },
}

-- CPU microseconds a call. Each round has a new store, in which `is_cached` first fills the cache.
local function cost(job, is_cached, ...)
  local project = race.start_project(tablex.union(job, { directives = DISTINCT, is_cached = is_cached }))
  local command, samples = { Project.binary, "run", race.WORKFLOW, ... }, {}
  for round = 1, ROUNDS do
    project.env.RATION_STORE = project:path(round .. ".db")
    for _ = 1, is_cached and 2 or 1 do
      samples[round] = race.measure(project, job, command)
    end
    assert(project:quota().all.used == job.count, "the ledger shows another number of calls")
  end
  return race.medians(samples).cpu * 1e6 / job.count
end

return function()
  for _, job in ipairs(JOBS) do
    report.heading(("%d replies of %s"):format(job.count, job.title), "CPU us/call", "of plain")
    local plain = cost(job, false, "--no-journal")
    local function row(label, microseconds)
      report.row(label, ("%.0f"):format(microseconds), ("%.2fx"):format(microseconds / plain))
    end
    row("plain: sent, no journal", plain)
    row("sent and journalled", cost(job, false))
    row("cache hit, no journal", cost(job, true, "--no-journal"))
    row("cache hit, journalled", cost(job, true))
  end
end
