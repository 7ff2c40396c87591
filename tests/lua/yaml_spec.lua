local json = require "ration.json"
local yaml = require "ration.yaml"

local function message_of(call, argument)
  local _, raised = pcall(call, argument)
  assert.equal("invalid_input", raised.code)
  return raised.message
end

describe("ration.yaml", function()
  it("keeps tickers, times and identifiers as text", function()
    assert.same({ "ON", "NO", "TRUE", "NULL" }, yaml.decode "[ON, NO, TRUE, NULL]")
    assert.same({ "9:30", "09:30", "16:00" }, yaml.decode "- 9:30\n- 09:30\n- 16:00")
    assert.same({ "0000051143", "0000320193", "0700" }, yaml.decode "[0000051143, 0000320193, 0700]")
  end)

  it("never lets a spelling of false pass for true", function()
    assert.same({ false, false, true, "False" }, yaml.decode '[False, FALSE, True, "False"]')
    assert.same({ "False", "True" }, yaml.decode(yaml.encode { "False", "True" }))
  end)

  it("refuses a non-breaking space that would turn structure into text", function()
    for _, line in ipairs { "  max:\u{a0}5", "\u{a0}\u{a0}max: 5", "  -\u{a0}AAPL" } do
      assert.matches(":2: a non-breaking space", message_of(yaml.decode, "limit:\n" .. line), 1, true)
    end
    local texts = { "10\u{a0}%", "\u{a0}a", "a:\u{a0}b", "-\u{a0}c" }
    assert.same(texts, yaml.decode(yaml.encode(texts)))
  end)

  it("gives the same values as ration.json", function()
    local value = yaml.decode "{id: 1618065507111835497, gone: null, eps: [1.2, null], none: []}"
    assert.equal(1618065507111835497, value.id)
    assert.equal("integer", math.type(value.id))
    assert.equal('{"eps":[1.2,null],"id":1618065507111835497,"none":[]}', json.encode(value))
    assert.equal(yaml.null, yaml.decode("gone: null", { nulls = true }).gone)
  end)

  it("quotes whatever another reader might convert", function()
    local value = { tickers = { "AAPL", "ON", "0700" }, cap = 3123456789012.345, none = json.array() }
    local text = yaml.encode(value)
    assert.equal('cap: 3123456789012.345\nnone: []\ntickers:\n- AAPL\n- "ON"\n- "0700"\n', text)
    assert.equal(json.encode(value), json.encode(yaml.decode(text)))
  end)

  it("reads a file, and names it in errors", function()
    local path = os.tmpname()
    finally(function()
      os.remove(path)
    end)
    assert(io.open(path, "w")):write("daily: 1\n"):close()
    assert.same({ daily = 1 }, yaml.read(path))
    assert(io.open(path, "a")):write("daily: 2\n"):close()
    assert.matches(path .. ":2: duplicate key `daily`", message_of(yaml.read, path), 1, true)
    local _, absent = pcall(yaml.read, path .. ".absent")
    assert.matches("cannot be read", absent.message)
    assert.equal("not_found", absent.code)
  end)

  it("names the field that it cannot write", function()
    assert.matches("yaml.encode: .*callback", message_of(yaml.encode, { callback = print }))
  end)
end)
