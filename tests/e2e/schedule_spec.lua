-- What the scheduler decides, on the simulated clock. It starts on 2026-06-10 at 12:00.
local almanac = require "support.almanac"
local jobs = require "support.jobs"
local t = require "support"

local function ok()
  return { json = {} }
end

-- Replies with 503 to the first `count` requests that name this step.
local function failing(step, count)
  return function(request)
    count = count - (request.query.step == step and 1 or 0)
    return request.query.step == step and count >= 0 and { status = 503 } or ok()
  end
end

describe("the scheduler", function()
  it("starts runs at their times through a change of the clocks", function()
    local yaml, expected = almanac.jobs "Europe/London"
    local from, to = "2026-10-24T22:50:00Z", "2026-10-25T03:10:00Z"
    local project, server = jobs.project(yaml, { at = from })
    jobs.run_until(project, to)
    for name, times in pairs(expected) do
      assert.same(almanac.within(times, from, to), jobs.seen(server, "due", name))
    end
    for _, request in ipairs(server.requests) do
      t.assert_waited(0, request.at - t.time(request.query.due))
    end
  end)

  it("gives a script its parameters as they are written, and writes its output", function()
    local project = jobs.project(
      [[
      a:
        script: sub/a.lua
        cron: 0 9 * * *
        zone: Australia/Sydney
        params: {tickers: [ON, NO, TRUE, NULL, "A,B"], cik: 0000051143, at: 9:30, n: 5, text: "5", deep: {on: true}}
        output: "out/{job}-{date}-{time}.json"
      b: {script: b.lua, after: a, params: {tickers: [ON, 0700], years: [2025]}, output: b.csv}]],
      {
        scripts = {
          ["sub/a.lua"] = "local all = {} for name, value in pairs(ration.params) do all[name] = value end return all",
          ["b.lua"] = [[
            local params = ration.params { tickers = {}, years = { 1 } }
            return { { id = params.tickers[2], n = params.years[1] + 1 } }]],
        },
      }
    )
    jobs.run_until(project, "2026-06-11")
    assert.same({
      tickers = { "ON", "NO", "TRUE", "NULL", "A,B" },
      cik = "0000051143",
      at = "9:30",
      n = 5,
      text = "5",
      deep = { on = true },
    }, (t.json.decode(project:read "out/a-2026-06-11-090000.json")))
    assert.matches("^id,n%s+0700,2026%s+$", project:read "b.csv")
  end)

  for policy, expected in pairs { none = {}, latest = { 12 }, all = { 10, 11, 12 } } do
    it("catches up on " .. policy .. " of the missed times, each with its own date", function()
      local project, server =
        jobs.project("a: {script: job.lua, cron: 0 13 * * *, catch_up: " .. policy .. "}")
      jobs.sleep_until(project, "2026-06-13T08:00:00Z")
      local log = jobs.run_until(project, "2026-06-13T14:00:00Z").stderr
      local times = {}
      for i, day in ipairs(expected) do
        times[i] = ("2026-06-%dT13:00:00Z"):format(day)
      end
      table.insert(times, "2026-06-13T13:00:00Z")
      assert.same(times, jobs.seen(server, "due"))
      t.assert_waited(0, server.requests[#times].at - t.time(times[#times]))
      assert.equal(policy ~= "all", log:find "missed 2026%-06%-10T13:00:00Z to" ~= nil)
    end)
  end

  it(
    "with catch_up: all runs the times that fall due during the backlog, and skips overlaps after it",
    function()
      local project, server = jobs.project("a: {script: job.lua, every: 10m, catch_up: all}", {
        handler = { hang = true },
        timeout = "1h",
      })
      local function format_time(minute)
        return t.iso(t.time "2026-06-10T12:00:00Z" + minute * 60)
      end
      jobs.sleep_until(project, format_time(25))
      local scheduler = project:start { "schedule", "--until", format_time(85) }
      -- The minute until which each run lasts. Runs 1 and 2 are for missed times, 3 and 4 start late, 5 is on time.
      for index, minute in ipairs { false, 30, 40, false, 60, false, false } do
        local request = server:wait_for(index)
        if minute then
          project.clock:skip_to(t.time(format_time(minute)) + 1)
          local log_length = #scheduler.stderr
          scheduler:signal "sighup"
          t.wait_for(function()
            return scheduler.stderr:find("reloaded", log_length, true)
          end)
        end
        request:answer(ok())
      end
      local expected = {}
      for index, minute in ipairs { 10, 20, 30, 40, 50, 70, 80 } do
        expected[index] = format_time(minute)
      end
      t.assert_contains("skipped " .. format_time(60), scheduler:ok().stderr)
      assert.same(expected, jobs.seen(server, "due"))
    end
  )

  it("catches up on a year of seconds at once", function()
    local project, server = jobs.project "a: {script: job.lua, every: 1s, overlap: queue}"
    jobs.sleep_until(project, "2027-06-10T12:00:00Z")
    local before = #server.requests
    project:run("schedule --until 2027-06-10T12:00:00Z"):ok()
    assert.same({ "2027-06-10T12:00:00Z" }, { table.unpack(jobs.seen(server, "due"), before + 1) })
  end)

  it("runs nothing twice when the clock is set back, and is not stuck after a wrong year", function()
    local project, server = jobs.project "a: {script: job.lua, cron: 0 13 * * *, catch_up: none}"
    jobs.run_until(project, "2026-06-10T14:00:00Z")
    for _, time in ipairs { "2026-06-10T12:30:00Z", "2026-06-10T01:00:00Z" } do
      project.clock:set(time)
      jobs.run_until(project, "2026-06-10T14:00:00Z")
    end
    project.clock:set "2036-01-01T00:00:00Z"
    project:run("schedule --once"):ok()
    project.clock:set "2026-06-11T12:00:00Z"
    jobs.run_until(project, "2026-06-11T14:00:00Z")
    assert.same({ "2026-06-10T13:00:00Z", "2026-06-11T13:00:00Z" }, jobs.seen(server, "due"))
  end)

  it("with --once runs what is due, once", function()
    local project, server =
      jobs.project "a: {script: job.lua, cron: 0 12 * * *}\nb: {script: job.lua, cron: 1 12 * * *}"
    project:run("schedule --once"):ok()
    project:run("schedule --once"):ok()
    assert.same({ "2026-06-10T12:00:00Z" }, jobs.seen(server, "due"))
    local listed = project:run("jobs --json"):json()
    t.assert_fields({ state = "done", scheduled_at = "2026-06-10T12:00:00Z" }, listed[1].last)
    assert.is_nil(listed[2].last)
  end)

  for overlap, minutes in pairs { skip = { 1, 3, 4 }, queue = { 1, 2, 3, 4 } } do
    it("with overlap: " .. overlap .. " deals with times that pass during a run", function()
      local project, server = jobs.project("a: {script: job.lua, every: 1m, overlap: " .. overlap .. "}", {
        handler = function(request)
          return request.number == 1 and { hang = true } or ok()
        end,
      })
      local scheduler = project:start "schedule --until 2026-06-10T12:04:30Z"
      t.wait_for(function()
        return server.requests[1]
      end)
      -- Less than the call's timeout.
      project.clock:skip_to "2026-06-10T12:02:01Z"
      scheduler:signal("sighup"):wait_for "reloaded"
      server.requests[1]:answer(ok())
      scheduler:ok()
      local expected = {}
      for i, minute in ipairs(minutes) do
        expected[i] = ("2026-06-10T12:0%d:00Z"):format(minute)
      end
      assert.same(expected, jobs.seen(server, "due"))
    end)
  end

  it("retries from the journal, with a growing delay", function()
    local project, server = jobs.project("a: {script: a.lua, cron: 0 13 * * *, retries: 2}", {
      scripts = { ["a.lua"] = "report 'one' report 'two'" },
      handler = failing("two", 2),
    })
    jobs.run_until(project, "2026-06-10T13:00:10Z")
    assert.same({ "one", "two", "two", "two" }, jobs.seen(server, "step"))
    t.assert_waited(30, server:gaps()[2])
    t.assert_waited(60, server:gaps()[3])
    t.assert_fields({ state = "done", sittings = 3 }, jobs.history(project, "a")[1])
  end)

  it("runs a job once all that it is after have succeeded", function()
    local project, server = jobs.project(
      [[
      a: {script: job.lua, params: {job: a}, cron: 0 13 * * *}
      b: {script: b.lua, params: {job: b}, cron: 0 14 * * *}
      c: {script: job.lua, params: {job: c}, after: [a, b]}
      d: {script: job.lua, params: {job: d}, after: c}]],
      { scripts = { ["b.lua"] = "report 'b'" }, handler = failing("b", 1) }
    )
    jobs.run_until(project, "2026-06-12")
    assert.same({ "a", "b", "a", "b", "c", "d" }, jobs.seen(server, "job"))
    assert.same({ "2026-06-11T14:00:00Z" }, jobs.seen(server, "due", "d"))
  end)

  it("alerts once the retries are spent, and keeps the webhook secret", function()
    local project, server = jobs.project(
      [[
      a:
        script: a.lua
        cron: 0 13 * * *
        retries: 1
        output: a.txt
        on_failure: {webhook: "${ALERT}", script: alert.lua}]],
      {
        scripts = {
          ["a.lua"] = "error('no <data>', 0)",
          ["alert.lua"] = "report(ration.params.failure.message)",
        },
      }
    )
    local hook =
      project:serve { { status = 404 }, { body = "ok", headers = { ["Content-Type"] = "text/plain" } } }
    project.env.ALERT = hook.url .. "/hooks/T0K3N-of-the-hook"
    project:write("a.txt", "yesterday")
    local log = jobs.run_until(project, "2026-06-10T14:00:00Z").stderr
    assert.equal(2, #hook.requests)
    t.assert_fields({
      job = "a",
      run = 1,
      code = "script_failed",
      scheduled_at = "2026-06-10T13:00:00Z",
      text = "Ration: the job a failed in run 1: no [data]",
    }, hook.requests[2].json)
    assert.same({ "no <data>" }, jobs.seen(server, "step"))
    assert.equal("yesterday", project:read "a.txt")
    t.assert_lacks("T0K3N", log .. project:run("jobs log a"):ok().stdout .. project:stored())
  end)

  it("shares due times, parked runs and state between copies of a named project", function()
    local project, server = jobs.project("a: {script: a.lua, cron: 0 12 * * *, output: count.txt}", {
      top = "project: desk",
      limits = "hour: {max: 1, per: hour}",
      scripts = { ["a.lua"] = "report 'one' report 'two' ration.state.count = 7 return 'done'" },
    })
    project:write("copy/ration.yaml", project:read "ration.yaml")
    project:write("copy/a.lua", project:read "a.lua")
    project:run("schedule --once"):ok()
    project:run({ "schedule", "--until", "2026-06-10T14:00Z", cwd = "copy" }):ok()
    assert.same({ "one", "two" }, jobs.seen(server, "step"))
    assert.equal("done", project:read "copy/count.txt")
    project:write("copy/state.lua", "return require('ration').state.count")
    assert.equal(7, project:run({ "state.lua", cwd = "copy" }):json())
  end)

  it("prunes the runs that it has given up, with their logs", function()
    local project = jobs.project(
      "a: {script: a.lua, every: 1d}",
      { scripts = { ["a.lua"] = "error 'no'" }, top = "keep: {runs: 1d}" }
    )
    jobs.run_until(project, "2026-06-15T01:00:00Z")
    assert.is_true(#jobs.history(project, "a") < 5)
    t.assert_contains("no log of run 1", project:run("jobs log 1"):exits(1).stderr)
  end)
end)

describe("ration jobs run", function()
  it("runs a job in the foreground, and gives its status", function()
    local project, server = jobs.project(
      [[
      a: {script: a.lua, every: 1d, retries: 3, params: {n: 2}}
      b: {script: job.lua, after: a}]],
      { scripts = { ["a.lua"] = "report 'a' return ration.params.n" }, handler = failing("a", 1) }
    )
    t.assert_contains("HTTP 503", project:run("jobs run a"):exits(1).stderr)
    assert.equal(2, project:run("jobs run a"):json())
    project:run("schedule --once"):ok()
    assert.equal(2, #server.requests)
    assert.same({ "failed", "done" }, t.pluck(jobs.history(project, "a"), "state"))
    t.assert_contains("there is no job `z`", project:run("jobs run z"):exits(2).stderr)
  end)
end)

describe("the jobs of the user's file", function()
  it("run once and keep one state, from whichever folder a scheduler is started", function()
    local project = t.project()
    local script =
      project:write("count.lua", 'local s = require("ration").state s.n = (s.n or 0) + 1 print(s.n)')
    project:user_config(("project: mine\njobs: {a: {script: %s, cron: 0 12 * * *}}"):format(script))
    project:run("schedule --once"):ok()
    project:config "project: another"
    assert.equal("", project:run("schedule --once"):ok().stderr)
    assert.equal("2\n", project:run("jobs run a"):ok().stdout)
    assert.equal(2, #project:run("jobs history a --json --limit 0"):json())
  end)
end)

describe("ration jobs log", function()
  it("fails if the log cannot be written", function()
    local project = jobs.project(
      "a: {script: a.lua, cron: 0 12 * * *}",
      { scripts = { ["a.lua"] = 'for i = 1, 900 do print("this is line", i) end' } }
    )
    project:run("schedule --once"):ok()
    local run = project:run { "jobs", "log", "a", shell = '"$@" >/dev/full' }
    t.assert_contains("No space left", run:exits(1).stderr)
  end)
end)
