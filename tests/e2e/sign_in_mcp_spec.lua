local Authority = require "support.authority"
local mcp = require "support.mcp"
local t = require "support"

local ABOUT = "return acme.about {}"

local project, server, authority

-- Two lines of YAML, and a server that wants a token for everything.
local function set_up(era, run)
  project, server =
    mcp.acme("", { era = era, tools = { about = { run = run or mcp.in_turn { ok = true } } } })
  authority = Authority.new(project)
  server.handler = authority:guard(server, server.handler)
end

for _, era in ipairs { "handshake", "stateless" } do
  describe("a " .. era .. " server that wants a sign-in", function()
    it("says which command to run, and that works", function()
      set_up(era)
      t.assert_contains("run `ration login acme`", project:run("call acme about"):exits(1).stderr)
      assert.equal(1, server:count())
      authority:login():ok()
      local rejected = server:count(401)
      assert.same({ ok = true }, project:eval(ABOUT))
      assert.equal(rejected, server:count(401))
    end)

    it("is resumed, planned, and replayed with no token, which the store never holds", function()
      set_up(era)
      authority:login():ok()
      project:write("flow.lua", 'local acme = require("ration").api "acme"; acme.about {}; ' .. ABOUT)
      project:run("run flow.lua --max-calls 1"):exits(75)
      local printed = project:run("resume"):ok().stdout
      assert.equal(2, project:run("plan flow.lua"):json().new)
      project:run("export 1 run.jsonl"):ok()
      local token = server:calls()[1].headers.authorization:match "%S+$"
      assert.is_nil((project:stored() .. project:read "run.jsonl"):find(token, 1, true))
      project:run("logout acme"):ok()
      assert.equal(printed, project:run("replay 1"):ok().stdout)
      assert.equal(printed, project:run("replay 1 --current"):ok().stdout)
      assert.equal(printed, t.project():run({ "replay", project:path "run.jsonl" }):ok().stdout)
      assert.equal(2, #server:calls())
    end)

    it("has the token refreshed in the first request, and in the middle of a run", function()
      set_up(era, function()
        authority.access_tokens = {}
        return { ok = true }
      end)
      authority:login():ok()
      authority.access_tokens = {}
      assert.same({ ok = true }, project:eval("acme.about {}; " .. ABOUT))
      assert.same({ 200, 401, 200 }, t.pluck(server:calls(), "status"))
      assert.equal(2, authority:refreshes())
    end)
  end)
end

describe("a new login", function()
  it("gets a session of its own, also in a script that is running", function()
    set_up "handshake"
    authority:login():ok()
    local script =
      project:start_script('acme.about {}; io.stderr:write "waiting"; io.read(); ' .. ABOUT, { stdin = true })
    script:wait_for "waiting"
    authority:login():ok()
    script:write "\n"
    assert.same({ ok = true }, script:json())
    local first, second = table.unpack(t.pluck(server:calls(), "headers"))
    assert.not_equal(first.authorization, second.authorization)
    assert.not_equal(first["mcp-session-id"], second["mcp-session-id"])
  end)

  it("is not offered by a server that is open to all", function()
    project, server = mcp.acme("", { tools = {} })
    local tools = server.handler
    server.handler = { ["/mcp"] = tools }
    t.assert_contains("neither asks for a sign-in nor offers one", project:run("login acme"):exits(2).stderr)
  end)
end)

describe("discovery", function()
  local function set_up_at(target)
    project = t.project()
    server = project:serve()
    project:provider("url:\nmcp: $URL" .. target)
    authority = Authority.new(project)
  end

  it("keeps the slash and the query of the server's URL, and takes no other tenant's sign-in", function()
    set_up_at "/mcp/?tenant=a"
    local document = { resource = server.url .. "/mcp/?tenant=a", authorization_servers = { authority.url } }
    server.handler = function(request)
      return request.target == "/.well-known/oauth-protected-resource/mcp/?tenant=a" and { json = document }
        or { status = 401 }
    end
    authority:login():ok()
    assert.equal(document.resource, authority.approvals[1].resource)
    assert.equal("2025-11-25", authority.server.requests[1].headers["mcp-protocol-version"])
    document.resource = server.url .. "/mcp/?tenant=b"
    t.assert_contains("for another server", authority:login():exits(1).stderr)
  end)

  it("takes an origin that is its own issuer with a final slash, and names it without its query", function()
    set_up_at "/mcp?key=s3cr3t-k3y"
    authority.metadata.issuer, authority.callback.iss = server.url .. "/", server.url .. "/"
    server.handler = {
      ["/mcp"] = { status = 401 },
      ["/.well-known/oauth-authorization-server"] = authority.server.handler,
    }
    authority:login():ok()
    assert.equal(server.url .. "/mcp", authority.approvals[1].resource)
  end)
end)
