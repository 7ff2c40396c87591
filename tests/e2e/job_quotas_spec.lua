-- Parking and reserves. The simulated clock starts on 2026-06-10 at 12:00.
local jobs = require "support.jobs"
local t = require "support"

local DAY = "day: {max: 10, per: day}"
local SPEND = "for i = 1, %d do acme.quote { n = i, due = date.now(), job = ration.params.job } end"

local function spend(project, count)
  return project:script(("for i = 1, %d do acme.quote { n = i } end"):format(count))
end

describe("a job at a limit", function()
  it("finishes 500 tickers over two days and a restart, paying for each once", function()
    local project, server =
      jobs.project("screen: {script: screen.lua, cron: 0 13 10 6 *, output: 'out/{date}.csv'}", {
        limits = "minute: {max: 20, per: minute}, day: {max: 300, per: day}",
        handler = t.strict({ { max = 20, per = 60 }, { max = 300, per = 86400 } }, function(request)
          return { json = { ticker = request.query.ticker } }
        end),
        scripts = {
          ["screen.lua"] = [[
          local tickers = {}
          for i = 1, 500 do tickers[i] = "T" .. i end
          return ration.map(tickers, function(ticker) return acme.quote { ticker = ticker } end)]],
        },
      })
    jobs.run_until(project, "2026-06-10T20:00:00Z")
    assert.equal(300, #server.requests)
    assert.is_nil(project:read "out/2026-06-10.csv")
    t.assert_fields(
      { state = "parked", resumes_at = "2026-06-11T00:00:00Z" },
      jobs.history(project, "screen")[1]
    )

    jobs.run_until(project, "2026-06-12")
    local paid = {}
    for _, request in ipairs(server.requests) do
      assert.equal(200, request.status)
      assert.is_nil(paid[request.query.ticker])
      paid[request.query.ticker] = true
    end
    assert.equal(500, #server.requests)
    t.assert_waited(0, server.requests[301].at - t.time "2026-06-11T00:00:00Z")
    assert.equal(500, select(2, project:read("out/2026-06-10.csv"):gsub("T%d+", "")))
    assert.same({ "done" }, t.pluck(jobs.history(project, "screen"), "state"))
  end)

  it("goes on early when the limit is corrected", function()
    local project, server = jobs.project(
      "a: {script: a.lua, cron: 0 12 * * *}",
      { limits = DAY, scripts = { ["a.lua"] = SPEND:format(12) } }
    )
    project:run("schedule --once"):ok()
    project:run("schedule --once"):ok()
    assert.equal(10, #server.requests)
    project:run("quota set acme day --left 5"):ok()
    project:run("schedule --once"):ok()
    assert.equal(12, #server.requests)
  end)

  it("keeps its zone's date when it is caught up, resumed and replayed, and hands it on", function()
    local project = jobs.project(
      [=[
      a: {script: a.lua, cron: 0 21 10 6 *, zone: America/New_York, output: 'a-{date}.txt'}
      b: {script: b.lua, after: a, output: 'b-{date}.txt'}]=],
      {
        limits = DAY,
        scripts = {
          ["a.lua"] = SPEND:format(12) .. " return date.today()",
          ["b.lua"] = "return date.today()",
        },
      }
    )
    jobs.sleep_until(project, "2026-06-12T12:00:00Z")
    jobs.run_until(project, "2026-06-13T01:00:00Z")
    assert.equal(2, jobs.history(project, "a")[1].sittings)
    assert.matches("^2026%-06%-10%s*$", project:read "a-2026-06-10.txt")
    assert.matches("^2026%-06%-10%s*$", project:read "b-2026-06-10.txt")
    assert.equal("2026-06-10", project:run("replay 1 --format json"):json())
    t.assert_contains("--zone takes", project:run("run b.lua --zone Mars/Base"):exits(2).stderr)
  end)

  it("is given up once the job is gone, and can be resumed by hand", function()
    local project, server = jobs.project(
      "a: {script: a.lua, cron: 0 12 * * *}",
      { limits = DAY, scripts = { ["a.lua"] = SPEND:format(12) } }
    )
    project:run("schedule --once"):ok()
    jobs.configure(project, "b: {script: job.lua, cron: 0 0 1 1 *}", { limits = DAY })
    assert.not_matches("given up", project:run("schedule --once"):ok().stderr)
    t.assert_contains("run 1 is given up", jobs.run_until(project, "2026-06-11T01:00:00Z").stderr)
    assert.equal("failed", project:run("runs --json"):json()[1].state)
    project:run("resume 1"):ok()
    assert.equal(12, #server.requests)
  end)

  it("gets what it shares with other jobs through anchors", function()
    local project, server = jobs.project [=[
      a: &base {script: job.lua, cron: 0 0 1 1 *, params: {job: "0700"}}
      b: {<<: *base, cron: 0 12 * * *, zone: null}]=]
    project:run("schedule --once"):ok()
    assert.same({ "0700" }, jobs.seen(server, "job"))
  end)

  it("fails where waiting will not help", function()
    local project = jobs.project(
      "a: {script: a.lua, cron: 0 12 * * *}",
      { limits = "credits: {credits: 1}", scripts = { ["a.lua"] = SPEND:format(2) } }
    )
    t.assert_contains("run 1 failed", project:run("schedule --once"):ok().stderr)
    t.assert_fields({ state = "failed" }, project:run("jobs --json"):json()[1].last)
    assert.equal(0, project:run("jobs --json"):json()[1].open)
  end)

  it("tries a run that is out of credits again, as it does any failure", function()
    local project = jobs.project(
      "a: {script: a.lua, cron: 0 12 * * *, retries: 1}",
      { limits = "credits: {credits: 1}", scripts = { ["a.lua"] = SPEND:format(2) } }
    )
    project:run("schedule --once"):ok()
    t.assert_fields({ state = "failed", sittings = 2 }, jobs.history(project, "a")[1])
  end)

  it("names the key that would let it wait, where a person at the shell is told the option", function()
    local project = jobs.project(
      "a: {script: a.lua, cron: 0 12 * * *}",
      { limits = DAY, scripts = { ["a.lua"] = SPEND:format(11) } }
    )
    t.assert_contains("later than `wait` (2 min) allows", project:run("jobs run a"):exits(75).stderr)
    t.assert_contains("later than --wait (2 min) allows", project:run("resume"):exits(75).stderr)
  end)
end)

describe("a reserve", function()
  local function reserving(yaml, limits)
    local project, server = jobs.project(
      yaml,
      { limits = limits or DAY, scripts = { ["a.lua"] = SPEND:format(4), ["idle.lua"] = "" } }
    )
    project:run("schedule --once"):ok()
    return project, server
  end

  it("holds calls back from other scripts until the job has run", function()
    local project, server = reserving "close: {script: a.lua, cron: 0 16 * * *, reserve: {acme.day: 6}}"
    t.assert_fields({ left = 10, reserved = 6, reserved_for = "close" }, project:quota().day)
    assert.matches("reserved.*close", project:run("quota acme"):ok().stdout)
    t.assert_contains("reserved for the job close", spend(project, 5):exits(75).stderr)
    assert.equal(4, #server.requests)
    t.assert_contains("reserved", project:run("call acme quote"):exits(75).stderr)

    jobs.run_until(project, "2026-06-10T17:00:00Z")
    assert.equal("done", jobs.history(project, "close")[1].state)
    t.assert_fields({ left = 2 }, project:quota().day)
    assert.is_nil(project:quota().day.reserved)
    spend(project, 2):ok()
    project.clock:skip_to "2026-06-11T01:00:00Z"
    assert.equal(6, project:quota().day.reserved)
  end)

  it("holds nothing in a window where the job is not due, nor once it is gone", function()
    local project = reserving "a: {script: a.lua, cron: 0 16 * * fri, reserve: {acme.day: 6}}"
    spend(project, 10):ok()
    project.clock:skip_to "2026-06-12T01:00:00Z"
    assert.equal(6, project:quota().day.reserved)
    jobs.configure(project, "b: {script: a.lua, cron: 0 16 * * fri}", { limits = DAY })
    project:run("schedule --once"):ok()
    assert.is_nil(project:quota().day.reserved)
  end)

  it("lapses if no scheduler comes back", function()
    local project = reserving "a: {script: a.lua, cron: 0 16 * * *, reserve: {acme.day: 10}}"
    spend(project, 1):exits(75)
    project.clock:skip_to "2026-06-11T01:00:00Z"
    spend(project, 10):ok()
  end)

  it("covers a rolling window from its length before the job", function()
    local project =
      reserving("a: {script: a.lua, cron: 0 16 * * *, reserve: {acme.hour: 4}}", "hour: {max: 5, within: 1h}")
    spend(project, 5):ok()
    project.clock:skip_to "2026-06-10T15:01:00Z"
    spend(project, 2):exits(75)
    assert.equal(1, project:quota().hour.used)
  end)

  it("parks another job, which goes on with what the first has left", function()
    local project, server = reserving [[
      a: {script: a.lua, params: {job: a}, cron: 0 13 * * *}
      b: {script: idle.lua, cron: 0 16 * * *}
      c: {script: a.lua, params: {job: c}, after: b, reserve: {acme.day: 8}}]]
    jobs.run_until(project, "2026-06-10T17:00:00Z")
    assert.same({ "a", "a", "c", "c", "c", "c", "a", "a" }, jobs.seen(server, "job"))
  end)

  it("lets jobs through when too little is left for both of theirs", function()
    local project, server = reserving [[
      a: {script: a.lua, cron: 0 13 * * *, reserve: {acme.day: 9}}
      b: {script: a.lua, cron: 0 14 * * *, reserve: {acme.day: 9}}]]
    jobs.run_until(project, "2026-06-10T15:00:00Z")
    assert.equal(8, #server.requests)
  end)
end)
