-- Calls to servers that other people wrote.
local Process = require "support.process"
local t = require "support"

local PEERS = assert(os.getenv "PEERS", "use `make conformance`")

local function project_for(port)
  local project = t.project { real_clock = true }
  project:provider(("url:\nmcp: http://127.0.0.1:%d/mcp\nlimits: {all: {max: 100, within: 1h}}"):format(port))
  return project
end

describe("server-everything", function()
  local PORT = 3001 -- the network is this run's own
  local project

  before_each(function()
    local command = { "node", PEERS .. "/node_modules/.bin/mcp-server-everything", "streamableHttp" }
    Process.start(command, { env = { PATH = os.getenv "PATH", PORT = PORT }, timeout = 60 })
      :wait_for "listening"
    project = project_for(PORT)
  end)

  it("lists its tools and answers in each kind of result", function()
    local results = project:eval [[return {
      tools = #ration.tools "acme",
      text = acme.echo { message = "héllo" },
      structured = acme["get-structured-content"] { location = "Chicago" },
      items = acme["get-tiny-image"] {},
      slow = acme["trigger-long-running-operation"] { duration = 0.2, steps = 2 },
    }]]
    assert.equal(12, results.tools) -- a thirteenth runs only as a task
    assert.equal("Echo: héllo", results.text)
    assert.is_number(results.structured.temperature)
    assert.same({ "text", "image", "text" }, t.pluck(results.items, "type"))
    t.assert_contains("completed", results.slow)
    assert.equal(4, project:quota().all.used)
  end)

  it("is called from the shell, with arguments checked first", function()
    t.assert_contains("is 5", project:run("call acme get-sum a=2 b=3"):json())
    t.assert_contains("the tool takes { a, b }", project:run("call acme get-sum a=2"):exits(1).stderr)
    assert.equal(1, project:quota().all.used)
  end)
end)

describe("a server made with the official SDK", function()
  for era, revision in pairs { stateless = "2026-07-28", handshake = "2025-11-25" } do
    for _, replies in ipairs { "json", "sse" } do
      it(("answers in the %s era, in %s"):format(era, replies), function()
        local server = Process.start({ "node", PEERS .. "/sdk_server.js", era, replies }, { timeout = 60 })
        local project = project_for(server:wait_for "port (%d+)")
        assert.same(
          { { sum = 5 }, "Hello,  世界" },
          project:eval "return { acme.add { a = 2, b = 3 }, acme.greet { name = ' 世界' } }"
        )
        t.assert_fields({ code = "not_found", attempts = 1 }, project:error_of "acme.fail {}")
        assert.equal(revision, server.stdout:match ".*revision (%S+)")
        assert.equal(era == "handshake", server.stdout:find "session closed" ~= nil)
        assert.equal(3, project:quota().all.used)
      end)
    end
  end
end)
