-- A team's store of format 1 opens whole, on either driver.
--
-- A build with that format made the fixtures from the project beside them. The member made three calls. The team
-- started a remote job and ran `early`, which made one call and parked at a pause. Then the member's store was
-- copied to it.
local Process = require "support.process"
local files = require "support.files"
local postgres = require "support.postgres"
local t = require "support"

local FIXTURES = t.root .. "/tests/fixtures/team-1/"

local function unpacked(project, name)
  local packed = FIXTURES .. (postgres.url and "postgres/" or "sqlite/") .. name .. ".gz"
  Process.start({ "sh", "-c", 'gunzip <"$0" >"$1"', packed, project:path(name) }, {}):ok()
  return name
end

local function open()
  local project = t.project { at = "2027-02-01T12:10:00Z" }
  for _, name in ipairs { "ration.yaml", "job.lua" } do
    project:write(name, files.read(FIXTURES .. name))
  end
  if postgres.url then
    local store = project.env.RATION_STORE
    local dump = project:read(unpacked(project, "team.sql"))
    postgres.sql(store, (dump:gsub("fixture", store:match "=(.*)")))
  else
    project.env.RATION_STORE = project:path(unpacked(project, "team.db"))
  end
  return project, project.env.RATION_STORE
end

local function used(project, store)
  project.env.RATION_STORE = store
  local quota = project:quota()
  return { quota.day.used, quota.week.used, quota.credits.used }
end

describe("a team's store of format 1", function()
  it("keeps every kind of limit, its reserve, pause, cache, state and runs", function()
    local project, team = open()
    assert.same({ 5, 5, 5 }, used(project, team))
    local quota = project:quota()
    assert.same(
      { 4, 95, 0, 7 },
      { quota.names.used, quota.credits.left, quota.conveyor.left, quota.day.reserved }
    )
    t.assert_contains("2027-02-01T12:30:0", project:quota("busy").day.paused_until)
    assert.same({ "done", "parked", "done" }, t.pluck(project:run("runs --all --json"):json(), "state"))
    project:run("gc"):ok()
    assert.equal(3, #project:run("show 3 --json"):json().calls)
    project:run("replay 3"):ok()
    local script = "return { ration.state.n, ration.api('acme').quote { n = 2 }.n }"
    assert.same({ 3, "2" }, project:eval(script, "--offline"))
  end)

  it("has its parked job finished, and no due time run again", function()
    local project, team = open()
    project:write("go", "")
    project.clock:skip_to "2027-02-01T12:40:00Z"
    project:run("schedule --once"):ok()
    local runs = project:run("runs --all --json"):json()
    assert.same({ 3, "early", "done", 2 }, { #runs, runs[2].job, runs[2].state, runs[2].sittings })
    assert.same({ 5, 5, 5 }, used(project, team))
  end)
end)
