local t = require "support"

describe("the command line", function()
  it("has help for every command", function()
    local project = t.project()
    local help = project:run("--help"):ok().stdout
    local commands = 0
    for name in help:match("Commands:(.*)"):gmatch "\n  (%l+)" do
      local own = project:run({ name, "--help" }):ok().stdout
      t.assert_contains("ration " .. name, own)
      assert.equal(own, project:run({ "help", name }):ok().stdout)
      commands = commands + 1
    end
    assert.is_true(commands >= 8)
    assert.matches("^ration %d+%.%d+%.%d+\n$", project:run("--version"):ok().stdout)
  end)

  for words, message in pairs {
    ["rnu a.lua"] = "did you mean `run`?",
    ["--sandbox run"] = "options go after the command",
    ["run"] = "usage: ration run FILE",
    ["run absent.lua"] = "absent.lua",
    ["run a.lua --format xml"] = "table, json, jsonl, csv or tsv",
    ["run a.lua --wait soon"] = "--wait takes a duration",
    ["run a.lua --max-calls -1"] = "--max-calls takes a whole number",
    ["run a.lua -p a=1 -p a:=2"] = "a is given twice",
    ["run a.lua -p :=2"] = "expected NAME=VALUE",
    ["jobs --next -4"] = "--next takes a number",
    ["jobs history a --limit -1"] = "--limit takes a whole number",
    ["call acme qoute"] = "did you mean `quote`?",
    ["call acme quote AAPL"] = "expected NAME=VALUE",
    ["call acme quote a:=[1"] = "takes JSON",
    ["call acme quote --max-rows 0"] = "1 or more",
  } do
    it("refuses " .. words, function()
      t.assert_contains(message, t.acme("operations: {quote: {get: /quote}}"):run(words):exits(2).stderr)
    end)
  end

  it("takes UTF-8 in any locale", function()
    local project = t.acme("operations: {get: {get: /get}}", '{"é":1.5}', { env = { LC_ALL = "C" } })
    assert.equal(1.5, project:run("call acme get --select é"):json())
    assert.equal("Nestlé", project:eval("return ration.params.name", "-p name=Nestlé"))
  end)

  it("stops at --max-calls", function()
    local project, server = t.acme "operations: {get: {get: /get}}"
    project:script("for n = 1, 5 do acme.get { n = n } end", "--max-calls 2"):exits(75)
    assert.equal(2, server:count())
  end)
end)

describe("ration call", function()
  local OPERATIONS = [[
    operations:
      find: {post: /find}
      rows: {get: /rows, pages: {items: data, next: next, param: cursor}}
  ]]
  local PAGES =
    { '{"data":[{"z":1,"a":null}],"next":"b"}', '{"data":[ ],"next":"c"}', '{"data":[\n{"z":2.50}]}' }

  it("types its values as any free-form place does", function()
    local project, server = t.acme(OPERATIONS)
    project:run([[call acme find n=5 on=ON cik=0000320193 yes=true list:=["a",1] code:="7203"]]):ok()
    assert.same(
      { n = 5, on = "ON", cik = "0000320193", yes = true, list = { "a", 1 }, code = "7203" },
      server.requests[1].json
    )
  end)

  it("prints the reply as it came, and says when more follows", function()
    local run = t.acme(OPERATIONS, PAGES):run "call acme rows"
    assert.equal(PAGES[1] .. "\n", run:ok().stdout)
    t.assert_contains("--all", run.stderr)
  end)

  it("follows every page with --all", function()
    assert.equal(
      "z,a\n1,\n2.50,\n",
      t.acme(OPERATIONS, PAGES):run("call acme rows --all --format csv"):ok().stdout
    )
    assert.same(
      { { z = 1 } },
      t.acme(OPERATIONS, PAGES):run("call acme rows --all --fields z --max-rows 1"):json()
    )
  end)

  it("prints no rows if a page fails", function()
    local run = t.acme(OPERATIONS, { PAGES[1], { status = 404 } }):run "call acme rows --all"
    assert.equal("", run:exits(1).stdout)
    t.assert_contains("not_found", run.stderr)
  end)
end)

describe("progress", function()
  local SETTINGS = "limits: {minute: {max: 1, within: 41s}}\noperations: {get: {get: /get}}"
  local SOURCE = "acme.get { n = 1 }; acme.get { n = 2 }; return 'done'"

  it("shows each wait on a terminal, and is gone before the result", function()
    local screen = t.acme(SETTINGS):script(SOURCE, { terminal = true }):ok().stdout
    assert.matches("acme: minute limit, resumes in 4%d s", screen)
    assert.matches("\r\27%[Kdone\r\n2 sent[^\n]*\n$", screen)
  end)

  it("is absent from a pipe", function()
    assert.equal("", t.acme(SETTINGS):script(SOURCE):ok().stderr)
  end)

  it("counts down in real time", function()
    local run = t.project({ real_clock = true }):start_script("ration.sleep(30.2)", { terminal = true })
    run:wait_for "sleeping, resumes in [23][09] s"
    run:write "\3"
    run:exits(130)
  end)
end)

describe("Ctrl-C", function()
  local SETTINGS = "operations: {get: {get: /get}}"

  it("stops a busy loop, even one that catches errors, and closes its variables", function()
    local run = t.project():start_script [[
      local _ <close> = setmetatable({}, { __close = function() io.write "closed" end })
      print "ready"
      coroutine.wrap(function() while true do end end)()
    ]]
    run:wait_for "ready"
    assert.equal("ready\nclosed", run:signal("sigint"):exits(130).stdout)
    assert.equal("ration: interrupted\nTo continue: ration resume 1\n", run.stderr)

    run = t.project():start_script "print 'ready'; while true do pcall(function() while true do end end) end"
    run:wait_for "ready"
    run:signal("sigint"):exits(130)
  end)

  it("lets a call in flight finish, and sends no more", function()
    local project, server = t.acme(SETTINGS, { hang = true })
    local source = "ration.map({ {}, {}, {} }, acme.get, { concurrency = 1, on_error = 'collect' })"
    local run = project:start_script(source, { terminal = true })
    local request = server:wait_for(1)
    run:write "\3"
    run:wait_for "stopping"
    assert.is_nil(request.hung_up)
    request:answer "1"
    run:exits(130)
    assert.equal(1, server:count())
  end)

  for _, words in ipairs { { "call", "acme", "get" }, { "run", "flow.lua" } } do
    it("hangs up the second time, in ration " .. words[1], function()
      local project, server = t.acme(SETTINGS, { hang = true })
      project:write("flow.lua", "require('ration').api('acme').get()")
      local run = project:start { terminal = true, table.unpack(words) }
      server:wait_for(1)
      run:write "\3"
      run:wait_for "stopping"
      run:write "\3"
      t.assert_contains("ration: interrupted", run:exits(130).stdout)
    end)
  end
end)
