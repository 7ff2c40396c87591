-- A scheduler with 1,000 jobs: how late each starts, and what it costs when idle.
local report = require "bench.report"
local t = require "support"

local JOBS, APART, LEAD = 1000, 0.05, 3
local IDLE_SECONDS = 20
local MOST_LATE, MOST_MEMORY = 100, 20 -- ms and MB

-- Each job is due once: an interval as long as the time since 1970 first comes round at that time.
local function write_jobs(project, first)
  local lines = { "providers: {acme: {url: $URL, operations: {start: {get: /start}}}}", "jobs:" }
  for number = 1, JOBS do
    local due = ("%.2f"):format(first + number * APART)
    lines[#lines + 1] = ("  job%d: {script: job.lua, every: %ss, params: {due: %s}}"):format(number, due, due)
  end
  project:write("ration.yaml", table.concat(lines, "\n"))
  project:write(
    "job.lua",
    [[local ration = require "ration"; ration.api("acme").start { due = ration.params.due }]]
  )
end

local function cpu_ms(pid)
  return t.read(("/proc/%d/schedstat"):format(pid)):match "%d+" / 1e6
end

local function resident_mb(pid)
  return t.read(("/proc/%d/status"):format(pid)):match "VmRSS:%s*(%d+)" / 1024
end

return function()
  local project = t.project { real_clock = true, env = { G_SLICE = false, G_DEBUG = false } }
  local server = project:serve(function()
    return { json = {} }
  end)
  write_jobs(project, project.clock:now() // 1 + LEAD)
  local scheduler = project:start "schedule"
  t.wait_for(function()
    return #server.requests == JOBS
  end, "the jobs", JOBS * APART * 5)
  local late = {}
  for index, request in ipairs(server.requests) do
    late[index] = (request.at - request.query.due) * 1000
  end
  table.sort(late)
  assert(late[1] >= 0, "a job started early")

  t.sleep(1)
  local before = cpu_ms(scheduler.pid)
  t.sleep(IDLE_SECONDS)
  local cpu, memory = (cpu_ms(scheduler.pid) - before) / IDLE_SECONDS / 10, resident_mb(scheduler.pid)
  scheduler:signal("sigterm"):ok()

  report.heading("1,000 jobs, 20 a second", "Median", "99 in 100", "Worst")
  report.row(
    "From due time to first request, ms",
    report.number(late[JOBS // 2]),
    report.number(late[JOBS * 99 // 100]),
    report.number(late[JOBS])
  )
  report.goal {
    work = "The latest start among 1,000 jobs",
    ours = report.number(late[JOBS]) .. " ms",
    target = MOST_LATE .. " ms",
    is_met = late[JOBS] <= MOST_LATE,
  }
  report.goal {
    work = "The idle scheduler with 1,000 jobs",
    ours = ("%s MB, %.3f%% of a core"):format(report.number(memory), cpu),
    target = MOST_MEMORY .. " MB",
    is_met = memory < MOST_MEMORY,
  }
end
