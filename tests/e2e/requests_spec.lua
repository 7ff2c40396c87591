-- What goes out: arguments, credentials, and ration.http.
local t = require "support"

local SETTINGS = [[
limits: {day: {max: 100, per: day}}
operations:
  quote: {get: "/quote/{symbol}"}
  search: {get: /search}
  order: {post: "/accounts/{account}/orders"}
]]

describe("an argument", function()
  it("goes to the path, and otherwise to the query or a POST's body", function()
    local project, server = t.acme(SETTINGS)
    project:eval [[
      acme.quote { symbol = "AAPL", b = true, a = "x" }
      acme.order { account = 7, size = 3, tags = { "a" } }
      acme.order { account = 8 }
    ]]
    assert.same(
      { "/quote/AAPL?a=x&b=true", "/accounts/7/orders", "/accounts/8/orders" },
      t.pluck(server.requests, "target")
    )
    assert.same({ size = 3, tags = { "a" } }, server.requests[2].json)
    assert.equal("{}", server.requests[3].body)
  end)

  it("stays text in a path and a query", function()
    local project, server = t.acme(SETTINGS)
    project:eval [[acme.quote { symbol = "../a/b?c#d %41é", ["k&=1"] = "a&b=c+d #\r\nX: 1" }]]
    assert.equal("/quote/..%2Fa%2Fb%3Fc%23d%20%2541%C3%A9", server.requests[1].path)
    assert.same({ ["k&=1"] = "a&b=c+d #\r\nX: 1" }, server.requests[1].query)
  end)

  it("keeps every digit, and a whole number has no fraction", function()
    local project, server = t.acme(SETTINGS)
    project:eval [[
      acme.quote { symbol = 320193.0, cap = 3123456789012.345, id = 1618065507111835497, n = 1e3, x = 0.1 }
      acme.order { account = 1, cap = 3123456789012.345, n = 1e3 }
    ]]
    assert.equal(
      "/quote/320193?cap=3123456789012.345&id=1618065507111835497&n=1000&x=0.1",
      server.requests[1].target
    )
    assert.equal('{"cap":3123456789012.345,"n":1000}', server.requests[2].body)
  end)

  it("goes out as it came in a reply", function()
    local project, server = t.acme(SETTINGS, '{"cik":320193}')
    project:eval "acme.quote { symbol = acme.search({}).cik }"
    assert.equal("/quote/320193", server.requests[2].path)
  end)

  for call, field in pairs {
    ["acme.search { ratio = 0/0 }"] = "ratio",
    ["acme.order { account = 1, legs = { { price = math.huge } } }"] = "price",
    ["acme.quote {}"] = "symbol",
    ["acme.quote { symbol = '' }"] = "symbol",
    ["acme.quote { symbol = '..' }"] = "symbol",
  } do
    it("is refused by name, before anything is spent, in " .. call, function()
      local project, server = t.acme(SETTINGS)
      local raised = project:error_of(call)
      assert.equal("invalid_input", raised.code)
      t.assert_contains(field, raised.message)
      assert.same({ 0, 0 }, { server:count(), project:quota().day.used })
    end)
  end
end)

describe("a credential", function()
  local KEY = "s3cr3t+t0ken/9="

  for auth, expected in pairs {
    ['{bearer: "${KEY}"}'] = "Authorization: Bearer " .. KEY .. "\r\n",
    ['{header: X-Key, value: "${KEY}"}'] = "X-Key: " .. KEY .. "\r\n",
    ['{query: api_key, value: "${KEY}"}'] = "/search?api_key=s3cr3t%2Bt0ken%2F9%3D ",
    ['{basic: "ann:${KEY}"}'] = "Authorization: Basic YW5uOnMzY3IzdCt0MGtlbi85PQ==\r\n",
  } do
    it("is sent as " .. auth .. ", and never shown even if the server echoes it", function()
      local project, server = t.acme(SETTINGS .. "auth: " .. auth, function(request)
        local sent = request.headers.authorization or request.headers["x-key"] or request.target
        return { status = 400, json = { message = ("bad key %s in %s"):format(KEY, sent) } }
      end, { env = { KEY = KEY } })
      local shown = project:script("acme.search {}"):exits(1).stderr
        .. t.json.encode(project:error_of "acme.search {}")
      t.assert_contains(expected, server.requests[1].head)
      t.assert_contains("bad key", shown)
      local stored = project:stored()
      for _, form in ipairs { "s3cr3t", "YW5uOnMz" } do
        t.assert_lacks(form, shown)
        assert.is_nil((stored:find(form, 1, true)))
      end
    end)
  end

  it("is not shown by an error in its own block", function()
    local project = t.acme(SETTINGS .. "auth: {baerer: s3cr3t-t0ken}")
    local message = project:run("check"):exits(2).stderr
    t.assert_contains("bearer", message)
    t.assert_lacks("s3cr3t", message)
  end)

  it("that is missing is named, and nothing is sent", function()
    local project, server = t.acme(SETTINGS .. 'auth: {bearer: "${ACME_KEY}"}')
    t.assert_contains("ACME_KEY", project:script("acme.search {}"):exits(2).stderr)
    assert.equal(0, server:count())
  end)
end)

describe("a header", function()
  local settings = SETTINGS .. 'headers: {User-Agent: "${CONTACT:-nobody}"}'

  it("comes from the environment, or its default", function()
    local project, server = t.acme(settings)
    project:eval "acme.search {}"
    project:eval("acme.search {}", { env = { CONTACT = "Ann ann@example.test" } })
    assert.same(
      { "nobody", "Ann ann@example.test" },
      t.pluck(t.pluck(server.requests, "headers"), "user-agent")
    )
  end)

  it("cannot bring a second one with it", function()
    local project, server = t.acme(settings)
    project:script("acme.search {}", { env = { CONTACT = "a\r\nX-Extra: 1" } }):exits(2)
    local raised = project:error_of [[ration.http { url = "$URL/x", headers = { A = "a\r\nX-Extra: 1" } }]]
    assert.same({ "invalid_input", 0 }, { raised.code, server:count() })
  end)
end)

describe("ration.http", function()
  local settings = [[
    auth: {bearer: s3cr3t-t0ken}
    limits:
      day: {max: 100, per: day}
      estimates: {max: 1, per: day, only: [estimates]}
    operations:
      estimates: {get: "/estimates/{symbol}"}
      left: {get: "/a/{x}/c"}
      right: {get: "/a/{y}/c", cost: 5}
  ]]

  for _, target in ipairs { "/estimates/B?x=1", "/other/../estimates/B", "/%65stimates/B" } do
    it("is charged to the operation that matches " .. target, function()
      local project, server = t.acme(settings)
      project:eval 'acme.estimates { symbol = "A" }'
      local raised = project:error_of(('ration.http { url = "$URL%s" }'):format(target))
      t.assert_fields({ provider = "acme", operation = "estimates", limit = "estimates" }, raised)
      assert.equal(1, server:count())
    end)
  end

  it("is charged to the provider's general limits where no operation matches", function()
    local project = t.acme(settings)
    project:eval 'ration.http { url = "$URL/other" }'
    local quota = project:quota()
    assert.same({ 1, 0 }, { quota.day.used, quota.estimates.used })
  end)

  it("refuses a URL that matches two operations", function()
    local project, server = t.acme(settings)
    local raised = project:error_of 'ration.http { url = "$URL/a/b/c" }'
    t.assert_contains("left", raised.message)
    t.assert_contains("right", raised.message)
    assert.equal(0, server:count())
  end)

  it("reaches a stranger with no charge and no credential, and still retries", function()
    local project = t.acme(settings)
    local stranger = project:serve { { status = 503 }, "{}" }
    project:eval 'ration.http { url = "$URL2/estimates/A" }'
    t.assert_lacks("s3cr3t", stranger.requests[2].head)
    assert.equal(0, project:quota().day.used)
  end)

  it("speaks only HTTP", function()
    local project = t.project()
    local script = ("ration.http { url = %q }"):format("file://" .. project:write("private.json", "{}"))
    assert.equal("invalid_input", project:error_of(script).code)
  end)
end)
