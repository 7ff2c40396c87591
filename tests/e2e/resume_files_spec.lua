-- What is on disk after a run is stopped and resumed.
local resume = require "support.resume"
local t = require "support"

local read_lines = resume.read_lines

-- Runs `body` for the ids 1 to 4, each after a call, and stops at a quota after two.
local function stop_halfway(body, options)
  local source = ("for id = 1, 4 do acme.quote { id = id } %s end"):format(body)
  local project, server = resume.create_project(source, options)
  project:run("run flow.lua --max-calls 2"):exits(75)
  return project, server
end

describe("a file that a resumed run reads and modifies", function()
  local REWRITE = [[local rows = csv.read "out.csv" rows[#rows + 1] = { id = id } csv.write("out.csv", rows)]]

  for name, body in pairs {
    ["csv.write"] = REWRITE,
    ["io.open in mode w"] = [[local text = io.open("out.csv"):read "a"
      local out = io.open("out.csv", "w") out:write(text, id, "\n") out:close()]],
    ["io.open in mode r+"] = [[local out <close> = io.open("out.csv", "r+") out:read "a" out:write(id, "\n")]],
    ["io.open in mode a+"] = [[local out <close> = io.open("out.csv", "a+")
      out:write(select(2, out:read("a"):gsub("\n", "")), "\n")]],
    ["io.output and os.rename"] = [[io.output "new.csv"
      for line in io.lines "out.csv" do io.write(line, "\n") end
      io.write(id, "\n") io.close() assert(os.rename("new.csv", "out.csv"))]],
    ["an append of its row count"] = [[csv.append("out.csv", { id = #csv.read "out.csv" + 1 })]],
  } do
    it("has each row once: " .. name, function()
      local project = stop_halfway(body, { files = { ["out.csv"] = "id\n" } })
      assert.equal("id 1 2", read_lines(project, "out.csv"))
      project:run("resume --max-calls 1"):exits(75)
      project:run("resume"):ok()
      assert.equal("id 1 2 3 4", read_lines(project, "out.csv"))
    end)
  end

  it("keeps a row that another run added in between", function()
    local project = stop_halfway(REWRITE, { files = { ["out.csv"] = "id\n" } })
    project:write("out.csv", "id\nother\n1\n2\n")
    project:run("resume --max-calls 1"):exits(75)
    project:run("resume"):ok()
    assert.equal("id other 1 2 3 4", read_lines(project, "out.csv"))
  end)

  it("is written anew if an edit has changed the content", function()
    local project = stop_halfway(REWRITE, { files = { ["out.csv"] = "id\n" } })
    project:write("flow.lua", (project:read("flow.lua"):gsub("= { id = id }", "= { id = id * 10 }")))
    project:run("resume"):ok()
    assert.equal("id 10 20 30 40", read_lines(project, "out.csv"))
  end)

  it("still gives the alert about what was new, and so does its replay", function()
    local project, server = resume.create_project(
      [[local known, new = {}, {}
      for _, row in ipairs(csv.read "seen.csv") do known[row.id] = true end
      for _, id in ipairs(acme.quote {}) do new[#new + 1] = not known[id] and { id = id } or nil end
      csv.append("seen.csv", new)
      if #new > 0 then ration.http { url = "$URL/hook", json = { id = #new } } end
      return { #new, #csv.read "seen.csv" }]],
      {
        files = { ["seen.csv"] = "id\na\n" },
        handler = {
          ["/quote"] = '["a", "b", "c"]',
          ["/hook"] = { { status = 503, headers = { ["Retry-After"] = 1 } }, "{}" },
        },
      }
    )
    project:run("run flow.lua"):exits(1)
    assert.same({ 2, 3 }, project:run("resume"):json())
    assert.same(
      { "/hook", 200, 2 },
      { server.requests[3].path, server.requests[3].status, server.requests[3].json.id }
    )
    assert.equal("id a b c", read_lines(project, "seen.csv"))
    assert.same({ 2, 3 }, project:run("replay 1"):json())
    assert.equal("id a b c", read_lines(project, "replay-out/seen.csv"))
  end)

  it("is read as before after the run removed it, and a newer one stays", function()
    local project = resume.create_project(
      [[local rows = csv.read "inbox.csv" assert(os.remove "inbox.csv") acme.quote {} return rows[1].id]],
      { files = { ["inbox.csv"] = "id\nfirst\n" } }
    )
    project:run("run flow.lua --max-calls 0"):exits(75)
    project:write("inbox.csv", "id\nsecond\n")
    assert.equal("first", project:run("resume --max-calls 1"):json())
    assert.equal("id second", read_lines(project, "inbox.csv"))
  end)

  it("fails the resume if what the run read cannot be restored", function()
    local project = stop_halfway([[io.open("big.txt"):close() file.append("big.txt", id .. "\n")]], {
      files = { ["big.txt"] = ("x"):rep(5 << 20) .. "\n" },
    })
    project:write("big.txt", "edited\n")
    t.assert_contains("what it read cannot be restored", project:run("resume"):exits(1).stderr)
    assert.equal("edited\n", project:read "big.txt")
    project:run("resume --allow-divergence --max-calls 2"):ok()
    assert.equal("edited 1 2 3 4", read_lines(project, "big.txt"))
  end)
end)

describe("a resumed run's appends", function()
  it("are recognised by position when their text differs", function()
    local project = stop_halfway [[file.append("out.txt", id .. ":" .. tostring {} .. os.clock() .. "\n")]]
    local before = project:read "out.txt"
    t.assert_contains("keeps the text", project:run("resume"):ok().stderr)
    assert.equal(before, project:read("out.txt"):sub(1, #before))
    assert.equal("1 2 3 4", (read_lines(project, "out.txt"):gsub(":%a+: %S+", "")))
  end)

  it("are made once through a handle that stays open, with its header", function()
    local project = resume.create_project [[local out = io.open("out.txt", "a")
      if out:seek "end" == 0 then out:write "id\n" end
      for id = 1, 4 do out:write(id, ":") acme.quote { id = id } out:write "ok\n" end]]
    project:run("run flow.lua --max-calls 2"):exits(75)
    project:run("resume"):ok()
    assert.equal("id 1:ok 2:ok 3:ok 4:ok", read_lines(project, "out.txt"))
  end)

  it("follow a corrected watchlist, and stay apart from another run's", function()
    local project = resume.create_project(
      [[for _, row in ipairs(csv.read "watchlist.csv") do
        if pcall(acme.quote, row) then csv.append("out.csv", row) end
      end error()]],
      {
        files = { ["watchlist.csv"] = "id\nA\nBAD\nC\n" },
        handler = function(request)
          return { json = {}, status = request.query.id == "BAD" and 404 or 200 }
        end,
      }
    )
    project:run("run flow.lua"):exits(1)
    project:script('ration.csv.append("out.csv", { id = "other" })'):ok()
    project:write("watchlist.csv", "id\nA\nB\nC\n")
    project:run("resume 1"):exits(1)
    assert.equal("id A C other B", read_lines(project, "out.csv"))
  end)

  it("fail rather than repeat a row that an edit has moved", function()
    local source = [[for _, id in ipairs { %s } do file.append("out.txt", id .. "\n") end error()]]
    local project = resume.create_project(source:format "1, 3")
    project:run("run flow.lua"):exits(1)
    resume.write_workflow(project, source:format "1, 2, 4, 3")
    t.assert_contains("resume_diverged", project:run("resume"):exits(1).stderr)
    assert.equal("1 3 4", read_lines(project, "out.txt"))
  end)

  local CATCHING = [[for id = 1, 4 do
      local ok, problem = pcall(acme.quote, { id = id })
      file.append("out.txt", id .. ":" .. (ok and "ok" or problem.code) .. "\n")
      if not ok then file.append("errors.txt", id .. "\n") end
    end]]

  it("leave no trace of a quota that the script caught", function()
    local project = resume.create_project(CATCHING .. " acme.quote {}")
    project:run("run flow.lua --max-calls 2"):exits(75)
    assert.equal("3 4", read_lines(project, "errors.txt"))
    project:run("resume --max-calls 9"):ok()
    assert.equal("1:ok 2:ok 3:ok 4:ok", read_lines(project, "out.txt"))
    assert.is_nil(project:read "errors.txt")
  end)

  it("leave no trace of an interrupt that the script caught", function()
    local project, server = resume.create_project(CATCHING, { handler = { "1", { hang = true }, "1" } })
    local run = project:start "run flow.lua"
    local request = server:wait_for(2)
    run:signal "sigterm"
    request:answer "1"
    run:exits(130)
    project:run("resume"):ok()
    assert.equal("1:ok 2:ok 3:ok 4:ok", read_lines(project, "out.txt"))
  end)

  it("replace those that followed a failure, once a retry has repaired it", function()
    local project = resume.create_project(CATCHING .. ' assert(not io.open "errors.txt")', {
      handler = { "1", { status = 500 }, "1" },
    })
    project:run("run flow.lua"):exits(1)
    project:run("resume"):ok()
    assert.equal("1:ok 2:ok 3:ok 4:ok", read_lines(project, "out.txt"))
    assert.is_nil(project:read "errors.txt")
  end)

  it("fail if a retry has changed a batch that other lines now follow", function()
    local project = resume.create_project(
      [[local lines = ""
      local _, failures = ration.map({ 1, 2 }, function(id) acme.quote { id = id } lines = lines .. id .. "\n" end,
        { on_error = "collect", concurrency = 1 })
      file.append("out.txt", lines)
      assert(#failures == 0)]],
      { handler = { "1", { status = 500 }, "1" } }
    )
    project:run("run flow.lua"):exits(1)
    project:write("out.txt", "1\nother\n")
    t.assert_contains("resume_diverged", project:run("resume"):exits(1).stderr)
    assert.equal("1 other", read_lines(project, "out.txt"))
  end)

  it("are made again if the run removed the file as it stopped", function()
    local project = resume.create_project [[local ok, problem = pcall(function()
        for id = 1, 4 do acme.quote { id = id } file.append("out.txt", id .. "\n") end
      end)
      if not ok then os.remove "out.txt" error(problem) end]]
    project:run("run flow.lua --max-calls 2"):exits(75)
    project:run("resume"):ok()
    assert.equal("1 2 3 4", read_lines(project, "out.txt"))
  end)

  it("leave no trace of a quota in a file that the script then rewrote", function()
    local project = resume.create_project [[for id = 1, 4 do
        local ok = pcall(acme.quote, { id = id })
        file.append("out.txt", id .. (ok and ":ok\n" or ":failed\n"))
        file.write("new.txt", io.open("out.txt"):read "a")
        assert(os.rename("new.txt", "out.txt"))
        if not ok then file.write("failed.txt", "") end
      end acme.quote {}]]
    project:run("run flow.lua --max-calls 2"):exits(75)
    project:run("resume --max-calls 9"):ok()
    assert.equal("1:ok 2:ok 3:ok 4:ok", read_lines(project, "out.txt"))
    assert.is_nil(project:read "failed.txt")
  end)

  it("leave a file alone that another process has changed since the stop", function()
    local project =
      resume.create_project [[if not pcall(acme.quote, {}) then file.write("status.txt", "failed") end
      acme.quote { id = 1 }]]
    project:run("run flow.lua --max-calls 0"):exits(75)
    project:write("status.txt", "edited")
    project:run("resume --max-calls 9"):ok()
    assert.equal("edited", project:read "status.txt")
  end)

  it("are made once if their text holds a password, whose digest is not stored in clear", function()
    local project = stop_halfway(
      [[file.append("out.txt", id .. os.getenv "DB_PASS" .. "\n")]],
      { env = { DB_PASS = "hunter2hunter" } }
    )
    if not project.env.RATION_STORE then
      assert.matches("97 0 0 [-%d ]+ %[sealed", project:stored())
    end
    project:run("resume"):ok()
    assert.equal("1 2 3 4", (read_lines(project, "out.txt"):gsub("hunter2hunter", "")))
  end)

  it("are not silently missing from a file that only the failed run removed", function()
    local project = resume.create_project [[file.append("out.txt", "1\n")
      if not io.open "ready" then os.remove "out.txt" error() end]]
    project:run("run flow.lua"):exits(1)
    project:write("ready", "")
    t.assert_contains("resume once more", project:run("resume"):exits(1).stderr)
    project:run("resume"):ok()
    assert.equal("1\n", project:read "out.txt")
  end)
end)

describe("a resumed run", function()
  local function respond_with_id(request)
    return { body = "id\n" .. (request.query.id or "") .. "\n", headers = { ["Content-Type"] = "text/csv" } }
  end

  it("reads each download that it read, though a later one replaced it", function()
    local project = resume.create_project(
      [[local ids = {}
      for id = 1, 4 do acme.quote({ id = id }, { download = "t.csv" }) ids[id] = csv.read("t.csv")[1].id end
      return table.concat(ids, " ")]],
      { handler = respond_with_id }
    )
    project:run("run flow.lua --max-calls 2"):exits(75)
    assert.equal("1 2 3 4", project:run("resume"):json())
  end)

  it("downloads to one path again after SIGTERM during a download", function()
    local project, server = resume.create_project(
      [[local ids = {}
      for id = 1, 3 do acme.quote({ id = id }, { download = "t.csv" }) ids[id] = csv.read("t.csv")[1].id end
      return table.concat(ids, " ")]],
      { handler = { respond_with_id, { hang = true }, respond_with_id } }
    )
    local run = project:start "run flow.lua"
    local request = server:wait_for(2)
    run:signal "sigterm"
    t.sleep(0.1)
    request:answer(respond_with_id)
    run:exits(130)
    assert.equal("1 2 3", project:run("resume"):json())
  end)

  it("does not pay again for a download that it has read and removed", function()
    local project, server = resume.create_project(
      [[local ids = {}
      for id = 1, 4 do
        acme.quote({ id = id }, { download = "t.csv" }) ids[id] = csv.read("t.csv")[1].id assert(os.remove "t.csv")
      end
      return table.concat(ids, " ")]],
      { handler = respond_with_id }
    )
    project:run("run flow.lua --max-calls 2"):exits(75)
    assert.equal("1 2 3 4", project:run("resume"):json())
    assert.same({ 4 }, { server:count(), project:read "t.csv" })
  end)

  it("finds a file absent that it found absent before it downloaded it", function()
    local project, server = resume.create_project(
      [[for id = 1, 2 do
      if not io.open(id .. ".csv") then acme.quote({ id = id }, { download = id .. ".csv" }) acme.order { id = id } end
    end]],
      { handler = respond_with_id }
    )
    project:run("run flow.lua --max-calls 1"):exits(75)
    project:run("resume --max-calls 9"):ok()
    assert.equal("1 2", resume.get_order_ids(server))
    assert.equal(4, server:count())
  end)

  it("gives each command the file that it had", function()
    local project =
      stop_halfway [[file.write("in.txt", id .. "\n") local text = io.popen("cat in.txt"):read "a"
      os.execute "cp in.txt copy.txt" assert(os.rename("copy.txt", id .. ".txt")) assert(os.remove "in.txt")
      io.stdout:write(text)]]
    assert.equal("1\n2\n3\n4\n", project:run("resume"):ok().stdout)
    assert.same({ "1\n" }, { project:read "1.txt", project:read "in.txt", project:read "copy.txt" })
  end)

  for name, write in pairs {
    ["file.write"] = 'file.write("out.txt", "ours")',
    ["a rename"] = 'file.write("new.txt", "ours") os.rename("new.txt", "out.txt")',
  } do
    it("writes a file again that another run has replaced: " .. name, function()
      local project = resume.create_project(write .. ' acme.quote {} return io.open("out.txt"):read "a"')
      project:run("run flow.lua --max-calls 0"):exits(75)
      project:write("out.txt", "theirs")
      assert.equal("ours", project:run("resume --max-calls 1"):json())
    end)
  end

  it("requires a module as it was before the run rewrote it", function()
    local project = resume.create_project(
      [[local count = require "count" + 1
      file.write("count.lua", "return " .. count) acme.quote {} return count]],
      { files = { ["count.lua"] = "return 1" } }
    )
    project:run("run flow.lua --max-calls 0"):exits(75)
    assert.equal(2, project:run("resume --max-calls 1"):json())
  end)
end)

it("a handle in mode a follows its file through a rename", function()
  local project = t.project()
  project
    :script(
      [[local log = io.open("log", "a") log:write "1" os.rename("log", "log.1") log:write "2" log:close()]]
    )
    :ok()
  assert.same({ "12" }, { project:read "log.1", project:read "log" })
end)

describe("a replacement that a kill interrupted before its rename", function()
  it("leaves no temporary file once the target is written again", function()
    local project = resume.create_project 'file.write("out.txt", "new")'
    project:write(".ration-7d79d7eb", "partial") -- the suffix is g_str_hash of "out.txt"
    project:run("run flow.lua"):ok()
    assert.equal("new", project:read "out.txt")
    assert.is_nil(project:read ".ration-7d79d7eb")
  end)
end)

describe("a caught failure that a rewrite of a file has followed", function()
  it("is raised again when the stopped run is resumed", function()
    local project, server = resume.create_project(
      [[for id = 1, 2 do
        local result = pcall(acme.quote, { id = id }) and "ok" or "failed"
        file.write("out.txt", io.open("out.txt"):read "a" .. result .. "\n")
      end
      acme.quote { id = 3 }]],
      { handler = { { status = 500 }, "1" }, files = { ["out.txt"] = "" } }
    )
    project:run("run flow.lua --max-calls 2"):exits(75)
    project:run("resume --max-calls 9"):ok()
    assert.equal("failed ok", read_lines(project, "out.txt"))
    assert.equal(3, #server.requests)
  end)
end)
