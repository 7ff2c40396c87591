-- A process that SIGSTOP has stopped inside a transaction. These run on the real clock.
local job_control = require "support.job_control"
local jobs = require "support.jobs"
local t = require "support"
local uv = require "luv"

local WRITE_LOCK_OFFSET = 120 -- in the -shm file

describe("a wait for a store that a stopped process has locked", function()
  local project, server, holder, explanation

  before_each(function()
    project, server = jobs.project("a: {script: job.lua, every: 1s}", { real_clock = true })
    holder = project:start_script "repeat acme.quote {} until os.remove 'finish'"
    explanation = ("it is locked by process %d, which is stopped"):format(holder.pid)
    server:wait_for(1)
    t.wait_for(function()
      job_control.continue_process(holder.pid)
      t.sleep(0.001)
      job_control.stop_process(holder.pid, "sigstop")
      return job_control.holds_lock(holder.pid, WRITE_LOCK_OFFSET)
    end)
  end)

  local function release_lock()
    project:write("finish", "")
    holder:signal("sigcont"):ok()
  end

  it("names the process and fails after --wait, in every command that writes", function()
    local start_time = uv.hrtime()
    local processes = {
      project:start "call acme report --wait 2s",
      project:start_script("acme.report {}", "--wait 2s"),
      project:start "schedule --once",
      project:start "jobs run a",
      project:start "store copy local other.db",
    }
    for _, process in ipairs(processes) do
      t.assert_contains(explanation, process:exits(1).stderr)
    end
    t.assert_between(2, 15, (uv.hrtime() - start_time) / 1e9)
    assert.equal(0, server:count "/report")
    assert.equal("running", project:run("runs --json"):json()[1].state)
  end)

  it("warns, and goes on once the process continues", function()
    local run, quota, scheduler =
      project:start_script "acme.report { step = 'script' }", project:start "quota", project:start "schedule"
    for _, process in ipairs { run, quota, scheduler } do
      process:wait_for(explanation)
    end
    release_lock()
    run:ok()
    quota:ok()
    scheduler:wait_for "run %d+ is done"
    assert.same({ "script" }, jobs.seen(server, "step"))
  end)

  it("can be stopped with Ctrl-Z and ended with SIGTERM", function()
    local run, pid = job_control.start_script(project, "acme.report {}")
    run:wait_for(explanation)
    job_control.stop_process(pid, "sigtstp")
    job_control.continue_process(pid)
    uv.kill(pid, "sigterm")
    assert.is_not.equal(0, run:wait().status)
  end)
end)
