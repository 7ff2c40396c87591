-- :all, :each and --all give every row or raise, and a complete result raises nothing.
local t = require "support"

local ROW_COUNT, PAGE_SIZE = 250, 100

local function serve(pages, handler)
  return t.acme(("operations: {list: {get: /list, %s}}"):format(pages and "pages: " .. pages or ""), handler)
end

-- 250 rows in pages of 100, after the offset in `c`. `wrap` gets the rows and the next offset, if there is one.
local function paginate(wrap)
  return function(request)
    local offset, rows = tonumber(((request.query.c or "0"):gsub("^at", ""))), {}
    for id = offset + 1, math.min(offset + PAGE_SIZE, ROW_COUNT) do
      rows[#rows + 1] = { id = id }
    end
    return wrap(rows, offset + PAGE_SIZE < ROW_COUNT and offset + PAGE_SIZE or nil)
  end
end

local function assert_raises(project, expected)
  local raised = project:error_of "acme.list:all {}"
  assert.equal("bad_response", raised.code)
  t.assert_contains(expected, raised.message)
end

describe("a `pages.next` that misses the continuation", function()
  local handler = paginate(function(rows, offset)
    return { json = { data = rows, next_page_token = offset and "at" .. offset } }
  end)

  it("raises through every interface, until it is corrected", function()
    local project, server = serve("{items: data, next: nextPageToken, param: c}", handler)
    local expected = "in `next_page_token`, not `nextPageToken`; set `pages.next`"
    assert_raises(project, expected)
    t.assert_contains(expected, project:error_of("for _ in acme.list:each {} do end").message)
    t.assert_contains(expected, project:error_of("acme.list:fetch {}").message)
    local run = project:run("call acme list --all"):exits(1)
    assert.equal("", run.stdout)
    t.assert_contains(expected, run.stderr)
    assert.equal(4, server:count())
    project:provider "operations: {list: {get: /list, pages: {items: data, next: next_page_token, param: c}}}"
    assert.equal(ROW_COUNT, project:eval "return #acme.list:all {}")
    assert.equal(7, server:count())
  end)

  it("is no obstacle once `max_rows` is met, nor to a plain call", function()
    local project = serve("{items: data, next: nextPageToken, param: c}", handler)
    assert.equal(PAGE_SIZE, project:eval "return #acme.list:all({}, { max_rows = 100 })")
    assert.equal(PAGE_SIZE, project:eval "return #acme.list({}).data")
  end)

  it("raises for an operation without `pages` too", function()
    local project = serve(nil, handler)
    t.assert_contains("`next_page_token`", project:error_of('acme.list:all({}, { select = "data" })').message)
  end)

  for _, path in ipairs { "data.-1.id", "data.last.id", "data[-1].id", "data.200.id", "id", "last_row.id" } do
    it(("raises for %s, a path into the last row, though nothing else hints at more"):format(path), function()
      local project, server = serve(
        ('{items: data, next: "%s", param: c}'):format(path),
        paginate(function(rows)
          return { json = { data = rows } }
        end)
      )
      assert_raises(project, "cannot take a cursor from the last row")
      assert.equal(1, server:count())
    end)
  end

  it("may lead into the rows if `pages.ignore` says that its absence is the end", function()
    local project, server = serve(
      "{items: data, next: data.100.id, param: c, ignore: data.100.id}",
      paginate(function(rows)
        return { json = { data = rows } }
      end)
    )
    assert.same({ ROW_COUNT, 3 }, { project:eval "return #acme.list:all {}", server:count() })
  end)

  it("raises when an object of arguments changes its keys", function()
    local project, server = serve("{items: query.pages, next: continue.gapcontinue, param: gapcontinue}", {
      '{"continue":{"gapcontinue":"B","continue":"gapcontinue||"},"query":{"pages":[1]}}',
      '{"continue":{"clcontinue":"7|C","continue":"||"},"query":{"pages":[2]}}',
    })
    assert_raises(project, "a next page in `continue`")
    assert.equal(2, server:count())
  end)
end)

describe("a setting for a style that Ration lacks", function()
  it("is refused before anything is sent", function()
    for _, pages in ipairs {
      "{next: {last_row: id}, param: c}",
      "{next: {header: X-Next}, param: c}",
      "{next: continue, merge: true}",
      "{page: page, total_pages: pages}",
    } do
      local project, server = serve(pages)
      t.assert_contains("ration.yaml:", project:run("call acme list --all"):exits(2).stderr)
      assert.equal(0, server:count())
    end
  end)
end)

describe("a `pages.total` that the rows contradict", function()
  it("raises when it counts pages", function()
    local project, server = serve(
      "{items: data, offset: c, total: total}",
      paginate(function(rows)
        return { json = { data = rows, total = 3 } }
      end)
    )
    assert_raises(project, "`total` in the reply is 3, but 100 rows came")
    assert.equal(1, server:count())
  end)

  it("raises when it counts pages, and the rows happen to add up to it", function()
    local project, server = serve("{items: data, page: page, total: total_pages}", function(request)
      local page = tonumber(request.query.page or 1)
      return { json = { data = { 2 * page - 1, 2 * page }, total_pages = 4 } }
    end)
    assert_raises(project, "`total_pages` in the reply is 4, but 6 rows came")
    assert.equal(3, server:count())
  end)

  it("raises when it counts the rows of one page", function()
    local project = serve(
      "{items: data, offset: c, total: count}",
      paginate(function(rows, offset)
        return { json = { data = rows, count = #rows, has_more = offset ~= nil } }
      end)
    )
    assert_raises(project, "`count` in the reply is 100, but 200 rows came")
  end)

  it("raises when repeated rows took the place of others", function()
    local project = serve("{items: data, offset: c, total: total, key: id}", {
      '{"data":[{"id":1},{"id":2}],"total":4}',
      '{"data":[{"id":2},{"id":4}],"total":4}',
    })
    assert_raises(project, "only 3 distinct rows came of the 4")
  end)
end)

describe("a reply that hints at a further page", function()
  for _, case in ipairs {
    { '"nextPageToken":"a"', "`nextPageToken`" },
    { '"NextToken":"a"', "`NextToken`" },
    { '"@odata.nextLink":"/list?p=2"', '`"@odata.nextLink"`' },
    { '"nextRecordsUrl":"/list/2"', "`nextRecordsUrl`" },
    { '"_links":{"next":{"href":"/list?p=2"}}', "`_links.next`" },
    { '"links":[{"rel":"self","href":"/"},{"rel":"next","href":"/2"}]', "`links.2`" },
    { '"a":{"b":{"c":{"next-cursor":"a"}}}', "`a.b.c.next-cursor`" },
    { '"next_page":2', "`next_page`" },
    { '"cursor":"a"', "`cursor`" },
    { '"offset":"itr1/rec2"', "`offset`" },
    { '"paging":{"cursors":{"after":"a"}}', "`paging.cursors.after`" },
    { '"LastEvaluatedKey":{"id":{"S":"a"}}', "`LastEvaluatedKey`" },
    { '"pageInfo":{"hasNextPage":true}', "`pageInfo.hasNextPage`" },
    { '"has_more":true', "`has_more`" },
    { '"isLast":false', "`isLast`" },
    { '"IsTruncated":true', "`IsTruncated`" },
    { '"meta":{"total_count":250}', "250 rows in `meta.total_count`, and 1 came" },
    { '"total":{"value":250,"relation":"eq"}', "250 rows in `total`" },
    { '"page":1,"pages":3', "3 pages in `pages`" },
    { '"a":1', "the header `Link`; set `pages.link: true`", { Link = '</list?p=2>; rel="next"' } },
    { '"a":1', "the header `X-Next-Page`", { ["X-Next-Page"] = 2 } },
    { '"a":1', "the header `x-ms-continuation`", { ["x-ms-continuation"] = '{"token":"a"}' } },
    { '"a":1', "250 rows in the header `X-Total-Count`", { ["X-Total-Count"] = 250 } },
    { '"a":1', "250 rows in the header `Content-Range`", { ["Content-Range"] = "0-0/250" } },
  } do
    local members, expected, headers = table.unpack(case)
    it("raises, naming " .. expected .. ", unless `pages.ignore` lists that", function()
      local project = serve("{items: data}", { body = '{"data":[1],' .. members .. "}", headers = headers })
      assert_raises(project, expected)
      local ignored = t.json.encode(expected:match "`(.-)`")
      project:provider(
        ("operations: {list: {get: /list, pages: {items: data, ignore: [%s]}}}"):format(ignored)
      )
      assert.same({ 1 }, project:eval "return acme.list:all {}")
    end)
  end

  it("raises for the metadata of a pair", function()
    assert_raises(serve("{items: '2'}", '[{"page":1,"pages":3},[1]]'), "`1.pages`")
  end)

  it("raises when the page number is taken for an offset", function()
    assert_raises(serve("{page: p}", { "[1,2,3,4,5,6]", "[3,4,5,6,7,8]" }), "name it in `pages.offset`")
  end)
end)

describe("a complete result", function()
  local CURSOR = "{items: data, next: next, param: c}"

  -- Each has the settings, and then the members of each page beside its one row.
  for name, case in pairs {
    ["an empty next"] = { CURSOR, '"next":"","has_more":false' },
    ["a null next beside a cursor"] = { CURSOR, '"next":null,"cursor":"z","next_offset":1' },
    ["a cursor beside a false flag"] = { "{items: data}", '"next_cursor":"z","has_more":false' },
    ["a cursor beside a false `more`"] = {
      "{items: data, next: next, param: c, more: m}",
      '"next":"z","m":false',
    },
    ["a previous cursor"] = {
      CURSOR,
      '"next":"a"',
      '"previous":"a","prev_cursor":"a","hasPreviousPage":true',
    },
    ["the later pages, when paging backward"] = {
      "{items: data, next: start, param: before, more: hasPreviousPage}",
      '"start":"b","hasPreviousPage":true,"hasNextPage":false',
      '"start":"a","hasPreviousPage":false,"hasNextPage":true',
    },
    ["an echoed cursor"] = { CURSOR, '"next":"a"', '"cursor":"a"' },
    ["an echoed argument"] = { CURSOR, '"after":"2024-01-01"' },
    ["the edges of a page"] = { "{items: data, next: paging.next}", '"paging":{"cursors":{"after":"z"}}' },
    ["empty links"] = { CURSOR, '"_links":{"self":{"href":"/"},"next":{"href":null}},"next_cursor_str":"0"' },
    ["a token for later changes"] = { CURSOR, '"nextSyncToken":"a","@odata.deltaLink":"/d"' },
    ["data that is called next"] = { CURSOR, '"next_earnings_date":"2026-07-30","next_update_s":3' },
    ["another list's next page"] = { CURSOR, '"labels":{"data":[1],"next":"a","has_more":true}' },
    ["another object's totals"] = { CURSOR, '"_shards":{"total":50},"invoice":{"total":900},"total":12.5' },
    ["a total that grows"] = { "{items: data, next: next, param: c, total: n}", '"next":"a","n":2', '"n":9' },
    ["a total that shrinks"] = {
      "{items: data, next: next, param: c, total: n}",
      '"next":"a","n":9',
      '"n":2',
    },
    ["an unnamed total that grows"] = { CURSOR, '"next":"a","total":2', '"total":9' },
  } do
    it("is not mistaken for a part because of " .. name, function()
      local replies = {}
      for page = 1, #case - 1 do
        local row = ('{"id":%d,"next":"x","next_cursor":"y"}'):format(page)
        replies[page] = ('{"data":[%s],%s}'):format(row, case[page + 1])
      end
      local project, server = serve(case[1], replies)
      assert.equal(#replies, project:eval 'return #acme.list:all { after = "2024-01-01" }')
      assert.equal(#replies, server:count())
    end)
  end

  it("ends at a Link header without a next page", function()
    local project = serve("{link: true}", {
      { body = "[1]", headers = { Link = '</list?p=2>; rel="next"', ["X-Total"] = 2 } },
      {
        body = "[2]",
        headers = { Link = '</list>; rel="prev", </list>; rel="first"', ["X-Next-Page"] = "" },
      },
    })
    assert.same({ 1, 2 }, project:eval "return acme.list:all {}")
  end)

  it("costs one more call where counted pages always link to another", function()
    local project, server = serve("{items: data, offset: c, total: n}", {
      '{"data":[1],"n":1,"next":"/list?c=1"}',
      '{"data":[],"n":1,"next":"/list?c=1"}',
    })
    assert.same({ 1 }, project:eval "return acme.list:all {}")
    assert.same({ "/list", "/list?c=1" }, t.pluck(server.requests, "target"))
  end)
end)

describe("null in place of the rows", function()
  it("is no rows", function()
    local project = serve("{items: rows}", '{"rows":null,"error":null}')
    assert.same({}, project:eval "return acme.list:all {}")
    assert.same({}, project:run("call acme list --all"):json())
    assert.same({}, serve(nil, '{"rows":null}'):eval 'return acme.list:all({}, { select = "rows" })')
    assert.same({}, serve(nil, "null"):run("call acme list --all"):json())
  end)

  it("ends counted pages", function()
    local project, server = serve("{items: rows, page: p}", { '{"rows":[1]}', '{"rows":null}' })
    assert.same({ 1 }, project:eval "return acme.list:all {}")
    assert.equal(2, server:count())
  end)

  it("is an error beside a report of failure", function()
    assert_raises(
      serve("{items: rows}", '{"rows":null,"errors":[{"message":"down"}]}'),
      "`errors` reports a failure"
    )
    assert_raises(serve("{items: rows}", '{"rows":null,"success":false}'), "`success` reports a failure")
  end)
end)
