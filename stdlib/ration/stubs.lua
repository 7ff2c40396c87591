-- What `ration init` writes for editors: the library with its annotations, a class for each provider, and the schema
-- of ration.yaml.
local catalog = require "ration.catalog"
local core = require "ration.core"
local file = require "ration.file"
local inspect = require "ration.inspect"
local json = require "ration.json"
local spelling = require "ration.spelling"
local yaml = require "ration.yaml"

local OUTPUT_DIRECTORY_NAME, MAX_COMMENT_WIDTH = ".ration", 400
local TYPES = {
  string = "string",
  integer = "integer",
  number = "number",
  boolean = "boolean",
  object = "table",
  array = "any[]",
}
local METHODS =
  { { "fetch", "ration.Reply" }, { "each", "fun(): any" }, { "all", "any[]" }, { "text", "string" } }

-- Reduces server-supplied `text` to one line that cannot start an annotation.
---@param text? string
---@return string
local function sanitize_comment(text)
  return (inspect.fit((text or ""):gsub("%s+", " "):gsub("^[ @|-]+", ""), MAX_COMMENT_WIDTH))
end

---@param lines string[]
---@param format string
---@param ... any
local function add_line(lines, format, ...)
  lines[#lines + 1] = format:format(...):gsub(" +$", "")
end

---@param argument ration.catalog.Argument
---@return string
local function format_argument_type(argument)
  local choices = {}
  for _, choice in ipairs(argument.type == "string" and argument.enum or {}) do
    if type(choice) ~= "string" or choice:find "[^%w _./:+-]" then
      return "string"
    end
    choices[#choices + 1] = spelling.quote(choice)
  end
  return choices[1] and table.concat(choices, "|") or TYPES[argument.type] or "any"
end

---@param lines string[]
---@param class string
---@param operation ration.catalog.Operation
local function add_operation(lines, class, operation)
  add_line(lines, "\n---@class %s.Arguments", class)
  for _, argument in ipairs(operation.arguments) do
    local name = spelling.key(argument.name) .. (argument.required and "" or "?")
    add_line(
      lines,
      "---@field %s %s # %s",
      name,
      format_argument_type(argument),
      sanitize_comment(argument.description)
    )
  end
  local parameters = ("arguments?: %s.Arguments, options?: ration.CallOptions"):format(class)
  add_line(lines, "\n---@class %s: ration.Operation", class)
  for _, method in ipairs(METHODS) do
    add_line(lines, "---@field %s fun(self: %s, %s): %s", method[1], class, parameters, method[2])
  end
  add_line(lines, "---@overload fun(%s): any", parameters)
end

---@param lines string[]
---@param provider ration.catalog.Provider
local function add_provider(lines, provider)
  local class, fields = "ration.api." .. provider.name, {}
  for index, operation in ipairs(provider.operations) do
    local operation_class = ("%s.%s"):format(
      class,
      spelling.is_name(operation.name) and operation.name or "_" .. index
    )
    add_operation(lines, operation_class, operation)
    add_line(
      fields,
      "---@field %s %s # %s",
      spelling.key(operation.name),
      operation_class,
      sanitize_comment(operation.description)
    )
  end
  add_line(lines, "\n--- %s\n---@class %s", sanitize_comment(provider.description), class)
  table.move(fields, 1, #fields, #lines + 1, lines)
  if provider.listing_error then
    add_line(lines, "---@field [string] ration.Operation")
  end
end

---@return string
local function generate_provider_stubs()
  local lines = { "---@meta _", "-- `ration init` writes this file anew each time." }
  for _, name in ipairs(inspect.providers()) do
    local is_known, provider = pcall(catalog.get_provider, name, 0)
    -- Fetch tool lists only for providers in the user's own configuration files.
    if is_known and provider.is_in_files then
      provider = catalog.get_provider(name)
    end
    if is_known and provider.is_in_files and provider.listing_error then
      core.log(("note: the stubs of %s allow any tool, since %s"):format(name, provider.listing_error))
    end
    add_provider(lines, is_known and provider or { name = name, operations = {}, listing_error = "" })
  end
  return table.concat(lines, "\n") .. "\n"
end

-- Adds an overload of ration.api to `source` for each provider, so that the name argument selects the return type.
---@param source string
---@return string
local function add_api_overloads(source)
  local overloads = {}
  for _, name in ipairs(inspect.providers()) do
    add_line(overloads, '---@overload fun(name: "%s"): ration.api.%s', name, name)
  end
  return (
    source:gsub("\nfunction ration%.api%(", function(declaration)
      return "\n" .. table.concat(overloads, "\n") .. declaration
    end)
  )
end

return function()
  local provided, unread = core.given_params()
  local output_directory = tostring(provided.folder):gsub("[^/]$", "%0/") .. OUTPUT_DIRECTORY_NAME
  unread.folder = nil
  file.write(output_directory .. "/.gitignore", "*\n")
  file.write(output_directory .. "/stubs/providers.lua", generate_provider_stubs())
  local sources = core.library_sources()
  for path, source in pairs(sources) do
    if path:find "^ration/" and path ~= "ration/init.lua" then
      file.write(output_directory .. "/stubs/" .. path, add_api_overloads(source))
    end
  end
  local schema = yaml.decode(sources["schema.yaml"], { nulls = true })
  schema["x-kinds"] = nil
  file.write(output_directory .. "/ration.schema.json", json.encode(schema, { pretty = true }) .. "\n")
  print(("wrote    %s/ (stubs and a schema for your editor)"):format(output_directory))
end
