local t = require "support"

local function serve(operation, handler)
  return t.acme(("operations: {list: {get: /list, %s}}"):format(operation), handler)
end

local function targets(server)
  return t.pluck(server.requests, "target")
end

describe("paging", function()
  local CURSOR = "pages: {items: data, next: page.next, param: after}"
  local FIRST = '{"data":[{"id":1,"x":0},{"id":2,"x":0}],"page":{"next":123456789012345678901}}'
  local LAST = '{"data":[{"id":3,"x":0}],"page":{"next":null}}'

  it("sends a cursor back with every digit, beside the other arguments", function()
    local project, server = serve(CURSOR, { FIRST, LAST })
    local rows = project:eval 'return acme.list:all({ q = "a" }, { fields = { "id" } })'
    assert.same({ { id = 1 }, { id = 2 }, { id = 3 } }, rows)
    assert.same({ "/list?q=a", "/list?after=123456789012345678901&q=a" }, targets(server))
  end)

  it("fetches no page that is not needed", function()
    local project, server = serve(CURSOR, FIRST)
    assert.equal(1, project:eval "for row in acme.list:each {} do return row.id end")
    assert.equal(2, project:eval "return #acme.list:all({}, { max_rows = 2 })")
    assert.equal(2, server:count())
  end)

  it("gives the way to the next page with a single reply", function()
    local project = serve(CURSOR, FIRST)
    assert.equal("123456789012345678901", project:eval "return acme.list:fetch({}).next")
  end)

  it("follows pages from the shell", function()
    local project = serve(CURSOR, { FIRST, LAST })
    assert.same({ 1, 2, 3 }, t.pluck(project:run("call acme list --all"):json(), "id"))
  end)

  it("follows a Link header to another path, adding nothing to it", function()
    local project, server = serve("defaults: {size: 1}, pages: {link: true}", {
      { body = "[1]", headers = { Link = '</other?size=1&page=2>; rel="next"' } },
      "[2]",
    })
    assert.same({ 1, 2 }, project:eval 'return acme.list:all { q = "a" }')
    assert.equal("/other?size=1&page=2", server.requests[2].target)
  end)

  it("follows a relative next URL", function()
    local project, server =
      serve("pages: {items: data, next: next}", { '{"data":[1],"next":"?p=2"}', '{"data":[2]}' })
    assert.same({ 1, 2 }, project:eval "return acme.list:all {}")
    assert.same({ "/list", "/list?p=2" }, targets(server))
  end)

  it("counts offsets from the operation's default", function()
    local project, server = serve(
      "defaults: {start: 1}, pages: {items: data, offset: start, first: 1, total: count}",
      { '{"data":[1,2],"count":3}', '{"data":[3],"count":3}' }
    )
    assert.same({ 1, 2, 3 }, project:eval "return acme.list:all {}")
    assert.same({ "/list?start=1", "/list?start=3" }, targets(server))
  end)

  it("stops when the server ignores the page number", function()
    local project, server = serve("pages: {page: page}", "[1,2]")
    t.assert_fields({ code = "bad_response", provider = "acme" }, project:error_of "acme.list:all {}")
    assert.same({ "/list", "/list?page=2" }, targets(server))
  end)

  it("joins the windows of a text", function()
    local project = serve("pages: {text: body, next: next, param: offset}", {
      '{"body":"caf\\u00e9 \\ud83d","next":6}',
      '{"body":"\\ude00!"}',
    })
    assert.equal("café 😀!", project:eval "return acme.list:text {}")
  end)
end)

describe("a split", function()
  local SPLIT = "split: [{arg: ids, max: 2}, {from: from, to: to, days: 31}]"
  local WIDE = '{ ids = "a,b,c", from = "2024-01-01", to = "2024-02-01" }'

  it("fetches every combination of its parts", function()
    local project, server = serve(SPLIT, function(request)
      return { json = { table.concat({ request.query.ids, request.query.from, request.query.to }, " ") } }
    end)
    assert.same({
      "a,b 2024-01-01 2024-01-31",
      "a,b 2024-02-01 2024-02-01",
      "c 2024-01-01 2024-01-31",
      "c 2024-02-01 2024-02-01",
    }, project:eval("return acme.list:all " .. WIDE))
    assert.equal(4, server:count())
  end)

  it("refuses a plain call over the bound without sending it", function()
    local project, server = serve(SPLIT)
    local raised = project:error_of("acme.list " .. WIDE)
    assert.equal("invalid_input", raised.code)
    t.assert_contains(":all", raised.message)
    assert.equal(0, server:count())
  end)
end)

describe("a wrong `pages.next`", function()
  local PAGED = "operations: {list: {get: /list, pages: {items: data, next: nextCursor, param: cursor}}}"

  it("is an error where the reply names its next page elsewhere", function()
    local project = t.acme(PAGED, '{"data":[1],"page":{"size":1,"nextCursor":"b"}}')
    t.assert_contains("in `page.nextCursor`, not `nextCursor`", project:error_of("acme.list:all {}").message)
  end)

  it("is not suspected of a reply that has no next page", function()
    local project =
      t.acme(PAGED, '{"data":[{"nextOffset":1}],"page":{"nextCursor":null},"nextSyncToken":"a"}')
    assert.equal(1, #project:eval "return acme.list:all {}")
  end)
end)
