local json = require "ration.json"

local function assert_refused(message, ...)
  local ok, problem = pcall(...)
  assert.is_false(ok)
  assert.matches(message, tostring(problem), 1, true)
end

describe("json.decode", function()
  it("keeps every 64-bit integer", function()
    for _, number in ipairs { 0, 320193, (1 << 53) + 1, 1618065507111835497, math.maxinteger, math.mininteger } do
      local text = tostring(number)
      assert.equal(text, tostring(json.decode(text)))
      assert.equal(text, tostring(json.decode('{"id":[' .. text .. "]}").id[1]))
    end
  end)

  it("keeps floats as floats, also when they are or round to whole numbers", function()
    for text in ("1.0 1e3 -0.0 0.99999999999999999999 5.00000000000000000001 3123456789012.345"):gmatch "%S+" do
      local number = json.decode('{"x":' .. text .. "}").x
      assert.equal("float", math.type(number))
      assert.equal(tonumber(text), number)
    end
  end)

  it("reads a number of any length as Lua does", function()
    math.randomseed(1)
    for _ = 1, 20000 do
      local whole = math.random(0, math.tointeger(10 ^ math.random(0, 18)))
      local fraction = ("%019d")
        :format(math.random(0, math.maxinteger) // math.random(1000))
        :sub(1, math.random(0, 19))
      local text = (math.random(2) == 1 and "-" or "") .. whole .. (fraction == "" and "" or "." .. fraction)
      local expected = text == "-0" and -0.0 or tonumber(text)
      assert(("%q"):format(json.decode(text)) == ("%q"):format(expected), text)
    end
  end)

  it("can be used by a finalizer in the middle of another text", function()
    local inner, is_decoding = nil, false
    local function arm()
      setmetatable({}, {
        __gc = function()
          inner = is_decoding and json.decode('{"a":null,"b":[]}', { nulls = true }) or arm()
        end,
      })
    end
    local text = "[" .. ('{"a":null,"b":{},"c":[]}'):rep(10000, ",") .. "]"
    collectgarbage()
    arm()
    is_decoding = true
    local outer = json.decode(text)
    assert.equal('{"a":null,"b":[]}', json.encode(inner))
    assert.is_true(json.encode(outer) == text:gsub('"a":null,', ""))
  end)

  it("gives the text of a number that Lua cannot hold", function()
    assert.same(
      { "9223372036854775808", "-1e999", "1e-999" },
      json.decode "[9223372036854775808,-1e999,1e-999]"
    )
  end)

  it("leaves strings alone that look like numbers or arrays", function()
    assert.same({ "1.0", "[]", 'ÿ"[]', "", 1.0 }, json.decode '["1.0","[]","\\u00ff\\"[]","",1.0]')
  end)

  it("keeps the kind of empty arrays and objects", function()
    assert.equal('{"a":[],"b":{},"c":[[]]}', json.encode(json.decode '{"a":[ ],"b":{},"c":[[]]}'))
    local emptied = json.decode "[1]"
    emptied[1] = nil
    assert.equal("[]", json.encode(emptied))
  end)

  it("reads a null field as nil and keeps a null in an array", function()
    local text = '{"eps":[1.2,null,1.4],"nextCursor":null}'
    assert.same({ eps = { 1.2, json.null, 1.4 } }, json.decode(text))
    assert.equal(text, json.encode(json.decode(text, { nulls = true })))
    assert.equal(json.null, json.decode "null")
    assert.equal("null", tostring(json.null))
  end)

  it("takes the last of equal names", function()
    assert.same({ a = "x" }, json.decode '{"a":1.0,"b":2,"a":"x","b":null}')
  end)

  it("keeps half a surrogate pair", function()
    local text = '{"\\udc00":"\\ud83d\\ud83d\\ude00\\\\ud83d\\u0000"}'
    assert.same({ ["\u{DC00}"] = "\u{D83D}😀\\ud83d\0" }, json.decode(text))
    assert.equal('"\\ud83d"', json.encode "\u{D83D}")
  end)

  it("names the place of a fault, and an unknown option", function()
    assert_refused("line 2, column 2: NaN and Infinity are not JSON numbers", json.decode, "[1,\n NaN]")
    assert_refused("unknown option 'null'", json.decode, "1", { null = true })
  end)

  it("does not depend on the settings of cjson", function()
    local cjson = require "cjson"
    local depth = cjson.decode_max_depth()
    cjson.decode_max_depth(1)
    local deepest = ("["):rep(512) .. ("]"):rep(512)
    local ok, value = pcall(json.decode, deepest)
    cjson.decode_max_depth(depth)
    assert.is_true(ok)
    assert.equal(deepest, json.encode(value))
  end)
end)

describe("json.encode", function()
  it("sorts keys and writes the shortest numbers", function()
    local value =
      { cik = 320193.0, cap = 3123456789012.345, c = { z = true, a = json.null }, B = json.array() }
    assert.equal('{"B":[],"c":{"a":null,"z":true},"cap":3123456789012.345,"cik":320193}', json.encode(value))
    assert.equal(
      '{\n  "a": [\n    1\n  ],\n  "b": {}\n}',
      json.encode({ b = {}, a = { 1 } }, { pretty = true })
    )
  end)

  it("writes null for NaN and infinity", function()
    assert.equal("[1,null,null]", json.encode { 1, 0 / 0, math.huge })
  end)

  it("names the field that JSON cannot hold", function()
    local cycle = { rows = { {} } }
    cycle.rows[1].owner = cycle
    assert_refused("field 'rows[1].owner' leads back", json.encode, cycle)
    assert_refused("field 'a.f' is a function", json.encode, { a = { f = print } })
    assert_refused("field 'a' is a sparse array", json.encode, { a = json.array { 1, nil, 3 } })
    assert_refused("mixes array items with the key 'n'", json.encode, json.array { n = 1 })
    assert_refused("has a key that is a table", json.encode, { [{}] = 1 })
    assert_refused('has both the keys [1] and ["1"]', json.encode, { "a", ["1"] = "b" })
    assert_refused("field 'a' has both the keys [20]", json.encode, { a = { [20] = 1, [3] = 2, ["20"] = 3 } })
    assert_refused("field 'name' is not UTF-8", json.encode, { name = "caf\xE9" })
  end)

  it("writes a table whose keys are not 1 to n as an object, with numbers in order", function()
    assert.equal('{"2024":1,"2025":2}', json.encode { [2024] = 1, [2025] = 2 })
    assert.equal(
      '{"-1":1,"0":2,"1":3,"9":4,"10":5,"102.5":6,"all":7,"true":8}',
      json.encode { [-1] = 1, [0] = 2, [1] = 3, [9] = 4, [10] = 5, [102.5] = 6, all = 7, [true] = 8 }
    )
    assert.equal('{"1":[1],"9223372036854775807":{}}', json.encode { [1] = { 1 }, [math.maxinteger] = {} })
  end)

  it("writes a table that appears twice", function()
    local shared = { 1 }
    assert.equal("[[1],[1]]", json.encode { shared, shared })
  end)

  it("round-trips seeded values", function()
    math.randomseed(4)
    local function sample(depth)
      local kind = math.random(depth > 0 and 5 or 3)
      if kind == 1 then
        return math.random(0) >> math.random(0, 63)
      elseif kind == 2 then
        return (math.random() - 0.5) * 10 ^ math.random(-30, 30)
      elseif kind == 3 then
        return utf8.char(math.random(0, 127), math.random(0, 0x10FFFF))
      end
      local items = kind == 4 and json.array() or {}
      for i = 1, math.random(0, 5) do
        items[kind == 4 and i or utf8.char(math.random(0, 300))] = sample(depth - 1)
      end
      return items
    end
    for _ = 1, 500 do
      local value = sample(4)
      assert.same(value, json.decode(json.encode(value)))
    end
  end)
end)
