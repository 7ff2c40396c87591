-- Running out of memory, and how much of it a YAML file takes.
local Project = require "support.project"
local jobs = require "support.jobs"
local t = require "support"

local OPERATIONS = [[
limits: {day: {max: 1000, per: day}}
operations: {quote: {get: /quote}, order: {post: /order}, dump: {get: /dump}}
]]

local is_sanitized = t.read(Project.binary):find("__asan_init", 1, true) ~= nil

local function limit_command(ulimit_arguments)
  return ('ulimit %s; exec "$@"'):format(ulimit_arguments)
end

-- 200 MB once it is decompressed: gzip writes a long run of one byte as a long run of another.
local function make_large_response()
  local start = t.gzip(("0"):rep(1e6)):sub(1, 200)
  return { body = start .. start:sub(-1):rep(2e5), headers = { ["Content-Encoding"] = "gzip" } }
end

if is_sanitized then
  it("running out of memory", function()
    t.skip "ASan replaces the allocator and reserves terabytes of address space"
  end)
  return
end

describe("running out of memory", function()
  it("on a response keeps the charge, and a resume repeats no finished call", function()
    local project, server = t.acme(OPERATIONS, {
      ["/order"] = { json = { id = 7 } },
      ["/dump"] = { make_large_response, { json = { rows = 1 } } },
    })
    local source = "return { acme.order({}).id, acme.dump({}).rows }"
    local run = project:script(source, { shell = limit_command "-v 300000" }):exits(1)
    assert.matches(
      "ration: not enough memory; raise `ulimit %-v`.*\nTo continue: ration resume 1\n",
      run.stderr
    )
    assert.same({ 2, 2 }, { server:count(), project:quota().day.used })
    assert.same({ 7, 1 }, project:run("resume 1"):json())
    assert.same({ 3, 3, "/dump" }, { server:count(), project:quota().day.used, server.requests[3].path })
  end)

  for name, source in pairs {
    ["Lua strings"] = "local list = {}; for i = 1, 1e4 do list[i] = block .. i end",
    ["Lua tables, in a task"] = "ration.map({ 1, 2 }, function() local list; while true do list = { list } end end)",
    ["json.encode"] = "ration.json.encode(blocks)",
    ["json.decode"] = "ration.json.decode('[' .. ('[],'):rep(4e6) .. '0]')",
    ["yaml.encode"] = "ration.yaml.encode(blocks)",
    ["yaml.decode"] = "ration.yaml.decode(block:rep(30))",
    ["csv.read"] = "ration.csv.read '/dev/zero'",
    ["json.read"] = "ration.json.read '/dev/zero'",
    ["a request's body"] = "acme.order { blocks = blocks }",
    ["the state"] = "ration.state.blocks = blocks",
    ["the result"] = "return blocks",
  } do
    it("is an error message in " .. name, function()
      local project = t.acme(OPERATIONS)
      local prelude =
        "local block, blocks = ('x'):rep(1 << 20), {}; for i = 1, 500 do blocks[i] = block end; "
      local run = project:script(prelude .. source, { shell = limit_command "-d 100000" }):exits(1)
      t.assert_contains("ration: not enough memory; raise `ulimit -v` or `ulimit -d`", run.stderr)
      t.assert_contains("ration resume 1", run.stderr)
    end)
  end

  it("in Lua can be caught", function()
    local source = "return { pcall(string.rep, 'x', 1 << 30) }"
    assert.same(
      { false, "not enough memory" },
      t.project():eval(source, { shell = limit_command "-v 400000" })
    )
  end)

  it("ends a script that keeps repeating the allocation", function()
    local source = "while true do pcall(string.rep, 'x', 1 << 30) end"
    local run = t.project():script(source, { shell = limit_command "-v 400000" }):exits(1)
    t.assert_contains("ration: not enough memory", run.stderr)
  end)

  it("for the stack is an error message", function()
    local source = "local function recurse() string.gsub('x', 'x', recurse) end; recurse()"
    local run = t.project():script(source, { shell = limit_command "-s 128" }):exits(1)
    t.assert_contains("not enough memory for the stack", run.stderr)
  end)

  it("is no signal under any limit on address space", function()
    local project = t.project { files = { ["flow.lua"] = 'return require("ration.edgar").cik "AAPL"' } }
    local statuses = {}
    for kilobytes = 30000, 400000, 9000 do
      local run = project:run { "run", "flow.lua", "--sandbox", shell = limit_command("-v " .. kilobytes) }
      assert.is_true(run.status < 128, kilobytes .. " KB: " .. run.stderr)
      statuses[run.status] = true
    end
    assert.same({ true, true }, { statuses[0], statuses[1] })
  end)

  it("under a job's `memory` names that setting", function()
    local project, server = jobs.project("dump: {script: job.lua, cron: 0 12 * * *, memory: 50MB}", {
      handler = { make_large_response, { json = {} } },
    })
    project:run("schedule --once"):ok()
    local last = project:run("jobs --json"):json()[1].last
    assert.same(
      { "failed", "not enough memory; the job's `memory` sets how much it may use" },
      { last.state, last.error.message }
    )
    project:run("resume 1"):ok()
    assert.equal(2, server:count())
  end)

  it("under a tool's `memory` is the tool's error", function()
    local project = t.project {
      config = "tools: {encode: {script: encode.lua, description: Encodes., memory: 50MB}}",
      files = {
        ["encode.lua"] = [[local block, blocks = ("x"):rep(1 << 20), {}
          for i = 1, 500 do blocks[i] = block end
          require("ration.json").encode(blocks)]],
      },
    }
    local server = project:start { "mcp", stdin = true }
    local meta = {
      ["io.modelcontextprotocol/protocolVersion"] = "2026-07-28",
      ["io.modelcontextprotocol/clientCapabilities"] = t.json.decode "{}",
    }
    local params = { name = "encode", _meta = meta }
    server:write(t.json.encode { jsonrpc = "2.0", id = 1, method = "tools/call", params = params } .. "\n")
    server:wait_for '"isError":true'
    t.assert_contains("not enough memory; the tool's `memory` sets how much it may use", server.stdout)
  end)
end)

describe("a YAML file", function()
  local FILE_BYTES = 3 << 20

  for name, format in pairs {
    ["one-digit numbers"] = "- 1\n",
    ["distinct words"] = "- word%d\n",
    ["one large mapping"] = "key%d: some value\n",
    ["records"] = "- ticker: T%d\n  price: 12.5\n  tags: [a, b]\n",
    ["anchors"] = "- &anchor%d x\n",
  } do
    it("of " .. name .. " takes at most 10 times its size in memory", function()
      local items, length = {}, 0
      while length < FILE_BYTES do
        items[#items + 1] = format:format(#items)
        length = length + #items[#items]
      end
      local result = t.project({ files = { ["data.yaml"] = table.concat(items) } }):eval [[
        local function get_peak_bytes() return io.open("/proc/self/status"):read("a"):match "VmHWM:%s*(%d+)" * 1024 end
        local before, count = get_peak_bytes(), 0
        for _ in pairs(ration.yaml.read "data.yaml") do count = count + 1 end
        return { count = count, growth = get_peak_bytes() - before }]]
      assert.equal(#items, result.count)
      t.assert_between(length, 10 * length, result.growth)
    end)
  end
end)
