-- The built-in provider against scripted servers. mrmarket_sandbox_spec.lua has it against its stand-in.
local mcp = require "support.mcp"
local t = require "support"

local API = 'local mm = ration.api "mrmarket"; '
local MIDNIGHT = t.time "2026-06-11T00:00:00Z"
local TOOLS = [[about search_companies get_financials compare_companies get_growth_quality get_market_data
  get_analyst_estimates get_earnings_calendar search_filing_text list_filings read_filing search_transcripts
  read_transcript unlisted]]

-- Every tool takes any arguments, and `run` answers for all. None is marked read-only.
local function mrmarket(run, options)
  local project, tools = t.project(options), {}
  for name in TOOLS:gmatch "%S+" do
    tools[name] = {
      definition = { inputSchema = { type = "object" } },
      run = run or mcp.in_turn { data = { { ticker = "KO" } } },
    }
  end
  local server = mcp.serve(project, { tools = tools })
  project.env.MRMARKET_URL = server.url .. "/mcp"
  return project, server
end

local function arguments_seen(server, name)
  local seen = {}
  for index, call in ipairs(server:calls()) do
    seen[index] = call.json.params.arguments[name] or false
  end
  return seen
end

describe("mrmarket without MRMARKET_URL", function()
  it("is described, is no problem, and says what to set when it is called", function()
    local project = t.project()
    t.assert_contains("20 calls per minute", project:run("providers"):ok().stdout)
    t.assert_contains("company: ticker", project:run("providers mrmarket"):ok().stdout)
    for _, command in ipairs { "quota", "init", "check" } do
      assert.equal("", project:run(command):ok().stderr)
    end
    local call = project:run "call mrmarket about"
    assert.equal(2, call.status)
    t.assert_contains("MRMARKET_URL is not set", call.stderr)
  end)
end)

describe("mrmarket's errors", function()
  local PLACES = {
    function(fields)
      return { structuredContent = fields, content = t.json.decode "[]" }
    end,
    function(fields)
      return { content = { { type = "text", text = t.json.encode(fields) } } }
    end,
    function(fields)
      return {
        code = fields.code,
        retryAfterSeconds = fields.retryAfterSeconds,
        content = { { type = "text", text = fields.message } },
      }
    end,
  }
  -- The calls that the server sees while it keeps failing, and the least and most seconds after the first.
  local REACTIONS = {
    rate_limited = { 5, 17, 22 },
    source_rate_limited = { 5, 60, 65 },
    service_unavailable = { 5, 120, 125 },
    timeout = { 2, 0.5, 6 },
    source_unavailable = { 2, 0.5, 6 },
    daily_allowance_used = { 1 },
    invalid_input = { 1 },
    ambiguous = { 1 },
    result_too_large = { 1 },
    not_found = { 1 },
    not_saved = { 1 },
    access_revoked = { 1 },
  }

  for code, reaction in pairs(REACTIONS) do
    it("reacts to " .. code .. " wherever it sits", function()
      local project, server = mrmarket(function(arguments)
        local message, wait = "Try CIK 0000320193 or CIK 0001418121.", code == "rate_limited" and 17 or nil
        local result = PLACES[arguments.place] { code = code, message = message, retryAfterSeconds = wait }
        result.isError = true
        return mcp.result(result)
      end)
      local raised = project:eval(API .. [[
        return ration.map({ mm.get_financials, mm.search_companies, mm.unlisted }, function(tool, place)
          ration.sleep "10m"
          local _, problem = pcall(tool, { place = place })
          return { code = problem.code, candidates = problem.details.candidates }
        end, { concurrency = 1 })]])
      assert.equal(3 * reaction[1], #server:calls())
      for place, tool in ipairs { "get_financials", "search_companies", "unlisted" } do
        local calls = server:calls(tool)
        assert.same(
          { code = code, candidates = code == "ambiguous" and { "0000320193", "0001418121" } or nil },
          raised[place]
        )
        if reaction[2] then
          t.assert_between(reaction[2], reaction[3], calls[2].at - calls[1].at)
        end
      end
    end)
  end

  it("takes a rate_limited that lasts until midnight for the day's limit", function()
    local project, server = mrmarket(mcp.in_turn(function(_, request)
      return mcp.failure { code = "rate_limited", retryAfterSeconds = math.ceil(MIDNIGHT - request.at) }
    end, { data = { 1 } }))
    t.assert_fields({ code = "rate_limited", limit = "day" }, project:error_of(API .. "mm.get_financials {}"))
    t.assert_fields({ left = 0, resets_at = t.iso(MIDNIGHT) }, project:quota("mrmarket").day)
    assert.equal(75, project:run("call mrmarket search_companies").status)
    project:run("call mrmarket search_companies --wait 13h"):ok()
    assert.equal(2, #server:calls())
    t.assert_waited(0, server:calls()[2].at - MIDNIGHT)
  end)

  it("takes another long wait for no limit's end", function()
    local project = mrmarket(mcp.in_turn(mcp.failure { code = "rate_limited", retryAfterSeconds = 3600 }))
    assert.is_nil(project:error_of(API .. "mm.get_financials {}").limit)
    assert.equal(299, project:quota("mrmarket").day.left)
  end)

  it("closes only estimates until midnight when strangers have used them up", function()
    local project, server =
      mrmarket(mcp.in_turn(mcp.failure { code = "daily_allowance_used" }, { data = { 1 } }))
    assert.equal(75, project:run("call mrmarket get_analyst_estimates ticker=KO").status)
    assert.equal(75, project:run("call mrmarket get_analyst_estimates ticker=GE").status)
    project:run("call mrmarket get_market_data dataset=earnings"):ok()
    project.clock:skip_to(MIDNIGHT + 5)
    project:run("call mrmarket get_analyst_estimates ticker=F"):ok()
    assert.same({ "KO", false, "F" }, arguments_seen(server, "ticker"))
  end)

  it("risks no second lookup on estimates that timed out", function()
    local project, server = mrmarket(mcp.in_turn(mcp.failure { code = "timeout" }))
    assert.equal("timeout", project:error_of(API .. "mm.get_analyst_estimates {}").code)
    assert.equal(1, #server:calls())
  end)

  it("waits out a 503, and names the command for a 401", function()
    local busy = mcp.reply { status = 503, headers = { ["Retry-After"] = 40 } }
    local project, server = mrmarket(mcp.in_turn(busy, mcp.reply { status = 401 }))
    t.assert_contains("ration login mrmarket", project:error_of(API .. "mm.about {}").message)
    t.assert_waited(40, server:calls()[2].at - server:calls()[1].at)
    assert.equal(2, #server:calls())
  end)

  it("gives a call the server's 100 s, and then repeats it, since tools only read", function()
    local project, server = mrmarket(mcp.in_turn(mcp.reply { hang = true }))
    local function answer_after(seconds)
      local count = #server:calls()
      local run = project:start_script(API .. "return mm.about:fetch {}")
      t.wait_for(function()
        return server:calls()[count + 1]
      end)
      project.clock:skip(seconds)
      local call = server:calls()[count + 1]
      server.options.tools.about.run = mcp.in_turn { late = false }
      call:answer(seconds > 105 and { drop = true } or {
        json = { jsonrpc = "2.0", id = call.json.id, result = { structuredContent = { late = true } } },
      })
      local reply = run:json()
      server.options.tools.about.run = mcp.in_turn(mcp.reply { hang = true })
      return { reply.data.late, reply.attempts }
    end
    assert.same({ true, 1 }, answer_after(99))
    assert.same({ false, 2 }, answer_after(110))
  end)
end)

describe("mrmarket's bounds", function()
  it("refuse a plain call before it costs anything", function()
    local project, server = mrmarket()
    local messages = project:eval(API .. [[
      local five = { tickers = { "A", "B", "C", "D", "E" } }
      return ration.map({
        { mm.compare_companies, five },
        { mm.get_growth_quality, five },
        { mm.get_financials, { periods = 13 } },
        { mm.get_financials.all, mm.get_financials, { periods = 13 } },
        { mm.earnings_calendar, { from = "2026-07-01", to = "2026-09-02" } },
        { mm.get_earnings_calendar, { from = "2026-06-01", to = "2027-07-06", ticker = "KO" } },
        { mm.earnings_calendar, { from = "2026-02-09", to = "2026-02-10" } },
        { mm.earnings_calendar, { from = "2027-07-15", to = "2027-07-16" } },
        { mm.full_text_search, { from = "2000-12-31" } },
        { mm.full_text_search, { limit = 101 } },
      }, function(call)
        return select(2, pcall(table.unpack(call))).message
      end)]])
    for index, part in ipairs {
      "most 4",
      "most 4",
      "most 12",
      "most 12",
      "most 63",
      "most 400",
      "2026-02-10",
      "2027-07-15",
      "2001-01-01",
      "most 100",
    } do
      t.assert_contains(part, messages[index])
    end
    assert.equal(0, #server:calls())
  end)

  it("let through a call that is just within them", function()
    local project, server = mrmarket()
    project:eval(API .. [[
      mm.compare_companies { tickers = { "A", "B", "C", "D" } }
      mm.get_financials { periods = 12 }
      mm.earnings_calendar { from = "2026-02-10", to = "2026-04-13" }
      mm.earnings_calendar { from = "2026-06-11", to = "2027-07-15", ticker = "KO" }
      mm.full_text_search { from = "2001-01-01", limit = 100 }]])
    assert.equal(5, #server:calls())
  end)

  it("split companies and dates under :all", function()
    local project, server = mrmarket()
    project:eval(API .. [[
      mm.get_growth_quality:all { tickers = { "A", "B", "C", "D", "E" } }
      mm.earnings_calendar:all { from = "2026-07-01", to = "2026-09-02" }]])
    assert.same({ { "A", "B", "C", "D" }, { "E" }, false, false }, arguments_seen(server, "tickers"))
    assert.same({ false, false, "2026-09-01", "2026-09-02" }, arguments_seen(server, "to"))
  end)
end)

describe("mrmarket's pages", function()
  it("follow a lowered nextOffset, also on a tool that the file does not name", function()
    local project, server =
      mrmarket(mcp.in_turn({ data = { 1, 2 }, trimmed = true, page = { nextOffset = 2 } }, { data = { 3 } }))
    assert.same({ 1, 2, 3 }, project:eval(API .. "return mm.unlisted:all { limit = 50 }"))
    assert.same({ false, 2 }, arguments_seen(server, "offset"))
  end)

  it("follow nextCursor for filings and transcripts", function()
    local project, server = mrmarket(function(arguments)
      return arguments.cursor and { data = { 2 } } or { data = { 1 }, nextCursor = "c" }
    end)
    assert.same(
      { { 1, 2 }, { 1, 2 } },
      project:eval(API .. "return { mm.filings:all {}, mm.transcripts:all {} }")
    )
    assert.same({ false, "c", false, "c" }, arguments_seen(server, "cursor"))
  end)

  it("join windows of text", function()
    local window = ("é"):rep(15000)
    local project, server =
      mrmarket(mcp.in_turn({ text = window, page = { nextOffset = 15000 } }, { text = "." }))
    assert.equal(window .. ".", project:eval(API .. "return mm.filing:text {}"))
    assert.same({ false, 15000 }, arguments_seen(server, "offset"))
  end)
end)

describe("mrmarket's cache", function()
  it("keeps four kinds until the reset, the rest for five minutes, and `about` never", function()
    local project, server = mrmarket()
    local tools = {
      "get_analyst_estimates",
      "get_financials",
      "compare_companies",
      "get_growth_quality",
      "search_companies",
      "get_market_data",
      "unlisted",
      "about",
    }
    local function calls_at(time)
      project.clock:skip_to(time)
      project:eval(
        API .. ("for name in ('%s'):gmatch '%%S+' do mm[name] {} end"):format(table.concat(tools, " "))
      )
      local counts = {}
      for index, tool in ipairs(tools) do
        counts[index] = #server:calls(tool)
      end
      return table.concat(counts)
    end
    assert.equal("11111111", calls_at "2026-06-10T12:01:00Z")
    assert.equal("11111112", calls_at "2026-06-10T12:05:30Z")
    assert.equal("11111223", calls_at "2026-06-10T12:06:30Z")
    assert.equal("11111334", calls_at "2026-06-10T23:59:30Z")
    assert.equal("22222335", calls_at "2026-06-11T00:00:10Z")
  end)

  it("spends one lookup when eight processes ask for a company's estimates at once", function()
    local project, server = mrmarket(mcp.in_turn(mcp.reply { hang = true }), { real_clock = true })
    local runs = {}
    for index = 1, 8 do
      runs[index] =
        project:start_script(API .. 'ration.log "asking"; return mm.get_analyst_estimates { ticker = "KO" }')
    end
    for _, run in ipairs(runs) do
      run:wait_for "asking"
    end
    t.wait_for(function()
      return server:calls()[1]
    end)
    local call = server:calls()[1]
    call:answer { json = { jsonrpc = "2.0", id = call.json.id, result = { structuredContent = { eps = 7 } } } }
    for _, run in ipairs(runs) do
      assert.same({ eps = 7 }, run:json())
    end
    assert.same({ 1, 3 }, { #server:calls(), project:quota("mrmarket").estimates.left })
  end)
end)

describe("mrmarket's assumed names", function()
  local CORRECTED =
    "providers: {mrmarket: {assumed: {companies: symbols, rows: result.rows, row_company: symbol}}}"

  it("are corrected in one place for bounds, pages and the library", function()
    local project, server = mrmarket(function(arguments)
      return { result = { rows = { { symbol = arguments.symbols[1] } } } }
    end, { config = CORRECTED })
    local compared = project:eval 'return require("ration.mrmarket").compare { "A", "B", "C", "D", "E" }'
    assert.same({ "A", "E" }, t.pluck(compared, "ticker"))
    assert.equal(4, #server:calls())
  end)

  it("stay the built-in stand-in's under --sandbox", function()
    local project = t.project { config = CORRECTED }
    assert.equal(
      "KO",
      project:eval('return require("ration.mrmarket").compare { "KO" }', "--sandbox")[1].ticker
    )
  end)

  it("are named by the error when they are wrong", function()
    local project, server = mrmarket(mcp.in_turn { rows = { 1 } })
    server.options.tools.list_filings = nil
    t.assert_contains("`assumed.filings_tool`", project:error_of(API .. "mm.filings {}").message)
    t.assert_contains("`assumed.rows`", project:error_of(API .. "mm.get_financials:all {}").message)
    t.assert_contains("`assumed.day_left`", project:run("quota --sync mrmarket").stderr)
    local call = project:run "call mrmarket get_financials"
    assert.same({ rows = { 1 } }, call:json())
    t.assert_contains("`assumed.rows`", call.stderr)
  end)

  it("cannot cut a transcript short or lose a field unnoticed", function()
    local project =
      mrmarket(mcp.in_turn { text = ("a"):rep(15000), more = 15000, data = { { day = "2026-01-01" } } })
    t.assert_contains(
      "`assumed.next_window`",
      project:error_of('require("ration.mrmarket").transcript "1"').message
    )
    t.assert_contains("`assumed.row_date`", project:error_of('require("ration.mrmarket").calls "KO"').message)
  end)

  it("refuse a key that is a slip", function()
    for _, settings in ipairs { "assumed: {compny: symbol}", "description: '${assumed.compny}'" } do
      local check = t.project({ config = ("providers: {mrmarket: {%s}}"):format(settings) }):run "check"
      t.assert_contains("ration.yaml:1: `assumed` has no `compny`; did you mean `company`?", check.stderr)
    end
  end)
end)

describe("the digest of earnings calls", function()
  it("reads only the calls that are new, in whatever order they are listed", function()
    local listed = { { id = "a", date = "2025-10-20" }, { id = "b", date = "2026-01-20" } }
    local project, server = mrmarket(function(arguments)
      return arguments.id and { text = "Hello. Our Guidance is 1.5 for " .. arguments.id .. ". Bye." }
        or { data = listed }
    end)
    local function digest()
      project.clock:skip(600)
      local script = t.root .. "/scripts/earnings_calls.lua"
      return t.pluck(
        project
          :run({ "run", script, "-p", "tickers=ko", "-p", "topics=guidance", "-p", "report=d.md" })
          :json(),
        "date"
      )
    end
    assert.same({ "2026-01-20" }, digest())
    assert.same({}, digest())
    t.assert_contains("Our Guidance is 1.5 for b.\n", project:read "d.md")
    listed[3], listed[4] = { id = "c", date = "2026-03-20" }, { id = "d", date = "2026-06-01" }
    assert.same({ "2026-06-01", "2026-03-20" }, digest())
    assert.same({}, digest())
    assert.equal(3, #server:calls "read_transcript")
  end)
end)
