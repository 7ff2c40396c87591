local csv = require "ration.csv"
local files = require "support.data_files"
local json = require "ration.json"
local jsonl = require "ration.jsonl"
local refused = require("support.values").assert_refused

after_each(files.clean)

describe("writing CSV", function()
  it("gives the columns of every row, in a stable order", function()
    local rows = { { price = 1, ticker = "A" }, { ticker = "B", price = 2, dividend = 0.5 } }
    assert.equal("ticker,dividend,price\nA,,1\nB,0.5,2\n", csv.encode(rows))
    assert.equal("price,ticker\n1,A\n2,B\n", csv.encode(rows, { columns = { "price", "ticker" } }))
    assert.equal("z,a\n1,2\n", csv.encode(csv.decode "z,a\n1,2\n"))
    assert.equal("x,y\n1,2\n", csv.encode({ { 1, 2 } }, { columns = { "x", "y" } }))
  end)

  it("keeps every digit, and nested values as JSON", function()
    local row = { 3123456789012.345, 0.1 + 0.2, math.mininteger, true, json.null, { 1, 2 } }
    assert.equal(
      '3123456789012.345,0.30000000000000004,-9223372036854775808,true,,"[1,2]"\n',
      csv.encode { row }
    )
    assert.equal(
      "\u{feff}1,5;a\n",
      csv.encode({ { 1.5, "a" } }, { separator = ";", decimal = ",", bom = true })
    )
  end)

  it("keeps formulas as text and negative numbers as numbers", function()
    local row = { "=1+1", "+A1", "-2+3", "@SUM(A1)", -1.5, "-1.5e-3" }
    assert.equal("'=1+1,'+A1,'-2+3,'@SUM(A1),-1.5,-1.5e-3\n", csv.encode { row })
  end)

  it("leaves the old file whole when a row is refused", function()
    local path = files.new "old"
    refused("row 2, column a:", csv.write, path, { { a = 1 }, { a = print } })
    refused("row 2 holds text that is not UTF-8", csv.write, path, { { a = "é" }, { a = ("é"):sub(1, 1) } })
    refused("row 2 is string", csv.write, path, { { a = 1 }, "b" })
    refused("expected a list of rows", csv.write, path, { a = 1 })
    assert.equal("old", files.text(path))
  end)

  it("streams, and refuses a column that comes too late", function()
    local path = files.new "old"
    local out = csv.writer(path)
    out:write { ticker = "A", price = 1 }
    out:write { ticker = "B" }
    refused("row 3 has `dividend`", out.write, out, { ticker = "C", dividend = 1 })
    out:write { Ticker = "D", price = 2 }
    assert.equal("old", files.text(path))
    out:finish()
    assert.equal("ticker,price\nA,1\nB,\nD,2\n", files.text(path))
    assert.equal(files.text(path), files.text(csv.write(files.new(), csv.each(path))))
  end)
end)

describe("csv.append", function()
  it("writes the header once, and all rows or none", function()
    local path = files.new()
    csv.append(path, { ticker = "A", price = 1 })
    csv.append(path, { { price = 2 }, { ticker = "C" } })
    refused("row 2 has `dividend`", csv.append, path, { { ticker = "D" }, { dividend = 1 } })
    assert.equal("ticker,price\nA,1\n,2\nC,\n", files.text(path))
  end)

  it("follows the layout of the file", function()
    local text = "My list\n\nPrice;Ticker\n1,5;A"
    local path = csv.append(files.new(text), { ticker = "B", price = 2.25 })
    assert.equal(text .. "\n2,25;B\n", files.text(path))
  end)

  it("never mixes encodings or decimal marks", function()
    refused("not UTF-8", csv.append, files.new "name,id\nSoci\xe9t\xe9,1\n", { name = "é" })
    refused("does not show the decimal mark", csv.append, files.new "id;price\n1;1,234\n", { price = 2.5 })
  end)
end)

describe("JSON Lines", function()
  it("writes, appends and reads exact values", function()
    local path = jsonl.write(files.new(), { { id = math.maxinteger, tags = json.array() } })
    jsonl.append(path, { text = "a\nb", gone = json.null })
    assert.equal('{"id":9223372036854775807,"tags":[]}\n{"gone":null,"text":"a\\nb"}\n', files.text(path))
    assert.same({ text = "a\nb" }, jsonl.read(path)[2])
    assert.equal(files.text(path), files.text(jsonl.write(files.new(), jsonl.each(path, { nulls = true }))))
  end)

  it("passes over a byte-order mark and blank lines, and stops at no value", function()
    assert.same({ false, json.null, 1 }, jsonl.read(files.new "\u{feff}false\r\n \r\nnull\n\n1"))
  end)

  it("names the line of a fault", function()
    refused("line 3, column 6: NaN", jsonl.read, files.new '1\n\n{"a":NaN}\n')
    refused("with json.read", jsonl.read, files.new '[\n{"a":1}\n]\n')
  end)
end)

describe("json.read", function()
  it("reads a file, and names it in errors", function()
    assert.same({ a = json.null }, json.read(files.new '\u{feff}{\r\n"a":null}', { nulls = true }))
    local path = files.new "[1,\n]"
    refused(path .. ": invalid JSON at line", json.read, path)
    assert.equal("not_found", select(2, pcall(json.read, files.new())).code)
  end)
end)

describe("a round trip", function()
  local PIECES =
    { ",", ";", "\t", "|", '"', "'", "\n", "\r\n", "\r", " ", "=", "-", "+", "@", "#", "\0", "\f" }
  table.move({ "é", "\u{a0}", "a", "1", "1.234", "NA", "id", "name" }, 1, 8, #PIECES + 1, PIECES)

  local function text()
    local pieces = {}
    for index = 1, math.random(0, 5) do
      pieces[index] = PIECES[math.random(#PIECES)]
    end
    return table.concat(pieces)
  end

  local function number()
    local any = string.unpack("d", string.pack("j", math.random(0)))
    local choices = { math.random(0), math.random(-99999, 99999) / 1000, any * 0 == 0 and any or 0 }
    return choices[math.random(#choices)]
  end

  local function random_rows(cell)
    local rows, width = {}, math.random(4)
    for index = 1, math.random(6) do
      rows[index] = {}
      for column = 1, width do
        rows[index]["c" .. column] = cell()
      end
    end
    return rows
  end

  it("gives back any text, whatever the separator", function()
    math.randomseed(31)
    for round = 1, 2000 do
      local rows = random_rows(text)
      local written = csv.encode(rows, { separator = PIECES[round % 4 + 1] })
      assert.same(rows, csv.decode(written), ("%q"):format(written))
    end
  end)

  it("gives back any number, whatever the decimal mark", function()
    math.randomseed(20)
    for round = 1, 500 do
      local rows, types = random_rows(number), {}
      for name in pairs(rows[1]) do
        types[name] = "number"
      end
      local layout = round % 2 == 0 and { separator = ";", decimal = "," } or {}
      local written = csv.encode(rows, layout)
      layout.types = types
      assert.same(rows, csv.decode(written, layout), written)
    end
  end)

  it("through JSON Lines gives back both", function()
    math.randomseed(32)
    local rows = {}
    for index = 1, 3000 do
      rows[index] = { text = text(), numbers = { number(), number() } }
    end
    assert.same(rows, jsonl.read(jsonl.write(files.new(), rows)))
  end)
end)
