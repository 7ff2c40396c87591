-- One budget for every process, whatever becomes of them. These run on the real clock.
local t = require "support"

local function shared(limit, handler)
  local settings = "limits: {cap: %s}\noperations: {quote: {get: /quote}}"
  return t.acme(settings:format(limit), handler, { real_clock = true })
end

-- Starts eight processes, in which `me` is the process's number.
local function crowd(project, source)
  local runs = {}
  for me = 1, 8 do
    runs[me] = project:start_script(("local me = %d; %s"):format(me, source))
  end
  return runs
end

describe("eight processes", function()
  for limit, rule in pairs {
    ["{max: 10, per: second}"] = { max = 10, per = 1 },
    ["{max: 10, within: 1s}"] = { max = 10, within = 1 },
  } do
    it("draw no refusal under " .. limit, function()
      local project, server = shared(
        limit,
        t.strict(rule, function(request)
          return { delay = 0.005 + request.number % 8 * 0.005, json = {} }
        end)
      )
      local source = "ration.map({ 1, 2, 3 }, function(n) return acme.quote { me = me, n = n } end)"
      for _, run in ipairs(crowd(project, source)) do
        run:ok()
      end
      assert.same({ 24, 0 }, { server:count(), server:count(429) })
    end)
  end

  it("give the last call to exactly one, on a store that none has made yet", function()
    local project, server = shared "{max: 1, within: 1h}"
    local statuses = {}
    for me, run in ipairs(crowd(project, "acme.quote { me = me }")) do
      statuses[me] = run:wait().status
    end
    table.sort(statuses)
    assert.same({ 0, 75, 75, 75, 75, 75, 75, 75 }, statuses)
    assert.equal(1, server:count())
  end)

  it("lose no charge to each other", function()
    local project = shared "{credits: 1000}"
    for _, run in ipairs(crowd(project, "for n = 1, 25 do acme.quote { me = me, n = n } end")) do
      run:ok()
    end
    assert.equal(200, project:quota().cap.used)
  end)

  it("take turns at one slot", function()
    local project, server = shared("{concurrent: 1}", { delay = 0.01, json = {} })
    for _, run in ipairs(crowd(project, "acme.quote { me = me }")) do
      run:ok()
    end
    assert.same({ 8, 1 }, { server:count(), server.most_open })
  end)
end)

describe("after kill -9", function()
  it("the call in flight stays charged", function()
    local project, server = shared("{max: 5, within: 1h}", { "{}", { hang = true } })
    local run = project:start_script "acme.quote { n = 1 }; acme.quote { n = 2 }"
    server:wait_for(2)
    run:kill()
    assert.equal(2, project:quota().cap.used)
  end)

  it("the ledger never shows less than the server saw", function()
    local project, server = shared "{credits: 100000}"
    for round = 1, 4 do
      local run = project:start_script [[
        local numbers = {}
        for n = 1, 5000 do numbers[n] = n end
        ration.map(numbers, function(n) return acme.quote { n = n } end, { concurrency = 8 })
      ]]
      server:wait_for(server:count() + 13 * round)
      run:kill()
      t.assert_between(server:count(), server:count() + 8 * round, project:quota().cap.used)
    end
  end)

  it("the holder's slot goes to the process that waits for it", function()
    local project, server = shared("{concurrent: 1}", { { hang = true }, "2" })
    local holder = project:start_script "acme.quote { n = 1 }"
    server:wait_for(1)
    local waiter = project:start_script "ration.log 'started'; return acme.quote { n = 2 }"
    waiter:wait_for "started"
    t.sleep(0.2)
    assert.equal(1, server:count())
    holder:kill()
    assert.equal(2, waiter:json())
  end)
end)

describe("a refusal that one process meets", function()
  it("holds back another that is already running", function()
    local project, server = shared("{credits: 100}", {
      { hang = true },
      { status = 429, headers = { ["Retry-After"] = 3600 } },
    })
    local running = project:start_script "acme.quote { n = 1 }; acme.quote { n = 2 }"
    server:wait_for(1)
    project:script("acme.quote { n = 3 }"):exits(75)
    server.requests[1]:answer "{}"
    running:exits(75)
    assert.equal(2, server:count())
  end)
end)
