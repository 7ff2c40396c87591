-- What a run does when its PostgreSQL store is slow, far away or gone.
local loop = require "support.loop"
local postgres = require "support.postgres"
local t = require "support"
local uv = require "luv"

local SETTINGS = [[
  limits: {day: {max: 100, per: day}}
  operations: {quote: {get: /quote}, order: {post: /order}}
]]
local THREE_CALLS = "local sum = 0; for n = 1, 3 do sum = sum + acme.quote { n = n }.id end; return sum"

local function echo(request)
  return { json = { id = tonumber(request.query.n) } }
end

-- `via` are the arguments with which a run goes through the proxy.
local function open(handler, settings)
  local project, server = t.acme(settings or SETTINGS, handler or echo, { real_clock = true })
  project:run("runs"):ok()
  local proxy = postgres.intercept(project)
  return project, server, proxy, { env = { RATION_STORE = proxy.url } }
end

local function go_down(proxy)
  proxy.refuses = true
  proxy.on_request = function()
    return "drop"
  end
end

local function come_back(proxy)
  proxy.refuses, proxy.on_request = false, nil
end

local function calls_of(project, run)
  return project:run({ "show", tostring(run), "--json" }):json().calls
end

describe("a store that cannot be reached", function()
  it("holds calls back, keeps the reply that came meanwhile, and goes on when it returns", function()
    local project, server, proxy, via = open { { hang = true }, echo }
    local run = project:start_script(THREE_CALLS, via)
    local request = server:wait_for(1)
    go_down(proxy)
    request:answer(echo)
    run:wait_for "no call goes out until the store"
    t.sleep(0.5)
    assert.equal(1, server:count())
    come_back(proxy)
    assert.equal(6, run:json())
    assert.same({ 3, 3, 3 }, { server:count(), project:quota().day.used, #calls_of(project, 1) })
  end)

  it("fails the run after --wait, without an uncounted call, and lets it be resumed", function()
    local project, server, proxy, via = open { echo, { hang = true }, echo }
    local run = project:start_script(THREE_CALLS, { "--wait", "1s", env = via.env })
    local request = server:wait_for(2)
    go_down(proxy)
    request:answer(echo)
    t.assert_contains(", after trying for ", run:exits(1).stderr)
    t.assert_contains("ration resume 1", run.stderr)
    t.assert_lacks(postgres.PASSWORD, run.stderr)
    assert.same({ 2, 2 }, { server:count(), project:quota().day.used })
    assert.equal(6, project:run("resume"):json())
    assert.same({ "1", "2", "2", "3" }, t.pluck(t.pluck(server.requests, "query"), "n"))
  end)

  it("still seals a token in the turn that is made again", function()
    local project, _, proxy, via = open { { json = { sid = "hush4hush4hush" } }, "7" }
    proxy.on_request = function(bytes)
      if bytes:find("[sealed:", 1, true) then
        proxy.on_request = nil
        return "drop"
      end
    end
    project:eval(
      [[local sid = acme.quote({}).sid
      return ration.http({ url = "$URL/x", headers = { Authorization = sid } }).data]],
      via
    )
    assert.is_nil(proxy.on_request)
    t.assert_lacks("hush4hush4hush", project:stored())
  end)

  it("gives way to Ctrl-C", function()
    local project, server, proxy, via = open { { hang = true } }
    local run = project:start_script(THREE_CALLS, via)
    local request = server:wait_for(1)
    go_down(proxy)
    request:answer(echo)
    run:wait_for "no call goes out"
    assert.not_equal(0, run:signal("sigint"):wait().status)
    assert.equal(1, server:count())
  end)

  it("is waited for by a run, a resume and a scheduler that start meanwhile", function()
    local project, server, proxy, via = open()
    project:script("assert(io.open 'go'); return 7"):exits(1)
    project:write("go", "")
    go_down(proxy)
    local processes = {
      project:start_script(THREE_CALLS, via),
      project:start { "resume", "1", env = via.env },
      project:start { "schedule", "--once", env = via.env },
    }
    for _, process in ipairs(processes) do
      process:wait_for "no call goes out until the store can be reached"
    end
    assert.equal(0, server:count())
    come_back(proxy)
    assert.same({ 6, 7 }, { processes[1]:json(), processes[2]:json() })
    t.assert_lacks("cannot reach", processes[3]:wait().stderr)
  end)

  it("at the start fails a run after --wait, and a command that makes no calls at once", function()
    local project, server, proxy, via = open()
    go_down(proxy)
    local run = project:script(THREE_CALLS, { "--wait", "1s", env = via.env }):exits(1)
    t.assert_contains("cannot reach the store postgres://ration@127.0.0.1:", run.stderr)
    t.assert_contains(", after trying for ", run.stderr)
    t.assert_lacks(postgres.PASSWORD, run.stderr)
    assert.equal(0, server:count())
    t.assert_lacks("warning", project:run({ "quota", env = via.env }):exits(1).stderr)
  end)
end)

describe("connect_timeout", function()
  -- A port at which connections are accepted and never answered, or with `is_full`, never accepted.
  local function silent_port(is_full)
    local listener = loop.own(uv.new_tcp())
    assert(listener:bind("127.0.0.1", 0))
    listener:listen(0, function()
      return is_full or listener:accept(loop.own(uv.new_tcp()))
    end)
    local port = listener:getsockname().port
    for _ = 1, is_full and 3 or 0 do
      loop.own(uv.new_tcp()):connect("127.0.0.1", port, function() end)
    end
    return "127.0.0.1:" .. port
  end

  local function runs_at(project, hosts, timeout)
    local url = project.env.RATION_STORE:gsub("@([^/]*)", "@" .. hosts) .. "&connect_timeout=" .. timeout
    return project:start { "runs", "--json", env = { RATION_STORE = url } }
  end

  it("bounds the wait for each host in turn", function()
    local project = t.project()
    project:eval "return 1"
    local silent, full, began = silent_port(), silent_port(true), uv.hrtime()
    local lone = { runs_at(project, silent, 2), runs_at(project, full, 2) }
    local several = runs_at(project, ("127.0.0.1:1,%s,%s,%%1"):format(silent, full), 2)
    for _, process in ipairs(lone) do
      t.assert_contains("the server does not answer", process:exits(1).stderr)
    end
    assert.equal(1, #several:json())
    -- Without the option, the silent host alone takes 10 s.
    t.assert_between(4, 9.9, (uv.hrtime() - began) / 1e9)
  end)

  it("must be a number", function()
    t.assert_contains("`connect_timeout`", runs_at(t.project(), "%1", "soon"):exits(1).stderr)
  end)
end)

describe("a connection that breaks", function()
  local SCRIPT = [[
    local sum = 0
    for _, quote in ipairs(ration.map({ 1, 2, 3 }, function(n) return acme.quote { n = n } end)) do
      sum = sum + quote.id
    end
    acme.order {}
    return sum]]
  local LIMITS = SETTINGS:gsub("per: day}", "per: day}, hour: {max: 50, within: 1h}") .. "  free: [429]\n"

  -- Each round trip in turn, from the first request to the provider until the run is saved.
  for _, verdict in ipairs { "drop", "pass" } do
    it(
      ("%s any message loses and doubles nothing"):format(verdict == "drop" and "before" or "after"),
      function()
        for place = 1, math.huge do
          local refusal = { status = 429, headers = { ["Retry-After"] = "0.3" } }
          local project, server, proxy, via = open({ refusal, echo }, LIMITS)
          local seen = 0
          proxy.on_request = function(bytes)
            seen = seen + (server:count() > 0 and not bytes:find "ration %d" and 1 or 0)
            return seen == place and verdict or nil
          end
          assert.equal(6, project:eval(SCRIPT, via))
          if seen < place then
            return assert.is_true(place > 5)
          end
          local quota, summary = project:quota(), project:run("show 1 --json"):json()
          assert.same({ place, 5, 1, 4, 4, 4, "done" }, {
            place,
            server:count(),
            server:count "/order",
            quota.day.used,
            quota.hour.used,
            #summary.calls,
            summary.state,
          })
          assert.is_true(server.requests[4].at - server.requests[1].at >= 0.3)
        end
      end
    )
  end

  it("leaves a call charged if it cannot learn whether the charge was made", function()
    local project, server, proxy, via = open()
    proxy.on_request = function(bytes)
      proxy.refuses = proxy.refuses or bytes:find "INSERT INTO holds"
      return proxy.refuses and "pass"
    end
    project:script(THREE_CALLS, { "--wait", "0", env = via.env }):exits(1)
    assert.same({ 0, 1 }, { server:count(), project:quota().day.used })
  end)
end)

describe("a copy that is cut short", function()
  it("leaves the new store as it was", function()
    local project, _, proxy = open()
    project:eval(THREE_CALLS, { env = { RATION_STORE = "own.db" } })
    proxy.on_request = function(bytes)
      return bytes:find "INSERT INTO journal" and "drop"
    end
    t.assert_contains(
      "nothing was changed",
      project:run({ "store", "copy", "own.db", proxy.url }):exits(1).stderr
    )
    assert.same({ 0, {} }, { project:quota().day.used, project:run("runs --json"):json() })
  end)
end)

describe("a slow store", function()
  it("does not make a reply that has arrived time out", function()
    local long = { json = { id = 2, text = ("x"):rep(8 << 20) } }
    local project, server, proxy, via = open({ hang = true }, SETTINGS .. "  timeout: 8s\n")
    local run =
      project:start_script("return #ration.map({ 1, 2 }, function(n) return acme.quote { n = n } end)", via)
    server:wait_for(2)
    proxy.delay = 8.5
    local before = proxy.trips
    server.requests[1]:answer(echo)
    t.wait_for(function()
      return proxy.trips > before
    end)
    server.requests[2]:answer(long)
    t.sleep(9)
    proxy.delay = 0
    assert.same({ 2, 2 }, { run:json(), server:count() })
  end)

  it("does not let a reply time out that arrives during a commit", function()
    local project, server, proxy, via = open({ hang = true }, SETTINGS .. "  timeout: 2s\n")
    local run =
      project:start_script("return #ration.map({ 1, 2 }, function(n) return acme.quote { n = n } end)", via)
    server:wait_for(2)
    proxy.on_request = function(bytes)
      if bytes:find "INSERT INTO journal" then
        proxy.delay, proxy.on_request = 2.5, nil
        server.requests[2]:answer { json = { text = ("x"):rep(8 << 20) } }
      end
    end
    server.requests[1]:answer(echo)
    t.wait_for(function()
      return proxy.delay > 0
    end)
    proxy.delay = 0
    assert.same({ 2, 2 }, { run:json(), server:count() })
  end)

  it("still gets calls out when a commit takes longer than a call may linger", function()
    local project, server, proxy, via = open()
    proxy.on_request = function(bytes)
      proxy.delay = (proxy.delay > 0 or bytes:find "INSERT INTO holds") and server:count() == 0 and 1.2 or 0
    end
    assert.equal(1, project:eval("return acme.quote { n = 1 }.id", via))
    assert.same({ 1, 1 }, { server:count(), project:quota().day.used })
  end)
end)

describe("round trips", function()
  local function trips(source)
    local project, _, proxy, via = open(function(request)
      return { json = { id = request.query.n, text = ("x"):rep(5000) } }
    end, SETTINGS:gsub("get: /quote", "get: /quote, cache: 1h"))
    project:eval(source, via)
    local first = proxy.trips
    project:eval(source, via)
    return first, proxy.trips - first
  end

  it("are five for a call on its own", function()
    local source = "for n = 1, %d do acme.quote { n = n } end"
    t.assert_between(1, 5, (trips(source:format(21)) - trips(source:format(1))) // 20)
  end)

  it("are four for a small reply, though its hold in a rolling window is moved", function()
    local project, _, proxy, via = open(echo, (SETTINGS:gsub("per: day", "within: 1d")))
    local source = "for n = 1, %d do acme.quote { n = n } end"
    project:eval(source:format(1), via)
    local one = proxy.trips
    project:eval(source:format(21), via)
    t.assert_between(1, 4, (proxy.trips - 2 * one) // 20)
    assert.equal(22, project:quota().day.used)
  end)

  it("are few for a resume", function()
    local project, _, proxy, via = open()
    project:script("for n = 1, 64 do acme.quote { n = n } end; assert(io.open 'go')"):exits(1)
    project:write("go", "")
    project:run({ "resume", env = via.env }):ok()
    t.assert_between(1, 32, proxy.trips)
  end)

  it("do not grow with the calls that the cache answers together", function()
    local map = "local ns = {}; for n = 1, %d do ns[n] = n end; "
      .. "ration.map(ns, function(n) acme.quote { n = n } end, { concurrency = 64 })"
    -- The proxy's count of one run varies by one or two.
    t.assert_between(-3, 3, select(2, trips(map:format(64))) - select(2, trips(map:format(16))))
  end)
end)
