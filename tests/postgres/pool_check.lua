-- Three hosts with four schedulers each, one PostgreSQL store, and a provider that refuses what passes its limit.
local Process = require "support.process"
local Project = require "support.project"
local Server = require "support.server"
local hosts = require "support.hosts"
local postgres = require "support.postgres"
local t = require "support"
local tablex = require "pl.tablex"

local HOSTS, WORKERS_EACH = 3, 4

local CONFIG = [[
project: team
scheduler: {concurrency: 1}
providers:
  acme:
    url: %s
    headers: {X-Worker: "${WORKER}"}
    limits: {shared: {max: %d, within: %ds}}
    operations: {step: {get: /step}}
jobs:
]]
local JOB = "  job%d: {script: job.lua, params: {job: %d}, every: %ds, overlap: queue, catch_up: all}\n"
local SCRIPT = [[
local ration, date = require "ration", require "ration.date"
local steps = {}
for step = 1, %d do steps[step] = step end
ration.map(steps, function(step)
  ration.api("acme").step { job = ration.params.job, due = date.now(), step = step }
end, { concurrency = %d })
]]

-- `plan` has max and span (the limit), jobs, every, steps and concurrency. Each host has its own copy of the
-- project, in a folder of its own.
local function start_pool(plan, handler)
  local pool = { hosts = hosts.start(HOSTS), workers = {} }
  pool.cluster = postgres.start { address = hosts.DATABASE }
  local env = { RATION_STORE = pool.cluster.url, RATION_LEASE = "6s", WORKER = "none" }
  pool.project = t.project { real_clock = true, env = env }
  local strict = t.strict({ max = plan.max, within = plan.span }, handler)
  pool.server = Server.new(pool.project.clock, strict, hosts.PROVIDER)
  local config = CONFIG:format(pool.server.url, plan.max, plan.span)
  for job = 1, plan.jobs do
    config = config .. JOB:format(job, job, plan.every)
  end
  for _, host in ipairs(pool.hosts) do
    local files = { ["job.lua"] = SCRIPT:format(plan.steps, plan.concurrency) }
    host.project = t.project { real_clock = true, env = env, config = config, files = files }
  end
  pool.project:run("runs"):ok()
  return pool
end

local function start_workers(pool, ...)
  for number, host in ipairs(pool.hosts) do
    for index = 1, WORKERS_EACH do
      local name = number .. "." .. index
      local command = tablex.insertvalues(tablex.copy(host.entrance), { Project.binary, "schedule", ... })
      local env = tablex.union(host.project.env, { WORKER = name })
      pool.workers[name] = Process.start(command, { cwd = host.project.dir, env = env, timeout = 120 })
    end
  end
end

local function worker_of(request)
  return request.headers["x-worker"]
end

local function host_of(request)
  return tonumber(worker_of(request):match "^%d+")
end

local function runs_of(pool)
  return pool.project:run("runs --all --json --limit 0"):json()
end

describe("a pool of schedulers", function()
  it("shares one limit with no refusal, within 5% of the shortest time", function()
    local plan = { max = 36, span = 6, jobs = 12, every = 10, steps = 18, concurrency = 18 }
    local pool = start_pool(plan, { json = {} })
    local clock, server = pool.project.clock, pool.server
    t.sleep((1 - clock:now()) % plan.every)
    start_workers(pool, "--until", t.iso(clock:now() + plan.every))
    for _, worker in pairs(pool.workers) do
      worker:ok()
    end

    local calls = plan.jobs * plan.steps
    assert.same({ calls, 0 }, { server:count(200), server:count(429) })
    assert.equal(HOSTS * WORKERS_EACH, tablex.size(tablex.makeset(tablex.imap(worker_of, server.requests))))
    local shortest = (calls // plan.max - 1) * plan.span
    -- Timed from when the first window was full, since a machine that runs all the hosts is slow to start them.
    t.assert_between(shortest, shortest * 1.05, server.requests[calls].at - server.requests[plan.max].at)
  end)

  it("loses and doubles no job through a killed worker, a partition and a crash of the database", function()
    local plan = { max = 16, span = 1, jobs = 12, every = 5, steps = 4, concurrency = 1 }
    local catch
    local pool = start_pool(plan, function(request)
      local reply = catch and request.query.step == "3" and catch(request)
      return reply or { json = {} }
    end)
    local clock, server = pool.project.clock, pool.server

    -- Holds back the reply to a run's third step.
    local function catch_run()
      local caught
      catch = function(request)
        caught, catch = request, nil
        return { hang = true }
      end
      return t.wait_for(function()
        return caught
      end, "a third step")
    end
    local function wait_for_step(caught, step)
      return t.wait_for(function()
        for index = caught.number + 1, #server.requests do
          local query = server.requests[index].query
          if query.job == caught.query.job and query.due == caught.query.due and query.step == step then
            return server.requests[index]
          end
        end
      end, "the rest of the run")
    end

    start_workers(pool)
    local killed = catch_run()
    pool.workers[worker_of(killed)]:kill()
    pool.workers[worker_of(killed)] = nil
    assert.not_equal(worker_of(killed), worker_of(wait_for_step(killed, "4")))

    local stranded = catch_run()
    local island = host_of(stranded)
    pool.hosts[island]:cut_off()
    local cut_at = clock:now()
    stranded:answer { json = {} }
    assert.not_equal(island, host_of(wait_for_step(stranded, "4")))
    local mended_at = clock:now()
    pool.hosts[island]:reconnect()
    t.wait_for(function()
      local last = server.requests[#server.requests]
      return last.at > mended_at and host_of(last) == island
    end, "the host to join in again")

    local outliving = catch_run()
    pool.cluster:stop(true)
    local crashed_at = clock:now()
    outliving:answer { json = {} }
    t.sleep(2)
    pool.cluster:start()
    assert.equal(worker_of(outliving), worker_of(wait_for_step(outliving, "4")))

    t.sleep(2)
    for _, worker in pairs(pool.workers) do
      worker:signal "sigterm"
    end
    for _, worker in pairs(pool.workers) do
      worker:wait()
    end
    local last_due = clock:now() // plan.every * plan.every
    start_workers(pool, "--until", t.iso(last_due))
    for _, worker in pairs(pool.workers) do
      worker:ok()
    end

    assert.equal(0, server:count(429))
    local seen = {}
    for _, request in ipairs(server.requests) do
      -- What had been charged before the cut may still have left.
      assert.is_false(host_of(request) == island and request.at > cut_at + 2 and request.at < mended_at)
      -- A call is made again only if its reply could never be journalled.
      local first = seen[request.target]
      local was_lost = first and (host_of(first) == island or worker_of(first) == worker_of(killed))
      local may_repeat = was_lost and first.at < crashed_at
      assert(not first or may_repeat, request.target .. " came twice")
      seen[request.target] = request
    end
    t.assert_between(2, 1 + WORKERS_EACH, #server.requests - tablex.size(seen))

    local runs, dues = runs_of(pool), {}
    assert.equal(#runs * plan.steps, tablex.size(seen))
    for _, run in ipairs(runs) do
      assert.same({ run.id, "done" }, { run.id, run.state })
      dues[run.job] = tablex.insertvalues(dues[run.job] or {}, { t.time(run.scheduled_at) })
    end
    assert.equal(plan.jobs, tablex.size(dues))
    for _, times in pairs(dues) do
      table.sort(times)
      assert.same(tablex.range(times[1], last_due, plan.every), times)
      assert.is_true(times[1] <= t.time(killed.query.due))
    end
  end)
end)
