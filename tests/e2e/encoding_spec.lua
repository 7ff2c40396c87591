local t = require "support"

local OPERATIONS =
  'operations: {find: {get: /find}, item: {get: "/item/{id}"}, page: {get: /page, format: text}}'

describe("an argument in a URL", function()
  it("is a plain decimal if it is a number", function()
    local project, server = t.acme(OPERATIONS .. "\ndefaults: {tick: 0.5E-3}", { json = {} })
    project:eval "return acme.item { id = -1.5e-9, price = 0.00000025, sizes = { 1e21, 2.5 } }"
    assert.equal(
      "/item/-0.0000000015?price=0.00000025&sizes=1000000000000000000000,2.5&tick=0.0005",
      server.requests[1].target
    )
  end)

  it("reads back as the same number, whatever its size", function()
    local project, server = t.acme(OPERATIONS, { json = {} })
    math.randomseed(7)
    local numbers, literals = { 5e-324, 1.7976931348623157e308 }, {}
    for index = 1, 40 do
      numbers[index] = numbers[index] or (math.random() - 0.5) * 10.0 ^ math.random(-40, 40)
      literals[index] = ("%a"):format(numbers[index])
    end
    project:eval(("return acme.find { n = { %s } }"):format(table.concat(literals, ",")))
    local received = {}
    for text in server.requests[1].target:match("=(.*)"):gmatch "[^,]+" do
      assert.matches("^%-?%d+%.?%d*$", text)
      received[#received + 1] = tonumber(text .. "e0")
    end
    assert.same(numbers, received)
  end)

  it("stays as it was typed if it is an identifier that resembles a number", function()
    local project, server = t.acme(OPERATIONS, { json = {} })
    project:run("call acme find cusip=92343E102 price=1e-7"):ok()
    assert.equal("/find?cusip=92343E102&price=0.0000001", server.requests[1].target)
  end)

  it("has a comma encoded only inside an item of a list", function()
    local project, server = t.acme(OPERATIONS, { json = {} })
    project:eval 'return acme.item { id = { "a,b", "c" }, list = { "x", "y,z" }, none = {}, text = "x,y" }'
    assert.equal("/item/a%2Cb,c?list=x,y%2Cz&none=&text=x,y", server.requests[1].target)
  end)
end)

describe("a number in ration.http", function()
  it("is a plain decimal in the query and in a header", function()
    local project, server = t.acme(OPERATIONS, { json = {} })
    local source =
      'return ration.http { url = %q, query = { n = 2.5e-7 }, headers = { N = 2.5e-7, T = "1e-7" } }'
    project:eval(source:format(server.url .. "/find"))
    assert.equal("/find?n=0.00000025", server.requests[1].target)
    t.assert_fields({ n = "0.00000025", t = "1e-7" }, server.requests[1].headers)
  end)
end)

describe("an identifier that JSON would read as a number", function()
  it("stays text in a parameter, a body, a default and a YAML document", function()
    local project, server = t.acme("defaults: {a: 912828E23}\noperations: {add: {post: /add}}", { json = {} })
    project:run("call acme add b=92343E102 c=25e3"):ok()
    assert.equal('{"a":"912828E23","b":"92343E102","c":25e3}', server.requests[1].body)
    assert.same(
      { "92343E102", "1234e56" },
      project:eval('return { ration.params.cusip, ration.yaml.decode "1234e56" }', "-p cusip=92343E102")
    )
  end)
end)

describe("a response with a charset", function()
  local function serve(content_type, body, status)
    return t.acme(
      OPERATIONS .. "\ncache: 1h",
      { status = status, body = body, headers = { ["Content-Type"] = content_type } }
    )
  end

  it("is converted, and is the same from the cache", function()
    local project, server = serve("application/json; charset=ISO-8859-1", '{"name":"Nestl\xE9"}')
    assert.same({ name = "Nestlé" }, project:eval "return acme.find {}")
    assert.same({ name = "Nestlé" }, project:eval "return acme.find {}")
    assert.equal(1, #server.requests)
    assert.equal("€5", serve('text/csv;Charset="windows-1252"', "\x805"):eval "return acme.page {}")
    assert.same(
      { 1 },
      serve("application/json; charset=utf-16", "\xFF\xFE[\0001\0]\0"):eval "return acme.find {}"
    )
  end)

  it("is converted in an error message", function()
    local project = serve("application/json; charset=latin1", '{"message":"cl\xE9 inconnue"}', 404)
    t.assert_contains("clé inconnue", project:error_of("acme.find {}").message)
  end)

  it("stays as it is if it is valid JSON in UTF-8", function()
    assert.same(
      { "Nestlé" },
      serve("application/json; charset=ISO-8859-1", '["Nestlé"]'):eval "return acme.find {}"
    )
  end)

  it("is refused if it is not valid in that charset", function()
    local problem = serve("text/plain; charset=shift_jis", "a\x81"):error_of "acme.page {}"
    assert.equal("bad_response", problem.code)
    t.assert_contains("not valid shift_jis", problem.message)
  end)

  it("keeps its bytes if it is binary, is downloaded or names an unknown charset", function()
    assert.equal(2, serve("application/pdf;charset=ISO-8859-1", "%\xE9"):eval "return #acme.page {}")
    assert.same({ "é" }, serve("application/json; charset=utf8mb4", '["é"]'):eval "return acme.find {}")
    local project = serve("text/csv; charset=ISO-8859-1", "caf\xE9")
    project:eval 'return acme.page({}, { download = "a.csv" })'
    assert.equal("caf\xE9", project:read "a.csv")
  end)
end)
