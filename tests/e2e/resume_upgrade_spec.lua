-- A build with store format 2 and export format 1 made the fixtures. Its job parked after two of four orders, which
-- is the state of store.db and orders.csv. It was then resumed to its end and exported.
local files = require "support.files"
local postgres = require "support.postgres"
local t = require "support"

local FIXTURES = t.root .. "/tests/fixtures/parked-2/"

local function open_parked_project()
  local project = t.project { at = "2027-01-12T00:00:00Z" }
  local server = project:serve "{}"
  project.env.ACME_URL = server.url
  for _, name in ipairs { "ration.yaml", "orders.lua", "orders.csv", "store.db.gz" } do
    files.write(project:path(name), files.read(FIXTURES .. name))
  end
  project:run({ "check", shell = "gunzip store.db.gz" }):ok()
  if postgres.url then
    project:run({ "store", "copy", "store.db", project.env.RATION_STORE }):ok()
  else
    project.env.RATION_STORE = project:path "store.db"
  end
  return project, server
end

describe("a run that store format 2 left parked", function()
  it("goes on with its clock readings and random numbers, and repeats no order or row", function()
    local project, server = open_parked_project()
    project:run("schedule --once"):ok()
    assert.equal("done", project:run("show 1 --json"):json().state)
    assert.same({ "/order", "/quote", "/order" }, t.pluck(server.requests, "path"))
    assert.same({ id = 3, at = 1799545005, size = 397 }, server.requests[1].json)
    local last = server.requests[3].json
    local added = ("3,1799545005,397\n4,%d,611\n"):format(last.at)
    assert.equal(files.read(FIXTURES .. "orders.csv") .. added, project:read "orders.csv")
    assert.equal(4, project:eval "return ration.state.count")
  end)

  it("sends no order whose arguments an edit has changed", function()
    local project, server = open_parked_project()
    project:write("orders.lua", (project:read("orders.lua"):gsub("1000", "999999")))
    project:run("schedule --once"):ok()
    assert.equal("resume_diverged", project:run("show 1 --json"):json().error.code)
    assert.equal(0, server:count())
  end)
end)

it("the export of a resumed run in format 1 replays byte for byte", function()
  local replay = t.project():run { "replay", FIXTURES .. "export.jsonl" }
  assert.equal(files.read(FIXTURES .. "result.json"), replay:ok().stdout)
end)
