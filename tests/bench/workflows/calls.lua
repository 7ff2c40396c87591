-- Makes COUNT distinct calls in the way that MODE names, or pages through COUNT rows, and returns a sum that depends
-- on every reply.
local ration = require "ration"
local acme = ration.api "acme"

local function total(facts)
  local sum = 0
  for _, fact in ipairs(facts) do
    sum = sum + fact.val
  end
  return sum
end

local modes = {}

function modes.quote(id)
  local quote = acme.quote { id = id }
  return quote.id + #quote.bars
end

function modes.whole(id)
  return total(acme.facts({ id = id }).facts["us-gaap"].AccountsPayableCurrent.units.USD)
end

function modes.select(id)
  return total(acme.facts({ id = id }, { select = "facts.us-gaap.AccountsPayableCurrent.units.USD" }))
end

local mode, count, ids, sum = os.getenv "MODE", tonumber(os.getenv "COUNT"), {}, 0
if mode == "rows" then
  for row in acme.rows:each { page = 1, total = count } do
    sum = sum + (row.page - 1) * 100 + row.row
  end
  return sum
end

for id = 1, count do
  ids[id] = id
end
for _, value in ipairs(ration.map(ids, modes[mode], { concurrency = tonumber(os.getenv "CONCURRENCY") })) do
  sum = sum + value
end
return sum
