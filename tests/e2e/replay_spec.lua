local mcp = require "support.mcp"
local t = require "support"

local KEY = "k3y/with+odd=chars-0123"

local SETTINGS = [[
  auth: {query: api_key, value: "${ACME_KEY}"}
  limits: {day: {max: "${CAP:-100}", per: day}}
  operations:
    quote: {get: "/quote/{symbol}"}
    list: {get: /list, pages: {items: data, next: next}}
]]

local function answer(request)
  if request.path == "/list" then
    local more = not request.query.page
      and "/list?page=2&api_key="
        .. KEY:gsub("%W", function(char)
          return ("%%%02X"):format(char:byte())
        end)
    return { json = { data = { request.query.page or "1" }, next = more or nil } }
  elseif request.path == "/quote/GONE" then
    return { status = 404 }
  elseif request.path == "/binary" then
    return { body = "\0\255\1", headers = { ["Content-Type"] = "application/octet-stream" } }
  end
  return { json = { path = request.path }, delay = request.path == "/quote/A" and 0.02 or nil }
end

-- It prints everything that differs from one process to the next.
local FLOW = [[
  local ration = require "ration"
  local acme = ration.api "acme"
  print(require "helper", os.time(), os.date(), math.random(1e9), ration.date.today(), os.getenv "MOOD")
  math.randomseed()
  local set = {}
  for number = 1, 40 do
    set["key" .. number] = math.random(1e9)
  end
  for key, value in pairs(set) do
    io.write(key, "=", value, " ")
  end
  ration.map(ration.csv.read "watchlist.csv", function(row)
    local ok, reply = pcall(acme.quote.fetch, acme.quote, { symbol = row.ticker })
    print(ok and reply.data.path .. reply.source .. reply.age or reply)
    print(ration.file.append("log.txt", row.ticker .. "\n"))
  end)
  ration.sleep(3600)
  print(os.time(), ration.quota("acme")[1].left, ration.params.label, ration.state.count)
  print(#ration.http({ url = "$URL/binary" }).data)
  ration.state.count = (ration.state.count or 0) + 1
  ration.file.write("out.txt", "whole")
  return acme.list:all {}
]]

local function recorded()
  local env = { ACME_KEY = KEY, RATION_SEED = false, MOOD = "calm", TZ = "Asia/Tokyo" }
  local project, server = t.acme(SETTINGS, answer, { env = env })
  project:write("flow.lua", FLOW)
  project:write("helper.lua", "return 'first'")
  project:write("watchlist.csv", "ticker\nA\nB\nGONE\nC\n")
  local output = project:run("run flow.lua --param label=x --format jsonl"):ok().stdout
  return project, server, output
end

describe("replay", function()
  it("gives the same bytes, whatever has changed, and changes nothing", function()
    local project, server, output = recorded()
    local requests, log = server:count(), project:read "log.txt"
    for _, name in ipairs { "flow.lua", "helper.lua", "watchlist.csv", "ration.yaml", "out.txt" } do
      project:write(name, "{")
    end
    project.clock:skip(7 * 86400)
    local now = project.clock:skipped()
    for _ = 1, 2 do
      local replay = project:run { "replay", "1", env = { ACME_KEY = false, MOOD = "wild" } }
      assert.equal(output, replay:ok().stdout)
      assert.equal("", replay.stderr)
    end
    assert.equal(requests, server:count())
    assert.equal(now, project.clock:skipped())
    assert.same({ "{", log }, { project:read "out.txt", project:read "log.txt" })
    assert.same({ "whole", log }, { project:read "replay-out/out.txt", project:read "replay-out/log.txt" })
    assert.equal(1, #project:run("runs --json"):json())
    project:provider()
    assert.equal(1, project:eval "return ration.state.count")
  end)

  it("runs an exported file on another machine", function()
    local project, _, output = recorded()
    project:run("export last run.jsonl --include-env MOOD"):ok()
    local exported = project:read "run.jsonl"
    t.assert_lacks("chars-0123", exported)
    t.assert_lacks(project.dir, exported)
    local other = t.project { at = "2030-01-01T00:00:00Z" }
    assert.equal(output, other:run({ "replay", project:path "run.jsonl" }):ok().stdout)
    assert.is_nil(t.read(other.store))

    other:write("cut.jsonl", exported:sub(1, -40))
    t.assert_contains("damaged or cut short", other:run("replay cut.jsonl"):exits(2).stderr)
    other:write("twice.jsonl", (exported:gsub('\n%["run"[^\n]*', "%0%0")))
    t.assert_contains("has a line twice", other:run("replay twice.jsonl"):exits(2).stderr)
    t.assert_contains("cannot read none.jsonl", other:run("replay none.jsonl"):exits(2).stderr)
    other:write("other.json", "{}")
    t.assert_contains("not a file that `ration export`", other:run("replay other.json"):exits(2).stderr)
  end)

  it("runs today's code with --current, and sends nothing for a new call", function()
    local project, server, output = recorded()
    local requests = server:count()
    project:write("helper.lua", "return 'second'")
    assert.equal(output:gsub("^first", "second"), project:run("replay last --current"):ok().stdout)
    project:write("flow.lua", [[return require("ration").api("acme").quote { symbol = "NEW" }]])
    t.assert_contains("not_recorded", project:run("replay last --current"):exits(1).stderr)
    assert.equal(requests, server:count())
  end)

  it("fails as the run did, and after a resume prints what the resume did", function()
    local project = t.acme("limits: {day: {max: 1, per: day}}\noperations: {quote: {get: /quote}}")
    local stopped = project:script "for n = 1, 2 do print(acme.quote:fetch({ n = n }).source) end"
    local replay = project:run("replay 1"):exits(75)
    assert.equal(stopped.stdout, replay.stdout)
    assert.equal(stopped.stderr:match "[^\n]*\n", replay.stderr)
    project.clock:skip(86400)
    assert.equal("network\nnetwork\n", project:run("resume"):ok().stdout)
    assert.equal("network\nnetwork\n", project:run("replay 1"):ok().stdout)
  end)

  it("needs no server for MCP tools, and neither does a resume for those that it has called", function()
    local tool = {
      arguments = { n = "integer" },
      run = function(arguments)
        return arguments
      end,
    }
    local project, server = mcp.acme("", { tools = { order = tool } })
    project:script("return { acme.order { n = 1 }, acme.order { n = 2 } }", "--max-calls 1"):exits(75)
    local before = #server:methods()
    local output = project:run("resume"):ok().stdout
    assert.same({ "tools/call" }, server:methods(before + 1))
    project:run("export 1 run.jsonl"):ok()
    assert.equal(output, t.project():run({ "replay", project:path "run.jsonl" }):ok().stdout)
  end)

  for _, script in ipairs { "revenue.lua", "earnings_calls.lua" } do
    it("has a built-in provider's assumed names, and needs none of its variables: " .. script, function()
      local project = t.project { env = { EDGAR_USER_AGENT = "Ration tests tests@example.test" } }
      local sandbox = project:start "sandbox"
      sandbox:wait_for "Serving synthetic data"
      sandbox:wait_for "mrmarket/mcp\n"
      project:write("ration.yaml", sandbox.stdout)
      local output = project:run({ "run", t.root .. "/scripts/" .. script, "-p", "tickers=AAPL" }):ok().stdout
      project:run("export 1 run.jsonl"):ok()
      t.assert_lacks("tests@example.test", project:read "run.jsonl")
      assert.equal(output, t.project():run({ "replay", project:path "run.jsonl" }):ok().stdout)
    end)
  end

  it("lets a timeout fall where it fell", function()
    local project = t.acme("operations: {quote: {get: /quote}}", { "1", { hang = true } })
    local run = project:script [[for n = 1, 2 do
      print(pcall(ration.with_timeout, n == 1 and 60 or 0.05, acme.quote, { n = n }))
    end]]
    t.assert_contains("timeout", run:ok().stdout)
    assert.equal(run.stdout, project:run("replay 1"):ok().stdout)
  end)
end)
