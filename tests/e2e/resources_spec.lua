-- A machine that lacks something, and input that would take all it has.
local Process = require "support.process"
local t = require "support"
local uv = require "luv"

local OPERATIONS = [[
limits: {day: {max: 1000, per: day}}
operations: {quote: {get: /quote}}
]]

describe("stdout", function()
  local function in_shell(source, redirection)
    local line = ('{ "$@"; echo "status $?" >&2; } %s'):format(redirection)
    return t.project():script(source, { shell = line }):ok().stderr
  end

  it("may be left unread, as by head", function()
    assert.equal("status 0\n", in_shell("return ('x'):rep(1e6)", "| true"))
  end)

  it("stops a script that keeps printing to no one", function()
    assert.matches("cannot print.*status 1", in_shell("while true do pcall(print, 1) end", "| true"))
  end)

  it("fails the run when it is closed or full", function()
    assert.matches("cannot write the result.*status 1", in_shell("return 1", ">&-"))
    assert.matches("No space left.*status 1", in_shell("return 1", ">/dev/full"))
  end)

  it("fails any other command too when it is full", function()
    local project = t.project()
    for _, command in ipairs { "--version", "help", "check", "gc", "quota" } do
      t.assert_contains("No space left", project:run({ command, shell = '"$@" >/dev/full' }):exits(1).stderr)
    end
  end)

  it("may be closed with stdin and stderr, and a resume then gives the result for nothing", function()
    local project, server = t.acme(OPERATIONS, { json = { price = 1 } })
    local source = "local quote = acme.quote {}; ration.log(('x'):rep(1e4)); return quote"
    project:script(source, { shell = '"$@" <&- >&- 2>&-' }):exits(1)
    assert.same({ price = 1 }, project:run("resume"):json())
    assert.same({ 1, 1 }, { server:count(), project:quota().day.used })
  end)
end)

describe("file descriptors", function()
  local CROWD =
    "local n = {}; for i = 1, 60 do n[i] = { i = i } end; return #ration.map(n, acme.quote, { concurrency = 60 })"

  local function within(limit)
    return { shell = ('ulimit -n %d; exec "$@"'):format(limit) }
  end

  it("that are too few are refused before anything is sent", function()
    local project, server = t.acme(OPERATIONS)
    for _, limit in ipairs { 8, 9, 14, 31 } do
      t.assert_contains("`ulimit -n`", project:script(CROWD, within(limit)):exits(2).stderr)
    end
    assert.equal(0, server:count())
  end)

  it("that are few are enough for a crowd of calls", function()
    local project, server = t.acme(OPERATIONS, { delay = 0.002, json = {} })
    assert.equal(60, project:eval(CROWD, within(36)))
    assert.same({ 60, 60 }, { server:count(), project:quota().day.used })
  end)

  it("that a script has used up fail its call at once, at no cost", function()
    local project = t.acme(OPERATIONS)
    local raised = project:error_of(
      [[local files = {}
      local _ <close> = setmetatable({}, { __close = function() for _, file in ipairs(files) do file:close() end end })
      for file in function() return io.open "/dev/null" end do files[#files + 1] = file end
      acme.quote {}]],
      within(64)
    )
    t.assert_contains("all 64 file descriptors in use", raised.message)
    assert.same({ 1, 0 }, { raised.attempts, project:quota().day.used })
  end)
end)

describe("a file that cannot grow", function()
  -- Each file may have 1,000 blocks of 512 bytes.
  local LIMITED = { shell = 'ulimit -f 1000; exec "$@"' }

  for _, write in ipairs { "write", "append" } do
    it("is left as it was by file." .. write, function()
      local project = t.project { files = { ["out.txt"] = "old\n" } }
      local raised = project:error_of(("ration.file.%s('out.txt', ('x'):rep(1e6))"):format(write), LIMITED)
      assert.equal("not_saved", raised.code)
      t.assert_contains("out.txt: File too large", raised.message)
      assert.equal("old\n", project:read "out.txt")
    end)
  end
end)

it("completes on resume an append that a kill cut short", function()
  local project = t.project { files = { ["out.csv"] = "" } }
  local holder = Process.start({ "flock", project:path "out.csv", "cat" }, { stdin = true })
  holder:write "locked\n"
  holder:wait_for "locked"
  local run = project:start_script "ration.csv.append('out.csv', { { n = 10 }, { n = 20 }, { n = 30 } })"
  t.wait_for(function()
    for descriptor = 3, 32 do
      local link = ("/proc/%d/fd/%d"):format(run.pid, descriptor)
      local stat = uv.fs_readlink(link) == project:path "out.csv" and uv.fs_lstat(link)
      if stat and stat.mode & tonumber("200", 8) ~= 0 then -- it is open for writing
        return true
      end
    end
  end, "the append")
  run:kill()
  holder:kill()
  project:write("out.csv", "n\n10\n2")
  project:run("resume"):ok()
  assert.equal("n\n10\n20\n30\n", project:read "out.csv")
end)

describe("a compression bomb", function()
  -- gzip writes a long run of one byte as a long run of another, so this unpacks to 4 GB.
  local function bomb()
    local start = t.gzip(("0"):rep(1e6)):sub(1, 200)
    return { body = start .. start:sub(-1):rep(4e6), headers = { ["Content-Encoding"] = "gzip" } }
  end

  for name, options in pairs { reply = "{}", download = "{ download = 'out' }" } do
    it("is refused as a " .. name, function()
      local project, server = t.acme(OPERATIONS .. "max_reply_size: 1MB", bomb)
      local raised = project:error_of(("acme.quote({}, %s)"):format(options))
      assert.equal("result_too_large", raised.code)
      t.assert_contains("max_reply_size", raised.message)
      assert.same({ 1 }, { server:count(), project:read "out" })
    end)
  end
end)

describe("deep nesting", function()
  local DEEP = ("["):rep(1e6) .. ("]"):rep(1e6)
  local DEEP_TABLE = "local deep = {}; for _ = 1, 1e5 do deep = { deep } end; "

  it("is refused in a reply", function()
    local raised = t.acme(OPERATIONS, DEEP):error_of "acme.quote {}"
    assert.equal("bad_response", raised.code)
    t.assert_contains("nested more than 512 deep", raised.message)
  end)

  for name, source in pairs {
    ["a result"] = "return deep",
    ["arguments"] = "acme.quote { deep = deep }",
    ["the state"] = "ration.state.deep = deep",
    ["a CSV cell"] = "ration.csv.write('out.csv', { { deep = deep } })",
    ["YAML to write"] = "require('ration.yaml').encode(deep)",
  } do
    it("is refused in " .. name, function()
      local project, server = t.acme(OPERATIONS)
      assert.matches("nest[^\n]* 512", project:script(DEEP_TABLE .. source):exits(1).stderr)
      assert.equal(0, server:count())
    end)
  end

  it("is refused in the configuration", function()
    local check = t.project({ config = "x-deep: " .. DEEP }):run("check"):exits(2)
    t.assert_contains("ration.yaml:1: nested more than 128 levels deep", check.stderr)
  end)
end)

describe("YAML aliases", function()
  -- Each level names the one below nine times.
  local function bomb(levels)
    local lines = { "x-0: &a0 lol" }
    for level = 1, levels do
      local items = {}
      for key = 1, 9 do
        items[key] = ("k%d: *a%d"):format(key, level - 1)
      end
      lines[level + 1] = ("x-%d: &a%d {%s}"):format(level, level, table.concat(items, ", "))
    end
    return table.concat(lines, "\n")
  end

  it("that multiply are refused in the configuration", function()
    local run = t.project({ config = bomb(12) }):script("return 1"):exits(2)
    assert.matches("ration.yaml:%d+: aliases expand to more than 32 MB", run.stderr)
  end)

  it("that multiply are refused in a file that a script reads", function()
    local project = t.project { files = { ["data.yaml"] = bomb(12) } }
    local raised = project:error_of "require('ration.yaml').read 'data.yaml'"
    assert.matches("data.yaml:%d+: aliases expand to more than 32 MB", raised.message)
  end)
end)
