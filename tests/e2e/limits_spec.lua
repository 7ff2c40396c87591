-- What a call is charged: distinct values, credits, concurrency, only, across, cost and free.
local t = require "support"

describe("a limit on distinct values", function()
  local settings = [[
    limits: {days: {max: 2, within: 1h, distinct: day, only: [profile]}}
    operations: {profile: {get: /profile}}
  ]]

  it("passes a value that is held, even when full", function()
    local project, server = t.acme(settings)
    local raised = project:error_of [[
      for n, day in ipairs { "mon", "tue", "mon", "tue", "wed" } do acme.profile { day = day, n = n } end
    ]]
    t.assert_fields({ code = "rate_limited", limit = "days" }, raised)
    assert.equal(4, server:count())
    assert.equal(2, project:quota().days.used)
  end)

  it("holds a value's place from its last use", function()
    local project, server = t.acme(settings)
    local script = [[
      acme.profile { day = "mon" }
      ration.sleep(600)
      acme.profile { day = "tue" }
      ration.sleep(600)
      acme.profile { day = "mon", again = true }
      acme.profile { day = "wed" }
    ]]
    project:eval(script, "--wait 2h")
    t.assert_waited(3600, server.requests[4].at - server.requests[2].at)
  end)

  it("lets a held value past one that waits", function()
    local project, server = t.acme(settings)
    local script = [[
      acme.profile { day = "mon" }
      acme.profile { day = "tue" }
      ration.map({ "wed", "mon" }, function(day) return acme.profile { day = day, again = true } end)
    ]]
    project:eval(script, "--wait 2h")
    assert.same({ "mon", "tue", "mon", "wed" }, t.pluck(t.pluck(server.requests, "query"), "day"))
  end)

  it("counts this machine once", function()
    local project = t.acme [[
      limits: {machines: {max: 1, per: day, distinct: "@machine"}}
      operations: {quote: {get: /quote}}
    ]]
    project:eval "acme.quote { n = 1 }"
    project:eval "acme.quote { n = 2 }"
    assert.equal(1, project:quota().machines.used)
  end)
end)

describe("credits", function()
  local settings = [[
    limits: {credits: {credits: 25, only: [backtest, scan]}}
    operations:
      backtest: {post: /backtest, cost: {credits: 10}, refund: failure}
      scan: {post: /scan, cost: {credits: 10}}
  ]]

  it("stop a call that costs more than is left, and never reset", function()
    local project, server = t.acme(settings)
    project:eval "acme.backtest { n = 1 }; acme.backtest { n = 2 }"
    project.clock:skip(400 * 86400)
    local raised = project:error_of "acme.backtest { n = 3 }"
    t.assert_fields({ code = "out_of_credits", limit = "credits", retryable = false }, raised)
    assert.equal(2, server:count())
    assert.equal(5, project:quota().credits.left)
    assert.is_nil(project:quota().credits.resets_at)
  end)

  it("come back after a failure only where the operation says so", function()
    local project = t.acme(settings, { status = 422 })
    project:error_of "acme.backtest {}"
    assert.equal(25, project:quota().credits.left)
    assert.is_true(project:error_of("acme.scan {}").charged)
    assert.equal(15, project:quota().credits.left)
  end)

  it("stay spent when the outcome is unknown", function()
    local project, server = t.acme(settings, { drop = true })
    t.assert_fields({ code = "outcome_unknown", charged = true }, project:error_of "acme.backtest {}")
    assert.equal(1, server:count())
    assert.equal(15, project:quota().credits.left)
  end)
end)

describe("a limit on concurrency", function()
  it("keeps that many calls in flight, and no more", function()
    local project, server = t.acme("limits: {lanes: {concurrent: 2}}\noperations: {job: {get: /job}}")
    server.handler = { hang = true }
    local run = project:start_script "ration.map({ 1, 2, 3, 4 }, function(n) return acme.job { n = n } end)"
    for number = 1, 4 do
      server:wait_for(math.min(number + 1, 4))
      t.sleep(0.03)
      server.requests[number]:answer "{}"
    end
    run:ok()
    assert.equal(2, server.most_open)
    assert.equal(0, project:quota().lanes.used)
  end)

  it("gets its slot back from a call that fails or is cancelled", function()
    local project = t.acme(
      "limits: {lanes: {concurrent: 1}}\noperations: {job: {get: /job}}",
      { { status = 404 }, { hang = true }, "3" }
    )
    assert.equal(
      3,
      project:eval [[
      assert(not pcall(acme.job, { n = 1 }))
      assert(not pcall(ration.with_timeout, 0.5, function() return acme.job { n = 2 } end))
      return acme.job { n = 3 }
    ]]
    )
  end)
end)

describe("the cost of a call", function()
  local settings = [[
    limits:
      day: {max: 100, per: day}
      estimates: {max: 1, per: day, only: [estimates], code: daily_allowance_used}
    operations:
      quote: {get: /quote}
      bulk: {get: /bulk, cost: 40}
      usage: {get: /usage, cost: 0}
      estimates: {get: /estimates}
  ]]

  it("goes to a limit with `only` from the operations that it names", function()
    local project, server = t.acme(settings)
    local raised = project:error_of "acme.estimates { n = 1 }; acme.estimates { n = 2 }"
    t.assert_fields({ code = "daily_allowance_used", limit = "estimates", retryable = false }, raised)
    project:eval "acme.quote {}"
    assert.equal(1, server:count "/estimates")
    assert.equal(2, project:quota().day.used)
  end)

  it("must fit whole", function()
    local project, server = t.acme(settings)
    project:script("for n = 1, 3 do acme.bulk { n = n } end"):exits(75)
    project:eval "acme.quote {}"
    assert.equal(2, server:count "/bulk")
    assert.equal(81, project:quota().day.used)
  end)

  it("can be nothing, so that the call passes a spent limit", function()
    local project, server = t.acme(settings)
    project:run("quota set acme day --left 0"):ok()
    project:eval("acme.usage {}", "--max-calls 0")
    assert.equal(1, server:count())
    assert.equal(100, project:quota().day.used)
  end)
end)

describe("a free reply", function()
  local settings = [[
    free: [304, 400]
    timeout: 1h
    limits: {hour: {max: 2, per: hour}}
    operations: {quote: {get: /quote}}
  ]]

  it("costs nothing in the end", function()
    local project, server = t.acme(settings, { "{}", { status = 304 } })
    project:eval "for n = 1, 11 do pcall(acme.quote, { n = n }) end"
    assert.equal(11, server:count())
    assert.equal(1, project:quota().hour.used)
  end)

  it("is reserved until it arrives", function()
    local project, server = t.acme(settings, { hang = true })
    local run = project:start_script "return select(2, pcall(acme.quote, {})).charged"
    local request = server:wait_for(1)
    assert.equal(1, project:quota().hour.used)
    request:answer { status = 400 }
    assert.is_false(run:json())
    assert.equal(0, project:quota().hour.used)
  end)

  it("is refunded to the window that was charged, not the current one", function()
    local project, server = t.acme(settings, { { hang = true }, "{}" }, { at = "2026-06-10T12:59:00Z" })
    local slow = project:start_script "pcall(acme.quote, { n = 1 })"
    server:wait_for(1)
    project.clock:skip_to "2026-06-10T13:00:10Z"
    project:eval "acme.quote { n = 2 }"
    server.requests[1]:answer { status = 400 }
    slow:ok()
    assert.equal(1, project:quota().hour.used)
  end)
end)

describe("a counter", function()
  it("is kept for each account, unless it runs across them", function()
    local project, server = t.acme [[
      account: ${ACCOUNT}
      limits: {own: {max: 2, per: day}, members: {max: 3, per: day, across: accounts}}
      operations: {quote: {get: /quote}}
    ]]
    local script = "for n = 1, 5 do acme.quote { n = n } end"
    assert.equal("own", project:error_of(script, { env = { ACCOUNT = "ann" } }).limit)
    assert.equal("members", project:error_of(script, { env = { ACCOUNT = "bob" } }).limit)
    assert.equal(3, server:count())
  end)

  it("covers all of a provider's hosts", function()
    local project = t.project()
    local main, files = project:serve(), project:serve()
    project:provider [[
      hosts: {files: $URL2}
      limits: {day: {max: 10, per: day}}
      operations: {quote: {get: /quote}, file: {get: /file, host: files}}
    ]]
    project:eval "acme.quote {}; acme.file {}"
    assert.same({ 1, 1, 2 }, { main:count(), files:count(), project:quota().day.used })
  end)

  it("is shared by a user's projects, but not by another URL under the same name", function()
    local project = t.acme "limits: {day: {max: 1, per: day}}\noperations: {quote: {get: /quote}}"
    project:serve()
    project:write("twin/ration.yaml", project:read "ration.yaml")
    project:write("other/ration.yaml", (project:read("ration.yaml"):gsub("url: %S+", "url: $URL2")))
    project:run("call acme quote"):ok()
    project:run({ "call", "acme", "quote", cwd = "twin" }):exits(75)
    project:run({ "call", "acme", "quote", cwd = "other" }):ok()
  end)
end)
