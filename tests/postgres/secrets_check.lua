-- A reader of a shared store cannot test guesses at a password.
local postgres = require "support.postgres"
local t = require "support"

local COLUMNS = { "key", "asker", "resource", "variant", "cache.url", "portable_key", "replay_key" }

-- The digests that one call leaves. The URL is part of them, so the server is reached as a proxy.
local function get_digests(key_byte, password)
  local project = t.project { config = "providers: {acme: {url: 'http://acme.invalid', cache: 1h}}" }
  project:write(project.home .. "/state/ration/seal.key", key_byte:rep(32))
  local source = [[return ration.http({
    url = "http://acme.invalid/?password=%s", headers = { ["X-Secret"] = "swordfish" } }).status]]
  project:eval(source:format(password), { env = { http_proxy = project:serve().url } })
  local digests = {}
  for _, column in ipairs(COLUMNS) do
    digests[column] = postgres.sql(project.env.RATION_STORE, ("SELECT %s FROM journal, cache"):format(column))
    assert(#digests[column] > 4, column .. " is empty")
  end
  return digests
end

it("stores only digests that depend on the seal.key, or not on the password", function()
  local stored = get_digests("a", "hunter22")
  assert.same(stored, get_digests("a", "hunter22"))
  local right_guess, wrong_guess = get_digests("b", "hunter22"), get_digests("b", "hunter23")
  for _, column in ipairs(COLUMNS) do
    assert.equal(stored[column] == wrong_guess[column], stored[column] == right_guess[column], column)
  end
  assert.are_not.equal(right_guess.key, wrong_guess.key)
end)
