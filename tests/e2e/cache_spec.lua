local t = require "support"

-- Answers with the number of the request.
local function counting(headers)
  return function(request)
    return { json = { id = request.number }, headers = headers }
  end
end

local function operation(cache)
  return ("operations: {quote: {get: /quote%s}}\n"):format(cache and ", cache: " .. cache or "")
end

local function fetch(project, arguments, options)
  local source =
    "local r = acme.quote:fetch { %s }; return { id = r.data.id, source = r.source, age = r.age }"
  return project:eval(source:format(arguments or ""), options)
end

describe("an operation's cache", function()
  it("answers another process until its time is up, and says so", function()
    local project, server = t.acme(operation "5m", counting())
    assert.same({ id = 1, source = "network", age = 0 }, fetch(project))
    project.clock:skip(240)
    local hit = fetch(project)
    t.assert_fields({ id = 1, source = "cache" }, hit)
    t.assert_waited(240, hit.age)
    project.clock:skip(60)
    t.assert_fields({ id = 2, source = "network" }, fetch(project))
    assert.equal(2, server:count())
  end)

  it("keeps calls apart by their arguments, whatever their order or spelling", function()
    local project, server = t.acme(operation "forever", counting())
    assert.equal(1, fetch(project, "a = 1, b = 3123456789012.345").id)
    assert.equal(1, fetch(project, "b = 3123456789012.345, a = 1.0").id)
    assert.equal(2, fetch(project, "a = 1, b = 3123456789012.346").id)
    assert.equal(2, server:count())
  end)

  it("gives back exactly what came", function()
    local body = '{"a":[],"b":{},"id":1618065507111835497}'
    local project, server = t.acme(operation "forever", body)
    for _ = 1, 2 do
      assert.equal(body .. "\n", project:script("return acme.quote {}"):ok().stdout)
    end
    assert.equal(1, server:count())
  end)

  it("lasts until the limit that it names resets", function()
    local limits = "limits: {day: {max: 9, per: day, zone: America/New_York}}"
    local project = t.acme(operation "day" .. limits, counting())
    fetch(project)
    project.clock:skip_to "2026-06-11T03:59:00Z"
    assert.equal(1, fetch(project).id)
    project.clock:skip_to "2026-06-11T04:00:00Z"
    assert.equal(2, fetch(project).id)
  end)

  it("keeps a day for good only if it had ended when it was fetched", function()
    local project = t.acme(
      operation "{keep: forever, if_past: day, zone: America/New_York, otherwise: 1m}",
      counting(),
      { at = "2026-06-11T02:00:00Z" }
    )
    assert.equal(1, fetch(project, "day = '2026-06-09'").id)
    assert.equal(2, fetch(project, "day = '2026-06-10'").id)
    assert.equal(3, fetch(project).id)
    project.clock:skip(30 * 86400)
    assert.equal(1, fetch(project, "day = '2026-06-09'").id)
    assert.equal(4, fetch(project, "day = '2026-06-10'").id)
    assert.equal(5, fetch(project).id)
  end)

  it("is the provider's unless it has its own, and follows the setting as it is now", function()
    local operations = "operations: {quote: {get: /quote}, about: {get: /about, cache: never}}"
    local project, server =
      t.acme("cache: 1h\n" .. operations, counting { ["Cache-Control"] = "max-age=999" })
    project:eval "for _ = 1, 2 do acme.quote {}; acme.about {} end"
    assert.same({ 1, 2 }, { server:count "/quote", server:count "/about" })
    project.clock:skip(120)
    project:provider("cache: 1m\n" .. operations)
    assert.equal("network", fetch(project).source)
  end)

  it("answers when the limit is used up", function()
    local project = t.acme(operation "1h" .. "limits: {day: {max: 1, per: day}}", counting())
    fetch(project)
    assert.equal("cache", fetch(project, "", "--max-calls 0").source)
  end)

  it("serves ration.http for the same URL", function()
    local project, server = t.acme(operation "1h", counting())
    fetch(project, "a = 1")
    assert.equal("cache", project:eval 'return ration.http { url = "$URL/quote?a=1" }.source')
    assert.equal(1, server:count())
  end)

  it("does not trust an entry from the future", function()
    local project, server = t.acme(operation "5m", counting())
    fetch(project)
    project.clock:set "2026-06-10T09:00:00Z"
    server.skew = 3 * 3600
    assert.equal(2, fetch(project).id)
  end)

  it("names a setting that it cannot read", function()
    local project = t.acme(operation "daily")
    t.assert_contains("`cache` must be a duration", project:run("check"):exits(2).stderr)
  end)
end)

describe("the cache never", function()
  it("shows one account or credential the entries of another", function()
    local settings = operation "1h" .. 'auth: {bearer: "${KEY}"}\naccount: "${ACCOUNT}"'
    local project = t.acme(settings, counting())
    local seen = {}
    for index, who in ipairs { { "key-one", "a" }, { "key-two", "a" }, { "key-one", "b" }, { "key-one", "a" } } do
      seen[index] = fetch(project, "", { env = { KEY = who[1], ACCOUNT = who[2] } }).id
    end
    assert.same({ 1, 2, 3, 1 }, seen)
  end)

  it("stores an error, even one inside a 200", function()
    local rules = "errors: [{field: Note, code: not_found}]"
    local project =
      t.acme(operation "1h" .. rules, { '{"Note":"no"}', { status = 404 }, '{"id":', counting() })
    for _, code in ipairs { "not_found", "not_found", "bad_response" } do
      assert.equal(code, project:error_of("acme.quote {}").code)
    end
    assert.equal(4, fetch(project).id)
  end)

  it("stores a job that was only accepted, or a call that is not safe", function()
    local project, server = t.acme(
      "cache: 1h\noperations: {job: {get: /job}, order: {post: /order}, search: {post: /search, safe: true}}",
      { ["/job"] = { status = 202, json = {} }, ["*"] = counting() }
    )
    project:eval "for _ = 1, 2 do acme.job {}; acme.order {}; acme.search { q = 1 } end; acme.search { q = 2 }"
    assert.same({ 2, 2, 2 }, { server:count "/job", server:count "/order", server:count "/search" })
  end)

  it("outlasts a change to the same URL", function()
    local project = t.acme("operations: {list: {get: /items, cache: 1h}, add: {post: /items}}", counting())
    assert.equal(3, project:eval "acme.list {}; acme.add {}; return acme.list({}).id")
  end)

  it("stands in for a write that is safe to repeat, or outlasts one", function()
    local project, server =
      t.acme("cache: 5m\noperations: {read: {get: /mode}, set: {put: /mode, safe: true}}", counting())
    local source = [[acme.read {}
      for _, mode in ipairs { "on", "off", "on" } do acme.set { mode = mode } end
      return acme.read({}).id]]
    assert.same({ 5, 5 }, { project:eval(source), server:count() })
  end)

  it("holds a key that the server echoed, or a cookie", function()
    local key = "s3cret/key+value"
    local project = t.acme(operation "1h" .. 'auth: {query: key, value: "${KEY}"}', function(request)
      local headers = { ["Set-Cookie"] = "session=crumbs", Link = request.target }
      return { json = { id = 1, asked = request.target, key = request.query.key }, headers = headers }
    end, { env = { KEY = key } })
    fetch(project)
    assert.equal("cache", fetch(project).source)
    local stored = project:stored()
    t.assert_contains('"id":1', stored)
    t.assert_lacks("s3cret", stored)
    t.assert_lacks("crumbs", stored)
  end)
end)

describe("without a setting, HTTP's rules", function()
  local DATE = t.time "2026-06-10T12:00:00Z"
  for _, case in ipairs {
    { "max-age", 100, { ["Cache-Control"] = "private, Max-Age=100" } },
    { "max-age less Age", 70, { ["Cache-Control"] = "max-age=100", Age = 30 } },
    { "Expires", 100, { Date = t.http_date(DATE), Expires = t.http_date(DATE + 100) } },
    { "max-age before Expires", 50, { ["Cache-Control"] = "max-age=50", Expires = t.http_date(DATE + 999) } },
    { "Vary on a header that we send alike", 100, { ["Cache-Control"] = "max-age=100", Vary = "Accept" } },
    { "no headers", 0, {} },
    { "no-store", 0, { ["Cache-Control"] = { "max-age=100", "no-store" } } },
    { "no-cache", 0, { ["Cache-Control"] = "no-cache, max-age=100" } },
    { "s-maxage", 0, { ["Cache-Control"] = "s-maxage=100" } },
    { "Vary: *", 0, { ["Cache-Control"] = "max-age=100", Vary = "*" } },
    { "Expires: 0", 0, { Expires = "0" } },
    {
      "the first of two Expires",
      0,
      { Date = t.http_date(DATE), Expires = { "0", t.http_date(DATE + 100) } },
    },
  } do
    it(("keep a reply with %s for %d s"):format(case[1], case[2]), function()
      local project = t.acme(operation(), counting(case[3]))
      local source = [[acme.quote {}
        ration.sleep(math.max(%d - 10, 0)); local early = acme.quote({}).id
        ration.sleep(10); return { early, acme.quote({}).id }]]
      assert.same(case[2] > 0 and { 1, 2 } or { 2, 3 }, project:eval(source:format(case[2])))
    end)
  end

  for directive, second in pairs { ["no-cache"] = 2, ["no-store"] = 2, ["max-age=5"] = 2, ["max-age=50"] = 1 } do
    it("heed a request's own " .. directive, function()
      local project = t.acme("", counting { ["Cache-Control"] = "max-age=100" })
      local source = [[local request = { url = "$URL/x", headers = { ["Cache-Control"] = "%s" } }
        ration.http(request); ration.sleep(10); return ration.http(request).data.id]]
      assert.equal(second, project:eval(source:format(directive)))
    end)
  end

  it("keep requests with other headers apart", function()
    local project = t.acme("", counting { ["Cache-Control"] = "max-age=100", Vary = "Accept" })
    local source = [[return ration.map({ "a/a", "b/b", "a/a" }, function(type)
      return ration.http { url = "$URL/x", headers = { Accept = type } }.data.id
    end, { concurrency = 1 })]]
    assert.same({ 1, 2, 1 }, project:eval(source))
  end)
end)

describe("revalidation", function()
  local function tagged(request)
    if request.headers["if-none-match"] == '"v1"' then
      return { status = 304, headers = { ["Cache-Control"] = "max-age=10", ["Content-Type"] = false } }
    end
    return { json = { id = request.number }, headers = { ETag = '"v1"' } }
  end

  it("costs nothing where a 304 is free: one 200, ten 304s and five hits cost 1", function()
    local project, server = t.acme(operation() .. "free: [304]\nlimits: {day: {max: 2, per: day}}", tagged)
    local seen = project:eval [[
      local seen = {}
      for i = 1, 16 do
        local reply = acme.quote:fetch {}
        assert(reply.status == 200 and reply.data.id == 1 and reply.headers.etag == '"v1"')
        seen[reply.source] = (seen[reply.source] or 0) + 1
        ration.sleep(i < 11 and 10 or 0)
      end
      return seen]]
    assert.same({ network = 1, revalidated = 10, cache = 5 }, seen)
    assert.same({ 10, 1 }, { server:count(304), project:quota().day.used })
  end)

  it("uses Last-Modified, keeps the credential, and takes a changed reply", function()
    local modified = "Tue, 09 Jun 2026 10:00:00 GMT"
    local project, server =
      t.acme(operation() .. "auth: {bearer: sesame-open}", counting { ["Last-Modified"] = modified })
    fetch(project)
    t.assert_fields({ id = 2, source = "network" }, fetch(project))
    t.assert_fields(
      { ["if-modified-since"] = modified, authorization = "Bearer sesame-open" },
      server.requests[2].headers
    )
  end)

  it("leaves a caller's own condition to the caller", function()
    local project = t.acme("", tagged)
    assert.equal(
      304,
      project:eval [[return ration.http { url = "$URL/x", headers = { ["If-None-Match"] = '"v1"' } }.status]]
    )
  end)

  it("asks again if the 304 is for another version", function()
    local project, server =
      t.acme(operation(), { tagged, { status = 304, headers = { ETag = '"v2"' } }, tagged })
    fetch(project)
    t.assert_fields({ id = 3, source = "network" }, fetch(project))
    assert.is_nil(server.requests[3].headers["if-none-match"])
  end)

  it("does not renew an Expires that has passed", function()
    local at = "2026-06-10T12:00:00Z"
    local first = { json = {}, headers = { ETag = '"v1"', Expires = t.http_date(t.time(at) + 100) } }
    local confirmation = { status = 304, headers = { ETag = 'W/"v1"', Date = false } }
    local project = t.acme(operation(), { first, confirmation }, { at = at })
    fetch(project)
    project.clock:skip(200)
    assert.same({ "revalidated", "revalidated" }, { fetch(project).source, fetch(project).source })
  end)

  it("takes no 304 for data that nobody asked about", function()
    assert.equal("bad_response", t.acme(operation(), { status = 304 }):error_of("acme.quote {}").code)
  end)

  it("fails rather than serve the stale reply", function()
    local project = t.acme(operation(), { tagged, { status = 500 } })
    fetch(project)
    assert.equal("service_unavailable", project:error_of("acme.quote {}").code)
  end)
end)

describe("the user's say", function()
  it("--refresh asks once more, and stores that", function()
    local project = t.acme(operation "1h", counting())
    fetch(project)
    assert.same({ 2, 2 }, project:eval("return { acme.quote({}).id, acme.quote({}).id }", "--refresh"))
    assert.equal(2, fetch(project).id)
    assert.equal(3, project:eval "return acme.quote({}, { refresh = true }).id")
    assert.same({ id = 4 }, project:run("call acme quote --refresh"):json())
  end)

  it("--offline sends nothing, and marks what is out of date", function()
    local project, server = t.acme(operation "5m", counting())
    fetch(project)
    assert.equal("cache", fetch(project, "", "--offline").source)
    project.clock:skip(7200)
    local run = project:script("return acme.quote:fetch({}).source", "--offline")
    assert.equal("stale", run:json())
    t.assert_contains("out of date", run.stderr)
    assert.equal("not_recorded", project:error_of("acme.quote { other = 1 }", "--offline").code)
    assert.equal(1, server:count())
  end)
end)
