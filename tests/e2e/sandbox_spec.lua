local t = require "support"

local SCRIPT = t.root .. "/scripts/revenue.lua"

local ACME = [[
  local kit = require "sandbox.kit"
  local minute = kit.per(2, 60)
  local route = kit.routes {
    ["GET /quote/{symbol}"] = function(request, symbol)
      return { json = { symbol = symbol, at = request.now, key = request.headers.authorization } }
    end,
    ["GET /broken"] = function() error "no such luck" end,
  }
  return function(request)
    local wait = minute(request.now)
    return wait and kit.too_many(wait) or route(request)
  end
]]

-- The real acme is a scripted server, which must hear nothing.
local function acme_project(stand_in)
  local settings = [[
    auth: {bearer: "${ACME_KEY}"}
    operations: {quote: {get: "/quote/{symbol}"}, broken: {get: /broken}}
  ]]
  return t.acme(
    settings,
    {},
    { env = { ACME_KEY = "secret-key" }, files = { ["sandbox/acme.lua"] = stand_in } }
  )
end

describe("ration run --sandbox", function()
  it("gives any plausible ticker the same synthetic history each time, and says so", function()
    local project = t.project()
    local arguments = { "run", SCRIPT, "--sandbox", "--param", "tickers=AAPL,qxzy,QXZY.B" }
    local run = project:run(arguments)
    assert.equal(3 * 18, #run:json())
    t.assert_contains("synthetic", run.stderr)
    assert.equal(run.stdout, project:run(arguments).stdout)
    assert.is_nil(t.read(project.store))
    t.assert_contains(
      "NOTATICKER",
      project:run({ "run", SCRIPT, "--sandbox", "--param", "tickers=notaticker" }):exits(1).stderr
    )
  end)

  it("serves facts with a restatement and changes of tag", function()
    local facts = t.project():eval('return ration.api("edgar").facts { cik = 320193 }', "--sandbox")
    local values, tags, restated = {}, 0, {}
    for tag, concept in pairs(facts.facts["us-gaap"]) do
      if tag:find "Revenue" then
        tags = tags + 1
        for _, fact in ipairs(concept.units.USD) do
          local period = fact.start .. fact["end"]
          restated[period] = restated[period] or (values[period] or fact.val) ~= fact.val or nil
          values[period] = fact.val
        end
      end
    end
    assert.equal(3, tags)
    assert.equal(1, require("pl.tablex").size(restated))
  end)

  it("answers every EDGAR operation consistently", function()
    local source = [[
      local edgar = ration.api "edgar"
      local cik = edgar.exchanges({}).data[1][1]
      local filings = edgar.submissions({ cik = cik }).filings
      local older = edgar.older_submissions { name = filings.files[1].name }
      assert(#older.form == filings.files[1].filingCount)
      local filing = { cik = cik, accession = older.accessionNumber[1]:gsub("-", "") }
      filing.file = edgar.filing_index(filing).directory.item[1].name
      assert(edgar.document(filing):find "Synthetic")
      local assets = edgar.concept({ cik = cik, tag = "Assets" }).units.USD
      local newest = assets[#assets]
      assert(edgar.frames({ tag = "Assets", period = newest.frame }).data[1].val == newest.val)
      local ids, count = {}, 0
      for hit in edgar.search:each { q = "chips" } do
        count, ids[hit._id] = count + (ids[hit._id] and 0 or 1), true
      end
      return { count, edgar.search({ q = "chips" }).hits.total.value }]]
    local counts = t.project():eval(source, "--sandbox")
    assert.equal(counts[2], counts[1])
    assert.is_true(counts[1] > 100)
  end)

  it("is refused by the stand-in when the configured limit is too generous", function()
    local project = t.project { config = "providers: {edgar: {limits: {second: {max: 50}}}}" }
    local burst = [[ration.map({ 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16 }, function(cik)
      return ration.api("edgar").filing_index { cik = cik, accession = "000000000000000001" }
    end)]]
    t.assert_fields({ code = "rate_limited", status = 403 }, project:error_of(burst, "--sandbox"))
  end)

  it("serves a project's own stand-in, on the clock that skips waits, without the key", function()
    local project, real = acme_project(ACME)
    local quotes = project:eval(
      'return { acme.quote { symbol = "A" }, acme.quote { symbol = "B" }, acme.quote { symbol = "C" } }',
      "--sandbox"
    )
    assert.same({ "A", "B", "C" }, t.pluck(quotes, "symbol"))
    t.assert_between(55, 65, quotes[3].at - quotes[1].at)
    assert.is_nil(quotes[1].key)
    assert.equal(0, #real.requests)
  end)

  it("answers while the workflow is where Lua cannot yield", function()
    local source = 'return (("A"):gsub(".", function(s) return acme.quote { symbol = s .. "B" }.symbol end))'
    assert.equal("AB", acme_project(ACME):eval(source, "--sandbox"))
  end)

  it("shows a stand-in's fault with its place", function()
    local raised = acme_project(ACME):error_of("acme.broken {}", "--sandbox")
    t.assert_contains("sandbox/acme.lua:7: no such luck", raised.message)
    t.assert_contains("sandbox/acme.lua:1:", acme_project("return )"):script("", "--sandbox"):exits(2).stderr)
  end)

  it("gives a stand-in the path below the provider's base", function()
    local echo = "return function(request) return { json = request.path } end"
    local settings = "url: $URL/api/v1\noperations: {quote: {get: /quote}}"
    local project = t.acme(settings, {}, { files = { ["sandbox/acme.lua"] = echo } })
    assert.equal("/quote", project:eval("return acme.quote {}", "--sandbox"))
  end)

  it("fails a call that has no stand-in, rather than going live", function()
    local project, real = acme_project()
    t.assert_contains("stand-in", project:error_of('acme.quote { symbol = "A" }', "--sandbox").message)
    t.assert_contains("stand-in", project:error_of('ration.http { url = "$URL/x" }', "--sandbox").message)
    assert.equal(0, #real.requests)
  end)
end)

describe("a file that the library writes", function()
  local WRITE = [[local file = require "ration.file"
    local absolute = os.getenv "HOME" .. "/c.txt"
    return { file.write("out/a.txt", "new"), file.write("x/../../b.txt", "new"), file.write(absolute, "new") }]]

  local function with_results()
    local project = t.project()
    local paths = { project:path "out/a.txt", project:path "../b.txt", project.home .. "/c.txt" }
    for _, path in ipairs(paths) do
      project:write(path, "real")
    end
    return project, paths
  end

  it("lands under sandbox-out/ in the sandbox, wherever its path leads", function()
    local project, paths = with_results()
    local written = project:eval(WRITE, "--sandbox")
    assert.same(
      { "sandbox-out/out/a.txt", "sandbox-out/_root" .. paths[2], "sandbox-out/_root" .. paths[3] },
      written
    )
    for index, path in ipairs(paths) do
      assert.same({ "real", "new" }, { t.read(path), project:read(written[index]) })
    end
  end)

  it("otherwise replaces the file, through a link and with its permissions", function()
    local uv = require "luv"
    local project, paths = with_results()
    assert(uv.fs_chmod(paths[1], tonumber("600", 8)) and uv.fs_symlink(paths[1], project:path "link"))
    project:eval 'require("ration.file").write("link", "new")'
    assert.equal("new", t.read(paths[1]))
    assert.equal(tonumber("600", 8), uv.fs_stat(paths[1]).mode % 512)
    t.assert_contains("cannot write", project:error_of('require("ration.file").write("out", "")').message)
  end)
end)

describe("ration sandbox", function()
  it("prints the YAML that points at it, and its counts when interrupted", function()
    local project = t.project { real_clock = true, env = { EDGAR_USER_AGENT = "Tests tests@example.test" } }
    local server = project:start "sandbox"
    server:wait_for "Serving synthetic data"
    server:wait_for "search: http.-\n"
    project:write("ration.yaml", server.stdout)
    assert.equal(18, #project:run({ "run", SCRIPT, "--param", "tickers=AAPL" }):json())
    project:run({ "call", "edgar", "tickers", env = { EDGAR_USER_AGENT = "anonymous" } }):exits(1)

    local port = server.stdout:match "127%.0%.0%.1:(%d+)"
    t.assert_contains("already in use", project:run({ "sandbox", "--port", port }):exits(2).stderr)
    t.assert_contains("edgar saw 3 requests and refused 1.", server:signal("sigint"):ok().stderr)
  end)
end)

describe("ration demo", function()
  it("meets the limit without a refusal, whatever the folder's configuration says", function()
    local project = t.project { config = "providers: [" }
    local run = project:run "demo"
    local tickers = #t.pluck(run:json(), "ticker")
    assert.is_true(tickers > 20)
    t.assert_contains("TSLA failed for a moment, and answered on try 2", run.stderr)
    t.assert_contains("The server trimmed", run.stderr)
    t.assert_contains(("Spent %d calls, 1 of them"):format(tickers + 3), run.stderr)
    t.assert_between(50, 65, project.clock:skipped())
    assert.matches(("mrmarket saw %d requests and refused 0.\n$"):format(tickers + 5), run.stderr)
  end)
end)
