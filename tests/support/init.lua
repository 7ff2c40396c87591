-- Everything a spec needs; docs/development.md is the manual.
--
--   local t = require "support"
--
--   it("waits as long as the server asks", function()
--     local project, server = t.acme("operations: {quote: {get: /quote}}", {
--       { status = 429, headers = { ["Retry-After"] = 30 } },
--       { json = { price = 1 } },
--     })
--     assert.same({ price = 1 }, project:eval "return acme.quote {}")
--     t.assert_waited(30, server:gaps()[1])
--   end)
--
-- Projects, servers and processes last until the end of the test (or `describe` block) that made them.
local Project = require "support.project"
local clock = require "support.clock"
local files = require "support.files"
local json = require "dkjson"
local limiter = require "support.limiter"
local loop = require "support.loop"
local scope = require "support.scope"

local t = {
  project = Project.new,
  strict = limiter.strict,
  time = clock.parse,
  iso = clock.iso,
  http_date = clock.http_date,
  wait_for = loop.wait_for,
  sleep = loop.sleep,
  root = files.root,
  read = files.read,
  gzip = files.gzip,
  json = json,
}

-- A project whose provider `acme` has the given YAML settings, and the server that stands behind it.
function t.acme(settings, handler, options)
  local project = Project.new(options)
  local server = project:serve(handler)
  project:provider(settings)
  return project, server
end

-- Ends the running test as skipped. Busted's own `pending` does that only in a spec's file.
function t.skip(reason)
  scope.element().env.pending(reason)
end

-- The folder of real EDGAR replies. Without it the calling test is skipped.
function t.edgar()
  if not files.read(files.edgar .. "/companyfacts.json") then
    t.skip "EDGAR_RECORDINGS names no folder of recorded replies"
  end
  return files.edgar
end

-- The field `key` of each item.
function t.pluck(items, key)
  local values = {}
  for index, item in ipairs(items) do
    values[index] = item[key]
  end
  return values
end

function t.assert_between(low, high, value)
  if not (value and value >= low and value <= high) then
    error(("expected %s to %s, got %s"):format(low, high, value), 2)
  end
end

-- A simulated wait is never short, and a busy machine adds a little real time to it.
function t.assert_waited(seconds, actual)
  if not (actual and actual >= seconds and actual <= seconds + 5) then
    error(("expected a wait of %s s, got %s"):format(seconds, actual), 2)
  end
end

-- `part` is plain text, not a pattern.
function t.assert_contains(part, text)
  if not (text and text:find(part, 1, true)) then
    error(("expected %q in:\n%s"):format(part, text), 2)
  end
end

function t.assert_lacks(part, text)
  if text:find(part, 1, true) then
    error(("did not expect %q in:\n%s"):format(part, text), 2)
  end
end

-- Compares only the fields that `expected` has.
function t.assert_fields(expected, actual)
  local chosen = {}
  for key in pairs(expected) do
    chosen[key] = actual[key]
  end
  require("luassert").same(expected, chosen, type(actual.message) == "string" and actual.message or nil)
end

return t
