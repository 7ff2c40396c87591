-- FirmTape's stand-ins, and the workflows that run against them.
local t = require "support"

local function run(project, script, ...)
  local arguments = { "run", ("%s/scripts/%s.lua"):format(t.root, script), "--sandbox" }
  for _, param in ipairs { ... } do
    table.move({ "--param", param }, 1, 2, #arguments + 1, arguments)
  end
  return project:run(arguments)
end

-- What the source returns when the provider's limits are as given and no call is tried twice.
local function sandboxed(provider, limits, source)
  local config = ("providers: {%s: {retry: {tries: 1}, %s}}"):format(provider, limits)
  return t.project({ config = config })
    :eval(('local api = ration.api "%s"; '):format(provider) .. source, "--sandbox")
end

-- How many of a loop's calls are answered, and the status of the first that is not.
local UNTIL_REFUSED = [[local days = ration.date.trading_days("2024-01-02", "2025-12-31")
  for n = 1, 500 do
    local ok, failure = pcall(%s)
    if not ok then return { n - 1, failure.status, failure.code } end
  end]]

describe("FirmTape's stand-ins", function()
  it("answer all 14 tools and the archive", function()
    local result = sandboxed(
      "firmtape",
      "",
      [[local day, answered = "2026-06-09", 0
      local given = { day = day, symbol = "ES", query = "flip", id = "session:" .. day }
      for _, tool in ipairs(ration.tools "firmtape") do
        local arguments = {}
        for _, name in ipairs(tool.inputSchema.required or {}) do arguments[name] = given[name] end
        answered = answered + (api[tool.name](arguments) and 1)
      end
      local spot, close = api.snapshot({ day = day }).spot, api.get_levels({ day = day }).close
      return { answered, #api.days().days, spot[390] == close, api.session({ day = day }).close == close }]]
    )
    assert.same({ 14, 1083, true, true }, result)
  end)

  it("refuse by their own count", function()
    local function refused(provider, limits, call)
      return sandboxed(provider, limits, UNTIL_REFUSED:format(call))
    end
    local profile = "api.get_gex_profile, { day = days[n], strikes_around_spot = 1 }"
    assert.same(
      { 50, 200, "rate_limited" },
      refused("firmtape", "limits: {profile_hour: {max: 99}}", profile)
    )
    assert.same(
      { 33, 429, "rate_limited" },
      refused("firmtape", "limits: {archive_days: null}", "api.session, { day = days[n] }")
    )
    assert.same(
      { 120, 429, "rate_limited" },
      refused("firmtape_live", "limits: null", 'api.levels, { sym = "NQ", n = n }')
    )
    assert.same({ 1, 409, "invalid_input" }, refused("firmtape_lab", "limits: {ideas: null}", "api.backtest"))
  end)

  it("play LAB's jobs and refunds, at whatever paths the user has set", function()
    local ends = sandboxed(
      "firmtape_lab",
      'operations: {options: {post: /my/path}, status: {get: "/my/{id}"}}',
      [[return ration.map({ false, true }, function(fail)
        local job = api.options { fail = fail }
        while job.status == "running" do
          ration.sleep(10)
          job = api.status { id = job.id }
        end
        return job.status .. " " .. job.credits
      end)]]
    )
    assert.same({ "done 90", "failed 90" }, ends)
  end)

  it("count Orders and Geo over REST and MCP together", function()
    local orders = 'api.orders(); api.lookup(); return api.positions:fetch().headers["x-ratelimit-remaining"]'
    assert.equal("19997", sandboxed("firmtape_orders", "", orders))
    local geo = 'pcall(api.query); api.query { q = "a" }; api.lookup(); '
      .. 'return { api.usage().used, ration.quota("firmtape_geo")[1].used }'
    assert.same({ 2, 2 }, sandboxed("firmtape_geo", "", geo))
  end)
end)

describe("ration.firmtape.history", function()
  it("measures no change across a session that the archive lacks", function()
    local days = t.project()
      :eval('return require("ration.firmtape").history("2023-03-10", "2023-03-16")', "--sandbox")
    assert.same({ "2023-03-10", "2023-03-13", "2023-03-15", "2023-03-16" }, t.pluck(days, "day"))
    assert.near(days[2].close / days[1].close - 1, days[1].next_change, 1e-12)
    assert.equal(days[1].next_change, days[2].change)
    assert.is_nil(days[2].next_change or days[3].change)
    assert.equal(days[1].close >= days[1].zero_gamma_flip and "above flip" or "below flip", days[1].regime)
  end)
end)

describe("under --sandbox,", function()
  it("the gamma study sorts every followed session into a regime, and writes its report", function()
    local project = t.project()
    local regimes = run(project, "gamma_study", "months=2"):json()
    assert.same({ "above flip", "below flip" }, t.pluck(regimes, "regime"))
    assert.equal(42, regimes[1].sessions + regimes[2].sessions)
    t.assert_contains("Gamma by strike on 2026-06-09", project:read "sandbox-out/gamma.html")
  end)

  it("the watcher logs each crossing once, past a symbol that has an error", function()
    local project = t.project()
    local watch = run(project, "watch_levels", "symbols=NQ,NOPE", "minutes=5")
    local sides = {}
    for _, crossing in ipairs(watch:json()) do
      assert.equal(crossing.price > crossing.at and "above" or "below", crossing.direction)
      assert.not_equal(sides[crossing.level], crossing.direction)
      sides[crossing.level] = crossing.direction
    end
    assert.truthy(sides.flip and sides.call_wall and sides.put_wall)
    assert.equal(#watch:json() + 1, select(2, project:read("sandbox-out/crossings.csv"):gsub("\n", "")))
    assert.equal(1, select(2, watch.stderr:gsub("No levels for NOPE", "")))
    t.assert_contains("none of the symbols", run(project, "watch_levels", "symbols=NOPE"):exits(1).stderr)
  end)

  it("the earnings backdrop sets each report beside the session before it", function()
    local project = t.project()
    local reports = run(project, "earnings_backdrop", "tickers=AAPL,NVDA"):json()
    local days = project:eval('return require("ration.firmtape").history "2026-02-01"', "--sandbox")
    local past = 0
    for index, day in ipairs(days) do
      for _, report in ipairs(reports) do
        if report.date == day.day then
          past = past + 1
          assert.equal(days[index - 1].regime, report.spx_before)
          assert.near(day.change, report.spx_change, 1e-4)
        end
      end
    end
    assert.is_true(past >= 2 and #reports > past)
    assert.is_nil(reports[#reports].spx_change)
  end)

  it("the mirror fills sandbox-out, once", function()
    local project = t.project()
    t.assert_fields(
      { downloaded = 7, already_there = 0 },
      run(project, "mirror_dataset", "from=2026-06-01"):json()
    )
    t.assert_fields(
      { downloaded = 0, already_there = 7 },
      run(project, "mirror_dataset", "from=2026-06-01"):json()
    )
    assert.equal("2026-06-09", t.json.decode(project:read "sandbox-out/archive/2026/2026-06-09.json").day)
    assert.is_nil(project:read "archive/2026/2026-06-09.json")
  end)
end)
