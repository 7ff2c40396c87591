-- Limits that the ledger cannot know by itself: shared ones, unknown balances, and `ration quota --sync`.
local mcp = require "support.mcp"
local t = require "support"

describe("a limit that strangers also spend", function()
  it("is shown as an upper bound", function()
    local project = t.acme [[
      limits: {own: {max: 4, per: day}, members: {max: 8, per: day, shared: true}}
      operations: {quote: {get: /quote}}
    ]]
    project:eval "acme.quote {}"
    local shown = project:run("quota acme"):ok().stdout
    assert.matches("members[^\n]*at most 7", shown)
    assert.not_matches("own[^\n]*at most", shown)
    t.assert_fields({ left = 7, at_most = true }, project:quota().members)
  end)
end)

describe("an unknown balance", function()
  local settings = [[
    limits: {credits: {credits: unknown, only: [backtest]}}
    operations:
      backtest: {post: /backtest, cost: {credits: 10}}
      develop: {post: /develop, needs: {credits: 1}}
      list: {get: /list}
  ]]

  it("stops the calls that depend on it, and names the command", function()
    local project, server = t.acme(settings)
    for _, call in ipairs { "acme.backtest {}", "acme.develop {}" } do
      local raised = project:error_of(call)
      t.assert_fields({ code = "out_of_credits", limit = "credits", charged = false }, raised)
      assert.matches("not known yet.*`ration quota set acme credits %-%-left N`", raised.message)
    end
    project:eval "acme.list {}"
    assert.equal(1, server:count())
    assert.is_nil(project:quota().credits.left)
    t.assert_contains("unknown", project:run("quota acme"):ok().stdout)
  end)

  it("is spent once it is set, and a free call needs some of it left", function()
    local project, server = t.acme(settings)
    project:run("quota set acme credits --left 20"):ok()
    project:eval "acme.develop { n = 1 }; acme.backtest { n = 1 }; acme.develop { n = 2 }"
    t.assert_fields({ max = 20, used = 10, left = 10 }, project:quota().credits)
    t.assert_contains("used up", project:error_of("acme.backtest { n = 2 }; acme.develop { n = 3 }").message)
    assert.same({ 2, 2 }, { server:count "/develop", server:count "/backtest" })
  end)

  it("can be set to nothing", function()
    local project = t.acme(settings)
    project:run("quota set acme credits --left 0"):ok()
    assert.equal(0, project:quota().credits.left)
  end)
end)

describe("ration quota --sync", function()
  local settings = [[
    limits:
      day: {max: 300, per: day, sync: {operation: usage, left: day.left}}
      month: {max: 1000, per: month, sync: {operation: usage, used: month.used, max: month.limit}}
    operations: {quote: {get: /quote}, usage: {get: /usage}}
  ]]
  local usage = { json = { day = { left = 7 }, month = { used = "40", limit = 5000 } } }

  it("corrects every limit from one call, even when they are used up and paused", function()
    local refusal = { status = 429, headers = { ["Retry-After"] = 3600 } }
    local project, server = t.acme(settings, { ["/usage"] = usage, ["/quote"] = refusal })
    project:script("acme.quote {}"):exits(75)
    project:run("quota set acme day --left 0"):ok()
    local rows = project:run("quota --sync acme --json"):json()
    t.assert_fields({ max = 300, left = 7 }, rows[1])
    t.assert_fields({ max = 5000, used = 40, left = 4960 }, rows[2])
    assert.equal(1, server:count "/usage")
  end)

  it("leaves alone a built-in provider whose optional key is not set", function()
    local project = t.project()
    local proxy = project:serve { status = 502 }
    local run = project:run { "quota", "--sync", env = { https_proxy = proxy.url } }
    t.assert_contains("no provider that is set up", run:exits(2).stderr)
    assert.equal(0, #proxy.requests)
  end)

  it("asks anew each time, with or without the provider's name", function()
    local project, server = t.acme((settings:gsub("get: /usage", "get: /usage, cost: 0, cache: 1h")), usage)
    project:user_config 'providers: {github: {url: "${NOT_SET}"}}' -- it needs no key, and would be asked too
    project:run("quota --sync"):ok()
    project:script("for n = 1, 9 do acme.quote { n = n } end"):exits(75)
    project:run("quota --sync"):ok()
    assert.same({ 7, 2, 7 }, { server:count "/quote", server:count "/usage", project:quota().day.left })
  end)

  it("takes off what is spent while it waits for the answer", function()
    local project, server = t.acme(settings, { { hang = true }, "{}" })
    local run = project:start { "quota", "--sync", "acme" }
    local request = server:wait_for(1)
    project:eval "acme.quote { n = 1 }; acme.quote { n = 2 }"
    request:answer(usage)
    run:ok()
    assert.equal(5, project:quota().day.left)
  end)

  it("does not carry one window's count into the next", function()
    local project = t.acme(settings, { skip = 20, json = usage.json }, { at = "2026-06-10T23:59:50Z" })
    t.assert_contains("sync again", project:run("quota --sync acme"):exits(1).stderr)
    assert.is_true(project:quota().day.left >= 299)
  end)

  it("obeys a refusal of its own call", function()
    local project, server = t.acme(settings, { { status = 429, headers = { ["Retry-After"] = 30 } }, usage })
    project:run("quota --sync acme"):ok()
    t.assert_waited(30, server:gaps()[1])
  end)

  it("asks an MCP tool, even when its limit is used up and paused", function()
    local function about()
      return usage.json
    end
    local function refuse()
      return mcp.failure { code = "rate_limited", retryAfterSeconds = 3600 }
    end
    local project, server = mcp.acme(
      "limits: {day: {max: 300, per: day, sync: {operation: about, left: day.left}}}",
      { tools = { about = { run = about }, quote = { run = refuse } } }
    )
    project:script("acme.quote {}"):exits(75)
    project:run("quota set acme day --left 0"):ok()
    project:run("quota --sync acme"):ok()
    assert.same({ 7, 2 }, { project:quota().day.left, #server:calls() })
  end)

  it("states an unknown balance", function()
    local project, server = t.acme(
      [[
      limits: {credits: {credits: unknown, sync: {operation: account, arguments: {of: me}, left: balance}}}
      operations: {account: {get: /account, cost: 0}}
      ]],
      { json = { balance = 12.5 } }
    )
    project:run("quota --sync acme"):ok()
    assert.same({ 12, "me" }, { project:quota().credits.left, server.requests[1].query.of })
  end)

  for named, month in pairs { usd = { usd = 1 }, ["month.limit"] = { used = 1, limit = "lots" } } do
    it("changes nothing, and says why, when a field is amiss: " .. named, function()
      local project = t.acme(settings, { json = { day = { left = 7 }, month = month } })
      local stderr = project:run("quota --sync acme"):exits(1).stderr
      t.assert_contains("cannot sync the month limit", stderr)
      t.assert_contains(named, stderr)
      assert.equal(299, project:quota().day.left)
    end)
  end

  for named, limit in pairs {
    ["has `sync`"] = "{max: 1, per: day}",
    ["one of `left` and `used`"] = "{max: 1, per: day, sync: {operation: usage}}",
    usgae = "{max: 1, per: day, sync: {operation: usgae, left: n}}",
    ["counts calls or credits"] = "{concurrent: 1, sync: {operation: usage, left: n}}",
    ["needs `max`"] = "{credits: unknown, sync: {operation: usage, used: n}}",
  } do
    it("refuses " .. limit, function()
      local project = t.acme("limits: {cap: " .. limit .. "}\noperations: {usage: {get: /usage}}")
      t.assert_contains(named, project:run("quota --sync acme"):exits(2).stderr)
    end)
  end
end)
