-- What a server says about its limits: refusals, Retry-After and rate-limit headers.
local t = require "support"

local QUOTE = "operations: {quote: {get: /quote}, news: {get: /news}}\n"
local TWO_CALLS = "acme.quote { n = 1 }; acme.quote { n = 2 }"
local NOW = 1792567650 -- 2026-10-21T07:27:30Z

local function refusal(retry_after, status)
  return { status = status or 429, headers = { ["Retry-After"] = retry_after } }
end

describe("Retry-After", function()
  for _, seconds in ipairs { 0.503, 7, 299.997 } do
    it("of " .. seconds .. " is never rounded down", function()
      local project, server = t.acme(QUOTE, { refusal(seconds), "{}" })
      project:eval("acme.quote {}", "--wait 10m")
      t.assert_waited(seconds, server:gaps()[1])
    end)
  end

  it("is obeyed on a 503 too", function()
    local project, server = t.acme(QUOTE, { refusal(40, 503), "{}" })
    project:eval "acme.quote {}"
    t.assert_waited(40, server:gaps()[1])
  end)

  for form, value in pairs {
    ["an HTTP date"] = "Wed, 21 Oct 2026 07:28:00 GMT",
    ["an RFC 850 date"] = "Wednesday, 21-Oct-26 07:28:00 GMT",
    ["an asctime date"] = "Wed Oct 21 07:28:00 2026",
    ["an epoch time"] = NOW + 30,
  } do
    it("can be " .. form, function()
      local project, server = t.acme(QUOTE, { refusal(value), "{}" }, { at = NOW })
      project:eval "acme.quote {}"
      t.assert_waited(30, server.requests[2].at - NOW)
    end)
  end

  for _, value in ipairs { "0", "-5", "soon", "NaN", "Wed, 21 Oct 2026 07:00:00 GMT" } do
    it(("of %q is no guidance, so the call backs off"):format(value), function()
      local project, server = t.acme(QUOTE, refusal(value), { at = NOW })
      t.assert_fields({ code = "rate_limited", attempts = 5 }, project:error_of "acme.quote {}")
      for index, seconds in ipairs { 1, 2, 4, 8 } do
        t.assert_between(seconds / 2, seconds * 1.5 + 5, server:gaps()[index])
      end
    end)
  end

  it("beyond --wait fails at once, and pauses later runs for all of it", function()
    local project, server = t.acme(QUOTE, { refusal(3600), "{}" })
    local raised = project:error_of("acme.quote {}", "--wait 60s")
    t.assert_fields({ code = "rate_limited", status = 429, attempts = 1 }, raised)
    t.assert_between(3590, 3602, raised.retry_after)
    project:script("acme.quote {}"):exits(75)
    assert.equal(0, project.clock:skipped())
    project:eval("acme.quote {}", "--wait 2h")
    t.assert_waited(3600, server:gaps()[1])
  end)

  for _, value in ipairs { "9999999999", ("9"):rep(40) } do
    it(("of %d digits gives a bounded pause that the user can clear"):format(#value), function()
      local project, server = t.acme(QUOTE, { refusal(value), "{}" })
      t.assert_between(121, 32 * 86400, project:error_of("acme.quote {}").retry_after)
      project:script("acme.quote {}"):exits(75)
      project:run("quota unpause acme"):ok()
      project:eval "acme.quote {}"
      assert.equal(2, server:count())
    end)
  end
end)

describe("a pause", function()
  it("ends with one call going first, not the whole crowd", function()
    local project, server = t.acme(QUOTE, { refusal(600), { hang = true }, "{}" })
    project:script("acme.quote {}"):exits(75)
    local crowd = "ration.map({ 1, 2, 3, 4, 5, 6 }, function(n) return acme.quote { n = n } end)"
    local run = project:start_script(crowd, "--wait 1h")
    local first = server:wait_for(2)
    t.sleep(0.2)
    assert.equal(2, server:count())
    first:answer "{}"
    run:ok()
    assert.equal(7, server:count())
  end)

  it("follows a ban page that a rule describes, for as long as the rule says", function()
    local page = "<html><h1>Request Rate Threshold Exceeded</h1></html>"
    local project, server = t.acme(
      QUOTE .. "errors: [{status: 403, body: Rate Threshold, code: rate_limited, pause: 10m}]",
      { { status = 403, headers = { ["Content-Type"] = "text/html" }, body = page }, "{}" }
    )
    t.assert_fields({ code = "rate_limited", status = 403 }, project:error_of "acme.quote {}")
    project:script("acme.news {}"):exits(75)
    project:eval("acme.news {}", "--wait 1h")
    t.assert_waited(600, server:gaps()[1])
  end)

  it("covers only the calls of the limit that a rule names", function()
    local project, server = t.acme(QUOTE .. [[
limits: {stories: {max: 100, per: day, only: [news]}}
errors: [{status: 429, code: rate_limited, limit: stories}]
]], { ["/news"] = refusal(3600), ["/quote"] = "{}" })
    project:script("acme.news {}"):exits(75)
    project:eval "acme.quote {}"
    project:script("acme.news {}"):exits(75)
    assert.equal(1, server:count "/news")
  end)
end)

describe("rate-limit headers", function()
  local function after(headers, settings)
    local project, server = t.acme(
      QUOTE .. (settings or ""),
      { { headers = headers, json = {} }, "{}" },
      { at = NOW }
    )
    project:eval(TWO_CALLS)
    return server.requests[2].at - NOW, project
  end

  local function none_left(reset)
    return { ["X-RateLimit-Limit"] = 60, ["X-RateLimit-Remaining"] = 0, ["X-RateLimit-Reset"] = reset }
  end

  for name, headers in pairs {
    ["a reset in seconds"] = none_left(30),
    ["a reset in epoch seconds"] = none_left(NOW + 30),
    ["a reset in epoch milliseconds"] = none_left((NOW + 30) * 1000),
    ["RateLimit-Reset"] = { ["ratelimit-remaining"] = 0, ["ratelimit-reset"] = 30 },
    ["the IETF field"] = { RateLimit = '"default";r=0;t=30' },
    ["the IETF field with two policies"] = { RateLimit = '"day";r=900;t=40000, "burst";r=0;t=30' },
    ["the earlier IETF field"] = { RateLimit = "limit=60, remaining=0, reset=30" },
  } do
    it("act as one more limit, given " .. name, function()
      t.assert_waited(30, (after(headers)))
    end)
  end

  it("cause no wait when the reset has passed", function()
    assert.equal(0, select(2, after(none_left(NOW - 10))).clock:skipped())
  end)

  it("are read in the unit that the provider names", function()
    -- As an epoch time, 30 passed long ago.
    assert.equal(0, select(2, after(none_left(30), "reset_unit: epoch")).clock:skipped())
  end)

  it("measure a reset from the server's Date when our clock is fast", function()
    local project, server = t.acme(
      QUOTE,
      { { headers = none_left(NOW + 30), json = {} }, "{}" },
      { at = NOW + 20 }
    )
    server.skew = -20
    project:eval(TWO_CALLS)
    t.assert_waited(30, server.requests[2].at - NOW)
  end)

  it("let through what remains, and no more", function()
    local project, server =
      t.acme(QUOTE, { { headers = { RateLimit = '"hour";r=2;t=3000' }, json = {} }, "{}" })
    project:script("for n = 1, 9 do acme.quote { n = n } end"):exits(75)
    assert.equal(3, server:count())
  end)
end)

describe("a limit with `learn`", function()
  local settings = QUOTE .. "limits: {hour: {max: 10, per: hour, learn: true}}"

  local function remaining(count)
    local headers = { ["X-RateLimit-Limit"] = 30, ["X-RateLimit-Remaining"] = count }
    headers["X-RateLimit-Reset"] = t.time "2026-06-10T13:00:00Z"
    return { headers = headers, json = {} }
  end

  it("takes the server's maximum and believes its count", function()
    local project = t.acme(settings, remaining(17))
    project:eval "acme.quote {}"
    t.assert_fields({ max = 30, used = 13, left = 17 }, project:quota().hour)
  end)

  it("goes past the configured maximum, up to the server's", function()
    local project, server = t.acme(settings, function(request)
      return remaining(30 - request.number)
    end)
    project:script("for n = 1, 40 do acme.quote { n = n } end"):exits(75)
    assert.equal(30, server:count())
  end)

  it("keeps the lower count when replies come out of order", function()
    local project, server = t.acme(settings, { hang = true })
    local run =
      project:start_script "ration.map({ 1, 2 }, function(n) acme.quote { n = n }; ration.log 'got' end)"
    server:wait_for(2):answer(remaining(28))
    run:wait_for "got"
    server.requests[1]:answer(remaining(29))
    run:ok()
    t.assert_between(27, 28, project:quota().hour.left)
  end)

  it("allows for a call that brought no count while the count was on its way", function()
    local project, server = t.acme(settings, { hang = true })
    local run =
      project:start_script "ration.map({ 1, 2 }, function(n) acme.quote { n = n }; ration.log 'got' end)"
    server:wait_for(2):answer "{}"
    run:wait_for "got"
    server.requests[1]:answer(remaining(20))
    run:ok()
    assert.equal(19, project:quota().hour.left)
  end)

  it("allows for calls that are still in flight", function()
    local project, server = t.acme(settings, { hang = true })
    local run =
      project:start_script "ration.map({ 1, 2, 3 }, function(n) acme.quote { n = n }; ration.log 'got' end)"
    server:wait_for(3)
    server.requests[1]:answer(remaining(20))
    run:wait_for "got"
    assert.equal(18, project:quota().hour.left)
  end)

  it("is the only kind whose maximum changes", function()
    local project = t.acme(QUOTE .. "limits: {hour: {max: 10, per: hour}}", remaining(17))
    project:eval "acme.quote {}"
    t.assert_fields({ max = 10, left = 9 }, project:quota().hour)
  end)
end)
