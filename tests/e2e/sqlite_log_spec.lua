-- The write-ahead log of a store in SQLite.
local t = require "support"

describe("the store's log", function()
  local function logged(...)
    local project = t.acme("operations: {quote: {get: /quote}}", ...)
    project.env.RATION_STORE = project:path "own.db"
    return project
  end

  it("starts over during a long run, and loses nothing", function()
    local project = logged(function(request)
      return ("%q"):format(("x"):rep(2 << 20) .. request.number)
    end)
    local size = project:eval [[for n = 1, 10 do acme.quote { n = n } end
      return io.open("own.db-wal"):seek "end"]]
    t.assert_between(1, 14 << 20, size)
    project:run("replay last"):ok()
  end)

  it("is left to a run that is going, which shrinking the file would stall", function()
    local project = logged { hang = true }
    local run = project:start_script "acme.quote {}"
    local request = project.servers[1]:wait_for(1)
    t.assert_contains("the file keeps its size", project:run("gc"):ok().stdout)
    request:answer "7"
    run:ok()
    t.assert_lacks("keeps its size", project:run("gc"):ok().stdout)
  end)

  it("is whole after a kill, whatever the size of a commit", function()
    local project = logged(function(request)
      return ("%q"):format(("x"):rep(math.tointeger(request.query.size)))
    end)
    local source = [[for _, size in ipairs { 10, 5000, 61000, 66000, 140000, 3000000, 10000 } do
        assert(#acme.quote { size = size } == size)
      end
      if not io.open "killed" then os.execute "touch killed; kill -9 $PPID" end]]
    project:script(source)
    os.remove(project:path "own.db-shm") -- so that the log is read anew, by its checksums
    project:run("resume"):ok()
    assert.equal(7, #project.servers[1].requests)
  end)

  it("comes back to a copy that has lost it", function()
    local project = logged "7"
    project:eval "acme.quote {}"
    project:run("gc"):ok()
    assert.equal("", project:read "own.db-wal" or "")
    os.remove(project:path "own.db-wal")
    -- These two bytes of the file's header are 2 with a log, and 1 without.
    local bytes = project:read "own.db"
    project:write("own.db", bytes:sub(1, 18) .. "\1\1" .. bytes:sub(21))
    assert.equal(7, project:eval "return acme.quote {}")
    assert.equal("\2\2", project:read("own.db"):sub(19, 20))
  end)
end)
