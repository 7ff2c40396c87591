local t = require "support"

describe("ration.state", function()
  it("lasts from run to run, with nested changes and removals", function()
    local project = t.project()
    project:script("ration.state.seen = { A = true }; ration.state.old = 1; ration.state.big = 1 << 60"):ok()
    project:script("ration.state.seen.B = true; ration.state.old = nil", "--no-journal"):ok()
    assert.equal(
      '{"big":1152921504606846976,"seen":{"A":true,"B":true}}\n',
      project:script("return ration.state").stdout
    )
  end)

  it("belongs to the project's folder, and not to the sandbox", function()
    local project = t.project { files = { ["other/flow.lua"] = 'return require("ration").state.n' } }
    project:script("ration.state.n = 1"):ok()
    assert.is_nil(project:run({ "run", "flow.lua", cwd = "other" }):json())
    project:script("ration.state.n = 2", "--sandbox"):ok()
    assert.equal(1, project:eval "return ration.state.n")
  end)

  it("changes only when the run succeeds", function()
    local project = t.project()
    project:script("ration.state.n = 1; error()"):exits(1)
    project:script("ration.state.n = 2; os.exit(1)"):exits(1)
    project:script("ration.state.n = 3; return print"):exits(1)
    assert.is_nil(project:eval "return ration.state.n")
    project:script("ration.state.n = 4; os.exit(0)"):ok()
    assert.equal(4, project:eval "return ration.state.n")
  end)

  it("is seen by a plan, which does not change it", function()
    local project = t.acme "limits: {day: {max: 9, per: day}}\noperations: {quote: {get: /quote}}"
    project
      :script(
        "ration.state.n = (ration.state.n or 2) + 1; for n = 1, ration.state.n do acme.quote { n = n } end"
      )
      :ok()
    assert.equal(4, project:run("plan script1.lua"):json().new)
    assert.equal(3, project:eval "return ration.state.n")
  end)

  it("is stored by each entry at the REPL that succeeds, and undone by one that fails", function()
    local project = t.project()
    local entries = {
      "ration.state.seen = { A = true }; ration.state.list = { 1, 2 }; seen = ration.state.seen",
      "seen.B = true; seen.A = nil; ration.state.list = seen; ration.state.n = 1; error()",
      "ration.state.f = print",
      "ration.state = {}",
      "seen.C = true",
      "os.exit(3)",
    }
    project:run({ "repl", stdin = table.concat(entries, "\n") }):exits(3)
    assert.same({ seen = { A = true, C = true }, list = { 1, 2 } }, project:eval "return ration.state")
  end)

  it("is a named project's at the REPL too", function()
    local project = t.project { files = { ["ration.yaml"] = "project: desk" } }
    project:script("ration.state.n = 1"):ok()
    project:run({ "repl", stdin = "ration.state.n = ration.state.n + 1" }):ok()
    assert.equal(2, project:eval "return ration.state.n")
  end)

  it("is to a resume what it was to the run", function()
    local project = t.project()
    project:script("ration.state.n = 1"):ok()
    project:script("local n = ration.state.n; assert(io.open 'go'); ration.state.m = n; return n"):exits(1)
    project:script("ration.state.n = 2"):ok()
    project:write("go", "")
    assert.equal(1, project:run("resume"):json())
    assert.same({ m = 1, n = 2 }, project:eval "return ration.state")
  end)

  it("keeps the different keys of runs that overlap", function()
    local project, server = t.acme("operations: {quote: {get: /quote}}", { hang = true })
    project:script("ration.state.a, ration.state.b = 0, 0"):ok()
    local slow = project:start_script "ration.state.a = 1; acme.quote {}"
    local request = server:wait_for(1)
    project:script("ration.state.b = 2; ration.state.c = 3"):ok()
    request:answer "1"
    slow:ok()
    assert.same({ a = 1, b = 2, c = 3 }, project:eval "return ration.state")
  end)

  -- Run 1 makes the first change and parks, run 2 makes the second, and then run 1 is resumed.
  local function overlap(initial, first, second)
    local project = t.acme "operations: {quote: {get: /quote}}"
    local prelude = "local state = ration.state; "
    project:script(prelude .. initial, "--no-journal"):ok()
    project:script(prelude .. first .. "; acme.quote {}", "--max-calls 0"):exits(75)
    project:script(prelude .. second):ok()
    local stderr = project:run("resume 1 --max-calls 1"):ok().stderr
    return project:eval "return ration.state", stderr
  end

  it("merges the changes of a parked run with those of a later one, at every depth", function()
    local add = "state.seen = state.seen or {}; state.seen.%s = true"
    for _, initial in ipairs { "", "state.seen = {}" } do
      assert.same({ seen = { a = true, c = true } }, (overlap(initial, add:format "a", add:format "c")))
    end
    local state, stderr = overlap(
      "state.by = { x = { old = 1, gone = 1, stale = 1 } }",
      "state.by.x.a, state.by.x.gone = 2, nil",
      "state.by.x.c, state.by.x.stale, state.by.y = 3, nil, {}"
    )
    assert.same({ by = { x = { old = 1, a = 2, c = 3 }, y = {} } }, state)
    t.assert_lacks("warning", stderr)
  end)

  it("keeps what both runs appended to a list", function()
    local add = "table.insert(state.seen, '%s'); table.insert(state.seen, 'both')"
    assert.same({ seen = { "c", "both", "a" } }, (overlap("state.seen = {}", add:format "a", add:format "c")))
    assert.same(
      { seen = { "x", "c", "both", "a" } },
      (overlap("state.seen = { 'x' }", add:format "a", add:format "c"))
    )
  end)

  it("merges integer keys, also those that look like a list", function()
    local state = overlap("state.seen = { true }", "state.seen[2] = true", "state.seen[7] = true")
    assert.same({ seen = { ["1"] = true, ["2"] = true, ["7"] = true } }, state)
  end)

  it("gives a value that two runs changed to the one that started later, with a warning", function()
    local state, stderr = overlap(
      "state.cursor = { day = 1, list = { 1 } }; state.old = { n = 1 }",
      "state.cursor.day, state.cursor.list[1], state.old.n = 2, 2, 2",
      "state.cursor.day, state.cursor.list[1], state.old = 3, 3, nil"
    )
    assert.same({ cursor = { day = 3, list = { 3 } } }, state)
    t.assert_contains('3 values of ration.state, such as "cursor.day"', stderr)
  end)

  it("gives such a value to the later run when that finishes last too", function()
    local project = t.acme "operations: {quote: {get: /quote}}"
    for day = 1, 2 do
      project:script(("ration.state.day = %d; acme.quote {}"):format(day), "--max-calls 0"):exits(75)
    end
    project:run("resume 1 --max-calls 1"):ok()
    project:run("resume 2 --max-calls 1"):ok()
    assert.equal(2, project:eval "return ration.state.day")
  end)

  it("gives integer keys back as integers, and digits in a string as a string", function()
    local project = t.project()
    project
      :script([[ration.state.by = { [2024] = 1, [-5] = { [0] = 2, "a", nil, "c" }, ["2024"] = 3 }
      ration.state[1] = 4]])
      :ok()
    local source =
      "local by = ration.state.by; return { by[2024], by[-5][0], by['2024'], ration.state[1], by[-5][3] }"
    assert.same({ 1, 2, 3, 4, "c" }, project:eval(source))
  end)

  it("fails the run rather than lose a value", function()
    local project = t.project()
    for source, message in pairs {
      ["ration.state.seen = { [1.5] = true }"] = "cannot keep ration.state",
      ["ration.state.a = { ration.state }"] = "a cycle",
      ["ration.state = { n = 1 }"] = "cannot be replaced",
    } do
      t.assert_contains(message, project:script(source):exits(1).stderr)
    end
  end)
end)
