-- Going through a long journal again, beside the run that wrote it.
local Process = require "support.process"
local Project = require "support.project"
local race = require "bench.race"
local report = require "bench.report"

local COUNT = 100000

return function()
  local job = { mode = "quote", count = COUNT, concurrency = 64 }
  local project = race.start_project(job)
  local options = race.options(project, job)
  local first
  local function row(label, ...)
    local taken = race.measure(project, job, { Project.binary, ... })
    first = first or taken
    local share = ("%.2fx"):format(taken.cpu / first.cpu)
    report.row(label, ("%.2f"):format(taken.cpu), share, ("%.0f"):format(taken.memory))
  end

  report.heading("100,000 calls of 1 KB", "CPU s", "of the run", "peak MB")
  row("run", "run", race.WORKFLOW)
  row("replay", "replay", "1")
  project:run("export 1 run.jsonl"):ok()
  row("replay of an exported file", "replay", "run.jsonl")
  Process.start({ Project.binary, "run", race.WORKFLOW, "--max-calls", COUNT - 1 }, options):exits(75)
  row("resume, for the last call", "resume")
  assert(project:quota().all.used == 2 * COUNT, "a call was paid for twice")
end
