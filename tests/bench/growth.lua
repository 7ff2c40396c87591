-- Measures the same things at two sizes, to show which grow faster than their work does.
local Process = require "support.process"
local Project = require "support.project"
local clients = require "bench.clients"
local report = require "bench.report"

local growth = {}

-- The command that runs a program under the stopwatch, on the last core.
function growth.pinned(...)
  local core = assert(io.open "/proc/self/status"):read("a"):match "Cpus_allowed_list:[^\n]-(%d+)\n"
  return { clients.PROGRAMS .. "/stopwatch", core, ... }
end

-- Runs the binary. Gives cpu (seconds), memory (peak MB) and the process, which has succeeded.
function growth.time(project, ...)
  local command = growth.pinned(Project.binary, ...)
  local process = Process.start(command, { cwd = project.dir, env = project.env, timeout = 300 }):ok()
  local cpu, kilobytes = process.stderr:match "(%S+) (%d+)\n$"
  return { cpu = tonumber(cpu), memory = kilobytes / 1024, process = process }
end

-- `measure(size, note)` calls `note(label, taken)` for each row, in the same order at both sizes.
function growth.table(title, small, large, measure)
  local before = {}
  measure(small, function(label, taken)
    before[label] = taken
  end)
  report.heading(title, report.number(small), report.number(large), "Growth", "Peak MB")
  measure(large, function(label, taken)
    local was, is = before[label].cpu * 1000, taken.cpu * 1000
    local memory = taken.memory and report.number(taken.memory) or ""
    report.row(label, report.number(was), report.number(is), report.ratio(is / was), memory)
  end)
end

return growth
