-- Work that should take ten times as long for ten times as much.
local growth = require "bench.growth"
local race = require "bench.race"
local replies = require "bench.replies"

local ROLLING = "{max: 1000000, within: 1d}"

local MAP = [[
local ration, items, sum = require "ration", {}, 0
for id = 1, %d do items[id] = id end
for _, value in ipairs(ration.map(items, function(id) %s return id end, { concurrency = %d })) do sum = sum + value end
return sum
]]

local REUSE = [[
local ration, ids = require "ration", {}
local acme = ration.api "acme"
for id = 1, %d do ids[id] = id end
acme.quote { id = 0, day = 1 }
local waiter = ration.spawn(function() acme.quote { id = 0, day = 2 } end)
local quotes = ration.map(ids, function(id) return acme.quote { id = id, day = 1 } end)
waiter:cancel()
return #quotes
]]

local function measure(count, note)
  local function calls(label, job, limit)
    job.mode, job.count, job.concurrency = "quote", count, 64
    local project = race.start_project(job)
    project:write("ration.yaml", (project:read("ration.yaml"):gsub(ROLLING, limit or ROLLING)))
    note(label, race.measure(project, job, { project.binary, "run", race.WORKFLOW, "--no-journal" }))
    assert(project:quota().all.used == count, "the ledger shows another number of calls")
    return project
  end
  calls("calls over HTTP, rolling limit", {})
  calls("calls over TLS with HTTP/2", { tls = true })
  local project = calls("calls under a distinct limit", {}, "{max: 1000000, within: 1d, distinct: id}")

  local function row(label, ...)
    local taken = growth.time(project, ...)
    note(label, taken)
    return taken.process:json()
  end
  assert(row("then one `call` (should not grow)", "call", "acme", "quote", "id=0").id == 0)
  assert(row("then `quota` (should not grow)", "quota", "acme", "--json")[1].used == count + 1)

  project = race.start_project { mode = "quote" }
  project:provider "limits: {all: {max: 1, within: 1h, distinct: day}}\noperations: {quote: {get: /quote}}"
  local reuse = project:write("reuse.lua", REUSE:format(count // 10))
  local reused = "a tenth, on one value, while one waits"
  assert(row(reused, "run", reuse, "--wait", "2h") == count // 10)

  project = race.start_project { mode = "rows" }
  assert(#row("rows of `call --all`", "call", "acme", "rows", "page=1", "total=" .. count, "--all") == count)
  local function map(label, body, concurrency)
    local script = project:write("map.lua", MAP:format(count, body, concurrency))
    assert(row(label, "run", script) == replies.expected_sum("rows", count))
  end
  map("items of `map`", "", 16)
  map("items of `map`, all asleep at once", "ration.sleep(0.01)", count)
end

return function()
  growth.table("CPU ms, by the number of calls, rows or items", 10000, 100000, measure)
end
