-- ration.params: indexing it returns one --param as provided; calling it validates all of them against declarations.
local core = require "ration.core"

local SETTINGS = { "type", "default", "required", "choices", "help", "secret" }

---@param message string
---@param unknown_name? string
---@param names? string[]
local function raise_invalid_config(message, unknown_name, names)
  core.raise("invalid_config", message, unknown_name, names)
end

---@param map table<string, any>
---@return string[]
local function get_sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

---@type table<string, boolean>
local BOOLEANS = { ["true"] = true, yes = true, ["1"] = true, ["false"] = false, no = false, ["0"] = false }

--- By type name, a parser that returns nil for invalid text.
---@type table<string, fun(text: string): any>
local PARSERS = {
  string = tostring,
  number = function(text)
    return text:find "^[%d.eE+-]+$" and tonumber(text) or nil
  end,
  integer = function(text)
    return text:find "^[+-]?%d+$" and math.type(tonumber(text)) == "integer" and tonumber(text) or nil
  end,
  boolean = function(text)
    return BOOLEANS[text:lower()]
  end,
}

local TYPE_DESCRIPTIONS = { number = "a number", integer = "a whole number", boolean = "true or false" }
local TYPES = { "string", "number", "integer", "boolean", "list" }

--- A declaration is a table of settings, or just the default.
---@param name string
---@param declaration any
---@return ration.Param
local function normalize_declaration(name, declaration)
  if type(declaration) ~= "table" or declaration[1] ~= nil or next(declaration) == nil then
    declaration = { default = declaration }
  end
  core.check_options(declaration, SETTINGS)
  local default = declaration.default
  local kind = declaration.type
    or (default == nil and "string" or type(default) == "table" and "list" or type(default))
  if kind ~= "list" and not PARSERS[kind] then
    core.raise(
      "invalid_input",
      ("the parameter %s has the unknown type `%s`"):format(name, kind),
      tostring(kind),
      TYPES
    )
  end
  return setmetatable({ type = kind }, { __index = declaration })
end

---@param name string
---@param provided any
---@param kind string
---@param choices? any[]
---@return any
local function parse_value(name, provided, kind, choices)
  if type(provided) == "table" then
    raise_invalid_config(
      ("--param %s takes %s, not a list or a mapping"):format(name, TYPE_DESCRIPTIONS[kind] or "text")
    )
  end
  local text = tostring(provided)
  -- A number is used directly, since tostring keeps only 14 significant digits.
  local value = kind == "number" and type(provided) == "number" and provided or PARSERS[kind](text)
  if value == nil then
    raise_invalid_config(("--param %s takes %s, not `%s`"):format(name, TYPE_DESCRIPTIONS[kind], text))
  end
  if not choices then
    return value
  end
  local names = {}
  for i, choice in ipairs(choices) do
    if choice == value then
      return value
    end
    names[i] = tostring(choice)
  end
  raise_invalid_config(("--param %s cannot be `%s`"):format(name, text), text, names)
end

--- Items are parsed as strings, unless `param.default` is a list of numbers.
---@param name string
---@param provided any
---@param param ration.Param
---@return any[]
local function parse_list(name, provided, param)
  local kind = param.default and type(param.default[1]) == "number" and "number" or "string"
  local items = core.new_array(0)
  if type(provided) == "table" and (provided[1] ~= nil or next(provided) == nil) then
    for i, item in ipairs(provided) do
      items[i] = type(item) == "table" and item or parse_value(name, item, kind, param.choices)
    end
    return items
  end
  for item in parse_value(name, provided, "string"):gmatch "[^,%s][^,\n]*" do
    items[#items + 1] = parse_value(name, item:match "^.*%S", kind, param.choices)
  end
  return items
end

---@param value any
local function add_secrets(value)
  if type(value) == "table" then
    for _, item in pairs(value) do
      add_secrets(item)
    end
  elseif value ~= nil then
    core.secret(tostring(value))
  end
end

---@param name string
---@param provided? string|{ value: any }
---@param param ration.Param
---@return any
local function parse_param(name, provided, param)
  if type(provided) == "table" then
    provided = provided.value
  end
  if provided ~= nil and param.type == "list" then
    local items = parse_list(name, provided, param)
    add_secrets(param.secret and items or nil)
    return items
  elseif provided ~= nil then
    return parse_value(name, provided, param.type, param.choices)
  elseif param.required then
    raise_invalid_config(
      ("the workflow needs --param %s=VALUE%s"):format(name, param.help and ": " .. param.help or "")
    )
  end
  return param.default
end

---@param declarations table<string, any>
---@return table<string, any>
local function declare_params(_, declarations)
  if type(declarations) ~= "table" or declarations[1] ~= nil then
    core.raise("invalid_input", "ration.params takes names with their defaults, such as { years = 5 }")
  end
  local provided, unread = core.given_params()
  local names, values = get_sorted_keys(declarations), {}
  -- Register secrets before validation, since a validation error would write the value to the store.
  for name, declaration in pairs(declarations) do
    if type(declaration) == "table" and declaration.secret then
      add_secrets { provided[name], declaration.default }
    end
  end
  for _, name in ipairs(get_sorted_keys(provided)) do
    if declarations[name] == nil then
      raise_invalid_config(("the workflow has no parameter `%s`"):format(name), name, names)
    end
    unread[name] = nil
  end
  for _, name in ipairs(names) do
    values[name] = parse_param(name, provided[name], normalize_declaration(name, declarations[name]))
  end
  return setmetatable(values, {
    __index = function(_, name)
      if declarations[name] == nil then
        core.raise(
          "invalid_input",
          ("the parameter `%s` is not declared"):format(name),
          tostring(name),
          names
        )
      end
    end,
  })
end

---@param name string
---@return any
local function get_param(_, name)
  local provided, unread = core.given_params()
  local found = provided[name]
  if found then
    unread[name] = nil
    if type(found) == "table" then
      return found.value
    end
    return core.free_form(found)
  end
end

local function iterate_params()
  local values = {}
  for name in pairs((core.given_params())) do
    values[name] = get_param(nil, name)
  end
  return next, values
end

return setmetatable(
  {},
  { __call = core.keep_caller(declare_params), __index = get_param, __pairs = iterate_params }
)
