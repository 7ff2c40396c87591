local mcp = require "support.mcp"
local stringx = require "pl.stringx"
local t = require "support"

local CONFIG = [[
providers:
  acme:
    url: https://acme.invalid
    limits: {day: {max: 5, per: day}, burst: {max: 2, within: 1s}}
    operations:
      quote: {get: "/quote/{symbol}", description: "The last\e[2J price\nand more"}
      news: {get: /news}
jobs:
  nightly: {script: a.lua, every: 1d}
]]

-- The candidates for the last word of `line`, and the kind of path that the shell is to add.
local function complete(project, line)
  local run = project:run(stringx.split("complete " .. line, " ")):ok()
  assert.equal("", run.stderr)
  local words = {}
  for word in run.stdout:gmatch "\n([^\t]*)\t" do
    words[#words + 1] = word
  end
  return table.concat(words, " "), run.stdout:match "^%l+", run.stdout
end

describe("completion", function()
  local project = t.project {
    config = CONFIG,
    files = { ["a.lua"] = "return 1", ["other.yaml"] = "providers: {azure: {url: 'https://a.invalid'}}" },
  }
  project:run("run a.lua"):ok()

  for line, expected in pairs {
    ["ru"] = { "run runs", "words" },
    ["help ru"] = { "run runs", "words" },
    ["help run "] = { "", "words" },
    ["./a"] = { "", "files" },
    ["--sa"] = { "--sandbox", "words" },
    ["a.lua --sa"] = { "--sandbox", "words" },
    ["run "] = { "", "files" },
    ["run -p a=1 --wait 5m "] = { "", "files" },
    ["run a.lua "] = { "", "words" },
    ["run a.lua --wait "] = { "", "words" },
    ["run a.lua --format j"] = { "json jsonl", "words" },
    ["run --format=c"] = { "--format=csv", "words" },
    ["run --config="] = { "", "files" },
    ["check a.lua "] = { "", "files" },
    ["store copy a "] = { "", "files" },
    ["init "] = { "", "folders" },
    ["call a"] = { "acme", "words" },
    ["call --config other.yaml a"] = { "azure", "words" },
    ["call --config=absent.yaml a"] = { "", "words" },
    ["call edgar sub"] = { "submissions", "words" },
    ["call acme --all "] = { "quote news", "words" },
    ["call acme quote a=1 "] = { "symbol=", "words" },
    ["call nobody "] = { "", "words" },
    ["providers ac"] = { "acme", "words" },
    ["quota un"] = { "unpause", "words" },
    ["quota set acme "] = { "day burst", "words" },
    ["jobs h"] = { "history", "words" },
    ["jobs run "] = { "nightly", "words" },
    ["resume "] = { "last 1", "words" },
    ["replay "] = { "last 1", "files" },
  } do
    it(("of %q"):format(line), function()
      assert.same(expected, { table.unpack({ complete(project, line) }, 1, 2) })
    end)
  end

  it("has each command and option that the help has", function()
    local commands = {}
    for name in project:run("--help").stdout:match("Commands:(.*)"):gmatch "\n  (%l+)" do
      local help, options = project:run({ "help", name }).stdout, ""
      for option in (help:match "Application Options:(.-\n)\n" or ""):gmatch "\n  [-%l, ]-(%-%-[%l-]+)" do
        options = options .. option .. " "
      end
      assert.equal(options .. "--help", (complete(project, name .. " -")))
      commands[#commands + 1] = name
    end
    assert.equal(table.concat(commands, " ") .. " help", (complete(project, "")))
  end)

  it("keeps a description to one printable line", function()
    assert.equal("words\nquote\tThe last\\x1b[2J price\n", (select(3, complete(project, "call acme q"))))
  end)

  it("offers the tools that a server listed last, and asks it nothing", function()
    local own, server = mcp.acme("", { tools = { lookup = { run = function() end } } })
    assert.equal("", (complete(own, "call acme ")))
    assert.equal(0, server:count())
    own:run("providers acme"):ok()
    local requests = server:count()
    assert.equal("lookup", (complete(own, "call acme ")))
    assert.equal(requests, server:count())
  end)
end)
