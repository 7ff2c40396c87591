local t = require "support"

local SCRIPT = t.root .. "/scripts/revenue.lua"

describe("writing a report", function()
  it("under --sandbox goes below sandbox-out/, says so, and gives the same bytes each time", function()
    local project = t.project()
    for _, name in ipairs { "revenue.html", "revenue.md" } do
      local arguments =
        { "run", SCRIPT, "--sandbox", "--param", "tickers=AAPL,MSFT", "--param", "report=" .. name }
      t.assert_contains("sandbox-out/" .. name, project:run(arguments):ok().stderr)
      local first = project:read("sandbox-out/" .. name)
      t.assert_contains("Synthetic data", first)
      assert.is_nil(project:read(name))
      project:run(arguments):ok()
      assert.equal(first, project:read("sandbox-out/" .. name))
    end
  end)

  it("copes with one year, a repeated ticker and more companies than it charts", function()
    local project, tickers = t.project(), "tickers=AAPL,aapl,MSFT,NVDA,KO,V,MA,HD"
    project:run({ "run", SCRIPT, "--sandbox", "--param", tickers, "--param", "years=1" }):ok()
    t.assert_contains("the first six companies", project:read "sandbox-out/revenue.html")
    t.assert_contains(">HD</td>", project:read "sandbox-out/revenue.html")
  end)

  it("names the script's line for a bad column, and leaves the last report", function()
    local project = t.project { files = { ["out.html"] = "old" } }
    project:write(
      "a.lua",
      'local page = require("ration.report").new "T"\n'
        .. 'return page:line({ { a = 1 } }, { x = "a", y = "b" }):write "out.html"'
    )
    t.assert_contains("a.lua:2", project:run("run a.lua"):exits(1).stderr)
    assert.equal("old", project:read "out.html")
  end)

  it("may be a workflow's result", function()
    local project = t.project()
    project:write("a.lua", 'return require("ration.report").new("Margins"):table { { a = 1 } }')
    project:run("run a.lua --output out.html"):ok()
    t.assert_contains("<title>Margins</title>", project:read "out.html")
    assert.matches("^# Margins\n", project:run("run a.lua --format json"):json())
  end)

  it("leaves credentials out, even those that escaping would disguise", function()
    local settings = 'auth: {bearer: "${KEY}"}\noperations: {quote: {get: /quote}}'
    local project = t.acme(settings, { json = {} }, { env = { KEY = "s3cret_key&more" } })
    project
      :script([[acme.quote {}
      local page = ration.report.new(os.getenv "KEY"):table { { key = os.getenv "KEY" } }
      page:write "out.html"
      page:write "out.md"]])
      :ok()
    t.assert_lacks("s3cret", project:read "out.html" .. project:read "out.md")
    t.assert_lacks("Synthetic", project:read "out.html")
  end)
end)
