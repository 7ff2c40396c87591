-- Column names: collecting and ordering them, and matching variants of one name.
local checks = require "ration.checks"
local tabular = require "ration.tabular"

local columns = {}

---Normalizes `name`, so that "Market Cap", "market_cap", "marketCap" and "#market-cap" are equal.
---@param name string
---@return string
function columns.normalize_name(name)
  return (name:lower():gsub("\u{a0}", ""):gsub("[%s_-]", ""):gsub("^#(.)", "%1"))
end

---Creates a function that returns a name's index in `names`: the exact match, or else the unique normalized match.
---@param names string[]
---@return fun(name: string): integer?
function columns.create_finder(names)
  local index_by_name, index_by_normalized = {}, {}
  for index, name in ipairs(names) do
    local normalized = columns.normalize_name(name)
    index_by_name[name], index_by_normalized[normalized] =
      index, index_by_normalized[normalized] == nil and index
  end
  return function(name)
    return index_by_name[name] or index_by_normalized[columns.normalize_name(name)] or nil
  end
end

---Creates a row metatable with which `row.market_cap` accesses "Market Cap".
---@param names string[]
---@return table metatable
function columns.create_alias_metatable(names)
  local find, keys = columns.create_finder(names), {}
  local function resolve_key(name)
    if type(name) == "string" and not keys[name] then
      keys[name] = names[find(name)] or name
    end
    return keys[name] or name
  end
  return {
    has_aliases = true,
    __index = function(row, name)
      return rawget(row, resolve_key(name))
    end,
    __newindex = function(row, name, value)
      rawset(row, resolve_key(name), value)
    end,
  }
end

---@param names any
---@return string[]
function columns.check_names(names)
  if type(names) ~= "table" or #names == 0 then
    checks.refuse '`columns` must be a list of names, such as { "date", "close" }'
  end
  local seen = {}
  for _, name in ipairs(names) do
    if type(name) ~= "string" or seen[name] then
      checks.refuse("`columns` must hold each name once, as text; it has %s", checks.show(name))
    end
    seen[name] = true
  end
  return names
end

---Returns the keys of all `rows`: those that `ration.columns` declares, then the others in output order. For rows that
---are lists, the keys are indices.
---@param rows table[]
---@param written_count integer How many rows came before, for errors.
---@return (string|integer)[]
function columns.collect_keys(rows, written_count)
  local keys, ordered = tabular.keys(rows, written_count), {}
  for _, name in ipairs(not keys[1] and tabular.declared(rows) or {}) do
    ordered[#ordered + 1], keys[name] = name, nil
  end
  local undeclared, width = {}, 0
  for key in pairs(keys) do
    if type(key) == "string" then
      undeclared[#undeclared + 1] = key
    else
      width = math.max(width, checks.integer(key, "a row's key that is not a name", 1))
    end
  end
  if width > 0 and (#undeclared > 0 or width > 16384) then
    checks.refuse "rows must all have names, or all be lists; a key such as a year goes in quotes"
  end
  for index = 1, width do
    ordered[index] = index
  end
  return table.move(
    #undeclared > 0 and tabular.arranged(undeclared) or undeclared,
    1,
    #undeclared,
    #ordered + 1,
    ordered
  )
end

return columns
