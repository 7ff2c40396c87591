local examples = require "support.examples"
local t = require "support"

describe("the examples", function()
  for _, page in ipairs { "docs/tables.md", "docs/dates.md" } do
    it("of " .. page .. " give what they say", function()
      local markdown = t.read(t.root .. "/" .. page)
      local project = t.project { config = markdown:match "```yaml\n(.-)```" }
      local preamble = ("package.path = package.path .. %q"):format(";" .. t.root .. "/tests/?.lua")
      assert.equal(
        select(2, markdown:gsub(" %-%-> ", "")),
        project:eval(examples.program(markdown, preamble))
      )
    end)
  end
end)

describe("rows", function()
  it("keep the order of their columns in CSV", function()
    local source = [[local rows = ration.rows
      local list = rows.select({ { z = 1, a = 2, ticker = "KO" } }, { "z", "ticker", "a" })
      list = rows.derive(rows.sort(list, "a"), { b = ration.json.null })
      return rows.left_join(list, rows.select({ { z = 1, y = 3, x = 4 } }, { "y", "x", "z" }), "z")]]
    assert.equal(
      "z,ticker,a,b,y,x\n1,KO,2,,3,4\n",
      (t.project():script(source, "--format csv"):ok().stdout:gsub("\r", ""))
    )
  end)

  it("blame the script's line", function()
    local run = t.project():script '\nreturn ration.rows.sort({ { close = 1 } }, "clsoe")'
    assert.matches("script1.lua:2: the rows have no column `clsoe`.*did you mean `close`", run.stderr)
  end)

  it("let a function wait", function()
    local source = "return ration.rows.derive({ {} }, { a = function() ration.sleep(1) return 2 end })"
    assert.same({ { a = 2 } }, t.project():eval(source))
  end)
end)

describe("dates", function()
  it("stay at the start of the run, whatever the machine's zone", function()
    local project = t.project { at = "2026-11-28T02:00:00Z", env = { TZ = "Asia/Tokyo" } }
    local source = [[ration.sleep "30h"
      return { ration.date.today(), ration.date.today "America/New_York", ration.date.now():sub(1, 13) }]]
    assert.same({ "2026-11-28", "2026-11-27", "2026-11-28T02" }, project:eval(source))
  end)

  it("count a day as closed from its own closing time", function()
    for at, day in pairs { ["2026-11-27T17:55:00Z"] = "2026-11-25", ["2026-11-27T18:00:01Z"] = "2026-11-27" } do
      assert.equal(day, t.project({ at = at }):eval "return ration.date.last_closed_day()")
    end
  end)
end)

describe("a calendar in YAML", function()
  it("extends, changes and removes built-in rules", function()
    local project = t.project()
    project:user_config "calendars: {nyse: {to: 2041, holidays: {Good Friday: null}}}"
    project:config [[
      calendars:
        nyse:
          late_opens: {Drill: {dates: 2027-01-05, at: "11:00"}}
          holidays: {Bridge: {day: January 4, only: [mon], except: [2038-01-04]}}
        gulf: {zone: Asia/Riyadh, from: 2027, to: 2027, open: "10:00", close: "15:00", weekdays: [sun, mon]}
    ]]
    assert.same(
      { true, false, false, true, "2027-01-05T16:00:00Z", { "2027-01-03", "2027-01-04" } },
      project:eval [[local date = ration.date
        local open = date.is_trading_day
        return { open "2027-03-26", open "2041-12-25", open "2027-01-04", open "2038-01-04",
          date.session("2027-01-05").open, date.trading_days("2027-01-01", "2027-01-07", "gulf") }]]
    )
    assert.matches(
      "did you mean `gulf`",
      project:error_of('ration.date.session("2027-01-05", "golf")').message
    )
  end)

  it("has its mistakes named with their line", function()
    for rule, words in pairs {
      ["holidays: {X: 2027-02-30}"] = "must exist",
      ["holidays: {X: {day: fifth Monday of May}}"] = "such as July 4",
      ["holidays: {X: {day: May 1, ofset: 1}}"] = "did you mean `offset`",
      ['early_closes: {X: {day: May 1, at: "1:00"}}'] = "24%-hour clock",
    } do
      local project = t.project { config = "calendars:\n  nyse:\n    " .. rule }
      local run = project:run "check"
      assert.matches("ration.yaml:3.*" .. words, run.stdout .. run.stderr)
      assert.matches(words, project:error_of('ration.date.session "2027-01-05"').message)
    end
  end)
end)
