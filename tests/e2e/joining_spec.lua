local t = require "support"

local OPERATIONS = "operations: {quote: {get: /quote}, order: {post: /order}}\n"

local function counting(request)
  return { json = { id = request.number, rows = { 1, 2, 3, 4, 5 } } }
end

describe("identical calls in one process", function()
  it("become one request, and each gets its own cut and its own table", function()
    local project, server = t.acme(OPERATIONS, counting)
    local seen = project:eval [[
      local replies = ration.map({ {}, {}, { select = "id" } }, function(cut) return acme.quote:fetch({}, cut) end)
      replies[1].data.id = "changed"
      return { replies[1].source, replies[2].source, replies[2].data.id, replies[3].data }]]
    assert.same({ "network", "joined", 1, 1 }, seen)
    assert.equal(1, server:count())
  end)

  it("share its retries and its failure, which only the sender is charged for", function()
    local project, server = t.acme(OPERATIONS, { { status = 500 }, { status = 404 } })
    local seen = project:eval [[return ration.map({ 1, 2 }, function()
      local _, failure = pcall(acme.quote, {})
      return { failure.code, failure.charged, failure.attempts }
    end)]]
    assert.same({ { "not_found", true, 2 }, { "not_found", false, 0 } }, seen)
    assert.equal(2, server:count())
  end)

  it("stay apart unless they are safe", function()
    local project, server = t.acme(OPERATIONS, counting)
    project:eval "ration.map({ {}, {}, {} }, acme.order)"
    assert.equal(3, server:count())
  end)

  it("get the reply even if the sender gives up on it", function()
    local project, server = t.acme(OPERATIONS, { json = { id = 1 }, delay = 0.4 })
    local seen = project:eval [[
      local first = ration.spawn(function() return (pcall(ration.with_timeout, 0.1, acme.quote, {})) end)
      ration.sleep(0.01)
      return { acme.quote({}).id, first:wait() }]]
    assert.same({ 1, false }, seen)
    assert.equal(1, server:count())
  end)

  it("go on if the first is cancelled while it waits", function()
    local project, server = t.acme(OPERATIONS .. "limits: {slow: {max: 1, within: 30s}}", counting)
    assert.equal(
      2,
      project:eval [[
      acme.quote { warm = true }
      local first = ration.spawn(acme.quote, {})
      ration.sleep(1)
      local second = ration.spawn(acme.quote, {})
      ration.sleep(1)
      first:cancel()
      return second:wait().id]]
    )
    assert.equal(2, server:count())
  end)
end)

describe("another cut of a reply", function()
  it("costs no call, while the same cut again is a new call", function()
    local project = t.acme(OPERATIONS, counting)
    local seen = project:eval [[
      local seen = {}
      for i = 1, 2 do
        seen[i] = { acme.quote({}, { select = "id" }), acme.quote({}, { fields = { "id" } }).id, acme.quote({}).id }
      end
      return seen]]
    assert.same({ { 1, 1, 1 }, { 2, 2, 2 } }, seen)
  end)

  it("is fetched anew after a minute, or after a call that may have changed it", function()
    local project = t.acme(OPERATIONS, counting)
    local source = 'acme.quote({}, { select = "rows" }); %s; return acme.quote({}, { select = "id" })'
    assert.equal(2, project:eval(source:format "ration.sleep(61)"))
    assert.equal(5, project:eval(source:format "acme.order {}"))
  end)

  it("continues from next_offset in that same reply, however much later", function()
    local project, server = t.acme(OPERATIONS, counting)
    local seen = project:eval [[
      local pages, offset = {}, 0
      while offset do
        local reply = acme.quote:fetch({}, { select = "rows", max_rows = 2, offset = offset })
        pages[#pages + 1], offset = reply.data, reply.next_offset
        ration.sleep(600)
      end
      return pages]]
    assert.same({ { 1, 2 }, { 3, 4 }, { 5 } }, seen)
    assert.equal(1, server:count())
  end)
end)

describe("an earlier response", function()
  local function open(cache, headers)
    return t.acme(("operations: {quote: {get: /quote, cache: %s}}"):format(cache), function(request)
      local id = request.number
      return { json = { id = id, rows = { id, id, id, id } }, headers = headers }
    end)
  end

  -- The ids of the responses that answer a second and a third `select`, 1 s and 11 s after the first.
  local function select_ids(project)
    return project:eval [[
      acme.quote({}, { select = "rows" })
      ration.sleep(1)
      local second = acme.quote({}, { select = "id" })
      ration.sleep(10)
      return { second, acme.quote({}, { select = "rows.1" }) }]]
  end

  local READ_IN_PARTS = [[
    local first = acme.quote:fetch({}, { select = "rows", max_rows = 2 })
    ration.sleep(20)
    return { first.data[1], acme.quote({}, { select = "rows", offset = %s })[1] }]]

  it("answers no other `select` or `offset` under `cache: never`", function()
    local project, server = open "never"
    assert.same({ 2, 3 }, select_ids(project))
    assert.same({ 4, 5 }, project:eval(READ_IN_PARTS:format "first.next_offset"))
    assert.equal(5, server:count())
  end)

  it("answers no other `select` for a day that `otherwise: never` covers", function()
    local project = open "{keep: forever, if_past: day, otherwise: never}"
    assert.same({ 2, 3 }, select_ids(project))
  end)

  it("is not taken from the store under `cache: never`, even by --offline", function()
    local project, server = open("1h", { ETag = '"1"' })
    project:eval "acme.quote {}"
    project:provider "operations: {quote: {get: /quote, cache: never}}"
    assert.equal("not_recorded", project:error_of("acme.quote {}", "--offline").code)
    assert.equal(2, project:eval "return acme.quote({}).id")
    assert.is_nil(server.requests[2].headers["if-none-match"])
  end)

  it("in a downloaded file is replaced under `cache: never`", function()
    local project = open "never"
    project:eval 'for _ = 1, 2 do acme.quote({}, { download = "quote.json" }) end'
    assert.equal(2, t.json.decode(project:read "quote.json").id)
  end)

  it("answers another `select` only within the lifetime that `cache` or its headers give", function()
    assert.same({ 1, 2 }, select_ids(open "8s"))
    assert.same({ 1, 2 }, select_ids(open("http", { ["Cache-Control"] = "max-age=8" })))
    assert.same({ 2, 3 }, select_ids(open("http", { ["Cache-Control"] = "no-store" })))
    assert.same({ 1, 1 }, select_ids(open "http"))
  end)

  it("answers its own next_offset past its lifetime, and no other offset", function()
    local project = open "8s"
    assert.same({ 1, 1 }, project:eval(READ_IN_PARTS:format "first.next_offset"))
    assert.same({ 2, 3 }, project:eval(READ_IN_PARTS:format "3"))
    assert.same({ 3, 3 }, project:eval(READ_IN_PARTS:format "first.next_offset")) -- from the cache
  end)

  it("does not answer a script that polls with one `offset`", function()
    local source = 'return acme.quote({}, { select = "rows", offset = 3 })[1]'
    local poll = ("local function poll() %s end; return { poll(), poll(), poll() }"):format(source)
    assert.same({ 1, 2, 3 }, open("http"):eval(poll))
  end)

  for cache, options in pairs { never = "{}", http = "{ refresh = true }" } do
    it(("in flight is not joined with `cache: %s` and the options %s"):format(cache, options), function()
      local project, server = t.acme(
        ("operations: {quote: {get: /quote, cache: %s}, mark: {get: /mark}}"):format(cache),
        { ["/quote"] = { { hang = true }, "2" }, ["/mark"] = { hang = true } },
        { real_clock = true }
      )
      local run = project:start_script(([[
        local first = ration.spawn(acme.quote, {})
        acme.mark {}
        local later = ration.map({ 1, 2 }, function() return acme.quote({}, %s) end)
        return { first:wait(), later[1], later[2] }]]):format(options))
      server:wait_for(2)
      local requests = {}
      for _, request in ipairs(server.requests) do
        requests[request.path] = request
      end
      requests["/mark"]:answer "0"
      server:wait_for(3)
      requests["/quote"]:answer "1"
      assert.same({ 1, 2, 2 }, run:json())
      assert.equal(2, server:count "/quote")
    end)
  end
end)

describe("identical calls of a cached operation in several processes", function()
  local SETTINGS = "operations: {estimates: {get: /e, cache: 1h}}\nlimits: {day: {max: %d, within: 24h}}"

  local function start(project, count)
    local runs = {}
    for index = 1, count do
      runs[index] = project:start_script 'ration.log "asking"; return acme.estimates { symbol = "AAPL" }'
    end
    for _, run in ipairs(runs) do
      run:wait_for "asking"
    end
    return runs
  end

  it("spend one lookup, even if it is the last", function()
    local project, server = t.acme(SETTINGS:format(1), { hang = true }, { real_clock = true })
    local runs = start(project, 8)
    server:wait_for(1):answer '{"eps":7}'
    for _, run in ipairs(runs) do
      assert.same({ eps = 7 }, run:json())
    end
    assert.same({ 1, 1 }, { server:count(), project:quota().day.used })
  end)

  it("are fetched once more, by one of them, if the sender is killed", function()
    local project, server = t.acme(
      SETTINGS:format(4),
      { { hang = true }, '{"eps":7}' },
      { real_clock = true }
    )
    local sender = start(project, 1)[1]
    server:wait_for(1)
    local runs = start(project, 4)
    sender:kill()
    for _, run in ipairs(runs) do
      assert.same({ eps = 7 }, run:json())
    end
    assert.equal(2, server:count())
  end)

  it("take what another fetched while they waited for the limit", function()
    local settings =
      "operations: {estimates: {get: /e, cache: 1h}, warm: {get: /warm}}\nlimits: {slow: {max: 1, within: 1s}}"
    local project, server = t.acme(settings, nil, { real_clock = true })
    project:eval "acme.warm {}"
    for _, run in ipairs(start(project, 3)) do
      run:ok()
    end
    assert.equal(1, server:count "/e")
  end)
end)
