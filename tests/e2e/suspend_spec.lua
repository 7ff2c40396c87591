-- A stopped process hangs no other. These run on the real clock.
local job_control = require "support.job_control"
local postgres = require "support.postgres"
local t = require "support"
local uv = require "luv"

local OPERATIONS = "operations: {quote: {get: /quote}, cached: {get: /cached, cache: 1h}}\n"

local function open_project(settings, handler)
  return t.acme(OPERATIONS .. settings, handler, { real_clock = true })
end

local function count_open_transactions(project)
  local sql = "SELECT count(*) FROM pg_locks WHERE relation = 'ration_format'::regclass"
  return project.env.RATION_STORE and tonumber(postgres.sql(project.env.RATION_STORE, sql)) or 0
end

describe("Ctrl-Z", function()
  for _, signal in ipairs { "sigtstp", "sigttin", "sigttou" } do
    it(("as %s stops a busy run only outside its transactions"):format(signal), function()
      local project, server = open_project("", "7")
      local run, pid = job_control.start_script(
        project,
        "repeat assert(acme.cached {} == 7) until os.remove 'finish'; return 'finished'"
      )
      server:wait_for(1)
      for _ = 1, 12 do
        job_control.stop_process(pid, signal)
        assert.same({ false, 0 }, { job_control.holds_lock(pid), count_open_transactions(project) })
        job_control.continue_process(pid)
        t.sleep(0.005)
      end
      job_control.stop_process(pid, signal)
      assert.equal(7, project:eval("return acme.quote {}", "--wait 0"))
      project:write("finish", "")
      job_control.continue_process(pid)
      assert.equal("finished", run:json())
    end)
  end

  it("stops the REPL, which stops again in the background and works after `fg`", function()
    local shell = t.project():start {
      shell = [[exec bash -c 'set -m; "$@"; bg; wait %1; echo "status $?"; fg' bash "$@"]],
      terminal = true,
    }
    shell:wait_for "ration%[1%]>"
    t.sleep(0.2)
    shell:write "\26"
    assert.equal(128 + uv.constants.SIGTTOU, tonumber(shell:wait_for "status (%d+)"))
    shell:write "6 * 7\n"
    shell:wait_for "42"
  end)

  it("stops a run only between its appends to a file", function()
    local project = open_project ""
    local _, pid = job_control.start_script(
      project,
      [[local line = ("x"):rep(200000)
      ration.log "started"
      while true do
        require("ration.csv").append("out.csv", { { text = line } })
        os.remove "out.csv"
      end]]
    )
    t.wait_for(function()
      return job_control.holds_lock(pid, 0)
    end)
    for _ = 1, 40 do
      job_control.stop_process(pid, "sigtstp")
      assert.is_false(job_control.holds_lock(pid))
      job_control.continue_process(pid)
      t.sleep(0.002)
    end
  end)

  it(
    "lets the call in flight end and sends no more, so that others get its place and its response",
    function()
      local project, server = open_project("limits: {one: {concurrent: 1}}", { { hang = true }, "2" })
      local run, pid = job_control.start_script(
        project,
        "return ration.map({ 1, 2 }, function(n) return acme.cached { n = n } end)"
      )
      local request = server:wait_for(1)
      t.sleep(0.1)
      uv.kill(pid, "sigtstp")
      t.sleep(0.1)
      request:answer "1"
      job_control.wait_until_stopped(pid)
      assert.equal(1, server:count())
      assert.same(
        { 1, 2 },
        project:eval("return { acme.cached { n = 1 }, acme.cached { n = 2 } }", "--wait 0")
      )
      job_control.continue_process(pid)
      assert.same({ 1, 2 }, run:json())
      assert.equal(2, server:count())
    end
  )

  it("stops a run whose request hangs, and is cancelled by SIGCONT until then", function()
    local project, server = open_project("", { hang = true })
    local run, pid = job_control.start_script(project, "return acme.quote { n = 1 } + acme.quote { n = 2 }")
    local request = server:wait_for(1)
    job_control.stop_process(pid, "sigtstp")
    job_control.continue_process(pid)
    request:answer "1"
    request = server:wait_for(2)
    t.sleep(0.1)
    uv.kill(pid, "sigtstp")
    t.sleep(0.1)
    job_control.continue_process(pid)
    request:answer "2"
    assert.equal(3, run:json())
  end)
end)

describe("after SIGSTOP with a call in flight", function()
  local function stop_in_flight(project, server, source, request_count)
    local run = project:start_script(source)
    local request = server:wait_for(request_count)
    job_control.stop_process(run.pid, "sigstop")
    return run, request
  end

  it("another process fetches the cache entry itself", function()
    local project, server = open_project("timeout: 10m", { { hang = true }, "2" })
    stop_in_flight(project, server, "acme.cached {}", 1)
    assert.equal(2, project:eval "return acme.cached {}")
  end)

  it("another process goes first after a pause", function()
    local project, server =
      open_project("", { { status = 429, headers = { ["Retry-After"] = 1 } }, { hang = true }, "3" })
    stop_in_flight(project, server, "acme.quote {}", 2)
    assert.equal(3, project:eval "return acme.quote { n = 2 }")
  end)

  it("a wait for its `concurrent` place ends at --wait and names it", function()
    local project, server = open_project("limits: {one: {concurrent: 1}}", { { hang = true }, "2" })
    local holder, request = stop_in_flight(project, server, "return acme.quote {}", 1)
    local expected = ("the one limit is held by process %d, which is stopped"):format(holder.pid)
    t.assert_contains(expected, project:script("acme.quote { n = 2 }", "--wait 1s"):exits(75).stderr)
    assert.equal(1, server:count())
    request:answer "1"
    assert.equal(1, holder:signal("sigcont"):json())
  end)
end)
