package.path = package.path .. ";stdlib/?.lua;stdlib/?/init.lua"

local days = require "sandbox.kit.days"
local kit = require "sandbox.kit"

describe("the stand-in kit", function()
  it("opens a clock window on the clock", function()
    local limit = kit.per(2, 60)
    assert.same({ [3] = 1, [6] = 58 }, { limit(50), limit(58), limit(59), limit(60), limit(61), (limit(62)) })
  end)

  it("passes a call exactly when fewer than the maximum passed in the rolling window", function()
    local random, limit, passed, now = kit.random "rolling", kit.within(5, 10), {}, 0
    for _ = 1, 1000 do
      now = now + math.floor(random(0, 4))
      local fifth_last = passed[#passed - 4]
      local wait = limit(now)
      assert.equal(fifth_last and now - fifth_last < 10 and fifth_last + 10 - now or nil, wait)
      passed[#passed + 1] = not wait and now or nil
    end
  end)

  it("picks the most literal route, and answers 404 without one", function()
    local function echo(label)
      return function(_, ...)
        return { json = { label, ... } }
      end
    end
    local route = kit.routes { ["GET /a/{id}.json"] = echo "any", ["GET /a/{id}-old.json"] = echo "old" }
    assert.same({ "any", "7" }, route({ method = "GET", path = "/a/7.json" }).json)
    assert.same({ "old", "7" }, route({ method = "GET", path = "/a/7-old.json" }).json)
    assert.equal(404, route({ method = "GET", path = "/a/7xjson" }).status)
    assert.equal(404, route({ method = "POST", path = "/a/7.json" }).status)
  end)

  it("counts days as the C library does", function()
    for day = 10000, 22000, 7 do
      local date = os.date("!*t", day * 86400)
      assert.equal(day, days.of(date.year, date.month, date.day))
    end
  end)
end)
