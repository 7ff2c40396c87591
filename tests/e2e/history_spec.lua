local jobs = require "support.jobs"
local t = require "support"
local uv = require "luv"

local DAY = 86400

describe("a run's history", function()
  local project

  setup(function()
    project = t.acme(
      [[
      limits:
        burst: {max: 2, within: 30s}
        day: {max: 10, per: day, only: [quote]}
        credits: {credits: 100, only: [test]}
      free: [404]
      operations:
        quote: {get: "/quote/{symbol}", cache: 1h}
        test: {get: /test, cost: {credits: 7}}
      ]],
      { ["/quote/GONE"] = { status = 404 }, ["/test"] = { { status = 500 }, "1" }, ["*"] = "1" }
    )
    local source =
      [[for _, symbol in ipairs { "A", "B", "C", "A", "GONE" } do pcall(acme.quote, { symbol = symbol }) end
      ration.sleep(60)
      acme.test {}
      return ration.params.note]]
    project:script(source, { "-p", "note=\27[2Jx" }):ok()
    project:run("call acme quote symbol=D"):ok()
  end)

  it("lists runs, newest first", function()
    local runs = project:run("runs --json"):json()
    t.assert_fields({ id = 2, command = "call", script = "acme quote", params = { symbol = "D" } }, runs[1])
    t.assert_fields(
      { id = 1, state = "done", exit_status = 0, answered = 5, failed = 1, sent = 6, cached = 1 },
      runs[2]
    )
    assert.equal(1, #project:run("runs --json -n 1"):json())
    assert.same({}, project:run("runs --json --unfinished"):json())
    local listed = project:run("runs"):ok().stdout
    assert.matches("2 +done +2026%-06%-10T12:0", listed)
    t.assert_lacks("\27", listed .. project:run("show 1"):ok().stdout)
  end)

  it("gives each call's source, attempts, cost and waits", function()
    local calls = project:run("show 1 --json"):json().calls
    assert.same({ "network", "network", "network", "cache", "network", "network" }, t.pluck(calls, "source"))
    assert.same({ 1, 1, 1, 0, 1, 2 }, t.pluck(calls, "attempts"))
    local one = { burst = 1, day = 1 }
    assert.same({ one, one, one, {}, {}, { burst = 2, credits = 14 } }, t.pluck(calls, "cost"))
    assert.equal("not_found", calls[5].error.code)
    assert.same({}, calls[1].waits)
    t.assert_fields({ cause = "limit", limit = "burst" }, calls[3].waits[1])
    t.assert_between(25, 35, calls[3].waits[1].seconds)
    t.assert_between(25, 35, calls[3]["end"] - calls[3].start)
    assert.same({ "retry" }, t.pluck(calls[6].waits, "cause"))
    assert.matches(
      "acme.quote symbol=C +network +200 +1 +burst 1, day 1 +[%d.]+ s %(burst limit%)",
      project:run("show 1").stdout
    )
  end)

  it("says which runs spent each limit", function()
    local expected =
      { { run = 2, script = "acme quote", amount = 1 }, { run = 1, script = "script1.lua", amount = 3 } }
    assert.same(expected, project:quota().day.spent_by)
    assert.matches(
      "████░░░░░░ +%S+ +run 2: 1, run 1: 3",
      project:run("quota acme").stdout
    )
    project.clock:skip(DAY)
    assert.same({}, project:quota().day.spent_by)
    assert.equal(14, project:quota().credits.spent_by[1].amount)
  end)

  it("ends a run on a terminal with one line", function()
    local run = project:script("for _ = 1, 2 do acme.quote { symbol = 'E' } end", { terminal = true }):ok()
    t.assert_contains("1 sent, 1 cached, 0 retried, waited 0 s; left: acme day 9 of 10", run.stdout)
  end)

  it("refuses a run that is not there", function()
    t.assert_contains("there is no run 99", project:run("show 99"):exits(2).stderr)
    t.assert_contains('not "first"', project:run("show first"):exits(2).stderr)
  end)
end)

describe("pruning", function()
  local function open(keep)
    local project = t.project()
    local server = project:serve(function(request)
      return { json = { (request.query.n or "0"):rep(200000) } }
    end)
    project:config([[
      keep: ]] .. keep .. [[

      providers:
        acme:
          url: $URL
          limits: {credits: {credits: 100}}
          operations:
            brief: {get: /brief, cache: 1h}
            lasting: {get: /lasting, cache: forever}
    ]])
    project.has_acme = true
    return project, server
  end

  local function ids(project)
    return t.pluck(project:run("runs --json --all"):json(), "id")
  end

  local function size(project)
    project:run("gc"):ok()
    return #project:stored()
  end

  it("goes by age, by itself, and spares what is parked or still fresh", function()
    local project, server = open "{runs: 2d, cache: 2d}"
    project:script("acme.brief { n = 1 }; acme.lasting { n = 2 }; ration.state.n = 1"):ok()
    project:script("acme.brief { n = 3 }; acme.lasting { n = 4 }", "--max-calls 1"):exits(75)
    project.clock:skip(DAY + 60)
    project:script(""):ok()
    assert.same({ 3, 2, 1 }, ids(project))
    project.clock:skip(DAY + 7200)
    project:script(""):ok()
    assert.same({ 4, 3, 2 }, ids(project))
    assert.equal("not_recorded", project:error_of("acme.brief { n = 1 }", "--offline").code)
    project:run("resume 2 --max-calls 9"):ok()
    assert.equal(1, project:eval "acme.lasting { n = 2 }; return ration.state.n")
    assert.equal(4, server:count())
    assert.equal(4, project:quota().credits.used)
  end)

  local function stop_run(project, signal, directory)
    project:write(directory .. "/endless.lua", 'require("ration").log "started"; while true do end')
    local run = project:start { "run", "endless.lua", cwd = directory }
    run:wait_for "started"
    return signal and run:signal(signal):wait()
  end

  it("removes failed, interrupted and killed runs after `keep.runs`, and never a running one", function()
    local project = open "{runs: 10d}"
    project:script("error()"):exits(1)
    stop_run(project, "sigint", ".")
    stop_run(project, "sigkill", ".")
    stop_run(project, "sigkill", "other") -- whose project keeps runs for 30 days
    project:start_script("ration.log 'started'; io.read()", { stdin = true }):wait_for "started"
    project:script(""):ok()
    project.clock:skip(9 * DAY)
    project:run("gc"):ok()
    local states = t.pluck(project:run("runs --json --all"):json(), "state")
    assert.same({ "done", "running", "killed", "killed", "interrupted", "failed" }, states)
    project.clock:skip(2 * DAY)
    project:run("gc"):ok()
    assert.same({ 6, 5, 4 }, ids(project))
    project.clock:skip(20 * DAY)
    project:run("gc"):ok()
    assert.same({ 6, 5 }, ids(project))
  end)

  it("counts a killed run's age from its last call, and leaves it resumable", function()
    local project, server = open "{runs: 10d}"
    local source = "ration.sleep(20 * 86400); acme.brief {}; ration.log 'called'; io.read(); return 7"
    local run = project:start_script(source, { stdin = true })
    run:wait_for "called"
    run:kill()
    project:script(""):ok()
    project.clock:skip(9 * DAY)
    project:run("gc"):ok()
    assert.equal(7, project:run("resume 1"):json())
    assert.equal(1, server:count())
  end)

  it("counts failed runs towards `keep.size` after three days, except a script's newest", function()
    local project = open "{size: 500KB, cache: 1h}"
    project:write("once.lua", 'require("ration").api("acme").brief { n = 0 }; error()')
    project:run("run once.lua"):exits(1)
    project:write("often.lua", 'local r = require "ration"; r.api("acme").brief { n = r.params.n }; error()')
    for n = 1, 9 do
      project:run("run often.lua -p n=" .. n):exits(1)
    end
    project.clock:skip(2 * DAY)
    assert.is_true(size(project) > 2000000)
    assert.equal(10, #ids(project))
    project.clock:skip(2 * DAY)
    t.assert_between(400000, 1200000, size(project))
    assert.same({ 10, 9, 8, 1 }, ids(project))
  end)

  it("spares a failed run that its job will retry", function()
    local project = jobs.project("a: {script: fail.lua, every: 1s, retries: 1, retry_delay: 1h}", {
      top = "keep: {runs: 1s}",
      scripts = { ["fail.lua"] = "error()" },
      real_clock = true,
    })
    local scheduler = project:start "schedule"
    scheduler:wait_for "run 1 is tried again"
    scheduler:signal("sigterm"):ok()
    for _ = 1, 2 do
      project:run("jobs run a"):exits(1)
    end
    t.sleep(1.1)
    project:run("gc"):ok()
    assert.same({ 3, 1 }, ids(project))
  end)

  it("goes by size, oldest first", function()
    local project, server = open "{size: 1MB}"
    for n = 1, 9 do
      project:script(("acme.lasting { n = %d }"):format(n)):ok()
    end
    t.assert_between(500000, 1500000, size(project))
    project:script("acme.lasting { n = 9 }; acme.lasting { n = 8 }; acme.lasting { n = 1 }"):ok()
    assert.equal(10, server:count())
  end)

  it("leaves another project's runs for as long as that project says", function()
    local project = open "{runs: 1d}"
    project:write("other/flow.lua", "")
    project:run({ "run", "flow.lua", cwd = "other" }):ok()
    project:script(""):ok()
    project:script(""):ok()
    project.clock:skip(2 * DAY)
    t.assert_contains("Removed 1 run and 0 cache entries", project:run("gc"):ok().stdout)
    assert.same({ 3, 1 }, ids(project))
  end)

  it("removes a run by name at any age", function()
    local project = open "{}"
    project:script("error()"):exits(1)
    project:run("gc 1 7"):exits(2)
    assert.same({ 1 }, ids(project))
    project:run("gc 1"):ok()
    assert.same({}, ids(project))
  end)

  it("finds a reply stored once, in a private store", function()
    local project = open "{}"
    project:script("acme.lasting { n = 1 }"):ok()
    local once = size(project)
    project:script("acme.lasting { n = 1 }; acme.brief { n = 1 }"):ok()
    project:script("acme.lasting { n = 1 }", "--refresh"):ok()
    t.assert_between(once, once + 50000, size(project))
    assert(project.env.RATION_STORE or uv.fs_stat(project.store).mode & 0x1ff == tonumber("600", 8))
  end)

  it("finds a small reply stored once too, however many calls and runs had it", function()
    local project = t.acme("operations: {quote: {get: /quote}}", { json = "one of a kind" })
    for _ = 1, 3 do
      project:eval "ration.map({ 1, 2, 3 }, function(n) return acme.quote { n = n } end)"
    end
    project:run("gc"):ok()
    assert.equal(1, select(2, project:stored():gsub("one of a kind", "")))
  end)

  it("removes all of a run that takes many transactions", function()
    local project = t.acme("operations: {quote: {get: /quote}}", function(request)
      return { json = "reply " .. request.query.n }
    end)
    project:eval "local ns = {}; for n = 1, 600 do ns[n] = n end; ration.map(ns, function(n) acme.quote { n = n } end)"
    project:eval "return acme.quote { n = 300 }"
    project:run("gc 1"):ok()
    for found in project:stored():gmatch "reply (%d+)" do
      assert.equal("300", found)
    end
    assert.equal("reply 300", project:run("replay 2"):json())
  end)

  it("names a slip in `keep`", function()
    t.assert_contains("did you mean `runs`", open("{run: 1d}"):run("gc"):exits(2).stderr)
  end)
end)
