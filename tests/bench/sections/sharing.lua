-- Processes share one limit at a server that refuses whatever passes it.
local Process = require "support.process"
local clients = require "bench.clients"
local loop = require "support.loop"
local race = require "bench.race"
local replies = require "bench.replies"
local report = require "bench.report"
local t = require "support"
local tablex = require "pl.tablex"

local MAX, SPAN, WINDOWS = 24, 5, 5
local MOST_OVER = 3 -- per cent

-- The server counts a call only after 5 to 40 ms, as if it had been that long on its way.
local function jittered(clock, handler)
  return function(request)
    loop.after(math.random(5, 40) / 1000, function()
      request.at = clock:now()
      request:answer(handler)
    end)
    return { hang = true }
  end
end

local function quote(request)
  return (replies.quote:gsub("$arg_id", request.query.id))
end

local function start(project, client, job, seed)
  local options = race.options(project, job)
  tablex.update(options.env, { MAX = MAX, SPAN = SPAN, RATION_SEED = seed })
  return Process.start(client.command(job, project.servers[1].url), options)
end

-- `kind` is "per" or "within". Returns the refusals, and by how many per cent the time is over the shortest.
local function share(client, kind, crowd)
  local project = t.project { real_clock = true, env = { G_SLICE = false, G_DEBUG = false } }
  local clock = project.clock
  local server = project:serve(jittered(clock, t.strict({ max = MAX, [kind] = SPAN }, quote)))
  project:provider(
    ("limits: {shared: {max: %d, %s: %ds}}\noperations: {quote: {get: /quote}}"):format(MAX, kind, SPAN)
  )
  local count = MAX * WINDOWS // crowd
  local job = race.complete { mode = "quote", count = count, concurrency = math.min(count, MAX) }

  -- One second into a clock window, so that every run has the same time left in its first.
  loop.sleep(kind == "per" and (1 - clock:now()) % SPAN or 0)
  local began, processes = clock:now(), {}
  for index = 1, crowd do
    processes[index] = start(project, client, job, index)
  end
  for _, process in ipairs(processes) do
    assert(process:json() == replies.expected_sum("quote", count), tostring(process))
  end
  local taken = clock:now() - began
  assert(server:count(200) == MAX * WINDOWS, "the server answered a different number of calls")

  -- When the last window opens: no client, however fast, can end sooner.
  local shortest = (WINDOWS - 1) * SPAN - (kind == "per" and began % SPAN or 0)
  local refusals, over = server:count(429), (taken / shortest - 1) * 100
  local label = ("%s, %s window"):format(client.label, kind == "per" and "clock" or "rolling")
  report.row(
    label,
    crowd,
    refusals,
    ("%.2f"):format(taken),
    ("%.2f"):format(shortest),
    ("%.1f%%"):format(over)
  )
  return refusals, over
end

return function()
  math.randomseed(1)
  report.heading("120 calls at 24 in 5 s", "Processes", "Refusals", "Seconds", "Shortest", "Over")
  for _, crowd in ipairs { 1, 8 } do
    local on_clock, over_on_clock = share(clients.ration, "per", crowd)
    local rolling, over_rolling = share(clients.ration, "within", crowd)
    local refusals, over = on_clock + rolling, math.max(over_on_clock, over_rolling)
    report.goal {
      work = ("Refusals, and time over the shortest, %s"):format(
        crowd == 1 and "alone" or crowd .. " processes"
      ),
      ours = ("%d, %.1f%%"):format(refusals, over),
      peer = ("%s: %d, %.1f%%"):format(clients.pyrate.label, share(clients.pyrate, "within", crowd)),
      target = ("0, %d%%"):format(MOST_OVER),
      is_met = refusals == 0 and over <= MOST_OVER,
    }
  end
end
