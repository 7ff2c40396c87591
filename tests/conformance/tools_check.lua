-- `ration mcp`, called by a client that other people wrote.
local Process = require "support.process"
local t = require "support"
local tablex = require "pl.tablex"

local PEERS = assert(os.getenv "PEERS", "use `make conformance`")

local ROWS = [[
  local ration = require "ration"
  while ration.params.count < 0 do end
  print "not for the client"
  ration.api("acme").quote {}
  local rows = {}
  for id = 1, ration.params.count do rows[id] = { id = id, name = "row " .. id } end
  return rows]]

describe("the official SDK's client", function()
  for era, revision in pairs { stateless = "2026-07-28", handshake = "2025-11-25" } do
    it(("lists, calls, pages, hears of progress and cancels in the %s era"):format(era), function()
      local project = t.project { files = { ["rows.lua"] = ROWS } }
      local server = project:serve()
      project:config [[
        providers: {acme: {url: "$URL", limits: {day: {max: 1, per: day}}, operations: {quote: {get: /quote}}}}
        tools: {rows: {script: rows.lua, description: Rows, params: {count: integer}}}
      ]]
      local command = { "node", PEERS .. "/sdk_client.js", era, project.binary }
      local seen = Process.start(command, { cwd = project.dir, env = project.env, timeout = 60 }):json()
      t.assert_fields(
        { revision = revision, tools = { "rows" }, cancelled = true, isError = true, problems = {} },
        seen
      )
      assert.same(tablex.range(1, 3000), seen.ids)
      assert.is_true(seen.pages > 2)
      assert.equal("rate_limited", seen.failure.code)
      assert.is_true(seen.failure.retryAfterSeconds > 3600)
      assert.equal(1, #server.requests)
    end)
  end
end)
