local t = require "support"
local tablex = require "pl.tablex"

local META = "io.modelcontextprotocol/"
local STATELESS =
  { [META .. "protocolVersion"] = "2026-07-28", [META .. "clientCapabilities"] = t.json.decode "{}" }

local ACME = [[
  auth: {bearer: "${ACME_KEY}"}
  limits: {day: {max: 3, per: day, only: [rare]}}
  operations: {quote: {get: /quote}, kept: {get: /kept, cache: 1h}, rare: {get: /rare}}
]]
local KEY = "k3y-that-must-not-show"

-- A client of `ration mcp`. Every line that the server prints must be JSON, and under 40,000 bytes.
local Client = {}
Client.__index = Client

function Client.start(project, meta)
  local process = project:start { "mcp", "--config", project:path "ration.yaml", cwd = "..", stdin = true }
  return setmetatable({ process = process, meta = meta, sent = 0, received = {} }, Client)
end

function Client:send(method, params)
  self.sent = self.sent + 1
  params = tablex.union(params or {}, { _meta = self.meta })
  self.process:write(
    t.json.encode { jsonrpc = "2.0", id = self.sent, method = method, params = params } .. "\n"
  )
  return self.sent
end

function Client:receive(id)
  return t.wait_for(function()
    local lines, rest = self.process.stdout:match "^(.*\n)(.*)$"
    self.process.stdout = rest or self.process.stdout
    for line in (lines or ""):gmatch "(.-)\n" do
      local message = assert(t.json.decode(line), line)
      assert(#line < 40000, #line)
      table.insert(self.received, message)
    end
    for _, message in ipairs(self.received) do
      if message.id == id then
        return message
      end
    end
  end, function()
    return "an answer from " .. tostring(self.process)
  end)
end

function Client:ask(method, params)
  return self:receive(self:send(method, params))
end

function Client:begin(arguments)
  return self:send("tools/call", { name = "work", arguments = arguments })
end

-- The structured answer, which the text must repeat.
function Client:answer(id)
  local result = self:receive(id).result
  assert.same(result.structuredContent, (t.json.decode(result.content[1].text)))
  assert.equal(result.structuredContent.code ~= nil, result.isError)
  return result.structuredContent
end

function Client:call(arguments)
  return self:answer(self:begin(arguments))
end

function Client:cancel(id)
  local message = { jsonrpc = "2.0", method = "notifications/cancelled", params = { requestId = id } }
  self.process:write(t.json.encode(message) .. "\n")
end

-- Serves `source` as the tool `work`, with more `settings` in YAML's flow style.
local function serve(source, settings, handler)
  local project, server = t.acme(ACME, handler, { env = { ACME_KEY = KEY } })
  local tool = ("\ntools:\n  work: {script: work.lua, description: Works, %s}\n"):format(settings or "")
  project:write("ration.yaml", project:read "ration.yaml" .. tool)
  project:write("work.lua", 'local ration = require "ration" local acme = ration.api "acme" ' .. source)
  return Client.start(project), project, server
end

local function states(project)
  return t.pluck(project:run("runs --json"):json(), "state")
end

describe("ration mcp", function()
  it("gives its client a token that a reply brought, but seals it in the result and the log", function()
    local token = "hush4hush4hush4hush"
    local client, project = serve("local grant = acme.quote {} print(grant.id_token) return grant", "", {
      { json = { id_token = token } },
    })
    client.meta = STATELESS
    t.assert_contains(token, t.json.encode(client:call()))
    t.assert_lacks(token, project:stored())
  end)

  it("greets and lists its tools in the handshake era", function()
    local client = serve(
      "",
      [[read_only: true, params: {cik: {required: true, description: A number},
        years: {type: integer, default: 5, max: 9},
        tickers: {default: [7203], choices: [7203, ON], max: 2}, all: boolean}]]
    )
    for wanted, given in pairs {
      ["2025-03-26"] = "2025-03-26",
      ["2026-07-28"] = "2025-11-25",
      x = "2025-11-25",
    } do
      assert.equal(given, client:ask("initialize", { protocolVersion = wanted }).result.protocolVersion)
    end
    assert.same({}, client:ask("ping").result)
    local tool = client:ask("tools/list").result.tools[1]
    t.assert_fields({ name = "work", description = "Works", annotations = { readOnlyHint = true } }, tool)
    assert.same({ "cik" }, tool.inputSchema.required)
    t.assert_fields({
      cik = { type = "string", description = "A number" },
      years = { type = "integer", default = 5, maximum = 9 },
      tickers = {
        type = "array",
        items = { type = "string", enum = { "7203", "ON" } },
        default = { "7203" },
        maxItems = 2,
      },
      all = { type = "boolean" },
    }, tool.inputSchema.properties)
    assert.equal(-32602, client:ask("tools/call", { name = "other" }).error.code)
    assert.equal(-32602, client:ask("tools/call", { name = "work", arguments = { 1 } }).error.code)
    assert.equal(-32602, client:ask("tools/list", { cursor = "2" }).error.code)
    assert.equal(-32601, client:ask("resources/list").error.code)
    client.process:close_stdin()
    client.process:ok()
  end)

  it("serves the stateless era", function()
    local client = serve "return 1"
    assert.equal(-32602, client:ask("server/discover").error.code)
    client.meta = tablex.union(STATELESS, { [META .. "protocolVersion"] = "2030-01-01" })
    t.assert_fields(
      { code = -32022, data = { supported = { "2026-07-28" }, requested = "2030-01-01" } },
      client:ask("tools/list").error
    )
    client.meta = STATELESS
    assert.same({ "2026-07-28" }, client:ask("server/discover").result.supportedVersions)
    t.assert_fields({ resultType = "complete", cacheScope = "private" }, client:ask("tools/list").result)
    local result = client:receive(client:begin()).result
    t.assert_fields(
      { resultType = "complete", structuredContent = { run = 1, data = 1, trimmed = false } },
      result
    )
    assert.equal("ration", result._meta[META .. "serverInfo"].name)
  end)

  it(
    "goes on after lines that are no requests, answers a batch as one, and finishes at the end of its input",
    function()
      local _, project = serve "return 7"
      local call = '{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"work"}}'
      local input = '{"id":\n\r\n[]\n{"id":{},"method":"ping"}\n{"id":null,"method":"ping"}\n['
        .. call
        .. ',{"method":"x"},{"id":2,"method":"ping"}]'
      local lines = {}
      for line in project:run({ "mcp", stdin = input }):ok().stdout:gmatch "(.-)\n" do
        table.insert(lines, (t.json.decode(line)))
      end
      assert.same({ -32700, -32600, -32600, -32600 }, t.pluck(t.pluck(lines, "error"), "code"))
      assert.same({ 2, "a" }, t.pluck(lines[5], "id"))
      assert.equal(7, lines[5][2].result.structuredContent.data)
    end
  )

  it("hands arguments over as data, and refuses those that do not fit before anything runs", function()
    local client, project = serve(
      "local p = ration.params return { p.text, p.list, p.count, math.type(p.count), p.mode, ration.params { "
        .. 'text = "", list = {}, count = { type = "integer" }, mode = "", ratios = { 0.5 } } }',
      "params: {text: string, list: list, count: {type: integer, default: 2}, ratios: {type: list, items: number}}, "
        .. "fixed: {mode: safe}"
    )
    for _, text in ipairs {
      "--sandbox",
      "true",
      "007",
      "",
      'a\0b\n"$(x)" ${ACME_KEY} [redacted]',
      ("é"):rep(4000),
    } do
      local list = { text:sub(1, 40), "b, c" }
      local data = client:call({ text = text, list = list }).data
      assert.same({ text, list, 2, "integer", "safe" }, { table.unpack(data, 1, 5) })
      t.assert_fields({ text = text, list = list }, data[6])
    end
    local exact = '{"text":"","list":[],"count":3.0,"ratios":[0.1234567890123456]}'
    client.process:write(
      ('{"id":"n","method":"tools/call","params":{"name":"work","arguments":%s}}\n'):format(exact)
    )
    t.assert_fields({ count = 3, ratios = { 0.1234567890123456 } }, client:answer("n").data[6])
    for _, arguments in ipairs { { mode = "other" }, { count = "3" }, { list = { 1 } }, { offset = -1 } } do
      assert.equal("invalid_input", client:call(arguments).code)
    end
    assert.equal(7, #states(project))
  end)

  it("keeps what a script prints, and any credential, from stdout", function()
    local client = serve [[acme.quote {} print("printed", os.getenv "ACME_KEY") os.execute "echo ran; cat"
      return { key = os.getenv "ACME_KEY", input = io.read "a" }]]
    assert.same({ key = "[redacted]", input = "" }, client:call().data)
    client.process:wait_for "printed%s+%[redacted%]\nran\n"
    assert.equal(1, #client.received)
  end)

  it("shares the budget and the cache, and continues a run that stopped at a limit", function()
    local client, project, server = serve "acme.kept {} for n = 1, 3 do acme.rare { n = n } end return true"
    project:script("acme.kept {} acme.rare {}"):ok()
    local failure = client:call()
    t.assert_fields({ code = "rate_limited", provider = "acme", limit = "day", run = 2 }, failure)
    t.assert_between(12 * 3600 - 60, 12 * 3600 + 1, failure.retryAfterSeconds)
    assert.equal(4, #server.requests)
    project.clock:skip(failure.retryAfterSeconds)
    t.assert_fields({ data = true, run = 2 }, client:call { run = 2 })
    assert.equal(5, #server.requests)
  end)

  it("tells a client that asks what a call is waiting for, until it is answered or cancelled", function()
    local project, server = t.acme(
      "limits: {slow: {max: 1, within: 20s}}\noperations: {quote: {get: /quote}}",
      nil,
      { real_clock = true }
    )
    project:write(
      "ration.yaml",
      project:read "ration.yaml" .. "\ntools: {work: {script: work.lua, description: Works}}"
    )
    project:write("work.lua", 'for n = 1, 3 do require("ration").api("acme").quote { n = n } end')
    local client = Client.start(project)
    local function begin(token)
      client.meta = { progressToken = token }
      return client:begin()
    end
    local function heard(token)
      client:ask "ping"
      local notes = tablex.filter(client.received, function(message)
        return message.method == "notifications/progress" and message.params.progressToken == token
      end)
      return t.pluck(notes, "params")
    end
    begin(nil)
    local first = begin "first"
    begin(7)
    t.wait_for(function()
      local last = table.remove(heard "first")
      return last and last.message:find "acme: .*slow.*, resumes in %d+"
    end)
    client:cancel(first)
    local count = #heard "first"
    t.wait_for(function()
      return #heard(7) > count
    end)
    assert.same({ count, 0, 1 }, { #heard "first", #heard(nil), server:count() })
    assert.same({ 1, 2 }, { table.unpack(t.pluck(heard(7), "progress"), 1, 2) })
  end)

  it("gives a failure's details without secrets, or says that they do not fit", function()
    local client = serve(
      [[if ration.params.size then
        local details = { ("x"):rep(ration.params.size), os.getenv "ACME_KEY" }
        error { code = "ambiguous", message = "Which?", details = details }
      end
      acme.quote {}]],
      "params: {size: integer}",
      { status = 400, body = '{\n  "fields": ["symbol"],\n  "key": "' .. KEY .. '"\n}' }
    )
    assert.same({ fields = { "symbol" }, key = "[redacted]" }, client:call().details)
    assert.same({ "x", "[redacted]" }, client:call({ size = 1 }).details)
    local failure = client:call { size = 20000 }
    assert.same({ "ambiguous", true }, { failure.code, failure.trimmed, failure.details })
  end)

  it("stops at max_calls", function()
    local client, _, server = serve("for n = 1, 9 do acme.quote { n = n } end", "max_calls: 2")
    local failure = client:call()
    assert.equal("budget_exceeded", failure.code)
    t.assert_contains("that `max_calls` allows", failure.message)
    assert.equal(2, #server.requests)
  end)

  it("pages any large result from the store, for the next server too, and loses nothing", function()
    local client, project, server = serve(
      [[acme.quote {} math.randomseed(1)
      local function text(length)
        local parts = {}
        for i = 1, length do parts[i] = ({ '"', "\\", "é", "\n", "word " })[math.random(5)] end
        return table.concat(parts)
      end
      local rows = {}
      for i = 1, 300 do rows[i] = { id = i, text = text(math.random(100)) } end
      return ({ rows = rows, inner = { note = "n", ["a.b"] = { rows = rows } }, text = text(20000),
        wide = { 1, { text(15000) } } })[ration.params.shape] ]],
      "params: {shape: string}"
    )
    local later = Client.start(project)
    for shape, path in pairs { rows = "data", inner = "data.a.b.rows", text = "data", wide = "jsonText" } do
      local answer, parts = client:call { shape = shape }, {}
      assert.is_true(answer.trimmed)
      while answer do
        assert.equal(path, answer.page.of)
        local part = answer.jsonText or shape == "inner" and answer.data["a.b"].rows or answer.data
        tablex.insertvalues(parts, type(part) == "table" and part or { part })
        local run = #parts % 2 == 0 and answer.run or nil
        answer = answer.trimmed and later:call { shape = shape, offset = answer.page.nextOffset, run = run }
      end
      local whole = project:run({ "run", "work.lua", "--param", "shape=" .. shape }):json()
      parts = shape == "text" and table.concat(parts)
        or shape == "wide" and t.json.decode(table.concat(parts))
        or parts
      assert.same(shape == "inner" and whole["a.b"].rows or whole, parts)
    end
    assert.equal("invalid_input", later:call({ shape = "rows", offset = 300 }).code)
    assert.equal("not_found", later:call({ shape = "other", offset = 1 }).code)
    assert.equal("not_found", later:call({ shape = "other", run = 1 }).code)
    assert.equal(8, #server.requests)
  end)

  it("pages through its own result without `run`, though another server has stored a newer one", function()
    local client, project = serve("return tostring(acme.quote {}):rep(50000)", "", { "1", "2" })
    local first_page = client:call()
    assert.matches("^2+$", Client.start(project):call().data)
    assert.matches("^1+$", client:call({ offset = first_page.page.nextOffset }).data)
  end)

  it("runs calls side by side, and sends nothing for one that is cancelled", function()
    local client, project, server = serve(
      "local id = ration.params.id acme.quote { id = id } while id == 1 do end return 1",
      "params: {id: integer}",
      { hang = true }
    )
    local ids = {}
    for n = 1, 2 do
      ids[n] = client:begin { id = n }
      server:wait_for(n)
    end
    client:cancel(ids[1])
    server.requests[2]:answer "{}"
    assert.equal(1, client:answer(ids[2]).data)
    server.requests[1]:answer "{}"
    client.process:wait_for "run 1 %a+"
    client:ask "ping"
    assert.equal(2, #client.received)
    assert.same({ "done", "failed" }, states(project))
  end)

  it("outlives workflows that fail, die or hang", function()
    local client = serve(
      [[local how = ration.params.how
      if how == "raise" then error(("long "):rep(20000)) end
      if how == "exit" then os.exit(3) end
      if how == "die" then os.execute "kill -9 $PPID" end]],
      "params: {how: string}"
    )
    for how, words in pairs { raise = "work.lua:2: long", exit = "status 3", die = "signal" } do
      local failure = client:call { how = how }
      assert.equal("script_failed", failure.code)
      t.assert_contains(words, failure.message)
    end
    assert.same({ run = 4, trimmed = false }, client:call())
    assert.equal("timeout", serve("while true do end", "timeout: 200ms"):call().code)
  end)

  it("ends its runs when it is told to stop", function()
    local client, project = serve 'ration.file.write("began", "") while true do end'
    local id = client:begin()
    t.wait_for(function()
      return project:read "began"
    end, "the run to begin")
    client.process:signal("sigterm"):ok()
    assert.equal("cancelled", client:answer(id).code)
  end)
end)

describe("tools in ration.yaml", function()
  it("are checked, each problem at its line", function()
    local project = t.project { files = { ["a.lua"] = "return (" } }
    t.assert_contains("there are no tools", project:run("mcp"):exits(2).stderr)
    project:config [[
      tools:
        a b: {script: a.lua, description: A}
        b: {script: a.lua}
        c: {script: a.lua, description: C, params: {offset: integer}}
        d: {script: a.lua, description: D, params: {n: {type: integer, default: many}}}
        e: {script: a.lua, description: E, params: {n: {type: strng}}}
        f: {script: a.lua, description: F, params: {n: {default: x, choices: [y]}}}
        g: {script: missing.lua, description: G}
        h: {script: a.lua, description: H}
    ]]
    local problems = project:run("check"):exits(2).stderr
    for line, words in ipairs {
      "name",
      "description",
      "paging",
      "integer",
      "`string`",
      "default",
      "missing.lua",
    } do
      assert.matches(("ration.yaml:%d: [^\n]*%s"):format(line + 1, words), problems)
    end
    t.assert_contains("a.lua:1:", problems)
    assert.equal("", project:run("mcp"):exits(2).stdout)
  end)

  it("include the example", function()
    local check = t.project():run {
      "check",
      "--config",
      t.root .. "/scripts/ration.yaml",
      env = { EDGAR_USER_AGENT = "A a@example.test" },
    }
    t.assert_contains("1 tool", check:ok().stdout)
  end)
end)
