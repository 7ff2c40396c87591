-- The installed schema, as an independent validator reads it.
local dir = require "pl.dir"
local files = require "support.files"
local installed = require "support.installed"
local stringx = require "pl.stringx"
local t = require "support"

describe("the schema", function()
  local schema = installed.unpack() .. "/usr/share/ration/ration.schema.json"
  local top = t.json.decode(t.read(schema))

  -- A line for each of the texts, by name, that it refuses.
  local function refusals(texts)
    local folder = files.temporary_folder()
    local command = { "/usr/bin/python3", t.root .. "/tests/package/validate.py", schema }
    for name, text in pairs(texts) do
      files.write(folder .. "/" .. name, text)
      table.insert(command, name)
    end
    assert.is_true(#command > 3)
    return installed.run(command, folder):ok().stdout
  end

  local function under(keys, text)
    for index = #keys, 1, -1 do
      text = keys[index] .. ":\n" .. stringx.indent(text, 2)
    end
    return text
  end

  for folder, keys in pairs {
    ["stdlib/providers"] = {},
    ["stdlib/calendars"] = { "calendars", "a" },
    ["stdlib/starter"] = {},
    scripts = {},
  } do
    it("accepts " .. folder, function()
      local texts = {}
      for _, file in ipairs(dir.getallfiles(t.root .. "/" .. folder, "*.yaml")) do
        texts[file:sub(#t.root + 2)] = under(keys, t.read(file))
      end
      assert.equal("", refusals(texts))
    end)
  end

  it("accepts each example in the docs", function()
    local texts = {}
    for _, page in ipairs(dir.getfiles(t.root .. "/docs", "*.md")) do
      for at, text in t.read(page):gmatch "()```yaml\n(.-)```" do
        -- An example is a whole file, a part of a provider, or operations.
        local key = ("\n" .. text):match "\n([%w_-]+):"
        local keys = top.properties[key] and {}
          or top.definitions.provider.properties[key] and { "providers", "a" }
          or { "providers", "a", "operations" }
        texts[page:match "[^/]*$" .. "@" .. at] = not text:find "^# prometheus" and under(keys, text) or nil
      end
    end
    assert.equal("", refusals(texts))
  end)

  it("accepts a layer, a removal, variables and anchors", function()
    local text = [[
x-slow: &slow {timeout: 1h30m}
providers:
  edgar: {<<: *slow, limits: {second: {max: "${MOST:-4}"}}, operations: {tickers: null}}
  gone: null
]]
    assert.equal("", refusals { text = text })
  end)

  it("refuses what ration check refuses", function()
    local texts = {}
    for index, text in ipairs {
      "provider: {}",
      "providers: {edgar: {limits: {second: {mx: 4}}}}",
      "providers: {edgar: {limits: {second: {max: many}}}}",
      "providers: {edgar: {limits: {second: {max: 0}}}}",
      "providers: {edgar: {url: data.sec.gov}}",
      "providers: {edgar: {timeout: soon}}",
      "providers: {edgar: {auth: {barer: x}}}",
      "providers: {edgar: {errors: [{status: 403, code: no_such_code}]}}",
      "providers: {edgar: {operations: {a: {get: no-slash}}}}",
      "jobs: {a: {every: 1h}}",
      "jobs: {a: {script: a.lua, every: 1h, overlap: both}}",
      "tools: {a: {script: a.lua, description: b, params: {n: whole}}}",
      "keep: {size: large}",
    } do
      texts["case" .. index] = text
      t.project({ config = text, files = { ["a.lua"] = "" }, env = { EDGAR_USER_AGENT = "a" } })
        :run("check")
        :exits(2)
    end
    local refused = refusals(texts)
    for name, text in pairs(texts) do
      assert(refused:find(name .. ":", 1, true), text)
    end
  end)
end)
