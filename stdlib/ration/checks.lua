-- Argument validation and error formatting shared by the data modules.
local core = require "ration.core"

local null = core.null

local checks = {}

---Whether a value is nil, `json.null`, NaN or "".
---@param value any
---@return boolean
function checks.is_missing(value)
  return value == nil or value == null or value ~= value or value == ""
end

---Raises invalid_input.
---@param message string A format string.
---@param ... any
---@return any never So that `value or refuse(...)` has the type of the value.
function checks.refuse(message, ...)
  return core.raise("invalid_input", message:format(...))
end

---Formats `value` for an error message. Strings are truncated to 40 bytes.
---@param value any
---@return string
function checks.show(value)
  if type(value) == "string" then
    return ('"%s"'):format(#value > 40 and value:sub(1, 40) .. "..." or value)
  end
  if type(value) == "table" or type(value) == "function" then
    return "a " .. type(value)
  end
  return value == null and "null" or tostring(value)
end

---@param value any
---@param description string Identifies the value in the error message.
---@param minimum? integer
---@return integer
function checks.integer(value, description, minimum)
  local integer = type(value) == "number" and math.tointeger(value)
  if not integer or (minimum and integer < minimum) then
    local bound = minimum and (" of at least %d"):format(minimum) or ""
    checks.refuse("%s must be a whole number%s, not %s", description, bound, checks.show(value))
  end
  return integer --[[@as integer]]
end

---@param value any
---@param description string Identifies the value in the error message.
---@param choices string[]
---@return string
function checks.choice(value, description, choices)
  for _, choice in ipairs(choices) do
    if value == choice then
      return choice
    end
  end
  core.raise(
    "invalid_input",
    ("%s cannot be %s"):format(description, checks.show(value)),
    tostring(value),
    choices
  )
  return value
end

---Returns the highest index of `list`, which may contain nils, where `#` is unreliable. Raises if it is not a list.
---@param list any
---@param description string Identifies the value in the error message.
---@return integer
function checks.length(list, description)
  if type(list) ~= "table" then
    checks.refuse("%s must be a list, not %s", description, checks.show(list))
  end
  local non_index_keys, length, count = core.extent(list)
  local invalid_key
  for _, key in ipairs(non_index_keys) do
    invalid_key = invalid_key and invalid_key <= tostring(key) and invalid_key or tostring(key)
  end
  if invalid_key or length > 1000 * (count + 1) then
    checks.refuse("%s must be a list, not a table with the key `%s`", description, invalid_key or length)
  end
  return length
end

---Returns `options`, or an empty table for nil. Raises on a key that is not in `names`.
---@param options any
---@param names string[]
---@return table
function checks.options(options, names)
  if options == nil then
    return {}
  end
  core.check_options(options, names)
  return options
end

---Wraps the functions of `module` so that their errors report the calling script's line, even after a tail call.
---@generic Module: table
---@param module Module
---@param ... table<string, function> Tables of functions to merge into `module` first.
---@return Module
function checks.publish(module, ...)
  for _, part in ipairs { ... } do
    for key, member in pairs(part) do
      module[key] = member
    end
  end
  for key, member in pairs(module) do
    module[key] = type(member) == "function" and core.keep_caller(member) or member
  end
  return module
end

return checks
