-- Lua's own file and command functions under --sandbox and in a replay.
local t = require "support"

local FILES =
  { ["keep.txt"] = "real\n", ["log.txt"] = "real\n", ["gone.txt"] = "real\n", ["old.txt"] = "real\n" }

local SOURCE = [[
  local function read(path) local handle <close> = io.open(path) return handle and handle:read "a" or false end
  local out = assert(io.open("keep.txt", "w")) out:write "return 1\n" out:close()
  out = assert(io.open("log.txt", "a")) out:write "more\n" out:close()
  io.output "new.txt" io.write "new\n" io.close()
  assert(os.remove "gone.txt")
  assert(os.rename("old.txt", "moved.txt"))
  out = assert(io.open("moved.txt", "r+")) out:write "R" out:close()
  assert(io.open("/dev/null", "w")):close()
  return { dofile "keep.txt", io.lines "new.txt"(), read "gone.txt", read "old.txt", read "moved.txt",
    (select(3, os.remove "gone.txt")) }]]

local RESULT = { 1, "new", false, false, "Real\n", 2 }

local function assert_redirected(project, directory)
  for name, text in pairs(FILES) do
    assert.equal(text, project:read(name))
  end
  assert.same({}, { project:read "new.txt", project:read "moved.txt" })
  assert.equal("return 1\n", project:read(directory .. "/keep.txt"))
  assert.equal("more\n", project:read(directory .. "/log.txt"))
  assert.equal("new\n", project:read(directory .. "/new.txt"))
end

describe("io and os", function()
  it("leave real files alone under --sandbox", function()
    local project = t.project { files = FILES }
    assert.same(RESULT, project:eval(SOURCE, "--sandbox"))
    assert_redirected(project, "sandbox-out")
  end)

  it("leave real files alone in a replay", function()
    local project = t.project { files = FILES }
    assert.same(RESULT, project:eval(SOURCE))
    assert.equal("real\nmore\n", project:read "log.txt")
    assert(os.remove(project:path "new.txt") and os.remove(project:path "moved.txt"))
    for name, text in pairs(FILES) do
      project:write(name, text)
    end
    assert.same(RESULT, project:run("replay 1"):json())
    assert_redirected(project, "replay-out")
  end)

  it("do not follow a link out of the sandbox", function()
    local project = t.project { files = FILES }
    project:run({ "check", shell = "mkdir sandbox-out && ln -s ../keep.txt ../log.txt sandbox-out" }):ok()
    project:script('io.open("keep.txt", "w"):write("x"):close()', "--sandbox"):ok()
    project:script('io.open("log.txt", "a"):write("x"):close()', "--sandbox"):exits(1)
    assert.same({ "real\n", "real\n" }, { project:read "keep.txt", project:read "log.txt" })
  end)

  it("report errors as plain Lua does", function()
    local source = [[return { select(2, io.open "none"), select(2, io.open("none/x", "w")),
      select(2, io.open("none/x", "a")), select(2, io.open("none", "r+")), select(2, io.open(".", "w")),
      select(2, os.remove "none"), select(2, pcall(io.open, "x", "z")), io.type(io.open("x", "a")) }]]
    local project = t.project { files = { ["plain.lua"] = source } }
    local plain = [[lua5.4 -e 'print(table.concat(dofile "plain.lua", "\n"))']]
    local expected = project:run({ "check", shell = plain }):ok().stdout
    assert.equal(expected, table.concat(project:eval(source), "\n") .. "\n")
  end)

  for _, source in ipairs { 'os.execute "touch ran"', 'io.popen("touch ran"):close()' } do
    it("run no command under --sandbox or in a replay without --allow-commands: " .. source, function()
      local project = t.project()
      project:script(source, "--allow-commands"):ok()
      for _, command in ipairs { "run script1.lua --sandbox", "replay 1" } do
        assert(os.remove(project:path "ran"))
        t.assert_contains("--allow-commands", project:run(command):exits(2).stderr)
        assert.is_nil(project:read "ran")
        project:run(command .. " --allow-commands"):ok()
      end
      assert.equal("", project:read "ran")
    end)
  end
end)
