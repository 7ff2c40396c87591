-- What store format 2 encrypted still opens. A build with that format ran parked.lua until it parked before its last
-- call, and exported the run after a resume. The run's folder was then changed to ".".
local files = require "support.files"
local t = require "support"

local FIXTURES = t.root .. "/tests/fixtures/secrets-2/"
local ORDER = '{"account":"a1b2c3d4e5f6g7h8i9","password":"open-sesame","region":"eu-west-1"}'
local QUOTE_URL = "http://acme.invalid/quote?symbol=KO"
local RESULT = { 20, "z9y8x7w6v5u4t3s2r1", QUOTE_URL, 200, ORDER, { 1, 2 }, '{"last":true}' }

-- The fixture's URLs are part of its keys, so the server is reached as a proxy.
local function open_fixture()
  local project = t.project {
    env = {
      ACME_LOGIN = "hunter22",
      BOT_TOKEN = "12:b0t4b0t4b0t4",
      ACCOUNT = "a1b2c3d4e5f6g7h8i9",
      REGION = "eu-west-1",
      RATION_STORE = false,
    },
  }
  local server = project:serve(function(request)
    return { json = { body = request.body } }
  end)
  project.env.http_proxy = server.url
  project.clock:skip(3600)
  for _, name in ipairs { "ration.yaml", "parked.lua" } do
    project:write(name, files.read(FIXTURES .. name))
  end
  files.write(project.home .. "/state/ration/seal.key", files.read(FIXTURES .. "seal.key"))
  files.write(project.store .. ".gz", files.read(FIXTURES .. "store.db.gz"))
  project:run({ "check", shell = 'gunzip "$XDG_STATE_HOME/ration/ration.db.gz"' }):ok()
  return project, server
end

describe("a store of format 2 with secrets", function()
  it("resumes its parked run, and repeats no call", function()
    local project, server = open_fixture()
    assert.same(RESULT, project:run("resume 1"):json())
    assert.same({ '{"last":true}' }, t.pluck(server.requests, "body"))
    assert.equal(20, project:run("replay 1"):json()[1])
    project:run("export 1 run.jsonl --include-env REGION"):ok()
    assert.same({ 1, 2 }, t.project():run({ "replay", project:path "run.jsonl" }):json()[6])
  end)

  it("serves a response that it cached under a password", function()
    local project, server = open_fixture()
    assert.equal(QUOTE_URL, project:run("call acme quote symbol=KO"):json().target)
    assert.equal(0, server:count())
  end)
end)

it("replays an export of format 1 with secrets", function()
  local order = '{"account":"[redacted]","password":"[redacted]","region":"eu-west-1"}'
  assert.same(
    { 10, RESULT[2], QUOTE_URL, 200, order, { 1, 2 }, RESULT[7] },
    t.project():run({ "replay", FIXTURES .. "export.jsonl" }):json()
  )
end)
