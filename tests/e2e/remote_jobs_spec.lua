-- A provider's job that outlasts its request keeps its place, and its claim to a refund.
local mcp = require "support.mcp"
local t = require "support"

local JOB = "start: submit, id: job.id, poll: status, argument: id, state: job.state, "
  .. "done: finished, failed: [failed], at_most: 1h"

local function settings(job, only)
  return ([[
    limits:
      credits: {credits: 100, only: [submit]}
      conveyor: {concurrent: 1, only: [%s]}
      requests: {concurrent: 1}
    remote_jobs: {idea: {%s}}
    operations:
      submit: {post: /jobs, cost: {credits: 10}, refund: failure}
      status: {get: "/jobs/{id}", cost: 0}
  ]]):format(only or "submit", job or JOB)
end

local function job(id, state)
  return { json = { job = { id = id, state = state } } }
end

local function assert_left(project, credits, places)
  local quota = project:quota()
  assert.same({ credits, places }, { quota.credits.left, quota.conveyor.left })
end

describe("a remote job", function()
  it("keeps the next one waiting for as long as it is polled", function()
    local started, polls = 0, 0
    local project, server = t.acme(settings(), function(request)
      if request.method == "POST" then
        started, polls = started + 1, 0
        return job(started)
      end
      polls = polls + 1
      return job(nil, polls == 4 and "FINISHED" or "running")
    end)
    project:eval [[
      ration.map({ 1, 2 }, function(n)
        local id = acme.submit({ n = n }).job.id
        repeat ration.sleep(100) until acme.status({ id = id }).job.state == "FINISHED"
      end)
    ]]
    assert.equal(
      "/jobs" .. (" /jobs/1"):rep(4) .. " /jobs" .. (" /jobs/2"):rep(4),
      table.concat(t.pluck(server.requests, "path"), " ")
    )
    t.assert_waited(0, server:gaps()[5])
    assert_left(project, 80, 1)
  end)

  it("is refunded once, by whichever process finds that it failed", function()
    local project = t.acme(
      settings(),
      { ["/jobs"] = job "a", ["/jobs/a"] = job("a", "failed"), ["/jobs/b"] = job("b", "failed") }
    )
    project:eval "acme.submit {}; acme.status { id = 'b' }"
    assert_left(project, 90, 0)
    project:eval "acme.status { id = 'a' }; acme.status { id = 'a' }"
    assert_left(project, 100, 1)
  end)

  it("gives up its place at its bound, and can still be refunded", function()
    local project, server = t.acme(settings(), { job "a", job "b", job("a", "failed") })
    local raised = project:error_of "acme.submit { n = 1 }; acme.submit { n = 2 }"
    t.assert_fields({ code = "rate_limited", limit = "conveyor" }, raised)
    t.assert_contains("job a holds", raised.message)
    t.assert_between(3400, 3480, raised.retry_after)
    project.clock:skip(3420)
    project:eval "acme.submit { n = 2 }; acme.status { id = 'a' }"
    t.assert_waited(3600, server:gaps()[1])
    assert_left(project, 90, 0)
  end)

  it("is not refunded on top of a balance that was set meanwhile", function()
    local project = t.acme(settings(), { job "a", job("a", "failed") })
    project:eval "acme.submit {}"
    project:run("quota set acme credits --left 50"):ok()
    project:eval "acme.status { id = 'a' }"
    assert_left(project, 50, 1)
  end)

  it("may be running after kill -9, until the user says that it is not", function()
    local project, server = t.acme(settings(), { { hang = true }, job "b" })
    local run = project:start_script "acme.submit { n = 1 }"
    server:wait_for(1)
    run:kill()
    t.assert_contains(
      "`ration quota set acme conveyor --left 1`",
      project:error_of("acme.submit { n = 2 }").message
    )
    assert.equal(1, server:count())
    project:run("quota set acme conveyor --left 1"):ok()
    project:eval "acme.submit { n = 2 }"
    assert_left(project, 80, 0)
  end)

  for name, case in pairs {
    ["is refused"] = { { status = 400 }, 100, 1 },
    ["says that it has failed"] = { job("a", "failed"), 100, 1 },
    ["says that it is done"] = { job("a", "finished"), 90, 1 },
    ["names no job"] = { "{}", 90, 0 },
    ["is lost at a gateway"] = { { status = 504 }, 90, 0 },
  } do
    it("is accounted for when its start " .. name, function()
      local project = t.acme(settings(), case[1])
      project:eval "pcall(acme.submit, {})"
      assert_left(project, case[2], case[3])
    end)
  end

  it("can be started and polled by MCP tools", function()
    local function tool(state)
      return {
        arguments = { id = "string" },
        run = function()
          return job("a", state).json
        end,
      }
    end
    local project = mcp.acme(
      (settings():gsub("post: /jobs, ", ""):gsub('get: "/jobs/{id}", ', "")),
      { tools = { submit = tool "queued", status = tool "failed" } }
    )
    project:eval "acme.submit {}"
    assert_left(project, 90, 0)
    project:eval "acme.status { id = 'a' }"
    assert_left(project, 100, 1)
  end)

  it("is not ended by a poll that itself fails", function()
    local project = t.acme(settings(), { job "a", { status = 403, json = job("a", "failed").json } })
    project:error_of "acme.submit {}; acme.status { id = 'a' }"
    assert_left(project, 90, 0)
  end)

  for named, yaml in pairs {
    at_most = settings((JOB:gsub(", at_most: 1h", ""))),
    statsu = settings((JOB:gsub("poll: status", "poll: statsu"))),
    ["both `done` and `failed`"] = settings((JOB:gsub("finished", "failed"))),
    ["a poll would wait"] = settings(JOB, "submit, status"),
  } do
    it("is checked: " .. named, function()
      t.assert_contains(named, t.acme(yaml):run("quota acme"):exits(2).stderr)
    end)
  end
end)
