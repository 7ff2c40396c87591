-- Which runs `ration quota` names, and how the calls of a run are counted.
local Dashboard = require "support.dashboard"
local t = require "support"
local tablex = require "pl.tablex"

local function amounts(row)
  local by_run = {}
  for _, spender in ipairs(row.spent_by) do
    by_run[spender.run] = spender.amount
  end
  return by_run
end

local function totals(project, id)
  local run = project:run({ "show", tostring(id), "--json" }):json()
  return { run.answered, run.failed, run.sent, run.cached }
end

local function last_day(dashboard)
  local series, sums = dashboard:json("/overview.json").spending.providers[1], {}
  for index, kind in ipairs { "sent", "cached", "failed" } do
    sums[index] = tablex.reduce("+", series[kind])
  end
  return sums
end

describe("ration quota", function()
  it("names the run that opened a distinct value, or that last kept it in a rolling window", function()
    local project = t.acme [[
      limits:
        day: {max: 9, per: day, distinct: n}
        hour: {max: 9, within: 1h, distinct: n}
      operations: {quote: {get: /quote}}
    ]]
    project:eval "for _, n in ipairs { 1, 2, 3, 1 } do acme.quote { n = n } end"
    project.clock:skip(1800)
    project:eval "for n = 3, 4 do acme.quote { n = n } end"
    local quota = project:quota()
    assert.same({ { 3, 1 }, { 2, 2 } }, { amounts(quota.day), amounts(quota.hour) })
    t.assert_contains("run 2: 1, run 1: 3", project:run("quota acme"):ok().stdout)
    project.clock:skip(1900)
    assert.same({ [2] = 2 }, amounts(project:quota().hour))

    local own = project.env.RATION_STORE or "local"
    project.env.RATION_STORE = "other.db"
    project:eval "return 1"
    project:run({ "store", "copy", own, "other.db" }):ok()
    assert.same({ [2] = 3, [3] = 1 }, amounts(project:quota().day))
  end)

  it("names the runs whose calls and remote jobs hold the places of a concurrent limit", function()
    local project, server = t.acme(
      [[
      limits: {turns: {concurrent: 4, only: [submit]}}
      remote_jobs: {idea: {start: submit, id: id, poll: status, argument: id, state: state, done: over, at_most: 1h}}
      operations: {submit: {post: /jobs}, status: {get: "/jobs/{id}"}}
      ]],
      { { json = { id = 1 } }, { hang = true } },
      { real_clock = true }
    )
    project:eval "acme.submit {}"
    local run = project:start_script "ration.map({ 1, 2 }, function(n) acme.submit { n = n } end)"
    server:wait_for(3)
    assert.same({ 1, 2 }, amounts(project:quota().turns))
    run:kill()
    assert.same({ 1, 2 }, amounts(project:quota().turns))
  end)
end)

describe("the counts of a long run", function()
  it("are exact over sittings, costs and the edge of a rolling window", function()
    local project = t.acme(
      [[
      limits: {hour: {max: 999, within: 1h}, credits: {credits: 999, only: [report]}}
      retry: {tries: 1}
      operations: {quote: {get: /quote, cache: 1d}, report: {get: /report, cost: {credits: 3}}, down: {get: /down}}
      ]],
      { ["/down"] = { { status = 500 }, "1" }, ["*"] = "1" }
    )
    local dashboard, began = Dashboard.start(project), project.clock:now()
    local source = [[
      for n = 1, 20 do acme.quote { n = n }; acme.report { n = n } end
      acme.quote { n = 1 }
      ration.sleep(600)
      for n = 21, 30 do acme.report { n = n } end
      acme.down {}
      for n = 31, 35 do acme.report { n = n } end]]
    project:script(source):exits(1)
    assert.same({ { 51, 1, 51, 1 }, { 51, 1, 1 } }, { totals(project, 1), last_day(dashboard) })
    project:run("resume"):ok()
    assert.same({ 57, 0, 57, 1 }, totals(project, 1))
    assert.same({ { 57, 1, 1 }, { 57, 1, 1 } }, { last_day(dashboard), last_day(Dashboard.start(project)) })
    assert.same({ { 57 }, { 105 } }, { amounts(project:quota().hour), amounts(project:quota().credits) })

    -- These five are in no journal, so only the run's own count keeps it from being named for them.
    project.clock:set(began + 3900)
    project:eval("for n = 1, 5 do acme.report {} end", "--no-journal")
    local hour = project:quota().hour
    assert.same({ 22, { 17 } }, { hour.used, amounts(hour) })
  end)
end)

describe("a call that a quota has stopped", function()
  for name, case in pairs {
    ["a daily limit"] = { "limits: {day: {max: 2, per: day}}" },
    ["an allowance"] = { "limits: {day: {max: 2, per: day, code: daily_allowance_used}}" },
    ["a balance"] = { "limits: {credits: {credits: 2}}" },
    ["--max-calls"] = { "", { "--max-calls", "2" } },
    ["the server"] = { "", nil, { "1", "1", { status = 429, headers = { ["Retry-After"] = 7200 } } } },
  } do
    it("has not failed, when it was " .. name, function()
      local project = t.acme(case[1] .. "\noperations: {quote: {get: /quote}}", case[3])
      local source = [[acme.quote { n = 1 }; acme.quote { n = 2 }
        ration.map({ 3, 4, 5 }, function(n) acme.quote { n = n } end)]]
      project:script(source, case[2]):exits(75)
      local run = project:run("show 1 --json"):json()
      assert.same({ 2, 0, true }, { run.answered, run.failed, run.calls[3].stopped })
      local dashboard = Dashboard.start(project)
      assert.equal(0, last_day(dashboard)[3])
      assert.equal(0, tablex.reduce("+", dashboard:json("/run.json?run=1").timeline.failed))
    end)
  end
end)
