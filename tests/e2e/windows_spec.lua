-- Clock and rolling windows.
local t = require "support"

local function limited(limit, handler, options)
  local settings =
    "timeout: 1h\nlimits: {cap: %s}\noperations: {quote: {get: /quote}, ping: {get: /ping, cost: 0}}"
  return t.acme(settings:format(limit), handler, options)
end

local function calls(count)
  return ([[
    local numbers = {}
    for n = 1, %d do numbers[n] = n end
    return #ration.map(numbers, function(n) return acme.quote { n = n } end, { concurrency = 64 })
  ]]):format(count)
end

describe("a rolling window", function()
  it("lets a burst out a windowful at a time", function()
    local project, server = limited("{max: 2, within: 10s}", t.strict { max = 2, within = 10 })
    assert.equal(5, project:eval(calls(5)))
    assert.equal(5, server:count())
    for index, seconds in ipairs { 0, 0, 10, 10, 20 } do
      t.assert_waited(seconds, server.requests[index].at - server.requests[1].at)
    end
    assert.is_true(project.clock:skipped() < 20.6)
  end)

  it("serves waiters in order of arrival", function()
    local project, server = limited "{max: 1, within: 5s}"
    project:eval(calls(6))
    assert.same({ "1", "2", "3", "4", "5", "6" }, t.pluck(t.pluck(server.requests, "query"), "n"))
  end)

  it("runs a slot from 2 s after sending when the reply is later than that", function()
    local project, server = limited("{max: 1, within: 60s}", { { skip = 30, json = {} }, "{}" })
    project:eval "acme.quote { n = 1 }; acme.quote { n = 2 }"
    t.assert_between(60, 67, server:gaps()[1])
  end)

  it("frees its places one by one", function()
    local project = limited "{max: 3, within: 1h}"
    project:eval(calls(1))
    project.clock:skip(1800)
    project:eval(calls(2))
    assert.equal(0, project:quota().cap.left)
    project.clock:skip(1810)
    assert.equal(1, project:quota().cap.left)
  end)

  it("holds up no call that it does not cover", function()
    local project, server = limited "{max: 1, within: 60s}"
    project:eval [[
      ration.map({ 1, 2, 3 }, function(n) return acme[n < 3 and "quote" or "ping"] { n = n } end)
    ]]
    assert.equal("/quote", server.requests[3].path)
  end)
end)

describe("a clock window", function()
  it("opens at its edge, not a whole span after the first call", function()
    local strict = t.strict { max = 3, per = 60 }
    local project, server = limited("{max: 3, per: minute}", strict, { at = "2026-06-10T12:00:30Z" })
    project:eval(calls(7))
    assert.equal(7, server:count())
    t.assert_waited(0, server.requests[4].at - t.time "2026-06-10T12:01:00Z")
    t.assert_waited(0, server.requests[7].at - t.time "2026-06-10T12:02:00Z")
  end)

  it("counts a call that may have crossed its edge on both sides", function()
    local project, server = limited "{max: 5, per: hour}"
    server.handler = {
      ["/ping"] = function()
        project.clock:skip_to "2026-06-10T12:59:59Z"
      end,
      ["/quote"] = { skip = 1.5, json = {} },
    }
    project:eval "acme.ping {}; acme.quote {}"
    t.assert_fields({ used = 1, resets_at = "2026-06-10T14:00:00Z" }, project:quota().cap)
  end)

  it("does not count a call again merely because its reply is slow", function()
    local slow = { skip = 90, json = {} }
    local project = limited("{max: 5, per: hour}", slow, { at = "2026-06-10T12:59:00Z" })
    project:eval "acme.quote {}"
    t.assert_fields({ used = 0, resets_at = "2026-06-10T14:00:00Z" }, project:quota().cap)
  end)

  for _, case in ipairs {
    { "per: day, zone: America/New_York", "2026-03-08T04:50:00Z", "2026-03-08T05:00:00Z" },
    { "per: day, zone: America/New_York", "2026-03-08T05:10:00Z", "2026-03-09T04:00:00Z" }, -- 23 hours
    { "per: day, zone: America/New_York", "2026-11-01T04:10:00Z", "2026-11-02T05:00:00Z" }, -- 25 hours
    { "per: day, zone: America/Santiago", "2026-09-05T12:00:00Z", "2026-09-06T04:00:00Z" }, -- no midnight
    { "per: day", "2026-06-10T12:00:00Z", "2026-06-11T00:00:00Z" },
    { "per: hour, zone: Asia/Kathmandu", "2026-06-10T12:00:00Z", "2026-06-10T12:15:00Z" },
    { "per: 15m", "2026-06-10T12:20:00Z", "2026-06-10T12:30:00Z" },
    { "per: month", "2028-02-10T00:00:00Z", "2028-03-01T00:00:00Z" },
    { "per: month, zone: Asia/Tokyo", "2026-12-01T00:00:00Z", "2026-12-31T15:00:00Z" },
  } do
    local window, spent_at, opens_at = table.unpack(case)
    it(("{%s}, spent at %s, opens at %s"):format(window, spent_at, opens_at), function()
      local options = { at = spent_at, env = { TZ = "Australia/Adelaide" } }
      local project, server = limited("{max: 1, " .. window .. "}", nil, options)
      project:eval "acme.quote { n = 1 }"
      t.assert_fields({ left = 0, resets_at = opens_at }, project:quota().cap)
      project:eval("acme.quote { n = 2 }", "--wait 800h")
      t.assert_waited(0, server.requests[2].at - t.time(opens_at))
    end)
  end
end)

describe("several limits", function()
  it("all hold at once", function()
    local limits = { { max = 2, within = 1 }, { max = 5, per = 10 }, { max = 12, within = 60 } }
    local project, server = t.acme(
      [[
      limits: {burst: {max: 2, within: 1s}, ten: {max: 5, per: 10s}, minute: {max: 12, within: 1m}}
      operations: {quote: {get: /quote}}
      ]],
      t.strict(limits)
    )
    assert.equal(40, project:eval(calls(40)))
    assert.equal(40, server:count())
  end)

  it("are charged all or none", function()
    local project = t.acme [[
      limits: {wide: {max: 100, per: day}, narrow: {max: 1, per: hour}}
      operations: {quote: {get: /quote}}
    ]]
    local raised = project:error_of "acme.quote { n = 1 }; acme.quote { n = 2 }"
    t.assert_fields({ code = "rate_limited", limit = "narrow", charged = false, attempts = 0 }, raised)
    assert.equal(1, project:quota().wide.used)
  end)
end)

describe("the wall clock", function()
  for _, window in ipairs { "per: day", "within: 24h" } do
    it("grants nothing by being set back, with " .. window, function()
      local project, server = limited("{max: 2, " .. window .. "}", { headers = { Date = false }, json = {} })
      project:eval(calls(2))
      project.clock:set "2026-06-08T12:00:00Z"
      project:script("acme.quote {}"):exits(75)
      assert.equal(2, server:count())
    end)
  end

  it("is all that a restart needs", function()
    local project, server = limited "{max: 300, per: day}"
    project.clock:skip(3600)
    project:eval(calls(250))
    -- After a reboot, the steady clock starts again while the wall clock goes on.
    project.clock:skip(-3600)
    project.clock:set "2026-06-10T15:00:00Z"
    assert.equal(50, project:quota().cap.left)
    project:eval "acme.quote {}"
    t.assert_waited(0, server.requests[251].at - t.time "2026-06-10T15:00:00Z")
  end)

  it("takes no X-Date for the server's time", function()
    local headers = { Date = false, ["X-Date"] = t.http_date(t.time "2026-06-10T12:00:45Z") }
    local project, server = limited(
      "{max: 2, per: minute}",
      { json = {}, headers = headers },
      { at = "2026-06-10T12:00:25Z" }
    )
    project:eval "for n = 1, 3 do acme.quote { n = n } end"
    t.assert_waited(0, server.requests[3].at - t.time "2026-06-10T12:01:00Z")
  end)

  for _, skew in ipairs { -20, 20 } do
    it(("gives way to a server's Date that is %d s off"):format(skew), function()
      local strict = t.strict { max = 2, per = 60 }
      local project, server = limited("{max: 2, per: minute}", strict, { at = "2026-06-10T12:00:25Z" })
      server.skew = skew
      project:eval "for n = 1, 5 do acme.quote { n = n } end"
      assert.equal(5, server:count())
      t.assert_waited(0, server.requests[5].at - t.time "2026-06-10T12:02:00Z")
    end)
  end
end)
