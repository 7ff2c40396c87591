local t = require "support"

local REPEAT = [[
  local numbers = {}
  for number = 1, %d do
    numbers[number] = number
  end
  ration.map(numbers, function(number) return %s end, { concurrency = %d })]]

local function statuses(server)
  local counts = {}
  for _, request in ipairs(server.requests) do
    counts[request.status] = (counts[request.status] or 0) + 1
  end
  return counts
end

describe("fred", function()
  local API, KEY = 'local fred = ration.api "fred"; ', "0123456789abcdef0123456789abcdef"

  -- A new origin inherits no `auth`, so the built-in file is read with only its URL changed.
  local function fred(handler)
    local project = t.project { env = { FRED_API_KEY = KEY } }
    local server = project:serve(handler)
    local built_in = t.read(t.root .. "/stdlib/providers/fred.yaml")
    project:write("ration.yaml", (built_in:gsub("https://api.stlouisfed.org", "$URL")))
    return project, server
  end

  it("sends the key, asks for JSON and counts its way through observations", function()
    local project, server = fred {
      { json = { count = 3, observations = { { value = "1" }, { value = "." } } } },
      { json = { count = 3, observations = { { value = "3" } } } },
    }
    local observations = project:eval(API .. 'return fred.observations:all { series_id = "GDP" }')
    assert.same({ "1", ".", "3" }, t.pluck(observations, "value"))
    assert.equal("/fred/series/observations", server.requests[2].path)
    assert.same(
      { api_key = KEY, file_type = "json", series_id = "GDP", offset = "2" },
      server.requests[2].query
    )
    assert.equal("invalid_input", project:error_of(API .. "fred.observations { limit = 100001 }").code)
    assert.equal(2, server:count())
  end)

  it("refuses a search beyond 5,000 rows after one call, unless `max_rows` asks for no more", function()
    local project, server = fred(function(request)
      local offset, rows = tonumber(request.query.offset or 0), {}
      for index = 1, 1000 do
        rows[index] = offset + index
      end
      return offset < 5000 and { json = { count = 80000, seriess = rows } } or { status = 400 }
    end)
    t.assert_contains(
      "cap of 5000 rows",
      project:run("call fred search search_text=gdp --all"):exits(1).stderr
    )
    assert.equal(1, server:count())
    assert.equal(5000, #project:run("call fred search search_text=gdp --all --max-rows 5000"):json())
    assert.equal(6, server:count())
  end)

  it("keeps to 120 calls in any minute", function()
    local project, server = fred(t.strict({ max = 120, within = 60 }, "{}"))
    project:eval(API .. REPEAT:format(125, "fred.series { series_id = number }", 16))
    assert.same({ [200] = 125 }, statuses(server))
    t.assert_between(50, 65, project.clock:skipped())
  end)

  for _, case in ipairs {
    { 400, "The value for variable api_key is not registered.", "unauthorized", 1 },
    { 400, "The series does not exist.", "invalid_input", 1 },
    { 404, "Not Found", "not_found", 1 },
    { 423, "Locked", "forbidden", 1 },
    { 429, "Too Many Requests", "rate_limited", 3, 60 },
    { 500, "Internal Server Error", "service_unavailable", 5 },
  } do
    local status, message, code, calls, wait = table.unpack(case)
    it(("takes a %d for %s"):format(status, code), function()
      local json = { error_code = status, error_message = message }
      local project, server =
        fred { status = status, json = json, headers = { ["Content-Type"] = "text/xml" } }
      local raised = project:error_of(API .. "fred.search {}")
      assert.same({ code, calls }, { raised.code, server:count() })
      t.assert_contains(message, raised.message)
      t.assert_lacks(KEY, raised.message)
      if wait then
        t.assert_waited(wait, server:gaps()[1])
      end
    end)
  end
end)

describe("github", function()
  local API = 'local github = ration.api "github"; '
  local USER = "github.user { username = number }"

  local function github(handler, token)
    local project = t.project { env = { GITHUB_TOKEN = token } }
    local server = project:serve(handler)
    local built_in = t.read(t.root .. "/stdlib/providers/github.yaml")
    project:write("ration.yaml", (built_in:gsub("https://api.github.com", "$URL")))
    return project, server
  end

  -- A primary limit, whose window opens with the first call.
  local function primary(max, seconds, reply)
    local reset, used = 0, 0
    return function(request)
      if request.at >= reset then
        reset, used = math.ceil(request.at) + seconds, 0
      end
      local status = reply and reply(request) or 200
      used = used + (status == 304 and request.headers.authorization and 0 or 1)
      local headers = {
        ["x-ratelimit-limit"] = max,
        ["x-ratelimit-remaining"] = math.max(max - used, 0),
        ["x-ratelimit-reset"] = reset,
        ETag = '"1"',
      }
      return { status = used > max and 403 or status, headers = headers, body = status == 200 and "{}" or "" }
    end
  end

  it("makes 60 calls an hour without a token", function()
    local project, server = github(primary(60, 3600))
    assert.equal(75, project:script(API .. REPEAT:format(70, USER, 70)).status)
    assert.same({ [200] = 60 }, statuses(server))
    local headers = server.requests[1].headers
    assert.is_nil(headers.authorization)
    assert.is_string(headers["user-agent"])
    t.assert_fields(
      { accept = "application/vnd.github+json", ["x-github-api-version"] = "2022-11-28" },
      headers
    )
  end)

  it("learns what a token allows, and keeps to 900 points a minute", function()
    local project, server = github(t.strict({ max = 900, within = 60 }, primary(5000, 3600)), "token-1234")
    project:eval(API .. REPEAT:format(905, USER, 16))
    assert.same({ [200] = 905 }, statuses(server))
    assert.equal("Bearer token-1234", server.requests[1].headers.authorization)
    t.assert_fields({ max = 5000, left = 4095 }, project:quota("github").hour)
  end)

  it("has at most 100 calls in flight", function()
    local project, server = github({ primary(5000, 3600), { hang = true } }, "token-1234")
    local run = project:start_script(API .. "github.user { username = 0 }" .. REPEAT:format(101, USER, 101))
    server:wait_for(101)
    t.sleep(0.1)
    assert.equal(101, server:count())
    server.requests[2]:answer "{}"
    server:wait_for(102)
    run:kill()
  end)

  it("counts searches apart from the hour, and code searches apart from both", function()
    local project, server =
      github({ ["/search/issues"] = primary(30, 60), ["/search/code"] = primary(10, 60) }, "token-1234")
    project:eval(API .. REPEAT:format(30, "github.search_issues { q = number }", 16))
    project:eval(API .. REPEAT:format(10, "github.search_code { q = number }", 16))
    assert.equal(0, project.clock:skipped())
    project:eval(API .. 'github.search_issues { q = "a" }; github.search_code { q = "a" }')
    assert.same({ [200] = 42 }, statuses(server))
    assert.equal(0, project:quota("github").hour.used)
  end)

  it("creates content 80 times a minute and 500 times an hour, at 5 points each", function()
    local limits = { { max = 80, within = 60 }, { max = 500, within = 3600 } }
    local project, server = github(t.strict(limits, primary(5000, 3600)), "token-1234")
    local create = 'github.create_issue { owner = "a", repo = "b", title = number }'
    project:eval(API .. REPEAT:format(1, create, 1))
    assert.equal(5, project:quota("github").points.used)
    assert.equal(75, project:script(API .. REPEAT:format(500, create, 16)).status)
    assert.same({ [200] = 500 }, statuses(server))
  end)

  for token, used in pairs { ["token-1234"] = 1, [false] = 3 } do
    it(("counts a 304 %s a token"):format(token and "only as a point with" or "in full without"), function()
      local project, server = github(
        primary(60, 3600, function(request)
          return request.headers["if-none-match"] and 304
        end),
        token
      )
      project:eval(API .. 'for _ = 1, 3 do github.user { username = "a" } end')
      local quota = project:quota "github"
      assert.same(
        { { [200] = 1, [304] = 2 }, used, 3 },
        { statuses(server), quota.hour.used, quota.points.used }
      )
    end)
  end

  for _, status in ipairs { 403, 429 } do
    it(
      ("waits after a %d: as told, else until the reset, else a minute that doubles"):format(status),
      function()
        local secondary =
          { status = status, json = { message = "You have exceeded a secondary rate limit." } }
        local project, server = github {
          secondary,
          secondary,
          { status = status, headers = { ["Retry-After"] = 7 } },
          function(request)
            local reset = math.ceil(request.at) + 90
            return {
              status = status,
              headers = { ["x-ratelimit-remaining"] = 0, ["x-ratelimit-reset"] = reset },
            }
          end,
          "{}",
        }
        project:eval(API .. 'github.user { username = "a" }')
        for index, seconds in ipairs { 60, 120, 7, 90 } do
          t.assert_waited(seconds, server:gaps()[index])
        end
      end
    )
  end

  it("takes any other 403 for a lack of permission", function()
    local project, server = github { status = 403, headers = { ["x-ratelimit-remaining"] = 10 } }
    assert.equal("forbidden", project:error_of(API .. 'github.user { username = "a" }').code)
    assert.equal(1, server:count())
  end)

  it("follows a link to another path, and charges it", function()
    local project, server = github {
      ["/repos/a/b/issues"] = {
        json = { 1 },
        headers = { Link = '</repositories/7/issues?page=2>; rel="next"' },
      },
      ["/repositories/7/issues"] = "[2]",
    }
    assert.same({ 1, 2 }, project:eval(API .. 'return github.issues:all { owner = "a", repo = "b" }'))
    assert.same({ 2, 2 }, { server:count(), project:quota("github").hour.used })
  end)

  it("gives a whole search whose total grows between pages, with each row once", function()
    local function get_page(first, last, total)
      local items = {}
      for id = first, last do
        items[#items + 1] = { id = id }
      end
      return { json = { total_count = total, incomplete_results = false, items = items } }
    end
    local first_page = get_page(1, 100, 105)
    first_page.headers = { Link = '</search/issues?q=a&page=2>; rel="next"' }
    for _, first_id in ipairs { 101, 89 } do
      local project, server = github { first_page, get_page(first_id, 105, 117) }
      local issues = project:eval(API .. 'return github.search_issues:all { q = "a" }')
      assert.same({ 105, 105, 2 }, { #issues, issues[105].id, server:count() })
    end
  end)

  it("passes off no part of a search as the whole", function()
    local project, server = github {
      ["/search/issues"] = { json = { total_count = 1001, items = { 1 } } },
      ["/search/code"] = { json = { total_count = 1, incomplete_results = true, items = { 1 } } },
    }
    assert.equal("result_too_large", project:error_of(API .. "github.search_issues:all {}").code)
    assert.equal("timeout", project:error_of(API .. "github.search_code:all {}").code)
    assert.same({ 1, 2 }, { server:count "/search/issues", server:count "/search/code" })
  end)

  it("syncs with one call, which spends no primary limit", function()
    local resources = { core = { limit = 5000, remaining = 4000 }, search = { limit = 30, remaining = 18 } }
    local project, server = github(function(request)
      local reply = primary(5000, 3600)(request)
      return { headers = reply.headers, json = { resources = resources } }
    end)
    project:run("quota --sync github"):ok()
    local quota = project:quota "github"
    assert.same({ 1, 4000, 18 }, { server:count "/rate_limit", quota.hour.left, quota.search.left })
    assert.is_nil(quota.server)
  end)
end)
