-- What RFC 9110 asks of a client, beyond transport_spec.lua and retries_spec.lua.
local loop = require "support.loop"
local t = require "support"
local uv = require "luv"

local QUOTE = "operations: {quote: {get: /quote}, order: {post: /order}}\n"

local function redirect(status, location)
  return { status = status, headers = { Location = location } }
end

-- The address of a server that says these words to whatever it hears.
local function parrot(words)
  local listener = loop.own(uv.new_tcp())
  assert(listener:bind("127.0.0.1", 0))
  listener:listen(8, function()
    local socket = loop.own(uv.new_tcp())
    listener:accept(socket)
    socket:read_start(function(_, bytes)
      return bytes and socket:write(words)
    end)
  end)
  return "127.0.0.1:" .. listener:getsockname().port
end

describe("a connection that can never be made", function()
  local function refusal(status)
    return ("HTTP/1.1 %d No\r\nContent-Length: 0\r\n\r\n"):format(status)
  end

  local function failure(proxy, words)
    local project, address = t.project(), parrot(words or "")
    project.env.no_proxy = nil
    project:provider(("url: https://%s\nproxy: %q\n"):format(address, proxy:format(address)) .. QUOTE)
    return project:error_of "acme.quote {}"
  end

  for cause, case in pairs {
    ["Unsupported proxy scheme"] = { "never://%s" },
    ["Unsupported proxy syntax"] = { "http://%s:port" },
    ["407"] = { "http://%s", refusal(407), "unauthorized" },
    ["403"] = { "http://%s", refusal(403) },
    ["the right name and password"] = { "socks5://%s", "\5\255", "unauthorized" },
    ["does not speak TLS"] = { "", refusal(400) },
  } do
    it("is tried once: " .. cause, function()
      local raised = failure(case[1], case[2])
      t.assert_contains(cause, raised.message)
      t.assert_fields({ code = case[3] or "service_unavailable", attempts = 1, charged = false }, raised)
    end)
  end

  it("is not one that a busy proxy refuses", function()
    assert.equal(5, failure("http://%s", refusal(503)).attempts)
  end)
end)

describe("a field", function()
  it("never misstates the length of a body", function()
    local project, server = t.acme ""
    project:eval [[ration.http { url = "$URL/x", method = "POST", body = "é", headers = { ["content-length"] = "1" } }]]
    assert.equal("é", server.requests[1].body)
  end)

  it("has a space for a stray CR", function()
    local project =
      t.acme(QUOTE, { raw = "HTTP/1.1 200 OK\r\nNote: a\rb\r\n c\rd\r\nContent-Length: 2\r\n\r\n{}" })
    assert.equal("a b c d", project:eval "return acme.quote:fetch({}).headers.note")
  end)

  it("may give a date in any of the three forms", function()
    for _, form in ipairs { "!%a, %d %b %Y %T GMT", "!%A, %d-%b-%y %T GMT", "!%a %b %e %T %Y" } do
      local project, server = t.acme(QUOTE)
      local date = os.date(form, math.ceil(server:now()) + 7200)
      server.handler = { status = 503, headers = { ["Retry-After"] = date } }
      t.assert_between(7100, 7202, project:error_of("acme.quote {}").retry_after)
    end
  end)
end)

describe("a status that is not known", function()
  it("counts as its class, and past 599 as a 5xx", function()
    assert.equal(7, t.acme(QUOTE, { status = 299, body = "7" }):eval "return acme.quote {}")
    for status, code in pairs { [399] = "bad_response", [499] = "invalid_input", [799] = "service_unavailable" } do
      assert.equal(code, t.acme(QUOTE, { status = status }):error_of("acme.quote {}").code)
    end
  end)
end)

describe("a part of a reply", function()
  local function part(range)
    return {
      status = 206,
      body = "abc",
      headers = { ["Content-Type"] = "text/plain", ["Content-Range"] = range },
    }
  end

  it("does not pass for the whole", function()
    local project =
      t.acme(QUOTE, { part "bytes 0-2/9", part "bytes 0-2/*", part "bytes 0-2/3", part "rows 0-2/9" })
    assert.equal("bad_response", project:error_of("acme.quote {}").code)
    assert.equal("bad_response", project:error_of("acme.quote {}").code)
    assert.same({ "abc", "abc" }, project:eval "return { acme.quote { n = 1 }, acme.quote { n = 2 } }")
  end)

  it("is asked for uncompressed", function()
    local project, server = t.acme("", part "bytes 0-2/9")
    assert.equal(
      "abc",
      project:eval [[return ration.http { url = "$URL/x", headers = { Range = "bytes=0-2" } }.data]]
    )
    assert.equal("identity", server.requests[1].headers["accept-encoding"])
  end)
end)

describe("a redirect", function()
  it("to another origin keeps what describes the body and the reply, and no more", function()
    local project = t.project()
    local home, elsewhere = project:serve(), project:serve()
    home.handler = redirect(307, elsewhere.url)
    project:eval [[ration.http { url = "$URL", method = "PUT", body = "a,b",
      headers = { ["Content-Type"] = "text/csv", Accept = "text/plain", Range = "bytes=1-", Note = "mine" } }]]
    local request = elsewhere.requests[1]
    t.assert_fields(
      { ["content-type"] = "text/csv", accept = "text/plain", range = "bytes=1-" },
      request.headers
    )
    t.assert_lacks("mine", request.head)
  end)

  it("of 303 drops the provider's headers about the body, and the body of a GET", function()
    local project, server = t.acme(
      QUOTE .. "headers: {Content-Type: application/vnd.api+json}",
      { ["/next"] = "{}", ["*"] = redirect(303, "/next") }
    )
    project:eval [[acme.order {}; ration.http { url = "$URL/x", method = "GET", body = "a" }; acme.order { n = 2 }]]
    local sent = {}
    for n, request in ipairs(server.requests) do
      sent[n] = request.headers["content-type"] ~= nil or request.body ~= ""
    end
    assert.same({ true, false, true, false, true, false }, sent)
  end)

  it("may not bring a name or password, but keeps the script's own", function()
    local project, server = t.acme(QUOTE)
    server.handler = redirect(302, (server.url:gsub("//", "//bank.test:pa55word@")))
    local raised = project:error_of "acme.quote {}"
    assert.same({ "bad_response", 1 }, { raised.code, server:count() })
    t.assert_lacks("pa55word", raised.message)

    server.handler = { redirect(302, "/next"), "{}" }
    project:eval(("ration.http { url = %q }"):format((server.url:gsub("//", "//me:mine@"))))
    assert.equal("Basic bWU6bWluZQ==", server.requests[3].headers.authorization)
  end)

  it("may have a fragment, a space or UTF-8 in its Location", function()
    local project, server = t.acme(QUOTE, { redirect(302, "../a b/é?q=x y%2F#top"), "{}" })
    project:eval "acme.quote {}"
    assert.equal("/a%20b/%c3%a9?q=x%20y%2f", server.requests[2].target:lower())
  end)
end)
