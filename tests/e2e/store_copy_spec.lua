-- ration store copy. Under `make test-postgres`, the team's store is in PostgreSQL.
local postgres = require "support.postgres"
local t = require "support"
local tablex = require "pl.tablex"

local SETTINGS = [[
  limits:
    day: {max: 20, per: day}
    hour: {max: 20, within: 1h}
    names: {max: 9, within: 1h, distinct: n}
    credits: {credits: 50}
  operations:
    quote: {get: /quote, cache: 1d}
    live: {get: /live}
]]

local function echo(request)
  return { json = { n = request.query.n, text = request.query.n:rep(5000) } }
end

local function open(handler)
  local project, server = t.acme(SETTINGS, handler or echo)
  return project, server, project.env.RATION_STORE or project:path "team.db"
end

local function use(project, store)
  project.env.RATION_STORE = store
  return project
end

local function used(project, store)
  local quota = use(project, store):quota()
  return { quota.day.used, quota.hour.used, quota.names.used, quota.credits.used }
end

local function copy(project, from, to)
  return project:run({ "store", "copy", from, to }):ok().stdout
end

describe("ration store copy", function()
  it("moves spending, cache, state and runs there and back, whole", function()
    local project, server, team = open()
    use(project, nil):eval "ration.state.n = acme.quote { n = 1 }.n; return acme.live { n = 2 }.n"
    project:script("acme.live { n = 3 }; assert(io.open 'go'); return 'ended'"):exits(1)
    local history = project:run("show 1 --json"):ok().stdout
    t.assert_contains(
      "Copied 2 runs, 1 cache entry and the spending of 4 limits",
      copy(project, "local", team)
    )
    copy(project, team, "back.db")
    project:write("go", "")
    for _, store in ipairs { team, project:path "back.db" } do
      assert.same({ 3, 3, 3, 3 }, used(project, store))
      assert.equal(history, project:run("show 1 --json"):ok().stdout)
      assert.equal("2", project:run("replay 1"):json())
      assert.equal("ended", project:run("resume 2"):json())
      assert.same({ "1", "1" }, project:eval "return { ration.state.n, acme.quote { n = 1 }.n }")
    end
    assert.equal(3, server:count())
    project.clock:skip(86400)
    assert.same({ 0, 0, 0, 3 }, used(project, team))
  end)

  it("adds a second member's spending and runs to the team's", function()
    local project, _, team = open()
    use(project, team):eval "acme.live { n = 1 }; return acme.live { n = 2 }.n"
    use(project, "bob.db"):eval "acme.live { n = 2 }; return acme.live { n = 3 }.n"
    t.assert_contains("1 of the runs took a new number", copy(project, "bob.db", team))
    assert.same({ 4, 4, 3, 4 }, used(project, team))
    assert.same({ "2", "3" }, { project:run("replay 1"):json(), project:run("replay 2"):json() })
    assert.same({ 2, 2, 2, 2 }, used(project, "bob.db"))
  end)

  it("never counts a call twice or not at all, however two stores are copied to and fro", function()
    local project, server, team = open()
    local stores = { team, "own.db" }
    math.randomseed(7)
    use(project, "own.db"):eval "acme.live { n = 0 }"
    use(project, team):eval "acme.live { n = 0 }"
    for _ = 1, 12 do
      local side = math.random(2)
      if math.random(2) == 1 then
        use(project, stores[side]):eval(("acme.live { n = %d }"):format(math.random(3)))
      else
        copy(project, stores[side], stores[3 - side])
      end
    end
    copy(project, "own.db", team)
    copy(project, team, "own.db")
    t.assert_contains(
      "Copied 0 runs, 0 cache entries and the spending of 0 limits",
      copy(project, "own.db", team)
    )
    for _, store in ipairs(stores) do
      local counts, calls = used(project, store), server:count()
      assert.same({ calls, calls, calls }, { counts[1], counts[2], counts[4] })
      assert.equal(calls, #project:run("runs --json"):json())
    end
  end)

  it("counts each call once, by whatever route through four stores it comes", function()
    local project, _, team = open()
    local stores, heard, calls = { team, "a.db", "b.db", "c.db" }, {}, 0
    local function spend(at)
      calls = calls + 1
      use(project, stores[at]):eval(("acme.live { n = %d }"):format(calls % 5))
      heard[at][calls] = true
    end
    local function pass(from, to)
      copy(project, stores[from], stores[to])
      for call in pairs(heard[from]) do
        heard[to][call] = true
      end
      local count, names = 0, {}
      for call in pairs(heard[to]) do
        count, names[call % 5] = count + 1, true
      end
      assert.same({ count, count, tablex.size(names), count }, used(project, stores[to]))
    end
    for at = 1, #stores do
      heard[at] = {}
      spend(at)
    end
    for _, route in ipairs { { 1, 2 }, { 2, 3 }, { 1, 3 }, { 3, 4 }, { 4, 1 }, { 1, 2 } } do
      pass(table.unpack(route))
    end
    math.randomseed(11)
    for _ = 1, 10 do
      spend(math.random(4))
      local from = math.random(4)
      pass(from, (from + math.random(3) - 1) % 4 + 1)
    end
  end)

  it("neither undoes a correction nor lets it hide what is spent next", function()
    local project, _, team = open()
    local function counts(store)
      local all = used(project, store)
      return { all[1], all[4] }
    end
    use(project, "a.db"):eval "for n = 1, 5 do acme.live { n = n } end"
    copy(project, "a.db", team)
    use(project, team):run("quota set acme day --left 18"):ok()
    project:run("quota set acme credits --left 50"):ok()
    project:eval "acme.live { n = 1 }"
    copy(project, team, "fresh.db")
    assert.same({ 3, 1 }, counts "fresh.db")
    copy(project, team, "a.db")
    assert.same({ 6, 6 }, counts "a.db")
    copy(project, "a.db", team)
    assert.equal(3, counts(team)[1])
  end)

  it("keeps the lower of two counts that the server gave for one window", function()
    local function remaining(count)
      local reset = t.time "2026-06-10T13:00:00Z"
      return { headers = { ["X-RateLimit-Remaining"] = count, ["X-RateLimit-Reset"] = reset }, json = {} }
    end
    local settings = "limits: {hour: {max: 30, per: hour, learn: true}}\noperations: {live: {get: /live}}"
    local project = t.acme(settings, { remaining(20), remaining(2), { json = {} } })
    local team = project.env.RATION_STORE or project:path "team.db"
    for _, store in ipairs { "own.db", team, "own.db" } do
      use(project, store):eval "acme.live {}"
    end
    copy(project, "own.db", team)
    copy(project, team, "own.db")
    assert.same({ 2, 2 }, { project:quota().hour.left, use(project, team):quota().hour.left })
  end)

  it("brings a remote job's place, and never refunds its failure twice", function()
    local project = t.acme(
      [[
      limits: {credits: {credits: 100}, conveyor: {concurrent: 1, only: [submit]}}
      remote_jobs:
        idea: {start: submit, id: id, poll: status, argument: id, state: state, done: done, failed: lost, at_most: 1h}
      operations:
        submit: {post: /jobs, cost: {credits: 10}, refund: failure}
        status: {get: "/jobs/{id}", cost: 0}
        live: {get: /live, cost: {credits: 30}}
    ]],
      { { json = { id = "j" } }, { json = { state = "lost" } } }
    )
    local team = project.env.RATION_STORE or project:path "team.db"
    use(project, "own.db"):eval "acme.submit {}"
    use(project, team):eval "acme.live {}"
    for _ = 1, 2 do
      copy(project, "own.db", team)
      assert.equal(0, project:quota().conveyor.left)
      project:eval "acme.status { id = 'j' }"
    end
    assert.same({ 40, 1 }, { project:quota().credits.used, project:quota().conveyor.left })
    use(project, "own.db"):eval "acme.status { id = 'j' }; acme.live {}"
    copy(project, "own.db", team)
    assert.equal(60, use(project, team):quota().credits.used)
  end)

  it("stores a reply once that both stores have", function()
    local project, _, team = open { json = "one of a kind" }
    use(project, team):eval "return acme.live { n = 1 }"
    for _ = 1, 2 do
      use(project, "own.db"):eval "return acme.quote { n = 2 }"
      copy(project, "own.db", team)
    end
    use(project, team):run("gc"):ok()
    local stored = postgres.url and project:stored() or project:read "team.db"
    assert.equal(1, select(2, stored:gsub("one of a kind", "")))
    assert.equal("one of a kind", project:run("replay 3"):json())
    assert.equal("one of a kind", project:eval("return acme.quote { n = 2 }", "--offline"))
  end)

  it("brings a pause, and a run that has got further since", function()
    local project, _, team = open { echo, { status = 429, headers = { ["Retry-After"] = 7200 } } }
    use(project, "own.db"):script("acme.live { n = 1 }; assert(io.open 'go')"):exits(1)
    copy(project, "own.db", team)
    project:write("go", "")
    project:run("resume"):ok()
    project:script("acme.live { n = 2 }"):exits(75)
    copy(project, "own.db", team)
    assert.same({ "parked", "done" }, t.pluck(use(project, team):run("runs --json"):json(), "state"))
    t.assert_contains("paused", project:script("acme.live { n = 3 }"):exits(75).stderr)
  end)

  it("refuses a store that is not there, and one store under two names", function()
    local project = open()
    t.assert_contains("there is no store a.db", project:run("store copy a.db b.db"):exits(2).stderr)
    t.assert_contains("Copied 0 runs", copy(project, "local", "c.db"))
    assert.same({}, { project:read "a.db", project:read "b.db" })
    use(project, "a.db"):eval "return 1"
    t.assert_contains("the same store", project:run("store copy a.db ./a.db"):exits(2).stderr)
    t.assert_contains("usage: ration store copy FROM TO", project:run("store move a.db b.db"):exits(2).stderr)
  end)
end)
