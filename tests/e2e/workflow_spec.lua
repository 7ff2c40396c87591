local t = require "support"

describe("a script", function()
  it("requires files beside it, from any folder and through a link", function()
    local project = t.project {
      files = {
        ["a?b/flow.lua"] = "\239\187\191#!/usr/bin/env ration\nreturn { require 'near', (require 'deep.pack') }",
        ["a?b/near.lua"] = "\239\187\191require('ration').sleep(1); return 1",
        ["a?b/deep/pack/init.lua"] = "return 2",
      },
    }
    assert(require("luv").fs_symlink("a?b/flow.lua", project:path "link"))
    assert.same({ 1, 2 }, project:run("run a?b/flow.lua"):json())
    assert.same({ 1, 2 }, project:run({ "flow.lua", cwd = "a?b" }):json())
    assert.same({ 1, 2 }, project:run("./link"):json())
  end)

  it("has cjson", function()
    assert.equal("[true]", t.project():eval "return require('cjson').encode { true }")
  end)

  it("sees the injected clock", function()
    local project = t.project { at = "2026-06-10T12:00:00Z" }
    local seen = project:eval [[
      local start = os.time()
      ration.sleep "2d"
      local given = os.time { year = 1970, month = 1, day = 1 }
      return { os.date "!%F", (os.time() - start) // 60, os.date("!%Y", 0), given }
    ]]
    assert.same({ "2026-06-12", 2880, "1970", 43200 }, seen)
  end)

  it("logs to stderr, with warnings, tables as JSON and control characters spelled out", function()
    local run = t.project():script [[ration.log("n", 1, { a = { 2 } }, "\27[2J"); warn("low", " disk")]]
    assert.equal('n 1 {"a":[2]} \\x1b[2J\nwarning: low disk\n', run:ok().stderr)
    assert.equal("", run.stdout)
  end)

  it("is not over until its tasks are", function()
    assert.equal(
      "late\n",
      t.project():script("ration.spawn(function() ration.sleep(60); print 'late' end)"):ok().stdout
    )
  end)

  it("can catch the failure of nested maps, though several items fail at once", function()
    local source = [[return (pcall(ration.map, { 1, 2 }, function(late)
      ration.map({ 1 }, late == 2 and error or function() end)
      error "outer"
    end))]]
    assert.is_false(t.project():eval(source))
  end)

  it("keeps going when map collects errors, and says so", function()
    local run = t.project():script [[
      local results, failures = ration.map({ "a", "b", "c" }, function(item, index)
        ration.sleep(5 - index)
        return item == "b" and item or error("no " .. item, 0)
      end, { on_error = "collect" })
      return { ration.json.encode(results), failures }
    ]]
    local failures = { { index = 1, item = "a", error = "no a" }, { index = 3, item = "c", error = "no c" } }
    assert.same({ '[null,"b",null]', failures }, run:json())
    assert.equal("warning: 2 of 3 items failed; the first: no a\n", run.stderr)
  end)
end)

describe("a failure", function()
  local function failure(source)
    local run = t.project():script(source):exits(1)
    assert.equal("", run.stdout)
    return run.stderr
  end

  it("shows the script's frames, across tasks, and none of the library's", function()
    local expected = "ration: script1.lua:2: attempt to index a nil value (local 'row')\n"
      .. "  at script1.lua:2 in price\n  at script1.lua:5\n  at script1.lua:4\n"
    local source = [[local function price(row)
        return row.price
      end
      return ration.map({ 1, 2 }, function()
        return (price(nil))
      end)]]
    assert.equal(expected .. "To continue: ration resume 1\n", failure(source))
  end)

  it("names the line of a syntax error, a mistyped name and a bad argument", function()
    t.assert_contains("script1.lua:2:", failure "\nx = = 1")
    t.assert_contains(
      "script1.lua:2: ration has no `slep`; did you mean `sleep`?",
      failure "\nration.slep(1)"
    )
    t.assert_contains("script1.lua:2: ration.map takes a list, not nil", failure "\nreturn ration.map()")
  end)

  it("shows any value that is raised", function()
    t.assert_contains('{"reason":"late"}', failure "error { reason = 'late' }")
    t.assert_contains("ration: nil", failure "error()")
    t.assert_contains("cannot be shown", failure "error(setmetatable({}, { __tostring = error }))")
    t.assert_contains("stack overflow", failure "local function f() return 1 + f() end f()")
  end)

  it("of a task that nobody waited for fails the run", function()
    t.assert_contains("lost", failure "ration.spawn(function() ration.sleep(5); error 'lost' end); return 1")
  end)

  it("cancels the tasks that are left", function()
    t.assert_contains(
      "first",
      failure "ration.spawn(function() ration.sleep(5); print 'late' end); error 'first'"
    )
  end)

  it("is what a deadlock becomes", function()
    local source = [[local a, b
      a = ration.spawn(function() b:wait() end)
      b = ration.spawn(function() a:wait() end)
      a:wait()]]
    t.assert_contains("script1.lua:4: deadlock", failure(source))
  end)

  it("names the part of a result that cannot be shown", function()
    t.assert_contains("compute", failure "return { compute = print }")
  end)
end)

describe("ration.params", function()
  local function with(source, ...)
    local arguments = {}
    for _, pair in ipairs { ... } do
      table.insert(arguments, "--param=" .. pair)
    end
    return t.project():script(source, arguments)
  end

  it("converts only what JSON would, unless it is declared", function()
    local source =
      "local all = {} for name, value in pairs(ration.params) do all[name] = value end return all"
    local run = with(source, "a=ON", "b=TRUE", "c=0000320193", "d=5", "e=false", "f=x=1,é", "g=null", "h=")
    assert.same(
      { a = "ON", b = "TRUE", c = "0000320193", d = 5, e = false, f = "x=1,é", h = "" },
      run:json()
    )
    assert.equal("", run.stderr)
  end)

  it("warns of one that the script never read", function()
    local run = with("return ration.params.years or 5", "yeras=9")
    assert.equal(5, run:json())
    t.assert_contains("never read --param yeras", run.stderr)
  end)

  local DECLARED = [[return ration.params {
    tickers = { "AAPL" }, windows = { 20 }, years = 5, code = "x", fresh = false,
    count = { type = "integer" }, form = { default = "10-K", choices = { "10-K", "10-Q" } },
  }]]

  it("gives defaults", function()
    local defaults =
      { tickers = { "AAPL" }, windows = { 20 }, years = 5, code = "x", fresh = false, form = "10-K" }
    assert.same(defaults, with(DECLARED):json())
  end)

  it("reads each as its declared type", function()
    local run =
      with(DECLARED, "tickers= ON, NA ,TRUE,0700,7203,", "windows=5,50", "code=1e5", "fresh=Yes", "count=007")
    t.assert_fields({
      tickers = { "ON", "NA", "TRUE", "0700", "7203" },
      windows = { 5, 50 },
      code = "1e5",
      fresh = true,
      count = 7,
    }, run:json())
  end)

  for pair, message in pairs {
    ["tikers=A"] = "no parameter `tikers`; did you mean `tickers`?",
    ["years=five"] = "--param years takes a number, not `five`",
    ["count=1.5"] = "takes a whole number",
    ["count=99999999999999999999"] = "takes a whole number",
    ["fresh=maybe"] = "takes true or false",
    ["form=10K"] = "did you mean `10-K`?",
    ["years"] = "expected NAME=VALUE",
  } do
    it("refuses " .. pair, function()
      t.assert_contains(message, with(DECLARED, pair):exits(2).stderr)
    end)
  end

  it("refuses one that is missing, given twice or read without being declared", function()
    local source = "return ration.params { cik = { required = true, help = 'the company' } }"
    t.assert_contains("needs --param cik=VALUE: the company", with(source):exits(2).stderr)
    t.assert_contains("given twice", with(source, "cik=1", "cik=2"):exits(2).stderr)
    t.assert_contains("did you mean `cik`", with(source .. ".cick", "cik=1"):exits(1).stderr)
  end)
end)
