-- A plan is exact or says that it is not. Each script is planned and then run, and the server does the counting.
local lfs = require "lfs"
local t = require "support"

local ACME = [[
limits: {day: {max: 300, per: day}}
operations:
  quote: {get: "/quote/{symbol}", cache: day}
  tick: {get: /tick, cache: never}
  news: {get: /news}
  filings: {get: /filings, pages: {items: data, next: next, param: cursor}}
]]

local PRELUDE = [[local ration = require "ration"; local acme = ration.api "acme"; ]]
  .. [[local csv, json, rows = ration.csv, ration.json, ration.rows; ]]
  .. [[local function tick(count) for _ = 1, count or 1 do acme.tick {} end end; ]]

local function respond(request)
  local symbol = request.path:match "^/quote/(.*)"
  return {
    status = symbol == "LATE" and 202 or 200,
    headers = { ["Cache-Control"] = "max-age=600" },
    json = {
      price = symbol == "B" and 2 or 1,
      sector = "tech",
      name = "Acme Inc",
      data = { { n = request.number }, { n = 0 } },
      next = not request.query.cursor and "2" or nil,
    },
  }
end

-- Returns the plan, and the number of requests that the run then sends.
local function plan_and_run(source)
  local project, server = t.acme(ACME, respond)
  project:write("list.csv", "ticker\nA\nB\n")
  project:write("flow.lua", PRELUDE .. source)
  local plan = project:run("plan flow.lua"):json()
  assert.same({ 0, "ticker\nA\nB\n" }, { server:count(), project:read "list.csv" })
  for name in lfs.dir(project.dir) do
    assert.truthy((" . .. flow.lua list.csv ration.yaml "):find(" " .. name .. " ", 1, true), name)
  end
  for name in lfs.dir(project.env.TMPDIR) do
    assert.falsy(name:find "^ration%-plan", name)
  end
  project:run("run flow.lua"):ok()
  return plan, server:count()
end

local QUOTE = 'local q = acme.quote { symbol = "A" }; '
local QUOTES = [[local list = ration.map({ "A", "B" }, function(symbol)
  return { ticker = symbol, price = acme.quote({ symbol = symbol }).price } end); ]]

describe("a plan is exact", function()
  for name, source in pairs {
    ["for a CSV that is written and read back"] = QUOTE .. [[
      csv.write("out/w.csv", { { t = "B" }, { t = "C" }, { t = "D" } })
      for _, row in ipairs(csv.read "out/w.csv") do acme.quote { symbol = row.t } end]],
    ["for a file that is replaced"] = "csv.write('list.csv', { { ticker = 'C' } }); tick(#csv.read 'list.csv')",
    ["for a file that is appended to"] = "csv.append('list.csv', { ticker = 'C' }); tick(#csv.read 'list.csv')",
    ["for a writer"] = [[
      local writer = ration.jsonl.writer "a"; writer:write { n = 3 }; writer:finish()
      tick(ration.jsonl.read("a")[1].n)]],
    ["for Lua's io"] = [[
      io.open("list.csv", "a"):write("C\n"):close(); io.output "b"; io.write "2"; io.close()
      for _ in io.lines "list.csv" do tick(io.open("b"):read "n") end]],
    ["for a file that is renamed"] = "os.rename('list.csv', 'b'); tick(io.open 'list.csv' and 1 or #csv.read 'b')",
    ["for replies that are only written"] = QUOTES
      .. [[
      csv.write("a.csv", rows.sort(list, "price")); csv.append("b.csv", list); ration.state.last = list
      ration.file.write("c.json", json.encode(json.array(list))); ration.report.new("x"):table(list):write "d.html"]],
    ["for a sort by what is known"] = QUOTES .. [[
      table.sort(list, function(a, b) return a.ticker > b.ticker end)
      for _, row in ipairs(rows.head(list, 1)) do acme.quote { symbol = row.ticker .. "2" } end]],
    ["for a filter on what is known"] = QUOTE
      .. "tick(#rows.filter(csv.read 'list.csv', function(row) return row.ticker == 'B' end))",
    ["for a download that is skipped"] = "tick(#csv.read(acme.news({}, { download = 'list.csv' }).path))",
    ["for a seeded random number"] = "math.randomseed(7); tick(math.random(9))",
    ["for the date"] = "acme.quote { symbol = os.date '%Y' .. ration.date.today() }",
    ["up to os.exit"] = "tick(2); pcall(os.exit, 0); tick(5)",
    ["under another _ENV"] = "local _ENV = {}; if tick then tick(2) end",
  } do
    it(name, function()
      local plan, request_count = plan_and_run(source)
      assert.same({ {}, false, request_count }, { plan.reasons, plan.at_least, plan.new })
      assert.is_true(request_count > 0)
    end)
  end
end)

describe("a plan gives a lower bound, and no error,", function()
  for name, source in pairs {
    ["for a reply in a CSV"] = QUOTE .. "csv.write('a', { { n = q.price } }); tick(#csv.read './a')",
    ["for a reply in a row writer"] = QUOTE
      .. "local w = csv.writer 'a'; w:write { n = q.price }; w:finish(); for _ in csv.each 'a' do tick() end",
    ["for a reply in a renamed file"] = QUOTE
      .. "io.open('a', 'w'):write(q.name):close(); os.rename('a', 'b'); for _ in io.lines 'b' do tick() end",
    ["for a download"] = "acme.tick({}, { download = 'a' }); tick(json.read('a').price)",
    ["for a repeated download"] = "for _ = 1, 2 do acme.news({}, { download = 'a' }) end",
    ["for a file that a command writes"] = "os.execute 'echo C >> list.csv'; tick(#csv.read 'list.csv')",
    ["for a command's output"] = "tick(io.popen('echo 2'):read 'n')",
    ["for JSON"] = QUOTE .. "if json.decode(json.encode { q.price })[1] == 1 then tick() end",
    ["for YAML"] = QUOTE .. "if ration.yaml.encode({ s = q.sector }):find 'tech' then tick() end",
    ["for the state"] = QUOTE .. "ration.state.a = { q.price }; if ration.state.a[1] == 1 then tick() end",
    ["for tostring"] = QUOTE .. "if tostring(q.price) == '1' then tick() end",
    ["for a second capture"] = QUOTE .. "local _, last = q.name:match '(%a+) (%a+)'; if last then tick() end",
    ["for a pattern"] = QUOTE .. "if ('fintech'):find(q.sector) then tick() end",
    ["for a replacement"] = QUOTE .. "tick(#('x'):gsub('x', function() return q.sector end))",
    ["for a key"] = QUOTE .. "local seen = {}; seen[q.sector] = true; if seen.tech then tick() end",
    ["for json.array"] = QUOTE .. "tick(#json.array(q.data))",
    ["for rawequal"] = QUOTE .. "if rawequal(1, q.price) then tick() end",
    ["for the end of an `until`"] = QUOTE .. "local n = 0; repeat n = n + 1; tick() until n > 2 or q.absent",
    ["for loaded code"] = QUOTE .. "tick(load('return (...).price == 1 and 2 or 0')(q))",
    ["for a status"] = "if acme.quote:fetch({ symbol = 'LATE' }).status == 202 then tick() end",
    ["for a sort"] = QUOTES
      .. "table.sort(list, function(a, b) return a.price > b.price end); if list[1].ticker == 'B' then tick() end",
    ["for rows.filter"] = QUOTES .. "tick(#rows.filter(list, { price = 2 }))",
    ["for rows.distinct"] = QUOTES .. "tick(#rows.distinct(list, 'price'))",
    ["for a callback's result"] = [[tick(#rows.filter(csv.read "list.csv", function(row)
      return acme.quote({ symbol = row.ticker }).absent end))]],
    ["for a callback that makes calls"] = QUOTE .. "rows.map(q.data, function() tick(); return {} end)",
    ["for a pcall that may fail"] = QUOTE .. "if not pcall(function() return q.absent.n end) then tick() end",
    ["for an assertion under pcall"] = QUOTE .. "local a = q.absent; if not pcall(assert, a) then tick() end",
    ["for collected failures"] = QUOTE
      .. "tick(#select(2, ration.map({ 1 }, function() return q.absent.n end, { on_error = 'collect' })))",
    ["for an error that a guess raises"] = QUOTE .. "if q.price ~= 1 then error 'false alarm' end; tick()",
    ["for a sleep"] = QUOTE .. "ration.sleep(q.price); ration.with_timeout(q.price * 60, tick)",
    ["for a branch that the run skips"] = QUOTE .. "if q.absent then tick(5) end",
    ["for pages"] = "acme.filings:all {}",
    ["for a reply that its headers keep"] = "acme.news {}; acme.news {}",
    ["for the clock"] = "tick(os.time() % 3 + 1)",
    ["for a random number"] = "tick(math.random(5))",
    ["for the order of pairs"] = "for key in pairs { a = 1, b = 2 } do tick(); if key == 'a' then break end end",
  } do
    it(name, function()
      local plan, request_count = plan_and_run(source)
      assert.is_true(plan.at_least)
      t.assert_between(0, request_count, plan.certain)
      for _, reason in ipairs(plan.reasons) do
        assert.falsy(reason:find "failed" or reason:find "\u{FFFC}" or reason:find "false alarm", reason)
      end
    end)
  end

  it("for the README's example", function()
    local project = t.project { files = { ["growth.lua"] = t.read("README.md"):match "```lua\n(.-)```" } }
    local plan = project:run({ "plan", "growth.lua", env = { EDGAR_USER_AGENT = "A a@example.com" } }):json()
    assert.same({ 1, 1, true }, { plan.new, plan.certain, plan.at_least })
    assert.same({
      "growth.lua:5: loops over a reply of edgar.tickers that is not known yet",
      "growth.lua:5: the plan ends early, since the script needs a value that is not known yet",
    }, plan.reasons)
  end)
end)

describe("a plan", function()
  it("tells the calls that are certain from those that follow a guess", function()
    local project = t.acme(ACME, respond)
    project:write("flow.lua", PRELUDE .. QUOTE .. "if q.absent then tick(5) end")
    local text = project:run("plan flow.lua --format table"):ok().stdout
    t.assert_contains("At least 1 new call (6 if the run goes as the plan assumes)", text)
  end)

  it("reports an error that no placeholder has caused", function()
    local project = t.acme(ACME, respond)
    project:write("flow.lua", PRELUDE .. QUOTE .. "ration.map({ {} }, acme.quote)")
    assert.matches("the script failed: flow.lua:1: .*symbol", project:run("plan flow.lua"):json().reasons[1])
  end)

  it("is not exact if a limit counts the handshake of an MCP server", function()
    local project = t.project { files = { ["flow.lua"] = 'require("ration").api("acme").quote {}' } }
    project:serve()
    project:provider "mcp: $URL\nlimits: {day: {max: 9, per: day, counts_all: true}}"
    assert.matches("acme.quote needs a handshake", project:run("plan flow.lua"):json().reasons[1])
  end)

  it("under --sandbox reads what the sandbox has written, and leaves it as it is", function()
    local project = t.project { files = { ["sandbox-out/data/a.csv"] = "cik\n1\n" } }
    project:write(
      "flow.lua",
      [[local ration = require "ration"
      ration.csv.append("data/a.csv", { cik = 2 })
      ration.map(ration.csv.read "data/a.csv", ration.api("edgar").facts)]]
    )
    assert.equal(2, project:run("plan flow.lua --sandbox"):json().new)
    assert.equal("cik\n1\n", project:read "sandbox-out/data/a.csv")
  end)
end)
