-- Who takes part in a race. Given the job and the server's URL, `command` returns what to run.
local Project = require "support.project"
local files = require "support.files"
local path = require "pl.path"
local peers = require "support.peers"

local clients = {
  PROGRAMS = path.dirname(Project.binary) .. "/tests/bench",
  WORKFLOW = files.root .. "/tests/bench/workflows/calls.lua",
}

local function ration(label, ...)
  local command = { Project.binary, "run", clients.WORKFLOW, ... }
  return {
    label = label,
    is_ours = true,
    command = function()
      return command
    end,
  }
end

local function script(label, interpreter, file)
  return {
    label = label,
    command = function(job, url)
      return {
        interpreter,
        peers.install "bench" .. "/" .. file,
        url,
        job.operation,
        job.count,
        job.concurrency,
      }
    end,
  }
end

clients.ration = ration "Ration"
clients.unjournalled = ration("Ration, `--no-journal`", "--no-journal")
clients.undici = script("Node, undici", "node", "undici.js")
clients.sdk = script("the MCP SDK", "node", "mcp_client.js")
clients.aiohttp = script("Python, aiohttp", "python3", "fast.py")
clients.pyrate = script("Python, pyrate-limiter", "python3", "durable.py")
clients.requests_cache = script("Python, requests-cache", "python3", "cached.py")

clients.k6 = {
  label = "k6",
  command = function(job, url)
    -- Left to itself k6 reports its use to its makers and opens a port.
    local command =
      { "k6", "run", "--quiet", "--no-usage-report", "--address=", peers.install "bench" .. "/k6.js" }
    table.insert(command, "--env=URL=" .. url)
    for _, name in ipairs { "operation", "count", "concurrency" } do
      table.insert(command, ("--env=%s=%s"):format(name:upper(), job[name]))
    end
    return command
  end,
}

clients.floor = {
  label = "bare libcurl and lua-cjson",
  command = function(job, url)
    return { clients.PROGRAMS .. "/floor", url, job.operation, job.count, job.concurrency }
  end,
}

return clients
