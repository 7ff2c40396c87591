local axis = require "ration.report.axis"
local json = require "ration.json"
local ration = require "ration"
local report = require "ration.report"

local function all(text, pattern)
  local found = {}
  for each in text:gmatch(pattern) do
    found[#found + 1] = each
  end
  return found
end

local function drawn(kind, rows, options)
  local page, named = report.new "T", {}
  for index, row in ipairs(rows) do
    named[index] = { x = row[1], y = row[2] }
  end
  options = options or {}
  options.x, options.y = "x", "y"
  return page[kind](page, named, options):html()
end

local function labels(html, class)
  return table.concat(
    all(html:match('<g class="' .. class:gsub("%-", "%%-") .. '">(.-)</g>'), ">([^<]*)</text>"),
    " | "
  )
end

local function y_axis(low, high, options)
  return labels(drawn("line", { { 1, low }, { 2, high } }, options), "y-axis")
end

local function x_axis(from, to, options)
  return labels(drawn("line", { { from, 1 }, { to, 2 } }, options), "x-axis medium")
end

local function cells(rows, options)
  return all(report.new("T"):table(rows, options):html(), "<td[^>]*>(.-)</td>")
end

local function refusal(method, ...)
  local page = report.new "T"
  local ok, raised = pcall(page[method], page, ...)
  assert.is_false(ok)
  assert.equal("invalid_input", raised.code, tostring(raised))
  return raised.message
end

describe("a report's axes", function()
  it("have round ticks for any size and sign", function()
    assert.equal("0 | 20 | 40 | 60 | 80 | 100", y_axis(3, 97))
    assert.equal("-100B | 0 | 100B | 200B | 300B | 400B", y_axis(-2e10, 391035000000))
    assert.equal("0.10 | 0.15 | 0.20 | 0.25 | 0.30", y_axis(0.1, 0.3))
    assert.equal("-10% | 0% | 10% | 20% | 30% | 40%", y_axis(-0.04, 0.38, { format = "percent" }))
    assert.equal("-$1 | $0 | $1", y_axis(-1, 1, { format = { prefix = "$" } }))
    assert.equal("1,000,000,001 | 1,000,000,002", y_axis(1000000001, 1000000002))
    assert.equal("0 | 1", y_axis(0, 0))
    assert.equal("0 | 20 | 40 | 60 | 80 | 100", y_axis(90, 97, { zero = true }))
    assert.equal("1 | 10 | 100 | 1,000 | 10K", y_axis(3, 4000, { log = true }))
  end)

  it("cover the values with distinct labels, whatever their range", function()
    math.randomseed(5)
    for _ = 1, 2000 do
      local low = (math.random() - 0.5) * 10.0 ^ math.random(-30, 30)
      local high = low + math.abs(low) * math.random() * 10.0 ^ math.random(-18, 4)
      local style = { style = math.random(2) == 1 and "exact" or "percent", prefix = "", suffix = "" }
      local scale, ticks = axis.linear(low, high, style, 6, false)
      local case = ("%.17g to %.17g"):format(low, high)
      assert(axis.place(scale, low) > -0.001 and axis.place(scale, high) < 1.001, case)
      assert(#ticks >= 2 and #ticks <= 8, case)
      for index = 2, #ticks do
        assert(ticks[index].label ~= ticks[index - 1].label, case)
      end
    end
  end)

  it("follow the calendar and the clock", function()
    assert.equal("2010 | 2015 | 2020", x_axis("2007-09-29", "2024-09-28"))
    assert.equal("Oct 2026 | Jan 2027 | Apr | Jul", x_axis("2026-08-15", "2027-08-01"))
    assert.equal("Dec 21, 2026 | Dec 28 | Jan 4, 2027", x_axis("2026-12-20", "2027-01-08"))
    assert.equal("Jan 4, 2027 | Jan 5", x_axis("2027-01-04", "2027-01-05"))
    assert.equal("1965 | 1970", x_axis("1961-01-01", "1973-01-01"))
    local open, close = "2027-01-04T14:30:00Z", "2027-01-04T21:00:00Z"
    assert.equal("Jan 4, 16:00 | 18:00 | 20:00", x_axis(open, close))
    assert.equal("Jan 4, 10:00 | 12:00 | 14:00 | 16:00", x_axis(open, close, { zone = "America/New_York" }))
    assert.matches(
      '"2027-01-04 09:30:00"',
      drawn("line", { { open, 1 } }, { zone = "America/New_York" }),
      1,
      true
    )
  end)

  it("follow the calendar under many bars too", function()
    local rows = {}
    for index, day in ipairs(ration.date.trading_days("2026-01-01", "2026-12-31")) do
      rows[index] = { day, index }
    end
    assert.equal("Apr 2026 | Jul | Oct", labels(drawn("bar", rows), "x-axis medium"))
  end)
end)

describe("a report's charts", function()
  it("sort by x, break at a missing value and mark a lone one", function()
    local html = drawn("line", { { 5, 4 }, { 1, 0 }, { 2, "1" }, { 3, json.null }, { 4, 3 } })
    assert.equal("M0 1000L2500 750M7500 250L10000 0", html:match 'class="stroke" d="(.-)"')
    local rows = {}
    for x = 0, 100 do
      rows[x + 1] = { x, x == 50 and 7 or 0 / 0 }
    end
    assert.matches("^M5000 %d+h.01$", drawn("line", rows):match 'class="dots" d="(.-)"')
  end)

  it("lose no spike and no value of a long series", function()
    local rows = {}
    for x = 1, 20000 do
      rows[x] = { x, x == 12345 and 100 or x == 12346 and -100 or x % 2 }
    end
    local html = drawn("line", rows)
    local path = html:match 'class="stroke" d="(.-)"'
    assert.is_true(#all(path, "L") < 8000)
    assert.matches("L6172 0L6173 1000L", path)
    assert.equal(20000, #json.decode(html:match 'json">(.-)</script>').columns[2].texts)
    assert.matches('y="0%%" height="100%%"', drawn("bar", rows))
  end)

  it("stack gains upward and losses downward", function()
    local html = report
      .new("T")
      :bar({ { x = "a", p = 2, q = -1, r = 2 } }, { x = "x", y = { "p", "q", "r" }, stacked = true })
      :html()
    local expected = { 'y="40%" height="40%"', 'y="80%" height="20%"', 'y="0%" height="40%"' }
    assert.same(expected, all(html, '<rect [^>]-(y="[^>]-)/>'))
  end)

  it("say what they could not draw", function()
    assert.matches("Not drawn: 1 row with no x", drawn("line", { { 1, 1 }, { nil, 2 } }))
    assert.matches("No values to draw", drawn("bar", {}))
    assert.matches("No values to draw", drawn("line", { { 1, json.null } }))
  end)

  it("describe the series that follow an empty one", function()
    local rows = { { x = 1, a = json.null, b = 2 } }
    assert.matches("B: lowest 2 at 1", report.new("T"):line(rows, { x = "x", y = { "a", "b" } }):html())
  end)

  it("refuse what would mislead", function()
    local xy = { x = "x", y = "y" }
    assert.matches("row 2 repeats the x 1", refusal("line", { { x = 1, y = 1 }, { x = 1, y = 2 } }, xy))
    assert.matches('row 1 has "1,5" as its `y`', refusal("bar", { { x = 1, y = "1,5" } }, xy))
    assert.matches("row 1 has inf", refusal("line", { { x = 1, y = math.huge } }, xy))
    assert.matches("above zero", refusal("line", { { x = 1, y = 0 } }, { x = "x", y = "y", log = true }))
    assert.matches("no such day", refusal("line", { { x = "2027-02-30", y = 0 } }, xy))
  end)
end)

describe("a report's tables", function()
  it("keep every digit", function()
    assert.same({ "1,618,065,507,111,835,497" }, cells { { n = 1618065507111835497 } })
    assert.same({ "0.30000000000000004", "1" }, cells { { n = 0.1 + 0.2 }, { n = 1 } })
    assert.same({ "1.50", "-1,234.25", "3.00", "" }, cells { { n = 1.5 }, { n = -1234.25 }, { n = 3 }, {} })
    assert.same({ "0000320193", "false", "[1,2]" }, cells { { a = "0000320193", b = false, c = { 1, 2 } } })
  end)

  it("put no comma in a year or an identifier", function()
    local row = { cik = 320193, fiscalYear = 2024, tweet_id = 12345, paid = 12345 }
    local columns = { "cik", "fiscalYear", "tweet_id", "paid" }
    assert.same({ "320193", "2024", "12345", "12,345" }, cells({ row }, { columns = columns }))
  end)

  it("follow ration.columns, whose names may be absent from every row", function()
    assert.same({ "2", "", "1" }, cells(ration.columns({ { a = 1, z = 2 } }, { "z", "gone" })))
  end)

  it("link only to the web", function()
    local rows = { { a = "x", to = 'https://a.test/?q="1"' }, { a = "y", to = "javascript:1" } }
    local shown = cells(rows, { columns = { "a" }, links = { a = "to" } })
    assert.same({ '<a href="https://a.test/?q=&quot;1&quot;">x</a>', "y" }, shown)
  end)
end)

describe("a report", function()
  it("names the nearest column or option to a misspelt one", function()
    local rows = { { year = 2024, revenue = 1 } }
    for _, case in ipairs {
      { "table", { columns = { "revenu" } } },
      { "table", { formats = { revenu = "compact" } } },
      { "table", { labels = { revenu = "R" } } },
      { "table", { links = { year = "revenu" } } },
      { "line", { x = "revenu", y = "year" } },
      { "line", { x = "year", y = { "revenu" } } },
      { "bar", { x = "year", y = "year", by = "revenu" } },
    } do
      assert.matches("`revenu`.*revenue", refusal(case[1], rows, case[2]))
    end
    assert.matches("percent", refusal("table", rows, { formats = { revenue = "precent" } }))
    assert.matches("title", refusal("table", rows, { titel = "T" }))
    assert.matches("item 1 of the rows is 5", refusal("table", { 5 }))
    assert.matches("%.html or %.md", refusal("write", "report.pdf"))
  end)

  it("is written as Markdown", function()
    local rows = { { year = 2023, net_margin = -0.05 }, { year = 2024, net_margin = 0.25 } }
    local page = report.new("Title", { subtitle = "Sub" }):heading("Part", 2):text "One\nline.\r\n\r\nTwo."
    page:figures { { label = "Sales", value = 1234567, format = "compact", change = 0.1, note = "on 2023" } }
    page:line(rows, { x = "year", y = "net_margin", format = "percent" })
    rows[1].net_margin = 9
    assert.equal(
      [[
# Title

Sub

### Part

One line.

Two.

- Sales: **1.23M** +10.0% on 2023

**Net margin by year**

| Series | Trend | First | Last | Low | High |
| --- | --- | --: | --: | --: | --: |
| Net margin | ▁█ | -5.0% | 25.0% | -5.0% | 25.0% |

| Year | Net margin |
| --: | --: |
| 2023 | -5.0% |
| 2024 | 25.0% |
]],
      page:markdown()
    )
  end)

  it("keeps text as text in Markdown, and free of control characters", function()
    local page = report.new("T"):list { "- a", "1. b", "    c", "# d" }
    page:table { { a = "x|y\n![i](http://a.test) <b>*&amp;`\\\27[2J\u{9b}" } }
    local text = page:markdown()
    assert.matches("- \\- a\n- 1\\. b\n- c\n- \\# d", text, 1, true)
    assert.matches([[| x\|y !\[i\](http\://a.test) \<b\>\*\&amp;\`\\\\x1b\[2J\\x9b |]], text, 1, true)
  end)

  it("formats numbers", function()
    assert.equal("1.00M", report.format(999999, "compact"))
    assert.equal("-$1.5B", report.format(-1.5e9, { style = "compact", prefix = "$", decimals = 1 }))
    assert.equal("0.0%", report.format(-0.00001, "percent"))
    assert.equal("9,007,199,254,740,993.00", report.format(9007199254740993, { decimals = 2 }))
    assert.equal("-9,223,372,036,854,775,808", report.format(math.mininteger))
    assert.equal("", report.format(nil, "percent"))
  end)

  it("makes words of the names of columns, but not of brands", function()
    local names = { "net_margin", "priceToEarnings", "dilutedEps", "incomeTTM", "eBay", "McDonald" }
    local page = report.new("A"):table(require("ration").columns({ { net_margin = 1 } }, names))
    assert.matches(
      "| Net margin | Price to earnings | Diluted EPS | Income TTM | EBay | McDonald |",
      page:markdown(),
      1,
      true
    )
  end)

  it("draws sparklines", function()
    assert.equal("▁▅█▃", report.sparkline { 1, 5, 8, 3 })
    assert.equal("▁ █", report.sparkline { -1, nil, 1 })
    assert.equal("▄▄", report.sparkline { 2, 2 })
    assert.equal("▁█", report.sparkline({ 1, 2, 8, 9 }, { width = 2 }))
    assert.equal("", report.sparkline {})
    require("support.values").assert_refused("must be a list", report.sparkline, { [1 << 40] = 1 })
  end)
end)
