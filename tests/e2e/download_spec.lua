local t = require "support"
local uv = require "luv"

local FILES = [[
  limits: {day: {max: 10000, per: day}}
  max_reply_size: 1KB
  cache: forever
  errors: [{field: error, code: not_found}]
  operations: {file: {get: "/files/{name}", timeout: 2s}, rows: {get: /rows, pages: {items: rows}}}]]
local SAVE = 'return acme.file({ name = "a" }, { download = "out/a.bin" })'
local LONG = ("0123456789\0\255\r\n"):rep(20000)

local function binary(body)
  return { body = body, headers = { ["Content-Type"] = "application/octet-stream" } }
end

local function names_in(folder)
  local names, scan = {}, uv.fs_scandir(folder)
  for name in scan and uv.fs_scandir_next or next, scan or {} do
    table.insert(names, name)
  end
  return names
end

describe("a download", function()
  it("saves the exact bytes past max_reply_size, for one call, and then skips the file", function()
    local project, server = t.acme(FILES, binary(LONG))
    assert.same({ path = "out/a.bin", bytes = #LONG, skipped = false }, project:eval(SAVE))
    assert.is_true(LONG == project:read "out/a.bin")
    assert.same({ path = "out/a.bin", bytes = #LONG, skipped = true }, project:eval(SAVE, "--offline"))
    assert.equal("file", project:eval((SAVE:gsub("file", "file:fetch"))).source)
    assert.equal(1, #server.requests)
    assert.equal(1, project:quota().day.used)
    t.assert_lacks("0123456789", project:stored())
  end)

  it("fetches a file again if it was deleted or is refreshed, and never serves a receipt as data", function()
    local project, server = t.acme(FILES, { '{"n":1}', '{"n":2}', '{"n":3}', '{"n":4}' })
    project:eval(SAVE)
    os.remove(project:path "out/a.bin")
    project:eval(SAVE)
    assert.equal('{"n":2}', project:read "out/a.bin")
    project:eval(SAVE, "--refresh")
    assert.equal('{"n":3}', project:read "out/a.bin")
    assert.same({ n = 4 }, project:eval 'return acme.file { name = "a" }')
    assert.equal(4, #server.requests)
  end)

  it("replaces a file that another request saved, and skips one that it did not save", function()
    local project, server = t.acme(FILES, { binary "first", binary "second" })
    local save_other = SAVE:gsub('name = "a"', 'name = "b"')
    project:eval(SAVE)
    assert.is_false(project:eval(save_other).skipped)
    assert.equal("second", project:read "out/a.bin")
    assert.is_true(project:eval(save_other).skipped)
    os.remove(project:path "out/a.bin")
    project:write("out/a.bin", "copied")
    assert.is_true(project:eval(SAVE).skipped)
    assert.equal(2, #server.requests)
  end)

  it("is charged and tried again after a break, and keeps nothing of it", function()
    local project, server =
      t.acme(FILES, { { body = LONG, truncate = 100000 }, { status = 503, body = "busy" }, binary "whole" })
    assert.equal(5, project:eval(SAVE).bytes)
    assert.equal("whole", project:read "out/a.bin")
    assert.equal(3, #server.requests)
    assert.equal(3, project:quota().day.used)
  end)

  for name, case in pairs {
    ["a 404"] = { "not_found", { status = 404 } },
    ["an error inside a 200"] = { "not_found", '{"error":"no such day"}' },
    ["a web page"] = { "bad_response", { body = LONG, headers = { ["Content-Type"] = "text/html" } } },
    ["a 202"] = { "bad_response", { status = 202, json = { message = "being prepared" } } },
    ["JSON that breaks off"] = { "bad_response", '{"rows":[1,' },
  } do
    it("leaves the old file alone after " .. name, function()
      local project = t.acme(FILES, case[2], { files = { ["out/a.bin"] = "old" } })
      assert.equal(case[1], project:error_of(SAVE, "--refresh").code)
      assert.equal("old", project:read "out/a.bin")
      assert.same({ "a.bin" }, names_in(project:path "out"))
    end)
  end

  it("shows no file until it is whole, and leaves none when it is killed", function()
    local project, server = t.acme(FILES, { { chunks = { LONG }, open = true }, binary "whole" })
    local run = project:start_script(SAVE)
    t.wait_for(function()
      return server.requests[1] and server.requests[1].status
    end)
    t.sleep(0.05)
    assert.is_nil(project:read "out/a.bin")
    run:signal("sigkill"):wait()
    assert.is_nil(project:read "out/a.bin")
    assert.equal(5, project:run("resume"):json().bytes)
  end)

  it("outlasts its timeout for as long as bytes arrive", function()
    local slow = { chunks = { "[", "1", ",", "2", ",", "3", "]" }, every = 0.15 }
    local project, server = t.acme(FILES, slow, { real_clock = true })
    assert.equal(7, project:eval((SAVE:gsub("download", "timeout = 0.8, download"))).bytes)
    assert.equal(1, #server.requests)
  end)

  it("follows a redirect to another host, without the key", function()
    local project = t.project()
    local store
    project:serve(function()
      return { status = 302, headers = { Location = store.url .. "/signed" }, body = "moved" }
    end)
    store = project:serve(binary(LONG))
    project:provider("auth: {bearer: secret-key}\noperations: {file: {get: /file}}")
    assert.equal(#LONG, project:eval(SAVE).bytes)
    assert.is_nil(store.requests[1].headers.authorization)
  end)

  it("joins calls for one file, and not those for two", function()
    local project, server = t.acme(FILES, binary "x")
    project:eval [[return ration.map({ "one", "one", "two" }, function(path)
      return acme.file({ name = "a" }, { download = path })
    end)]]
    assert.same({ "x", "x", 2 }, { project:read "one", project:read "two", #server.requests })
  end)

  it("spends nothing on what it could not save", function()
    local project, server = t.acme(FILES, nil, { files = { out = "a file, not a folder" } })
    assert.equal("not_saved", project:error_of(SAVE).code)
    for _, misuse in ipairs {
      'acme.file({ name = "a" }, { download = "" })',
      'acme.file({ name = "a" }, { download = "a", select = "b" })',
      'acme.file:all({ name = "a" }, { download = "a" })',
      'acme.rows({}, { download = "a" })',
    } do
      assert.equal("invalid_input", project:error_of(misuse).code)
    end
    assert.equal(0, #server.requests)
  end)

  it("works from ration call and ration.http", function()
    local project = t.acme(FILES, binary(LONG))
    assert.equal(#LONG, project:run("call acme file name=a --download a"):json().bytes)
    assert.equal(
      #LONG,
      project:eval('return ration.http { url = "$URL/files/b", download = "b" }').data.bytes
    )
    assert.equal(2, project:quota().day.used)
  end)

  it("writes nothing in a plan or a replay", function()
    local project, server = t.acme(FILES, binary "x")
    project:write("save.lua", 'local acme = require("ration").api "acme"; ' .. SAVE)
    t.assert_fields({ new = 1, cached = 0 }, project:run("plan save.lua"):json())
    assert.is_nil(uv.fs_stat(project:path "out"))
    local printed = project:run("run save.lua"):ok().stdout
    t.assert_fields({ new = 0, cached = 1 }, project:run("plan save.lua"):json())
    os.remove(project:path "out/a.bin")
    assert.equal(printed, project:run("replay last"):ok().stdout)
    assert.same({}, names_in(project:path "out"))
    assert.is_nil(uv.fs_stat(project:path "replay-out"))
    assert.equal(1, #server.requests)
  end)

  it("is replayed when `ration call` made it", function()
    local project = t.acme("operations: {file: {get: /file}}", { "12345" })
    local printed = project:run("call acme file --download a.bin"):ok().stdout
    assert.equal(printed, project:run("replay last"):ok().stdout)
  end)

  it("is made again by a resume only if its file has gone", function()
    local project, server = t.acme(FILES, binary "x")
    project
      :script(
        [[
        for _, name in ipairs { "a", "b", "c" } do acme.file({ name = name }, { download = name }) end
      ]],
        "--max-calls 2"
      )
      :exits(75)
    os.remove(project:path "a")
    project:run("resume --max-calls 5"):ok()
    assert.same({ "/files/a", "/files/b", "/files/a", "/files/c" }, t.pluck(server.requests, "path"))
  end)
end)
