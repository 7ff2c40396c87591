local json = require "ration.json"
local ration = require "ration"
local rows = require "ration.rows"
local stats = require "ration.stats"

local refused, null = require("support.values").assert_refused, json.null
local NAN = 0 / 0

local function trades()
  return ration.columns({
    { ticker = "KO", size = 5, day = "2027-01-05" },
    { ticker = "GE", day = "2027-01-04" },
    { ticker = "KO", size = 7, day = "2027-01-04" },
  }, { "size", "ticker", "day" })
end

local function first(value)
  return value
end

-- Each function, with `name` wherever it takes a column.
local function calls(list, name)
  return {
    filter = { list, { [name] = first } },
    sort = { list, "-" .. name },
    distinct = { list, name },
    drop_missing = { list, name },
    select = { list, { "day", { x = name } } },
    drop = { list, name },
    rename = { list, { x = name } },
    derive = { list, { x = { name, first } } },
    column = { list, name },
    fill = { list, { [name] = 0 } },
    fill_forward = { list, name },
    group = { list, "day", { x = { name, "sum" } } },
    count = { list, name },
    split = { list, name },
    apply = { list, name, first },
    join = { list, list, name },
    left_join = { list, list, name },
    full_join = { list, list, name },
    anti_join = { list, list, name },
    asof_join = { list, list, name },
    pivot = { list, { index = "day", columns = "ticker", values = name } },
    unpivot = { list, { index = name } },
  }
end

describe("every function of ration.rows", function()
  it("names the nearest column to a misspelt one", function()
    for name, arguments in pairs(calls(trades(), "siz")) do
      refused("did you mean `size`", rows[name], table.unpack(arguments))
    end
  end)

  it("leaves its input as it was", function()
    local list = trades()
    for name, arguments in pairs(calls(list, "size")) do
      rows[name](table.unpack(arguments))
      assert.same(trades(), list, name)
      assert.same({ "size", "ticker", "day" }, rows.columns(list), name)
    end
  end)

  it("makes an empty array of no rows", function()
    for name, arguments in pairs(calls({}, "size")) do
      assert.equal("[]", json.encode(rows[name](table.unpack(arguments))), name)
    end
  end)

  it("refuses what is not a list of rows", function()
    refused("must be a list, not nil", rows.head, nil)
    refused("not a table with the key `data`", rows.head, { data = {} })
    refused("item 2 of the rows is nil", rows.head, { {}, nil, {} })
    refused("item 1 of the rows is null", rows.head, { null })
    refused("rows.concat joins lists of rows", rows.head, { trades() })
    refused("one list of lists", rows.concat, trades(), trades())
    refused("must return a list of rows", rows.apply, trades(), "day", function(group)
      return group[1]
    end)
  end)

  it("loses no name that is given as a further argument", function()
    for _, name in ipairs { "select", "drop", "sort", "count", "split", "drop_missing", "fill_forward" } do
      assert.same(rows[name](trades(), { "day", "size" }), rows[name](trades(), "day", "size"), name)
    end
    refused("cannot come from true", rows.select, trades(), { size = true })
  end)

  it("leaves the collector as it was, after a large result or an error in making one", function()
    local numbers = {}
    for i = 1, 6000 do
      numbers[i] = i
    end
    local list = rows.from_columns { n = numbers }
    assert.same({ n = 6000 }, rows.join(list, list, "n")[6000])
    assert.is_true(collectgarbage "isrunning")
    numbers[5500] = nil
    setmetatable(numbers, { __index = error })
    assert.is_false(pcall(rows.from_columns, { n = numbers }))
    assert.is_true(collectgarbage "isrunning")
    collectgarbage "stop"
    rows.select(list, "n")
    local is_running = collectgarbage "isrunning"
    collectgarbage "restart"
    assert.is_false(is_running)
  end)

  it("remembers a column that has no value left", function()
    local unsized = rows.filter(trades(), { ticker = "GE" })
    assert.same({ { ticker = "GE" } }, rows.group(unsized, "ticker", { size = "sum" }))
    assert.same({ "size", "ticker", "day" }, rows.columns(rows.flatten(rows.concat { unsized, null })))
  end)
end)

describe("choosing rows", function()
  it("filters on values, false and missing ones too", function()
    local list = { { v = false }, { v = true }, { v = null }, {}, { v = NAN }, { v = "" } }
    assert.same({ { v = false } }, rows.filter(list, { v = false }))
    assert.equal(4, #rows.filter(list, { v = null }))
    assert.equal(2, #rows.drop_missing(list))
    assert.same(
      { list[2] },
      rows.filter(list, function(_, i)
        return i == 2
      end)
    )
    assert.same({ trades()[3] }, rows.filter(trades(), { size = 7.0, ticker = "KO" }))
    refused('`size` can never be "7"', rows.filter, trades(), { size = "7" })
    refused("which is a date", rows.filter, trades(), { day = "1/4/2027" })
  end)

  it("sorts exactly, and refuses a mix of text and numbers", function()
    local big = 1 << 53
    local sorted = rows.sort({ { v = big + 1 }, { v = NAN }, { v = big + 0.0 }, { v = -math.huge } }, "v")
    assert.same({ -math.huge, big, big + 1, null }, rows.column(sorted, "v"))
    local texts = rows.from_columns { v = { "a\0b", "é", "a", "B", "a\0a" } }
    assert.same({ "B", "a", "a\0a", "a\0b", "é" }, rows.column(rows.sort(texts, "v"), "v"))
    assert.same(
      { 7, 5, null },
      rows.column(
        rows.sort(trades(), function(row)
          return row.size and -row.size
        end),
        "size"
      )
    )
    refused('it is 1 in row 1 but "2" in row 2', rows.sort, { { v = 1 }, { v = "2" } }, "v")
    refused("named by text", rows.sort, trades())
    refused('"-date"', rows.sort, trades(), { "size", descending = true })
  end)

  it("sorts times by when they were, whatever their offsets and digits", function()
    local times = {
      "2026-11-01",
      "2026-11-01T14:00:00+09:00",
      "2026-11-01T01:30:00-04:00",
      "2026-11-01 01:15-05:00",
      "2026-11-01T06:15:01Z",
      "2026-11-01T06:15:01.000000001Z",
      "2026-11-01T06:15:01.00000001Z",
    }
    local list = { {} }
    for _, time in ipairs(times) do
      table.insert(list, 1, { at = time })
    end
    assert.same(times, rows.column(rows.head(rows.sort(list, "at"), #times), "at"))
    assert.same({ { at = times[4] } }, rows.group({ list[4], list[5], list[6] }, {}, { at = "max" }))
    local zones = { { at = "2026-11-01T01:30:00-04:00" }, { at = "2026-11-01T01:15:00-05:00" } }
    assert.same(zones, rows.sort(zones, "at"))
    refused("says its zone", rows.sort, { list[1], { at = "2026-11-01T06:00:00" } }, "at")
  end)

  it("joins times that are the same instant", function()
    local left = { { at = "2027-01-04T16:00:00-05:00" } }
    assert.equal(1, rows.join(left, { { at = "2027-01-04T21:00:00.000Z", n = 1 } }, "at")[1].n)
    refused("says its zone", rows.join, left, { { at = "2027-01-04T16:00:00" } }, "at")
  end)

  it("sorts figures as spreadsheets show them", function()
    for _, cells in ipairs {
      { "1.5", "9", "10.125", "N/A" },
      { "($3.00)", "$950", "$1,200.50" },
      { "-3,5", "900", "1.234,50" },
      { "5%", "10%" },
      { "9:30", "10:00" },
      { "0700", "AAPL", "NA", "ON" },
      { "993.337", "29962.047", "." },
      { "-inf", "-10", "-2", "9.5", "10", "inf", "NaN" },
      { "-10", "-2", "9.5", "10", "(D)", "withheld" },
      { "950K", "12M", "1.5B" },
      { "9", "99999999999999999998", "99999999999999999999", "100000000000000000000", "-" },
      { "2023-12-31", "2024", "2024-03", "2025" },
      { "02079K305", "037833100", "17275R102", "92343E102", "931142103" },
    } do
      local list = {}
      for _, cell in ipairs(cells) do
        table.insert(list, 1, { v = cell })
      end
      assert.same(cells, rows.column(rows.sort(list, "v"), "v"))
    end
    refused("two readings", rows.sort, { { v = "1,200" }, { v = "900" } }, "v")
    for _, day in ipairs { "1/4/27", "4-Jan-27", "4 January 2027", "Jan 4, 2027" } do
      refused("use date.parse", rows.sort, { { v = day } }, "v")
      refused("use date.parse", rows.sort, { { v = "n/a" }, { v = day } }, "v")
    end
  end)

  it("takes the extremes of numbers as text by their values, or not at all", function()
    local series = rows.from_columns { v = { ".", "993.337", "29962.047", "243.164" } }
    assert.equal("29962.047", rows.sort(series, "-v")[1].v)
    assert.same({ { v = "29962.047" } }, rows.group(series, {}, { v = "max" }))
    assert.same({ "243.164", "29962.047" }, { rows.describe(series)[1].min, rows.describe(series)[1].max })

    local censored = rows.from_columns { v = { "95", "over 1000", "200" } }
    assert.same({ "200", "95", "over 1000" }, rows.column(rows.sort(censored, "-v"), "v"))
    refused('is "over 1000" in row 2', rows.group, censored, {}, { v = "max" })
    assert.is_nil(rows.describe(censored)[1].max)
    refused("different decimal marks", rows.sort, rows.from_columns { v = { "2,5", "10.5" } }, "v")
  end)

  it("orders columns that are named by numbers by their values", function()
    local csv = require "ration.csv"
    assert.equal("2,10,all\n1,2,3\n", csv.encode { { ["2"] = 1, ["10"] = 2, all = 3 } })
    local long = rows.from_columns { id = { 1, 1, 1 }, k = { "other", "10", "9" }, v = { 1, 2, 3 } }
    local wide = rows.pivot(long, { index = "id", columns = "k", values = "v" })
    assert.equal("id,9,10,other\n1,3,2,1\n", csv.encode(wide))
  end)

  it("sorts the cells of a CSV file by what they mean, or not at all", function()
    local cells = rows.from_columns { v = { "10", "", "-2", "9.5" } }
    assert.same({ "-2", "9.5", "10", null }, rows.column(rows.sort(cells, "v"), "v"))
    assert.same({ { v = "10" } }, rows.group(cells, {}, { v = "max" }))
    local ids = { { v = ("1"):rep(20) .. "2" }, { v = ("1"):rep(21) } }
    assert.same({ ids[2], ids[1] }, rows.sort(ids, "v"))
    refused("use date.parse", rows.sort, { { v = "1/4/2027" }, { v = "12/31/2026" } }, "v")
  end)

  it("takes 1 and 1.0 for one key, and tables by their contents", function()
    local keys = { 1, 1.0, "1", 1.5, 1.5, { 1 }, { 1 }, "[1]", null, NAN }
    local distinct = rows.distinct(rows.from_columns { k = keys })
    assert.same({ 1, "1", 1.5, { 1 }, "[1]", null }, rows.column(distinct, "k"))
    assert.equal(2, #rows.distinct { { a = "x,y", b = "z" }, { a = "x", b = "y,z" } })
    refused('row 3 repeats ticker = "KO"', rows.index, trades(), "ticker")
    refused("row 2 has no `size`", rows.index, trades(), "size")
  end)

  it("takes the ends of a list", function()
    assert.same({ trades()[1] }, rows.head(trades(), 1))
    assert.same(trades(), rows.tail(trades()))
    assert.same({}, rows.tail(trades(), 0))
  end)
end)

describe("columns", function()
  it("are derived in steps, from constants, lists and functions", function()
    local derived = rows.derive(trades(), { venue = "X", change = { 1, null, false } }, {
      label = function(row, i)
        return row.venue .. i
      end,
    })
    assert.same({ "size", "ticker", "day", "change", "venue", "label" }, rows.columns(derived))
    assert.same({ ticker = "GE", day = "2027-01-04", venue = "X", label = "X2" }, derived[2])
    assert.is_false(derived[3].change)
    refused("`x` has 1 values for 3 rows", rows.derive, trades(), { x = { 1 } })
  end)

  it("are never overwritten by a new name", function()
    refused("two columns named `day`", rows.rename, trades(), { day = "size" })
    refused('write { shares = "size" }', rows.rename, trades(), { size = "shares" })
    refused("two columns named `day`", rows.group, trades(), "day", { day = "count" })
    refused("two columns named `day`", rows.unpivot, trades(), { index = "day", name = "day" })
    refused(
      "two columns named `a`",
      rows.pivot,
      { { a = "a" } },
      { index = "a", columns = "a", values = "a" }
    )
    refused("two columns named `a.b`", rows.flatten, { { a = { b = 1 }, ["a.b"] = 2 } })
    assert.same({ { a = 2, b = 1 } }, rows.rename({ { a = 1, b = 2 } }, { a = "b", b = "a" }))
  end)

  it("come from parallel arrays only if those are equally long", function()
    refused("`a` has 2 values but `b` has 1", rows.from_columns, { a = { 1, 2 }, b = { 1 } })
    refused("did you mean `form`", rows.from_columns, { form = {} }, { "from" })
    refused("none of the fields is an array", rows.from_columns, { recent = { form = {} } })
    assert.same(trades(), rows.from_columns(rows.to_columns(trades())))
  end)
end)

describe("groups", function()
  it("have aggregates that skip missing values, and none that is 0 for want of any", function()
    local aggregates = { rows = "count", own = rawlen, weighted = { "size", "size", stats.weighted_mean } }
    for _, how in ipairs { "sum", "mean", "min", "max", "first", "last", "count", "distinct", "list" } do
      aggregates[how] = { "size", how }
    end
    aggregates.day = "min"
    local ko, ge = table.unpack(rows.group(trades(), "ticker", aggregates))
    assert.same(
      { ticker = "GE", day = "2027-01-04", rows = 1, own = 1, count = 0, distinct = 0, list = {} },
      ge
    )
    assert.same({ 12, 6, 5, 7, 5, 7 }, { ko.sum, ko.mean, ko.min, ko.max, ko.first, ko.last })
    assert.same({ 2, { 5, 7 }, 74 / 12, "2027-01-04" }, { ko.distinct, ko.list, ko.weighted, ko.day })
    refused('`ticker` in row 1 is "KO", not a number', rows.group, trades(), {}, { ticker = "sum" })
    refused("did you mean `mean`", rows.group, trades(), {}, { size = "means" })
  end)

  it("are described column by column", function()
    local size, ticker = table.unpack(rows.describe(trades()))
    assert.same({ 2, 1, 6, 5, 7 }, { size.count, size.missing, size.median, size.min, size.max })
    assert.same({ column = "ticker", count = 3, missing = 0, distinct = 2, min = "GE", max = "KO" }, ticker)
    assert.same(
      { { column = "v", count = 2, missing = 0, distinct = 2 } },
      rows.describe { { v = 1 }, { v = "a" } }
    )
  end)

  it("are described without an order for dates that have none as text", function()
    local days = rows.describe { { day = "1/4/2027" }, { day = "12/1/2026" } }
    assert.same({ { column = "day", count = 2, missing = 0, distinct = 2 } }, days)
  end)

  it("keep the spellings of a CSV file's columns in all that is made from them", function()
    local read = require("ration.csv").decode "Ticker,Market Cap\nKO,260\n"
    local plain = { { Ticker = "KO", n = 1 } }
    for _, made in ipairs {
      rows.derive(read, { n = 1 }),
      rows.select(read, "Market Cap"),
      rows.join(read, plain, "Ticker"),
      rows.join(plain, read, "Ticker"),
      rows.group(read, "Market Cap", { n = { "Ticker", "count" } }),
      rows.flatten(read),
    } do
      assert.equal("260", made[1].market_cap)
    end
    local both = rows.derive(read, { market_cap = 1 })[1]
    assert.same({ Ticker = "KO", ["Market Cap"] = "260", market_cap = 1 }, both)
    assert.is_nil(rows.derive(plain, { m = 2 })[1].ticker)
  end)

  it("pivot into columns in order, and never lose a row to another", function()
    local long = { { k = "a", n = 10, v = 1 }, { k = "a", n = 9.0, v = 2 }, { k = "b", n = 9, v = 3 } }
    local shape = { index = "k", columns = "n", values = "v" }
    assert.same({ "k", "9", "10" }, rows.columns(rows.pivot(long, shape)))
    long[4] = { k = "b", n = 9, v = 4 }
    refused('rows 3 and 4 both have k = "b", n = 9', rows.pivot, long, shape)
    shape.aggregate = "sum"
    assert.same({ k = "b", ["9"] = 7 }, rows.pivot(long, shape)[2])
    long[5] = { k = "c" }
    refused("row 5 has no `n`", rows.pivot, long, shape)
    long = { { k = "a", n = math.huge, v = 1 }, { k = "a", n = -math.huge, v = 2 } }
    assert.same({ { k = "a", inf = 1, ["-inf"] = 2 } }, rows.pivot(long, shape))
    refused("`values` is required", rows.pivot, long, { index = "k", columns = "n" })
  end)
end)

describe("joins", function()
  it("refuse keys that only look equal", function()
    for _, join in ipairs { rows.join, rows.left_join, rows.full_join, rows.anti_join } do
      refused('the right "1", which is text', join, { { k = 1 } }, { { k = 1 }, { k = "1" } }, "k")
      refused("which is a time", join, { { k = "2027-01-04" } }, { { k = "2027-01-04T00:00:00Z" } }, "k")
    end
  end)

  it("multiply rows only when asked to", function()
    refused('several rows with ticker = "KO"', rows.join, trades(), trades(), "ticker")
    assert.equal(5, #rows.join(trades(), trades(), "ticker", { many = true }))
  end)

  it("keep both columns of one name", function()
    local left, right = { { cik = 1, name = "a" } }, { { id = 1.0, name = "b" }, { id = 2 } }
    local joined = rows.full_join(left, right, { cik = "id" })
    assert.same({ { cik = 1, name = "a", name_right = "b" }, { cik = 2 } }, joined)
    refused("give another `suffix`", rows.join, joined, right, { cik = "id" })
    assert.equal("b", rows.join(joined, right, { cik = "id" }, { suffix = "2" })[1].name2)
  end)

  it("as of a time compare moments, not spellings", function()
    local quotes = { { at = "2027-01-04T14:00:00Z", v = 1 }, { at = "2027-01-04T15:00:00.5Z", v = 2 } }
    local left = { { at = "2027-01-04T10:00:00-05:00" } }
    assert.equal(1, rows.asof_join(left, quotes, "at")[1].v)
    assert.is_nil(rows.asof_join(left, quotes, "at", { within = 3599 })[1].v)
    assert.equal("9:30", rows.asof_join({ { a = "10:00" } }, { { b = "9:30" } }, { a = "b" })[1].b)
    local days = { { day = "2027-03-01" }, { day = "2027-03-02" } }
    local aged = rows.asof_join(days, { { day = "2027-02-27", v = 1 } }, "day", { within = 2 })
    assert.same({ 1, null }, rows.column(aged, "v"))
    refused("is a date", rows.asof_join, { { at = "2027-01-04" } }, quotes, "at")
    refused("a time without a zone", rows.asof_join, { { at = "2027-01-04 10:00" } }, quotes, "at")
    refused("date.parse", rows.asof_join, { { at = "1/4/2027" } }, quotes, "at")
    refused("`within` must be", rows.asof_join, left, quotes, "at", { within = "5m" })
  end)
end)
