-- No key, and nothing that may be one, can be found in the store or in an export.
local jobs = require "support.jobs"
local mcp = require "support.mcp"
local t = require "support"
local tablex = require "pl.tablex"

local SUSPECT = "hush4hush4hush4hush"

local function assert_free_of(project, secret)
  assert(not project:stored():find(secret, 1, true), "the store holds " .. secret)
  t.assert_lacks(secret, project:read "run.jsonl" or "")
end

local function echo(request)
  return { json = { target = request.target, headers = request.headers, body = request.body } }
end

-- Options for a command on the project's store from another machine, which lacks its seal.key.
local function elsewhere(project, arguments)
  arguments.env = tablex.union(arguments.env or {}, {
    RATION_STORE = project.env.RATION_STORE or project.store,
    XDG_STATE_HOME = project.home .. "/elsewhere",
  })
  return arguments
end

describe("the store and an export", function()
  local WAYS = {
    ["a header in the script"] = {
      [[ration.http { url = "$URL/x", headers = { Authorization = "Bearer hush4hush4hush" } }]],
    },
    ["a query in the script"] = { [[ration.http { url = "$URL/x?a=1&token=hush4hush4hush" }]] },
    ["a query's table"] = { [[ration.http { url = "$URL/x", query = { apiKey = "hush4hush4hush" } }]] },
    ["a body"] = { [[ration.http { url = "$URL/x", json = { client_secret = "hush4hush4hush" } }]] },
    ["an object in a body"] = {
      [[ration.http { url = "$URL/x", json = { user = { password = "hush4hush4hush" } } }]],
    },
    ["an argument that a limit counts"] = {
      [[ration.define("own", { url = "$URL", limits = { keys = { max = 1, per = "day", distinct = "api_key" } },
        operations = { x = { get = "/x" } } }).x { api_key = "hush4hush4hush" }]],
    },
    ["a URL's password"] = {
      [[ration.http { url = ("$URL/x"):gsub("//", "//me:hush4hush4hush@") .. "" }.status]],
    },
    ["a variable in a path"] = { [[ration.http { url = "$URL/" .. os.getenv "MY_TOKEN" }]] },
    ["a variable with a name before it"] = { [[ration.http { url = "$URL/bot" .. os.getenv "BOT_TOKEN" }]] },
    ["a param that says what it is"] = {
      [[ration.http { url = "$URL/" .. ration.params.api_key }]],
      "-p api_key=hush4hush4hush",
    },
    ["a param that does not"] = {
      [[ration.sleep(1) or ration.http { url = "$URL/x", headers = { ["X-Key"] = ration.params.k } }]],
      "-p k=hush4hush4hush",
    },
    ["a provider that the script defines"] = {
      [[ration.define("own", { url = "$URL", auth = { bearer = "hush4hush4hush" },
        operations = { x = { get = "/x" } } }).x {}]],
    },
  }
  for way, case in pairs(WAYS) do
    it("hold no key from " .. way .. ", and still replay", function()
      local project = t.project { env = { MY_TOKEN = "hush4hush4hush", BOT_TOKEN = "12:hush4hush4hush" } }
      project:serve(echo)
      local output = project:script("return " .. case[1], case[2]):ok().stdout
      project:run("export 1 run.jsonl"):ok()
      assert_free_of(project, "hush4hush4hush")
      output = output:gsub("12:hush4hush4hush", "[redacted]"):gsub("hush4hush4hush", "[redacted]")
      assert.equal(output, t.project():run({ "replay", project:path "run.jsonl" }):ok().stdout)
    end)
  end

  for way, settings in pairs {
    ["its URL"] = [[url: "$URL/bot${BOT_TOKEN}", operations: {list: {get: /list, $PAGES}}]],
    ["a path"] = [[url: "$URL", operations: {list: {get: "/bot${BOT_TOKEN}/list", $PAGES}}]],
    ["a default"] = [[url: "$URL", defaults: {k: "${BOT_TOKEN}"}, operations: {list: {get: /list, $PAGES}}]],
    ["a variable of any name"] = [[url: "$URL/v6/${EX2}", operations: {list: {get: /list, $PAGES}}]],
    ["its URL as typed"] = [[url: "$URL/v6/hush4hush4hush4hush", operations: {list: {get: /list, $PAGES}}]],
    ["a path as typed"] = [[url: "$URL", operations: {list: {get: /hush4hush4hush4hush/list, $PAGES}}]],
    ["a default as typed"] = [[url: "$URL", defaults: {k: hush4hush4hush4hush},
      operations: {list: {get: /list, $PAGES}}]],
  } do
    it("hold no key that a provider has in " .. way .. ", and a resume follows links that held it", function()
      local project = t.project { env = { BOT_TOKEN = "12:hush4hush4hush", EX2 = SUSPECT } }
      local server = project:serve(function(request)
        local page = tonumber(request.query.page or 1)
        local link = ("%s?k=%s&page=%d"):format(request.path, request.query.k or "", page + 1)
        return { json = { data = { page }, next = page < 3 and link or nil } }
      end)
      local values = { URL = server.url, PAGES = "pages: {items: data, next: next}" }
      project:write("ration.yaml", "providers: {acme: {" .. settings:gsub("$(%u+)", values) .. "}}")
      project:run("call acme list --all --max-calls 2"):exits(75)
      assert.same({ 1, 2, 3 }, project:run("resume"):json())
      assert.equal(3, server:count())
      t.assert_contains("hush4hush4hush", server.requests[3].target)
      project:run("export 1 run.jsonl"):ok()
      assert_free_of(project, "hush4hush4hush")
      assert.same({ 1, 2, 3 }, t.project():run({ "replay", project:path "run.jsonl" }):json())
    end)
  end

  for _, path in ipairs { "/s/hush4hush4hush4hush4hush/mcp", "/mcp?acmeApiKey=hush4hush4hush" } do
    it("hold no key from the MCP URL " .. path, function()
      local project = t.project()
      local server = mcp.serve(project, { tools = { about = { run = mcp.in_turn { ok = true } } } })
      project:write("ration.yaml", ('providers: {acme: {mcp: "%s%s"}}'):format(server.url, path))
      assert.same({ ok = true }, project:run("call acme about"):json())
      project:run("export 1 run.jsonl"):ok()
      assert_free_of(project, "hush4hush4hush")
    end)
  end

  it("hold no key after a resume that sent nothing with it", function()
    local project = t.project()
    local server = project:serve()
    local source = [[ration.http { url = "$URL/x", headers = { ["X-Key"] = "hush4hush4hush" } }
      ration.http { url = "$URL/" .. ration.params.password } error()]]
    project:script(source, "-p password=open-sesame"):exits(1)
    local refused = project:run(elsewhere(project, { "resume" })):exits(2)
    t.assert_contains("ration resume 1 --param password=", refused.stderr)
    project:run("resume"):exits(1)
    assert.equal(2, server:count())
    assert_free_of(project, "hush4hush4hush")
    assert_free_of(project, "open-sesame")
  end)

  it("leave data alone that only sounds like a key", function()
    local project = t.project()
    project:serve(echo)
    local source = [[return ration.params.sort_key
      .. ration.http { url = "$URL/?key=revenue&page_token=abc123abc123abc" }.data.target]]
    assert.equal(
      "quarterly/?key=revenue&page_token=abc123abc123abc",
      project:eval(source, "-p sort_key=quarterly")
    )
  end)
end)

describe("a credential that a reply echoes", function()
  local KEY = { env = { KEY = "hush/hush4" } }

  it("is there again for a script that follows links in a resume, or from the cache", function()
    local project, server = t.acme('auth: {query: k, value: "${KEY}"}\ncache: 1h', function(request)
      local page = tonumber(request.query.page)
      local link = ("/list?page=%d&echo=%s"):format(page + 1, request.query.k)
      return { json = { page = page, next = page < 3 and link or nil } }
    end, KEY)
    local source = [[local pages, link = {}, "/list?page=1"
      while link do
        local data = ration.http({ url = "$URL" .. link }).data
        pages[#pages + 1], link = data.page, data.next
      end
      return pages]]
    project:script(source, "--max-calls 2"):exits(75)
    assert.same({ 1, 2, 3 }, project:run("resume"):json())
    assert.same({ 1, 2, 3 }, project:eval(source))
    assert.same({ 3, KEY.env.KEY }, { server:count(), server.requests[3].query.echo })
    assert.equal("", project:run("export 1 run.jsonl"):ok().stderr)
    assert_free_of(project, "hush4")
    assert.same({ 1, 2, 3 }, t.project():run({ "replay", project:path "run.jsonl" }):json())
  end)

  it("costs no call if it happens to be part of a number", function()
    local settings = 'auth: {basic: "me:123456"}\noperations: {quote: {get: /quote, cache: 1h}}'
    local project, server = t.acme(settings, { '{"volume":91234567}' })
    local source = 'local volume = acme.quote({}).volume; assert(os.getenv "READY"); return volume // 1000'
    project:script(source):exits(1)
    assert.equal(91234, project:run({ "resume", env = { READY = "1" } }):json())
    assert.equal(91234, project:eval(source, { env = { READY = "1" } }))
    assert.equal(1, server:count())
    project:run("export 1 run.jsonl"):ok()
    assert_free_of(project, "91234567")
    assert.equal(91234, project:run("replay 1"):json())
    t.assert_contains("a credential as a number", project:run("replay run.jsonl"):exits(1).stderr)
  end)

  it("does not garble the cache for a run to which it is data", function()
    local project = t.acme("operations: {list: {get: /list, cache: 1h}}", function()
      return { json = { "postgres" } }
    end)
    project:eval("return #acme.list {}", "-p db_password=postgres")
    assert.same({ "postgres" }, project:eval "return acme.list {}")
  end)

  it("does not keep a reply from being revalidated, if the URL has it", function()
    local project, server = t.acme("url: $URL/${API_KEY}\noperations: {list: {get: /list}}", {
      { json = { 7 }, headers = { ETag = '"a"' } },
      { status = 304, headers = { ETag = '"a"' } },
    }, { env = { API_KEY = "hush-hush" } })
    assert.same({ { 7 }, { 7 } }, project:eval "return { acme.list {}, (acme.list {}) }")
    assert.equal('"a"', server.requests[2].headers["if-none-match"])
    assert_free_of(project, "hush-hush")
  end)
end)

it("leaves the id in an Idempotency-Key readable", function()
  local project = t.project()
  project:serve(echo)
  local source =
    [[return ration.http { url = "$URL/x", headers = { ["Idempotency-Key"] = "order-1001" } }.data]]
  assert.equal("order-1001", project:eval(source).headers["idempotency-key"])
end)

describe("calls that differ only in their credential", function()
  it("keep their own replies in a resume that makes them in another order", function()
    local project = t.project()
    local server = project:serve(function(request)
      return { json = { request.headers.authorization:sub(-1) } }
    end)
    local source = [[local seen = ""
      for name in os.getenv("ORDER"):gmatch "." do
        local headers = { Authorization = "Bearer hush-hush-" .. name }
        seen = seen .. ration.http({ url = "$URL/me", headers = headers }).data[1]
      end
      print(seen) error()]]
    project:script(source, { env = { ORDER = "abc" } }):exits(1)
    assert.equal("cab\n", project:run({ "resume", env = { ORDER = "cab" } }).stdout)
    assert.equal("bac\n", project:run({ "resume", env = { ORDER = "bxc" } }).stdout) -- x has replaced a
    assert.equal(3, server:count())
  end)

  it("keep them when their tokens are renewed in another order", function()
    local project, slow, tokens = t.project(), "b", 0
    local held
    local function grant(request)
      tokens = tokens + 1
      return { json = { access_token = SUSPECT .. tokens .. request.query.client, expires_in = 60 } }
    end
    local server = project:serve(function(request)
      if request.path == "/token" then
        held = request.query.client == slow and request or held
        return request.query.client == slow and { hang = true } or grant(request)
      end
      return { json = { request.headers.authorization:sub(-1) } }
    end)
    local source = [[return ration.map({ "a", "b" }, function(client)
      local grant = ration.http { url = "$URL/token?client=" .. client, body = "grant_type=client_credentials" }
      local headers = { Authorization = "Bearer " .. grant.data.access_token }
      return ration.http({ url = "$URL/me", headers = headers }).data[1]
    end)]]
    local first = project:start_script(source)
    t.wait_for(function()
      return #project:run("runs --json"):json() > 0 and project:run("show 1 --json"):json().answered == 2
    end, "a's calls")
    first:kill()
    slow = "a"
    local second = project:start "resume"
    t.wait_for(function()
      return server:count "/me" == 2 and held.query.client == "a"
    end, "b's call")
    held:answer(grant)
    assert.same({ "a", "b" }, second:json())
    assert.equal(2, server:count "/me")
  end)
end)

it("hides each of many keys, also one inside another", function()
  local project = t.project()
  project:serve(function(request)
    return { json = { "a" .. request.headers["x-api-key"] .. "\0z" } }
  end)
  local replies = project:eval [[local replies = {}
    for n = 1, 60 do
      local key = ("hush-hush-%d"):format(n * 7919 % 1000 + 1000):rep(n % 3 + 1)
      ration.http { url = "$URL/x", headers = { ["X-Api-Key"] = key:sub(1, 13) } }
      replies[n] = ration.http({ url = "$URL/x", headers = { ["X-Api-Key"] = key } }).data[1]
    end
    return replies]]
  assert.equal(("a[redacted]\0z"):rep(60), table.concat(replies))
  assert_free_of(project, "hush-1")
end)

describe("a word that may be a key or an id", function()
  for way, source in pairs {
    ["a variable"] = [[return ration.http({ url = "$URL/v6/" .. os.getenv "EX2" }).data.target]],
    ["the script"] = [[return ration.http({ url = "$URL/v6/hush4hush4hush4hush" }).data.target]],
    ["a provider that the script defines"] = [[return ration.define("own", {
      url = "$URL/v6/hush4hush4hush4hush", operations = { x = { get = "/x" } } }).x({}).target:sub(1, -3)]],
  } do
    it("in a URL from " .. way .. " is printed and replayed, but not stored or exported", function()
      local project = t.project { env = { EX2 = SUSPECT } }
      project:serve(echo)
      assert.equal("/v6/" .. SUSPECT, project:eval(source))
      assert.equal("/v6/" .. SUSPECT, project:run({ "replay", "1", env = { EX2 = false } }):json())
      t.assert_contains("may be keys", project:run("export 1 run.jsonl"):ok().stderr)
      assert_free_of(project, SUSPECT)
      t.assert_lacks(SUSPECT, project:run("show 1 --json"):ok().stdout)
      assert.equal("/v6/[redacted]", t.project():run({ "replay", project:path "run.jsonl" }):json())
    end)
  end

  local SETTINGS = "url: $URL/accounts/" .. SUSPECT .. "\noperations: {me: {get: /me, cache: 1h}}"

  it("comes out of the cache whole, on any machine that has it in its settings", function()
    local project, server = t.acme(SETTINGS, { { json = { account = SUSPECT } } })
    for _, arguments in ipairs { { "call", "acme", "me" }, elsewhere(project, { "call", "acme", "me" }) } do
      assert.same({ account = SUSPECT }, project:run(arguments):json())
      assert.same({ account = SUSPECT }, project:run(arguments):json())
    end
    assert.equal(1, server:count())
    assert_free_of(project, SUSPECT)
  end)

  it("is found by a replay that has it as an argument", function()
    local project = t.acme(SETTINGS, { "7" })
    assert.equal(7, project:eval("return acme.me { id = ration.params.id }", "-p id=" .. SUSPECT))
    assert.equal(7, project:run("replay 1"):json())
    project:run("export 1 run.jsonl"):ok()
    t.assert_lacks(SUSPECT, project:read "run.jsonl")
    assert.equal(7, t.project():run({ "replay", project:path "run.jsonl" }):json())
  end)

  it("is not exported from a reply that came before it was sent", function()
    local project = t.project()
    project:serve { { json = { SUSPECT } }, "7" }
    local source = [[local id = ration.http({ url = "$URL/ids" }).data[1]
      return id == "%s" and ration.http({ url = "$URL/" .. id }).data]]
    assert.equal(7, project:eval(source:format(SUSPECT)))
    project:run("export 1 run.jsonl"):ok()
    t.assert_lacks(SUSPECT, project:read "run.jsonl")
    assert.equal(7, t.project():run({ "replay", project:path "run.jsonl" }):json())
  end)

  it("leaves a replay's calls in their order, from before and after it was suspected", function()
    local project = t.acme("operations: {item: {get: /item}}", { "1", "2" })
    local source = [[local id = io.open("id"):read "a"
      return { acme.item { id = id }, #os.getenv "EX2", (acme.item { id = id }) }]]
    project:write("id", SUSPECT)
    assert.same({ 1, #SUSPECT, 2 }, project:eval(source, { env = { EX2 = SUSPECT } }))
    assert.same({ 1, #SUSPECT, 2 }, project:run("replay 1"):json())
  end)

  it("is sealed in a job's log", function()
    local project = jobs.project("job: {script: job.lua, every: 1h}", { env = { EX2 = SUSPECT } })
    project:write("job.lua", 'io.write(os.getenv "EX2", " [sealed:]\\n")')
    jobs.run_until(project, "2026-06-10T13:00:01Z")
    t.assert_contains(SUSPECT .. " [sealed:]", project:run("jobs log job"):ok().stdout)
    project:run("export 1 run.jsonl"):ok()
    assert_free_of(project, SUSPECT)
  end)

  it("is sealed when it was typed at the REPL", function()
    local project = t.project()
    local server = project:serve(echo)
    local typed = ('ration.http({ url = "%s/%s" }).data.target\n'):format(server.url, SUSPECT)
    t.assert_contains(SUSPECT, project:run({ stdin = typed }):ok().stdout)
    assert_free_of(project, SUSPECT)
  end)

  it("is hidden in an error", function()
    local project = t.acme(SETTINGS, { { status = 400, json = { error = "bad key " .. SUSPECT } } })
    t.assert_contains("bad key [redacted]", project:run("call acme me"):exits(1).stderr)
    assert_free_of(project, SUSPECT)
  end)

  it("as a param is sealed until the run is done, and is exported", function()
    local project = t.project()
    local source = [[print(ration.params.id) assert(os.getenv "READY")]]
    project:script(source, "-p id=" .. SUSPECT):exits(1)
    assert_free_of(project, SUSPECT)
    t.assert_contains(SUSPECT, project:run("runs --json"):ok().stdout)
    t.assert_contains("--param id=", project:run(elsewhere(project, { "resume" })):exits(2).stderr)
    project:run("export 1 run.jsonl"):ok()
    assert.equal(SUSPECT .. "\n", t.project():run({ "replay", project:path "run.jsonl" }):exits(1).stdout)
    assert.equal(SUSPECT .. "\n", project:run({ "resume", env = { READY = "1" } }):ok().stdout)
    assert.equal(SUSPECT .. "\n", project:run(elsewhere(project, { "replay", "1" })):ok().stdout)
  end)

  it("as an operation's argument is data, also in a later URL", function()
    local project = t.acme('operations: {commit: {get: "/commits/{sha}"}}', echo)
    local source =
      'local sha = %q; return acme.commit { sha = sha }.target .. ration.http { url = "$URL/" .. sha }.status'
    local output = project:script(source:format(SUSPECT)):ok().stdout
    assert.equal("", project:run("export 1 run.jsonl"):ok().stderr)
    assert.equal(output, t.project():run({ "replay", project:path "run.jsonl" }):ok().stdout)
  end)
end)

describe("a token that comes in a reply", function()
  local USE = [[assert(os.getenv "READY")
    ration.http { url = "$URL/x", headers = { Authorization = "Bearer " .. token } }
    assert(os.getenv "DONE")
    return ration.http({ url = "$URL/y", headers = { Authorization = "Bearer " .. token } }).data]]

  local function granting(grant)
    local project = t.project()
    return project,
      project:serve(function(request)
        return request.path == "/token" and grant or "7"
      end)
  end

  local function asking(pick, options)
    local ask = 'local reply = ration.http { url = "$URL/token", method = "POST", %s }; local token = %s; '
    return ask:format(options or "", pick) .. USE
  end

  local GRANT = { json = { data = { { accessToken = SUSPECT, password = "is not needed here" } } } }
  local TOKEN = "reply.data.data[1].accessToken"
  local GOES_ON = { READY = "1", DONE = "1" }

  for way, case in pairs {
    ["under a name that says so"] = { GRANT, TOKEN },
    ["as a bare `token`"] = { { json = { token = SUSPECT } }, "reply.data.token" },
    ["in a form"] = {
      { body = "a=1&access_token=" .. SUSPECT, headers = { ["Content-Type"] = "text/plain" } },
      'reply.data:match "token=(.*)"',
    },
    ["in a header"] = { { headers = { ["X-Auth-Token"] = SUSPECT } }, 'reply.headers["x-auth-token"]' },
    ["under any name, once it is used"] = { { json = { sid = SUSPECT } }, "reply.data.sid", is_late = true },
    ["in a long reply, once it is used"] = {
      { json = { ("x"):rep(6000), SUSPECT, ("y"):rep(6000) } },
      "reply.data[2]",
      is_late = true,
    },
  } do
    it(way .. " is sealed, and serves a resume", function()
      local project, server = granting(case[1])
      project:script(asking(case[2]), { env = { READY = case.is_late and "1" } }):exits(1)
      assert_free_of(project, SUSPECT)
      assert.equal(7, project:run({ "resume", env = GOES_ON }):json())
      assert.equal(3, server:count())
      assert.equal("Bearer " .. SUSPECT, server.requests[3].headers.authorization)
      project:run("export 1 run.jsonl"):ok()
      assert_free_of(project, SUSPECT)
      assert.equal(7, project:run("replay 1"):json())
      assert.equal(7, t.project():run({ "replay", project:path "run.jsonl" }):json())
    end)
  end

  for _, options in ipairs { "safe = true", 'body = "grant_type=client_credentials"' } do
    it("is asked for again on another machine, with " .. options, function()
      local project, server = granting(GRANT)
      project:script(asking(TOKEN, options), { env = { READY = "1" } }):exits(1)
      assert.equal(7, project:run(elsewhere(project, { "resume", env = GOES_ON })):json())
      assert.same({ "/token", "/y" }, { server.requests[3].path, server.requests[4].path })
      assert.equal("Bearer " .. SUSPECT, server.requests[4].headers.authorization)
    end)
  end

  it("and expires is asked for again by a resume, which pays for nothing else twice", function()
    local project, server = t.acme("limits: {day: {max: 3, per: day}}\noperations: {quote: {get: /quote}}", {
      { json = { access_token = SUSPECT .. "A", expires_in = 3600 } },
      "1",
      "2",
      { json = { access_token = SUSPECT .. "B", expires_in = 3600 } },
      "3",
    })
    local source = [[local grant = ration.http { url = "$URL/token", body = "grant_type=client_credentials" }
      return ration.map({ 1, 2, 3 }, function(n)
        return acme.quote { n = n, access_token = grant.data.access_token }
      end, { concurrency = 1 })]]
    project:script(source):exits(75)
    project.clock:skip(86400)
    assert.same({ 1, 2, 3 }, project:run("resume"):json())
    assert.equal(5, server:count())
    assert.equal(SUSPECT .. "B", server.requests[5].query.access_token)
    assert.same({ 1, 2, 3 }, project:run("replay 1"):json())
    assert_free_of(project, SUSPECT)
  end)

  it("and is renewed leaves the resume with the run's clock", function()
    local project, server = t.acme("operations: {quote: {get: /quote}}", function(request)
      return request.path == "/token" and { json = { access_token = SUSPECT, expires_in = 60 } } or "7"
    end)
    project
      :script([[ration.http { url = "$URL/token", body = "grant_type=client_credentials" }
      acme.quote { day = os.date "%F" } error()]])
      :exits(1)
    project.clock:skip(86400)
    project:run("resume"):exits(1)
    assert.same({ 2, 1 }, { server:count "/token", server:count "/quote" })
  end)

  for request, sent in pairs {
    ['body = "a=1&grant_type=client_credentials"'] = 2,
    ['json = { grant_type = "client_credentials" }'] = 2,
    ['json = { grant_types = { "client_credentials" } }'] = 1, -- this registers a client
  } do
    it(("after a timeout is asked for %d times with %s"):format(sent, request), function()
      local project = t.project()
      local server = project:serve { { status = 504 }, GRANT }
      project:script(('ration.http { url = "$URL/token", %s } error()'):format(request)):exits(1)
      project:run("resume"):exits(1)
      assert.equal(sent, server:count())
    end)
  end

  it("in the URL of a redirect is sealed", function()
    local project = t.project()
    project:serve { { status = 302, headers = { Location = "/in?access_token=" .. SUSPECT } }, "7" }
    t.assert_contains(SUSPECT, project:eval 'return ration.http({ url = "$URL/x" }).url')
    project:run("export 1 run.jsonl"):ok()
    assert_free_of(project, SUSPECT)
  end)

  it("in a cached reply's header is sealed once it is used", function()
    local project =
      granting { json = { 1 }, headers = { ["X-Sid"] = SUSPECT, ["Cache-Control"] = "max-age=60" } }
    assert.equal(
      7,
      project:eval(
        'local token = ration.http({ url = "$URL/token" }).headers["x-sid"]; ' .. USE,
        { env = GOES_ON }
      )
    )
    assert_free_of(project, SUSPECT)
  end)

  it("to a call that is not safe leaves the resume to the machine that got it", function()
    local project, server = granting(GRANT)
    project:script(asking(TOKEN)):exits(1)
    local refused = project:run(elsewhere(project, { "resume", env = { READY = "1" } })):exits(1)
    t.assert_contains("resume the run there", refused.stderr)
    assert.equal(1, server:count())
    assert.equal(7, project:run({ "resume", env = GOES_ON }):json())
    assert.equal(3, server:count())
  end)

  it("is served from the cache only to the machine that got it", function()
    local project, server = t.acme("operations: {token: {get: /token, cache: 1h}}", GRANT)
    for _, arguments in ipairs { { "call", "acme", "token" }, elsewhere(project, { "call", "acme", "token" }) } do
      assert.same(GRANT.json, project:run(arguments):json())
      assert.same(GRANT.json, project:run(arguments):json())
    end
    assert.equal(2, server:count())
    assert_free_of(project, SUSPECT)
  end)
end)

it("gives back any text as it came, though it looks sealed", function()
  local PIECES = { "[sealed:", "[sealed:]", "]", "AAAA", ("B"):rep(44), SUSPECT, "[redacted]", " ", "=" }
  math.randomseed(4)
  local texts = {}
  for index = 1, 200 do
    texts[index] = ""
    for _ = 1, math.random(8) do
      texts[index] = texts[index] .. PIECES[math.random(#PIECES)]
    end
  end
  local settings = "url: $URL/" .. SUSPECT .. "\noperations: {all: {get: /all, cache: 1h}}"
  local project, server = t.acme(settings, { { json = texts } })
  local label = table.concat(texts, "", 1, 20)
  for _ = 1, 2 do
    assert.same(
      { texts, label },
      project:eval("return { acme.all {}, ration.params.label }", { "-p", "label=" .. label })
    )
  end
  assert.same({ texts, label }, project:run("replay 2"):json())
  assert.equal(1, server:count())
end)
