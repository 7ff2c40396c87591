-- Kills schedulers at random moments while they work through due times, and checks that none is lost or doubled.
local jobs = require "support.jobs"
local t = require "support"

local YAML = [[
a: {script: a.lua, params: {job: a}, every: 1h, catch_up: all, overlap: queue}
b: {script: a.lua, params: {job: b}, every: 2h, catch_up: all, overlap: queue}
c: {script: a.lua, params: {job: c}, after: a, overlap: queue}]]

-- flock(1) holds a lock for as long as the job's child lives, so two sittings at once would be seen.
local SCRIPT = [[
report "first"
local _, _, status = os.execute(("flock -n -E 9 %s.lock sleep 0.01"):format(ration.params.job))
if status == 9 then report "doubled" end
report "second"]]

local function slowly()
  return { json = {}, delay = 0.02 }
end

return function(count, seed)
  math.randomseed(seed)
  -- A killed scheduler's run may have a call in flight when the clock skips, and must not give that up.
  local project, server =
    jobs.project(YAML, { timeout = "30d", handler = slowly, scripts = { ["a.lua"] = SCRIPT } })
  local start = t.time "2026-06-10T12:00:00Z"
  jobs.sleep_until(project, start + 60)
  local hours, killed = 0, 0
  while killed < count do
    hours = hours + 1
    project.clock:skip_to(start + hours * 3600 + 1)
    local schedulers =
      { project:start "schedule --once", hours % 3 == 0 and project:start "schedule --once" or nil }
    for _, scheduler in ipairs(schedulers) do
      t.sleep(math.random() ^ 2 * 0.15)
      killed = killed + (scheduler:kill().status == 137 and 1 or 0)
    end
  end
  project:run({ "schedule", "--once", timeout = 600 }):ok()

  local assert, sittings, runs = require "luassert", 0, 0
  for name, interval in pairs { a = 1, b = 2, c = 1 } do
    local expected, history = {}, jobs.history(project, name)
    for hour = interval, hours, interval do
      expected[#expected + 1] = t.iso(start + hour * 3600)
    end
    assert.same(expected, t.pluck(history, "scheduled_at"), "seed " .. seed)
    for _, run in ipairs(history) do
      assert.equal("done", run.state, "seed " .. seed)
      sittings, runs = sittings + run.sittings, runs + 1
    end
  end
  local calls = {}
  for _, request in ipairs(server.requests) do
    assert.not_equal("doubled", request.query.step, "seed " .. seed)
    assert.is_nil(calls[request.target], ("paid twice for %s with seed %d"):format(request.target, seed))
    calls[request.target] = true
  end
  assert.equal(2 * runs, #server.requests)
  return sittings - runs
end
