-- Tab completion. Resolves variables and fields, but never evaluates a function call.
local catalog = require "ration.catalog"
local host = require "ration.repl.host"
local inspect = require "ration.inspect"
local ration = require "ration"
local reference = require "ration.reference"
local scope = require "ration.repl.scope"
local spelling = require "ration.spelling"
local tokenize = require "ration.tokenize"

local LISTING_TIMEOUT_SECONDS, MAX_LISTED_LINES, MAX_NAME_WIDTH, MAX_SAMPLED_ROWS = 3, 12, 60, 1000

---Maps each candidate's display name to its replacement text.
---@alias ration.repl.Completions table<string, string>

---@param tokens ration.Token[]
---@param index integer
---@return string?
local function get_token_kind(tokens, index)
  return tokens[index] and tokens[index].kind
end

---Returns the value of the index expression, such as `a.b["c"][1]`, that ends at `tokens[last]`.
---@param tokens ration.Token[]
---@param last integer
---@return any
local function resolve_value(tokens, last)
  local kind, previous_kind = get_token_kind(tokens, last), get_token_kind(tokens, last - 1)
  local key, owner
  if kind == "name" and previous_kind ~= "." and previous_kind ~= ":" then
    return scope.get_variable(tokens[last].text)
  elseif kind == "name" then
    key, owner = tokens[last].text, resolve_value(tokens, last - 2)
  elseif
    kind == "]"
    and (previous_kind == "string" or previous_kind == "number")
    and get_token_kind(tokens, last - 2) == "["
  then
    key, owner = assert(load("return " .. tokens[last - 1].text))(), resolve_value(tokens, last - 3)
  end
  return owner and owner[key]
end

---@param value any
---@param methods_only boolean
---@return table<string, true>
local function get_member_names(value, methods_only)
  local names, provider, operation = {}, catalog.identify_value(value)
  if provider and not operation then
    for _, name in
      ipairs(
        methods_only and {}
          or catalog.list_operation_names(catalog.get_provider(provider, LISTING_TIMEOUT_SECONDS))
      )
    do
      names[name] = true
    end
    return names
  end
  for name in pairs(rawequal(value, ration) and getmetatable(ration).modules or {}) do
    names[name] = true
  end
  local seen = {}
  while value ~= nil and not seen[value] do
    seen[value] = true
    for name, member in next, type(value) == "table" and value or {} do
      if
        type(name) == "string"
        and not name:find "^__"
        and (not methods_only or type(member) == "function")
      then
        names[name] = true
      end
    end
    local metatable = getmetatable(value)
    value = type(metatable) == "table" and type(metatable.__index) == "table" and metatable.__index or nil
  end
  return names
end

---@param names table<string, any>
---@param prefix string
---@param format_name fun(name: string): string
---@return ration.repl.Completions
local function build_completions(names, prefix, format_name)
  local completions = {}
  for name in pairs(names) do
    if name:sub(1, #prefix) == prefix then
      completions[name] = format_name(name)
    end
  end
  return completions
end

---Returns the index of the innermost unclosed bracket at `tokens[last]`, and the number of commas directly inside it.
---@param tokens ration.Token[]
---@param last integer
---@return integer? index
---@return integer comma_count
local function find_open_bracket(tokens, last)
  local depth, comma_count = 0, 0
  for index = last, 1, -1 do
    local kind = tokens[index].kind
    comma_count = comma_count + (depth == 0 and kind == "," and 1 or 0)
    depth = depth + (kind:find "^[)%]}]$" and 1 or kind:find "^[([{]$" and -1 or 0)
    if depth < 0 then
      return index, comma_count
    end
  end
  return nil, comma_count
end

---Appends the fields of the LuaCATS type `type_name`, including inherited ones, to `fields`.
---@param type_name string
---@param fields ration.catalog.Argument[] Modified in place.
---@return ration.catalog.Argument[]
local function add_fields(type_name, fields)
  local declared = reference.built_in().types[type_name]
  for name in (type_name:match "^%b{}$" or ""):gmatch "([%w_]+)%??:" do
    fields[#fields + 1] = { name = name, required = false }
  end
  for _, field in ipairs(declared and declared.fields or {}) do
    fields[#fields + 1] = { name = field.name:gsub("%?$", ""), required = false }
  end
  return declared and declared.base and add_fields(declared.base, fields) or fields
end

---Returns the fields accepted in the table argument at `position` of an operation or a library function.
---@param tokens ration.Token[]
---@param callee integer The index of the callee's last token.
---@param position integer From 1.
---@return ration.catalog.Argument[]?
local function get_parameter_fields(tokens, callee, position)
  local method = get_token_kind(tokens, callee - 1) == ":" and tokens[callee].text or nil
  local called = resolve_value(tokens, method and callee - 2 or callee)
  local provider, name = catalog.identify_value(called)
  if provider and name and position > 1 then
    return add_fields("ration.CallOptions", {})
  elseif provider and name then
    local operation = catalog.find_operation(catalog.get_provider(provider, LISTING_TIMEOUT_SECONDS), name)
    return operation and operation.arguments
  end
  local _, entry = (method and reference.class_of or reference.find)(called, method)
  local fields = entry and entry.params[position] and add_fields(entry.params[position].type, {})
  return fields and fields[1] and fields or nil
end

---Returns the fields accepted by the unclosed table constructor at `tokens[last]`, if it is a call argument.
---@param tokens ration.Token[]
---@param last integer
---@return ration.catalog.Argument[]?
---@return integer? brace
local function get_table_fields(tokens, last)
  local brace = find_open_bracket(tokens, last)
  if not brace or tokens[brace].kind ~= "{" then
    return nil
  end
  local callee, comma_count = brace - 1, 0
  if get_token_kind(tokens, callee) == "(" or get_token_kind(tokens, callee) == "," then
    local parenthesis
    parenthesis, comma_count = find_open_bracket(tokens, callee)
    callee = parenthesis and tokens[parenthesis].kind == "(" and parenthesis - 1 or 0
  end
  return get_parameter_fields(tokens, callee, comma_count + 1), brace
end

---Returns the column names of the first argument of the unclosed call at `tokens[last]`.
---@param tokens ration.Token[]
---@param last integer
---@return table<string, true>
local function get_column_names(tokens, last)
  local opener = find_open_bracket(tokens, last)
  while opener and tokens[opener].kind ~= "(" do
    opener = find_open_bracket(tokens, opener - 1)
  end
  local names, comma = {}, opener or last
  while comma < last and tokens[comma].kind ~= "," do
    comma = comma + 1
  end
  local list = opener and get_token_kind(tokens, comma) == "," and resolve_value(tokens, comma - 1)
  for index = 1, type(list) == "table" and math.min(rawlen(list), MAX_SAMPLED_ROWS) or 0 do
    for name in next, type(list[index]) == "table" and list[index] or {} do
      names[tostring(name)] = type(name) == "string" or nil
    end
  end
  return names
end

---@param tokens ration.Token[] Without the word.
---@param word string
---@return ration.repl.Completions?
local function complete_arguments(tokens, word)
  local arguments, brace = get_table_fields(tokens, #tokens)
  local names = {}
  for _, argument in ipairs(arguments or {}) do
    names[argument.name] = true
  end
  for index = brace or #tokens, #tokens - 1 do
    names[tokens[index].text] = get_token_kind(tokens, index + 1) ~= "=" and names[tokens[index].text] or nil
  end
  return arguments
    and build_completions(names, word, function(name)
      return spelling.key(name) .. " = "
    end)
end

-- Completes a table key, a column name or a schema enum value inside a string literal.
---@param tokens ration.Token[] Without the string.
---@param partial_string string
---@return ration.repl.Completions
local function complete_in_string(tokens, partial_string)
  local last = #tokens
  if get_token_kind(tokens, last) == "[" then
    return build_completions(
      get_member_names(resolve_value(tokens, last - 1), false),
      partial_string:sub(2),
      function(name)
        return spelling.quote(name) .. "]"
      end
    )
  end
  local names = get_column_names(tokens, last)
  for _, argument in ipairs(get_token_kind(tokens, last) == "=" and get_table_fields(tokens, last) or {}) do
    for _, choice in ipairs(argument.name == tokens[last - 1].text and argument.enum or {}) do
      names[tostring(choice)] = type(choice) == "string" or nil
    end
  end
  return build_completions(names, partial_string:sub(2), spelling.quote)
end

---@param word string
---@return ration.repl.Completions
local function complete_names(word)
  local names = scope.get_user_names()
  for _, name_set in ipairs { _G, scope.get_predefined_names(), word ~= "" and spelling.KEYWORDS or {} } do
    for name in pairs(name_set) do
      names[tostring(name)] = true
    end
  end
  return build_completions(names, word, tostring)
end

---@param text string
---@return string replaced The suffix of `text` that a completion replaces.
---@return ration.repl.Completions
local function complete_lua(text)
  local tokens = tokenize(text)
  local last = tokens[#tokens]
  if last and last.kind == "open" then
    return table.remove(tokens).text, complete_in_string(tokens, last.text)
  end
  local word = last and last.to == #text and last.text:find "^[%a_]" and table.remove(tokens).text or ""
  local previous_kind = get_token_kind(tokens, #tokens)
  if previous_kind == "." or previous_kind == ":" then
    local members = get_member_names(resolve_value(tokens, #tokens - 1), previous_kind == ":")
    return text:sub(tokens[#tokens].from),
      build_completions(members, word, function(name)
        return previous_kind == ":" and ":" .. name or spelling.index(name)
      end)
  end
  return word,
    (previous_kind == "{" or previous_kind == ",") and complete_arguments(tokens, word) or complete_names(
      word
    )
end

---@param text string
---@param commands table<string, any>
---@return string replaced
---@return ration.repl.Completions
local function find_completions(text, commands)
  local path = text:match "^%s*%.load +(.*)$" or text:match "^%s*%.save!? +(.*)$"
  if path then
    local completions = {}
    for found in host.glob(path:gsub("[%[%]*?\\]", "\\%0") .. "*"):gmatch "[^\0]+" do
      completions[found] = (found:find "/$" or found:find "%.lua$") and inspect.fit(found) or nil
    end
    return path, completions
  end
  local command = text:match "^%s*(%.%a*)$"
  if command then
    return command, build_completions(commands, command, tostring)
  end
  return complete_lua((text:gsub("^%s*%.%a+ ", "")))
end

---@param names string[]
---@return string
local function format_listing(names)
  local width, max_width = host.screen(), 0
  for index = 1, math.min(#names, MAX_LISTED_LINES * width) do
    max_width = math.max(max_width, select(2, inspect.fit(names[index], MAX_NAME_WIDTH)))
  end
  local column_count = math.max(1, (width + 1) // (max_width + 2))
  local count, parts = math.min(#names, column_count * MAX_LISTED_LINES), {}
  for index = 1, count do
    local name, name_width = inspect.fit(names[index], MAX_NAME_WIDTH)
    parts[index] = name
      .. ((index % column_count == 0 or index == count) and "\n" or (" "):rep(max_width + 2 - name_width))
  end
  return table.concat(parts) .. (count < #names and ("… %d more\n"):format(#names - count) or "")
end

---@param completions ration.repl.Completions
---@return string
local function find_common_prefix(completions)
  local prefix = select(2, next(completions)) --[[@as string]]
  for _, text in pairs(completions) do
    while text:sub(1, #prefix) ~= prefix do
      prefix = prefix:sub(1, utf8.offset(prefix, -1) - 1)
    end
  end
  return prefix
end

---@param text string The entry, up to the cursor.
---@param commands table<string, any> By name, with the dot.
---@return { replaces: string, text?: string, listing?: string }?
return function(text, commands)
  if ("\n" .. text):find "\n[ \t]*$" then
    return { replaces = "", text = "  " }
  end
  local replaced, completions = find_completions(text, commands)
  local names = {}
  for name in pairs(completions) do
    names[#names + 1] = name
  end
  if #names == 0 then
    return nil
  end
  table.sort(names)
  local prefix = find_common_prefix(completions)
  local advances = #names == 1 or #prefix > #replaced
  return {
    replaces = replaced,
    text = advances and prefix or nil,
    listing = not advances and format_listing(names) or nil,
  }
end
