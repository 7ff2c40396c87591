local Dashboard = require "support.dashboard"
local t = require "support"

local ACME = [[
  auth: {bearer: "${ACME_KEY}"}
  limits:
    minute: {max: 5, per: minute}
    day: {max: 100, per: day, shared: true}
    credits: {credits: unknown, only: [report]}
  operations:
    quote: {get: /quote, cache: 1h}
    gone: {get: /gone}
    report: {post: /report}
]]
local KEY = "k3y-that-must-not-show"

local function acme()
  local handler = { ["/quote"] = '{"price":1}', ["/gone"] = { status = 404, body = "no " .. KEY } }
  return t.acme(ACME, handler, { env = { ACME_KEY = KEY } })
end

local function sum(numbers)
  local total = 0
  for _, number in ipairs(numbers) do
    total = total + number
  end
  return total
end

local function totals(series)
  return { sum(series.sent), sum(series.cached), sum(series.failed) }
end

local function add_job(project)
  project:write(
    "job.lua",
    'require("ration").api("acme").quote { n = 0 } io.stderr:write "printed by the job"'
  )
  local job = "jobs: {daily: {script: job.lua, cron: '0 18 * * *', zone: UTC, reserve: {acme.day: 10}}}\n"
  project:write("ration.yaml", project:read "ration.yaml" .. "\n" .. job)
end

describe("ration dashboard", function()
  it("answers only reads, with its token, under a name of the loopback address", function()
    local dashboard = Dashboard.start(t.project())
    assert.matches("^http://127%.0%.0%.1:%d+$", dashboard.origin)
    for _, path in ipairs { "/", "/overview.json", "/run.json?run=1", "/metrics", "/?token=", "/?token=wrong" } do
      assert.equal(401, dashboard:request(path).status)
    end
    t.assert_contains("WWW-Authenticate: Bearer", dashboard:request("/").head)
    assert.equal(
      200,
      dashboard:request("/", "--header", "Authorization: bearer   " .. dashboard.token).status
    )
    for host, status in pairs {
      ["example.test"] = 403,
      ["localhost.example.test"] = 403,
      ["localhost:1@example.test"] = 403,
      ["[::1]:8000"] = 200,
      [""] = 400,
      ["example.test\r\nHost: localhost"] = 400,
    } do
      assert.equal(status, dashboard:get("/", "--header", "Host:" .. host).status)
    end
    t.assert_fields({ status = 200, body = "" }, dashboard:get("/", "--head"))
    assert.equal(405, dashboard:get("/", "--data", "x").status)
    assert.equal(404, dashboard:get("/other").status)
    assert.equal(404, dashboard:get("/run.json?run=x").status)
    local page = dashboard:get("/", "--header", "Host: localhost")
    assert.equal(200, page.status)
    t.assert_contains("Content-Security-Policy: default-src 'none';", page.head)
    t.assert_lacks("unsafe", page.head)
    t.assert_contains("Referrer-Policy: no-referrer", page.head)
    dashboard.process:signal("sigterm"):ok()
  end)

  it("draws a new token each time, unless one is set, which it does not print", function()
    local project, token = t.project(), "a-token-for-prometheus"
    assert.not_equal(Dashboard.start(project).token, Dashboard.start(project).token)
    local dashboard = Dashboard.start(project, { "dashboard", env = { RATION_DASHBOARD_TOKEN = token } })
    t.assert_lacks(token, dashboard.process.stdout)
    assert.equal(200, dashboard:request("/metrics", "--header", "Authorization: Bearer " .. token).status)
    local short = project:run { "dashboard", env = { RATION_DASHBOARD_TOKEN = "short" } }
    t.assert_contains("16 characters", short:exits(2).stderr)
    local taken = project:run { "dashboard", "--port", dashboard.origin:match "%d+$" }
    t.assert_contains("cannot listen", taken:exits(2).stderr)
  end)

  it("counts each call of the last day once, as the day moves on", function()
    local project, server = acme()
    local dashboard = Dashboard.start(project)
    local function spending()
      return dashboard:json("/overview.json").spending
    end
    assert.same({}, spending().providers)
    project:script("acme.quote {} acme.quote {} pcall(acme.gone, {})"):ok()
    assert.same({ 2, 1, 1 }, totals(spending().providers[1]))
    project.clock:skip(20 * 3600)
    project:script("acme.quote { n = 1 }"):ok()
    local day = spending()
    assert.same({ #server.requests, 1, 1 }, totals(day.providers[1]))
    assert.equal(2, day.providers[1].sent[(t.time "2026-06-10T12:00:00Z" - day.from) // day.step + 1])
    project.clock:skip(5 * 3600)
    assert.same({ 1, 0, 0 }, totals(spending().providers[1]))
  end)

  it("counts the calls of a run that had ended and was resumed between two looks", function()
    local project = acme()
    local dashboard = Dashboard.start(project)
    project:script("acme.quote { n = 1 } acme.quote { n = 2 }", "--max-calls 1"):exits(75)
    assert.equal(1, totals(dashboard:json("/overview.json").spending.providers[1])[1])
    project:run("resume --max-calls 5"):ok()
    assert.equal(2, totals(dashboard:json("/overview.json").spending.providers[1])[1])
  end)

  it("gives a run's log, its calls by the page and its waits, and no secret", function()
    local project = acme()
    local source =
      'for n = 1, 60 do acme.quote { n = n } end ration.log("key", os.getenv "ACME_KEY") acme.gone {}'
    project:script(source):exits(1)
    local dashboard = Dashboard.start(project)
    local view = dashboard:json "/run.json?run=1&first=51"
    t.assert_fields({ state = "failed", sent = 61, failed = 1 }, view.run)
    assert.same({ 61, 11, { n = 51 } }, { view.count, #view.calls, view.calls[1].arguments })
    assert.equal("minute", view.calls[1].waits[1].limit)
    assert.same({ 61, 0, 1 }, totals(view.timeline))
    assert.is_true(view.timeline.slices[50].waiting > 0)
    t.assert_contains("key [redacted]", view.log)
    t.assert_contains("not_found", view.log)
    for _, path in ipairs { "/overview.json", "/run.json?run=1&first=51", "/metrics" } do
      t.assert_lacks(KEY, dashboard:get(path).body)
    end
  end)

  it("follows the configuration, and keeps the last good one", function()
    local project = acme()
    local dashboard = Dashboard.start(project)
    add_job(project)
    assert.same({ "2026-06-10T18:00:00Z" }, dashboard:json("/overview.json").jobs[1].next)
    project:write("ration.yaml", "jobz: {}")
    local overview = dashboard:json "/overview.json"
    t.assert_contains("ration.yaml:1", overview.problem)
    assert.equal("daily", overview.jobs[1].name)
  end)

  it("is served by the scheduler too, with its reserves, and its jobs' runs and logs", function()
    local project = acme()
    add_job(project)
    project:run("jobs run daily"):ok()
    project:run("schedule --once"):ok()
    local day = Dashboard.start(project):json("/overview.json").limits[2]
    t.assert_fields({ limit = "day", reserved = 10, reserved_for = "daily" }, day)
    project.env.RATION_CLOCK = nil
    project:write("ration.yaml", (project:read("ration.yaml"):gsub("zone: UTC", "catch_up: none")))
    local dashboard = Dashboard.start(project, "schedule --dashboard")
    assert.equal(1, dashboard:json("/overview.json?job=daily&before=2").runs[1].id)
    t.assert_contains("printed by the job", dashboard:json("/run.json?run=1").log)
    dashboard.process:signal("sigterm"):ok()
  end)

  it("gives Prometheus what is known", function()
    local project = acme()
    add_job(project)
    project:script("acme.quote {} acme.quote {}"):ok()
    local metrics = Dashboard.start(project):get("/metrics").body
    for _, line in ipairs {
      "# TYPE ration_limit_left gauge",
      'ration_limit_used{provider="acme",limit="day"} 1',
      'ration_limit_reset_timestamp_seconds{provider="acme",limit="day"} 1781136000',
      'ration_last_day_calls_cached{provider="acme"} 1',
      'ration_job_next_timestamp_seconds{name="daily"} 1781114400',
      'ration_runs{state="done"} 1',
    } do
      t.assert_contains("\n" .. line .. "\n", metrics)
    end
    t.assert_lacks('limit="credits"', metrics)
  end)
end)
