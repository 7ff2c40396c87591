-- Connections, TLS, proxies, deadlines, sizes and redirects.
local loop = require "support.loop"
local t = require "support"
local uv = require "luv"

local QUOTE = "operations: {quote: {get: /quote}, order: {post: /order}}\n"
local COUNTED = QUOTE .. "limits: {day: {max: 100, per: day}}\n"

local function redirect(location, status)
  return { status = status or 302, headers = { Location = location } }
end

describe("a connection", function()
  it("is kept for the next call", function()
    local project, server = t.acme(QUOTE)
    project:eval "for n = 1, 5 do acme.quote { n = n } end"
    assert.same({ 5, 1 }, { server:count(), server.connections })
  end)

  it("is replaced, at no cost, when the server has closed it", function()
    local project, server = t.acme(COUNTED, { json = {}, close = true })
    project:eval "acme.quote {}; os.execute 'sleep 0.3'; acme.order {}"
    assert.same({ 2, 2 }, { server:count(), project:quota().day.used })
  end)

  it("that is given up while it is being made harms no later call", function()
    -- A listener whose queue is full leaves new connections waiting.
    local deaf = loop.own(uv.new_tcp())
    assert(deaf:bind("127.0.0.1", 0) and deaf:listen(0, function() end))
    local port = deaf:getsockname().port
    for _ = 1, 4 do
      loop.own(uv.new_tcp()):connect("127.0.0.1", port, function() end)
    end
    local project, server = t.acme(QUOTE)
    local source = [[for turns = 0, 4 do
      assert(not pcall(ration.with_timeout, 0.02, function()
        ration.spawn(ration.http, { url = "http://127.0.0.1:%d/" })
        for _ = 1, turns do ration.sleep(0) end
        while true do end
      end))
    end
    return acme.quote:fetch({}).attempts]]
    assert.same({ 1, 1 }, { project:eval(source:format(port)), server:count() })
  end)

  it("may bring the reply in pieces, after an informational one", function()
    local early = "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\n"
    local project = t.acme(QUOTE, {
      { chunks = { '{"na', 'me":"\xc3', '\xa9"}' }, every = 0.005 },
      { raw = early .. "Content-Type: application/json\r\nContent-Length: 1\r\n\r\n7" },
    })
    assert.same({ { name = "é" }, 7 }, project:eval "return { acme.quote { n = 1 }, acme.quote { n = 2 } }")
  end)

  for name, reply in pairs { silent = { hang = true }, stalled = { chunks = { "[1" }, open = true } } do
    it("is given up at the deadline when " .. name, function()
      local project = t.acme(QUOTE .. "timeout: 200ms\nretry: {tries: 2}", reply)
      t.assert_fields({ code = "timeout", attempts = 2 }, project:error_of "acme.quote {}")
    end)
  end
end)

describe("a reply's header", function()
  local function headers_of(fields, trailers)
    local raw = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n%s\r\n2\r\n{}\r\n0\r\n%s\r\n"
    return t.acme(QUOTE, { raw = raw:format(fields, trailers) }):eval "return acme.quote:fetch({}).headers"
  end

  it("may be folded over lines", function()
    local headers = headers_of('Link: </1>; rel="prev",\r\n\t<http://a.test/3>;\r\n  rel="next"\r\n', "")
    local link = '</1>; rel="prev", <http://a.test/3>; rel="next"'
    assert.same({ link = link, ["transfer-encoding"] = "chunked" }, headers)
  end)

  it("is never taken from a trailer", function()
    assert.equal("one", headers_of("Note: one\r\n", "Note: two\r\n").note)
  end)
end)

describe("a request", function()
  it("with a large body does not wait to be asked for it", function()
    local project, server = t.acme(QUOTE)
    project:eval "acme.order { text = ('x'):rep(1100000) }"
    assert.is_nil(server.requests[1].headers.expect)
  end)

  it("names Ration and the encodings that it reads, unless the script does", function()
    local project, server = t.acme ""
    project:eval [[ration.http { url = "$URL/x" }
      ration.http { url = "$URL/y", headers = { ["user-agent"] = "mine", ["ACCEPT-ENCODING"] = "identity" } }]]
    local usual, own = server.requests[1].headers, server.requests[2].headers
    assert.matches("^ration/[%d.]+$", usual["user-agent"])
    assert.matches("^deflate, gzip", usual["accept-encoding"])
    t.assert_fields({ ["user-agent"] = "mine", ["accept-encoding"] = "identity" }, own)
  end)

  it("for a HEAD waits for no body, even if it was given one", function()
    local project = t.acme "timeout: 2s\nretry: {tries: 1}"
    assert.equal(
      200,
      project:eval [[return ration.http { url = "$URL/x", method = "HEAD", body = "a" }.status]]
    )
  end)

  it("that the server cannot ever serve is sent once", function()
    local project = t.acme(QUOTE, { status = 501 })
    t.assert_fields({ code = "service_unavailable", attempts = 1 }, project:error_of "acme.quote {}")
  end)
end)

describe("TLS", function()
  local function secure(names, settings)
    local project = t.project()
    local server = project:nginx { tls = names, files = { ["/quote"] = "[" .. ("1,"):rep(999) .. "1]" } }
    project:provider(COUNTED .. settings:format(server.ca_file))
    return project, server
  end

  it("trusts a private CA, and carries calls compressed over one HTTP/2 connection", function()
    local project, server = secure(true, "ca_file: %s")
    local sizes =
      project:eval "return ration.map({ 1, 2, 3, 4 }, function(n) return #acme.quote { n = n } end)"
    assert.same({ 1000, 1000, 1000, 1000 }, sizes)
    local requests = server:requests(4)
    for _, request in ipairs(requests) do
      t.assert_fields(
        { protocol = "HTTP/2.0", encoding = "gzip", connection = requests[1].connection },
        request
      )
    end
  end)

  for name, case in pairs {
    ["from an unknown CA"] = { true, "" },
    ["for another name"] = { "DNS:elsewhere.test", "ca_file: %s" },
  } do
    it("refuses a certificate " .. name, function()
      local project, server = secure(table.unpack(case))
      local raised = project:error_of "acme.quote {}"
      t.assert_contains("certificate", raised.message)
      assert.same({ 0, 0 }, { #server:requests(), project:quota().day.used })
    end)
  end
end)

describe("a proxy", function()
  local function proxied(settings)
    local project = t.project()
    local origin, proxy = project:serve '"direct"', project:serve '"proxied"'
    project:provider(QUOTE .. settings)
    project.env.no_proxy = nil
    return project, origin, proxy
  end

  it("is taken from the provider", function()
    local project, origin, proxy = proxied "proxy: $URL2"
    assert.equal("proxied", project:eval "return acme.quote {}")
    assert.equal(origin.url .. "/quote", proxy.requests[1].target)
  end)

  it("is taken from the environment, with its exceptions", function()
    local project, _, proxy = proxied ""
    project.env.http_proxy = proxy.url
    assert.equal("proxied", project:eval "return acme.quote {}")
    project.env.no_proxy = "127.0.0.1"
    assert.equal("direct", project:eval "return acme.quote {}")
  end)
end)

describe("max_reply_size", function()
  local settings = QUOTE .. "max_reply_size: 10000"

  local function text(size)
    return '"' .. ("x"):rep(size - 2) .. '"'
  end

  it("admits a reply of just that size", function()
    assert.equal(9998, t.acme(settings, text(10000)):eval "return #acme.quote {}")
  end)

  for name, reply in pairs {
    ["one byte longer"] = text(10001),
    ["that never ends"] = { chunks = { text(8000), text(8000) }, open = true },
    ["that is small until it is unpacked"] = function()
      return { body = t.gzip(text(2000000)), headers = { ["Content-Encoding"] = "gzip" } }
    end,
  } do
    it("refuses a reply " .. name, function()
      local project, server = t.acme(settings, reply)
      assert.equal("result_too_large", project:error_of("acme.quote {}").code)
      assert.equal(1, server:count())
    end)
  end
end)

describe("a redirect", function()
  it("is a counted call that waits its turn", function()
    local project, server = t.acme(
      QUOTE .. "limits: {day: {max: 100, per: day}, burst: {max: 1, within: 10s}}",
      t.strict({ max = 1, within = 10 }, { ["/quote"] = redirect "/v2/quote", ["/v2/quote"] = "7" })
    )
    assert.equal(7, project:eval "return acme.quote {}")
    assert.same({ 2, 2 }, { server:count(), project:quota().day.used })
  end)

  it("is followed no sooner than its Retry-After, unless that is too long", function()
    local function later(seconds)
      return t.acme(
        QUOTE,
        { { status = 303, headers = { Location = "/result", ["Retry-After"] = seconds } }, "7" }
      )
    end
    local project, server = later(30)
    assert.equal(7, project:eval "return acme.order {}")
    t.assert_waited(30, server.requests[2].at - server.requests[1].at)
    project, server = later(3600)
    t.assert_fields({ code = "service_unavailable", retry_after = 3600 }, project:error_of "acme.quote {}")
    assert.equal(1, server:count())
  end)

  it("that drops the body drops the headers about it", function()
    local project, server = t.acme("", { redirect("/next", 303), "{}" })
    project:eval [[ration.http { url = "$URL/x", method = "POST", body = "a",
      headers = { ["Content-Type"] = "text/csv", Note = "kept" } }]]
    assert.equal("kept", server.requests[2].headers.note)
    t.assert_lacks("text/csv", server.requests[2].head)
  end)

  it("does not take a credential in the body to another origin", function()
    local project = t.project()
    local home, elsewhere = project:serve(), project:serve()
    home.handler = redirect(elsewhere.url, 307)
    project:provider(QUOTE)
    assert.equal("bad_response", project:error_of("acme.order { client_secret = 's3cr3t-t0ken' }").code)
    assert.equal(0, elsewhere:count())
  end)

  it("that loops is bad_response", function()
    local project, server = t.acme(COUNTED, redirect "/quote")
    assert.equal("bad_response", project:error_of("acme.quote {}").code)
    t.assert_between(1, 21, server:count())
  end)

  it("never leads to a local file", function()
    local project, server = t.acme(QUOTE)
    server.handler = redirect("file://" .. project:write("private.json", "{}"))
    assert.equal("bad_response", project:error_of("acme.quote {}").code)
  end)

  for status, expected in pairs { [303] = { "GET", "" }, [307] = { "POST", '{"size":3}' } } do
    it(("of %d continues a POST as a %s"):format(status, expected[1]), function()
      local project, server = t.acme(QUOTE, { redirect("/next", status), "{}" })
      project:eval "acme.order { size = 3 }"
      assert.same(expected, { server.requests[2].method, server.requests[2].body })
    end)
  end

  for _, auth in ipairs {
    '{bearer: "${KEY}"}',
    '{header: X-Key, value: "${KEY}"}',
    '{query: api_key, value: "${KEY}"}',
  } do
    it("carries " .. auth .. " within the provider's origins only", function()
      local project = t.project { env = { KEY = "s3cr3t-t0ken" } }
      local home, elsewhere = project:serve(), project:serve()
      home.handler = { redirect "/moved", redirect(elsewhere.url .. "/file") }
      project:provider(QUOTE .. "auth: " .. auth)
      project:eval "acme.quote {}"
      t.assert_contains("s3cr3t-t0ken", home.requests[2].head)
      t.assert_lacks("s3cr3t-t0ken", elsewhere.requests[1].head)
    end)
  end

  it("does not take a key in the query along to another origin", function()
    local project = t.project { env = { KEY = "s3cr3t-t0ken" } }
    local home, elsewhere = project:serve(), project:serve()
    home.handler = function(request)
      return redirect(elsewhere.url .. request.target)
    end
    project:provider(QUOTE .. 'auth: {query: api_key, value: "${KEY}"}')
    project:eval "acme.quote { symbol = 'A' }"
    assert.same({ symbol = "A" }, elsewhere.requests[1].query)
  end)

  it("does not take a script's own Authorization to another origin", function()
    local project = t.project()
    local home, elsewhere = project:serve(), project:serve()
    home.handler = redirect(elsewhere.url)
    project:eval 'ration.http { url = "$URL", headers = { Authorization = "Bearer mine", Cookie = "id=mine" } }'
    t.assert_lacks("mine", elsewhere.requests[1].head)
  end)
end)
