-- The free provider, `firmtape`, and what all six share.
local firmtape = require "support.firmtape"
local mcp = require "support.mcp"
local t = require "support"

local PRELUDE = [[local tape = ration.api "firmtape"
  local days = ration.date.trading_days("2025-01-02", "2025-12-31"); ]]
local HOUR = 3600

-- A server of both protocols. Its tools answer with `run`, and everything else with `rest`.
local function serving(run, rest, options)
  local tools = {}
  for _, name in ipairs {
    "get_gex_profile",
    "get_levels",
    "get_level_history",
    "get_events",
    "screen_sessions",
  } do
    tools[name] = {
      arguments = {
        day = "string",
        book = "string",
        from = "string",
        to = "string",
        days = "integer",
        symbol = "string",
        dir = "string",
      },
      run = run or function()
        return { sessions = { 1 }, events = { 1 } }
      end,
    }
  end
  local project, server =
    firmtape({ ["/mcp"] = mcp.server { tools = tools }, ["*"] = rest or "{}" }, "", options)
  local function calls()
    local found = {}
    for _, request in ipairs(server.requests) do
      if not request.json or request.json.method == "tools/call" then
        request.arguments = request.json and request.json.params.arguments
        table.insert(found, request)
      end
    end
    return found
  end
  return project, calls, server
end

local function complaint(text)
  return mcp.result { isError = true, content = { { type = "text", text = text } } }
end

describe("get_gex_profile", function()
  local function profiles(count)
    return PRELUDE .. ("for n = 1, %d do tape.get_gex_profile { day = days[n] } end"):format(count)
  end

  it("opens 50 days an hour, while opened days and other tools still answer", function()
    local project, calls = serving()
    t.assert_fields({ code = "rate_limited", limit = "profile_hour" }, project:error_of(profiles(51)))
    assert.equal(50, #calls())
    project:eval(PRELUDE .. [[tape.get_gex_profile { day = days[1], book = "measured" }
      tape.get_levels { day = days[51] }]])
    assert.equal(52, #calls())
    assert.is_nil(calls()[1].headers.authorization)
  end)

  it("opens 150 days in 24 hours", function()
    local project, calls = serving()
    assert.equal("profile_day", project:error_of(profiles(151), "--wait 2h").limit)
    local seen = calls()
    assert.equal(150, #seen)
    for n = 51, 150 do
      assert.is_true(seen[n].at - seen[n - 50].at >= HOUR)
    end
    project:eval(profiles(151), "--wait 24h")
    t.assert_waited(24 * HOUR, calls()[151].at - seen[1].at)
  end)

  it("stops opening days when the server says that its window is full", function()
    local project, calls =
      serving(mcp.in_turn({ n = 1 }, complaint "Limit reached; the window rolls soon", { n = 2 }))
    t.assert_fields({ code = "rate_limited", limit = "profile_hour" }, project:error_of(profiles(2)))
    assert.equal("rate_limited", project:error_of(PRELUDE .. "tape.get_gex_profile { day = days[9] }").code)
    assert.equal(2, #calls())
    project:eval(PRELUDE .. 'tape.get_gex_profile { day = days[1], book = "measured" }')
    assert.equal(3, #calls())
  end)
end)

describe("the free archive", function()
  it("opens 20 days an hour over both paths, one request at a time", function()
    local project, calls, server = serving(nil, { json = {}, delay = 0.002 })
    local failure = project:error_of(PRELUDE .. [[ration.map(table.move(days, 1, 20, 1, {}), function(day)
        tape.session { day = day }
        tape.snapshot { day = day }
      end)
      ration.http { url = "$URL/snapshots/2024-01-02.json" }]])
    t.assert_fields({ code = "rate_limited", limit = "archive_days", provider = "firmtape" }, failure)
    assert.equal(40, #calls())
    assert.equal(1, server.most_open)
  end)

  it("takes a 200 with `error` for a failure, but not one that speaks of limits", function()
    local project = serving(nil, { '{"error":"not built yet"}', '{"note":"distinct days are limited"}' })
    local session = PRELUDE .. "return tape.session { day = days[1] }"
    assert.equal("invalid_input", project:error_of(session).code)
    assert.same({ note = "distinct days are limited" }, project:eval(session))
  end)

  it("waits as retry_after_s or Retry-After says", function()
    local project, calls = serving(nil, {
      { status = 429, json = { error = "Too many distinct days", retry_after_s = 75 } },
      { status = 429, headers = { ["Retry-After"] = 40 } },
      "{}",
    })
    project:eval(PRELUDE .. "tape.snapshot { day = days[1] }")
    t.assert_waited(75, calls()[2].at - calls()[1].at)
    t.assert_waited(40, calls()[3].at - calls()[2].at)
  end)

  it("stops at a 403, in every process and for the tools too", function()
    local project, _, server =
      serving(nil, { { status = 403, json = { error = "bulk archive copying" } }, "{}" })
    local run = project:script(PRELUDE .. [[local _, failures = ration.map(days, function(day)
        return tape.snapshot { day = day }
      end, { on_error = "collect" })
      error(failures[1].error)]])
    t.assert_contains("DATASET licence", run:exits(1).stderr)
    for _, call in ipairs {
      "tape.days()",
      "tape.get_levels { day = days[1] }",
      "tape.session { day = days[1] }",
    } do
      local failure = project:error_of(PRELUDE .. call)
      assert.equal("forbidden", failure.code)
      t.assert_contains("ration quota unpause firmtape", failure.message)
    end
    assert.equal(1, #server.requests)
    project:run("quota unpause firmtape"):ok()
    project:eval(PRELUDE .. "tape.days()")
  end)

  it("tries a 5xx five times, after 1, 2, 4 and 8 s with jitter", function()
    local project, _, server = serving(nil, { status = 500 })
    assert.equal("service_unavailable", project:error_of(PRELUDE .. "tape.days()").code)
    assert.equal(5, #server.requests)
    for index, gap in ipairs(server:gaps()) do
      t.assert_between(2 ^ index / 4, 2 ^ index * 0.75 + 2, gap)
    end
  end)
end)

describe("FirmTape's cache rule", function()
  it("keeps a day for ever once it has ended in New York, and no sooner", function()
    local project, calls = serving(nil, nil, { at = "2026-06-11T03:00:00Z" }) -- still the 10th there
    local function cost()
      local before = #calls()
      project:eval(PRELUDE .. [[for _, day in ipairs { "2026-06-09", "2026-06-10" } do
        for _, call in ipairs { tape.session, tape.snapshot, tape.get_levels, tape.get_gex_profile } do
          call { day = day }
        end
        tape.get_level_history { from = "2026-06-01", to = day }
      end
      tape.get_level_history { to = "2026-06-01" }]])
      return #calls() - before
    end
    assert.equal(11, cost())
    project.clock:skip(120)
    assert.equal(6, cost())
    project.clock:skip(HOUR)
    assert.equal(6, cost())
    project.clock:skip(20 * 24 * HOUR)
    assert.equal(1, cost())
  end)
end)

describe("FirmTape's bounds", function()
  it("refuse a long range unsent, and :all cuts it", function()
    local project, calls = serving()
    for _, call in ipairs {
      'tape.get_level_history { from = "2025-01-01", to = "2025-02-26" }',
      "tape.get_level_history { days = 41 }",
      'tape.get_events { from = "2025-01-01", to = "2025-02-01" }',
    } do
      assert.equal("invalid_input", project:error_of(PRELUDE .. call).code)
    end
    assert.equal(0, #calls())
    project:eval(PRELUDE .. [[tape.get_level_history:all { from = "2025-01-01", to = "2025-02-26" }
      tape.get_events:all { from = "2025-01-01", to = "2025-02-01" }]])
    assert.same({
      { from = "2025-01-15", to = "2025-02-26" },
      { from = "2025-01-01", to = "2025-01-14" },
      { from = "2025-01-01", to = "2025-01-31" },
      { from = "2025-02-01", to = "2025-02-01" },
    }, t.pluck(calls(), "arguments"))
  end)
end)

describe("get_level_history:all", function()
  -- Every weekday is a session, and has a basis unless `no_basis` has it as a key. As FirmTape does, it gives the
  -- newest 40 at most, and SPX's prices unless two of them have a basis.
  local function serve_history(no_basis)
    return serving(function(arguments)
      local first = t.time(arguments.from .. "T12:00:00Z")
      local last = t.time((arguments.to or "2026-06-10") .. "T12:00:00Z")
      local all, with_basis, without_basis = {}, {}, {}
      for time = last, first, -24 * HOUR do
        local day = t.iso(time):sub(1, 10)
        if #all < 40 and os.date("!%w", time):find "[1-5]" then
          table.insert(all, { day = day, unit = "SPX" })
          table.insert(
            no_basis[day] and without_basis or with_basis,
            no_basis[day] and day or { day = day, unit = "ES" }
          )
        end
      end
      if not arguments.symbol then
        return { sessions = all }
      elseif #with_basis < 2 then
        return { sessions = all, symbol = "SPX", requested_symbol = arguments.symbol }
      end
      return {
        sessions = with_basis,
        symbol = "ES",
        requested_symbol = arguments.symbol,
        no_basis = without_basis[1] and without_basis,
      }
    end)
  end

  it("gives a future's sessions in one unit, however the range divides", function()
    local project, calls = serve_history {}
    local sessions = project:eval(
      PRELUDE .. 'return tape.get_level_history:all { symbol = "ES", from = "2025-01-06", to = "2025-03-03" }'
    )
    assert.same({ 41, 2 }, { #sessions, #calls() })
    for _, session in ipairs(sessions) do
      assert.equal("ES", session.unit)
    end
  end)

  it("raises rather than leave out a session or change the unit", function()
    local project = serve_history { ["2025-01-07"] = true }
    local call = PRELUDE .. 'tape.get_level_history:all { symbol = "ES", from = "2025-01-06", to = "%s" }'
    t.assert_contains("`no_basis`", project:error_of(call:format "2025-01-10").message)
    t.assert_contains("SPX prices", project:error_of(call:format "2025-01-07").message)
  end)

  it("gives every session since `from`, which a plain call refuses to cut short", function()
    local project, calls = serve_history {}
    assert.equal(
      "invalid_input",
      project:error_of(PRELUDE .. 'tape.get_level_history { from = "2026-01-05" }').code
    )
    assert.equal(0, #calls())
    local sessions = project:eval(PRELUDE .. 'return tape.get_level_history:all { from = "2026-01-05" }')
    assert.same({ 113, "2026-06-10", "2026-01-05" }, { #sessions, sessions[1].day, sessions[#sessions].day })
    assert.equal(3, #calls())
  end)
end)

describe("screen_sessions", function()
  it("refuses a filter value that FirmTape would drop", function()
    local project, calls = serving()
    local raised = project:error_of(PRELUDE .. 'tape.screen_sessions { dir = "rising" }')
    t.assert_contains('`dir` cannot be "rising"', raised.message)
    project:eval(PRELUDE .. 'tape.screen_sessions { dir = "up" }')
    assert.same({ { dir = "up" } }, t.pluck(calls(), "arguments"))
  end)
end)

describe("six providers on one host", function()
  it("have ration.http charge the one whose operation it is, and refuse to guess", function()
    local project, server = firmtape(nil, "firmtape_orders: {operations: {positions: {get: /api/p}}}")
    project:eval [[for _, path in ipairs { "/api/p", "/api/v1/levels?sym=NQ", "/api/session/2025-01-02" } do
      ration.http { url = "$URL" .. path }
    end]]
    assert.equal(1, project:quota("firmtape_orders").day.used)
    assert.equal(1, project:quota("firmtape_live").minute.used)
    assert.equal(1, project:quota("firmtape").archive_days.used)
    assert.is_nil(server.requests[3].headers.authorization)
    for _, path in ipairs { "/api/other", "/orders", "/backtest" } do
      local failure = project:error_of(('ration.http { url = "$URL%s" }'):format(path))
      assert.equal("ambiguous", failure.code)
      t.assert_contains("firmtape_live or firmtape_orders", failure.message)
    end
    assert.equal(3, #server.requests)
  end)

  it("leave a redirect with the provider that gave it", function()
    local moved = { status = 303, headers = { Location = "/result" } }
    local project, server = firmtape({ moved, "{}" }, "firmtape_orders: {operations: {orders: {post: /o}}}")
    project:eval 'ration.api("firmtape_orders").orders()'
    assert.equal("/result", server.requests[2].path)
    assert.equal(2, project:quota("firmtape_orders").day.used)
  end)

  it("say what to set where an address is not published, and what they say works", function()
    local lookup = { run = mcp.in_turn { ok = true } }
    local project, server = firmtape { ["/mcp"] = mcp.server { tools = { lookup = lookup } }, ["*"] = "{}" }
    project:run("quota set firmtape_lab credits --left 5"):ok()
    for _, call in ipairs {
      "firmtape_live history",
      "firmtape_orders positions",
      "firmtape_orders lookup",
      "firmtape_lab backtest",
      "firmtape_dataset session",
      "firmtape_geo query",
      "firmtape_geo lookup",
    } do
      local seen = #server.requests
      local advice = project:run("call " .. call):exits(2).stderr:match "ration.yaml as `(.-)`"
      assert.equal(seen, #server.requests)
      project:config((advice:gsub("URL", "$URL/mcp")))
      project:run("call " .. call):ok()
      assert.equal("Bearer firmtape-test-key", server.requests[#server.requests].headers.authorization)
    end
  end)

  it("trouble nobody who has no key", function()
    local project = t.project()
    for _, command in ipairs { "providers", "providers firmtape_lab", "quota", "check", "init", "check" } do
      assert.equal("", project:run(command):ok().stderr)
    end
    t.assert_contains("firmtape_live needs FIRMTAPE_LIVE_KEY\n", project:run("check").stdout)
  end)
end)
