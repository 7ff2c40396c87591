-- A store that cannot be used stops every call, says what to do, and loses nothing.
local Process = require "support.process"
local files = require "support.files"
local t = require "support"
local uv = require "luv"

local SETTINGS = [[
limits: {day: {max: 1000, per: day}}
operations: {quote: {get: /quote}}
]]

-- A project that has made one call. After `gc`, all of its store is in the one file.
local function used(is_compact)
  local project, server = t.acme(SETTINGS)
  project:eval "acme.quote {}"
  if is_compact then
    project:run("gc"):ok()
  end
  return project, server
end

local function assert_refused(project, words, options)
  local before = t.read(project.store)
  for _, command in ipairs { { "call", "acme", "quote" }, { "quota" } } do
    command.shell = options and options.shell
    t.assert_contains(words, project:run(command):exits(1).stderr)
  end
  assert(before == t.read(project.store), "the store was changed")
  assert.equal(1, project.servers[1]:count())
end

-- Options that run `line` with mounts that nothing else sees.
local function with_own_mounts(line)
  if Process.start({ "unshare", "--map-root-user", "--mount", "true" }, {}):wait().status ~= 0 then
    t.skip "this machine allows no mount namespace"
  end
  return { shell = ([[exec unshare --map-root-user --mount sh -ec '%s' sh "$@"]]):format(line) }
end

local function overwrite(text, offset, bytes)
  return text:sub(1, offset) .. bytes .. text:sub(offset + #bytes + 1)
end

describe("a damaged store", function()
  for name, damage in pairs {
    ["is empty"] = function()
      return ""
    end,
    ["has one byte left"] = function(text)
      return text:sub(1, 1)
    end,
    ["has lost its second half"] = function(text)
      return text:sub(1, #text // 2)
    end,
    ["is all zeros"] = function(text)
      return ("\0"):rep(#text)
    end,
    ["is noise after its first page"] = function(text)
      return overwrite(text, 4096, ("\xA5"):rep(#text - 4096))
    end,
  } do
    it("that " .. name .. " is left as it is, and works again once restored", function()
      local project = used(true)
      local backup = t.read(project.store)
      files.write(project.store, damage(backup))
      assert_refused(project, "ration.db is damaged")
      files.write(project.store, backup)
      assert.equal(1, project:quota().day.used)
    end)
  end

  for _, suffix in ipairs { "", "-wal" } do
    it(("whose ration.db%s is emptied keeps the other file"):format(suffix), function()
      local project = used()
      local backup = t.read(project.store .. suffix)
      files.write(project.store .. suffix, "")
      assert_refused(project, "`ration quota set`")
      files.write(project.store .. suffix, backup)
      assert.equal(1, project:quota().day.used)
    end)
  end

  it("is begun anew once it has been moved away", function()
    local project = used()
    files.write(project.store, "")
    assert(os.rename(project.store, project.store .. ".damaged"))
    assert.equal(0, project:quota().day.used)
    files.write(project.store, "")
    assert_refused(project, "has been emptied")
  end)

  it("is not seen in an empty file that was never a store", function()
    local project = t.acme(SETTINGS)
    files.write(project.store, "")
    project:eval "acme.quote {}"
    assert.equal(1, project:quota().day.used)
  end)
end)

describe("a store that has gone backwards", function()
  local LOSS = "has lost its newest charges"

  -- Its first call is in ration.db, and two more in the log alone.
  local function with_log()
    local project, server = used(true)
    local backup = t.read(project.store)
    project:eval "acme.quote { n = 2 }; acme.quote { n = 3 }"
    return project, server, backup
  end

  local function assert_stops(project, server)
    for _, command in ipairs { "call acme quote", "quota", "store copy local other.db" } do
      t.assert_contains(LOSS, project:run(command):exits(1).stderr)
    end
    assert.equal(3, server:count())
  end

  it("is refused if damage anywhere in its log would take a charge away", function()
    local project = with_log()
    local name = project.store .. "-wal"
    local log, refusals = t.read(name), 0
    for offset = 16, #log, #log // 12 do
      files.write(name, overwrite(log, offset, "damage"))
      local run = project:run("quota --json acme"):wait()
      if run.status == 0 then
        assert.equal(3, run:json()[1].used)
      else
        t.assert_contains(LOSS, run.stderr)
        refusals = refusals + 1
      end
    end
    t.assert_between(3, 12, refusals)
  end)

  it("is refused without its log, until that is put back", function()
    local project, server = with_log()
    assert(os.rename(project.store .. "-wal", project:path "log"))
    assert_stops(project, server)
    assert(os.rename(project:path "log", project.store .. "-wal"))
    assert.equal(3, project:quota().day.used)
  end)

  it("from a backup goes on once its limits are restated and that is accepted", function()
    local project, server, backup = with_log()
    project:run("gc"):ok()
    files.write(project.store, backup)
    for _ = 1, 4 do
      t.assert_contains("ration quota accept", project:run("quota set acme day --left 997"):ok().stderr)
    end
    assert_stops(project, server)
    t.assert_contains("in use again", project:run("quota accept"):ok().stdout)
    t.assert_contains("lost nothing", project:run("quota accept"):ok().stdout)
    project:eval "acme.quote {}"
    assert.equal(4, project:quota().day.used)
    os.remove(project.store .. "-wal")
    t.assert_contains(LOSS, project:run("quota"):exits(1).stderr)
  end)

  it("is not seen after a power cut, which takes what was not synced", function()
    local project, server = t.acme(SETTINGS, { { json = {} }, { hang = true }, { json = {} } })
    project:eval "acme.quote {}"
    local old_peers = t.read(project.store .. "-peers")
    local run = project:start_script "acme.quote { n = 2 }"
    local request = server:wait_for(2)
    local synced = t.read(project.store .. "-wal")
    request:answer { json = {} }
    run:ok()
    for _, peers in ipairs { t.read(project.store .. "-peers"), old_peers } do
      files.write(project.store .. "-wal", synced)
      files.write(project.store .. "-peers", peers)
      assert.equal(2, project:quota().day.used)
    end
  end)

  it(
    "is not seen when eight processes are killed at any point, while `gc` removes what they share",
    function()
      local project, server = t.acme(SETTINGS:gsub("1000", "1000000"), function(request)
        return { json = request.query.n:rep(5000) }
      end, { real_clock = true })
      project:write("ration.yaml", project:read "ration.yaml" .. "\nkeep: {size: 1KB}\n")
      local source = "for n = 1, 9 do assert(acme.quote { n = n } == tostring(n):rep(5000)) end"
      math.randomseed(5)
      for _ = 1, 3 do
        local processes = { project:start "gc" }
        for index = 2, 9 do
          processes[index] = project:start_script(source)
        end
        for index, process in ipairs(processes) do
          t.sleep(math.random() * 0.03)
          if math.random(2) == 1 then
            processes[index] = process:kill() and nil
          end
        end
        for _, process in pairs(processes) do
          process:ok()
        end
        assert.is_true(project:quota().day.used >= server:count())
      end
      for _, run in ipairs(project:run("runs --json"):json()) do
        if run.state == "killed" then
          project:run("resume " .. run.id):ok()
        end
      end
    end
  )

  it("is not seen in another store that is moved into its place", function()
    local project = with_log()
    project:run("store copy local new.db"):ok()
    for _, suffix in ipairs { "", "-wal" } do
      assert(os.rename(project:path("new.db" .. suffix), project.store .. suffix))
    end
    assert.equal(3, project:quota().day.used)
  end)

  it("is not seen in a new store while a process goes on with the removed one", function()
    local project, server = t.acme(SETTINGS, { { hang = true }, { json = {} } })
    local run = project:start_script "for n = 1, 5 do acme.quote { n = n } end"
    local request = server:wait_for(1)
    for _, suffix in ipairs { "", "-wal", "-shm" } do
      assert(os.remove(project.store .. suffix))
    end
    assert.equal(0, project:quota().day.used)
    request:answer { json = {} }
    run:ok()
    assert.equal(0, project:quota().day.used)
  end)
end)

describe("a store that is not this program's", function()
  -- The offsets of user_version and application_id in SQLite's header.
  for words, offset in pairs { ["only a newer Ration"] = 60, ["another program's database"] = 68 } do
    it("is refused with: " .. words, function()
      local project = used(true)
      files.write(project.store, overwrite(t.read(project.store), offset, string.pack(">i4", 99)))
      assert_refused(project, words)
    end)
  end
end)

it("sends nothing while the store is read-only", function()
  local project = used()
  local line = [[mount --bind -o ro "$XDG_STATE_HOME" "$XDG_STATE_HOME"; exec "$@"]]
  assert_refused(project, "Read-only file system; make it and its folder writable", with_own_mounts(line))
  assert.equal(1, project:quota().day.used)
end)

describe("a store that runs out of room", function()
  local CALLS, SIZE = 10, 200000
  local SOURCE = ("local n = 0; for i = 1, %d do n = n + #acme.quote { i = i } end; return n"):format(CALLS)

  local function reply(request)
    return { json = request.query.i:rep(SIZE):sub(1, SIZE) }
  end

  -- Only the reply that found no room is asked for again.
  local function assert_resumes(project, server)
    t.assert_between(2, CALLS - 1, server:count())
    t.assert_between(server:count(), server:count() + 1, project:quota().day.used)
    assert.equal(CALLS * SIZE, project:run("resume"):json())
    t.assert_between(CALLS, CALLS + 1, server:count())
  end

  it("on a full disk stops the run, which a resume finishes", function()
    local project, server = t.acme(SETTINGS, reply)
    assert(uv.fs_mkdir(project:path "disk", tonumber("700", 8)))
    local line = [[mount -t tmpfs -o size=1m tmpfs disk; RATION_STORE=disk/ration/ration.db "$@" || status=$?
      cp -r disk "$XDG_STATE_HOME"; exit $status]]
    local run = project:script(SOURCE, with_own_mounts(line)):exits(1)
    t.assert_contains("No space left on device; free some space", run.stderr)
    assert_resumes(project, server)
  end)

  it("for a run's last reply says so", function()
    local project = t.acme(SETTINGS, { json = ("x"):rep(2000000) })
    local run = project:script("return #acme.quote {}", { shell = 'ulimit -f 2000; exec "$@"' })
    assert.equal(2000000, run:json())
    t.assert_contains("the journal lacks a reply", run.stderr)
  end)

  it("at a limit on the size of files does too", function()
    local project, server = t.acme(SETTINGS, reply)
    local run = project:script(SOURCE, { shell = 'ulimit -f 2000; exec "$@"' }):exits(1)
    t.assert_contains("`ulimit -f`", run.stderr)
    assert_resumes(project, server)
  end)
end)
