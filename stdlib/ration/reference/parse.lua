-- Reads the LuaCATS annotations of Lua source. It is plain Lua, so that tools can use it without a build.

---A parameter, a result or a field.
---@class ration.reference.Slot
---@field name string Ends in "?" if it may be left out. A result's may be empty.
---@field type string
---@field text string

---@class ration.reference.Function
---@field name string
---@field title string As it is called, such as "rows.sort" or "Task:wait".
---@field text string Markdown.
---@field arguments string[] As the code names them.
---@field params ration.reference.Slot[]
---@field returns ration.reference.Slot[]

---A class, an alias or a module.
---@class ration.reference.Type
---@field name string
---@field text string Markdown.
---@field path? string The file that first declares it.
---@field base? string What it extends, or stands for.
---@field call? string Its type as a function, if it can be called.
---@field fields ration.reference.Slot[]
---@field functions ration.reference.Function[]

local BRACKETS = { ["("] = "^%b()", ["{"] = "^%b{}", ["<"] = "^%b<>", ['"'] = '^%b""' }

---Splits a type, which may hold spaces, from the words after it.
---@param text string
---@return string type
---@return string rest
local function split_type(text)
  local at = 1
  while at <= #text do
    local character = text:sub(at, at)
    if character == " " and not text:find("^[:,|]", at - 1) and not text:find("^ |", at) then
      break
    end
    at = (BRACKETS[character] and select(2, text:find(BRACKETS[character], at)) or at) + 1
  end
  return text:sub(1, at - 1), text:sub(at + 1)
end

---@param text string "name type words"
---@return ration.reference.Slot
local function named_slot(text)
  local name, rest = text:match "^(%S*) *(.*)$"
  local type, words = split_type(rest)
  return { name = name, type = type, text = words }
end

---@param text string "type name words", "type # words" or "type"
---@return ration.reference.Slot
local function result_slot(text)
  local type, rest = split_type(text)
  local name, words = rest:match "^([%l_.]?[%w_.]*)[ #]*(.*)$"
  return { name = name, type = type, text = words }
end

---@param types table<string, ration.reference.Type>
---@param name string
---@return ration.reference.Type
local function type_named(types, name)
  types[name] = types[name] or { name = name, text = "", fields = {}, functions = {} }
  return types[name]
end

---What the comment lines above one statement say.
---@class ration.reference.Block
---@field params ration.reference.Slot[]
---@field returns ration.reference.Slot[]
---@field text string
---@field declared? ration.reference.Type
---@field type? string
---@field hidden? boolean

---@param lines string[] Without their dashes.
---@param path string
---@param types table<string, ration.reference.Type> Gains those that the lines declare.
---@return ration.reference.Block
local function read_block(lines, path, types)
  local block, prose = { params = {}, returns = {} }, {}
  for _, line in ipairs(lines) do
    local tag, rest = line:match "^ ?@(%a+) *(.*)$"
    local declared = block.declared
    if not tag then
      prose[#prose + 1] = line:gsub("^ (%S)", "%1")
    elseif tag == "class" or tag == "alias" then
      local name, after = rest:gsub("^%b() *", ""):match "^([%w_.]+):? *(.*)$"
      local base, words = split_type(after)
      declared = type_named(types, name)
      declared.text = declared.text .. table.concat(prose, "\n") .. words
      declared.path, declared.base = declared.path or path, base ~= "" and base or declared.base
      block.declared, prose = declared, {}
    elseif tag == "field" and declared and not (rest:find "^private " or rest:find "^package ") then
      table.insert(declared.fields, named_slot(rest))
    elseif tag == "overload" and declared then
      declared.call = rest
    elseif tag == "param" then
      table.insert(block.params, named_slot(rest))
    elseif tag == "return" then
      table.insert(block.returns, result_slot(rest))
    elseif tag == "type" then
      block.type = split_type(rest)
    elseif tag == "private" or tag == "package" then
      block.hidden = true
    end
  end
  block.text = table.concat(prose, "\n")
  return block
end

---@param statement string
---@param block ration.reference.Block
---@param owners table<string, ration.reference.Type> By the variable that holds each.
local function read_statement(statement, block, owners)
  local variable = statement:match "^local ([%w_]+) ="
  if variable then
    owners[variable] = block.declared or owners[variable]
    return
  end
  local owner, mark, name, list = statement:match "^function ([%w_]+)([.:])([%w_]+)%((.-)%)"
  if owners[owner] and not block.hidden and not name:find "^__" then
    local arguments = {}
    for argument in list:gmatch "[^, ]+" do
      arguments[#arguments + 1] = argument
    end
    table.insert(owners[owner].functions, {
      name = name,
      title = owners[owner].name:match "[^.]*$" .. mark .. name,
      text = block.text,
      arguments = arguments,
      params = block.params,
      returns = block.returns,
    })
  end
  owner, name = statement:match "^([%w_]+)%.([%w_]+) ="
  if owners[owner] and block.type then
    table.insert(owners[owner].fields, { name = name, type = block.type, text = block.text })
  end
end

---Adds what one file declares to `types`. Several files may add to one class.
---@param source string
---@param path string
---@param types table<string, ration.reference.Type>
---@param module? string The class of the table that the file returns, unless it names one.
local function parse(source, path, types, module)
  local owners, lines = {}, {}
  local returned = module and source:match "\nreturn [%w_.]-%(?([%w_]+)[,)\n][^\n]*\n?$"
  if module and returned then
    owners[returned] = type_named(types, module)
  end
  for line in (source .. "\n"):gmatch "(.-)\n" do
    if line:find "^%-%-%-" then
      lines[#lines + 1] = line:sub(4)
    elseif lines[1] or line:find "^function " then
      read_statement(line, read_block(lines, path, types), owners)
      lines = {}
    end
  end
end

return parse
