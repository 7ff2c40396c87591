-- The scheduler as a process, and its children.
local jobs = require "support.jobs"
local kills = require "support.kills"
local t = require "support"
local uv = require "luv"

local DUE = "cron: 0 12 * * *"

-- Leaves a child in a session of its own.
local STRAY =
  [[os.execute "setsid sh -c 'echo $$ > stray; exec sleep 100' & while [ ! -s stray ]; do sleep 0.01; done"]]

local function hang_first(request)
  return request.number == 1 and { hang = true } or { json = {} }
end

local function await_request(server, number)
  return t.wait_for(function()
    return server.requests[number]
  end)
end

describe("a job's process", function()
  it("may hang, crash or eat memory without harm to another, and leaves no child", function()
    local project, server = jobs.project(([[
      spin: {script: spin.lua, DUE, timeout: 300ms}
      stuck: {script: stuck.lua, DUE, timeout: 300ms}
      crash: {script: crash.lua, DUE}
      hog: {script: hog.lua, DUE, memory: 50MB}
      gone: {script: gone.lua, DUE}
      fine: {script: fine.lua, DUE}]]):gsub("DUE", DUE) .. "", {
      env = { ASAN_OPTIONS = "allocator_may_return_null=1" },
      scripts = {
        ["spin.lua"] = "while true do pcall(function() while true do end end) end",
        ["stuck.lua"] = "os.execute 'echo $$ > stuck; exec sleep 100'",
        ["crash.lua"] = "os.execute 'kill -USR1 $PPID'",
        ["hog.lua"] = "return #('x'):rep(200 << 20)",
        ["fine.lua"] = STRAY .. " report()",
      },
    })
    project:run("schedule --once"):ok()
    local last = {}
    for _, job in ipairs(project:run("jobs --json"):json()) do
      last[job.name] = job.last
      assert.equal(job.name == "fine" and "done" or "failed", job.last.state, job.name)
    end
    assert.equal(1, #server.requests)
    assert.equal("timeout", last.spin.error.code)
    assert.equal("timeout", last.stuck.error.code)
    t.assert_contains("User defined signal 1", last.crash.error.message)
    t.assert_contains("memory", last.hog.error.message)
    t.assert_contains("gone.lua", last.gone.error.message)
    assert.is_false(jobs.is_alive(project:read "stray"))
    assert.is_false(jobs.is_alive(project:read "stuck" or 0))
  end)

  it("has its log kept, within bounds and without secrets", function()
    local project = jobs.project("a: {script: a.lua, " .. DUE .. "}", {
      env = { ACME_API_KEY = "s3cr3t-value" },
      scripts = {
        ["a.lua"] = [[
          os.execute "echo key $ACME_API_KEY"
          io.stderr:write("\27[2J", ("é"):rep(50000), "\n")
          for i = 1, 30000 do io.write("line ", i, "\n") end
          io.write "the end"]],
      },
    })
    project:run("schedule --once"):ok()
    local log = project:run("jobs log a"):ok().stdout
    t.assert_between(60000, 65536, #log)
    assert.truthy(utf8.len(log))
    for _, part in ipairs {
      "key [redacted]\n",
      "\\x1b[2J",
      "é...\nline 1\n",
      "\n[lines left out]\nline",
      "the end",
    } do
      t.assert_contains(part, log)
    end
  end)

  it("runs beside others up to the stated number", function()
    local project, server = jobs.project(("a: &a {script: job.lua, %s}\nb: *a\nc: *a"):format(DUE), {
      top = "scheduler: {concurrency: 2}",
      handler = function(request)
        return request.number <= 2 and { hang = true } or { json = {} }
      end,
    })
    local scheduler = project:start "schedule --once"
    await_request(server, 2)
    assert.equal("queued", project:run("jobs --json"):json()[3].last.state)
    t.assert_contains("running already", project:run("jobs run a"):exits(2).stderr)
    server.requests[1]:answer { json = {} }
    await_request(server, 3)
    server.requests[2]:answer { json = {} }
    scheduler:ok()
  end)

  it("is resumed when it is killed, but not for ever", function()
    local project, server = jobs.project("a: {script: a.lua, " .. DUE .. "}", {
      scripts = { ["a.lua"] = "report() os.execute 'kill -9 $PPID'" },
    })
    project:run("schedule --once"):ok()
    t.assert_fields({ state = "failed", sittings = 4 }, jobs.history(project, "a")[1])
    assert.equal(1, #server.requests)
  end)
end)

describe("the scheduler's process", function()
  local function start_two_steps(source)
    local project, server = jobs.project("a: {script: a.lua, " .. DUE .. "}", {
      scripts = { ["a.lua"] = (source or "") .. " report 'one' report 'two'" },
      handler = hang_first,
    })
    local scheduler = project:start "schedule --once"
    return project, server, scheduler, await_request(server, 1)
  end

  it("drains on SIGTERM", function()
    local project, _, scheduler, request = start_two_steps()
    scheduler:signal("sigterm"):wait_for "stopping"
    request:answer { json = {} }
    scheduler:ok()
    t.assert_fields({ state = "done", sittings = 1 }, jobs.history(project, "a")[1])
  end)

  it("interrupts on a second signal, and resumes at the next start", function()
    local project, _, scheduler =
      start_two_steps "os.execute 'test -e started || { touch started; echo $PPID > worker; }'"
    scheduler:signal("sigterm"):wait_for "stopping"
    scheduler:signal "sigint"
    uv.kill(tonumber(project:read "worker"), "sigterm")
    t.assert_contains("run 1 was interrupted", scheduler:ok().stderr)
    project:run("schedule --once"):ok()
    t.assert_fields({ state = "done", sittings = 2 }, jobs.history(project, "a")[1])
  end)

  it("when killed leaves its run to an idle scheduler, and no child behind", function()
    local project, server, scheduler, request = start_two_steps(STRAY)
    local stray = project:read "stray"
    local other = project:start "schedule --until 2026-06-10T13:00:00Z"
    other:wait_for "scheduling"
    scheduler:kill()
    t.sleep(0.1)
    request:answer { json = {} }
    other:ok()
    assert.is_false(jobs.is_alive(stray))
    assert.same({ "one", "two" }, jobs.seen(server, "step"))
    assert.same({ "done" }, t.pluck(jobs.history(project, "a"), "state"))
  end)

  it("loses and doubles no due time through random kills", function()
    kills(10, 1)
  end)

  it("reloads an edit, and runs the old schedule through a broken one", function()
    local project, server = jobs.project("a: {script: job.lua, cron: 0 0 29 2 */7}", { real_clock = true })
    local scheduler = project:start "schedule"
    scheduler:wait_for "scheduling 1 job"
    jobs.configure(project, "b: {script: job.lua, params: {job: b}, every: 1s}")
    scheduler:wait_for "reloaded 1 job"
    project:write("new.yaml", "jobs:\n  b: [")
    assert(os.rename(project:path "new.yaml", project:path "ration.yaml"))
    scheduler:wait_for "keeping the old schedule: ration.yaml:%d"
    local since = project.clock:now()
    t.wait_for(function()
      local request = server.requests[#server.requests]
      return request and t.time(request.query.due) > since
    end)
    t.assert_lacks("failed", scheduler:signal("sigterm"):ok().stderr)
  end)

  it("notices on waking that times have passed", function()
    local project, server = jobs.project(
      "a: {script: a.lua, cron: 1 12 * * *}\nb: {script: job.lua, params: {job: b}, cron: 0 13 * * *}",
      {
        scripts = { ["a.lua"] = "os.execute 'touch asleep; while [ -e asleep ]; do sleep 0.02; done'" },
      }
    )
    local scheduler = project:start "schedule --until 2026-06-13T09:00:00Z"
    t.wait_for(function()
      return project:read "asleep"
    end)
    project.clock:skip_to "2026-06-13T08:00:00Z"
    project:write("a.lua", "")
    os.remove(project:path "asleep")
    scheduler:ok()
    assert.same({ "2026-06-12T13:00:00Z" }, jobs.seen(server, "due", "b"))
  end)
end)
