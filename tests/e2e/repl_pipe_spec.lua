-- What the REPL makes of Lua, which a pipe shows as well as a terminal does.
local Process = require "support.process"
local mcp = require "support.mcp"
local t = require "support"

local function piped(project, input, ...)
  return project:run { stdin = input, ... }
end

local function lines(...)
  return table.concat({ ... }, "\n") .. "\n"
end

describe("the REPL in a pipe", function()
  it("keeps locals as a file would", function()
    local input = lines(
      "local n, type = 0, 'mine'",
      "local function count() n = n + 1 return n end",
      "count(); n = n + 10; count()",
      "local n = 100",
      "{ count(), n, type, json.encode { 1 } }",
      "local print = function(x) print('<' .. x .. '>') end print 'a'",
      "local k <const> = 3",
      "k +",
      "  1",
      "--[[ a long",
      "comment ]] [==[",
      "end]]]==]",
      "local w <close> = setmetatable({}, { __close = function() print 'closed' end }) print 'open'",
      "local i = 0 ::again:: i = i + 1 if i < 3 then goto again end print(i)",
      "nil, 2"
    )
    local expected =
      lines("12", '[13,100,"mine","[1]"]', "<a>", "4", '"end]]"', "<open>", "<closed>", "<3>", "null", "2")
    assert.equal(expected, piped(t.project(), input):ok().stdout)
  end)

  it("waits for another line only while a statement is unfinished", function()
    local input = lines(
      "t = {",
      "  1,",
      "  2 } -- two,",
      "x = 1; t[2], x",
      "function g()",
      "return 3 end g()",
      "{",
      "}",
      "#t"
    )
    assert.equal(lines("2", "1", "3", "{}", "2"), piped(t.project(), input):ok().stdout)
  end)

  it("goes on after a failure, keeps what came before it, and exits as the first failure would", function()
    local input = lines(
      "local a = 1; error 'boom'; a = 2",
      "a = 3; a +* 1",
      "print a",
      "local c <const> = 1",
      "c = 2",
      ".laod x",
      "a",
      "f("
    )
    local run = piped(t.project(), input):exits(1)
    assert.equal("1\n", run.stdout)
    for _, message in ipairs {
      "input[1]:1: boom",
      "input[2]:1: syntax error",
      "input[3]:1: syntax error near 'a'",
      "const variable 'c'",
      "did you mean `.load`?",
      "input[8]:1: unexpected symbol near <eof>",
    } do
      t.assert_contains(message, run.stderr)
    end
  end)

  it("takes the options of run", function()
    local project, server =
      t.acme("limits: {m: {max: 1, per: minute}}\noperations: {get: {get: /get}}", { json = { { a = 1 } } })
    project:write("other.yaml", project:read "ration.yaml")
    project:config "providers:"
    local input = lines("acme.get {}", "params.n", "acme.get { again = 1 }")
    local run =
      piped(project, input, "--config", "other.yaml", "--wait", "0s", "--format", "csv", "-p", "n=7"):exits(
        75
      )
    assert.matches("^a\r?\n1\r?\nvalue\r?\n7\r?\n$", run.stdout)
    t.assert_lacks("never read", run.stderr)
    assert.equal(1, #server.requests)
    assert.is_nil(t.read(project.home .. "/state/ration/history"))
  end)

  it("spends nothing more once its output cannot be written", function()
    local project, server = t.acme("operations: {get: {get: /get}}", { json = 1 })
    local command = { "sh", "-c", '"$0" >/dev/full', project.binary }
    local options = { cwd = project.dir, env = project.env, stdin = lines("1", "acme.get {}") }
    t.assert_contains("cannot print", Process.start(command, options):exits(1).stderr)
    assert.equal(0, #server.requests)
  end)

  for name, settings in pairs {
    ["four a day"] = "limits: {few: {max: 4, per: day}}\noperations: {get: {get: /get}}",
    ["a few calls' credits"] = "limits: {few: {credits: 100}}\noperations: {get: {get: /get, cost: {few: 25}}}",
  } do
    it("spends " .. name .. " only with --yes", function()
      local project, server = t.acme(settings, { json = 1 })
      t.assert_contains("--yes allows it", piped(project, "acme.get {}\n'y'\n"):exits(75).stderr)
      assert.equal(0, #server.requests)
      assert.equal("1\n", piped(project, "acme.get {}", "--yes"):ok().stdout)
    end)
  end

  it("does not ask about a free call that only needs credits to be left", function()
    local project = t.acme(
      "limits: {few: {credits: 1}}\noperations: {get: {get: /get, cost: 0, needs: {few: 1}}}",
      { json = 1 }
    )
    assert.equal("1\n", piped(project, "acme.get {}"):ok().stdout)
  end)

  it("loads a file, with its modules and its line numbers", function()
    local project = t.project {
      files = {
        ["my study/part.lua"] = "return 4",
        ["my study/a.lua"] = "\u{feff}#!/usr/bin/env ration\r\nlocal part = require 'part'\r\n"
          .. "if part then return part + 1 end\r\nerror 'past the end'",
        ["b.lua"] = "local early = 1\n\nlocal late = early.x\n",
      },
    }
    local run =
      piped(project, lines(".load my study/a.lua", "part", ".load b.lua", "early", ".load c.lua")):exits(1)
    assert.equal("5\n4\n1\n", run.stdout)
    assert.matches("^ration: b.lua:3: attempt to index[^\n]*\nration: cannot read c.lua[^\n]*\n$", run.stderr)
  end)
end)

describe(".save", function()
  it("writes what worked as a workflow, and replaces a file only when told to", function()
    local project = t.acme("operations: {quote: {get: /quote}}", { json = { price = 7 } })
    local input = lines(
      "help(acme)",
      "acme.quote {}",
      "local price = _.price -- dollars",
      "price",
      "acme.nope {}",
      "local list = {}; error 'late'",
      "table.insert(list, price)",
      "{ date.parse 'Jan 4, 2027', list }",
      ".save flow.lua",
      "list = 1",
      ".save flow.lua"
    )
    t.assert_contains("flow.lua is already there", piped(project, input):exits(1).stderr)
    local expected = lines(
      'local ration = require "ration"',
      'local acme = ration.api "acme"',
      "local date = ration.date",
      "",
      "_ = acme.quote {}",
      "local price = _.price -- dollars",
      "local list = {}",
      "table.insert(list, price)",
      "return { date.parse 'Jan 4, 2027', list }"
    )
    assert.equal(expected, project:read "flow.lua")
    assert.same({ "2027-01-04", { 7 } }, project:run("flow.lua"):json())
    piped(project, "1 + 1\n.save! flow.lua", "--sandbox"):ok()
    assert.equal("return 1 + 1\n", project:read "flow.lua")
  end)

  it("gives the session's values after failures, or names the entry that it cannot account for", function()
    local project = t.project()
    local input = lines(
      "type, next = '10-K', 3",
      "local n = 1; state.n = n; error 'undone'",
      "m = 2; ration.spawn(error, 'later')",
      "n.x.y = 1",
      "for i = 1, 3 do last = i; assert(i < 2) end",
      "rows.sort({ { v = type }, { v = tostring(state.n) }, { v = n .. m .. next } }, 'v')",
      ".save flow.lua"
    )
    local run = piped(project, input):exits(1)
    assert.equal('[{"v":"123"},{"v":"10-K"},{"v":"nil"}]\n', run.stdout)
    assert.equal(run.stdout, project:run("flow.lua"):ok().stdout)
    t.assert_contains("what failed in input[2], input[3], input[5] is left out", run.stderr)
  end)

  it("gives the result of a random session, however many locals it has", function()
    local forms = {
      "local %s = %s + 1",
      "%s = (%s * 3) %% 101",
      "local %s, _ = %s, 2",
      "local function f() return %s + %s end",
      "%s = f() %% 97 + %s %% 2",
      "%s - %s",
      "%s = (_ + %s) %% 89",
      "for i = 1, 2 do\n%s = i + %s\nend",
      "repeat local z = %s until z or %s",
      "local %s = %s.missing",
      "if %s then return %s end",
      "(function() %s = %s + 2 end)()",
    }
    math.randomseed(5)
    local entries = { "a, b, c = 1, 2, 3", "function f() return 0 end", "0" }
    for _ = 1, 900 do
      local names = { "a", "b", "c" }
      table.insert(entries, forms[math.random(#forms)]:format(names[math.random(3)], names[math.random(3)]))
    end
    local project = t.project()
    local run =
      piped(project, lines(table.concat(entries, "\n"), "{ a, b, c, f(), _ }", ".save all.lua")):exits(1)
    assert.equal(run.stdout:match "%[.*", project:run("all.lua"):ok().stdout)
  end)
end)

describe("ration.help", function()
  it("explains operations, providers and the library, by value or by name", function()
    local project = t.acme(
      [[
      limits: {minute: {max: 20, per: minute}, other: {max: 1, per: hour, only: [rare]}}
      operations:
        quote: {get: "/quote/{symbol}", description: The last price, cost: 2}
        rare:
          get: /rare/{id}
          arguments: {id: Its number, q: {description: Words, required: true}, page: {required: true}, gone: null}
          defaults: {page: 1}
    ]],
      { json = 1 }
    )
    local function help(subject)
      return project:script(("ration.help(%s)"):format(subject)):ok().stdout
    end
    project:eval "acme.quote { symbol = 'A' }"
    local quote = help "acme.quote"
    assert.matches("^acme.quote { symbol }\n  The last price\n", quote)
    t.assert_contains("2 of minute: 20 calls per minute; 18 left, more at 2026-06-10T12:01:00Z", quote)
    t.assert_lacks("other:", quote)
    assert.equal(quote, help "'acme.quote'")
    t.assert_contains("other: 1 call per hour, only rare; 1 left", help "acme")
    t.assert_contains(
      "  id (required)  Its number\n  q (required)  Words\n  page (optional)\n  Any",
      help "acme.rare"
    )
    t.assert_contains("startdt (optional)", help "'edgar.search'")
    t.assert_contains('require "ration.edgar"', help "'edgar'")
    t.assert_contains("edgar.cik(ticker)", piped(project, "edgar.cik?"):ok().stdout)
    t.assert_contains("Report:line(rows, options)", piped(project, "p = report.new 'A'\np:line?"):ok().stdout)
    t.assert_contains("concurrency?: integer", help "ration.map")
    t.assert_contains("edgar.cik(ticker)", help "'edgar.cik'")
    assert.matches("Providers: acme, .*ration.date", help "")
  end)
end)

describe("the editor stubs", function()
  it("follow the providers each time, and leave the user's files alone", function()
    local tool =
      { description = "@class A\nos.exit()", arguments = { ticker = "string" }, required = { "ticker" } }
    local project, server = mcp.acme(
      "",
      { tools = { ["get.ratios"] = tool } },
      { files = { [".luarc.json"] = "{}" } }
    )
    project:run("init"):ok()
    local stubs = project:read ".ration/stubs/providers.lua"
    t.assert_contains('---@field ["get.ratios"] ration.api.acme._1 # class A os.exit()\n', stubs)
    t.assert_contains("---@field ticker string", stubs)
    assert.equal(0, #server:calls())
    t.assert_contains(
      'fun(name: "acme"): ration.api.acme',
      project:read ".ration/stubs/ration/meta/ration.lua"
    )

    project:provider "operations: {quote: {get: /quote}}"
    project:run("init"):ok()
    t.assert_contains("---@field quote ration.api.acme.quote", project:read ".ration/stubs/providers.lua")
    t.assert_lacks("get.ratios", project:read ".ration/stubs/providers.lua")
    assert.equal("{}", project:read ".luarc.json")
  end)

  it("allow any tool of a server that does not answer", function()
    local project = t.acme("mcp: $URL/mcp", { status = 403 })
    t.assert_contains("the stubs of acme allow any tool", project:run("init"):ok().stderr)
    t.assert_contains(
      "ration.api.acme\n---@field [string] ration.Operation",
      project:read ".ration/stubs/providers.lua"
    )
  end)
end)
