local csv = require "ration.csv"
local files = require "support.data_files"
local refused = require("support.values").assert_refused

after_each(files.clean)

describe("a watchlist", function()
  local WATCHLIST = { { Symbol = "NA", CIK = "0000320193" }, { Symbol = "ON", CIK = "0001097864" } }

  for form, text in pairs {
    ["a byte-order mark and CRLF"] = "\u{feff}Symbol,CIK\r\nNA,0000320193\r\nON,0001097864\r\n",
    ["CR alone, and no last line end"] = "Symbol,CIK\rNA,0000320193\rON,0001097864",
    semicolons = "Symbol;CIK\nNA;0000320193\nON;0001097864\n",
    tabs = "Symbol\tCIK\nNA\t0000320193\nON\t0001097864\n",
    bars = "Symbol|CIK\nNA|0000320193\nON|0001097864\n",
    ["a sep= line"] = "sep=:\nSymbol:CIK\nNA:0000320193\nON:0001097864\n",
    ["quotes and spaces"] = '"Symbol" , "CIK"\n NA , 0000320193\n"ON","0001097864"\n',
    ["a title"] = "My list, June\n\nSymbol;CIK\nNA;0000320193\nON;0001097864\n",
    ["a title padded to the table"] = "My list,\n,\nSymbol,CIK\nNA,0000320193\nON,0001097864\n",
    ["a comment"] = "# exported\nSymbol,CIK\nNA,0000320193\nON,0001097864\n",
    ["Excel's text formulas"] = 'Symbol,CIK\nNA,="0000320193"\n"ON", ="0001097864"\n',
    ["text formulas in quotes"] = 'Symbol,CIK\nNA,"=""0000320193"""\n="ON",="0001097864"\n',
    ["empty rows"] = "\nSymbol,CIK\n\nNA,0000320193\n,\n  \nON,0001097864\n,\n",
    ["empty columns"] = ",Symbol,CIK,\n,NA,0000320193,\n,ON,0001097864,\n",
  } do
    it("reads the same with " .. form, function()
      assert.same(WATCHLIST, csv.read(files.new(text)))
    end)
  end

  it("of one column may have a title", function()
    for _, title in ipairs { "My list\n", 'My list\n""\n', "My list\n\n" } do
      assert.same({ { ticker = "NA" }, { ticker = "ON" } }, csv.decode(title .. "ticker\nNA\nON\n"))
    end
    refused("say which with header = 1 or 2", csv.decode, "field\nticker\nprice\n")
    assert.same({ { field = "ticker" } }, csv.decode("field\nticker\n", { header = 1 }))
  end)

  it("may have a header that starts with #", function()
    for _, text in ipairs {
      "#ticker\nAAPL\nMSFT\n",
      "# ticker\nAAPL\nMSFT\n",
      "# exported today\n#ticker\n\nAAPL\nMSFT\n",
      "#ticker,issuer\nAAPL,Apple\nMSFT,Microsoft\n",
      "#ticker,issuer,note\nAAPL,Apple\nMSFT,Microsoft\n",
      "## exported today\n#ticker\tprice\nAAPL\t1\nMSFT\t2\n",
      "# ticker\nticker\nAAPL\nMSFT\n",
    } do
      for _, options in ipairs { {}, { columns = { "ticker" } } } do
        local read = csv.decode(text, options)
        assert.same({ 2, "AAPL", "MSFT" }, { #read, read[1].ticker, read[2].ticker }, text)
      end
    end
  end)

  it("is refused when a line with # could be a comment or the header", function()
    for _, text in ipairs { "#code\nAAPL\n7203\n", "# codes\nAAPL\nMSFT\n", "# year\n2024\n2025\n" } do
      refused("say which with header = 1 or 2", csv.decode, text)
    end
    assert.same({ { price = "1.5" } }, csv.decode "# exported today\nprice\n1.5\n")
  end)

  it("keeps separators inside a text formula, and every other formula as it is", function()
    assert.same({ { a = "1,2", b = "" } }, csv.decode 'a,b\n="1,2",=""\n')
    assert.same({ { a = 'x\n,="1"', b = "3,4" } }, csv.decode 'a,b\n"x\n,=""1""",="3,4"\n')
    assert.same({ { a = '="x"&"y"' } }, csv.decode 'a\n="x"&"y"\n')
    assert.same({ { a = '="007"' } }, csv.decode(csv.encode { { a = '="007"' } }))
  end)

  it("may lack a header", function()
    assert.same({ { ticker = "NA" } }, csv.decode("NA\n", { header = false, columns = { "ticker" } }))
  end)

  it("answers to its names in any letter case", function()
    local row = csv.decode("SYMBOL,Market Cap\nNA,5\n")[1]
    row.market_cap = tonumber(row.market_cap)
    assert.same({ SYMBOL = "NA", ["Market Cap"] = 5 }, row)
    assert.same({ { symbol = "NA" } }, csv.decode("SYMBOL,Market Cap\nNA,5\n", { columns = { "symbol" } }))
  end)

  it("is read in the encoding that is named, and refused without it", function()
    local utf16 = "\xff\xfe" .. ("name\tid\r\nSoci\xe9t\xe9\t1\r\n"):gsub(".", "%0\0")
    for encoding, text in pairs { ["utf-16"] = utf16, ["windows-1252"] = "name,id\nSoci\xe9t\xe9,1\n" } do
      assert.same({ { name = "Société", id = "1" } }, csv.read(files.new(text), { encoding = encoding }))
      refused("name its encoding", csv.read, files.new(text))
    end
  end)

  it("asks about a closing total", function()
    local text = "ticker,value\nA,1\nTotal,1\n"
    refused('line 3: "Total" may be a row of totals', csv.decode, text)
    assert.equal(1, #csv.decode(text, { totals = "drop" }))
    assert.equal(2, #csv.decode(text, { totals = "keep" }))
    assert.equal(3, #csv.decode(text .. "B,2\n"))
  end)
end)

describe("a typed column", function()
  local function column(kind, cells, options)
    options = options or {}
    options.types = { x = kind }
    local values = {}
    for index, row in ipairs(csv.decode("id;x\n1;" .. table.concat(cells, "\n1;"), options)) do
      values[index] = row.x
    end
    return values
  end

  it("reads numbers as spreadsheets show them", function()
    local cells = { "1,234.5", "$12", "($3.25)", "4-", "\u{2212}5", "1 000", "1'000.5", "1.5E+03", "+.5" }
    assert.same({ 1234.5, 12, -3.25, -4, -5, 1000, 1000.5, 1500, 0.5 }, column("number", cells))
    assert.same({ 1234, 1234.5 }, column("number", { "1.234", "1.234,5" }))
    assert.same({ 1.234, 2.5 }, column("number", { "1.234", "2.5" }))
    assert.same({ 0.055, -0.07 }, column("percent", { "5.5%", "-7 %" }))
    assert.same({ math.maxinteger }, column("integer", { "9223372036854775807" }))
  end)

  it("reads dates, times and booleans", function()
    local dates = { "01/02/2027", "13/02/2027", "4 Jan 2027", "2027/01/04", "14.02.27" }
    assert.same(
      { "2027-02-01", "2027-02-13", "2027-01-04", "2027-01-04", "2027-02-14" },
      column("date", dates)
    )
    assert.same({ "2027-01-02" }, column("date", { "01/02/2027" }, { date_order = "mdy" }))
    assert.same(
      { "2027-01-04T21:15:00Z" },
      column("time", { "2027-01-04 16:15" }, { zone = "America/New_York" })
    )
    local time = "2027-01-04T23:59:59Z"
    assert.same({ time }, column("time", { time }, { zone = "Asia/Tokyo" }))
    refused("is not a time", column, "time", { "2027-01-04T25:00:00Z" })
    assert.same({ true, false, true }, column("boolean", { "TRUE", "no", "1" }))
    assert.same({ "A" }, column(string.upper, { "a" }))
  end)

  it("gives nil, never zero, for a missing value", function()
    assert.same({}, column("number", { "", "n/a", "#N/A", "-", "?" }, { missing = { "?" } }))
  end)

  it("refuses what has two readings or none", function()
    refused('line 2, column x: "1,234" could be 1234 or 1.234', column, "number", { "1,234" })
    refused("could be 2027-01-02 or 2027-02-01", column, "date", { "01/02/2027" })
    refused('"2,5" is not written like "1.5" on line 2', column, "number", { "1.5", "2,5" })
    refused('"2.5" is not written like "1,5" on line 2', column, "number", { "1,5", "2.5" })
    refused('line 3, column x: "#DIV/0!" is not a number', column, "number", { "1", "#DIV/0!" })
    refused("is in a column of $", column, "number", { "$1", "€1" })
    refused("is not a whole number", column, "integer", { "1.5" })
    refused("is not within 64 bits", column, "integer", { "9223372036854775808" })
    refused("is not a date", column, "date", { "2027-02-30" })
  end)
end)

describe("a faulty file", function()
  it("is refused by its name and line", function()
    for text, problem in pairs {
      ['a,b\n1,"x\ny"\n2,"open\n3,4\n'] = "line 4: a quote is out of place",
      ["a,b\n1,2\n1,Apple, Inc.\n3,4\n"] = 'line 3: cell 3, "Inc.", is under no column',
      ["a,a\n1,2\n"] = "line 1: columns 1 and 2 are both named",
      ["<html>Too many requests</html>"] = "line 1:",
    } do
      local path = files.new(text)
      refused(path .. ", " .. problem, csv.read, path)
    end
    refused("no column `prise`", csv.decode, "id,price\n1,2\n", { types = { prise = "number" } })
    assert.equal("not_found", select(2, pcall(csv.read, files.new())).code)
  end)
end)

describe("a long file", function()
  local function long(line, last)
    local lines = { "id;text;n" }
    for i = 1, 9000 do
      lines[i + 1] = line:format(i)
    end
    return table.concat(lines, "\r\n") .. "\r\n" .. (last or "")
  end

  it("reads whole, whatever its cells", function()
    for cell, text in pairs { ['"a;""b""\nc"'] = 'a;"b"\nc', ['5" disk'] = '5" disk', [""] = "" } do
      local list = csv.decode(long("%d;" .. cell .. ";1"))
      assert.same({ 9000, { id = "9000", text = text, n = "1" } }, { #list, list[9000] })
    end
  end)

  it("leaves the collector running after an error", function()
    refused("line 9002: cell 4", csv.decode, long("%d;a;1", "1;2;3;4"))
    assert.is_true(collectgarbage "isrunning")
  end)

  it("has the collector run for a script's converter", function()
    local function is_running()
      return collectgarbage "isrunning"
    end
    assert.is_true(csv.decode(long "%d;a;1", { types = { n = is_running } })[9000].n)
  end)
end)

describe("csv.each", function()
  it("holds little, however long the file is", function()
    local path, count, most = files.new("id,text\n" .. ('1,"two\r\nlines"\r\n'):rep(50000)), 0, 0
    collectgarbage()
    local before = collectgarbage "count"
    for row in csv.each(path) do
      count = count + (row.text == "two\r\nlines" and 1 or 0)
      if count % 10000 == 0 then
        collectgarbage()
        most = math.max(most, collectgarbage "count" - before)
      end
    end
    assert.equal(50000, count)
    assert.is_true(most < 500, most .. " KB")
  end)

  it("reads ahead for the decimal mark, but not without end", function()
    local function first_price(doubtful)
      local path = files.new("id;price\n" .. ("1;1,234\n"):rep(doubtful) .. "1;2,5\n")
      return csv.each(path, { types = { price = "number" } })().price
    end
    assert.equal(1.234, first_price(300))
    refused('say decimal = "." or ","', first_price, 20000)
  end)
end)
