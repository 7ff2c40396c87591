-- Which failures are tried again, and the one set of errors.
local t = require "support"

local OPERATIONS = [[
operations:
  quote: {get: /quote}
  order: {post: /order}
  search: {post: /search, safe: true}
]]

describe("a safe call", function()
  it("is tried five times, with waits that double", function()
    local project, server = t.acme(OPERATIONS, { status = 500 })
    local raised = project:error_of "acme.quote {}"
    t.assert_fields({ code = "service_unavailable", provider = "acme", operation = "quote" }, raised)
    t.assert_fields({ status = 500, attempts = 5, retryable = true }, raised)
    assert.equal(5, server:count())
    for index, seconds in ipairs { 1, 2, 4, 8 } do
      assert.is_true(server:gaps()[index] >= seconds / 2)
    end
    assert.is_true(project.clock:skipped() <= 15 * 1.5)
  end)

  it("follows the provider's `retry`", function()
    local project, server = t.acme(OPERATIONS .. "retry: {tries: 2, base: 40s}", { status = 502 })
    assert.equal(2, project:error_of("acme.quote {}").attempts)
    t.assert_between(20, 65, server:gaps()[1])
  end)

  for name, fault in pairs {
    ["a dropped connection"] = { drop = true },
    ["a reset connection"] = { reset = true },
    ["a body cut short"] = { body = "123456", truncate = 3 },
    ["a chunked body cut short"] = { raw = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n1\r\n" },
  } do
    it("recovers from " .. name, function()
      local project = t.acme(OPERATIONS, { fault, "7", fault, "8" })
      local replies = project:eval [[
        local get, post = acme.quote:fetch {}, acme.search:fetch {}
        return { get.data, get.attempts, post.data, post.attempts }
      ]]
      assert.same({ 7, 2, 8, 2 }, replies)
    end)
  end

  it("takes its turn at the limiter with every attempt", function()
    local failed = {}
    local project, server = t.acme(
      OPERATIONS .. "limits: {second: {max: 1, within: 1s}, day: {max: 100, per: day}}",
      t.strict({ max = 1, within = 1 }, function(request)
        if request.query.n % 2 == 0 and not failed[request.query.n] then
          failed[request.query.n] = true
          return { status = 500 }
        end
      end)
    )
    project:eval "ration.map({ 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 }, function(n) return acme.quote { n = n } end)"
    assert.same({ 15, 0, 15 }, { server:count(), server:count(429), project:quota().day.used })
  end)

  it("is charged for a resend after a reused connection dies", function()
    local project, server =
      t.acme(OPERATIONS .. "limits: {day: {max: 100, per: day}}", { "1", { drop = true }, "2" })
    assert.equal(2, project:eval "acme.quote { n = 1 }; return acme.quote { n = 2 }")
    assert.equal(server.requests[1].connection, server.requests[2].connection)
    assert.same({ 3, 3 }, { server:count(), project:quota().day.used })
  end)
end)

describe("a call that is not safe", function()
  for name, fault in pairs {
    ["is dropped"] = { drop = true },
    ["is reset"] = { reset = true },
    ["is cut short"] = { body = "123456", truncate = 3 },
  } do
    it("is not sent again when its connection " .. name, function()
      local project, server = t.acme(OPERATIONS, fault)
      t.assert_fields(
        { code = "outcome_unknown", retryable = false, attempts = 1 },
        project:error_of "acme.order {}"
      )
      assert.equal(1, server:count())
    end)

    it("is not sent again when a reused connection " .. name, function()
      local project, server = t.acme(OPERATIONS, { ["/quote"] = "{}", ["/order"] = fault })
      assert.equal("outcome_unknown", project:error_of("acme.quote {}; acme.order { size = 1 }").code)
      assert.equal(1, server:count "/order")
    end)
  end

  it("is not sent again after its deadline", function()
    local project, server = t.acme(OPERATIONS .. "timeout: 500ms", { hang = true })
    assert.equal("outcome_unknown", project:error_of("acme.order {}").code)
    assert.equal(1, server:count())
  end)

  for _, status in ipairs { 500, 502, 504 } do
    it("is not sent again after a " .. status, function()
      local project, server = t.acme(OPERATIONS, { status = status })
      assert.equal(status, project:error_of("acme.order {}").status)
      assert.equal(1, server:count())
    end)
  end

  it("is sent again, whole, after a plain refusal", function()
    local project, server = t.acme(OPERATIONS, { { status = 429 }, "{}" })
    project:eval "acme.order { size = 3 }"
    assert.same({ '{"size":3}', '{"size":3}' }, t.pluck(server.requests, "body"))
  end)

  it("is tried again, free of charge, when nothing could be sent", function()
    local project, server = t.acme(OPERATIONS .. "limits: {day: {max: 3, per: day}}")
    server:stop()
    t.assert_fields(
      { code = "service_unavailable", attempts = 5, charged = false },
      project:error_of "acme.order {}"
    )
    assert.equal(0, project:quota().day.used)
  end)
end)

describe("a scarce allowance", function()
  for name, fault in pairs { ["a 500"] = { status = 500 }, ["a lost reply"] = { drop = true } } do
    it("is not burnt on " .. name, function()
      local project, server = t.acme(OPERATIONS .. "limits: {day: {max: 10, per: day}}", fault)
      t.assert_fields({ attempts = 1, charged = true }, project:error_of "acme.quote {}")
      assert.equal(1, server:count())
    end)
  end

  it("allows another try after a reply that is free", function()
    local project =
      t.acme(OPERATIONS .. "free: [503]\nlimits: {day: {max: 4, per: day}}", { { status = 503 }, "1" })
    assert.equal(1, project:eval "return acme.quote {}")
    assert.equal(1, project:quota().day.used)
  end)

  it("is one of ten a day or fewer", function()
    local project = t.acme(OPERATIONS .. "limits: {day: {max: 11, per: day}}", { { status = 500 }, "1" })
    assert.equal(1, project:eval "return acme.quote {}")
  end)
end)

describe("a status", function()
  for status, expected in pairs {
    [400] = { "invalid_input", 1 },
    [401] = { "unauthorized", 1 },
    [402] = { "out_of_credits", 1 },
    [403] = { "forbidden", 1 },
    [404] = { "not_found", 1 },
    [408] = { "timeout", 5 },
    [410] = { "not_found", 1 },
    [413] = { "result_too_large", 1 },
    [422] = { "invalid_input", 1 },
    [429] = { "rate_limited", 5 },
    [500] = { "service_unavailable", 5 },
    [502] = { "source_unavailable", 5 },
    [503] = { "service_unavailable", 5 },
    [504] = { "timeout", 5 },
  } do
    local code, tries = table.unpack(expected)
    it(("of %d is %s"):format(status, code), function()
      local project, server = t.acme(OPERATIONS, { status = status })
      local raised = project:error_of "acme.quote {}"
      t.assert_fields({ code = code, status = status, attempts = tries, retryable = tries > 1 }, raised)
      assert.equal(tries, server:count())
    end)
  end
end)

describe("an error inside a 200", function()
  local settings = OPERATIONS
    .. [[
errors:
  - {field: Note, code: rate_limited, pause: 1m}
  - {field: Information, code: daily_allowance_used}
  - {field: error, code: invalid_input}
]]

  it("is waited out when it is a rate limit", function()
    local project, server = t.acme(settings, { '{"Note":"5 calls a minute"}', '{"price":1}' })
    assert.same({ price = 1 }, project:eval "return acme.quote {}")
    t.assert_waited(60, server:gaps()[1])
  end)

  it("is raised with the server's words", function()
    local project, server = t.acme(settings, '{"Information":"25 requests a day"}')
    local raised = project:error_of "acme.quote {}"
    assert.equal("daily_allowance_used", raised.code)
    t.assert_contains("25 requests a day", raised.message)
    assert.equal(1, server:count())
  end)

  it("is not seen in a field that is empty or deeper down", function()
    local project = t.acme(settings, '{"error":null,"rows":[{"Note":"x"}]}')
    assert.same({ rows = { { Note = "x" } } }, project:eval "return acme.quote {}")
  end)
end)

describe("a reply that cannot be read", function()
  for _, body in ipairs { '{"price":', "<html>Sign in</html>", '{"a":1} {"a":2}' } do
    it("is bad_response, not data: " .. body, function()
      local project, server = t.acme(OPERATIONS, body)
      assert.equal("bad_response", project:error_of("return acme.quote {}").code)
      assert.equal(1, server:count())
    end)
  end
end)

describe("an uncaught error", function()
  it("is one line with the script's place, the code and the server's words", function()
    local project = t.acme(OPERATIONS, { status = 404, json = { message = "no such\nsymbol\27[2J" } })
    local run = project:script("\n\nacme.quote {}"):exits(1)
    local line = run.stderr:match "[^\n]*not_found[^\n]*"
    for _, part in ipairs { "script1.lua:3", "acme", "no such", "symbol" } do
      t.assert_contains(part, line)
    end
    t.assert_lacks("\27", run.stderr)
    assert.equal("", run.stdout)
  end)
end)
