local t = require "support"

local SCRIPT = t.root .. "/scripts/revenue.lua"
local AGENT = "Ration tests tests@example.test"
local ON_LOOPBACK = "providers: {edgar: {url: $URL, hosts: {www: $URL, search: $URL}}}"

local function with_handler(handler, env)
  local project = t.project { env = env or { EDGAR_USER_AGENT = AGENT } }
  local server = project:serve(handler)
  project:config(ON_LOOPBACK)
  return project, server
end

local function with_real_replies()
  local folder = t.edgar()
  local project = t.project { env = { EDGAR_USER_AGENT = AGENT } }
  local server = project:nginx {
    links = {
      ["/files/company_tickers.json"] = folder .. "/company_tickers.json",
      ["/api/xbrl/companyfacts/CIK0000320193.json"] = folder .. "/companyfacts.json",
    },
  }
  project:config(ON_LOOPBACK)
  return project, server
end

describe("the revenue workflow, on real replies", function()
  it("prints Apple's revenue for fiscal 2007 to 2024", function()
    local project, server = with_real_replies()
    local run = project:run { "run", SCRIPT, "--param", "tickers=aapl" }
    local rows = run:json()
    -- stylua: ignore
    local millions = {
      24578, 37491, 42905, 65225, 108249, 156508, 170910, 182795, 233715,
      215639, 229234, 265595, 260174, 274515, 365817, 394328, 383285, 391035,
    }
    assert.equal(#millions, #rows)
    for index, row in ipairs(rows) do
      t.assert_fields({ ticker = "AAPL", year = 2006 + index, revenue = millions[index] * 1000000 }, row)
    end
    t.assert_contains("42905000000", run.stdout)
    t.assert_fields({ period_end = "2009-09-26", gross_margin = 0.4014, net_margin = 0.1919 }, rows[3])
    t.assert_fields({ gross_margin = 0.4621, operating_margin = 0.3151, net_margin = 0.2397 }, rows[18])
    assert.same({ AGENT, AGENT }, t.pluck(server:requests(2), "user_agent"))
  end)

  it("finds a ticker however it is spelled", function()
    local ciks = with_real_replies():eval [[
      local edgar = require "ration.edgar"
      return ration.map({ "BRK.B", "brk-b", " brk/b ", "ON", "TRUE", "NA" }, function(ticker)
        return edgar.cik(ticker)
      end)]]
    assert.same({ 1067983, 1067983, 1067983, 1097864, 1327318, 1872302 }, ciks)
  end)

  it("names every unknown ticker before it asks for any facts", function()
    local project, server = with_real_replies()
    local run = project:run({ "run", SCRIPT, "--param", "tickers=AAPL,APPLX,ZZZZZ" }):exits(1)
    t.assert_contains("no company with the ticker APPLX, ZZZZZ", run.stderr)
    assert.same({ "/files/company_tickers.json" }, t.pluck(server:requests(1), "target"))
  end)
end)

describe("ration.edgar", function()
  local function calling(call)
    return t.project():script("local edgar = require 'ration.edgar'\nreturn " .. call, "--sandbox")
  end

  it("finds the years of a balance that is asked for alone, by a lone tag", function()
    local beside = calling("edgar.yearly('KO', { assets = { 'Assets' }, r = edgar.REVENUE })"):json()
    assert.equal(18, #beside)
    assert.same(
      t.pluck(beside, "assets"),
      t.pluck(calling("edgar.yearly('KO', { assets = 'Assets' })"):json(), "assets")
    )
  end)

  it("names the script's line and the slip in its arguments", function()
    for call, words in pairs {
      ["edgar.yearly('KO', edgar.REVENUE)"] = "the measures must be tags by name",
      ["edgar.yearly('KO', { a = { 1 } })"] = "the measure `a` must be a tag or a list",
      ["edgar.years(1, { year = 'Assets' })"] = "a measure cannot be called `year`",
      ["edgar.yearly('KO', { a = 'Assets' }, '3')"] = "the number of years must be a whole number",
      ["edgar.companies { { ticker = 'KO' } }"] = "a ticker must be text",
      ["edgar.cik 'KO PG'"] = "edgar.cik takes one ticker",
    } do
      t.assert_contains("script1.lua:2: " .. words, calling(call):exits(1).stderr)
    end
  end)
end)

describe("the edgar provider", function()
  it("builds each endpoint's path, and charges all its hosts to one limit", function()
    local project, server = with_handler(function()
      return { json = { ok = true } }
    end)
    project:eval [[
      local edgar = ration.api "edgar"
      edgar.tickers {}
      edgar.exchanges {}
      edgar.submissions { cik = 320193 }
      edgar.older_submissions { name = "CIK0000320193-submissions-001.json" }
      edgar.facts { cik = "320193" }
      edgar.concept { cik = 320193, tag = "Assets" }
      edgar.frames { tag = "Assets", period = "CY2019Q1I" }
      edgar.filing_index { cik = 320193, accession = "000032019324000123" }
      edgar.document { cik = 320193, accession = "000032019324000123", file = "xsl/a.xml" }
      edgar.search { q = "chips" }]]
    assert.same({
      "/files/company_tickers.json",
      "/files/company_tickers_exchange.json",
      "/submissions/CIK0000320193.json",
      "/submissions/CIK0000320193-submissions-001.json",
      "/api/xbrl/companyfacts/CIK0000320193.json",
      "/api/xbrl/companyconcept/CIK0000320193/us-gaap/Assets.json",
      "/api/xbrl/frames/us-gaap/Assets/USD/CY2019Q1I.json",
      "/Archives/edgar/data/320193/000032019324000123/index.json",
      "/Archives/edgar/data/320193/000032019324000123/xsl/a.xml",
      "/LATEST/search-index",
    }, t.pluck(server.requests, "path"))
    assert.is_true(server.requests[9].at - server.requests[1].at >= 1)
  end)

  for name, refusal in pairs {
    ["the threshold page"] = { status = 403, body = "<title>Request Rate Threshold Exceeded</title>" },
    ["a 429"] = { status = 429 },
  } do
    it("keeps every process away for ten minutes after " .. name, function()
      local project, server = with_handler { refusal }
      local raised = project:error_of 'ration.api("edgar").tickers {}'
      assert.equal("rate_limited", raised.code)
      t.assert_between(590, 602, raised.retry_after)
      project:run("call edgar facts cik=1"):exits(75)
      assert.equal(1, #server.requests)
    end)
  end

  it("takes the undeclared-tool page for what it is", function()
    local page =
      "<title>Request Rate Threshold Exceeded</title> Your Request Originates from an Undeclared Automated Tool"
    local project, server = with_handler { { status = 403, body = page } }
    local raised = project:error_of 'ration.api("edgar").tickers {}'
    assert.equal("forbidden", raised.code)
    t.assert_contains("EDGAR_USER_AGENT", raised.message)
    assert.equal(1, #server.requests)
  end)

  it("sends nothing until the user says who they are", function()
    local project, server = with_handler({}, {})
    local stderr = project:run({ "run", SCRIPT }):exits(2).stderr
    t.assert_contains("EDGAR_USER_AGENT is not set; the SEC wants your name and email", stderr)
    assert.equal(0, #server.requests)
  end)
end)
