-- FirmTape's paid products.
local firmtape = require "support.firmtape"
local mcp = require "support.mcp"
local t = require "support"

local LOOKUP =
  { lookup = { arguments = { n = "integer" }, read_only = true, run = mcp.in_turn { ok = true } } }

local function counted(max, left, reply)
  reply = reply or { json = { levels = {} } }
  reply.headers = reply.headers or {}
  reply.headers["X-RateLimit-Limit"], reply.headers["X-RateLimit-Remaining"] = max, left
  return reply
end

describe("firmtape_live", function()
  local LIVE = 'local live = ration.api "firmtape_live"; '
  local NQ = LIVE .. 'return live.levels { sym = { "NQ", "GLD" } }'

  for name, limit in pairs { clock = { max = 120, per = 60 }, rolling = { max = 120, within = 60 } } do
    it("keeps to 120 in a " .. name .. " minute", function()
      local project, server = firmtape(t.strict(limit, "{}"), "", { at = "2026-06-10T12:00:40Z" })
      project:eval(LIVE .. "for n = 1, 125 do live.levels { sym = n } end")
      assert.equal(125, #server.requests)
      t.assert_waited(60, server.requests[121].at - server.requests[1].at)
    end)
  end

  it("believes the count in the headers, and Retry-After", function()
    local project, server =
      firmtape { counted(120, 0), { status = 429, headers = { ["Retry-After"] = 7 } }, "{}" }
    project:eval(NQ)
    assert.equal(0, project:quota("firmtape_live").minute.left)
    project:eval(NQ)
    t.assert_between(55, 65, server:gaps()[1])
    t.assert_waited(7, server:gaps()[2])
    t.assert_fields({ target = "/api/v1/levels?sym=NQ,GLD" }, server.requests[1])
  end)

  it("pays nothing for a 304", function()
    local project, server =
      firmtape { { json = { next_update_s = 3 }, headers = { ETag = '"a"' } }, { status = 304 } }
    local last = project:eval(LIVE .. 'for _ = 1, 130 do last = live.levels { sym = "NQ" } end; return last')
    assert.same({ next_update_s = 3 }, last)
    assert.equal('"a"', server.requests[130].headers["if-none-match"])
    assert.equal(1, project:quota("firmtape_live").minute.used)
    assert.equal(0, project.clock:skipped())
  end)

  it("keeps a fourth machine waiting for its hour", function()
    -- Three values under the same limit stand for the other machines that share the store.
    local project, server = firmtape(nil, "firmtape_live: {limits: {machines: {distinct: box}}}")
    project:eval(LIVE .. "for box = 1, 3 do live.levels { box = box } end")
    project:config "providers: {}"
    t.assert_fields({ code = "rate_limited", limit = "machines" }, project:error_of(NQ))
    project:eval(NQ, "--wait 2h")
    t.assert_waited(3600, server.requests[4].at - server.requests[1].at)
  end)

  for body, words in pairs {
    ['{"error":"bad key"}'] = "bad key",
    ['{"error":{"message":"bad key"}}'] = "bad key",
    ['{"error":{"code":"scope"}}'] = "scope",
    ['{"levels":[{"sym":"NQ","error":null},{"sym":"GLD","error":"no data"}]}'] = "no data (in item 2",
  } do
    it("raises " .. body .. " inside a 200, and does not keep it", function()
      local project, server = firmtape { body = body, headers = { ["Cache-Control"] = "max-age=60" } }
      for _ = 1, 2 do
        local failure = project:error_of(NQ)
        assert.equal("invalid_input", failure.code)
        t.assert_contains(words, failure.message)
      end
      assert.equal(2, #server.requests)
    end)
  end

  it("gives the good rows apart from the bad through ration.firmtape, and raises other errors", function()
    local rows = '{"levels":[{"sym":"NQ","price":1},{"sym":"X","error":"no data"}],"next_update_s":3}'
    local project = firmtape { rows, '{"error":"bad key","levels":[]}', { status = 401 } }
    local live = 'return { require("ration.firmtape").live { "NQ", "X" } }'
    assert.same(
      { { { sym = "NQ", price = 1 } }, { { sym = "X", error = "no data" } }, 3 },
      project:eval(live)
    )
    assert.equal("invalid_input", project:error_of(live).code)
    assert.equal("unauthorized", project:error_of(live).code)
  end)

  it("sends history of 90 days, and points older to DATASET", function()
    local project, server = firmtape(nil, "firmtape_live: {operations: {history: {get: /h}}}")
    t.assert_contains("DATASET", project:run("call firmtape_live history from=2026-03-11"):exits(1).stderr)
    project:run("call firmtape_live history from=2026-03-12"):ok()
    assert.same({ "/h?from=2026-03-12" }, t.pluck(server.requests, "target"))
  end)
end)

describe("firmtape_orders", function()
  local PATHS = "firmtape_orders: {mcp: $URL/mcp, operations: {orders: {get: /o}, positions: {get: /p}}}"
  local ORDERS = 'local api = ration.api "firmtape_orders"; '

  it("has one budget for Orders, POSITIONS and MCP, until midnight in New York", function()
    local project, server = firmtape({ ["/mcp"] = mcp.server { tools = LOOKUP }, ["*"] = "{}" }, PATHS)
    assert.equal(20000, project:quota("firmtape_orders").day.max)
    project:run("quota set firmtape_orders day --left 3"):ok()
    project:eval(ORDERS .. "api.orders(); api.positions(); api.lookup()")
    local seen = #server.requests
    for _, call in ipairs { "api.orders()", "api.positions()", "api.lookup()" } do
      t.assert_fields({ code = "rate_limited", limit = "day" }, project:error_of(ORDERS .. call))
    end
    assert.equal(seen, #server.requests)
    project:eval(ORDERS .. "api.positions()", "--wait 1d")
    t.assert_waited(0, server.requests[seen + 1].at - t.time "2026-06-11T04:00:00Z")
  end)

  it("takes a Team's 100,000 from the headers, and keeps it the next day", function()
    local project = firmtape(counted(100000, 70000), PATHS)
    project:eval(ORDERS .. "api.orders()")
    t.assert_fields({ max = 100000, left = 70000 }, project:quota("firmtape_orders").day)
    project.clock:skip(86400)
    assert.equal(100000, project:quota("firmtape_orders").day.left)
  end)
end)

describe("firmtape_lab", function()
  local LAB = 'local lab = ration.api "firmtape_lab"; '
  local PATHS = [[firmtape_lab: {operations: {develop: {post: /develop}, backtest: {post: /backtest},
    optimize: {post: /optimize}, options: {post: /options}, status: {get: "/jobs/{id}"}}}]]
  local RUNNING = '{"id":"j1","status":"running"}'

  local function lab(credits, handler)
    local project, server = firmtape(handler or '{"id":"j1","status":"done"}', PATHS)
    if credits then
      project:run("quota set firmtape_lab credits --left " .. credits):ok()
    end
    return project, server, function()
      return project:quota("firmtape_lab").credits.left
    end
  end

  it("sends nothing until the balance is stated", function()
    local project, server = lab()
    for _, call in ipairs { "lab.backtest()", "lab.develop()" } do
      t.assert_contains(
        "ration quota set firmtape_lab credits --left N",
        project:error_of(LAB .. call).message
      )
    end
    assert.equal(0, #server.requests)
  end)

  it("charges 1, 1 and 10, and develops for nothing while a credit is left", function()
    local project, server = lab(13)
    local left =
      project:eval(LAB .. [[return ration.map({ "develop", "backtest", "optimize", "options" }, function(name)
      lab[name]()
      return ration.quota("firmtape_lab")[1].left
    end, { concurrency = 1 })]])
    assert.same({ 13, 12, 11, 1 }, left)
    assert.equal("out_of_credits", project:error_of(LAB .. "lab.options()").code)
    assert.equal(
      "out_of_credits",
      project:error_of(LAB .. "lab.develop(); lab.backtest(); lab.develop()").code
    )
    assert.equal(6, #server.requests)
  end)

  it("runs one idea at a time, past its process, and refunds one that fails", function()
    local project, server, left =
      lab(20, { ["/jobs/j1"] = { RUNNING, '{"status":"failed"}' }, ["*"] = RUNNING })
    project:eval(LAB .. "lab.options()")
    t.assert_fields({ code = "rate_limited", limit = "ideas" }, project:error_of(LAB .. "lab.backtest()"))
    project:eval(LAB .. 'lab.status { id = "j1" }')
    assert.equal(10, left())
    project:eval(LAB .. 'lab.status { id = "j1" }; lab.status { id = "j1" }')
    assert.equal(20, left())
    project:eval(LAB .. "lab.backtest()")
    assert.same(
      { "/options", "/jobs/j1", "/jobs/j1", "/jobs/j1", "/backtest" },
      t.pluck(server.requests, "path")
    )
  end)

  it("refunds a start that fails, but never repeats or refunds one whose reply was lost", function()
    local project, server, left = lab(20, { { status = 500 }, '{"error":"bad idea"}', { drop = true } })
    assert.equal("service_unavailable", project:error_of(LAB .. "lab.options()").code)
    assert.equal("invalid_input", project:error_of(LAB .. "lab.options()").code)
    assert.equal(20, left())
    assert.equal("outcome_unknown", project:error_of(LAB .. "lab.options()").code)
    assert.equal(10, left())
    assert.equal(3, #server.requests)
  end)
end)

describe("firmtape_geo", function()
  local PATHS = "firmtape_geo: {mcp: $URL/mcp, operations: {query: {get: /q}}}"
  local GEO = 'local geo = ration.api "firmtape_geo"; '
  local function geo(query)
    local usage = '{"used":1234,"limit":100000}'
    return firmtape(
      { ["/mcp"] = mcp.server { tools = LOOKUP }, ["/v1/usage"] = usage, ["/q"] = query },
      PATHS
    )
  end

  it("has one budget for REST and MCP, until the UTC month ends", function()
    local project, server = geo "{}"
    assert.equal(20000, project:quota("firmtape_geo").month.max)
    project:run("quota set firmtape_geo month --left 2"):ok()
    project:eval(GEO .. "geo.query(); geo.lookup()")
    local seen = #server.requests
    assert.equal("month", project:error_of(GEO .. "geo.lookup()").limit)
    project:eval(GEO .. "geo.usage(); geo.query()", "--wait 30d")
    assert.equal(seen + 2, #server.requests)
    t.assert_waited(0, server.requests[seen + 2].at - t.time "2026-07-01T00:00:00Z")
  end)

  it("pays nothing for a malformed call or for usage, and obeys Retry-After", function()
    local project, server =
      geo { { status = 400 }, { status = 429, headers = { ["Retry-After"] = 9 } }, "{}" }
    for _, call in ipairs { "geo.query()", 'geo.lookup { n = "x" }' } do
      t.assert_fields(
        { code = "invalid_input", charged = false },
        project:error_of(GEO .. "geo.usage(); " .. call)
      )
    end
    assert.equal(0, project:quota("firmtape_geo").month.used)
    project:eval(GEO .. "geo.query()")
    t.assert_waited(9, table.remove(server:gaps()))
  end)

  it("takes the count and a Team's size from /v1/usage", function()
    local project = geo "{}"
    project:run("quota --sync firmtape_geo"):ok()
    t.assert_fields({ max = 100000, used = 1234 }, project:quota("firmtape_geo").month)
  end)
end)

describe("the DATASET mirror", function()
  local MIRROR = { "run", t.root .. "/scripts/mirror_dataset.lua", "--param", "from=2026-02-02" }
  local PATH = 'firmtape_dataset: {operations: {session: {get: "/d/{day}.json"}}}'

  it("fetches every finished day without a wait, and then only what is new or was missing", function()
    local project, server = firmtape({ ["/d/2026-03-02.json"] = { status = 404 }, ["*"] = "[1]" }, PATH)
    assert.same(
      { downloaded = 88, bytes = 264, already_there = 0, missing = { "2026-03-02" } },
      project:run(MIRROR):json()
    )
    assert.equal(0, project.clock:skipped())
    assert.equal("[1]", project:read "archive/2026/2026-06-09.json")
    project.clock:skip(86400)
    t.assert_fields({ downloaded = 1, already_there = 88 }, project:run(MIRROR):json())
    local later = { server.requests[90].path, server.requests[91].path, server.requests[92] }
    table.sort(later)
    assert.same({ "/d/2026-03-02.json", "/d/2026-06-10.json" }, later)
  end)

  it("fails on a path that finds nothing, and stops without a licence", function()
    t.assert_contains("check the path", firmtape({ status = 404 }, PATH):run(MIRROR):exits(1).stderr)
    local project, server = firmtape({ status = 403 }, PATH)
    t.assert_contains("forbidden", project:run(MIRROR):exits(1).stderr)
    t.assert_between(1, 4, #server.requests)
  end)
end)
