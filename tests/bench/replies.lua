-- The replies that nginx serves, and what a client that reads them must add up to.
local files = require "support.files"
local json = require "dkjson"

local replies = { RECORDED_FACTS = files.read(files.edgar .. "/companyfacts.json") }

local BARS, TAGS, FACTS_A_TAG, ROWS_A_PAGE = 12, 500, 47, 100
local CONCEPT = "AccountsPayableCurrent"

local function joined(count, item)
  local items = {}
  for index = 1, count do
    items[index] = item(index)
  end
  return table.concat(items, ",")
end

-- About 1 KB. nginx fills in the id, so no two replies are the same.
replies.quote = ('{"id":$arg_id,"symbol":"ACME","currency":"USD","bars":[%s]}'):format(
  joined(BARS, function(day)
    local bar = '{"day":"2026-06-%02d","open":%.2f,"high":%.2f,"close":%.2f,"volume":%d}'
    return bar:format(day, 180.25 + day, 183.71 + day, 181.13 + day, 48211000 + day)
  end)
)

replies.page = ('{"total":$arg_total,"rows":[%s]}'):format(joined(ROWS_A_PAGE, function(row)
  return ('{"page":$arg_page,"row":%d}'):format(row)
end))

local function value(tag, index)
  return 42905000000 + tag * 1000 + index
end

local function concept(tag)
  local facts = joined(FACTS_A_TAG, function(index)
    local fact = '{"start":"%d-10-01","end":"%d-09-30","val":%d,"accn":"0000000001-%02d-%06d",'
      .. '"fy":%d,"fp":"FY","form":"10-K","filed":"%d-11-01"}'
    local year = 2000 + index // 2
    return fact:format(year - 1, year, value(tag, index), year % 100, index, year, year)
  end)
  local text = '"%s":{"label":"Tag %d","description":"%s","units":{"USD":[%s]}}'
  return text:format(tag == TAGS // 2 and CONCEPT or "Tag" .. tag, tag, ("A made-up amount. "):rep(16), facts)
end

-- About 3.5 MB: EDGAR's company facts where a recording is at hand, and otherwise made up in their shape.
function replies.facts()
  return replies.RECORDED_FACTS
    or ('{"cik":1,"entityName":"Acme","facts":{"us-gaap":{%s}}}'):format(joined(TAGS, concept))
end

local concept_sum

local function sum_concept()
  local sum = 0
  for _, fact in ipairs(json.decode(replies.facts()).facts["us-gaap"][CONCEPT].units.USD) do
    sum = sum + fact.val
  end
  return sum
end

function replies.expected_sum(operation, count)
  if operation == "facts" then
    concept_sum = concept_sum or sum_concept()
    return count * concept_sum
  end
  return count * (count + 1) // 2 + (operation == "quote" and count * BARS or 0)
end

return replies
