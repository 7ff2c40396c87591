-- Runs Ration and its peers in turn on the same job against one server, and checks what each returns.
--
-- A job has:
--   mode, count, concurrency   as workflows/calls.lua takes them
--   rounds                     of which the medians count
--   mcp                        "json" or "sse", to make the operations tools
--   within                     the span of the limit, if not a day
--   tls                        with HTTP/2 for those that speak it
--   directives                 more for nginx
--   is_cached                  fills each client's cache first, and then stops the server
--   is_net                     takes a run of one call off each time, so that start-up does not count
local Process = require "support.process"
local Project = require "support.project"
local clients = require "bench.clients"
local files = require "support.files"
local peers = require "support.peers"
local replies = require "bench.replies"
local tablex = require "pl.tablex"

local race = { WORKFLOW = clients.WORKFLOW }

local LIMITS = "limits: {all: {max: 1000000, within: %s}}\n"
local OPERATIONS = [[
operations:
  quote: {get: /quote%s}
  facts: {get: /facts%s}
  rows: {get: /rows, pages: {items: rows, page: page, total: total}}
]]

local DIRECTIVES = [[
access_log off; gzip off; keepalive_requests 1000000;
etag off; add_header Last-Modified ""; # or Ration would ask whether a file has changed, and not fetch it
location = /quote { return 200 '%s'; }
location = /rows { return 200 '%s'; }
]]

-- The first and the last core that this process may use.
local function cores()
  local list = files.read("/proc/self/status"):match "Cpus_allowed_list:%s*(%S+)"
  local first, last = list:match "^%d+", list:match "%d+$"
  assert(first ~= last, "the benchmarks need two cores")
  return first, last
end

local SERVER_CORE, CLIENT_CORE = cores()

local function serve_rest(project, job)
  local nginx = project:nginx {
    files = job.operation == "facts" and { ["/facts"] = replies.facts() } or nil,
    tls = job.tls,
    directives = DIRECTIVES:format(replies.quote, replies.page) .. (job.directives or ""),
  }
  Process.start({ "taskset", "--pid", "--cpu-list", SERVER_CORE, nginx.process.pid }, {}):ok()
  local cache = job.is_cached and ", cache: 1d" or ""
  local trust = job.tls and ("ca_file: %s\n"):format(nginx.ca_file) or ""
  project:provider(trust .. LIMITS:format(job.within) .. OPERATIONS:format(cache, cache))
  project.env.NODE_EXTRA_CA_CERTS = nginx.ca_file
  return nginx
end

local function serve_mcp(project, job)
  local script = peers.install "bench" .. "/mcp_server.js"
  local quote, facts = project:write("quote", replies.quote), project:write("facts", replies.facts())
  local process = Process.start({ "taskset", "--cpu-list", SERVER_CORE, "node", script, quote, facts }, {})
  local url = ("http://127.0.0.1:%s/%s"):format(process:wait_for "port (%d+)", job.mcp)
  project:provider(LIMITS:format(job.within) .. "url:\nmcp: " .. url)
  return { url = url, process = process }
end

-- The job with its `operation` and `within`.
function race.complete(job)
  local operation = (job.mode == "select" or job.mode == "whole") and "facts" or job.mode
  return tablex.union(job, { operation = operation, within = job.within or "1d" })
end

-- A project whose provider is a server for the job, on the server's core. Also returns the server.
function race.start_project(job)
  local project = Project.new { real_clock = true, env = { G_SLICE = false, G_DEBUG = false } }
  return project, (job.mcp and serve_mcp or serve_rest)(project, race.complete(job))
end

-- The options of Process.start for a client that does the job.
function race.options(project, job)
  local env = tablex.union(project.env, { MODE = job.mode, COUNT = job.count, CONCURRENCY = job.concurrency })
  return { cwd = project.dir, env = env, timeout = 300 }
end

-- Wall and CPU seconds, and peak megabytes, of a command that does the job on the client's core.
function race.measure(project, job, command)
  local timed = { clients.PROGRAMS .. "/stopwatch", CLIENT_CORE, table.unpack(command) }
  local process = Process.start(timed, race.options(project, job)):ok()
  local expected = replies.expected_sum(race.complete(job).operation, job.count)
  assert(tonumber(process.stdout) == expected, ("expected %d from %s"):format(expected, process))
  local wall, cpu, kilobytes = process.stderr:match "(%S+) (%S+) (%d+)\n$"
  return { wall = tonumber(wall), cpu = tonumber(cpu), memory = kilobytes / 1024 }
end

function race.medians(samples)
  return tablex.pairmap(function(name)
    local values = tablex.imap(function(sample)
      return sample[name]
    end, samples)
    table.sort(values)
    return values[(#values + 1) // 2], name
  end, samples[1])
end

-- One client's turn. Its `each` is the CPU seconds of a call.
local function take_turn(project, job, client, url)
  local function once(count)
    local part = tablex.union(job, { count = count })
    return race.measure(project, part, client.command(part, url))
  end
  local start = job.is_net and once(1).cpu or 0
  local sample = once(job.count)
  sample.each = (sample.cpu - start) / (job.count - (job.is_net and 1 or 0))
  return sample
end

-- The clients are names from clients.lua. Returns for each the medians of wall, cpu, each and memory, and its label.
function race.run(job, ...)
  job = race.complete(job)
  local project, server = race.start_project(job)
  local field, samples, paid = {}, {}, 0
  for index, name in ipairs { ... } do
    field[index], samples[index] = clients[name], {}
    if job.is_cached then
      take_turn(project, job, clients[name], server.url)
    end
    paid = paid + (clients[name].is_ours and job.rounds * (job.count + (job.is_net and 1 or 0)) or 0)
  end
  if job.is_cached then
    server.process:kill()
    paid = math.min(paid, job.count)
  end
  for round = 1, job.rounds do
    for index, client in ipairs(field) do
      samples[index][round] = take_turn(project, job, client, server.url)
    end
  end
  local used = project:quota().all.used
  assert(used == paid, ("the ledger shows %d calls, not %d"):format(used, paid))
  return table.unpack(tablex.imap2(function(client, taken)
    return tablex.union(race.medians(taken), { label = client.label })
  end, field, samples))
end

return race
