-- The library's reference, read from its annotations: docs/library/ and `help` both come from here.
local parse = require "ration.reference.parse"

local reference = {}

---@class ration.reference.Library
---@field modules ration.reference.Type[] The public ones, by name.
---@field types table<string, ration.reference.Type>

---The module that a file is the stub or the main file of.
---@param path string
---@return string?
local function module_of(path)
  local name = path:match "^ration/meta/([%w_]+)%.lua$"
    or path:match "^ration/([%w_]+)/init%.lua$"
    or path:match "^ration/([%w_]+)%.lua$"
  return name and name ~= "init" and name ~= "ration" and "ration." .. name or nil
end

---The public modules are `ration`, those that are its fields, and those named after a built-in provider.
---@param sources? table<string, string> By path below stdlib/. By default, those in the binary.
---@return ration.reference.Library
function reference.read(sources)
  sources = sources or require("ration.core").library_sources()
  local paths, types, public = {}, {}, { ration = true }
  for path in pairs(sources) do
    paths[#paths + 1] = path:find "^ration/.*%.lua$" and path or nil
  end
  table.sort(paths, function(a, b)
    return a:gsub("init%.lua$", "") < b:gsub("init%.lua$", "")
  end)
  for _, path in ipairs(paths) do
    parse(sources[path], path, types, module_of(path))
  end
  for _, field in ipairs(types.ration.fields) do
    public[field.type] = public[field.type] or field.type == "ration." .. field.name
  end
  local modules = {}
  for name, declared in pairs(types) do
    if public[name] or sources[name:gsub("^ration%.", "providers/") .. ".yaml"] then
      modules[#modules + 1] = declared
    end
  end
  table.sort(modules, function(a, b)
    return a.name < b.name
  end)
  return { modules = modules, types = types }
end

---@type ration.reference.Library?
local built_in

---What `read` gives for the binary, read once.
---@return ration.reference.Library
function reference.built_in()
  built_in = built_in or reference.read()
  return built_in
end

---A module or a function of one, by its value or by a name such as "rows.sort".
---@param subject any
---@return ration.reference.Type? module
---@return ration.reference.Function? entry
function reference.find(subject)
  local name = type(subject) == "string" and subject:gsub("^ration%.", "")
  for _, module in ipairs(reference.built_in().modules) do
    local loaded = package.loaded[module.name]
    if name == module.name:gsub("^ration%.", "") or loaded and rawequal(subject, loaded) then
      return module
    end
    for _, entry in ipairs(module.functions) do
      local is_it = loaded and type(subject) == "function" and loaded[entry.name] == subject
      if is_it or name == entry.title:gsub("^ration%.", "") then
        return module, entry
      end
    end
  end
end

---The class of an object, such as a report, and its method of this name.
---@param object any
---@param method? string
---@return ration.reference.Type? class
---@return ration.reference.Function? entry
function reference.class_of(object, method)
  local metatable = getmetatable(object)
  local class = type(metatable) == "table" and reference.built_in().types[metatable.__name] or nil
  for _, entry in ipairs(class and class.functions or {}) do
    if entry.name == method then
      return class, entry
    end
  end
  return class
end

---Such as "rows.head(list, count?)".
---@param entry ration.reference.Function
---@return string
function reference.signature(entry)
  local names = {}
  for i, argument in ipairs(entry.arguments) do
    names[i] = entry.params[i] and entry.params[i].name or argument
  end
  return ("%s(%s)"):format(entry.title, table.concat(names, ", "))
end

---The first sentence, on one line.
---@param text string
---@return string
function reference.summary(text)
  local paragraph = (text .. "\n\n"):match("^(.-)\n\n"):gsub("\n", " ")
  return paragraph:match "^(.-%.) %u" or paragraph
end

---The classes and aliases that parameters, results or fields name, and those that they name in turn.
---@param library ration.reference.Library
---@param user ration.reference.Function|ration.reference.Type
---@return ration.reference.Type[] types In order of mention, without modules.
function reference.types_used(library, user)
  local found, seen = {}, {}
  for _, module in ipairs(library.modules) do
    seen[module.name] = true
  end
  local function visit(entry)
    local mentions = { entry.base or "", entry.call or "" }
    for _, kind in ipairs { "params", "returns", "fields" } do
      for _, slot in ipairs(entry[kind] or {}) do
        mentions[#mentions + 1] = slot.type
      end
    end
    for name in table.concat(mentions, " "):gmatch "[%w_.]+" do
      if library.types[name] and not seen[name] then
        seen[name], found[#found + 1] = true, library.types[name]
        visit(library.types[name])
      end
    end
    for _, method in ipairs(entry.functions or {}) do
      visit(method)
    end
  end
  visit(user)
  return found
end

return reference
