-- What can go wrong with a tool call: the tool's errors, lost sessions, broken streams and cancellation.
local mcp = require "support.mcp"
local t = require "support"

local OK = { ok = true }

-- A project whose server has the tools `get`, which only reads and gives these outcomes in turn, and `other`.
local function scripted(settings, options, ...)
  options.tools = {
    get = { read_only = not options.unsafe, arguments = { id = "integer" }, run = mcp.in_turn(...) },
    other = { read_only = true, run = mcp.in_turn(OK) },
  }
  return mcp.acme(settings, options)
end

local function gap(server, first)
  return server:calls()[first + 1].at - server:calls()[first].at
end

local function said(words)
  return { { type = "text", text = words } }
end

local PLACES = {
  ["structured content"] = function(fields)
    return { isError = true, content = said "It failed", structuredContent = { error = fields } }
  end,
  ["JSON in the text"] = function(fields)
    return { isError = true, content = said(t.json.encode(fields)) }
  end,
  ["the result itself"] = function(fields)
    fields.isError, fields.content = true, said(fields.message)
    return fields
  end,
}

describe("a tool's error", function()
  for place, shape in pairs(PLACES) do
    it(("in %s is waited out, closes only its own allowance, and is never cached"):format(place), function()
      local project, server = scripted(
        "limits: {day: {max: 300, per: day}}\noperations: {get: {cache: forever}}",
        {},
        mcp.result(shape { code = "rate_limited", message = "Slow down", retryAfterSeconds = 12 }),
        mcp.result(shape { code = "daily_allowance_used", message = "No more today" }),
        OK
      )
      local raised = project:error_of "acme.get {}"
      t.assert_fields({ code = "daily_allowance_used", attempts = 2, charged = true }, raised)
      t.assert_contains("No more today", raised.message)
      t.assert_between(12 * 3600 - 30, 12 * 3600, raised.retry_after)
      t.assert_waited(12, gap(server, 1))

      project:script("acme.get {}"):exits(75)
      assert.same(OK, project:eval "return acme.other {}")
      assert.equal(2, #server:calls "get")
      project.clock:set "2026-06-11T00:00:05Z"
      assert.same(OK, project:eval "return acme.get {}")
      assert.equal(3, #server:calls "get")
    end)
  end

  it("closes the limit that is about its allowance", function()
    local limits = "limits: {few: {max: 4, per: day, only: [get], code: daily_allowance_used}}"
    local project, server =
      scripted(limits, {}, mcp.failure { code = "daily_allowance_used", message = "Used" })
    assert.equal("few", project:error_of("acme.get {}").limit)
    t.assert_fields({ limit = "few", charged = false }, project:error_of "acme.get {}")
    assert.equal(1, #server:calls())
  end)

  it("gives the candidates of an ambiguous name", function()
    local project = scripted(
      "",
      {},
      mcp.failure { code = "ambiguous", message = "Fund 2020 (CIK 320193) or 3M (0000066740)?" },
      mcp.failure { code = "ambiguous", message = "Which?", candidates = { { cik = 1 } } }
    )
    assert.same({ "320193", "0000066740" }, project:error_of("acme.get {}").details.candidates)
    assert.same({ { cik = 1 } }, project:error_of("acme.get {}").details.candidates)
  end)

  it("is tried as often as its code allows", function()
    for code, tries in pairs {
      service_unavailable = 5,
      source_unavailable = 2,
      not_found = 1,
      access_revoked = 1,
    } do
      local project, server = scripted("", {}, mcp.failure { code = code, message = "No" })
      t.assert_fields({ code = code, attempts = tries }, project:error_of "acme.get {}")
      assert.equal(tries, #server:calls())
    end
  end)

  it("keeps a code of the server's own, unless a rule translates it", function()
    local project = scripted(
      "errors: [{body: no licence, code: forbidden}]",
      {},
      mcp.failure { code = "E17", message = "Odd" },
      mcp.result { isError = true, content = said "You have no licence" },
      "The firm had no licence"
    )
    t.assert_fields({ code = "invalid_input", provider_code = "E17" }, project:error_of "acme.get {}")
    assert.equal("forbidden", project:error_of("acme.get {}").code)
    assert.equal("The firm had no licence", project:eval "return acme.get {}")
  end)
end)

describe("a reply that is no answer to the call", function()
  for name, reply in pairs {
    ["another call's"] = { json = { jsonrpc = "2.0", id = 0, result = { structuredContent = OK } } },
    ["a web page"] = { body = "<title>Welcome</title>", headers = { ["Content-Type"] = "text/html" } },
    ["empty"] = { status = 202 },
  } do
    it("is an error: " .. name, function()
      assert.equal("bad_response", scripted("", {}, mcp.reply(reply)):error_of("acme.get {}").code)
    end)
  end
end)

local function stream(...)
  return { headers = { ["Content-Type"] = "text/event-stream" }, chunks = { ... } }
end

local function answer_to(request)
  return mcp.event { id = request.json.id, result = { structuredContent = OK } }
end

describe("a tool that is not safe", function()
  for name, outcome in pairs {
    ["a dropped connection"] = mcp.reply { drop = true },
    ["a stream that ends early"] = mcp.reply(stream ": wait\n\n"),
    ["a gateway's timeout"] = mcp.reply { status = 504 },
  } do
    it("is not sent again after " .. name .. ", as a safe one is", function()
      local project, server = scripted("", { unsafe = true }, outcome, OK)
      t.assert_fields({ code = "outcome_unknown", charged = true }, project:error_of "acme.get {}")
      assert.equal(1, #server:calls())
      assert.equal(2, scripted("", {}, outcome, OK):eval "return acme.get:fetch().attempts")
    end)
  end

  it("is whatever the file says so of, against the server's mark", function()
    local project, server = scripted("operations: {get: {safe: false}}", {}, mcp.reply { status = 500 }, OK)
    assert.equal("service_unavailable", project:error_of("acme.get {}").code)
    assert.equal(1, #server:calls())
  end)

  it("is not sent again by a resume, which needs no handshake", function()
    local project, server = scripted("", { unsafe = true, era = "handshake" }, OK)
    project:script("acme.get {}; assert(os.getenv 'READY')"):exits(1)
    local sent = server:count()
    project:run({ "resume", env = { READY = "1" } }):ok()
    assert.equal(sent, server:count())
  end)

  it("has its session ended with the run", function()
    local project, server = scripted("", { unsafe = true, era = "handshake" }, OK)
    project:eval "acme.get {}"
    assert.same({}, server.options.sessions)
    local sent = server:count()
    project:eval "acme.get {}"
    assert.same(
      { "initialize", "notifications/initialized", "tools/call", "DELETE" },
      server:methods(sent + 1)
    )
  end)
end)

describe("a server that has changed", function()
  local LIMIT = "limits: {day: {max: 100, per: day}}"

  it("gets one new session for all the calls that lost theirs, and each is counted once", function()
    local project, server = scripted(LIMIT, { era = "handshake" }, OK)
    project:eval "acme.get {}"
    server.options.sessions = {}
    project:eval "ration.map({ 1, 2, 3 }, function(id) return acme.get { id = id } end)"
    assert.same({ ["session-2"] = true }, server.options.sessions)
    assert.equal(3, server:count(404))
    assert.equal(4, project:quota().day.used)
  end)

  it("is not sent more than its rate because it lost a session", function()
    local project, server = scripted("limits: {burst: {max: 1, within: 10s}}", { era = "handshake" }, OK)
    project:eval "acme.get {}"
    server.options.sessions = {}
    project:eval "acme.get {}"
    t.assert_waited(10, gap(server, 2))
  end)

  it("is asked for its tools after it has said that they changed", function()
    local project, server = scripted("", {}, function(_, request)
      return mcp.reply(stream(mcp.event { method = "notifications/tools/list_changed" }, answer_to(request)))
    end, OK)
    for _ = 1, 3 do
      project:eval "acme.get {}"
    end
    assert.same({ "tools/call", "tools/list", "tools/call", "tools/call" }, server:methods(3))
  end)

  it("is given up on if it loses every session", function()
    local project, server = scripted("", { era = "handshake" }, mcp.reply { status = 404 })
    assert.equal("not_found", project:error_of("acme.get {}").code)
    assert.equal(3, #server:calls())
  end)

  for from, to in pairs { handshake = "stateless", stateless = "handshake" } do
    it(("is followed from the %s era to the other"):format(from), function()
      local project, server = scripted(LIMIT, { era = from }, OK)
      project:eval "acme.get {}"
      server.options.era = to
      assert.same(OK, project:eval "return acme.get {}")
      assert.equal(2, project:quota().day.used)
    end)
  end

  it("is asked for its tools when one is gone", function()
    local project, server = scripted("", {}, OK)
    project:eval "acme.get {}"
    server.options.tools.gets, server.options.tools.get = server.options.tools.get, nil
    t.assert_contains("no tool `get`; did you mean `gets`?", project:error_of("acme.get {}").message)
  end)
end)

describe("an event stream", function()
  it("is read in any pieces, past other messages, and left at the answer", function()
    math.randomseed(7)
    local project, server = scripted("", {}, function(_, request)
      local ending = ({ "\n", "\r\n", "\r" })[request.json.params.arguments.id % 3 + 1]
      local text = (
        "\239\187\191: hello\n\ndata:\n\n"
        .. mcp.event { method = "notifications/progress" }
        .. mcp.event {
          id = 0,
          result = {},
        }
        .. answer_to(request):gsub(",", ",\ndata: ")
      ):gsub("\n", ending)
      local reply = stream()
      while text ~= "" do
        local length = math.random(40)
        table.insert(reply.chunks, text:sub(1, length))
        text = text:sub(length + 1)
      end
      reply.open, reply.every = true, 0.001
      return mcp.reply(reply)
    end)
    local script = "local ids = {}; for id = 1, 30 do ids[id] = id end\n"
      .. "return ration.map(ids, function(id) return acme.get { id = id } end)"
    assert.same(require("pl.tablex").new(30, OK), project:eval(script))
    assert.equal(30, #server:calls())
  end)

  it("leaves its connection for the next call", function()
    local project, server = scripted("", { sse = true }, OK)
    project:eval "for id = 1, 3 do acme.get { id = id } end"
    assert.equal(1, server.connections)
  end)

  it("is bounded by max_reply_size", function()
    local project = scripted("max_reply_size: 2000", {}, mcp.reply(stream("data: " .. ("x"):rep(3000))))
    assert.equal("result_too_large", project:error_of("acme.get {}").code)
  end)

  it("has the server's requests answered while it is open", function()
    local project, server = scripted("", { era = "handshake" }, function()
      local reply =
        stream(mcp.event { id = "a", method = "ping" }, mcp.event { id = "b", method = "roots/list" })
      reply.open = true
      return mcp.reply(reply)
    end)
    local run = project:start_script "return acme.get {}"
    server:wait_for(7)
    local answers = {}
    for index = 6, 7 do
      answers[server.requests[index].json.id] = server.requests[index].json
    end
    assert.same({}, answers.a.result)
    assert.equal(-32601, answers.b.error.code)
    server.requests[5]:send(answer_to(server.requests[5]))
    assert.same(OK, run:json())
  end)

  local function interrupted(resumed)
    local options = { era = "handshake", unsafe = true }
    local project, server = scripted("", options, mcp.reply(stream "id: e1\nretry: 150\ndata:\n\n"))
    server.handler = { ["GET /mcp"] = resumed, ["*"] = server.handler }
    return project, server
  end

  it("that ends early is taken up after the wait that it asks for", function()
    local project, server = interrupted(function(request)
      return stream(answer_to(request.server:calls()[1]))
    end)
    assert.same(OK, project:eval "return acme.get {}")
    local call, resumed = server.requests[5], server.requests[6]
    t.assert_fields({ ["last-event-id"] = "e1", ["mcp-session-id"] = "session-1" }, resumed.headers)
    t.assert_waited(0.15, resumed.at - call.at)
    assert.equal(1, #server:calls())
  end)

  it("that cannot be taken up does not pass for a lost session", function()
    local project, server = interrupted { status = 404, json = { error = "Session not found" } }
    assert.equal("outcome_unknown", project:error_of("acme.get {}").code)
    assert.equal(1, #server:calls())
  end)
end)

describe("a call that times out", function()
  local SCRIPT = "acme.other {}; ration.with_timeout(0.2, acme.get, {})"

  it("is cancelled by name in a session", function()
    local project, server = scripted("", { era = "handshake" }, mcp.reply { hang = true })
    assert.equal("timeout", project:error_of(SCRIPT).code)
    local last = server.requests[server:count()].json
    assert.equal("notifications/cancelled", last.method)
    assert.equal(server:calls("get")[1].json.id, last.params.requestId)
  end)

  it("for a list that never comes is cancelled too, and its session is ended", function()
    local project, server = scripted("timeout: 300ms\nretry: {tries: 1}", { era = "handshake" }, OK)
    local usual = server.handler
    server.handler = function(request)
      return request.json and request.json.method == "tools/list" and { hang = true } or usual
    end
    assert.equal("timeout", project:error_of("acme.get {}").code)
    local last_words = server:methods(5)
    table.sort(last_words)
    assert.same({ "DELETE", "notifications/cancelled" }, last_words)
  end)

  it("is only hung up on by a stateless client", function()
    local project, server = scripted("", {}, mcp.reply { hang = true })
    assert.equal("timeout", project:error_of(SCRIPT).code)
    assert.same({ "tools/call", "tools/call" }, server:methods(3))
    t.wait_for(function()
      return server:calls("get")[1].hung_up
    end)
  end)

  it("during the handshake ends the run promptly, at no cost", function()
    local project, server = t.acme("mcp: $URL/mcp", { hang = true })
    assert.equal("timeout", project:error_of("ration.with_timeout(0.2, acme.get, {})").code)
    assert.equal(1, server:count())
  end)
end)

describe("a result that asks for input", function()
  local function asking(method)
    local requests = method and { confirm = { method = method } }
    return mcp.result { resultType = "input_required", requestState = "opaque", inputRequests = requests }
  end

  it("is declined, and the call goes on with the server's state", function()
    local project, server = scripted("", {}, asking "elicitation/create", OK)
    t.assert_fields({ data = OK, attempts = 1 }, project:eval "return acme.get:fetch { id = 1 }")
    local first, second = table.unpack(t.pluck(server:calls(), "json"))
    assert.equal(2, #server:calls())
    assert.not_equal(first.id, second.id)
    t.assert_fields({
      arguments = { id = 1 },
      requestState = "opaque",
      inputResponses = { confirm = { action = "decline" } },
    }, second.params)
  end)

  it("is an error if it needs a model, or never stops asking", function()
    assert.equal(
      "bad_response",
      scripted("", {}, asking "sampling/createMessage"):error_of("acme.get {}").code
    )
    local project, server = scripted("", {}, asking())
    assert.equal("bad_response", project:error_of("acme.get {}").code)
    assert.equal(9, #server:calls())
  end)
end)
