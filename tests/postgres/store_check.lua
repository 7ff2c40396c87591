-- Opening a PostgreSQL store, its clock, and what stays out of it.
local dir = require "pl.dir"
local mcp = require "support.mcp"
local postgres = require "support.postgres"
local t = require "support"

local SETTINGS = "limits: {day: {max: 3, per: day}}\noperations: {quote: {get: /quote}}"

describe("the URL of a store", function()
  local function refusal(url)
    local project = t.project { env = { RATION_STORE = url } }
    local stderr = project:run("runs"):exits(2).stderr
    t.assert_lacks("sesame", stderr)
    assert.same({}, dir.getallfiles(project.dir))
    return stderr
  end

  it("is refused, without its password, if it is mistyped", function()
    t.assert_contains("postgres://USER", refusal "postgress://ann:sesame@127.0.0.1/db")
    t.assert_contains("postgres://USER", refusal "postgres:/ann:sesame@127.0.0.1/db")
    t.assert_contains("postgres://USER", refusal "host=127.0.0.1 password=sesame")
    t.assert_contains("%40", refusal "postgres://ann:open@sesame@127.0.0.1/db")
    t.assert_contains("%2F", refusal "postgres://ann:open/sesame@127.0.0.1/db")
    t.assert_contains("%25", refusal "postgres://ann:100%sesame@127.0.0.1/db")
    t.assert_contains("unknown option", refusal "postgres://ann:sesame@127.0.0.1/db?sslmod=require")
    t.assert_contains("`schema`", refusal "postgres://ann:sesame@127.0.0.1/db?schema=a;b")
  end)

  it("takes libpq's options on either side of the schema", function()
    local project = t.project()
    local url = project.env.RATION_STORE
    project:eval "return 1"
    for _, spelling in ipairs { url .. "&sslmode=disable", (url:gsub("%?", "?sslmode=disable&")) } do
      assert.equal(1, #project:run({ "runs", "--json", env = { RATION_STORE = spelling } }):json())
    end
  end)

  for words, change in pairs {
    ["password authentication failed"] = { "@(.*)", "barley@127.0.0.1:1,%1" },
    ["no password supplied"] = { ":open[^@]*", "" },
    ['database "absent" does not exist'] = { "/postgres%?", "/absent?" },
    ["SSL was required"] = { "$", "&sslmode=require" },
    ["invalid sslmode"] = { "$", "&sslmode=yes" },
  } do
    it("fails a run without any wait at: " .. words, function()
      local project = t.project()
      project.env.RATION_STORE = project.env.RATION_STORE:gsub(table.unpack(change))
      local stderr = project:script("return 1"):exits(1).stderr
      t.assert_contains(words, stderr)
      t.assert_lacks("warning", stderr)
      t.assert_lacks("sesame", stderr)
    end)
  end
end)

describe("a schema", function()
  it("is made once by processes that start together", function()
    local project, runs = t.project { real_clock = true }, {}
    for index = 1, 6 do
      runs[index] = project:start_script "return 1"
    end
    for _, run in ipairs(runs) do
      run:ok()
    end
    assert.same({ 6, 5, 4, 3, 2, 1 }, t.pluck(project:run("runs --json"):json(), "id"))
    assert.equal("0", postgres.sql(project.env.RATION_STORE, "SELECT count(*) FROM peers"))
  end)

  it("is left alone if it is another program's, or a newer Ration's", function()
    local project = t.project()
    local store = project.env.RATION_STORE
    postgres.sql(store, ("CREATE SCHEMA %s; CREATE TABLE runs (n int)"):format(store:match "=(.*)"))
    t.assert_contains("another program's tables", project:run("runs"):exits(1).stderr)
    postgres.sql(store, "DROP TABLE runs")
    project:run("runs"):ok()
    postgres.sql(store, "UPDATE ration_format SET version = 99")
    t.assert_contains("only a newer Ration", project:run("runs"):exits(1).stderr)
  end)

  it("keeps text that is not UTF-8", function()
    local project = t.project { files = { ["caf\xe9 é/flow.lua"] = "assert(io.open 'go')" } }
    project:run({ "run", "flow.lua", cwd = "caf\xe9 é" }):exits(1)
    project:write("caf\xe9 é/go", "")
    project:run("resume 1"):ok()
  end)
end)

describe("the database's clock", function()
  local function wrong_by(offset)
    local library = assert(io.popen("ls /usr/lib/*/faketime/libfaketimeMT.so.1"):read "l")
    return {
      LD_PRELOAD = library,
      FAKETIME = offset,
      FAKETIME_DONT_FAKE_MONOTONIC = "1",
      ASAN_OPTIONS = "verify_asan_link_order=0",
    }
  end

  it("decides windows, whatever the machine's says", function()
    local settings = SETTINGS:gsub("per: day", "within: 1d")
    local project, server = t.acme(settings, { headers = { Date = false }, json = {} }, { real_clock = true })
    local now = "return os.time()"
    local own = wrong_by "+3d"
    own.RATION_STORE = false
    assert.is_true(project:eval(now, { env = own }) > os.time() + 86400)

    for index, offset in ipairs { "-3d", "+0d", "+3d" } do
      t.assert_between(os.time() - 1, os.time() + 60, project:eval(now, { env = wrong_by(offset) }))
      project:eval(("acme.quote { n = %d }"):format(index), { env = wrong_by(offset) })
    end
    project:script("acme.quote {}", { env = wrong_by "+3d" }):exits(75)
    assert.same({ 3, 3 }, { server:count(), project:quota().day.used })
  end)
end)

describe("the database", function()
  it("gets neither its own password nor a session's id", function()
    local tools = { get = { read_only = true, run = mcp.in_turn { ok = true } } }
    local project, server = mcp.acme("", { era = "handshake", tools = tools })
    local script = 'acme.get {}; return #os.getenv "RATION_STORE"'
    project:eval(script)
    project:eval(script)
    assert.same({ ["session-1"] = true }, server.options.sessions)
    t.assert_contains("script2.lua", project:stored())
    t.assert_lacks("session-1", project:stored())
    t.assert_lacks(postgres.PASSWORD, project:stored())

    local own = { env = { RATION_STORE = "own.db" } }
    project:eval(script, own)
    t.assert_contains("session-2", project:read "own.db" .. (project:read "own.db-wal" or ""))
    project.env.RATION_STORE = postgres.new_store(postgres.url)
    project:run({ "store", "copy", "own.db", project.env.RATION_STORE }):ok()
    t.assert_lacks("session-2", project:stored())
  end)
end)

describe("a lease", function()
  local OPTIONS = { real_clock = true, env = { RATION_LEASE = "2s" } }

  local function state_of(project)
    return project:run("runs --json"):json()[1].state
  end

  it("is renewed while a script computes", function()
    local project, server = t.acme(SETTINGS, { json = {} }, OPTIONS)
    local run = project:start_script "acme.quote {}; repeat until os.remove 'go'; acme.quote { n = 2 }"
    server:wait_for(1)
    t.sleep(3)
    t.assert_contains("running in another process", project:run("resume 1"):exits(2).stderr)
    project:write("go", "")
    run:ok()
  end)

  it("once lost, lets its process neither spend nor write", function()
    local project, server = t.acme(SETTINGS, { { hang = true }, { json = {} } }, OPTIONS)
    local run = project:start_script "acme.quote {}; acme.quote { n = 2 }; ration.state.n = os.getenv 'N'"
    local request = server:wait_for(1)
    run:signal "sigstop"
    t.wait_for(function()
      return state_of(project) == "killed"
    end)
    project:run({ "quota", "set", "acme", "day", "--left", "3" }):ok()
    project:run({ "resume", env = { N = "heir" } }):ok()
    project:run({ "quota", "set", "acme", "day", "--left", "3" }):ok()
    request:answer { json = {} }
    t.assert_contains("has lost its lease", run:signal("sigcont"):exits(1).stderr)
    assert.same({ 3, 0, "done" }, { server:count(), project:quota().day.used, state_of(project) })
    assert.equal(2, #project:run("show 1 --json"):json().calls)
    assert.equal("heir", project:eval "return ration.state.n")
  end)

  it("must be a duration", function()
    t.assert_contains(
      "RATION_LEASE",
      t.project({ env = { RATION_LEASE = "soon" } }):run("runs"):exits(2).stderr
    )
  end)
end)

describe("a process that stalls within a transaction", function()
  it("holds the others up for a few seconds only, and then makes it again", function()
    local project, server = t.acme(SETTINGS, { json = {} }, { real_clock = true })
    local proxy = postgres.intercept(project)
    local stalled
    proxy.on_request = function(bytes)
      if bytes:find "FROM providers" then
        proxy.on_request = nil
        stalled:signal "sigstop"
      end
    end
    stalled = project:start_script("acme.quote {}", { env = { RATION_STORE = proxy.url } })
    t.wait_for(function()
      return not proxy.on_request
    end)
    project:eval "acme.quote { n = 2 }"
    stalled:signal("sigcont"):ok()
    assert.same({ 2, 2 }, { server:count(), project:quota().day.used })
  end)
end)

describe("the bell", function()
  it("rings through the database when a place comes free", function()
    local settings = "limits: {one: {max: 1, within: 1m}}\nfree: [404]\noperations: {quote: {get: /quote}}"
    local project, server = t.acme(settings, { { hang = true }, { json = {} } }, { real_clock = true })
    project:start_script "pcall(acme.quote, {})"
    local request = server:wait_for(1)
    local waiter = project:start_script "acme.quote { n = 2 }"
    t.wait_for(function()
      return postgres.sql(project.env.RATION_STORE, "SELECT awaited FROM providers") == "1"
    end)
    t.sleep(0.3)
    request:answer { status = 404 }
    waiter:ok()
    assert.is_true(server:gaps()[1] < 50)
  end)
end)
