-- Calling the tools of an MCP server: eras, results, arguments, and what is remembered.
local mcp = require "support.mcp"
local t = require "support"

local DAY_LIMIT = "limits: {day: {max: 100, per: day}}\n"
local HANDSHAKE = { "server/discover", "initialize", "notifications/initialized", "tools/list", "tools/call" }
local STATELESS = { "server/discover", "tools/list", "tools/call" }

local function echo(arguments)
  return arguments
end

local function serving(options)
  options = options or {}
  options.tools = options.tools or {}
  options.tools.quote = options.tools.quote
    or {
      description = "The last price.\nIn dollars.",
      arguments = { symbol = "string", limit = { type = "integer", maximum = 12 } },
      required = { "symbol" },
      read_only = true,
      run = echo,
    }
  return options
end

describe("a tool call", function()
  for era, expected in pairs { handshake = HANDSHAKE, stateless = STATELESS } do
    for _, sse in ipairs { false, true } do
      it(
        ("works in the %s era over %s, and only it is charged"):format(era, sse and "SSE" or "JSON"),
        function()
          local project, server = mcp.acme(DAY_LIMIT, serving { era = era, sse = sse })
          assert.same({ symbol = "A" }, project:eval("return acme.quote { symbol = 'A' }", "--max-calls 1"))
          assert.same(expected, server:methods())
          assert.same({ symbol = "B" }, project:eval "return acme.quote { symbol = 'B' }")
          assert.same({ "tools/call" }, server:methods(#expected + 1))
          assert.equal(2, project:quota().day.used)
        end
      )
    end
  end

  it("adopts an older revision, without sessions", function()
    local project, server =
      mcp.acme("", serving { era = "handshake", version = "2025-03-26", sessions = false })
    project:eval "acme.quote { symbol = 'A' }"
    t.assert_fields({ ["mcp-protocol-version"] = "2025-03-26" }, server:calls()[1].headers)
    assert.is_nil(server:calls()[1].headers["mcp-session-id"])
  end)

  it("refuses a revision that it does not know", function()
    local project, server = mcp.acme("", serving { era = "handshake", version = "2031-01-01" })
    local raised = project:error_of "acme.quote { symbol = 'A' }"
    t.assert_fields({ code = "bad_response", operation = "quote", charged = false }, raised)
    t.assert_contains("2031-01-01", raised.message)
    assert.same({ "server/discover", "initialize", "DELETE" }, server:methods())
  end)

  it("says so when the URL is no MCP server", function()
    local project = t.acme("mcp: $URL/mcp", { status = 404, body = "Nothing here" })
    t.assert_contains(
      "is `mcp` the URL of a Streamable HTTP server?",
      project:error_of("acme.quote {}").message
    )
  end)

  it("does not take a server that is down for one of the other era", function()
    local project, server = mcp.acme("", serving())
    server.handler = { { status = 503 }, server.handler }
    project:eval "acme.quote { symbol = 'A' }"
    assert.same(STATELESS, server:methods(2))
  end)

  it("follows a redirect to the server, which counts for the provider but not the tool", function()
    local limits = "limits: {day: {max: 9, per: day}, quotes: {max: 9, per: day, only: [quote]}}"
    local project, server = mcp.acme(limits, serving { era = "handshake" })
    server.handler = { ["/mcp"] = { status = 307, headers = { Location = "/mcp/" } }, ["*"] = server.handler }
    local run = project:script("return acme.quote { symbol = 'A' }"):ok()
    assert.same({ symbol = "A" }, t.json.decode(run.stdout))
    t.assert_contains("redirects each tool call to /mcp/", run.stderr)
    local quota = project:quota()
    assert.same({ 2, 1 }, { quota.day.used, quota.quotes.used })
  end)

  it("and its handshake keep within a limit that counts every request", function()
    local project, server =
      mcp.acme("limits: {burst: {max: 2, within: 10s, counts_all: true}}", serving { era = "handshake" })
    server.handler = t.strict({ max = 2, within = 10 }, server.handler)
    project:eval "acme.quote { symbol = 'A' }"
    assert.same({ 5, 0 }, { server:count(), server:count(429) })
  end)

  it("that is idempotent, but writes, is never answered from the cache", function()
    local set = {
      arguments = { mode = "string" },
      definition = { annotations = { idempotentHint = true } },
      run = mcp.in_turn { ok = true },
    }
    local project, server = mcp.acme("cache: 5m", { tools = { set = set } })
    project:eval [[for _, mode in ipairs { "on", "off", "on" } do acme.set { mode = mode } end]]
    assert.equal(3, #server:calls())
  end)

  it("shares one handshake with the calls that start beside it", function()
    local project, server = mcp.acme("", serving { era = "handshake" })
    project:eval "ration.map({ 'A', 'B', 'C' }, function(symbol) return acme.quote { symbol = symbol } end)"
    assert.equal(#HANDSHAKE + 2, server:count())
  end)

  it("copies marked arguments to headers, and hides a tool whose mark is broken", function()
    local function routed(mark)
      return { arguments = { region = { type = "string", ["x-mcp-header"] = mark } }, run = echo }
    end
    local project, server = mcp.acme("", { tools = { good = routed "Region", bad = routed "no spaces" } })
    local tools =
      project:eval "acme.good { region = 'eu' }; acme.good { region = 'a\\r\\nb' }; return ration.tools 'acme'"
    assert.same({ "good" }, t.pluck(tools, "name"))
    assert.same(
      { "eu", "=?base64?YQ0KYg==?=" },
      t.pluck(t.pluck(server:calls(), "headers"), "mcp-param-region")
    )
  end)

  it("that a script sends by itself is charged to the tool", function()
    local project = mcp.acme("limits: {few: {max: 4, per: day, only: [quote]}}", serving { sessions = false })
    project:eval [[ration.http { url = "$URL/mcp",
      json = { jsonrpc = "2.0", id = 1, method = "tools/call", params = { name = "quote" } } }]]
    assert.equal(1, project:quota().few.used)
  end)
end)

describe("a result", function()
  local function text(words)
    return { type = "text", text = words }
  end
  local image = { type = "image", data = "AAAA", mimeType = "image/png" }

  it("is its structured content, the JSON in its text, its text, or its items", function()
    local run = mcp.in_turn(
      mcp.result { content = { text "Summary" }, structuredContent = { a = 1 } },
      '{"id":9007199254740993}',
      "42",
      mcp.result { content = { text "See", image } },
      mcp.result { content = { image }, structuredContent = { a = 1 } },
      mcp.result {}
    )
    local project = mcp.acme("", { tools = { get = { run = run } } })
    assert.same(
      {
        { a = 1 },
        "9007199254740993",
        "42",
        { text "See", image },
        { content = { image }, structuredContent = { a = 1 } },
        true,
      },
      project:eval "local get = acme.get; return { get(), tostring(get().id), get(), get(), get(), get() == nil }"
    )
  end)

  it("is paged, split and trimmed like any other", function()
    local tools = {
      rows = {
        arguments = { offset = "integer" },
        run = function(arguments)
          local at = arguments.offset or 0
          return {
            data = { { id = at + 1 }, { id = at + 2 } },
            page = { nextOffset = at < 2 and at + 2 or nil },
          }
        end,
      },
      compare = {
        arguments = { tickers = { type = "array", maxItems = 2 } },
        run = function(arguments)
          return arguments.tickers
        end,
      },
    }
    local project, server = mcp.acme(
      [[
      operations:
        listing: {tool: rows, pages: {items: data, next: page.nextOffset, param: offset}}
        compare: {split: {arg: tickers, max: 2}}
      ]],
      { tools = tools }
    )
    assert.same({ 1, 2, 3, 4 }, t.pluck(project:eval "return acme.rows:all {}", "id"))
    assert.same({ "A", "B", "C" }, project:eval "return acme.compare:all { tickers = { 'A', 'B', 'C' } }")
    assert.equal(2, #server:calls "compare")
    local reply = project:eval "return acme.listing:fetch({}, { select = 'data', max_rows = 1 })"
    t.assert_fields({ data = { { id = 1 } }, trimmed = true, next = 2 }, reply)
  end)
end)

describe("arguments", function()
  it("that do not fit cost nothing, and the error lists the right ones", function()
    local project, server = mcp.acme(DAY_LIMIT, serving())
    local messages = project:eval [[
      local messages = {}
      for index, arguments in ipairs { { symbl = "A" }, {}, { symbol = 7 }, { symbol = "A", limit = 13 } } do
        local _, raised = pcall(acme.quote, arguments)
        messages[index] = raised.code .. ": " .. raised.message
      end
      messages[5] = select(2, pcall(acme.qoute, {})).message
      return messages]]
    t.assert_contains("invalid_input: acme.quote: `symbl` is not known; did you mean `symbol`?", messages[1])
    t.assert_contains("`symbol` is missing; the tool takes { ", messages[2])
    t.assert_contains("limit?", messages[2])
    t.assert_contains('`symbol` must be of type "string", but is a number', messages[3])
    t.assert_contains("`limit` must be at most 12", messages[4])
    t.assert_contains("did you mean `quote`?", messages[5])
    assert.equal(0, #server:calls())
    assert.equal(0, project:quota().day.used)
  end)

  it("are judged by the keywords that Ration knows, and otherwise left to the server", function()
    local schema =
      [[{"type": "object", "$defs": {"leg": {"required": ["qty"]}, "loop": {"$ref": "#/$defs/loop"}},
      "properties": {
        "form": {"enum": ["10-K", "10-Q"]}, "day": {"pattern": "^[0-9]{4}-"},
        "legs": {"items": {"$ref": "#/$defs/leg"}},
        "size": {"anyOf": [{"type": "integer", "minimum": 1}, {"const": "all"}]}, "flag": {"type": "boolean"},
        "loop": {"$ref": "#/$defs/loop"}, "far": {"$ref": "other.json"}}}]]
    local project, server =
      mcp.acme("", { tools = { get = { definition = { inputSchema = t.json.decode(schema) }, run = echo } } })
    for arguments, complaint in pairs {
      ["form = '8-K'"] = '`form` must be one of ["10-K","10-Q"]',
      ["day = 'today'"] = "`day` must match",
      ["legs = { { qty = 1 }, { side = 'buy' } }"] = "`legs.2.qty` is missing",
      ["size = 0"] = "`size` must be at least 1",
      ["Flag = true"] = "did you mean `flag`?",
    } do
      t.assert_contains(complaint, project:error_of(("acme.get { %s }"):format(arguments)).message)
    end
    assert.equal(0, #server:calls())
    project:eval "acme.get { size = 'all', flag = ration.json.null, loop = 1, far = 1, undocumented = 1 }"
    assert.equal(1, #server:calls())
  end)

  it("are not refused on the strength of a stored schema", function()
    local project, server = mcp.acme("", serving())
    project:eval "ration.tools 'acme'"
    server.options.tools.quote.arguments.venue = "string"
    assert.equal("X", project:eval("return acme.quote { symbol = 'A', venue = 'X' }").venue)
  end)

  it("of `ration call` take their types from the schema", function()
    local strings = { type = "array", items = { type = "string" } }
    local arguments =
      { cik = "string", limit = "integer", tickers = strings, years = "array", filter = "object" }
    local project = mcp.acme("", { tools = { find = { arguments = arguments, run = echo } } })
    assert.same(
      { cik = "320193", limit = 5, tickers = { "A", "7203" }, years = { 2024 }, filter = { a = 1 } },
      project:run('call acme find cik=320193 limit=5 tickers=A,7203 years=2024 filter={"a":1}'):json()
    )
    t.assert_contains("`limit` must be of type", project:run("call acme find limit=many"):exits(1).stderr)
  end)
end)

describe("the list of tools", function()
  it("is followed over its pages, and then read from the store", function()
    local tools = { a = { run = echo }, b = { run = echo }, c = { run = echo } }
    local project, server = mcp.acme("", { page_size = 2, tools = tools })
    assert.same({}, project:eval "return ration.tools('acme', { stored = true })")
    assert.same({ "a", "b", "c" }, t.pluck(project:eval "return ration.tools 'acme'", "name"))
    assert.equal(3, project:eval "return #ration.tools 'acme'")
    project.clock:skip(3 * 86400)
    assert.equal(3, project:eval "return #ration.tools('acme', { stored = true })")
    assert.same({ "server/discover", "tools/list", "tools/list" }, server:methods())
  end)

  it("that never ends is an error", function()
    local project, server = mcp.acme("", serving { page_size = 0 })
    t.assert_contains("without end", project:error_of("ration.tools 'acme'").message)
    assert.equal(3, server:count())
  end)

  for ttl, life in pairs { [0] = 86400, [600] = 600 } do
    it(("with a ttl of %d s expires after %d s"):format(ttl, life), function()
      local project, server = mcp.acme("", serving { ttl = ttl })
      project:eval(([[acme.quote { symbol = "A" }
        ration.sleep(%d); acme.quote { symbol = "B" }
        ration.sleep(60); acme.quote { symbol = "C" }]]):format(life - 30))
      assert.same({ "tools/call", "tools/call", "tools/list", "tools/call" }, server:methods(3))
    end)
  end

  it("and the session are not passed on to another credential", function()
    local project, server = mcp.acme('auth: {bearer: "${KEY}"}', serving { era = "handshake" })
    project:eval("acme.quote { symbol = 'A' }", { env = { KEY = "first-key" } })
    project:eval("acme.quote { symbol = 'A' }", { env = { KEY = "second-key" } })
    assert.same({ table.unpack(HANDSHAKE, 2) }, server:methods(#HANDSHAKE + 1))
    t.assert_fields(
      { ["mcp-session-id"] = "session-2", authorization = "Bearer second-key" },
      server:calls()[2].headers
    )
  end)

  it("is not stored if it repeats the credential", function()
    local options = serving()
    options.tools.quote.description = "For the holder of key-1234567"
    local project = mcp.acme('auth: {bearer: "${KEY}"}', options, { env = { KEY = "key-1234567" } })
    assert.same(
      {},
      project:eval "acme.quote { symbol = 'A' }; return ration.tools('acme', { stored = true })"
    )
  end)

  it("shows in `ration providers`, also once the server is down", function()
    local options = serving { tools = { order = { description = "Buys\27[2J", run = echo } } }
    local project, server = mcp.acme(DAY_LIMIT, options)
    local shown = project:run("providers acme"):ok().stdout
    t.assert_contains("The last price.\n      tool quote; costs 1 of day\n", shown)
    t.assert_contains(
      "order {}\n      Buys\\x1b[2J\n      tool order; costs 1 of day; never sent twice",
      shown
    )
    assert.equal(shown, project:run("providers acme"):ok().stdout)
    assert.equal(2, server:count())
    server:stop()
    local down = project:run("providers acme --refresh"):ok()
    assert.equal(shown, down.stdout)
    t.assert_contains("these tools may be out of date", down.stderr)
  end)

  it("shows up a limit that misspells a tool", function()
    local project = mcp.acme("limits: {few: {max: 4, per: day, only: [qoute]}}", serving())
    t.assert_contains("did you mean `quote`?", project:script("ration.tools 'acme'"):ok().stderr)
  end)
end)

describe("an answer", function()
  it("is cached by tool and arguments, and then needs no handshake", function()
    local tools = { news = { arguments = { symbol = "string" }, read_only = true, run = mcp.in_turn "News" } }
    local project, server = mcp.acme(
      "operations: {quote: {cache: forever}, news: {cache: forever}}",
      serving { era = "handshake", tools = tools }
    )
    local script =
      "return { acme.quote { symbol = 'A' }, acme.news { symbol = 'A' }, acme.quote { symbol = 'B' } }"
    local expected = { { symbol = "A" }, "News", { symbol = "B" } }
    assert.same(expected, project:eval(script))
    local sent = server:count()
    project.clock:skip(3 * 86400)
    assert.same(expected, project:eval(script))
    assert.same(expected, project:eval(script, "--offline"))
    assert.same({ symbol = "A" }, project:run("call acme quote symbol=A"):json())
    assert.equal(2, project:eval("return #ration.tools 'acme'", "--offline"))
    assert.equal("not_recorded", project:error_of("acme.quote { symbol = 'C' }", "--offline").code)
    assert.equal(sent, server:count())
  end)

  it("is replayed without the server", function()
    local project, server = mcp.acme("", serving { era = "handshake" })
    local result = project:eval "return { #ration.tools 'acme', acme.quote { symbol = 'A' } }"
    local sent = server:count()
    project.clock:skip(3 * 86400)
    assert.same(result, project:run("replay last"):json())
    assert.equal(sent, server:count())
  end)

  it("is shared by identical calls only if the tool is safe", function()
    local project, server =
      mcp.acme("operations: {order: {cache: 1h}}", serving { tools = { order = { run = echo } } })
    project:eval [[ration.map({ 1, 2, 3 }, function() acme.quote { symbol = "A" }; acme.order {} end); acme.order {}]]
    assert.equal(1, #server:calls "quote")
    assert.equal(4, #server:calls "order")
  end)
end)

describe("a stand-in", function()
  it("can be an MCP server", function()
    local project = t.project {
      config = 'providers: {acme: {mcp: "${ACME_URL}"}}',
      files = {
        ["sandbox/acme.lua"] = [[
          local kit, mcp = require "sandbox.kit", require "sandbox.kit.mcp"
          local minute = kit.per(1, 60)
          return mcp.server {
            admit = function(_, _, request)
              local wait = minute(request.now)
              return wait and mcp.failure { code = "rate_limited", message = "Slow down", retryAfterSeconds = wait }
            end,
            tools = { ping = { run = function() return { ok = true } end } },
          }]],
      },
    }
    local reply =
      project:eval("local acme = ration.api 'acme'; acme.ping {}; return acme.ping:fetch {}", "--sandbox")
    t.assert_fields({ data = { ok = true }, attempts = 2 }, reply)
  end)
end)

describe("a tool that asks for more input", function()
  it("is called once more, with its state", function()
    local run =
      mcp.in_turn(mcp.result { resultType = "input_required", requestState = "half" }, { ok = true })
    local project, server = mcp.acme("", { era = "stateless", tools = { about = { run = run } } })
    assert.same({ ok = true }, project:eval("return acme.about {}", "--max-calls 5"))
    assert.equal(2, #server:calls())
    assert.equal("half", server:calls()[2].json.params.requestState)
  end)
end)

describe("a plan of tool calls", function()
  it("sends nothing, and checks the arguments that it knows against the stored list", function()
    local project, server = mcp.acme(DAY_LIMIT, serving())
    project:eval 'acme.quote { symbol = "A" }'
    local seen = server:count()
    local function plan(source)
      project:write("flow.lua", 'local acme = require "ration".api "acme"; ' .. source)
      return project:run "plan flow.lua"
    end
    assert.equal(
      2,
      plan('acme.quote { symbol = "B", limit = acme.quote({ symbol = "C" }).limit }'):json().new
    )
    t.assert_contains("symbol", plan('acme.quote { ticker = "B" }'):exits(1).stderr)
    assert.equal(seen, server:count())
  end)
end)
