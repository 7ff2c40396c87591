local t = require "support"

local function shown(value, format, options)
  options = options or {}
  options[1], options[2] = format and "--format", format
  return (t.project():script("return " .. value, options):ok().stdout:gsub("\r\n", "\n"))
end

local function lines(...)
  return table.concat({ ... }, "\n") .. "\n"
end

local ROWS = [[{
  { ticker = "AAPL", cap = 3123456789012.345, note = "日本" },
  { ticker = "NA", cap = -7, dividend = 0.25 },
}]]

describe("a result", function()
  it("is JSON in a pipe", function()
    assert.equal(
      '{"a":[1618065507111835497],"b":"x y"}\n',
      shown '{ b = "x y", a = { 1618065507111835497 } }'
    )
    assert.equal("false\n", shown "false")
    assert.equal("", shown "nil")
  end)

  it("is JSON Lines on request", function()
    assert.equal(lines('{"a":1}', "[2]"), shown("{ { a = 1 }, { 2 } }", "jsonl"))
  end)

  it("survives a NaN, with a warning", function()
    local run = t.project():script("return { { ratio = 0 / 0, id = 1 } }", "--format csv")
    assert.equal(lines("id,ratio", "1,"), run:ok().stdout)
    t.assert_contains("1 NaN", run.stderr)
  end)
end)

describe("a table", function()
  it("is what a terminal gets, with numbers aligned and every digit kept", function()
    local expected = lines(
      "ticker                cap  dividend  note",
      "------  -----------------  --------  ----",
      "AAPL    3123456789012.345            日本",
      "NA                 -7          0.25"
    )
    assert.equal(expected, shown(ROWS, nil, { terminal = true }))
  end)

  it("fits the terminal by cutting text, and names the columns left off", function()
    local row = '{ { a = ("x"):rep(99), b = 1234567890123456789, c = ("y"):rep(99) } }'
    local drawn = shown(row, nil, { terminal = 40 })
    t.assert_contains(("x"):rep(18) .. "…  1234567890123456789\n", drawn)
    t.assert_contains("no room for c", drawn)
  end)

  it("folds nested data and shows a record's rows below it", function()
    local record =
      '{ name = "A", tags = { 1, 2 }, all = { ("x"):rep(40):byte(1, -1) }, rows = { { n = 1 } } }'
    local expected = lines("name  A", "all   [40 items]", "tags  [1,2]", "", "rows:", "n", "-", "1")
    assert.equal(expected, shown(record, "table"))
  end)

  it("says when there are no rows", function()
    assert.equal("(no rows)\n", shown("ration.map({}, print)", "table"))
  end)

  it("lets no control character reach a terminal, in any format", function()
    for _, format in ipairs { "table", "json", "jsonl", "csv" } do
      local drawn = shown([[{ { ["k\27"] = "\27[2J\u{9b}" } }]], format, { terminal = true })
      t.assert_lacks("\27", drawn)
      t.assert_lacks("\u{9b}", drawn)
    end
  end)
end)

describe("CSV", function()
  it("has the columns of every row", function()
    local expected = lines("ticker,cap,dividend,note", "AAPL,3123456789012.345,,日本", "NA,-7,0.25,")
    assert.equal(expected, shown(ROWS, "csv"))
  end)

  it("puts first the columns that the workflow names", function()
    assert.matches(
      "^note,cap,ticker,dividend\n",
      shown(("ration.columns(%s, { 'note', 'cap' })"):format(ROWS), "csv")
    )
    assert.equal("a,b\n", shown("ration.columns(ration.map({}, print), { 'a', 'b' })", "csv"))
  end)

  it("keeps formulas as text and negative numbers as numbers", function()
    local cells = [[{ { "=1+1", "@a", "-1+2", " +x", "-1.5e-3", -2, 'a,"b"', "c\nd", { 1, 2 } } }]]
    assert.equal([['=1+1,'@a,'-1+2,"' +x",-1.5e-3,-2,"a,""b""","c]] .. '\nd","[1,2]"\n', shown(cells, "csv"))
  end)

  it("loses no row, whatever the shape", function()
    assert.equal(lines("value", "1", '""', "3"), shown("{ 1, ration.json.null, 3 }", "csv"))
    assert.equal(lines("key,n", "A,1", "B,2"), shown("{ A = { n = 1 }, B = { n = 2 } }", "csv"))
    assert.equal(lines("_key,key", "A,1"), shown("{ A = { key = 1 } }", "csv"))
    assert.equal(lines("a,b", "1,x"), shown("{ a = 1, b = 'x' }", "csv"))
  end)
end)
