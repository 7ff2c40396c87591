-- How fast processes that share one limit through SQLite or PostgreSQL get on, by the wall clock: taking places
-- alone, and making whole calls.
local Process = require "support.process"
local Project = require "support.project"
local clients = require "bench.clients"
local files = require "support.files"
local peers = require "support.peers"
local postgres = require "support.postgres"
local race = require "bench.race"
local report = require "bench.report"
local tablex = require "pl.tablex"
local uv = require "luv"

local WORKFLOW = files.root .. "/tests/bench/workflows/admissions.lua"
local ROUNDS = 3

-- The peer counts its window's rows at each admission, so few calls are its best case.
local SINGLE_CALLS, CROWDED_CALLS = 1200, 12000
local PROCESSES = { 1, 4, 12 }

-- `start` starts one process for so many calls. Start-up is not timed.
local function rate(processes, calls, start)
  local started = {}
  for index = 1, processes do
    started[index] = start(calls // processes)
    started[index]:wait_for "ready"
  end
  local began = uv.hrtime()
  for _, process in ipairs(started) do
    process:write "go\n"
  end
  for _, process in ipairs(started) do
    process:wait_for "done"
  end
  local seconds = (uv.hrtime() - began) / 1e9
  for _, process in ipairs(started) do
    process:ok()
  end
  return calls / seconds
end

-- `command` gives what to run for so many calls, and what to add to its environment.
local function ours(project, store, processes, calls, command)
  project.env.RATION_STORE = store
  local result = rate(processes, calls, function(count)
    local words, env = command(count)
    env = tablex.union(project.env, env or {})
    return Process.start(words, { cwd = project.dir, env = env, stdin = true, timeout = 300 })
  end)
  assert(project:quota().all.used == calls, "the ledger shows another number of calls")
  return result
end

local function our_places(project, store, processes)
  return ours(project, store, processes, SINGLE_CALLS, function(count)
    return { clients.PROGRAMS .. "/admit", count }
  end)
end

local function our_calls(project, store, processes, calls, concurrency)
  return ours(project, store, processes, calls, function(count)
    return { Project.binary, "run", WORKFLOW }, { COUNT = count, CONCURRENCY = concurrency }
  end)
end

-- Without a URL it only takes places.
local function theirs(store, processes, url)
  local python, script =
    peers.install_programs "bench" .. "/python3", peers.install "bench" .. "/admissions.py"
  return rate(processes, SINGLE_CALLS, function(count)
    return Process.start({ python, script, store, count, url }, { stdin = true, timeout = 300 })
  end)
end

local function report_least(work, leads)
  table.sort(leads, function(one, other)
    return one.lead < other.lead
  end)
  local least = leads[1]
  report.goal {
    work = ("%s, at the least lead: %s"):format(work, least.label),
    ours = report.number(least.ours) .. " a second",
    peer = "pyrate-limiter: " .. report.number(least.peer),
    lead = report.ratio(least.lead),
    target = "2x",
    is_met = least.lead >= 2,
  }
end

-- `measure` takes a maker of stores and a number of processes. It returns the peer's rate, and Ration's for each
-- of `works`.
local function compare(stores, works, measure)
  local leads = { {}, {} }
  for _, store in ipairs(stores) do
    for _, processes in ipairs(PROCESSES) do
      local samples = {}
      for round = 1, ROUNDS do
        samples[round] = { measure(store.new, processes) }
      end
      local rates = race.medians(samples)
      local label = ("%s, %d process%s"):format(store.name, processes, processes > 1 and "es" or "")
      local peer = table.remove(rates, 1)
      local cells = { report.number(peer) }
      for index, own in ipairs(rates) do
        tablex.insertvalues(cells, { report.number(own), report.ratio(own / peer) })
        table.insert(leads[index], { label = label, peer = peer, ours = own, lead = own / peer })
      end
      report.row(label, table.unpack(cells))
    end
  end
  tablex.imap2(report_least, works, leads)
end

return function()
  local daily, server = race.start_project { mode = "quote" }
  local brief = race.start_project { mode = "quote", within = "30m" }
  local cluster = postgres.start { syncs = true }
  local stores = {
    {
      name = "SQLite",
      new = function()
        return files.temporary_folder() .. "/store.db"
      end,
    },
    {
      name = "PostgreSQL",
      new = function()
        return postgres.new_store(cluster.url)
      end,
    },
  }

  report.heading(
    "Places taken a second, one at a time, with no request",
    "pyrate",
    "Limit of a day",
    "Lead",
    "Of 30 minutes",
    "Lead"
  )
  compare(
    stores,
    { "Places taken alone, under a day's limit", "The same, under 30 minutes'" },
    function(new_store, processes)
      return theirs(new_store(), processes),
        our_places(daily, new_store(), processes),
        our_places(brief, new_store(), processes)
    end
  )

  report.heading("Whole calls a second", "pyrate", "1 at a time", "Lead", "16 at a time", "Lead")
  compare(
    stores,
    { "Admitted calls, 1 at a time", "Admitted calls, 16 at a time" },
    function(new_store, processes)
      return theirs(new_store(), processes, server.url),
        our_calls(daily, new_store(), processes, SINGLE_CALLS, 1),
        our_calls(daily, new_store(), processes, CROWDED_CALLS, 16)
    end
  )
end
