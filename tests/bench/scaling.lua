-- How the cases of a workflow in workflows/ grow from 100,000 to 1,000,000 rows.
local Process = require "support.process"
local Project = require "support.project"
local files = require "support.files"
local growth = require "bench.growth"
local report = require "bench.report"
local tablex = require "pl.tablex"

local SMALL, LARGE = 100000, 1000000
local N_LOG_N = LARGE * math.log(LARGE) / (SMALL * math.log(SMALL))
local FEWEST_ROUNDS, MOST_ROUNDS = 3, 15

local Scaling = {}
Scaling.__index = Scaling

local function median(samples)
  table.sort(samples, function(a, b)
    return a.seconds < b.seconds
  end)
  return samples[(#samples + 1) // 2]
end

function Scaling.new(workflow)
  local options = { real_clock = true, env = { G_SLICE = false, G_DEBUG = false } }
  local path = ("%s/tests/bench/workflows/%s.lua"):format(files.root, workflow)
  local projects = { [SMALL] = Project.new(options), [LARGE] = Project.new(options) }
  local cases = projects[SMALL]:run({ "run", path }):json()
  return setmetatable(
    { command = { Project.binary, "run", path }, projects = projects, cases = cases },
    Scaling
  )
end

-- One case in a new process, on one core: the CPU seconds of the call, the wall seconds and peak megabytes of all.
function Scaling:sample(command, case, count)
  local project = self.projects[count]
  local env = tablex.union(project.env, { CASE = case, COUNT = count })
  local timed = growth.pinned(table.unpack(command))
  local process = Process.start(timed, { cwd = project.dir, env = env, timeout = 300 }):ok()
  local wall, kilobytes = process.stderr:match "(%S+) %S+ (%d+)\n$"
  return { seconds = assert(tonumber(process.stdout)), wall = tonumber(wall), memory = kilobytes / 1024 }
end

-- The median samples of a case. The sizes take turns, for as many rounds as fit into `seconds`.
function Scaling:measure(case, seconds)
  local small, large = {}, {}
  repeat
    table.insert(small, self:sample(self.command, case, SMALL))
    table.insert(large, self:sample(self.command, case, LARGE))
    seconds = seconds - small[#small].wall - large[#large].wall
  until #small == MOST_ROUNDS or #small >= FEWEST_ROUNDS and #small % 2 == 1 and seconds <= 0
  return { case = case, small = median(small), large = median(large) }
end

-- The median sample of another program on the larger size.
function Scaling:measure_peer(command, case)
  local samples = {}
  for round = 1, FEWEST_ROUNDS do
    samples[round] = self:sample(command, case, LARGE)
  end
  return median(samples)
end

-- Prints a table of results.
function Scaling.report(modules, results)
  local title = ("%s, CPU ms; n log n grows %.1fx"):format(modules, N_LOG_N)
  report.heading(title, report.number(SMALL), report.number(LARGE), "Growth", report.MEMORY.heading)
  for _, result in ipairs(results) do
    local was, is = result.small.seconds * 1000, result.large.seconds * 1000
    local memory = report.number(result.large.memory)
    report.row(result.case, report.number(was), report.number(is), report.ratio(is / was), memory)
  end
end

return Scaling
