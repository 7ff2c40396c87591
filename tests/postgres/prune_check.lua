-- Pruning beside other processes. The proxy stops it at a chosen statement, and the code is the same for a file.
local postgres = require "support.postgres"
local t = require "support"

local function open()
  return t.acme("operations: {quote: {get: /quote}}", function(request)
    return { json = request.query.n:rep(5000) }
  end, { real_clock = true })
end

local function count(project, rows)
  return tonumber(postgres.sql(project.env.RATION_STORE, "SELECT count(*) FROM " .. rows))
end

-- Starts `ration gc`, and freezes it once the database has answered the statement that has `words`.
local function frozen_gc(project, arguments, words)
  local proxy, gc = postgres.intercept(project), nil
  proxy.on_request = function(bytes)
    if bytes:find(words, 1, true) then
      proxy.on_request = nil
      gc:signal "sigstop"
    end
  end
  gc = project:start { "gc", env = { RATION_STORE = proxy.url }, table.unpack(arguments) }
  t.wait_for(function()
    return not proxy.on_request and count(project, "pg_stat_activity WHERE state = 'idle in transaction'") > 0
  end)
  return gc
end

describe("pruning", function()
  it("spares a body that finds a new use after the search, during which calls go on", function()
    local project = open()
    project:eval "acme.quote { n = 1 }; acme.quote { n = 2 }"
    project:eval "return 1"
    local gc = frozen_gc(project, { "1" }, "SELECT id, length(bytes)")
    project:eval "return #acme.quote { n = 1 }"
    gc:signal("sigcont"):ok()
    assert.equal(5000, project:run("replay 3"):json())
    assert.same({ 1, 0 }, { count(project, "bodies WHERE length(bytes) = 5002"), count(project, "spared") })
  end)

  it("spares a run that is resumed after the search", function()
    local project = open()
    project:eval "return 1"
    project:script("acme.quote { n = 1 }; error 'not yet'"):exits(1)
    project:eval "return 1"
    postgres.sql(project.env.RATION_STORE, "UPDATE runs SET is_call = 1, ended_at = 1 WHERE id = 2")
    local gc = frozen_gc(project, {}, "ended_at + keep_for")
    postgres.sql(project.env.RATION_STORE, "UPDATE runs SET sittings = 2, state = 'done' WHERE id = 2")
    gc:signal("sigcont"):ok()
    assert.equal(1, #project:run("show 2 --json"):json().calls)
  end)

  it("that is killed leaves no half of a run, and the next frees the rest", function()
    local project = open()
    project:eval "acme.quote { n = 1 }"
    project:eval "acme.quote { n = 2 }"
    frozen_gc(project, { "1" }, "SELECT DISTINCT run"):kill()
    assert.same({ { 2 }, 2 }, { t.pluck(project:run("runs --json"):json(), "id"), count(project, "journal") })
    frozen_gc(project, { "2" }, "SELECT DISTINCT run"):kill()
    project:eval "return acme.quote { n = 3 }"
    assert.equal(1, #project:run("show 1 --json"):json().calls)
    project:run("gc"):ok()
    assert.equal(1, count(project, "bodies WHERE length(bytes) = 5002"))
  end)
end)
