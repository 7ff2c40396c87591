-- `ration quota`, and the options that bound a run: --wait and --max-calls.
local t = require "support"

local SETTINGS = [[
  limits:
    minute: {max: 3, per: minute}
    day: {max: 100, per: day}
  operations: {quote: {get: /quote}}
]]

local function calls(count)
  return ("for n = 1, %d do acme.quote { n = n } end"):format(count)
end

describe("ration quota", function()
  it("gives each limit as JSON, and calls nobody", function()
    local project, server = t.acme(SETTINGS)
    project:eval(calls(2))
    local rows = project:run("quota acme --json"):json()
    assert.same({ "minute", "day" }, t.pluck(rows, "limit"))
    t.assert_fields(
      { provider = "acme", max = 3, used = 2, left = 1, resets_at = "2026-06-10T12:01:00Z" },
      rows[1]
    )
    t.assert_fields(
      { provider = "acme", max = 100, used = 2, left = 98, resets_at = "2026-06-11T00:00:00Z" },
      rows[2]
    )
    assert.equal(2, server:count())
  end)

  it("shows every provider on a terminal, with no key set", function()
    local project = t.acme(SETTINGS .. '  auth: {bearer: "${ACME_KEY}"}')
    assert.matches("acme%s+day[^\n]*100", project:run({ "quota", terminal = true }):ok().stdout)
  end)

  it("is corrected by `set`, until the window ends", function()
    local project, server = t.acme(SETTINGS)
    project:run("quota set acme day --left 2"):ok()
    project:script(calls(3)):exits(75)
    assert.equal(2, server:count())
    project:run("quota set acme day --left 50"):ok()
    assert.equal(50, project:quota().day.left)
    project.clock:skip(86400)
    assert.equal(100, project:quota().day.left)
  end)

  for _, limit in ipairs { "{max: 10, within: 1h}", "{credits: 10}" } do
    it("is corrected both ways for " .. limit, function()
      local project = t.acme("limits: {cap: " .. limit .. "}\noperations: {quote: {get: /quote}}")
      project:eval(calls(5))
      for _, left in ipairs { 1, 8 } do
        project:run("quota set acme cap --left " .. left):ok()
        assert.equal(left, project:quota().cap.left)
      end
    end)
  end

  for command, named in pairs {
    ["quota acne"] = "acne",
    ["quota unpause acne"] = "acne",
    ["quota set acme week --left 1"] = "week",
    ["quota set acme day"] = "--left",
    ["quota set acme day --left -1"] = "--left",
  } do
    it("refuses `" .. command .. "`", function()
      local project = t.acme(SETTINGS)
      t.assert_contains(named, project:run(command):exits(2).stderr)
      assert.equal(100, project:quota().day.left)
    end)
  end

  it("reads the store that RATION_STORE names", function()
    local project = t.acme(SETTINGS)
    project:eval(calls(1))
    project.env.RATION_STORE = project:path "other.db"
    assert.equal(0, project:quota().day.used)
  end)
end)

describe("a store that cannot be used", function()
  it("stops calls, rather than letting them go uncounted", function()
    local project, server = t.acme(SETTINGS, nil, { env = { RATION_STORE = false } })
    local junk = ("not a database\n"):rep(100)
    project:write(project.store, junk)
    local run = project:script(calls(1))
    assert.not_equal(0, run.status)
    t.assert_contains("ration.db", run.stderr)
    assert.same({ 0, junk }, { server:count(), project:read(project.store) })
  end)
end)

describe("--wait", function()
  it("fails at once, with status 75, when a limit opens later", function()
    local project, server = t.acme(SETTINGS)
    local run = project:script(calls(4), "--wait 10s"):exits(75)
    t.assert_contains("minute", run.stderr)
    assert.same({ 3, 0 }, { server:count(), project.clock:skipped() })
  end)

  it("tells a script that catches the error when to come back", function()
    local project = t.acme(SETTINGS)
    local raised = project:error_of(calls(4), "--wait 0s")
    t.assert_fields({ code = "rate_limited", limit = "minute", provider = "acme", retryable = true }, raised)
    t.assert_between(45, 61, raised.retry_after)
  end)

  for span, status in pairs { ["110s"] = 0, ["140s"] = 75 } do
    it(("is two minutes by default, so a window of %s gives status %d"):format(span, status), function()
      local project =
        t.acme("limits: {cap: {max: 1, within: " .. span .. "}}\noperations: {quote: {get: /quote}}")
      project:script(calls(2)):exits(status)
    end)
  end

  it("does not count time queued behind other calls", function()
    local project, server = t.acme(SETTINGS, t.strict { max = 3, per = 60 })
    project:eval [[
      local numbers = {}
      for n = 1, 30 do numbers[n] = n end
      ration.map(numbers, function(n) return acme.quote { n = n } end, { concurrency = 30 })
    ]]
    assert.equal(30, server:count())
  end)
end)

describe("--max-calls", function()
  it("caps a concurrent run exactly", function()
    local project, server = t.acme "operations: {quote: {get: /quote}}"
    local script = "ration.map({ 1, 2, 3, 4, 5, 6, 7, 8 }, function(n) return acme.quote { n = n } end)"
    t.assert_contains("budget_exceeded", project:script(script, "--max-calls 3"):exits(75).stderr)
    assert.equal(3, server:count())
  end)

  it("counts retries", function()
    local project, server = t.acme(SETTINGS, { status = 500 })
    project:error_of(calls(1), "--max-calls 2")
    assert.same({ 2, 2 }, { server:count(), project:quota().day.used })
  end)
end)
