local t = require "support"

-- Each key, with a path that names it.
local KEYS = {
  { "@odata.nextLink", "@odata.nextLink" },
  { "@odata.nextLink", '"@odata.nextLink"' },
  { "Time Series (5min)", "Time Series (5min)" },
  { "1. open", "1. open" },
  { "https://example.test/a.b", "https://example.test/a.b" },
  { "page[number]", "page[number]" },
  { "2024", "2024" },
  { "次の.ページ", "次の.ページ" },
  { "trailing.", "trailing." },
  { 'say "a.b"', '"say \\"a.b\\""' },
  { "*", '"*"' },
  { "", '""' },
}

describe("a path", function()
  for _, case in ipairs(KEYS) do
    local key, path = case[1], case[2]

    it(("%s names its key in `select`, `pages` and error rules"):format(path), function()
      local function quote(prefix, suffix)
        return t.json.encode(prefix .. path .. suffix)
      end
      local function page(id, cursor)
        local envelope = { rows = { { [key] = id } }, cursor = cursor, total = 2 }
        return { json = { [key] = envelope } }
      end
      local project, server = t.acme(
        ([[
          errors: [{field: %s, code: not_found}]
          operations:
            list: {get: /list, pages: {items: %s, next: %s, param: c, total: %s, key: %s}}
            fail: {get: /fail}]]):format(
          quote("problems.*.", ""),
          quote("", ".rows"),
          quote("", ".cursor"),
          quote("", ".total"),
          quote("", "")
        ),
        {
          ["/list"] = { page(1, "b"), page(2), page(3, "b") },
          ["/fail"] = { json = { problems = { { other = 1 }, { [key] = "gone" } } } },
        }
      )
      assert.same({ 1, 2 }, t.pluck(project:eval "return acme.list:all {}", key))
      assert.equal("/list?c=b", server.requests[2].target)
      local selected = project:run { "call", "acme", "list", "--select", path .. ".rows.1." .. path }
      assert.equal(3, selected:json())
      assert.equal("not_found", project:error_of("acme.fail {}").code)
    end)
  end

  local function select_from(body, path)
    local project = t.acme("operations: {get: {get: /get}}", body)
    return project:run { "call", "acme", "get", "--select", path }
  end

  it("prefers nested keys to a key with a dot, unless that is quoted", function()
    for _, body in ipairs { '{"a":{"b":1},"a.b":2}', '{"a.b":2,"a":{"b":1}}' } do
      assert.equal(1, select_from(body, "a.b"):json())
      assert.equal(2, select_from(body, '"a.b"'):json())
    end
    assert.equal(2, select_from('{"a.b":2,"a":{"c":1}}', "a.b"):json())
  end)

  it("matches a key that the response writes with escapes", function()
    assert.equal(1, select_from('{"a\\/\\u00e9\\u002eb":1}', "a/é.b"):json())
  end)

  it("is named up to the missing step in an error", function()
    local run = select_from('{"a.b":{"c":{"d":1}}}', "a.b.c.e"):exits(1)
    t.assert_contains("'a.b.c' has no 'e'", run.stderr)
  end)
end)
