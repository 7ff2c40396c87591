local almanac = require "support.almanac"
local jobs = require "support.jobs"
local t = require "support"

local function next_times(settings, from, count)
  local project = jobs.project(("a: {script: job.lua, %s}"):format(settings))
  return project:run({ "jobs", "--next", tostring(count), "--from", from, "--json" }):json()[1].next
end

describe("due times", function()
  for _, zone in ipairs(almanac.ZONES) do
    it("agree with an independent calculation for a year in " .. zone, function()
      local yaml, expected = almanac.jobs(zone)
      local listed =
        jobs.project(yaml):run({ "jobs", "--next", "400", "--from", almanac.FROM, "--json" }):json()
      for _, job in ipairs(listed) do
        assert.is_true(#expected[job.name] > 20)
        assert.same(expected[job.name], almanac.within(job.next, almanac.FROM, almanac.TO), job.schedule)
      end
    end)
  end

  local york = ", zone: America/New_York"
  for _, case in ipairs {
    { "cron: 30 2 * * *" .. york, "2026-03-08", "03-08T07:00:00", "03-09T06:30:00" },
    { "cron: '*/20 2 * * *'" .. york, "2026-03-08", "03-08T07:00:00", "03-09T06:00:00" },
    { "cron: 30 1 * * *" .. york, "2026-11-01", "11-01T05:30:00", "11-02T06:30:00" },
    { "cron: 30 1 * * *" .. york, "2026-11-01T06:10Z", "11-02T06:30:00" },
    { "cron: 30 * * * *" .. york, "2026-11-01 01:00-04:00", "11-01T05:30:00", "11-01T06:30:00" },
    { "cron: 0 0 * * *" .. york, "2026-03-08T12:00:00Z", "03-09T04:00:00" },
    { "cron: 15 2 * * *, zone: Australia/Lord_Howe", "2026-10-03", "10-03T15:30:00", "10-04T15:15:00" },
    { "cron: 0 0 * * *, zone: America/Santiago", "2026-09-06", "09-06T04:00:00", "09-07T03:00:00" },
    { "cron: 0 0 * * sat-sun", "2026-06-10", "06-13T00:00:00", "06-14T00:00:00", "06-20T00:00:00" },
    { "cron: 10-50/20 09 * june Monday", "2026-06-10", "06-15T09:10:00", "06-15T09:30:00", "06-15T09:50:00" },
    { "cron: '@weekly'", "2026-06-10", "06-14T00:00:00" },
    { "cron: 0 17 * * *, calendar: nyse", "2026-07-02", "07-02T21:00:00", "07-06T21:00:00" },
    { "every: 90m", "2026-06-10T00:10Z", "06-10T01:30:00", "06-10T03:00:00" },
    { "every: 1d" .. york, "2026-03-08", "03-08T05:00:00", "03-09T04:00:00" },
    { "every: 12h, calendar: nyse", "2026-07-02T13:00Z", "07-03T00:00:00", "07-06T12:00:00" },
    { "at: Close, calendar: nyse, zone: Asia/Tokyo", "2026-11-26", "11-27T18:00:00", "11-30T21:00:00" },
    { "at: close + 20h, calendar: nyse", "2026-06-13T10:00Z", "06-13T16:00:00", "06-16T16:00:00" },
  } do
    it(("of %s from %s"):format(case[1], case[2]), function()
      local expected = {}
      for i = 3, #case do
        expected[i - 2] = "2026-" .. case[i] .. "Z"
      end
      assert.same(expected, next_times(case[1], case[2], #expected))
    end)
  end

  it("finds a day that comes once in decades", function()
    assert.same(
      { "2088-02-29T00:00:00Z", "2128-02-29T00:00:00Z" },
      next_times("cron: 0 0 29 2 */7", "2070-01-01", 2)
    )
  end)
end)

describe("ration check", function()
  it("names every fault of a job with its line", function()
    local faults = {
      { "cron: 0 0 31 4 *", "can never fire" },
      { "cron: 0 0 * * sat, calendar: nyse", "can never fire" },
      { "cron: 9:30", "five fields" },
      { "cron: 0 24 * * *", "the hour must be from 0 to 23, not `24`" },
      { "cron: '*/90 * * * *'", "`every` takes any interval" },
      { "cron: 0 0 * * fri-mon", "runs backwards" },
      { "cron: '1,,2 * * * *'", "the minute must be" },
      { "cron: '@dayly'", "did you mean `@daily`" },
      { "at: 16:00, calendar: nyse", "such as open-30m" },
      { "at: close+15, calendar: nyse", "such as open-30m" },
      { "at: close", "needs a `calendar`" },
      { "at: close, calendar: nsye", "did you mean `nyse`" },
      { "every: 5m, cron: '@daily'", "only one of" },
      { "retries: 1", "needs one of" },
      { "every: 1h, zone: EST", "unknown time zone" },
      { "every: 1h, overlap: wait", "skip, queue" },
      { "every: 1h, timeuot: 5m", "did you mean `timeout`" },
      { "every: 1h, output: 'a-{day}.csv'", "only {date}" },
      { "every: 1h, reserve: {acme.dya: 1}", "acme has no limit `dya`" },
      { "every: 1h, reserve: {acme.day: 11}", "allows 10, so 11" },
      { "every: 1h, reserve: {acme: 1}", "PROVIDER.LIMIT" },
      { "every: 1h, on_failure: {webhook: '${ALERT}'}", "ALERT is not set" },
      { "after: [nothing]", "there is no job `nothing`" },
    }
    local lines = {}
    for i, fault in ipairs(faults) do
      lines[i] = ("j%d: {script: job.lua, %s}"):format(i, fault[1])
    end
    local project = jobs.project(table.concat(lines, "\n"), { limits = "day: {max: 10, per: day}" })
    local said = project:run("check"):exits(2).stderr
    for i, fault in ipairs(faults) do
      t.assert_contains(fault[2], said:match("ration.yaml:" .. i + 8 .. ": [^\n]*") or said)
    end
    t.assert_contains(#faults .. " problems", said)
  end)

  it("finds cycles, missing scripts and syntax errors", function()
    local project = jobs.project(
      [[
      a: {script: broken.lua, after: c}
      b: {script: gone.lua, after: a}
      c: {script: job.lua, after: [b]}]],
      { scripts = { ["broken.lua"] = "return +" } }
    )
    local said = project:run("check"):exits(2).stderr
    t.assert_contains("cycle: a after c after b after a", said)
    t.assert_contains("gone.lua: No such file", said)
    t.assert_contains("broken.lua:4:", said)
    t.assert_contains("cycle", project:run("schedule"):exits(2).stderr)
  end)

  it("names both lines of a job that is there twice, and merges anchors in order", function()
    local project = jobs.project "daily: {script: job.lua, every: 1d}\ndaily: {script: job.lua, every: 2d}"
    assert.matches("ration.yaml:10: .*daily.* 9", project:run("check"):exits(2).stderr)
    jobs.configure(project, "daily: {<<: [*a, *b], zone: Asia/Tokyo}", {
      top = "x-a: &a {cron: 0 9 * * *, zone: UTC}\nx-b: &b {cron: 0 8 * * *, script: job.lua}",
    })
    assert.same({ "2026-06-11T00:00:00Z" }, project:run("jobs --json"):json()[1].next)
  end)

  it("accepts the example project", function()
    local env = { EDGAR_USER_AGENT = "A a@example.com" }
    t.assert_contains(
      "2 jobs",
      t.project():run({ "check", cwd = t.root .. "/scripts", env = env }):ok().stdout
    )
  end)
end)
