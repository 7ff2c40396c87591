-- ration.help: providers and operations from the catalog, and the library from its annotations.
local catalog = require "ration.catalog"
local core = require "ration.core"
local inspect = require "ration.inspect"
local reference = require "ration.reference"
local spelling = require "ration.spelling"

local MAX_SUMMARY_WIDTH, MAX_DESCRIPTION_CHARACTERS, MAX_DETAIL_WIDTH = 100, 3000, 300

---@param lines string[]
---@param format string
---@param ... any Each is escaped for the terminal and kept on one line.
local function add_line(lines, format, ...)
  local values = { ... }
  for i, value in ipairs(values) do
    values[i] = inspect.fit(tostring(value))
  end
  lines[#lines + 1] = format:format(table.unpack(values)):gsub(" +$", "")
end

---@param text? string
---@param width integer
---@return string
local function truncate_text(text, width)
  return (inspect.fit((text or ""):gsub("%s+", " "), width))
end

---@param operation ration.catalog.Operation
---@return string
local function format_signature(operation)
  local names = {}
  for i, argument in ipairs(operation.arguments) do
    names[i] = spelling.key(argument.name) .. (argument.required and "" or "?")
  end
  return names[1] and "{ " .. table.concat(names, ", ") .. " }" or "{}"
end

---@param lines string[]
---@param provider ration.catalog.Provider
---@param cost? table<string, integer> Only these limits are shown.
local function add_limits(lines, provider, cost)
  local statuses = {}
  for _, status in ipairs(core.quota(provider.name)) do
    statuses[status.limit] = status
  end
  for _, limit in ipairs(provider.limits) do
    local status = statuses[limit.name]
    if not cost or cost[limit.name] then
      local remaining = status.left and status.left .. " left" or "what is left is not known"
      local reset = status.resets_at and ", more at " .. status.resets_at or ""
      local pause = status.paused_until and ", paused until " .. status.paused_until or ""
      local cost_prefix = cost and cost[limit.name] .. " of " or ""
      add_line(lines, "  %s%s: %s; %s%s%s", cost_prefix, limit.name, limit.allows, remaining, reset, pause)
    end
  end
end

---@param lines string[]
---@param argument ration.catalog.Argument
local function add_argument(lines, argument)
  local choices = {}
  for i, choice in ipairs(argument.enum or {}) do
    choices[i] = type(choice) == "string" and spelling.quote(choice) or tostring(choice)
  end
  local kind = choices[1] and truncate_text(table.concat(choices, "|"), MAX_DETAIL_WIDTH) or argument.type
  local requirement = argument.required and "required" or "optional"
  add_line(
    lines,
    "  %s%s (%s)  %s",
    argument.name,
    kind and ": " .. kind or "",
    requirement,
    truncate_text(argument.description, MAX_DETAIL_WIDTH)
  )
end

---@param provider ration.catalog.Provider
---@param name string
---@return string[]
local function format_operation_help(provider, name)
  local operation = catalog.find_operation(provider, name)
  if not operation then
    local message = ("%s has no operation `%s`"):format(provider.name, name)
    core.raise("invalid_input", message, name, catalog.list_operation_names(provider))
  end
  ---@cast operation -nil
  local lines = {}
  add_line(lines, "%s%s %s", provider.name, spelling.index(name), format_signature(operation))
  if operation.description then
    local description = inspect.printable(operation.description)
    local truncated = description:sub(1, (utf8.offset(description, MAX_DESCRIPTION_CHARACTERS) or 0) - 1)
    lines[#lines + 1] = "  "
      .. truncated:gsub("%s*\n%s*", "\n  ")
      .. (truncated == description and "" or "…")
  end
  lines[#lines + 1] = "\nArguments"
  for _, argument in ipairs(operation.arguments) do
    add_argument(lines, argument)
  end
  if operation.path == "unknown" then
    add_line(lines, "  Not known: its path is not published. A call shows how to set it in ration.yaml.")
  elseif not operation.tool then
    local which = operation.arguments[1] and "Any others" or "Any that you give"
    add_line(lines, "  %s go in the query or the body of %s %s.", which, operation.method, operation.path)
  elseif provider.listing_error then
    add_line(lines, "  Not known: %s", provider.listing_error)
  elseif #operation.arguments == 0 then
    add_line(lines, "  None.")
  end
  lines[#lines + 1] = next(operation.cost) and "\nA call costs" or "\nA call counts against no limit."
  add_limits(lines, provider, operation.cost)
  lines[#lines + 1] = operation.paged and "\nIt has pages, which :all and :each follow." or nil
  return lines
end

---@param provider ration.catalog.Provider
---@return string[]
local function format_provider_help(provider)
  local lines = {}
  add_line(lines, provider.description and "%s: %s" or "%s", provider.name, provider.description)
  lines[#lines + 1] = provider.limits[1] and "\nLimits" or "\nNo limits"
  add_limits(lines, provider)
  lines[#lines + 1] = "\nOperations (? marks an optional argument)"
  for _, operation in ipairs(provider.operations) do
    add_line(
      lines,
      "  %s %s  %s",
      truncate_text(operation.name, MAX_SUMMARY_WIDTH),
      truncate_text(format_signature(operation), MAX_DETAIL_WIDTH),
      truncate_text(operation.description, MAX_SUMMARY_WIDTH)
    )
  end
  if provider.listing_error then
    add_line(lines, "  Its tools are not known: %s", provider.listing_error)
  end
  local library = "ration." .. provider.name
  if reference.built_in().types[library] then
    lines[#lines + 1] = ""
    add_line(lines, 'require "%s" gives functions on top of these, which help "%s" lists.', library, library)
  end
  return lines
end

---@return string[]
local function format_overview()
  local modules = {}
  for i, module in ipairs(reference.built_in().modules) do
    modules[i] = module.name
  end
  return {
    "help(x) explains a provider, an operation, a module or a function. It takes the thing or its name.",
    "  Providers: " .. table.concat(inspect.providers(), ", "),
    "  Modules: " .. table.concat(modules, ", "),
  }
end

---@param subject any
---@return string? provider
---@return string? operation
local function identify_subject(subject)
  if type(subject) ~= "string" then
    return catalog.identify_value(subject)
  end
  for _, name in ipairs(inspect.providers()) do
    if subject == name or subject:sub(1, #name + 1) == name .. "." then
      return name, subject ~= name and subject:sub(#name + 2) or nil
    end
  end
end

---@param subject any
---@return string
local function format_value_help(subject)
  if type(subject) == "string" then
    return ("Nothing is called %s. help() lists what is."):format(spelling.quote(subject, MAX_SUMMARY_WIDTH))
  elseif type(subject) ~= "function" then
    return ("A %s. help() lists what has help."):format(type(subject))
  end
  local info, names = debug.getinfo(subject, "Su"), {}
  if info.what == "C" then
    return "A function of Lua's own library or of Ration's runtime."
  end
  for i = 1, info.nparams do
    names[i] = debug.getlocal(subject, i)
  end
  names[#names + 1] = info.isvararg and "..." or nil
  return ("function(%s), from %s:%d"):format(table.concat(names, ", "), info.short_src, info.linedefined)
end

---@param subject any
---@param method? string
---@return string
local function format_help(subject, method)
  if subject == nil then
    return table.concat(format_overview(), "\n")
  end
  local name, operation = identify_subject(subject)
  local provider = name and catalog.get_provider(name)
  if provider and not operation then
    return table.concat(format_provider_help(provider), "\n")
  end
  -- A built-in provider may have a module of its name.
  local is_operation = provider and catalog.find_operation(provider, operation --[[@as string]])
  local from_library = not is_operation
    and require "ration.reference.help"(operation and name .. "." .. operation or subject, method)
  if provider and operation and not from_library then
    return table.concat(format_operation_help(provider, operation), "\n")
  end
  return from_library or format_value_help(subject)
end

---Word-wraps `text` at `width` columns. Continuations of an indented line are indented.
---@param text string
---@param width integer
---@return string
local function wrap_text(text, width)
  return (
    text:gsub("[^\n]+", function(line)
      local indent, parts, column = line:find "^ " and "      " or "", {}, 0
      for gap, word in line:gmatch "( *)([^ ]+)" do
        local word_width = select(2, inspect.fit(word))
        local needs_break = column > #indent and column + #gap + word_width > width
        parts[#parts + 1] = (needs_break and "\n" .. indent or gap) .. word
        column = (needs_break and #indent or column + #gap) + word_width
      end
      return table.concat(parts)
    end)
  )
end

return core.keep_caller(function(subject, method)
  local text, host = inspect.printable(format_help(subject, method)), package.loaded["ration.repl.host"]
  print(host and host.is_terminal(io.stdout) and wrap_text(text, (host.screen())) or text)
end)
