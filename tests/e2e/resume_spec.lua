local t = require "support"

local OPERATIONS = [[
  operations:
    quote: {get: "/quote/{symbol}"}
    order: {post: /order}
]]

local function quote(request)
  return { json = { symbol = request.path:match "[^/]*$" } }
end

local function write(project, source)
  project:write("flow.lua", 'local ration = require "ration"; local acme = ration.api "acme"; ' .. source)
end

local function seen(server)
  return table.concat(t.pluck(server.requests, "path"), " "):gsub("/quote/", "") .. ""
end

describe("resume", function()
  it("pays only for new calls, after an edit and in another order", function()
    local project, server = t.acme(OPERATIONS, quote)
    write(project, [[for _, s in ipairs { "A", "B", "C" } do acme.quote { symbol = s } end error "oops"]])
    t.assert_contains("To continue: ration resume 1\n", project:run("run flow.lua"):exits(1).stderr)
    write(
      project,
      [[return ration.map({ "D", "C", "A", "B" }, function(s)
        local reply = acme.quote:fetch { symbol = s }
        return reply.data.symbol .. " " .. reply.source
      end)]]
    )
    assert.same({ "D network", "C network", "A network", "B network" }, project:run("resume"):json())
    assert.equal("A B C D", seen(server))
    t.assert_contains("run 1 is done", project:run("resume 1"):exits(2).stderr)
    t.assert_contains("no unfinished run", project:run("resume"):exits(2).stderr)
    project:run("run flow.lua"):ok()
    assert.equal(8, server:count())
  end)

  it("answers a repeated call with each of its replies in turn", function()
    local project = t.acme(OPERATIONS, { "1", "2", "3" })
    local polls = [[local function poll() return acme.quote { symbol = "A" } end ]]
    write(project, polls .. "poll() poll() error()")
    project:run("run flow.lua"):exits(1)
    write(project, polls .. "return { poll(), poll(), poll() }")
    assert.same({ 1, 2, 3 }, project:run("resume last"):json())
  end)

  it("tries a passing failure anew, and lets a lasting one stand", function()
    local project, server = t.acme(OPERATIONS .. "  retry: {tries: 1}", {
      ["/quote/GONE"] = { status = 404 },
      ["/quote/A"] = { { status = 500 }, "7" },
    })
    write(
      project,
      [[local _, gone = pcall(acme.quote, { symbol = "GONE" }) return { gone.code, acme.quote { symbol = "A" } }]]
    )
    project:run("run flow.lua"):exits(1)
    assert.same({ "not_found", 7 }, project:run("resume"):json())
    assert.equal("GONE A A", seen(server))
  end)

  it("says so when it ends on a failure that it did not try again", function()
    local project, server = t.acme(OPERATIONS, { status = 404 })
    write(project, [[acme.quote { symbol = "GONE" }]])
    t.assert_lacks("journal", project:run("run flow.lua"):exits(1).stderr)
    t.assert_contains("that failure is the journal's", project:run("resume"):exits(1).stderr)
    assert.equal(1, server:count())
  end)

  it("goes on after a sitting with --offline", function()
    local project, server = t.acme(OPERATIONS, quote)
    write(project, [[acme.quote { symbol = "A" } acme.quote { symbol = "B" }]])
    project:run("run flow.lua --refresh --max-calls 1"):exits(75)
    t.assert_contains("ration resume 1 --offline", project:run("resume --offline"):exits(1).stderr)
    project:run("resume"):ok()
    assert.equal("A B", seen(server))
  end)

  it("keeps the run's params, options and folder, unless it is given others", function()
    local project = t.acme(OPERATIONS, quote)
    project:write("elsewhere/empty", "")
    write(
      project,
      [[acme.quote { symbol = "A" } acme.quote { symbol = "B" } acme.quote { symbol = "C" }
      return { { a = ration.params.a, b = ration.params.b } }]]
    )
    project:run("run flow.lua -p a=1 -p b=2 --max-calls 1 --format csv"):exits(75)
    t.assert_contains("no unfinished run", project:run({ "resume", cwd = "elsewhere" }):exits(2).stderr)
    project:run({ "resume", "1", "-p", "b=3", cwd = "elsewhere" }):exits(75)
    assert.equal("a,b\n1,3\n", project:run("resume"):ok().stdout)
  end)

  it("never sends again a call that is not safe and was in flight at a kill", function()
    local project, server = t.acme(OPERATIONS, { hang = true })
    write(project, "return acme.order { size = 1 }")
    local run = project:start "run flow.lua"
    server:wait_for(1)
    t.assert_contains("running in another process", project:run("resume 1"):exits(2).stderr)
    run:kill()
    assert.equal("killed", project:run("runs --json"):json()[1].state)
    t.assert_contains("outcome_unknown", project:run("resume"):exits(1).stderr)
    t.assert_contains("outcome_unknown", project:run("resume"):exits(1).stderr)
    assert.equal(1, server:count())
  end)

  it("is given to one of several processes that ask at once", function()
    local project, server = t.acme(OPERATIONS, { hang = true })
    write(project, "error()")
    project:run("run flow.lua"):exits(1)
    write(project, [[return acme.quote { symbol = "A" }]])
    local rivals = { project:start "resume 1", project:start "resume 1", project:start "resume 1" }
    t.wait_for(function()
      local refused = 0
      for _, rival in ipairs(rivals) do
        refused = refused + (rival.status == 2 and 1 or 0)
      end
      return refused == 2
    end, "two refusals")
    server:wait_for(1)
    assert.equal(1, server:count())
  end)

  it("is named by the next run after a kill, and by the run itself after Ctrl-C", function()
    local project, server = t.acme(OPERATIONS, { hang = true })
    write(project, [[acme.quote { symbol = "A" } ration.log "done" while true do end]])
    local first = project:start "run flow.lua"
    server:wait_for(1)
    first:kill()
    local second = project:start "run flow.lua"
    server:wait_for(2):answer "1"
    second:wait_for "done"
    second:signal("sigint"):exits(130)
    t.assert_contains("run 1 of flow.lua was killed; `ration resume 1`", second.stderr)
    t.assert_contains("To continue: ration resume 2", second.stderr)
  end)

  it("is named after a SIGTERM, which lets the call in flight finish even if it comes twice", function()
    local project, server = t.acme(OPERATIONS, { { hang = true }, "2" })
    write(project, [[return { acme.quote { symbol = "A" }, acme.quote { symbol = "B" } }]])
    local run = project:start "run flow.lua"
    local request = server:wait_for(1)
    run:signal("sigterm"):signal "sigterm"
    request:answer "1"
    t.assert_contains("To continue: ration resume 1", run:exits(130).stderr)
    assert.same({ 1, 2 }, project:run("resume"):json())
    assert.equal("A B", seen(server))
  end)

  it("sleeps only what the run has not slept", function()
    local project, server = t.acme(OPERATIONS, quote)
    write(project, [[for n = 1, 5 do acme.quote { symbol = n } ration.sleep "1h" end]])
    project:run("run flow.lua --max-calls 2"):exits(75)
    project:run("resume --max-calls 1"):exits(75)
    project:run("resume --max-calls 9"):ok()
    assert.equal("1 2 3 4 5", seen(server))
    t.assert_between(4.99 * 3600, 5.01 * 3600, project.clock:skipped())
  end)

  it("lets a timeout fall among the skipped sleeps where it fell, and so does its replay", function()
    local project, server = t.acme(OPERATIONS, quote)
    local polls = [[local count = 0
      pcall(ration.with_timeout, "150m", function()
        while true do acme.quote { symbol = "A" } count = count + 1 ration.sleep "1h" end
      end)
      ration.with_timeout("1m", acme.quote, { symbol = "B" })
      return count]]
    write(project, polls)
    project:run("run flow.lua --max-calls 3"):exits(75)
    assert.equal(3, project:run("resume"):json())
    assert.equal("A A A B", seen(server))
    assert.equal(3, project:run("replay 1"):json())
  end)

  it("sees the day, the clock and the random numbers that the run saw", function()
    local project, server = t.acme(OPERATIONS .. "  limits: {day: {max: 1, per: day}}", quote)
    write(
      project,
      [[local first = acme.quote { symbol = tostring(ration.date.today()) .. os.time() .. math.random(1e9) }
      acme.quote { symbol = "B" }
      return { today = tostring(ration.date.today()), now = os.date "!%F" }]]
    )
    local stopped = project:run({ "run", "flow.lua", env = { RATION_SEED = false } }):exits(75)
    assert.matches("To continue, from 2026%-06%-11T00:00:0%dZ: ration resume 1", stopped.stderr)
    project.clock:skip(86400)
    assert.same({ today = "2026-06-10", now = "2026-06-11" }, project:run("resume"):json())
    assert.equal(2, server:count())
  end)

  it("goes on with the pages of `ration call --all`", function()
    local project, server = t.acme(
      "operations: {list: {get: /list, pages: {items: data, next: next, param: at}}}",
      { '{"data":[1],"next":"x"}', '{"data":[2],"next":"y"}', '{"data":[3]}' }
    )
    project:run("call acme list kind=a --all --max-calls 2"):exits(75)
    project:run("call acme mistyped"):exits(2)
    assert.same({ 1, 2, 3 }, project:run("resume"):json())
    assert.same({ 1, 2, 3 }, project:run("replay 1"):json())
    assert.equal(3, server:count())
  end)

  it("has nothing to go on with after --no-journal", function()
    local project = t.project()
    t.assert_lacks("resume", project:script("error()", "--no-journal"):exits(1).stderr)
    assert.same({}, project:run("runs --json"):json())
  end)

  it("counts os.exit as the run's end", function()
    local project = t.project()
    project:script("os.exit(3)"):exits(3)
    t.assert_fields({ state = "failed", exit_status = 3 }, project:run("show --json"):json())
  end)
end)

describe("a resume's appends", function()
  local function appended(before, between)
    local project = t.acme(OPERATIONS, quote)
    local loop = before
      .. [[ for _, s in ipairs { %s } do
        ration.csv.append("out.csv", { symbol = acme.quote { symbol = s }.symbol })
      end ]]
    write(project, loop:format '"A", "B", "A"' .. "error()")
    project:run("run flow.lua"):exits(1)
    write(project, loop:format '"B", "A", "C", "A", "A"')
    if between then
      between(project)
    end
    project:run("resume"):ok()
    return (project:read("out.csv"):gsub("\n", " "))
  end

  it("are only the new ones", function()
    assert.equal("symbol A B A C A ", appended "")
  end)

  it("are all made if the script begins the file anew, by any means", function()
    assert.equal("symbol B A C A A ", appended [[ration.file.write("out.csv", "symbol\n")]])
    assert.equal("symbol B A C A A ", appended [[io.open("out.csv", "w"):close()]])
  end)

  it("are all made if the file was deleted", function()
    local function delete(project)
      assert(os.remove(project:path "out.csv"))
    end
    assert.equal("symbol B A C A A ", appended("", delete))
  end)
end)

describe("500 tickers at 300 a day", function()
  it("end on the second day with the right rows, through kills and an edit", function()
    local project = t.project()
    local kill_at, in_flight = {}, {}
    local is_doomed
    math.randomseed(4)
    for _ = 1, 6 do
      kill_at[math.random(500)] = math.random(2) == 1 and "in flight" or "after the reply"
    end
    local server = project:serve(t.strict({ max = 300, per = 86400 }, function(request)
      local how = kill_at[#project.servers[1].requests]
      if how then
        is_doomed = true
      end
      if how == "in flight" then
        return { hang = true }
      end
      return { json = { symbol = request.path:match "[^/]*$", price = #request.path } }
    end))
    project:provider(OPERATIONS .. "  limits: {day: {max: 300, per: day}}")
    local loop = [[local rows = {}
      for number = 1, 500 do
        local quote = acme.quote { symbol = "T" .. number }
        ration.jsonl.append("log.jsonl", { symbol = quote.symbol })
        rows[number] = %s
      end
      return rows]]
    write(project, loop:format "quote.symbol")

    local run
    local command, days, kills = "run flow.lua", 1, 0
    repeat
      is_doomed = false
      run = project:start(command)
      t.wait_for(function()
        return run.status or is_doomed
      end, "the run's end")
      if run:kill().status == 137 then
        kills = kills + 1
        in_flight[server.requests[#server.requests].path] = (
          in_flight[server.requests[#server.requests].path] or 0
        ) + 1
      elseif run.status == 75 then
        days = days + 1
        project.clock:skip_to(project:run("show --json"):json().reopens_at)
        write(project, loop:format "{ symbol = quote.symbol, price = quote.price }")
      else
        run:ok()
      end
      command = "resume"
    until run.status == 0

    assert.equal(2, days)
    assert.is_true(kills >= 3)
    assert.equal(0, server:count(429))
    local rows, log = run:json(), {}
    assert.equal(500, #rows)
    for number, row in ipairs(rows) do
      local path = "/quote/T" .. number
      assert.same({ symbol = "T" .. number, price = #path }, row)
      t.assert_between(1, 1 + (in_flight[path] or 0), server:count(path))
      log[number] = ('{"symbol":"T%d"}\n'):format(number)
    end
    assert.equal(table.concat(log), project:read "log.jsonl")
  end)
end)
