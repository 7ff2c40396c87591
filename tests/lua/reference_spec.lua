local examples = require "support.examples"
local help = require "ration.reference.help"
local ration = require "ration"
local reference = require "ration.reference"

local sources = require("ration.core").library_sources()
local library = reference.read()

local function set_of(entries)
  local names = {}
  for _, entry in ipairs(entries) do
    names[entry.name:gsub("%?$", "")] = true
  end
  return names
end

-- What a table has and its annotations lack, and the reverse.
local function differences(declared, actual, inherited)
  local problems, functions, fields = {}, set_of(declared.functions), set_of(declared.fields)
  for name in pairs(actual) do
    if not (functions[name] or fields[name] or inherited[name] or name:find "^__") then
      problems[#problems + 1] = ("%s.%s has no annotation"):format(declared.name, name)
    end
  end
  for name in pairs(functions) do
    if type(actual[name]) ~= "function" then
      problems[#problems + 1] = ("%s.%s is annotated but is no function"):format(declared.name, name)
    end
  end
  return problems
end

describe("the annotations", function()
  it("name just what each public module has", function()
    for _, module in ipairs(library.modules) do
      local actual = require(module.name)
      assert.same({}, differences(module, actual, {}))
      for _, field in ipairs(module.fields) do
        assert(field.name:find "[?%[]" or actual[field.name] ~= nil, module.name .. " lacks " .. field.name)
      end
    end
  end)

  it("leave out no module that `ration` offers", function()
    local fields = set_of(library.types.ration.fields)
    for path in pairs(sources) do
      local name = path:match "^ration/meta/([%w_]+)" or path:match "^ration/([%w_]+)"
      if name and pcall(getmetatable(ration).__index, ration, name) then
        assert(
          fields[name] or set_of(library.types.ration.functions)[name],
          "ration." .. name .. " has no annotation"
        )
      end
    end
  end)

  it("match the modules that are written in C", function()
    local checked = 0
    for name in pairs(package.preload) do
      if name:find "^ration%." then
        local declared = assert(library.types[name], name .. " has no stub")
        local base = library.types[declared.base] or { functions = {}, fields = {} }
        local inherited = setmetatable(set_of(base.functions), { __index = set_of(base.fields) })
        assert.same({}, differences(declared, require(name), inherited))
        checked = checked + 1
      end
    end
    assert.is_true(checked >= 5)
  end)

  it("match the classes that are written in C", function()
    assert(ration.date and ration.file)
    for registered, name in pairs {
      ["ration.Zone"] = "ration.date.Zone",
      ["ration.Calendar"] = "ration.date.Calendar",
      ["ration.task"] = "ration.Task",
      ["ration.operation"] = "ration.Operation",
      ["ration.draft"] = "ration.FileWriter",
    } do
      assert.same({}, differences(library.types[name], debug.getregistry()[registered], {}))
    end
  end)

  it("describe every public function and each of its parameters", function()
    local problems = {}
    for _, module in ipairs(library.modules) do
      for _, entry in ipairs(module.functions) do
        local params = reference.signature(entry):gsub("%?", "")
        local is_whole = params == ("%s(%s)"):format(entry.title, table.concat(entry.arguments, ", "))
        if entry.text == "" or #entry.params ~= #entry.arguments or not is_whole then
          problems[#problems + 1] = entry.title
        end
      end
    end
    assert.same({}, problems)
  end)

  it("have examples that give what they say", function()
    local checked = 0
    for _, module in ipairs(library.modules) do
      local preamble = ("local %s = require %q"):format(module.name:match "[^.]*$", module.name)
      for _, entry in ipairs(module.functions) do
        if entry.text:find " %-%-> " then
          checked = checked + assert(load(examples.program(entry.text, preamble), "=" .. entry.title))()
        end
      end
    end
    assert.is_true(checked > 50)
  end)

  it("are read with types that hold spaces", function()
    local source = [[
---@class ration
local ration = {}
---Does it.
---@param each? fun(a: table<string, any>): { b: 1 } | "x y" Some words.
---@return string[] names # More words.
function ration.run(each) end
]]
    local entry = reference.read({ ["ration/meta/ration.lua"] = source }).modules[1].functions[1]
    assert.same(
      { { name = "each?", type = 'fun(a: table<string, any>): { b: 1 } | "x y"', text = "Some words." } },
      entry.params
    )
    assert.same({ { name = "names", type = "string[]", text = "More words." } }, entry.returns)
  end)
end)

describe("help from the annotations", function()
  it("finds a function or module by value or by name", function()
    assert.matches(
      "^rows%.asof_join%(left, right, on, options%?%).*within%?: number",
      help(ration.rows.asof_join)
    )
    assert.equal(help(ration.rows.sort), help "rows.sort")
    assert.equal(help(ration.map), help "ration.map")
    assert.matches("stats.median(values)  The middle number", help(ration.stats), 1, true)
    assert.is_nil(help(print))
    assert.is_nil(help "rows.nothing")
  end)
end)
