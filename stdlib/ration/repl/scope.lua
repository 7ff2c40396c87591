-- The REPL's variables. Each statement is compiled separately and its upvalues are joined to earlier locals, so that
-- the session behaves like one chunk and an error loses no earlier variable.
local core = require "ration.core"
local inspect = require "ration.inspect"
local ration = require "ration"
local spelling = require "ration.spelling"
local syntax = require "ration.repl.syntax"

local scope = {}

---A local variable, stored as upvalue `index` of `closure`.
---@class ration.repl.Local
---@field closure function
---@field index integer
---@field is_const boolean

---@type table<string, ration.repl.Local>
local locals = {}

---The values of the predefined names that have been accessed.
---@type table<string, any>
scope.used_predefined = {}

---Returns the Lua expression for each predefined name: `ration`, its modules and the providers.
---@return table<string, string>
function scope.get_predefined_names()
  local predefined = { ration = 'require "ration"' }
  for name in pairs(getmetatable(ration).modules) do
    predefined[name] = "ration." .. name
  end
  for _, name in ipairs(inspect.providers()) do
    predefined[name] = spelling.is_name(name) and name ~= "ration" and ('ration.api "%s"'):format(name)
      or predefined[name]
  end
  return predefined
end

---@param name any
local function resolve_global(_, name)
  if _G[name] ~= nil then
    return _G[name]
  end
  local source = scope.used_predefined[name] == nil and scope.get_predefined_names()[name]
  if source then
    scope.used_predefined[name] =
      assert(load("local ration = ...; return " .. source, "=ration/ready"))(ration)
  end
  return scope.used_predefined[name]
end

-- Separate from _G, so that a user variable named `type` or `next` cannot break the library.
scope.globals = setmetatable({}, { __index = resolve_global })

---The value of a variable that the user has defined.
---@param name string
---@return any
function scope.get_user_variable(name)
  local variable = locals[name]
  if variable then
    return select(2, debug.getupvalue(variable.closure, variable.index))
  end
  return rawget(scope.globals, name)
end

---@param name string
---@return any
function scope.get_variable(name)
  if locals[name] then
    return scope.get_user_variable(name)
  end
  return scope.globals[name]
end

---@param value any
function scope.set_result(value)
  if locals._ then
    debug.setupvalue(locals._.closure, locals._.index, value)
  else
    scope.globals._ = value
  end
end

---Returns the names of the user's locals and globals.
---@return table<string, true>
function scope.get_user_names()
  local names = {}
  for _, variables in ipairs { locals, scope.globals } do
    for name in next, variables do
      names[name] = spelling.is_name(name) or nil
    end
  end
  return names
end

---@param closure function
---@return fun(): integer?, string?
local function iterate_upvalues(closure)
  local index = 0
  return function()
    index = index + 1
    local name = debug.getupvalue(closure, index)
    return name and index, name
  end
end

---@param declared { name: string, attribute?: string }[]
---@param get_values function Returns the values of `declared`.
local function register_locals(declared, get_values)
  local values = { get_values() }
  for position, variable in ipairs(declared) do
    -- Lua may fold a constant into the code, which leaves no upvalue to share.
    local value = values[position]
    local function closure()
      return value
    end
    locals[variable.name] = { closure = closure, index = 1, is_const = variable.attribute ~= nil }
  end
  for index, name in iterate_upvalues(get_values) do
    locals[name].closure, locals[name].index = get_values, index
  end
end

---A statement that has passed the syntax check.
---@class ration.repl.Step: ration.repl.Statement
---@field source string The name of its chunk.
---@field values? string The source of its expression list, if it is one or a `return` statement.
---@field is_statement boolean Whether it is valid unchanged in the middle of a chunk.
---@field is_block boolean It runs to the end of its entry, as a block.
---@field declared { name: string, attribute?: string }[]
---@field referenced_names table<string, true>

---@param step ration.repl.Step
---@param body string Inside it, `_ration` packs values.
---@return function
local function compile_step(step, body)
  local declarations = { "local _ration = ..." }
  for name in pairs(step.referenced_names) do
    declarations[#declarations + 1] = locals[name]
      and ("local %s%s = ..."):format(name, locals[name].is_const and " <const>" or "")
  end
  local code = ("%s return function(...) %s%s end"):format(
    table.concat(declarations, " "),
    ("\n"):rep(step.line - 1),
    body
  )
  local chunk, error_message = load(code, step.source, "t", scope.globals)
  local compiled = (chunk or error(error_message, 0))(table.pack)
  for index, name in iterate_upvalues(compiled) do
    if locals[name] then
      debug.upvaluejoin(compiled, index, locals[name].closure, locals[name].index)
    end
  end
  return compiled
end

---@param statement ration.repl.Statement
---@param source string
---@return ration.repl.Step?
---@return string? error_message
local function create_step(statement, source)
  ---@class ration.repl.Step
  local step = statement
  local code = step.code
  local is_return = statement.tokens[1].kind == "return"
  local as_statement, as_values = load(code, source, "t"), load("return " .. code, source, "t")
  if not as_statement and (not as_values or statement.next_token_on_line) then
    local padding = ("\n"):rep(statement.line - 1)
    local _, error_message = load(padding .. code .. " " .. (statement.next_token_on_line or ""), source, "t")
    local _, expression_error = load(padding .. "return " .. code, source, "t")
    return nil, expression_error and expression_error:find "<eof>$" and expression_error or error_message
  end
  step.source, step.referenced_names = source, syntax.find_referenced_names(statement.tokens)
  step.values = is_return and code:sub(#"return" + 1):gsub("^ +", "") or as_values and code or nil
  step.is_statement = as_statement ~= nil and not is_return
  step.declared, step.is_block = syntax.find_declarations(statement.tokens), false
  for _, variable in ipairs(step.declared) do
    step.is_block = step.is_block or variable.attribute == "close"
  end
  for _, token in ipairs(statement.tokens) do
    step.is_block = step.is_block or token.kind == "::"
  end
  step.declared = step.is_block and {} or step.declared
  return step
end

---@param text string
---@param source string A chunk's name.
---@return ration.repl.Step[]?
---@return string? error_message The first syntax error.
function scope.parse_steps(text, source)
  local steps = {}
  for index, statement in ipairs(syntax.split_statements(text)) do
    local step, error_message = create_step(statement, source)
    if not step then
      return nil, error_message
    end
    steps[index] = step
  end
  -- The trailing text can only be comments, possibly an unterminated one.
  local last = steps[#steps]
  local trailing_text = text:sub(last and last.tokens[#last.tokens].to + 1 or 1)
  local _, error_message = load(trailing_text, source, "t")
  return not error_message and steps or nil, error_message
end

---@param step ration.repl.Step
---@return table? results Packed, if it is an expression or it returned.
---@return boolean returned
function scope.run_step(step)
  local results, returned = nil, step.tokens[1].kind == "return"
  if step.values then
    results = compile_step(step, ("return _ration(%s)"):format(step.values))()
  elseif step.declared[1] then
    local names = {}
    for i, variable in ipairs(step.declared) do
      names[i] = variable.name
    end
    register_locals(
      step.declared,
      compile_step(step, ("%s return function() return %s end"):format(step.code, table.concat(names, ",")))()
    )
  else
    results = table.pack(compile_step(step, ("do %s end return _ration"):format(step.code))())
    returned = results[1] ~= table.pack
    results = returned and results or nil
  end
  -- Re-raises a Ctrl-C cancellation that a pcall caught.
  core.checkpoint()
  return results, returned
end

return scope
