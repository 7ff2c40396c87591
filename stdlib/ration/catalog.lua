-- A provider's operations and their arguments, from its configuration and its MCP server together.
local core = require "ration.core"
local inspect = require "ration.inspect"
local json = require "ration.json"

local catalog = {}

---@class ration.catalog.Argument
---@field name string
---@field required boolean
---@field type? string As JSON Schema names it.
---@field description? string
---@field enum? any[]

---@class ration.catalog.Operation
---@field name string
---@field description? string
---@field tool? string
---@field method? string
---@field path? string
---@field arguments ration.catalog.Argument[] Those that are required come first.
---@field cost table<string, integer> By limit.
---@field paged? boolean

---@class ration.catalog.Provider
---@field name string
---@field description? string
---@field mcp? string
---@field assumed? table<string, string> Overridable defaults for names that the provider has not published.
---@field limits { name: string, allows: string }[]
---@field operations ration.catalog.Operation[]
---@field is_in_files boolean
---@field listing_error? string Why `operations` lacks the MCP server's tools.

local LISTING_TIMEOUT_SECONDS = 10

---@param value any
---@param kind type
---@return any
local function filter_type(kind, value)
  return type(value) == kind and value or nil
end

-- Drops fields of the wrong type, since the schema comes from the server, and moves required arguments first.
---@param operation table
---@return ration.catalog.Operation
local function normalize_operation(operation)
  local required, optional = {}, {}
  for _, argument in ipairs(operation.arguments) do
    argument.type, argument.enum = filter_type("string", argument.type), filter_type("table", argument.enum)
    argument.description = filter_type("string", argument.description)
    table.insert(argument.required and required or optional, argument)
  end
  operation.arguments = table.move(optional, 1, #optional, #required + 1, required)
  operation.description = filter_type("string", operation.description)
  return operation
end

---@param name string
---@param tools table[]
---@return ration.catalog.Provider
local function describe_provider(name, tools)
  local provider = inspect.describe(name, json.encode(json.array(tools)))
  for _, operation in ipairs(provider.operations) do
    normalize_operation(operation)
  end
  return provider
end

---@param name string
---@param timeout? number Seconds to wait for the MCP tool list, which uses no quota. 0 sends no request.
---@return ration.catalog.Provider
function catalog.get_provider(name, timeout)
  local is_listed, outcome = false, "its server has not been asked yet"
  if timeout ~= 0 then
    is_listed, outcome = pcall(core.with_timeout, timeout or LISTING_TIMEOUT_SECONDS, core.tools, name)
    core.checkpoint()
  end
  local tools = is_listed and outcome or core.tools(name, { stored = true })
  local provider = describe_provider(name, tools --[[@as table[] ]])
  if provider.mcp and not is_listed and #tools == 0 then
    provider.listing_error = (filter_type("table", outcome) or { message = outcome }).message
  end
  return provider
end

---Returns the provider name and operation name of `value`, if it is a provider or an operation object.
---@param value any
---@return string? provider
---@return string? operation
function catalog.identify_value(value)
  local metatable = filter_type("table", getmetatable(value)) or {}
  if metatable.__name == "ration.operation" then
    return tostring(value):match "^(.-)%.(.*)$"
  end
  return metatable.__name == "ration.api" and metatable.provider or nil
end

---@param provider ration.catalog.Provider
---@param name string
---@return ration.catalog.Operation?
function catalog.find_operation(provider, name)
  for _, operation in ipairs(provider.operations) do
    if operation.name == name then
      return operation
    end
  end
  return provider.listing_error
      and catalog.find_operation(describe_provider(provider.name, { { name = name } }), name)
    or nil
end

---@param provider ration.catalog.Provider
---@return string[]
function catalog.list_operation_names(provider)
  local names = {}
  for i, operation in ipairs(provider.operations) do
    names[i] = operation.name
  end
  return names
end

return catalog
