local t = require "support"

local ROWS = '{ { ticker = "KO", note = "a\\tb" }, { ticker = "GE" } }'
local TSV = 'ticker\tnote\nKO\t"a\tb"\nGE\t\n'

describe("an output file", function()
  it("holds the format that its name says", function()
    local project = t.project()
    project:script("return " .. ROWS, "-o a.TSV"):ok()
    assert.equal(TSV, project:read "a.TSV")
    assert.equal(TSV, project:script("return " .. ROWS, "--format tsv"):ok().stdout)
    project:script("return { 1, 2 }", "-o a.ndjson"):ok()
    assert.equal("1\n2\n", project:read "a.ndjson")
  end)

  it("is refused before any call if its name says another format", function()
    local project, server = t.acme("operations: {quote: {get: /quote}}", { json = {} })
    for arguments, message in pairs {
      ["-o a.xlsx"] = "does not write .xlsx files",
      ["-o a.parquet --format csv"] = "does not write .parquet files",
      ["-o a.csv.gz"] = "does not write .gz files",
      ["-o a.csv --format json"] = "the extension says csv, but the format is json",
    } do
      local result = project:script("return acme.quote {}", arguments)
      assert.equal(2, result.status)
      t.assert_contains(message, result.stderr)
      assert.is_nil(project:read(arguments:match "a%.%S+"))
    end
    assert.equal(0, #server.requests)
  end)

  it("is refused by `ration check` as a job's output", function()
    local project = t.project { files = { ["a.lua"] = "return 1" } }
    project:config 'jobs:\n  a: {script: a.lua, every: 1h, output: "{date}.xlsx"}'
    local result = project:run "check"
    assert.equal(2, result.status)
    assert.matches("ration.yaml:2.*does not write .xlsx files", result.stdout .. result.stderr)
  end)

  it("is a document only for a string, and no other result is lost", function()
    local project = t.project()
    project:script('return "<p>"', "-o a.html"):ok()
    local result = project:script("return { 1 }", "-o a.html")
    assert.equal(1, result.status)
    t.assert_contains("the result is in a.html.json", result.stderr)
    assert.same({ "<p>", "[1]\n" }, { project:read "a.html", project:read "a.html.json" })
  end)

  it("of `ration export` is JSON Lines", function()
    local project = t.project()
    project:script("return 1"):ok()
    t.assert_contains("does not write .zip files", project:run("export last a.zip").stderr)
    assert.is_nil(project:read "a.zip")
  end)

  it("of the library follows its name too", function()
    local project = t.project()
    project:script(('ration.csv.write("a.tsv", %s) ration.csv.append("b.tsv", %s)'):format(ROWS, ROWS)):ok()
    assert.same({ TSV, TSV }, { project:read "a.tsv", project:read "b.tsv" })
    for source, message in pairs {
      ['ration.csv.write("c.xlsx", {})'] = "does not write .xlsx files",
      ['ration.csv.writer "c.json"'] = "the extension says json, but the format is csv",
      ['ration.csv.append("c.tsv", { a = 1 }, { separator = ";" })'] = "the extension says tsv",
      ['ration.jsonl.write("c.csv", {})'] = "the extension says csv, but the format is jsonl",
      ['ration.jsonl.writer "c.parquet"'] = "does not write .parquet files",
      ['ration.jsonl.append("c.json", { a = 1 })'] = "the extension says json",
    } do
      t.assert_contains(message, project:error_of(source).message)
      assert.is_nil(project:read(source:match "c%.%a+"))
    end
  end)
end)
