local t = require "support"

local ACME = [[
providers:
  acme:
    url: http://127.0.0.1:1/${TENANT:-v1}
    auth: {bearer: "${ACME_KEY}"}
    defaults: {token: "${ACME_KEY:-none}"}
    limits:
      day: {max: 300, per: day, zone: America/New_York}
      bank: {credits: 100, only: [backtest]}
    operations:
      quote: {get: "/quote/{symbol}"}
      backtest: {post: /backtest, cost: {bank: 10}}
]]

describe("ration check", function()
  it("passes with no file, noting what an unused built-in lacks", function()
    t.assert_contains("edgar needs EDGAR_USER_AGENT", t.project():run("check"):ok().stdout)
  end)

  it("fails for an unset variable of a provider in the file", function()
    local project = t.project { config = ACME }
    local run = project:run "check"
    assert.equal(2, run.status)
    t.assert_contains("ration.yaml:4: the environment variable ACME_KEY is not set", run.stderr)
    t.assert_contains("read ration.yaml", project:run({ "check", env = { ACME_KEY = "k" } }):ok().stdout)
  end)

  it("lists every problem once, and no secret", function()
    local project = t.project { files = { ["bad.lua"] = "\nlocal = 1", ["good.lua"] = "os.exit(9)" } }
    project:config [[
      providers:
        acme:
          url: http://127.0.0.1:1
          auth: {bearer: a, hunter2}
          timout: 5s
          limits:
            day: {max: lots, per: day}
        other: {url: "http://127.0.0.1:2", ca_file: absent.pem}
    ]]
    local run = project:run "check bad.lua good.lua"
    assert.equal(2, run.status)
    t.assert_contains("ration.yaml:4: unknown key in `auth`", run.stderr)
    t.assert_contains(
      "ration.yaml:5: unknown key `timout` in a provider; did you mean `timeout`?",
      run.stderr
    )
    t.assert_contains("ration.yaml:7: `max` must be a whole number", run.stderr)
    t.assert_contains("ration.yaml:8: `ca_file`", run.stderr)
    t.assert_contains("bad.lua:2:", run.stderr)
    t.assert_contains("5 problems", run.stderr)
    t.assert_lacks("hunter2", run.stdout .. run.stderr)
  end)

  it("refuses a variable or an argument that is written as other tools write it", function()
    local project = t.project {
      config = "providers: {acme: {url: 'http://127.0.0.1:2', auth: {bearer: $KEY}, operations: {q: {get: '/q/:id'}}}}",
    }
    local stderr = project:run("check"):exits(2).stderr
    t.assert_contains('ration.yaml:1: write a variable in `bearer` as "${NAME}"', stderr)
    t.assert_contains("ration.yaml:1: `get` takes an argument as {name}, not :name", stderr)
  end)

  it("says what a new origin does not inherit", function()
    local project = t.project { config = "providers: {acme: {url: 'http://127.0.0.1:2'}}" }
    project:user_config(ACME)
    t.assert_contains("does not inherit: auth, token", project:run("check"):ok().stdout)
  end)

  it("prefers --config to RATION_CONFIG to ./ration.yaml, and looks in no parent folder", function()
    local project = t.project { config = "a: 1", files = { ["b.yaml"] = "b: 1", ["in/c.yaml"] = "c: 1" } }
    local env = { RATION_CONFIG = "b.yaml" }
    t.assert_contains("`a`", project:run("check").stderr)
    t.assert_contains("`b`", project:run({ "check", env = env }).stderr)
    t.assert_contains("`c`", project:run({ "check", "--config", "in/c.yaml", env = env }).stderr)
    t.assert_contains("no.yaml: cannot be read", project:run("check --config no.yaml").stderr)
    project:run({ "check", cwd = "in" }):ok()
  end)

  it("does not pass over a ration.yml", function()
    local run = t.project({ files = { ["ration.yml"] = ACME } }):run "check"
    assert.equal(2, run.status)
    t.assert_contains("rename this file to ration.yaml", run.stderr)
  end)
end)

describe("ration providers", function()
  it("describes limits, arguments and costs without a key", function()
    local project = t.project { config = ACME }
    local text = project:run("providers acme"):ok().stdout
    t.assert_contains("day: 300 calls per day (America/New_York)", text)
    t.assert_contains("quote { symbol, token? }", text)
    t.assert_contains("POST /backtest; costs 1 of day, 10 of bank; never sent twice", text)
    assert.same({ day = 1, bank = 10 }, project:run("providers acme --json"):json().operations[2].cost)
  end)

  it("shows no variable's value", function()
    local project = t.project { config = ACME, env = { ACME_KEY = "hunter2", TENANT = "hunter2" } }
    for _, command in ipairs { "providers", "providers --json", "providers acme", "providers acme --json" } do
      t.assert_lacks("hunter2", project:run(command):ok().stdout)
    end
  end)

  it("lists a provider whose URL is unset, and leaves out one that is removed", function()
    local project = t.project { config = "providers: {aaa: {url: '${AAA_URL}'}, edgar: null}" }
    local providers = project:run("providers --json"):json()
    t.assert_contains("AAA_URL", providers[1].problem)
    t.assert_lacks("edgar", table.concat(t.pluck(providers, "name"), " "))
  end)

  it("suggests the nearest name", function()
    local run = t.project():run "providers edgr"
    assert.equal(2, run.status)
    t.assert_contains("did you mean `edgar`?", run.stderr)
  end)
end)

describe("ration init", function()
  it("writes a project that passes the check, also with its example switched on", function()
    local project = t.project { env = { ACME_KEY = "k" } }
    project:run("init new/study"):ok()
    project:run({ "check", "workflow.lua", cwd = "new/study" }):ok()
    project:write("ration.yaml", (project:read("new/study/ration.yaml"):gsub("\n  # ([a ])", "\n  %1")))
    assert.equal("quote", project:run("providers acme --json"):json().operations[1].name)
  end)

  it("writes a workflow that runs in the sandbox", function()
    local project = t.project()
    project:run("init"):ok()
    local rows = project:run("run workflow.lua --sandbox"):json()
    assert.same({ "AAPL", "MSFT", "NVDA" }, t.pluck(rows, "ticker"))
    assert.matches("^%d+%-%d+%-%d+$", rows[1].filed)
  end)

  it("overwrites nothing", function()
    local project = t.project { config = "# mine" }
    t.assert_contains("kept     ration.yaml", project:run("init"):ok().stdout)
    assert.equal("# mine", project:read "ration.yaml")
  end)
end)

describe("an unset variable outside a provider", function()
  for _, yaml in ipairs { 'project: "${NAME}"', 'keep: {runs: "${NAME}"}' } do
    it("is an error at once in " .. yaml, function()
      local run = t.project({ config = yaml }):script("return 1"):exits(2)
      t.assert_contains("ration.yaml:1: the environment variable NAME is not set", run.stderr)
    end)
  end
end)
