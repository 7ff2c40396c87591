-- The schema against the readers in runtime/, which list what they know when they refuse a key or a choice.
local stringx = require "pl.stringx"
local t = require "support"
local tablex = require "pl.tablex"

local STRANGER = "zzzzzzzzzzzz"

-- A reader asks for some keys only beside others.
local RANGE = { from = "a", to = "b" }
local BESIDE = { items = { type = "list" }, scheduler = { jobs = {} }, order = RANGE, wider = RANGE }

describe("the schema of ration.yaml", function()
  local project = t.project()
  project:run("init"):ok()
  local schema = t.json.decode(project:read ".ration/ration.schema.json")

  -- `wrap` makes a whole file out of a value at this place.
  local function names_known(wrap, value)
    project:write("ration.yaml", t.json.encode(wrap(value)))
    local run = project:run("check"):exits(2)
    local names = run.stderr:match(STRANGER .. "`[^\n]*; use one of: ([^\n]*)")
      or run.stderr:match "unknown key in [^\n]*; use one of: ([^\n]*)"
    return tablex.makeset(stringx.split(assert(names, tostring(run)), ", "))
  end

  local function compare(listed, known, place)
    local function lacking(some, others)
      return tablex.keys(tablex.difference(some, others))
    end
    assert.same({}, lacking(known, listed), "add these to " .. place .. " in stdlib/schema.yaml")
    assert.same({}, lacking(listed, known), "runtime/ does not read these at " .. place)
  end

  local visited = {}
  local function visit(node, wrap, place)
    local function inside(inner, name, build)
      visit(inner, function(value)
        return wrap(build(value))
      end, place .. name)
    end
    local name = node["$ref"] and node["$ref"]:match "[^/]*$"
    if name and not visited[name] then
      visited[name] = true
      visit(schema.definitions[name], wrap, place)
    end
    for _, choice in ipairs(node.anyOf or {}) do
      visit(choice, wrap, place)
    end
    if node.enum then
      compare(tablex.makeset(node.enum), names_known(wrap, STRANGER), place)
    end
    if node.items then
      inside(node.items, "[]", function(value)
        return { value }
      end)
    end
    if type(node.additionalProperties) == "table" then
      inside(node.additionalProperties, ".*", function(value)
        return { a = value }
      end)
    end
    if node.properties then
      local probe = { [STRANGER] = 1, arg = node.properties.arg and "a" }
      compare(node.properties, names_known(wrap, probe), place)
    end
    for key, inner in pairs(node.properties or {}) do
      inside(inner, "." .. key, function(value)
        return tablex.union(BESIDE[key] or {}, { [key] = value })
      end)
    end
  end

  it("is named by the starter's first line", function()
    local file = project:read("ration.yaml"):match "^# yaml%-language%-server: %$schema=(%S+)\n"
    assert.same(schema, (t.json.decode(project:read(file))))
  end)

  it("has the keys and choices that the binary reads, and no others", function()
    visit(schema, function(value)
      return value
    end, "ration.yaml")
    assert.same({}, tablex.keys(tablex.difference(schema.definitions, visited)))
  end)
end)
