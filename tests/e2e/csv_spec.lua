local t = require "support"

local MODULES = 'local csv, jsonl = require "ration.csv", require "ration.jsonl"; '

describe("a workflow's data files", function()
  it("keep their other rows when one number is NaN, with a warning", function()
    local project = t.project()
    local run = project:script(MODULES .. [[
      local rows = { { id = 1, ratio = 0 / 0 }, { id = 2, ratio = 0.5 } }
      csv.write("a.csv", rows)
      jsonl.write("a.jsonl", rows)]])
    run:ok()
    assert.equal("id,ratio\n1,\n2,0.5\n", project:read "a.csv")
    assert.equal('{"id":1,"ratio":null}\n{"id":2,"ratio":0.5}\n', project:read "a.jsonl")
    assert.matches("a.csv: wrote 1 NaN", run.stderr, 1, true)
    assert.matches("a.jsonl: wrote 1 NaN", run.stderr, 1, true)
  end)

  it("warn of a chosen column that no row has", function()
    local run = t.project()
      :script(MODULES .. 'csv.write("a.csv", { { close = 1 } }, { columns = { "clsoe" } })')
    assert.matches("no row has `clsoe`", run.stderr, 1, true)
  end)

  it("stay whole when the run fails halfway through a stream", function()
    local project = t.project { files = { ["a.csv"] = "old" } }
    local run = project:script(MODULES .. [[
      csv.write("a.csv", coroutine.wrap(function()
        coroutine.yield { id = 1 }
        error "halfway"
      end))]])
    assert.matches("halfway", run.stderr, 1, true)
    assert.equal("old", project:read "a.csv")
  end)

  it("can be streamed from calls", function()
    local project =
      t.acme("operations: {quote: {get: /quote}}", { { json = { id = 1 } }, { json = { id = 2 } } })
    project
      :script(MODULES .. [[
      local n = 0
      csv.write("a.csv", function()
        n = n + 1
        return n <= 2 and acme.quote { n = n } or nil
      end)]])
      :ok()
    assert.equal("id\n1\n2\n", project:read "a.csv")
  end)

  it("land in sandbox-out/ under --sandbox, and are read back from there", function()
    local project = t.project { files = { ["a.csv"] = "id\nreal\n", ["log.csv"] = "id\nreal\n" } }
    local source = MODULES
      .. [[
      local before = csv.read("a.csv")[1].id
      csv.write("a.csv", { { id = "made" } })
      csv.append("log.csv", { id = "made" })
      ration.file.write("a.json", '{"id":"made"}')
      return { before, csv.read("a.csv")[1].id, require("ration.json").read("a.json").id,
        require("ration.yaml").read("a.json").id }]]
    assert.same({ "real", "made", "made", "made" }, project:eval(source, "--sandbox"))
    for _, name in ipairs { "a.csv", "log.csv" } do
      assert.equal("id\nreal\n", project:read(name))
      assert.equal("id\nmade\n", project:read("sandbox-out/" .. name))
    end
    assert.is_nil(project:read "a.json")
  end)
end)
