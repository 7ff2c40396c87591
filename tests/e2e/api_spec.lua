local t = require "support"

local OPERATIONS = [[
  operations:
    quote: {get: "/quote/{symbol}"}
    rows: {get: /rows, pages: {items: data, next: next, param: cursor}}
    story: {get: /story, pages: {text: body, next: next, param: cursor}}
]]

local PAGES = { '{"data":[1,2],"next":"b"}', '{"data":[],"next":"c"}', '{"data":[null,4],"next":null}' }

describe("an operation", function()
  it("gives exactly one result", function()
    local project, server = t.acme(OPERATIONS, { '{"price":1.5}', "null" })
    local results = project:eval [[
      local first = table.pack(acme.quote { symbol = "A" })
      return { first.n, first[1].price, select("#", acme.quote { symbol = "B" }), tostring(acme.quote) }
    ]]
    assert.same({ 1, 1.5, 1, "acme.quote" }, results)
    assert.same({ "/quote/A", "/quote/B" }, t.pluck(server.requests, "path"))
  end)

  it("is all that an api holds", function()
    local source = "local names = {} for name in pairs(acme) do names[name] = true end return names"
    assert.same({ quote = true, rows = true, story = true }, t.acme(OPERATIONS):eval(source))
  end)

  it("can be fetched with all that is known of the reply", function()
    local reply = { body = PAGES[1], headers = { ["X-Tag"] = { "a", "b" } } }
    local fetched = t.acme(OPERATIONS, reply):eval "return acme.rows:fetch()"
    t.assert_fields(
      { status = 200, source = "network", age = 0, attempts = 1, next = "b", trimmed = false },
      fetched
    )
    assert.equal("a, b", fetched.headers["x-tag"])
  end)

  it("trims as its options say", function()
    local project = t.acme(OPERATIONS, '{"a.b":[{"x":1,"y":2},{"x":3,"y":4},{"x":5}]}')
    local reply = project:eval [[
      return acme.quote:fetch({ symbol = "A" }, { select = { "a.b" }, fields = { "x" }, offset = 1, max_rows = 1 })
    ]]
    t.assert_fields({ data = { { x = 3 } }, trimmed = true, next_offset = 2 }, reply)
  end)

  it("calls for a page only when the loop reaches it", function()
    local project, server = t.acme(OPERATIONS, PAGES)
    project:script("acme.rows:each(); for row in acme.rows:each() do if row == 2 then break end end"):ok()
    assert.equal(1, server:count())
  end)

  it("gives the same rows through :each and :all, also where Lua cannot yield", function()
    for _, source in ipairs {
      "return acme.rows:all()",
      "local rows = {} for row in acme.rows:each() do rows[#rows + 1] = row end return rows",
      "local rows; ('x'):gsub('x', function() rows = acme.rows:all() end) return rows",
    } do
      assert.equal("[1,2,null,4]\n", t.acme(OPERATIONS, PAGES):script(source):ok().stdout)
    end
  end)

  it("goes on from the page that failed when its iterator is called again", function()
    local project = t.acme(OPERATIONS, { '{"data":[1],"next":"b"}', { status = 404 }, '{"data":[2]}' })
    local seen = project:eval [[
      local next_row = acme.rows:each()
      return { next_row(), select(2, pcall(next_row)).code, next_row(), next_row() == nil }
    ]]
    assert.same({ 1, "not_found", 2, true }, seen)
  end)

  it("joins text", function()
    local project = t.acme(OPERATIONS, { '{"body":"caf","next":"b"}', '{"body":"\\u00e9"}' })
    assert.equal("café", project:eval "return acme.story:text()")
    t.assert_contains("use :text", project:error_of("acme.story:all()").message)
  end)

  it("can be given to map", function()
    local project, server = t.acme(OPERATIONS, { status = 404 })
    local run = project:script "\nreturn ration.map({ { symbol = 'A' } }, acme.quote)"
    t.assert_contains("script1.lua:2: ", run:exits(1).stderr)
    assert.equal("/quote/A", server.requests[1].path)
  end)

  it("can be defined by the script", function()
    local project = t.project()
    local server = project:serve()
    local quota = project:eval [[
      local own = ration.define("own", {
        url = "$URL", limits = { day = { max = 3, per = "day" } }, operations = { ping = { get = "/ping" } },
      })
      own.ping()
      ration.api("own").ping {}
      return ration.quota "own"
    ]]
    assert.equal(2, server:count "/ping")
    t.assert_fields({ provider = "own", limit = "day", max = 3, used = 2, left = 1 }, quota[1])
    assert.equal("2026-06-11T00:00:00Z", quota[1].resets_at)
    t.assert_contains("script2.lua:2", project:script("\nration.define('bad', { ulr = 1 })"):exits(2).stderr)
  end)
end)

describe("ration.http", function()
  it("sends what it is given", function()
    local project, server = t.acme("", { status = 201, json = { id = 7 } })
    local reply = project:eval [[
      ration.http { url = "$URL/raw", method = "put", body = "a\0b" }
      return ration.http { url = "$URL/jobs", query = { q = "a b" }, headers = { ["X-N"] = 5 }, json = { n = 1 } }
    ]]
    t.assert_fields({ status = 201, data = { id = 7 } }, reply)
    t.assert_fields({ method = "PUT", body = "a\0b" }, server.requests[1])
    t.assert_fields({ method = "POST", query = { q = "a b" }, json = { n = 1 } }, server.requests[2])
    t.assert_fields({ ["x-n"] = "5", ["content-type"] = "application/json" }, server.requests[2].headers)
  end)
end)

describe("a mistake", function()
  for source, message in pairs {
    ["acme.qoute {}"] = "acme has no operation `qoute`; did you mean `quote`?",
    ["acme:quote {}"] = "with a dot",
    ["acme.quote.fetch {}"] = "with a colon",
    ["acme.quote 'AAPL'"] = "a table with names",
    ["acme.quote { 'AAPL' }"] = "a table with names",
    ["acme.quote { symbol = 'A', ratio = 0 / 0 }"] = "ratio",
    ["acme.rows({}, { max_row = 1 })"] = "did you mean `max_rows`?",
    ["acme.rows:all({}, { max_rows = 0 })"] = "1 or more",
    ["acme.rows({}, { fields = 'x' })"] = "a list of names",
    ["ration.http {}"] = "needs a `url`",
    ["ration.http { url = '$URL', header = {} }"] = "did you mean `headers`?",
    ["ration.http { url = '$URL', headers = { A = 'b\\r\\nC: d' } }"] = "one line",
    ["ration.http { url = '$URL', headers = { ['A: b'] = 'c' } }"] = "name",
    ["ration.http { url = '$URL', body = 'a', json = {} }"] = "not both",
  } do
    it("costs no call: " .. source, function()
      local project, server = t.acme(OPERATIONS)
      local problem = project:error_of(source)
      t.assert_fields({ code = "invalid_input", where = "script1.lua:1", charged = false }, problem)
      t.assert_contains(message, problem.message)
      assert.equal(0, server:count())
    end)
  end
end)

describe("an error", function()
  it("prints as one line with the script's place, and joins with text", function()
    local run = t.acme(OPERATIONS, { status = 404 }):script [[
      local _, problem = pcall(acme.quote, { symbol = "A" })
      assert("<" .. problem .. ">" == ("<%s>"):format(problem))
      return acme.quote { symbol = "A" }
    ]]
    assert.matches(
      "^ration: script1.lua:3: acme.quote[^\n]* %(not_found%)\nTo continue: ration resume 1\n$",
      run:exits(1).stderr
    )
  end)

  it("at a quota is never collected, and ends the run with 75", function()
    local project, server = t.acme "limits: {day: {max: 2, per: day}}\noperations: {get: {get: /get}}"
    project:script("return ration.map({ {n=1}, {n=2}, {n=3} }, acme.get, { on_error = 'collect' })"):exits(75)
    assert.is_true(server:count() <= 2)
  end)

  it("in map lets calls already sent finish, and sends no more", function()
    local project, server = t.acme(OPERATIONS, { hang = true })
    local run = project:start_script [[
      ration.map({ "A", "B", "C" }, function(symbol)
        local _ <close> = setmetatable({}, { __close = function() print("closed", symbol) end })
        return acme.quote { symbol = symbol }
      end, { concurrency = 2 })
    ]]
    local second = server:wait_for(2)
    server.requests[1]:answer { status = 404 }
    run:wait_for "closed"
    t.sleep(0.05)
    assert.is_nil(second.hung_up)
    second:answer "1"
    t.assert_contains("not_found", run:exits(1).stderr)
    assert.equal(2, server:count())
  end)

  it("from with_timeout hangs up", function()
    local project, server = t.acme(OPERATIONS, { hang = true })
    local run =
      project:start_script("print(pcall(ration.with_timeout, 30, acme.rows)); io.read()", { stdin = true })
    local request = server:wait_for(1)
    project.clock:skip(31)
    request:answer { chunks = { "[" }, open = true }
    run:wait_for "timed out after 30 s"
    t.wait_for(function()
      return request.hung_up
    end)
  end)
end)

describe("a credential", function()
  it("is kept out of everything that a script prints", function()
    local secret = "s3cr3t-token-value"
    local project =
      t.acme("auth: {bearer: '${KEY}'}\noperations: {get: {get: /get}}", nil, { env = { KEY = secret } })
    for _, use in ipairs { "print(key)", "ration.log(key)", "error(key)", "return { key }" } do
      local run = project:script("acme.get(); local key = os.getenv 'KEY'; " .. use)
      t.assert_contains("[redacted]", run.stdout .. run.stderr)
      t.assert_lacks(secret, run.stdout .. run.stderr)
    end
  end)
end)
