local date = require "ration.date"
local json = require "ration.json"

local refused = require("support.values").assert_refused
local NEW_YORK = "America/New_York"

describe("reading dates", function()
  it("takes the usual spellings", function()
    local spellings =
      [[2027-01-24|2027/1/24|2027.01.24|20270124| 2027-01-24 |1/24/2027|24/01/2027|24.1.2027|24-Jan-2027
24JAN2027|Jan 24, 2027|jan. 24 2027|January 24th, 2027|Sunday, 24 January 2027|2027-Jan-24|2027-01-24 00:00:00
2027-01-24T23:59:59.999-05:00|Sun, 24 Jan 2027 08:00:00 GMT|1/24/2027 4:15 PM|Jan 24, 2027, 4:15 PM]]
    for spelling in spellings:gmatch "[^|\n]+" do
      assert.equal("2027-01-24", date.parse(spelling), spelling)
    end
    assert.equal("2027-03-03", date.parse "3/3/2027")
    for _, missing in ipairs { "", json.null, 0 / 0 } do
      assert.same({}, { date.parse(missing), date.time(missing), date.from_unix(missing) })
    end
  end)

  it("guesses nothing", function()
    refused("could be 2027-04-01 or 2027-01-04", date.parse, "4/1/2027")
    refused("in the order mdy", date.parse, "24/1/2027", { order = "mdy" })
    refused("two digits", date.parse, "1/24/27")
    refused("no such day", date.parse, "2027-02-29")
    refused("no such time", date.time, "2027-01-04T24:30:00Z")
    refused("date.from_unix", date.parse, 1799097300)
    refused("give its unit", date.from_unix, 1799097300000)
    refused("does not say its zone", date.time, "2027-01-04 16:15")
    refused("several zones", date.time, "2027-01-04 16:15 CST")
    refused("unknown time zone", date.time, "2027-01-04", { zone = "America/NewYork" })
    refused("did you mean `months`", date.add, "2027-01-04", { month = 1 })
    refused("no time of day", date.add, "2027-01-04", { hours = 1 })
    refused("years 1 to 9999", date.add, "9999-12-31", 1)
    refused("one direction", date.range, "2027-01-04", "2027-01-05", 0)
    refused("unknown code `%Q`", date.format, "2027-01-04", "%Q")
  end)

  it("answers any text with a date or a refusal", function()
    math.randomseed(3)
    local pieces = {
      "2027",
      "01",
      "4",
      "31",
      "-",
      "-",
      "/",
      " ",
      "T",
      "16:15",
      ":00",
      ".5",
      "Z",
      "+05",
      "pm",
      "jan",
      "\0",
    }
    for _ = 1, 3000 do
      local text = math.random(2) == 1 and "2027-01-04" or ""
      for _ = 1, math.random(7) do
        text = text .. pieces[math.random(#pieces)]
      end
      local ok, result = pcall(date.time, text, { zone = NEW_YORK })
      assert(ok and result:find "^%d+%-%d+%-%d+T[%d:]+Z$" or result.code == "invalid_input", text)
    end
  end)
end)

describe("dates and times", function()
  it("agree with the C library", function()
    math.randomseed(4)
    for _ = 1, 300 do
      local seconds, days = math.random(-4e9, 8e9), math.random(-40000, 40000)
      local time, fields = os.date("!%Y-%m-%dT%H:%M:%SZ", seconds), os.date("!*t", seconds)
      local day, later = date.parse(time), os.date("!%Y-%m-%d", seconds + days * 86400)
      assert.same({ time, seconds, later, days, (fields.wday + 5) % 7 + 1 }, {
        date.from_unix(seconds),
        date.to_unix(time),
        date.add(day, days),
        date.days_between(day, later),
        date.parts(time).weekday,
      })
      assert.equal(time, date.time(date.format(time, "%d %b %Y %H:%M:%S", "+05:45"), { zone = "+05:45" }))
    end
  end)

  it("agree with Python's zoneinfo, also where clocks skip or repeat", function()
    for _, case in ipairs {
      { NEW_YORK, "2027-03-14 02:30", "2027-03-14T07:30:00Z" },
      { NEW_YORK, "2027-11-07 01:30", "2027-11-07T05:30:00Z" },
      { NEW_YORK, "2006-04-01 12:00", "2006-04-01T17:00:00Z" },
      { NEW_YORK, "2040-07-02 09:30", "2040-07-02T13:30:00Z" },
      { "Europe/London", "2027-03-28 01:15", "2027-03-28T01:15:00Z" },
      { "Australia/Lord_Howe", "2027-04-04 01:45", "2027-04-03T14:45:00Z" },
      { "Asia/Kathmandu", "2027-01-01 00:00", "2026-12-31T18:15:00Z" },
      { "Pacific/Apia", "2011-12-30 12:00", "2011-12-30T22:00:00Z" },
      { "America/Sao_Paulo", "2018-11-04 00:00", "2018-11-04T03:00:00Z" },
      { "Europe/Dublin", "2027-10-31 01:30", "2027-10-31T00:30:00Z" },
      { "Asia/Tokyo", "1965-05-05 05:05", "1965-05-04T20:05:00Z" },
    } do
      assert.equal(case[3], date.time(case[2], { zone = case[1] }), case[1])
    end
  end)

  it("count in months and periods", function()
    assert.equal("2029-02-28", date.add("2028-02-29", { years = 1 }))
    assert.equal("2026-11-30", date.add("2027-01-31", { months = -2 }))
    assert.same(
      { "2026-12-28", "2027-01-03" },
      { date.start_of("2027-01-03", "week"), date.end_of("2027-01-03", "week") }
    )
    assert.same({ "2027-01-04", "2027-01-02" }, date.range("2027-01-04", "2027-01-01", -2))
    assert.equal("[]", json.encode(date.range("2027-01-04", "2027-01-01")))
    assert.equal("2027-11-07T06:30:00Z", date.add("2027-11-07T05:30:00Z", { hours = 1 }, NEW_YORK))
    assert.equal("01:30 EST -0500", date.format("2027-11-07T06:30:00Z", "%H:%M %Z %z", NEW_YORK))
  end)
end)

describe("the NYSE calendar", function()
  it("agrees with an independent one on every day from 1990 to 2040", function()
    local actual = {}
    -- The fixture's source leaves out these shortened days; their hours are those of pandas_market_calendars.
    local expected = {
      ["1994-02-11"] = "09:30-14:30",
      ["1995-12-18"] = "10:30-16:00",
      ["1996-01-08"] = "11:00-14:00",
      ["1997-10-27"] = "09:30-15:30",
      ["2002-09-11"] = "12:00-16:00",
      ["2005-06-01"] = "09:30-15:56",
    }
    for line in io.lines "tests/fixtures/nyse.txt" do
      local year, days = line:match "^(%d+) (.*)"
      for day, hours in (days or ""):gmatch "(%d%d%-%d%d)=?(%S*)" do
        expected[year .. "-" .. day] = hours
      end
    end
    for _, holiday in ipairs(date.holidays("1990-01-01", "2040-12-31")) do
      actual[holiday.date] = ""
    end
    for _, day in ipairs(date.trading_days("1990-01-01", "2040-12-31")) do
      local session = date.session(day)
      if session.name then
        actual[day] = date.format(session.open, "%H:%M-", NEW_YORK)
          .. date.format(session.close, "%H:%M", NEW_YORK)
      end
    end
    assert.same(expected, actual)
  end)

  it("steps through the days that it lists", function()
    local days = date.trading_days("2001-08-01", "2002-01-31")
    for i, day in ipairs(days) do
      assert.equal(day, date.add_trading_days(days[1], i - 1))
      assert.equal(days[1], date.add_trading_days(day, 1 - i))
    end
    assert.equal("2001-09-17", date.add_trading_days("2001-09-11", 0))
  end)

  it("takes a time for its day in New York, and does not guess beyond its years", function()
    assert.is_true(date.is_trading_day "2027-01-09T02:00:00Z")
    refused("covers 1990 to 2040", date.is_trading_day, "1989-12-29")
    refused("covers 1990 to 2040", date.add_trading_days, "2040-12-31", 1)
  end)
end)
