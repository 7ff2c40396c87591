-- Confirmed secrets and candidates: what each does to logs, the store, exports and output.
local jobs = require "support.jobs"
local t = require "support"
local tablex = require "pl.tablex"

local function echo(request)
  return { json = { target = request.target, headers = request.headers, body = request.body } }
end

local function assert_not_stored(project, ...)
  local stored = project:stored() .. (project:read "run.jsonl" or "")
  for _, secret in ipairs { ... } do
    assert(not stored:find(secret, 1, true), "the store or the export holds " .. secret)
  end
end

local function export_and_assert_not_stored(project, ...)
  local process = project:run("export last run.jsonl"):ok()
  assert_not_stored(project, ...)
  return process
end

local function replay_export(project, env)
  return t.project():run { "replay", project:path "run.jsonl", env = env }
end

-- The environment of a machine that shares the project's store, but not its seal.key.
local function get_teammate_env(project, env)
  return tablex.union(env or {}, {
    RATION_STORE = project.env.RATION_STORE or project.store,
    XDG_STATE_HOME = project.home .. "/teammate",
  })
end

describe("a value that only resembles a secret", function()
  it("is written unchanged, with no warning", function()
    local project = t.acme('auth: {basic: "me:password"}\noperations: {me: {get: /me}}', function()
      return { json = { action = "password_reset" } }
    end)
    local source = [[
      local headers = { ["X-Author"] = "modern", ["X-Design"] = "brutalist-concrete" }
      ration.http { url = "$URL/issues?key=PLATFORM-1001", headers = headers }
      local settings = { webhook = "disabled-for-now" }
      ration.http { url = "$URL/settings", json = settings }
      local values = { "PLATFORM-1001", ration.params.sort_key, settings.webhook, "postmodernism",
        headers["X-Design"], acme.me({}).action }
      ration.csv.write("out.csv", ration.map(values, function(value) return { value = value } end))
      return values]]
    local expected = {
      "PLATFORM-1001",
      "revenue_2024",
      "disabled-for-now",
      "postmodernism",
      "brutalist-concrete",
      "password_reset",
    }
    local process = project:script(source, "-p sort_key=revenue_2024")
    assert.same(expected, process:json())
    assert.equal("", process.stderr)
    assert.equal("value\n" .. table.concat(expected, "\n") .. "\n", (project:read("out.csv"):gsub("\r", "")))
    assert.same(expected, project:run("replay 1"):json())
  end)

  for _, name in ipairs { "X-Keyword", "X-Key", "X-Signature" } do
    it("in the header " .. name .. " makes a new call when it changes", function()
      local project = t.project()
      local server = project:serve(echo)
      local source = [[local headers = { ["%s"] = os.getenv "WORD" }
        print(ration.http({ url = "$URL/search", headers = headers }).data.headers[%q]) error()]]
      project:script(source:format(name, name:lower()), { env = { WORD = "crude-oil" } }):exits(1)
      assert.equal("zinc-ore\n", project:run({ "resume", env = { WORD = "zinc-ore" } }).stdout)
      assert.equal("crude-oil\n", project:run({ "resume", env = { WORD = "crude-oil" } }).stdout)
      assert.equal(2, server:count())
    end)
  end

  it("shares its cache entry with a script to which it is data", function()
    local project, server = t.acme("operations: {quote: {get: /quote, cache: 1h}}", echo)
    project:eval('return acme.quote { symbol = os.getenv "SYMBOL" }', { env = { SYMBOL = "BTCUSDT" } })
    assert.equal("/quote?symbol=BTCUSDT", project:run("call acme quote symbol=BTCUSDT"):json().target)
    assert.equal(1, server:count())
  end)

  it("is not answered with another value's response in a replay of an edited script", function()
    local project = t.acme("operations: {issue: {get: /issue}}", echo)
    project:eval 'return acme.issue { key = "PLATFORM-1001" }'
    project:write("script1.lua", project:read("script1.lua"):gsub("1001", "1002"))
    t.assert_contains("not_recorded", project:run("replay 1 --current"):exits(1).stderr)
  end)
end)

describe("a confirmed secret", function()
  local SECRET = 'to"ps,ec<ret>-value'

  it("of 12 characters is masked by every writer, with a warning", function()
    local project = t.project { env = { VALUE = SECRET } }
    local process = project:script [[
      local rows = { { value = ration.secret(os.getenv "VALUE") } }
      ration.csv.write("a.csv", rows)
      ration.csv.append("b.csv", rows)
      ration.jsonl.write("c.jsonl", rows)
      ration.file.write("d.json", ration.json.encode(rows))
      ration.file.write("e.yaml", ration.yaml.encode(rows))
      ration.file.write("f.txt", rows[1].value)
      ration.file.append("g.txt", rows[1].value .. "\n")
      local writer = ration.file.writer "h.txt"
      writer:write(rows[1].value:sub(1, 9))
      writer:write(rows[1].value:sub(10))
      writer:finish()
      local page = ration.report.new "Title"
      page:table(rows)
      page:write "i.html"
      print(rows[1].value)
      return rows]]
    assert.equal('[redacted]\n[{"value":"[redacted]"}]\n', process:ok().stdout)
    for name in ("a.csv b.csv c.jsonl d.json e.yaml f.txt g.txt h.txt i.html"):gmatch "%S+" do
      t.assert_contains("[redacted]", project:read(name))
      t.assert_lacks(
        "-value",
        project:read(name):gsub("<style>.*</style>", ""):gsub("<script.*</script>", "")
      )
    end
    for name in ("a.csv b.csv c.jsonl d.json e.yaml f.txt g.txt h.txt text output result"):gmatch "%S+" do
      t.assert_contains(name .. " holds a credential", process.stderr)
    end
  end)

  it("of 11 characters is masked in logs, but not in output", function()
    local process = t.project()
      :script 'local word = ration.secret "elevenchars"; ration.log(word); return word'
    assert.same({ "elevenchars", "[redacted]\n" }, { process:json(), process.stderr })
  end)

  it("is sent unchanged in text that the script has encoded", function()
    local project = t.project()
    local server = project:serve(echo)
    project:eval [[local rows = { { value = ration.secret "twelve-characters" } }
      return ration.http({ url = "$URL/upload", body = ration.csv.encode(rows) }).status]]
    t.assert_contains("twelve-characters", server.requests[1].body)
  end)

  it("must be text", function()
    t.assert_contains("ration.secret takes text", t.project():error_of("ration.secret(nil)").message)
  end)

  it("stays out of the store if the script fails before it declares the param", function()
    local project = t.project()
    project:script("error() ration.params { code = { secret = true } }", "-p code=open-sesame"):exits(1)
    t.assert_lacks("open-sesame", project:stored())
  end)

  it("may be declared as a param, which a resume gets back", function()
    local project = t.project()
    local source =
      [[local params = ration.params { pin = { secret = true }, code = { secret = true }, city = "" }
      ration.log(params.code) assert(os.getenv "READY") return params.pin .. params.code:upper()]]
    t.assert_lacks(
      "open-sesame",
      project:script(source, "-p pin=qx7z -p code=open-sesame -p city=Oslo"):exits(1).stderr
    )
    assert.same(
      { pin = "[redacted]", code = "[redacted]", city = "Oslo" },
      project:run("show 1 --json"):json().params
    )
    export_and_assert_not_stored(project, "open-sesame", "qx7z")
    assert.equal("qx7zOPEN-SESAME", project:run({ "resume", env = { READY = "1" } }):json())
  end)

  it("as a param is not in the store before the script reveals it", function()
    local project = t.project { real_clock = true }
    local server = project:serve { { hang = true } }
    local process = project:start_script('ration.http { url = "$URL/x" }', "-p word=open-sesame")
    t.wait_for(function()
      return server:count() == 1
    end, "the request")
    assert_not_stored(project, "open-sesame")
    assert.same({ word = "open-sesame" }, project:run("show 1 --json"):json().params)
    process:kill()
  end)

  it("is named by whole words", function()
    local names =
      { "api_key", "acmeApiKey", "DB_PASSWORD_2", "nosecret", "password_hint", "mapi_key", "webhook" }
    local arguments = {}
    for _, name in ipairs(names) do
      tablex.insertvalues(arguments, { "-p", name .. "=value-of-" .. name:reverse() })
    end
    local masked = {}
    for name, value in
      pairs(
        t.project():eval(
          "local all = {} for name, value in pairs(ration.params) do all[name] = value end return all",
          arguments
        )
      )
    do
      masked[name] = value == "[redacted]" or nil
    end
    assert.same({ api_key = true, acmeApiKey = true, DB_PASSWORD_2 = true }, masked)
  end)

  for name, content in pairs {
    ["a.yaml"] = "city: Oslo\nacme:\n  api_key: plain-words-only\n  private_key: |\n    first-line\n    second-line\n",
    ["a.json"] = '{"city": "Oslo", "acme": [{"api_key": "plain-words-only", "password": "second-line"}]}',
  } do
    it("in " .. name .. " is in neither the store nor an export, which lists the file", function()
      local project = t.project { files = { [name] = content } }
      local source = "local data = ration.%s.read %q; return { data.city, #ration.json.encode(data) }"
      local result = project:eval(source:format(name:sub(3), name))
      assert.same(result, project:run("replay 1"):json())
      t.assert_contains(name, export_and_assert_not_stored(project, "plain-words-only", "second-line").stderr)
      assert.equal("Oslo", replay_export(project):json()[1])
    end)
  end

  it("in a constant is hidden though the run stops before it is used", function()
    local project = t.project()
    project
      :script([[local API_KEY = "first-constant"
      local SECRET <const> = 'second-constant' -- it's unused
      local settings = { ["X-Api-Key"] = "third-constant", password = os.getenv "UNSET" or "fourth-constant" }
      local url, key = "https://me:fifth-constant@acme.invalid", "abc"
      error("?api_key=" .. key .. "&page=" .. 1, 0)]])
      :exits(1)
    export_and_assert_not_stored(project, "-constant")
    t.assert_contains("?api_key=abc&page=1", replay_export(project):exits(1).stderr)
  end)

  it("that a response has brought is sealed once the script declares it", function()
    local project = t.project()
    project:serve { { json = { ("x"):rep(40000), "plain-session-name" } } }
    project:eval 'return #ration.secret(ration.http({ url = "$URL/x" }).data[2])'
    export_and_assert_not_stored(project, "plain-session-name")
  end)
end)

describe("a candidate", function()
  it("as a `token` argument is in neither `show`, the store nor an export", function()
    local project = t.acme("operations: {me: {get: /me}}", echo)
    assert.equal("/me?token=plain-words", project:run("call acme me token=plain-words"):json().target)
    t.assert_lacks("plain-words", project:run("show 1 --json"):ok().stdout)
    export_and_assert_not_stored(project, "plain-words")
    assert.equal("/me?token=[redacted]", replay_export(project):json().target)
  end)

  it("in an error response or a large one is not stored", function()
    local project = t.project()
    project:serve {
      { status = 400, json = { access_token = "token-in-an-error" } },
      { json = { padding = ("x"):rep(100000), refresh_token = "token-in-a-large-one" } },
    }
    local process = project:script [[ration.log(select(2, pcall(ration.http, { url = "$URL/a" })))
      return ration.http({ url = "$URL/b" }).data.refresh_token]]
    assert.equal("token-in-a-large-one", process:json())
    t.assert_lacks("token-in-an-error", process.stderr)
    export_and_assert_not_stored(project, "token-in-a")
  end)

  it("is encrypted in ration.state, and comes back unchanged", function()
    local env = { CURSOR = "page-seventeen" }
    local project = t.project { env = env, config = "project: team" }
    project:eval [[local cursor = os.getenv "CURSOR"
      ration.state[cursor] = { cursor, "[sealed:]", ration.secret "a-long-session-name" } return 1]]
    local source = [[local key, value = next(ration.state) return { key, value[1], value[2], #value[3] }]]
    local expected = { env.CURSOR, env.CURSOR, "[sealed:]", 19 }
    assert.same(expected, project:eval(source, { env = { CURSOR = false } }))
    project:run("plan script2.lua"):ok()
    export_and_assert_not_stored(project, env.CURSOR, "a-long-session-name")
    t.assert_contains("seal.key", project:script(source, { env = get_teammate_env(project) }):exits(2).stderr)
    project:eval "ration.state[next(ration.state)] = nil return 1"
    assert.equal(0, project:eval "return next(ration.state) and 1 or 0")
  end)

  it("is not stored as the id of a remote job, or as a distinct value", function()
    local project, server = t.acme(
      [[
      auth: {bearer: "${KEY}"}
      limits:
        conveyor: {concurrent: 1, only: [start]}
        accounts: {max: 1, per: day, distinct: account, only: [start]}
      remote_jobs:
        idea: {start: start, id: id, poll: status, argument: id, state: state, done: finished, at_most: 1h}
      operations:
        start: {post: /start}
        status: {get: /status}
    ]],
      function(request)
        return {
          json = { id = "job-for-plain-key", state = request.path == "/status" and "finished" or "running" },
        }
      end,
      { env = { KEY = "plain-key", ACCOUNT = "plain-account" } }
    )
    project:eval 'return acme.start({ account = os.getenv "ACCOUNT" }).state'
    assert.equal(0, project:quota().conveyor.left)
    assert_not_stored(project, "plain-key", "plain-account")
    project:eval 'return acme.status({ id = "job-for-" .. os.getenv "KEY" }).state'
    assert.equal(1, project:quota().conveyor.left)
    project:eval 'return acme.start({ account = os.getenv "ACCOUNT" }).state'
    assert.equal(3, server:count())
  end)

  it("is not in a job's stored log", function()
    local project = jobs.project("job: {script: job.lua, every: 1h}", { env = { DB_PASS = "plain-words" } })
    project:write(
      "job.lua",
      [[io.write(os.getenv "DB_PASS", "\n") print(require("ration").secret "hunter22")]]
    )
    jobs.run_until(project, "2026-06-10T13:00:01Z")
    export_and_assert_not_stored(project, "plain-words", "hunter22")
  end)
end)

describe("an environment value", function()
  local ENV =
    { DB_PASS = "hunter-two", MYSQL_PWD = "swordfish", ACME_TOKEN = "lettersonly", DEBUG = "true", N = "1" }

  local function run_with_variables()
    local project = t.project { env = ENV }
    project:serve(echo)
    local process = project:script [[
      local values = ration.map({ "DB_PASS", "MYSQL_PWD", "ACME_TOKEN", "DEBUG", "N" }, function(name)
        return os.getenv(name)
      end)
      ration.log("1 true thing:", values[1])
      values[3] = ration.http({ url = "$URL/" .. values[3] }).data.target
      return values]]
    return project, process
  end

  it("of any name is printed, masked in logs, and in neither the store nor an export", function()
    local project, process = run_with_variables()
    local expected = { "hunter-two", "swordfish", "/lettersonly", "true", "1" }
    assert.same(expected, process:json())
    assert.equal("1 true thing: [redacted]\n", process.stderr)
    export_and_assert_not_stored(project, "hunter-two", "swordfish", "lettersonly", "=true")
    assert.same(expected, project:run({ "replay", "1", env = { N = "2", DB_PASS = false } }):json())
  end)

  it("that is short hides no param or argument that equals it", function()
    local project = t.acme("operations: {issue: {get: /issue}}", echo, { env = ENV })
    local source =
      'return os.getenv "N" and acme.issue({ key = ration.params.key, n = ration.params.n }).target'
    assert.equal("/issue?key=KO&n=1", project:eval(source, "-p n=1 -p key=KO -p empty="))
    assert.same({ n = "1", key = "KO", empty = "" }, project:run("show 1 --json"):json().params)
    project:run("export 1 run.jsonl"):ok()
    assert.equal("/issue?key=KO&n=1", replay_export(project):json())
  end)

  it("in a file's path leaves each file its own copy for a replay", function()
    local project = t.project {
      env = { A = "first-name", B = "other-name" },
      files = { ["first-name"] = "1", ["other-name"] = "2" },
    }
    assert.equal(
      "12",
      project:eval 'return ration.json.read(os.getenv "A") .. ration.json.read(os.getenv "B")'
    )
    project:write("first-name", "3")
    assert.equal("12", project:run("replay 1"):json())
    export_and_assert_not_stored(project, "first-name", "other-name")
    project:run("export 1 run.jsonl --include-env A --include-env B"):ok()
    assert.equal("12", replay_export(project):json())
  end)

  it("is named by a replay that lacks it, and embedded on request", function()
    local project = run_with_variables()
    project:run("export 1 run.jsonl --include-env N --include-env ACME_TOKEN"):ok()
    local replay = replay_export(project, { DEBUG = "yes" })
    assert.same({ "[redacted]", "[redacted]", "/lettersonly", "yes", "1" }, replay:json())
    t.assert_contains("lacks the environment variable DB_PASS", replay.stderr)
    t.assert_contains("lacks the environment variable DEBUG", replay.stderr)
    t.assert_lacks("ACME_TOKEN", replay.stderr)
  end)

  it("is not embedded if it is a confirmed secret, or was never read", function()
    local project = t.project { env = { ACME_API_KEY = "lettersonly", DATABASE = "db://me:hunter22@host/a" } }
    project:eval 'return #os.getenv "ACME_API_KEY" + #os.getenv "DATABASE"'
    for name, message in pairs { ACME_API_KEY = "credential", DATABASE = "credential", HOME = "did not read" } do
      t.assert_contains(message, project:run("export 1 run.jsonl --include-env " .. name):exits(2).stderr)
      assert.is_nil(project:read "run.jsonl")
    end
  end)
end)

describe("a teammate without the seal.key", function()
  local SETTINGS =
    'auth: {bearer: "${KEY}"}\noperations: {quote: {get: /quote, cache: 1h}, order: {post: /order}}'

  it("shares the cache entries of the same key, but not those of a password", function()
    for auth, expected_count in pairs { ['bearer: "${KEY}"'] = 1, ['basic: "me:${KEY}"'] = 2 } do
      local project, server =
        t.acme(SETTINGS:gsub('bearer: "${KEY}"', auth), echo, { env = { KEY = "short-key" } })
      for _, env in ipairs { {}, get_teammate_env(project), {} } do
        assert.equal("/quote", project:run({ "call", "acme", "quote", env = env }):json().target)
      end
      assert.equal(expected_count, server:count())
    end
  end)

  it("resumes a run whose calls hold a password and a variable, and repeats none", function()
    local project, server = t.acme(SETTINGS, function(request)
      return { json = { request.body:match '"region":"(.-)"' } }
    end, { env = { KEY = "short-key", REGION = "eu-west-1" } })
    local source = [[local order = acme.order { region = os.getenv "REGION", password = "open-sesame" }
      assert(os.getenv "READY") return order]]
    project:script(source):exits(1)
    local moved = project:run { "resume", env = get_teammate_env(project, { REGION = "us-east-2" }) }
    t.assert_contains("resume_diverged", moved.stderr)
    assert.same(
      { "eu-west-1" },
      project:run({ "resume", env = get_teammate_env(project, { READY = "1" }) }):json()
    )
    assert.equal(1, server:count())
  end)
end)

it("replays calls that differ only in a credential in the order of the last resume", function()
  local project = t.project()
  project:serve(function(request)
    return { json = { request.headers.authorization:sub(-1) } }
  end)
  local source = [[local seen = ""
    for name in ration.params.order:gmatch "." do
      local headers = { Authorization = "Bearer " .. os.getenv(name) }
      seen = seen .. ration.http({ url = "$URL/me", headers = headers }).data[1]
    end
    assert(os.getenv "READY") return seen]]
  tablex.update(project.env, { a = "hush-hush-a", b = "hush-hush-b", c = "hush-hush-c" })
  project:script(source, "-p order=abc"):exits(1)
  assert.equal("cba", project:run({ "resume", "-p", "order=cba", env = { READY = "1" } }):json())
  assert.equal("cba", project:run("replay 1"):json())
  project:run("export 1 run.jsonl"):ok()
  assert.equal("cba", replay_export(project):json())
end)
