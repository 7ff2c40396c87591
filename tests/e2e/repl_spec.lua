-- The REPL on a terminal.
local mcp = require "support.mcp"
local repl = require "support.repl"
local t = require "support"
local uv = require "luv"

local QUOTE = 'operations: {quote: {get: "/quote/{symbol}", description: The last price}}\n'
local SCARCE = [[
  limits: {estimates: {max: 4, per: day, only: [estimates]}}
  operations: {estimates: {get: /estimates, cache: 1h}, quote: {get: /quote}}
]]

local function line_count(text)
  return select(2, text:gsub("\n", "")) + 1
end

describe("the REPL", function()
  it("shows what its page shows", function()
    local shown = t.read(t.root .. "/docs/repl.md"):match "```console\n%$ ration %-%-sandbox\n(.-)```"
    local session, entries = repl.open(t.project(), "--sandbox"), 0
    for typed, output in (shown:gsub("sandbox%[%d+%]> ", "\0")):gmatch "%z([^\n]*)\n([^%z]*)" do
      assert.equal(output:gsub("\n$", ""), (session:enter(typed)))
      entries = entries + 1
    end
    assert.equal(4, entries)
    session:close()
  end)

  it("ends on a SIGTERM during an entry, which Ctrl-C would only cancel", function()
    local session = repl.open(t.project { real_clock = true })
    session:type('os.execute "kill $PPID" ration.sleep(600)\n').process:exits(130)
  end)

  it("takes several lines, pastes and earlier entries", function()
    local session = repl.open(t.project())
    assert.equal("", session:enter "local function twice(x)\n\treturn 2 * x\nend")
    assert.equal("6", session:enter "\27[200~local n =\t1\r\rn = n + 2\rtwice(n)\27[201~")
    assert.equal("12", session:enter "twice(_)")
    assert.equal("24", session:enter "\27[A")
    session:type("if oops then\nmore\3"):sees "%^C.*ration%[5%]> "
    assert.equal('"é世"', session:enter '"é世"')
    assert.equal("", session:enter "n * 2;")
    assert.equal("6", session:enter "_")
    session:type "exit\n"
    session.process:ok()
  end)

  it("completes names, fields, operations, arguments and files without a call", function()
    local project, server = t.acme(
      QUOTE,
      { json = { price = 7 } },
      { files = { ["studies/one.lua"] = "return 11" } }
    )
    local session = repl.open(project)
    session:enter 'local company = { facts = { ["us-gaap"] = { Assets = 5 } }, faces = 2, name = "x" }'
    assert.equal("5", session:enter "compa\t.fact\t.us\t.A\t")
    assert.equal("5", session:enter 'company.facts["u\t.A\t')
    assert.equal('"X"', session:enter "company.name:up\t()")
    assert.equal('"2027-01-04"', session:enter 'ration.dat\t.pars\t "Jan 4, 2027"')
    assert.equal("11", session:enter ".lo\t stu\t\t")
    session:type("company.fac\t"):sees "faces  facts"
    session:type('\21acme.quote { symbol = "A" }.p\t\21'):enter "1"
    assert.equal(0, #server.requests)
    assert.equal("7", session:enter 'acm\t.q\t:fe\t({ s\t"A" }, { sel\t"price" }).data')
    assert.equal("/quote/A", server.requests[1].path)
    session:close()
  end)

  it("completes query arguments, the library's options and columns, and fits what it says", function()
    local session = repl.open(t.project(), "--sandbox")
    session:type("fred.observations { obs\t\t"):sees "observation_end +observation_start"
    session:enter '\21days = { { day = 1, close = 5 }, { day = 2, close = 4 } }; page = report.new "KO"'
    assert.equal("4", session:enter 'rows.sort(days, "cl\t)[1].close')
    assert.equal(
      'report "KO" of 1 part; :write "FILE.html" saves it',
      session:enter 'page:line(days, { x = "d\t, y = "c\t, ti\t"Close", ze\ttrue })'
    )
    assert.equal("{ close = 5, day = 1 }\t2", session:enter "print(days[1], 2)")
    for line in session:enter("rows?"):gmatch "[^\n]+" do
      assert.is_true(utf8.len(line) <= 100, line)
    end
    session:close()
  end)

  it("completes and explains the tools of an MCP server", function()
    local period = { type = "string", enum = { "annual", "quarter" }, description = "How often\27[2J" }
    local project, server = mcp.acme("limits: {day: {max: 100, per: day}}", {
      tools = {
        get_ratios = {
          description = "Ratios\27]0;title\7",
          arguments = { ticker = "string", period = period, ["x\27[2J"] = "string" },
          required = { "ticker" },
          run = mcp.in_turn { ok = true },
        },
      },
    })
    local session = repl.open(project)
    session:type("acme.g\t { \t"):sees "period +ticker +x\\x1b"
    assert.equal("{ ok = true }", session:enter 't\t"A", p\t"q\t }')
    assert.same({ ticker = "A", period = "quarter" }, server:calls()[1].json.params.arguments)
    local help = session:enter "acme.get_ratios?"
    t.assert_contains("ticker: string (required)", help)
    t.assert_contains('period: "annual"|"quarter" (optional)  How often\\x1b[2J', help)
    t.assert_contains("1 of day: 100 calls per day (UTC); 99 left", help)
    t.assert_contains("did you mean `get_ratios`?", session:enter "help(acme.get_ratio)")
    t.assert_contains("get_ratios { ticker,", session:enter "help(acme)")
    t.assert_lacks("\27[2J", session:close().stdout)
    t.assert_lacks("\27]", session.process.stdout)
  end)

  it("shows a large reply in a screen, as a table or folded", function()
    local rows = {}
    for i = 1, 30000 do
      rows[i] = ('{"id":%d,"note":"%s","tags":{"a":1}}'):format(i, ("n"):rep(90))
    end
    local body = ('{"page":{"next":null},"rows":[%s]}'):format(table.concat(rows, ","))
    local session = repl.open((t.acme("operations: {big: {get: /big, format: json}}", { body = body })))
    session:enter "reply = acme.big {}; cycle = { n = 0.1 + 0.2, f = 2.0 }; cycle.self = cycle"
    for typed, expected in pairs {
      ["reply"] = "… 29990 more",
      ["reply.rows"] = "\n30000  30000  nnn",
      ["json.encode(reply)"] = "(the start of 3",
      ["error(reply)"] = "ration: ",
      ["cycle"] = "f = 2.0,\n  n = 0.30000000000000004,\n  self = {3 fields},",
    } do
      local shown = session:enter(typed)
      t.assert_contains(expected, shown)
      assert.is_true(#shown < 4000 and line_count(shown) < 40, typed)
    end
    for line in session:enter("reply.rows"):gmatch "[^\n]+" do
      assert.is_true(utf8.len(line) <= 100)
    end
    assert.equal(102, line_count(session:enter ".all table.move(_, 1, 100, 1, {})"))
    session:close()
  end)

  it("lets no control character or credential of a reply reach the terminal", function()
    local text = "a\27[2Jb\u{9b}c\7\rd hunter2-long-key"
    local project = t.acme('auth: {bearer: "${K}"}\noperations: {get: {get: /get}}', {
      { json = { text = text, [text] = 1 } },
      { status = 400, json = { message = text } },
    }, { env = { K = "hunter2-long-key" } })
    local session = repl.open(project)
    session:enter "r = acme.get {}"
    for _, typed in ipairs {
      "r",
      "{ r, r }",
      "r.text",
      "r.text .. '\\n'",
      "print(r.text)",
      "io.write(r.text)",
      "io.stderr:write(r.text);",
      "ration.log(r.text)",
      "error(r.text)",
      "help(r.text)",
      "setmetatable({}, { __tostring = function() return r.text end })",
      "acme.get { again = 1 }",
    } do
      local shown = session:enter(typed)
      t.assert_contains("[redacted]", shown)
      assert.is_nil(shown:find "[\0-\9\11-\31]" or shown:find "\u{9b}", typed)
    end
    session:close()
  end)

  it("counts a wait down, and cancels it, a call or an endless loop", function()
    local project, server = t.acme(
      "limits: {slow: {max: 2, within: 90s}, one: {concurrent: 1}}\noperations: {get: {get: /get}}",
      { { hang = true }, { json = 1 } },
      { real_clock = true }
    )
    local session = repl.open(project)
    session:type "local kept = 41; acme.get { n = 1 }\n"
    t.wait_for(function()
      return server.requests[1]
    end)
    t.assert_contains("interrupted", session:type("\3"):output())
    assert.equal(1, project:quota().one.left)
    assert.equal("1", session:enter "acme.get { n = 2 }")
    session:type("acme.get { n = 3 }\n"):sees "acme: slow limit, resumes in 1 min"
    t.assert_contains("interrupted", session:type("\3"):output())
    for _, loop in ipairs { "while true do end", "while true do pcall(function() while true do end end) end" } do
      session:type(("print('go' .. 'ing') %s\n"):format(loop)):sees "going"
      t.assert_contains("interrupted", session:type("\3"):output())
    end
    assert.equal("42", session:enter "kept + 1")
    assert.equal(2, #server.requests)
    session:close()
  end)

  it("asks before it spends from a scarce allowance, but not for a cached answer", function()
    local project, server = t.acme(SCARCE, { json = 5 })
    local session = repl.open(project)
    local function answer(typed, question, keys)
      session:type(typed .. "\n"):sees(question .. ".*Spend it%? [^\n]*: ")
      return session:type(keys):output()
    end
    local question =
      "acme.estimates would spend 1 of the estimates limit, which has 4 left until 2026%-06%-11T00"
    t.assert_contains("to spare the estimates limit", answer("acme.estimates {}", question, "\n"))
    t.assert_contains("interrupted", answer("while true do pcall(acme.estimates) end", question, "\3"))
    assert.equal(0, #server.requests)
    assert.equal("5", answer("acme.estimates {}", question, "y\n"))
    assert.equal("5", session:enter "acme.estimates {}")
    assert.equal("5", session:enter "acme.quote {}")
    local both = "ration.map({ { n = 1 }, { n = 2 } }, acme.estimates)"
    assert.equal("{ 5, 5 }", answer(both, "spend 2 of the estimates limit, which has 3 left", "always\n"))
    assert.equal("5", session:enter "acme.estimates { n = 3 }")
    assert.matches("acme +estimates +4 +4 +0", session:enter ".quota acme")
    assert.equal(5, #server.requests)
    session:close()
    t.assert_contains("is used up", repl.open(project):enter "acme.estimates { n = 4 }")
  end)

  it("keeps a private history without credentials, which the next session searches", function()
    local project = t.acme('auth: {bearer: "${ACME}"}\n' .. QUOTE, { json = 1 }, {
      env = { ACME = "configured-1", OTHER_TOKEN = "exported-2" },
    })
    local first, second = repl.open(project), repl.open(project)
    first:enter 'a, b = "configured-1", "exported-2"'
    second:enter 'c = { token = "typed-3", key = "ticker", url = "/x?apikey=query-4" }'
    first:enter 'd = "learned-5"'
    first:enter "do\nprint('né' .. 'edle')\nend"
    first:enter(('ration.http { url = "%s/x", headers = { ["X-Key"] = d } };'):format(project.servers[1].url))
    first:close()
    second:close()
    local path = project.home .. "/state/ration/history"
    local saved = t.read(path)
    assert.equal(5, select(2, saved:gsub("%[redacted%]", "")))
    assert.is_nil(saved:find "%l%-%d")
    t.assert_contains('key = "ticker"', saved)
    assert.equal(tonumber("600", 8), uv.fs_stat(path).mode & 511)
    assert.equal("néedle", repl.open(project):enter "\18edle")
  end)

  it("is no run for a bare resume to pick, even when it was killed", function()
    local project = t.acme(QUOTE, { json = 1 })
    local session = repl.open(project)
    session:type "os.execute 'kill -9 $PPID'\n"
    session.process:wait()
    t.assert_contains("no unfinished run", project:run("resume"):exits(2).stderr)
    t.assert_contains("was a session at the REPL", project:run("resume 1"):exits(2).stderr)
  end)
end)
