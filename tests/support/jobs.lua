-- Projects with jobs. A job reports to the project's server, which is how a test knows what ran and when.
local stringx = require "pl.stringx"
local t = require "support"

local jobs = {}

local PRELUDE = [[
local ration, date = require "ration", require "ration.date"
local acme = ration.api "acme"
local function report(step) return acme.report { step = step, job = ration.params.job, due = date.now() } end
]]

local PROVIDER = [[
providers:
  acme:
    url: $URL
    retry: {tries: 1}
    operations: {report: {get: /report}, quote: {get: /quote}}
    limits: {%s}
]]

-- Writes ration.yaml. `yaml` goes under `jobs:`.
function jobs.configure(project, yaml, options)
  options = options or {}
  local body = stringx.indent(stringx.dedent(yaml), 2)
  project:write(
    "ration.yaml",
    PROVIDER:format(options.limits or "")
      .. (options.timeout and ("    timeout: %s\n"):format(options.timeout) or "")
      .. (options.top or "")
      .. "\njobs:\n"
      .. body
  )
end

-- Options: those of t.project; handler (the server's); limits and timeout (acme's); top (more YAML); scripts (source by
-- name, in which `ration`, `date`, `acme` and `report(step)` are defined). job.lua only reports.
function jobs.project(yaml, options)
  options = options or {}
  local project = t.project(options)
  local server = project:serve(options.handler or function()
    return { json = { ok = true } }
  end)
  project:write("job.lua", PRELUDE .. "report()")
  for name, source in pairs(options.scripts or {}) do
    project:write(name, PRELUDE .. source)
  end
  jobs.configure(project, yaml, options)
  project.has_acme = true
  return project, server
end

-- One query parameter of each request that has it, or only of those of one job.
function jobs.seen(server, name, job)
  local values = {}
  for _, request in ipairs(server.requests) do
    if not job or request.query.job == job then
      values[#values + 1] = request.query[name]
    end
  end
  return values
end

-- Runs the scheduler up to a time.
function jobs.run_until(project, time)
  return project:run({ "schedule", "--until", time, timeout = 600 }):ok()
end

-- Tells the store of the jobs, then lets time pass with no scheduler.
function jobs.sleep_until(project, time)
  jobs.run_until(project, t.iso(project.clock:now() + 2))
  project.clock:skip_to(time)
end

-- A job's runs, oldest first.
function jobs.history(project, name)
  local runs = project:run({ "jobs", "history", name, "--json", "--limit", "100000" }):json()
  table.sort(runs, function(a, b)
    return a.run < b.run
  end)
  return runs
end

function jobs.is_alive(pid)
  local stat = t.read(("/proc/%d/stat"):format(tonumber(pid)))
  return stat ~= nil and not stat:find "%) Z"
end

return jobs
