-- Commands on a store that has been in use: one real run, copied until there are thousands, all of the last day.
local Dashboard = require "support.dashboard"
local Process = require "support.process"
local dir = require "pl.dir"
local files = require "support.files"
local growth = require "bench.growth"
local t = require "support"

local CALLS_A_RUN = 50

local PROVIDER = [[
limits: {all: {max: 2000000, within: 1d}}
operations: {quote: {get: /quote}}
]]

local SCRIPT = [[
local acme = require("ration").api "acme"
for id = 1, %d do acme.quote { id = id } end
]]

local NEIGHBOUR = [[
local ration = require "ration"
local acme = ration.api "acme"
ration.log "going"
repeat acme.quote { id = 1 }; ration.sleep(0.005) until io.open "stop"
]]

local function sql(project, text)
  return Process.start({ "sqlite3", "-bail", project.store, text }, { timeout = 300 }):ok().stdout
end

-- SQL that repeats a table's rows for each `n` of `copies`, with some columns changed.
local function copy_rows(project, name, changes)
  local columns = sql(project, ("SELECT group_concat(name) FROM pragma_table_info('%s')"):format(name))
  local copy =
    "CREATE TEMP TABLE first_%s AS SELECT * FROM %s; INSERT INTO %s SELECT %s FROM copies CROSS JOIN first_%s;"
  return copy:format(name, name, name, columns:gsub("[%w_]+", changes), name)
end

local function fill(project, runs)
  local bodies = tonumber(sql(project, "SELECT max(id) FROM bodies"))
  sql(
    project,
    table.concat {
      "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;",
      ("CREATE TEMP TABLE copies AS SELECT value AS n FROM generate_series(1, %d);"):format(runs - 1),
      copy_rows(project, "runs", { id = "id + n" }),
      copy_rows(project, "notes", { run = "run + n" }),
      copy_rows(project, "subtotals", { run = "run + n" }),
      copy_rows(project, "journal", { run = "run + n", body = "body + n * " .. bodies }),
      ("INSERT INTO bodies SELECT id + n * %d, random() | 1, bytes FROM copies CROSS JOIN bodies"):format(
        bodies
      ),
      " WHERE id IN (SELECT body FROM first_journal);",
      ("UPDATE counters SET used = used * %d; UPDATE holds SET amount = amount * %d;"):format(runs, runs),
      "COMMIT; PRAGMA journal_mode = WAL",
    }
  )
end

local function look_at_dashboard(project, calls, note)
  local dashboard, spent = Dashboard.start(project), 0
  for _, label in ipairs { "dashboard, first look", "dashboard, next look" } do
    local reply = dashboard:json "/overview.json"
    local cpu = 0
    for _, thread in ipairs(dir.getdirectories(("/proc/%d/task"):format(dashboard.process.pid))) do
      cpu = cpu + files.read(thread .. "/schedstat"):match "%d+" / 1e9
    end
    note(label, { cpu = cpu - spent })
    spent = cpu
    local sent = 0
    for _, count in ipairs(reply.spending.providers[1].sent) do
      sent = sent + count
    end
    assert(sent == calls, ("the dashboard shows %d calls, not %d"):format(sent, calls))
  end
  dashboard.process:kill()
end

-- The longest time between two replies of a run that makes calls while `ration gc` prunes one run in 30.
local function longest_stall(project)
  sql(project, "UPDATE runs SET ended_at = 1 WHERE id % 30 = 1")
  project:write("neighbour.lua", NEIGHBOUR)
  local neighbour = project:start "run neighbour.lua"
  neighbour:wait_for "going"
  assert(not project:run({ "gc", timeout = 300 }):ok().stdout:find "Removed 0 runs")
  project:write("stop", "")
  neighbour:ok()
  local calls, longest = project:run("show --json"):json().calls, 0
  for index = 2, #calls do
    longest = math.max(longest, calls[index]["end"] - calls[index - 1]["end"])
  end
  return longest
end

local function measure(calls, note)
  local project, runs =
    t.project { real_clock = true, env = { G_SLICE = false, G_DEBUG = false } }, calls // CALLS_A_RUN
  project:nginx { directives = [[access_log off; location = /quote { return 200 '{"id":$arg_id}'; }]] }
  project:provider(PROVIDER)
  project:write("a.lua", SCRIPT:format(CALLS_A_RUN))
  project:run("run a.lua"):ok()
  fill(project, runs)

  local function row(label, ...)
    local taken = growth.time(project, ...)
    note(label, taken)
    return taken.process
  end
  assert(row("`runs`", "runs", "--json"):json()[1].id == runs)
  assert(#row("`show`", "show", "--json"):json().calls == CALLS_A_RUN)
  assert(row("`quota`", "quota", "acme").stdout:find("others: " .. calls - 3 * CALLS_A_RUN))
  assert(#row("`quota --json`, which lists every run", "quota", "acme", "--json"):json()[1].spent_by == runs)
  assert(row("`plan`", "plan", "a.lua").stdout:find "acme")
  look_at_dashboard(project, calls, note)
  assert(row("start, one call, exit", "call", "acme", "quote", "id=1"):json().id == 1)

  sql(project, "UPDATE upkeep SET pruned_at = 1; UPDATE runs SET ended_at = 1 WHERE id % 30 = 0")
  row("the same, pruning one run in 30", "call", "acme", "quote", "id=1")
  assert(tonumber(sql(project, "SELECT count(*) FROM runs")) == runs + 2 - runs // 30)
  assert(row("`gc`", "gc").stdout:find "Removed 0 runs")
  note("another process's longest pause during `gc`, by the wall clock", { cpu = longest_stall(project) })
end

return function()
  growth.table("CPU ms, by the calls in the store, 50 a run", 10000, 1000000, measure)
end
