-- What an earlier release stored opens whole. The fixtures hold one run, which a build with format 1 made.
local files = require "support.files"
local t = require "support"

local FIXTURES = t.root .. "/tests/fixtures/"
local RESULT = { { price = 1.5 }, { id = "0123456789abcdef0123" }, "x" }

it("a store of format 1 keeps its ledger, cache, state and runs", function()
  local project = t.project { at = "2027-02-01T00:00:00Z" }
  project:config [[
    project: fixture
    providers:
      acme:
        url: http://127.0.0.1:18765
        limits: {credits: {credits: 10}}
        operations: {quote: {get: /quote, cache: forever, format: json, cost: {credits: 3}}}
  ]]
  files.write(project.store .. ".gz", files.read(FIXTURES .. "store-1.db.gz"))
  project:run({ "check", shell = 'gunzip "$XDG_STATE_HOME/ration/ration.db.gz"' }):ok()
  assert.equal(4, project:quota().credits.used)
  assert.same(RESULT, project:run("replay 1"):json())
  assert.same(RESULT[1], project:run("call acme quote --offline"):json())
  assert.equal(1, project:eval "return ration.state.count")
end)

it("an export of version 1 replays", function()
  assert.same(RESULT, t.project():run({ "replay", FIXTURES .. "export-1.jsonl" }):json())
end)
