-- Parses the arguments of ration.rows that specify columns.
local checks = require "ration.checks"

local specs = {}

---@param spec any
---@param names string[]
---@param sources any[]
local function read_into(spec, names, sources)
  if type(spec) == "string" then
    names[#names + 1], sources[#names + 1] = spec, spec
    return
  elseif type(spec) ~= "table" then
    checks.refuse('columns are named like "date" or { "ticker", "date" }, not by %s', checks.show(spec))
  end
  local named_keys, item_count = {}, 0
  for _, item in ipairs(spec) do
    read_into(item, names, sources)
    item_count = item_count + 1
  end
  for key in pairs(spec) do
    if type(key) == "string" then
      named_keys[#named_keys + 1] = key
    elseif math.type(key) ~= "integer" or key < 1 or key > item_count then
      checks.refuse("the list of columns has a gap, or a name that is not text: %s", checks.show(key))
    end
  end
  table.sort(named_keys)
  for _, name in ipairs(named_keys) do
    names[#names + 1], sources[#names + 1] = name, spec[name]
  end
end

---Flattens `spec`: its array items in order, then its string keys in sorted order. A plain name is its own source.
---@param spec any Such as { "date", { price = "close" }, volume = "v" }.
---@return string[] names
---@return any[] sources
function specs.read(spec)
  local names, sources = {}, {}
  read_into(spec, names, sources)
  return names, sources
end

---Combines column names passed as separate arguments into one spec.
---@param first any
---@param ... any
---@return any
function specs.pack_arguments(first, ...)
  return select("#", ...) > 0 and { first, ... } or first
end

---@param frame ration.rows.Frame
---@param spec any A name or a list of names, each of which must be a column.
---@return string[]
function specs.read_names(frame, spec)
  local names, sources = specs.read(spec)
  for index, name in ipairs(names) do
    if sources[index] ~= name then
      checks.refuse('give a name or a list of names here, such as { "%s" }, not { %s = ... }', name, name)
    end
    frame:check_column(name)
  end
  return names
end

---@param names string[]
---@param excluded string[]
---@return string[]
function specs.subtract_names(names, excluded)
  local is_excluded, remaining = {}, {}
  for _, name in ipairs(excluded) do
    is_excluded[name] = true
  end
  for _, name in ipairs(names) do
    remaining[#remaining + 1] = not is_excluded[name] and name or nil
  end
  return remaining
end

---@param names string[]
---@param additional string[]
---@return string[] names A new list: `names`, followed by the items of `additional` that are not in it.
function specs.merge_names(names, additional)
  additional = specs.subtract_names(additional, names)
  return table.move(additional, 1, #additional, #names + 1, table.move(names, 1, #names, 1, {}))
end

---@param value any
---@param function_name string
function specs.check_function(value, function_name)
  if type(value) ~= "function" then
    checks.refuse("%s needs a function, not %s", function_name, checks.show(value))
  end
end

return specs
