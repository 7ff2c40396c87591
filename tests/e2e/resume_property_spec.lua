-- Stop and resume equals an uninterrupted run. RESUME_SEEDS sets how many workflows are tried, from RESUME_SEED on.
local dir = require "pl.dir"
local generator = require "support.workflow_generator"
local loop = require "support.loop"
local path = require "pl.path"
local stringx = require "pl.stringx"
local t = require "support"
local tablex = require "pl.tablex"

local FIRST_SEED = tonumber(os.getenv "RESUME_SEED") or 1
local SEED_COUNT = tonumber(os.getenv "RESUME_SEEDS") or 12
local MAX_STOPS = 4

local SETTINGS = [[
  retry: {tries: 1}
  operations:
    get: {get: /get}
    post: {post: /post}
]]

-- `should_fail_once(label)` decides a call that fails transiently.
local function create_project(source, should_fail_once, on_request)
  local project, server = t.acme(SETTINGS, function(request)
    on_request(request)
    local kind = request.query.fails
    local status = tonumber(kind) or kind == "once" and should_fail_once(request.query.label) and 500 or 200
    return { status = status, json = #(request.query.label or ""), delay = math.random(0, 3) / 1000 }
  end, { files = generator.FILES })
  project:write("flow.lua", source)
  return project, server
end

local function without_clock(text)
  return (text:gsub("@%d+", "@"))
end

local function get_posts(server)
  local posts = {}
  for _, request in ipairs(server.requests) do
    if request.json then
      assert.is_nil(posts[request.json.label], "sent twice: " .. request.json.label)
      posts[request.json.label] = request.json
    end
  end
  return posts
end

local function get_outcome(project, server)
  local outcome = { posts = {}, files = {}, state = project:run("run state.lua"):json() }
  for label, post in pairs(get_posts(server)) do
    outcome.posts[label] = post.trace
  end
  for _, file in ipairs(dir.getfiles(project.dir)) do
    local name, lines = path.basename(file), stringx.splitlines(without_clock(t.read(file)))
    if name:find "^shared" then
      table.sort(lines)
    end
    outcome.files[name] = not name:find "%.lua$" and name ~= "ration.yaml" and lines or nil
  end
  return outcome
end

-- Runs the workflow to its end through random stops. Returns the stderr of all its processes.
local function run_with_stops(project, trigger, stops)
  local command, stderr = "run flow.lua -o result.json", ""
  for stop_number = 1, MAX_STOPS + 1 do
    local method = stop_number <= MAX_STOPS and ({ "quota", "sigterm", "sigkill" })[math.random(3)]
    local request_count = math.random(8)
    local process =
      project:start(command .. " --max-calls " .. (method == "quota" and request_count - 1 or 9999))
    trigger.remaining = method and method ~= "quota" and request_count or math.huge
    function trigger.fire()
      loop.after(math.random(0, 4) / 1000, function()
        return process.status or process:signal(method)
      end)
    end
    stderr = stderr .. process:wait().stderr
    if process.status == 0 or stderr:find "run 1 is done" then
      return stderr
    end
    table.insert(stops, method)
    assert(method and process.status > 2, tostring(process))
    project.clock:skip(math.random(0, 100))
    command = "resume 1"
  end
end

describe("stop and resume equals an uninterrupted run", function()
  local stops = {}

  for seed = FIRST_SEED, FIRST_SEED + SEED_COUNT - 1 do
    it("with seed " .. seed, function()
      math.randomseed(seed)
      local source, request_counts, trigger = generator.generate(), {}, {}
      local project, server = create_project(source, function(label)
        request_counts[label] = (request_counts[label] or 0) + 1
        return request_counts[label] == 1
      end, function()
        trigger.remaining = trigger.remaining - 1
        return trigger.remaining == 0 and trigger.fire()
      end)
      local stderr = run_with_stops(project, trigger, stops)

      -- The uninterrupted run gets the last response that each call got in the other.
      local reference, reference_server = create_project(source, function(label)
        return request_counts[label] == 1
      end, function() end)
      reference:run("run flow.lua -o result.json"):ok()

      for _, each in ipairs { project, reference } do
        each:write("state.lua", 'return require("ration").state')
      end
      local expected, actual = get_outcome(reference, reference_server), get_outcome(project, server)
      for label in stderr:gmatch "in flight: (%S+)" do
        actual.posts[label] = actual.posts[label] or expected.posts[label]
      end
      local context = source:match 'label = "main"(.*)' .. stderr
      assert.same(expected.posts, actual.posts, context)
      for name in pairs(tablex.union(expected.files, actual.files)) do
        assert.same({ [name] = expected.files[name] }, { [name] = actual.files[name] }, context)
      end
      assert.same(expected.state, actual.state, context)
      for label, post in pairs(get_posts(server)) do
        t.assert_contains(("t%s,%s\n"):format(post.clock, label), project:read "shared_posts.csv")
      end
    end)
  end

  it("has stopped a run", function()
    assert.is_true(#stops > 0)
  end)
end)
