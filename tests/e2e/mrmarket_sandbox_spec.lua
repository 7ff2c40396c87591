-- The built-in provider against its stand-in, which counts and refuses with code of its own.
local t = require "support"

local API = 'local mm = ration.api "mrmarket"; '
local BATCH = API
  .. [[
  local numbers = {}
  for number = %d, %d do
    numbers[#numbers + 1] = { ticker = tostring(number), periods = 1 }
  end
  ration.map(numbers, mm.get_financials)]]

-- A project on the stand-in, and a function that stops it and gives how many calls it refused.
local function on_stand_in(config)
  local project = t.project { config = config }
  local sandbox = project:start "sandbox --config /dev/null"
  sandbox:wait_for "stops"
  project.env.MRMARKET_URL = sandbox.stderr:match "http://[%d.]+:%d+" .. "/mrmarket/mcp"
  return project,
    function()
      sandbox:signal "sigint"
      return tonumber(sandbox:wait().stderr:match "mrmarket saw %d+ requests and refused (%d+)")
    end
end

describe("mrmarket's limits", function()
  it("give 20 calls a minute and 300 a day from midnight UTC, without a refusal", function()
    local project, refused = on_stand_in()
    assert.equal(75, project:script(BATCH:format(1, 301)).status)
    t.assert_between(14 * 60, 20 * 60, project.clock:now() - t.time "2026-06-10T12:00:00Z")
    t.assert_fields({ used = 300, resets_at = "2026-06-11T00:00:00Z" }, project:quota("mrmarket").day)
    project.clock:skip_to "2026-06-11T00:00:03Z"
    project:eval(BATCH:format(301, 301))
    assert.equal(0, refused())
  end)

  it("give 4 estimates to all of a person's connections, and leave earnings outside them", function()
    local project, refused = on_stand_in()
    project:write("second.yaml", "providers: {mrmarket: {account: second}}")
    project:eval(
      API .. 'for ticker in ("ABCD"):gmatch "." do mm.get_analyst_estimates { ticker = ticker } end'
    )
    local fifth = project:error_of(API .. 'mm.get_analyst_estimates { ticker = "E" }', "--config second.yaml")
    t.assert_fields({ code = "daily_allowance_used", charged = false }, fifth)
    assert.equal(8, #project:eval 'return require("ration.mrmarket").earnings "E"')
    t.assert_contains("at most 4", project:run("quota mrmarket"):ok().stdout)
    assert.equal(0, refused())
  end)

  it("are corrected from `about`", function()
    local project, refused = on_stand_in()
    local elsewhere = { env = { RATION_STORE = project:path "other.db" } }
    project:eval(API .. 'mm.get_analyst_estimates { ticker = "KO" }', elsewhere)
    local synced = project:run("quota --sync mrmarket --json"):json()
    assert.same({ 19, 298, 3, 5 }, t.pluck(synced, "left"))
    assert.equal(0, refused())
  end)
end)

describe("the stand-in for Mr. Market", function()
  it("refuses a client that goes over each limit", function()
    local project, refused =
      on_stand_in "providers: {mrmarket: {limits: {minute: null, day: {max: 999}, estimates: null}}}"
    local fifth = API
      .. 'for ticker in ("ABCDE"):gmatch "." do mm.get_analyst_estimates { ticker = ticker } end'
    t.assert_fields({ code = "daily_allowance_used", charged = true }, project:error_of(fifth))
    local loop = API
      .. "for number = 1, 296 do mm.get_financials { ticker = tostring(number), periods = 1 } end"
    t.assert_between(11 * 3600, 12 * 3600, project:error_of(loop).retry_after)
    t.assert_between(16, 17, refused())
  end)

  it("gives each of the twelve errors for a ticker of that name", function()
    local CODES =
      [[rate_limited source_rate_limited service_unavailable timeout source_unavailable invalid_input
      ambiguous result_too_large not_found not_saved access_revoked daily_allowance_used]]
    local project = t.project { config = "providers: {mrmarket: {retry: {tries: 1}}}" }
    local raised = project:eval(API .. ([=[
      local codes = {}
      for code in ([[%s]]):gmatch "%%S+" do
        codes[#codes + 1] = select(2, pcall(mm.get_financials, { ticker = code })).code
      end
      return codes]=]):format(CODES), "--sandbox")
    assert.equal(CODES:gsub("%s+", " "), table.concat(raised, " "))
  end)

  it("enforces the bounds itself", function()
    local project = t.project {
      config = [[providers: {mrmarket: {operations: {get_financials: {split: null}, compare_companies: {split: null},
        earnings_calendar: {split: null}, full_text_search: {split: null}}}}]],
    }
    local charged = project:eval(API .. [[
      return ration.map({
        { mm.get_financials, { ticker = "KO", periods = 13 } },
        { mm.compare_companies, { tickers = { "A", "B", "C", "D", "E" } } },
        { mm.earnings_calendar, { from = "2026-07-01", to = "2026-09-02" } },
        { mm.earnings_calendar, { from = "2026-02-09" } },
        { mm.full_text_search, { query = "a", from = "2000-12-31" } },
      }, function(call)
        local _, problem = pcall(table.unpack(call))
        return problem.code == "invalid_input" and problem.charged
      end)]], "--sandbox")
    assert.same({ true, true, true, true, true }, charged)
  end)

  it("answers every operation and every function of ration.mrmarket", function()
    local seen = t.project():eval(API .. [[
      local library = require "ration.mrmarket"
      local filings, call = mm.filings:all { ticker = "KO" }, library.calls("KO")[1]
      local text, prices = library.transcript(call.id), { ticker = "KO", dataset = "prices" }
      return {
        found = mm.search_companies:all({ query = "nvda" })[1].ticker,
        compared = #library.compare { "KO", "PG", "ko" },
        periods = #library.financials("KO", 12),
        estimates = #library.estimates "KO",
        reports = #library.calendar("2026-06-11", "2027-06-09", "KO"),
        everyone_reports = #library.calendar("2026-06-11", "2026-09-09") > 60,
        filings = #filings,
        many_hits = #mm.full_text_search:all { query = "tariff" } > 100,
        window = utf8.len(mm.filing({ id = filings[1].id }).text),
        is_whole = #text > 15000 and text:sub(-#call.id - 1) == call.id .. ".",
        trimmed = mm.get_market_data(prices).trimmed,
        days = #ration.rows.distinct(mm.get_market_data:all(prices), "date"),
      }]], "--sandbox")
    assert.same({
      found = "NVDA",
      compared = 2,
      periods = 12,
      estimates = 2,
      reports = 4,
      everyone_reports = true,
      filings = 24,
      many_hits = true,
      window = 15000,
      is_whole = true,
      trimmed = true,
      days = 1303,
    }, seen)
  end)
end)

describe("Mr. Market's workflows", function()
  local function run(project, script, ...)
    return project:run { "run", ("%s/scripts/%s.lua"):format(t.root, script), "--sandbox", ... }
  end

  it("compare the example watchlist", function()
    local project = t.project()
    local compared =
      run(project, "watchlist", "-p", "watchlist=" .. t.root .. "/scripts/watchlist.csv"):json()
    assert.same({ "AAPL", "MSFT", "NVDA", "JPM", "BAC", "KO", "PG" }, t.pluck(compared, "ticker"))
    assert.equal("Staples", compared[7].Group)
    assert.is_number(compared[7].netMargin * compared[7].revenueGrowth)
    t.assert_contains("Staples", project:read "sandbox-out/watchlist.html")
  end)

  it("read a watchlist as people save it", function()
    local project =
      t.project { files = { ["w.csv"] = "My list\n\nSymbol;Note\r\nko;a\r\n;b\r\n NA ;c\r\nKO;d\r\n" } }
    local compared = run(project, "watchlist", "-p", "watchlist=w.csv", "-p", "column=symbol"):json()
    assert.same({ "KO", "NA" }, t.pluck(compared, "ticker"))
  end)

  it("digest each company's latest call", function()
    local project = t.project()
    local mentions = run(project, "earnings_calls", "-p", "topics=End of", "-p", "report=d.md"):json()
    assert.same(
      { { "AAPL", "MSFT" }, { 1, 1 } },
      { t.pluck(mentions, "ticker"), t.pluck(mentions, "sentences") }
    )
    t.assert_contains("End of transcript-MSFT-" .. mentions[2].date, project:read "sandbox-out/d.md")
  end)
end)
