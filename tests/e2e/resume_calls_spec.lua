-- What the server sees of a run that is stopped and resumed.
local resume = require "support.resume"
local t = require "support"

local ORDERS = [[
  local has_quote = pcall(acme.quote, {})
  for id = 1, 4 do
    acme.order { id = id, at = os.time() }
    csv.append("orders.csv", { id = id, at = os.date "%c" })
  end
  return has_quote]]

local function get_row_ids(project)
  return (resume.read_lines(project, "orders.csv"):gsub(",%a%a%a %a[^:]*:%d%d:%d%d %d+", ""))
end

describe("orders that hold the time, after a failure that the script caught", function()
  local FAILING_QUOTE = { ["/quote"] = { { status = 500 }, "1" }, ["/order"] = "{}" }

  it("are each sent and appended once by `ration resume`", function()
    local project, server = resume.create_project(ORDERS, { handler = FAILING_QUOTE })
    project:run("run flow.lua --max-calls 3"):exits(75)
    project.clock:skip(1)
    assert.is_false(project:run("resume --max-calls 9"):json())
    assert.equal("1 2 3 4", resume.get_order_ids(server))
    assert.equal("id,at 1 2 3 4", get_row_ids(project))
  end)

  it("are each sent and appended once by a job that parks", function()
    local project, server = resume.create_project(ORDERS, {
      handler = FAILING_QUOTE,
      settings = "limits: {day: {max: 2, per: day}}",
      top = 'jobs: {orders: {script: flow.lua, cron: "0 13 10 6 *"}}',
    })
    project:run({ "schedule", "--until", "2026-06-14T00:00:00Z" }):ok()
    t.assert_fields({ state = "done", sittings = 3 }, project:run("show 1 --json"):json())
    assert.equal("1 2 3 4", resume.get_order_ids(server))
    assert.equal("id,at 1 2 3 4", get_row_ids(project))
  end)

  it("are each sent and appended once by a job's retry, which also repeats the failed call", function()
    local project, server = resume.create_project(ORDERS:gsub("return has_quote", "assert(has_quote)"), {
      handler = FAILING_QUOTE,
      top = 'jobs: {orders: {script: flow.lua, cron: "0 13 10 6 *", retries: 1}}',
    })
    project:run({ "schedule", "--until", "2026-06-11T00:00:00Z" }):ok()
    t.assert_fields({ state = "done", sittings = 2 }, project:run("show 1 --json"):json())
    assert.equal("1 2 3 4", resume.get_order_ids(server))
    assert.equal("id,at 1 2 3 4", get_row_ids(project))
  end)
end)

describe("a resumed task", function()
  it("sends each order of a map once after kill -9, though one item was slow", function()
    local has_hung
    local project, server = resume.create_project(
      [[local ids = {}
      for id = 1, 300 do ids[id] = id end
      ration.map(ids, function(id)
        acme.quote { id = id }
        acme.order { id = id, at = os.time(), nonce = math.random(1e9) }
      end)]],
      {
        handler = function(request)
          local id = tonumber(request.query.id)
          local hangs = not has_hung and id and (id == 7 or id > 200)
          return { json = {}, hang = hangs, skip = id and id % 50 == 0 and 1 or nil }
        end,
      }
    )
    local run = project:start "run flow.lua"
    t.wait_for(function()
      return server:count "/quote" == 215
    end, "all 16 tasks to hang")
    run:kill()
    has_hung = true
    project.clock:skip(5)
    project:run("resume"):ok()
    assert.equal(300, server:count "/order")
    assert.equal(300 + 16, server:count "/quote")
  end)

  it("gets the quota, source and age that it got before", function()
    local project, server = resume.create_project(
      [[acme.quote {} ration.sleep(5)
      local response = acme.quote:fetch {}
      acme.order { id = 1, left = ration.quota("acme")[1].left, source = response.source, age = response.age }
      acme.order { id = 2 }]],
      { settings = "limits: {day: {max: 100, per: day}}\ncache: 1h" }
    )
    project:run("run flow.lua --max-calls 2"):exits(75)
    t.assert_fields({ left = 99, source = "cache" }, server.requests[2].json)
    project.clock:skip(60)
    project:run("resume"):ok()
    assert.equal("1 2", resume.get_order_ids(server))
    assert.matches(
      "\n *1 [^\n]*acme.order [^\n]*id=1.*\n *2 [^\n]*acme.order id=2",
      project:run("show"):ok().stdout
    )
  end)

  it("gets its own response to a call that other tasks made too", function()
    local project, server = resume.create_project(
      [[return ration.map({ 1, 2 }, function(id)
        acme.quote { id = id }
        local ticket = acme.order {}
        acme.order { id = id, ticket = ticket }
        return ticket
      end)]],
      {
        handler = function(request)
          return { json = request.number, hang = request.query.id == "1" and request.number <= 2 }
        end,
      }
    )
    local run = project:start "run flow.lua"
    server:wait_for(4)
    t.wait_for(function()
      return project:run("show --json"):json().answered == 3
    end)
    run:kill()
    assert.same({ 6, 3 }, project:run("resume"):json())
    assert.equal("2 1", resume.get_order_ids(server))
  end)

  it("times out where it timed out, without waiting again", function()
    local project, server = resume.create_project(
      [[local _, problem = pcall(ration.with_timeout, ration.params.timeout, acme.quote, {})
      acme.order { id = 1, cause = problem.code }
      acme.order { id = 2 }]],
      { handler = { ["/quote"] = { hang = true }, ["/order"] = "{}" } }
    )
    project:run("run flow.lua -p timeout=300ms --max-calls 2"):exits(75)
    local quote_count = server:count "/quote"
    project:run("resume -p timeout=1h"):ok()
    assert.equal("1 2", resume.get_order_ids(server))
    assert.equal(quote_count, server:count "/quote")
  end)

  it("draws random numbers that do not depend on other tasks", function()
    local project = t.project()
    local source = [[math.randomseed(42)
      return { math.random(1e9), ration.map({ 1, 2, 3 }, function(index)
        ration.sleep(%s)
        return math.random(1e9)
      end) }]]
    local numbers = project:eval(source:format "index")
    assert.same(numbers, project:eval(source:format "4 - index", { env = { RATION_SEED = "2" } }))
    math.randomseed(42)
    assert.equal(math.random(1e9), numbers[1])
    assert.not_equal(numbers[2][1], numbers[2][2])
    t.assert_contains(
      "script3.lua:1: bad argument #2 to 'random'",
      project:script("math.random(2, 1)").stderr
    )
  end)
end)

describe("a resumed run's timers", function()
  local SLOW_QUOTE = { ["/quote"] = { body = "false", delay = 0.2 }, ["/order"] = "{}" }

  -- The first execution parks after its order.
  local function assert_same_branch(condition, options)
    local source =
      "acme.order { id = %s } if not ration.params.go then os.exit(75) end acme.order { id = 'end' }"
    local project, server = resume.create_project(source:format(condition), options)
    project:run("run flow.lua"):exits(75)
    local request_count, first_id = server:count(), resume.get_order_ids(server)
    project:run("resume -p go=1"):ok()
    assert.equal(first_id .. " end", resume.get_order_ids(server))
    assert.equal(request_count + 1, server:count())
    project:run("replay 1"):ok()
    return first_id
  end

  it("expire a timeout around a polling loop where it expired", function()
    local poll = [[select(2, pcall(ration.with_timeout, 0.5, function()
      while not acme.quote {} do ration.sleep(0.2) end
    end)).code]]
    assert.equal("timeout", assert_same_branch(poll, { handler = SLOW_QUOTE, real_clock = true }))
  end)

  it("give a timeout around an order the same code", function()
    local order = "select(2, pcall(ration.with_timeout, 0.3, acme.order, { slow = true })).code"
    local function handler(request)
      return { json = {}, hang = request.json.slow }
    end
    assert.equal("timeout", assert_same_branch(order, { handler = handler, real_clock = true }))
  end)

  it("end a sleep before the response that it ended before", function()
    local race = [[(function()
      local has_response
      local task = ration.spawn(function() acme.quote {} has_response = true end)
      ration.sleep(0.01)
      local seen = tostring(task:done()) .. "," .. tostring(has_response)
      task:wait()
      return seen
    end)()]]
    assert.equal(
      "false,nil",
      assert_same_branch(
        race,
        { handler = { ["/quote"] = { json = 1, delay = 0.5 }, ["/order"] = "{}" }, real_clock = true }
      )
    )
  end)

  it("give a failed run's timeout its whole time again", function()
    local project = resume.create_project(
      "return ration.with_timeout(ration.params.timeout, acme.quote, {})",
      { handler = { hang = true } }
    )
    project:run("run flow.lua -p timeout=100ms"):exits(1)
    project.servers[1].handler = "7"
    assert.equal(7, project:run("resume -p timeout=1h"):json())
  end)
end)

describe("a failure that the script caught", function()
  it("is retried once, so that it cannot use up every resume's quota", function()
    local project, server =
      resume.create_project("for id = 1, 3 do pcall(acme.quote, { id = id }) end acme.order { id = 1 }", {
        handler = { ["/quote"] = { status = 500 }, ["/order"] = "{}" },
      })
    local status = project:run("run flow.lua --max-calls 2").status
    for _ = 1, 3 do
      status = status == 75 and project:run("resume").status or status
    end
    assert.same({ 0, "1" }, { status, resume.get_order_ids(server) })
  end)

  local FALLBACK =
    [[if pcall(acme.quote, {}) then %s else ration.http { url = "$URL/fallback", json = {} } end
    assert(ration.params.go)]]
  local FAILING_ONCE = { ["/quote"] = { { status = 500 }, "1" }, ["*"] = "{}" }

  it("does not let a retry send the primary call after the fallback", function()
    local project, server =
      resume.create_project(FALLBACK:format "acme.order { id = 1 }", { handler = FAILING_ONCE })
    project:run("run flow.lua"):exits(1)
    t.assert_contains("/fallback", project:run("resume -p go=1"):exits(1).stderr)
    assert.equal(0, server:count "/order")
  end)

  it("is reported if a retry leaves out a call that was sent", function()
    local project = resume.create_project(FALLBACK:format "", { handler = FAILING_ONCE })
    project:run("run flow.lua"):exits(1)
    t.assert_contains("1 call with side effects", project:run("resume -p go=1"):ok().stderr)
  end)
end)

describe("a resume that diverges", function()
  local SOURCE = [[for id = 1, 3 do
    file.write(pcall(acme.order, { id = id, size = %d }) and "ok" or "failed" .. id, "")
  end acme.quote {}]]

  local function stop_and_edit(before, after, options)
    local project, server = resume.create_project(before, options)
    project:run("run flow.lua --max-calls 2"):exits(75)
    resume.write_workflow(project, after)
    return project, server
  end

  it("fails with both sets of arguments and sends nothing, even under pcall", function()
    local project, server = stop_and_edit(SOURCE:format(10), SOURCE:format(20))
    local stderr = project:run("resume"):exits(1).stderr
    for _, part in ipairs {
      "resume_diverged",
      '{"id":1,"size":10}',
      '{"id":1,"size":20}',
      "--allow-divergence",
    } do
      t.assert_contains(part, stderr)
    end
    assert.equal(2, server:count())
    assert.is_nil(project:read "failed1")
    resume.write_workflow(project, SOURCE:format(10))
    project:run("resume"):ok()
    assert.equal("1 2 3", resume.get_order_ids(server))
  end)

  it("sends the call with --allow-divergence, which holds for that resume only", function()
    local project, server = stop_and_edit(SOURCE:format(10), SOURCE:format(20))
    project:run("resume --allow-divergence --max-calls 1"):exits(75)
    project:run("resume --max-calls 1"):exits(75)
    assert.equal("1 2 1 2", resume.get_order_ids(server))
    resume.write_workflow(project, SOURCE:format(30))
    t.assert_contains("resume_diverged", project:run("resume"):exits(1).stderr)
    assert.equal(4, server:count())
  end)

  it("shows the bodies of a call by URL", function()
    local source = [[for id = 1, 3 do ration.http { url = "$URL/hook", json = { text = "%s" } } end]]
    local project, server = stop_and_edit(source:format "old", source:format "new")
    assert.matches('/hook {"text":"new"}.*/hook {"text":"old"}', project:run("resume"):exits(1).stderr)
    assert.equal(2, server:count())
  end)

  local ORDER = "local function order(id) acme.order { id = id, nonce = math.random(1e9) } end "
  for name, versions in pairs {
    ["into a timeout"] = {
      "for id = 1, 3 do order(id) end",
      "for id = 1, 3 do ration.with_timeout(9, order, id) end",
    },
    ["to another index of a map"] = { "ration.map({ 1, 2, 3 }, order)", "ration.map({ 0, 1, 2, 3 }, order)" },
  } do
    it("is noticed when an edit moves the call " .. name, function()
      local project, server = stop_and_edit(ORDER .. versions[1], ORDER .. versions[2])
      t.assert_contains("resume_diverged", project:run("resume --max-calls 9"):exits(1).stderr)
      assert.equal(2, server:count())
    end)
  end

  it("is not assumed when items are added or reordered, and their calls are unchanged", function()
    local source = "ration.map({ %s }, function(id) acme.order { id = id } end)"
    local project, server = stop_and_edit(source:format "1, 2, 3", source:format "0, 2, 1")
    project:run("resume"):ok()
    assert.equal(3, server:count())
    assert.equal(0, server.requests[3].json.id)
  end)

  it("is not assumed for the correction of a call that the server rejected", function()
    local project, server =
      resume.create_project("acme.order { id = -1 }", { handler = { { status = 400 }, "{}" } })
    project:run("run flow.lua"):exits(1)
    resume.write_workflow(project, "acme.order { id = 1 }")
    project:run("resume"):ok()
    assert.equal("-1 1", resume.get_order_ids(server))
  end)

  it("fails a job without using its retries", function()
    local project, server =
      resume.create_project("acme.order { id = 1, at = tostring {} .. os.clock() } error()", {
        top = 'jobs: {orders: {script: flow.lua, cron: "0 13 10 6 *", retries: 5}}',
      })
    project:run({ "schedule", "--until", "2026-06-11T00:00:00Z" }):ok()
    local run = project:run("show 1 --json"):json()
    assert.same({ "failed", 2, "resume_diverged" }, { run.state, run.sittings, run.error.code })
    assert.equal(1, server:count())
  end)
end)
