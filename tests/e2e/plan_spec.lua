local t = require "support"

local ACME = [[
limits:
  minute: {max: 20, per: minute}
  day: {max: 300, per: day}
  credits: {credits: 100, only: [backtest]}
operations:
  quote: {get: "/quote/{symbol}", cache: day}
  live: {get: /live}
  tick: {get: /tick, cache: never}
  backtest: {post: /backtest, cost: {credits: 10}}
  filings: {get: /filings, pages: {items: data, next: next, param: cursor}}
  events: {get: /events, split: {from: from, to: to, days: 10}}
]]

local PRELUDE = 'local ration = require "ration"; local acme = ration.api "acme"\n'

local function acme(at)
  return t.acme(ACME, function()
    return { json = { price = 1, data = { 1 } } }
  end, { at = at or "2026-06-10T12:00:00Z" })
end

local function run_plan(project, source, ...)
  project:write("flow.lua", PRELUDE .. source)
  return project:run { "plan", "flow.lua", ... }
end

local function plan(project, source, ...)
  local forecast = run_plan(project, source, ...):json()
  for _, row in ipairs(forecast.limits) do
    forecast[row.limit or ""] = row
  end
  return forecast
end

local LOOP = [[
local rows = {}
for i = 1, 500 do
  local quote = acme.quote { symbol = "T" .. i }
  rows[#rows + 1] = { ticker = "T" .. i, price = ("%.2f"):format(quote.price * 2 / math.floor(quote.lot[1].size)) }
end
table.sort(rows, function(a, b) return a.price > b.price end)
return rows]]

describe("ration plan", function()
  it("predicts the calls and the end of a run over two days", function()
    local project, server = t.acme(ACME, function()
      return { json = { price = 1, lot = { { size = 1 } } } }
    end, { at = "2026-06-10T12:00:00Z" })
    local before = project.clock:skipped()
    local forecast = plan(project, LOOP)
    assert.same({ 0, before }, { server:count(), project.clock:skipped() })
    assert.same({ 500, false, 100 }, { forecast.new, forecast.at_least, forecast.day.left })
    assert.same(
      { provider = "acme", limit = "day", after = 300, opens_at = "2026-06-11T00:00:00Z" },
      forecast.stops
    )
    assert.matches("^2026%-06%-11T00:09:0", forecast.ends_at)

    project:run({ "run", "flow.lua", "--wait", "1d" }):ok()
    assert.equal(500, server:count())
    t.assert_between(-1, 5, project.clock:now() - t.time(forecast.ends_at))
  end)

  it("starts from the ledger and the cache, and changes neither", function()
    local project, server = acme()
    project:eval 'return acme.quote { symbol = "A" }'
    local source = [[
      assert(acme.quote({ symbol = "A" }).price == 1)
      acme.quote { symbol = "B" }; acme.quote({ symbol = "B" }, { select = "price" })
      ration.map({ 1, 2, 3 }, function() return acme.live {} end)
      assert(ration.stats.mean({ acme.quote({ symbol = "A" }, {}).price, 3 }) == 2)
      acme.backtest {}; acme.backtest {}]]
    for _ = 1, 2 do
      local forecast = plan(project, source)
      assert.same(
        { provider = "acme", limit = "day", cached = 5, new = 4, left = 295, max = 300 },
        forecast.day
      )
      assert.same({ 2, 20, 80 }, { forecast.credits.new, forecast.credits.credits, forecast.credits.left })
      assert.is_false(forecast.at_least)
    end
    assert.equal(1, server:count())
    assert.equal("network", project:eval 'return acme.quote:fetch({ symbol = "B" }).source')
  end)

  it("counts every part of a split", function()
    local forecast = plan(acme(), 'return acme.events:all { from = "2026-01-01", to = "2026-01-25" }')
    assert.same({ 3, false }, { forecast.new, forecast.at_least })
  end)

  for source, reason in pairs {
    ["if q.flag then end"] = "tests a reply of acme.live",
    ["local form = q.form; local kept = { form = form }; local _ = '10-K' == kept.form"] = "tests",
    ["local _ = not q.a"] = "tests",
    ["local _ = q.a and 1"] = "tests",
    ["local _ = ({ x = 1 })[q.sector]"] = "tests",
    ["local _ = type(q.price)"] = "tests",
    ["local _ = q.price > 3"] = "compares",
    ["for _ in ipairs(q.rows) do end"] = "loops over",
    ["for _ in q.text:gmatch '%a+' do end"] = "loops over",
    ["for _ in pairs(q) do end"] = "loops over",
    ["for _ = 1, #q.rows do end"] = "counts the items",
    ["ration.map(q.rows, acme.live)"] = "acme.live",
    ["acme.quote { symbol = q.symbol }"] = "calls acme.quote with arguments",
    ["ration.http { url = '$URL/x?' .. tostring(q.id) }"] = "calls ration.http",
    ["ration.http { url = q.link }"] = "calls ration.http",
    ["acme.filings:all {}"] = "more pages",
    ["for _ in acme.filings:each {} do end"] = "loops over",
    ["for _ = 1, q.count do end"] = "the plan ends early",
    ["pcall(function() for _ = 1, q.count do end end)"] = "caught",
  } do
    it("says `at least` for " .. source, function()
      local project, server = acme()
      local forecast = plan(project, "local q = acme.live {}\n" .. source:gsub("$URL", server.url))
      assert.is_true(forecast.at_least)
      assert.matches("flow.lua:3:", forecast.reasons[1], nil, true)
      assert.matches(reason, forecast.reasons[1], nil, true)
    end)
  end

  it("sees tests in the script's modules", function()
    local project = acme()
    project:write("check.lua", "return function(q) return q.a == 1 end")
    assert.matches("check.lua:1: tests", plan(project, "require 'check'(acme.live {})").reasons[1])
  end)

  it("sees ration.state, and leaves it as it is", function()
    local project = acme()
    project:script("ration.state.count = 2"):ok()
    assert.equal(
      2,
      plan(project, "for _ = 1, ration.state.count do acme.live {} end; ration.state.count = 3").new
    )
    assert.equal(2, project:eval "return ration.state.count")
  end)

  it("takes replies to need as long as they did before", function()
    local project, server = t.acme(ACME, { { hang = true } })
    local run = project:start_script "acme.live {}"
    local request = server:wait_for(1)
    project.clock:skip(10)
    request:answer { json = {} }
    run:wait():ok()
    t.assert_waited(50, plan(project, "for _ = 1, 5 do acme.live {} end").seconds)
  end)

  it("leaves a loop that waits for a reply, and goes on", function()
    local forecast = plan(
      acme(),
      [[
      for i = 1, 3 do
        local cursor
        while true do
          cursor = acme.filings({ cursor = cursor, i = i }).next
          if not cursor then break end
        end
        repeat local done = acme.live({}).state == "done" until done
      end]]
    )
    assert.same({ 6, true }, { forecast.new, forecast.at_least })
  end)

  it("runs plain Lua as it is", function()
    local forecast = plan(
      acme(),
      [==[
      local text = "if a then \" and " .. [[ or ]] .. ' == \\' -- not while [[
      --[=[ ]] repeat ]=]
      assert(text == 'if a then " and  or  =' .. "= \\" and not (1 | 2 ~= 3) and not nil == true and 2 ^ 2 >= 4)
      local n, t = 0, { [1] = { "x" }, ["10"] = "10" }
      while n < 3 do n = n + 1; for _ = 1, 2 do if n == 2 then goto continue end end ::continue:: end
      repeat n = n + 1 until n >= 5 or false
      assert(t[#t][1] == "x" and t["10"] ~= 10 and not -n ^ 2 == false)
      for _ = 1, n do acme.tick {} end]==]
    )
    assert.same({ 5, false }, { forecast.new, forecast.at_least })
  end)

  it("writes no file, runs no command and prints nothing of the script's", function()
    local project = acme()
    project:write("kept", "old")
    local forecast = plan(
      project,
      [[
      local q = acme.live {}
      print(q); io.write "x"; io.stdout:write "y"; ration.log "z"
      ration.file.write("a", "x"); ration.file.append("b", "x\n"); ration.file.writer("c"):write(q.text)
      local file <close> = assert(io.open("kept", "w")); if file then file:write(q.price) end
      ration.csv.write("g", { q }); ration.report.new("x"):table({ q }):write "h"
      os.rename("kept", "f"); os.remove "kept"; io.open("/dev/stdout", "w"):write("x"):close()
      os.execute "touch d"; io.popen("touch e"):close()]]
    )
    assert.same({ false, "old" }, { forecast.at_least, project:read "kept" })
    for name in ("abcdefgh"):gmatch "." do
      assert.is_nil(io.open(project:path(name)))
    end
  end)

  it("stops where credits or --max-calls would", function()
    local project = acme()
    local forecast = plan(project, "for _ = 1, 11 do acme.backtest {} end")
    assert.same({ 10, 0 }, { forecast.new, forecast.credits.left })
    assert.matches("credits limit is used up", forecast.reasons[1])
    assert.equal(7, plan(project, "while true do acme.live {}; ration.sleep(60) end", "--max-calls", "7").new)
  end)

  it("fails as the run would if the fault is the script's own", function()
    local result = run_plan(acme(), "acme.quote {}")
    assert.equal(1, result.status)
    assert.matches("symbol", result.stderr)
  end)

  it("explains itself in words", function()
    local text =
      run_plan(acme(), LOOP:gsub("return rows", "if rows[1].price then end"), "--format", "table"):ok().stdout
    assert.matches("acme +day +0 +500 +100 +300", text)
    assert.matches("At least 500 new calls", text)
    assert.matches(
      "After 300 calls it would stop at acme's day limit until 2026-06-11T00:00:00Z",
      text,
      nil,
      true
    )
    assert.matches("flow.lua:8: tests a reply of acme.quote", text, nil, true)
  end)
end)
