-- The parts of a split are comparable before they are joined, and cover the whole range.
local t = require "support"

describe("the parts of a text", function()
  -- One part for each of `bodies`.
  local function serve(content_type, bodies, settings)
    local replies = {}
    for index, body in ipairs(bodies) do
      replies[index] = { body = body, headers = { ["Content-Type"] = content_type } }
    end
    local project, server = t.acme(
      ("operations: {list: {get: /list, split: {arg: ids, max: 1, %s}}}"):format(settings or ""),
      replies
    )
    return project, ('acme.list:text { ids = "%s" }'):format(("a,b,c"):sub(1, 2 * #bodies - 1)), server
  end

  local function join(...)
    local project, call = serve(...)
    return project:eval("return " .. call)
  end

  local function get_error(...)
    local project, call = serve(...)
    return project:error_of(call).message
  end

  it("share one CSV header, in a script and in the shell", function()
    local bodies = { "day,close\r\n1,10\r\n", "day,close\r\n", "day,close\r\n2,20\r\n" }
    local project, call, server = serve("text/csv", bodies)
    assert.equal("day,close\r\n1,10\r\n2,20\r\n", project:eval("return " .. call))
    assert.equal(3, server:count())
    local run = serve("text/csv", bodies):run("call acme list ids=a,b,c --all"):ok()
    assert.equal(1, select(2, run.stdout:gsub("close", "")))
    t.assert_contains("2,20", run.stdout)
  end)

  it("share it whatever the content type, byte-order marks and last line breaks", function()
    local mark = "\u{FEFF}"
    assert.equal(mark .. "a;b\n1;2\n3;4", join("text/plain", { mark .. "a;b\n1;2", mark .. "a;b\n3;4" }))
    assert.equal("id\n1\n2\n", join("text/csv", { "", "id\n1\n", "id\n2\n" }))
  end)

  it("are not joined under different headers", function()
    local message = get_error("text/csv", { "day,usd\n1,10\n", "day,eur\n2,20\n" })
    t.assert_contains('the header "day,usd" and another "day,eur"', message)
    t.assert_contains("cannot be joined", get_error("text/plain", { "a,b\n1,2\n", "b,a\n2,1\n" }))
  end)

  it("keep every line where there is no header", function()
    assert.equal("1,10\n2,20\n", join("text/csv", { "1,10\n", "2,20\n" }))
    assert.equal("One, two.\nThree.", join("text/plain", { "One, two.", "Three." }))
    assert.equal("a,b\na,b\n", join("text/csv", { "a,b\n", "a,b\n" }, "header_lines: 0"))
  end)

  it("need `header_lines` where repeated lines may be data", function()
    t.assert_contains("set `split.header_lines`", get_error("text/plain", { "0\n1\n", "0\n2\n" }))
    local bodies = { "day,close\ndate,USD\n1,10\n", "day,close\ndate,USD\n2,20\n" }
    t.assert_contains("set `split.header_lines`", get_error("text/csv", bodies))
    assert.equal("day,close\ndate,USD\n1,10\n2,20\n", join("text/csv", bodies, "header_lines: 2"))
    bodies[2] = bodies[2]:gsub("USD", "EUR")
    t.assert_contains("cannot be joined", get_error("text/csv", bodies, "header_lines: 2"))
  end)
end)

describe("the parts of a list", function()
  local CALL = 'return acme.list:all { ids = "a,b,c" }'

  local function serve(settings, replies)
    local operation = "operations: {list: {get: /list, pages: {items: data}, split: {arg: ids, max: 1, %s}}}"
    return t.acme(operation:format(settings), replies)
  end

  it("are not joined in different units", function()
    local replies = { '{"data":[1],"currency":"USD"}', '{"data":[]}', '{"data":[2],"currency":"EUR"}' }
    local project, server = serve("", replies)
    t.assert_contains("`currency` is USD in one part and EUR in another", project:error_of(CALL).message)
    assert.equal(3, server:count())
    assert.same({ 1, 2 }, serve("same: []", replies):eval(CALL))
  end)

  it("agree at the paths in `same`", function()
    local project = serve("same: meta.scale", { '{"data":[1],"meta":{"scale":1000}}', '{"data":[2]}' })
    t.assert_contains("`meta.scale` is 1000 in one part and null in another", project:error_of(CALL).message)
  end)
end)

describe("a range with one end", function()
  local function serve(settings)
    return t.acme(
      ("operations: {list: {get: /list, split: {from: a, to: b, days: 31, %s}}}"):format(settings),
      "[1]"
    )
  end

  it("is refused unsent if it may be too long, and the provider's default is unknown", function()
    local project, server = serve ""
    t.assert_contains("give `b`", project:error_of('acme.list:all { a = "2026-05-10" }').message)
    t.assert_contains("give `a`", project:error_of('acme.list:all { b = "2026-05-10" }').message)
    project:eval 'acme.list:all { a = "2026-05-11" }'
    assert.same({ "/list?a=2026-05-11" }, t.pluck(server.requests, "target"))
  end)

  it("is split up to the provider's default", function()
    local project, server = serve "default_to: today"
    assert.equal("invalid_input", project:error_of('acme.list { a = "2026-05-10" }').code)
    project:eval 'acme.list:all { a = "2026-05-10" }'
    assert.same(
      { "/list?a=2026-05-10&b=2026-06-09", "/list?a=2026-06-10&b=2026-06-10" },
      t.pluck(server.requests, "target")
    )
  end)

  it("is sent as it is if the provider's default fits in one call", function()
    local project, server = serve "default_to: from+6"
    project:eval 'acme.list:all { a = "2020-01-01" }'
    assert.same({ "/list?a=2020-01-01" }, t.pluck(server.requests, "target"))
  end)
end)
