-- Records the statements that succeeded, and generates the workflow that `.save` writes.
local json = require "ration.json"
local scope = require "ration.repl.scope"

local transcript = {}

-- Lua allows 200 locals per function; the remainder is reserved for top-level loops.
local MAX_LOCALS = 150

---@class ration.repl.Record
---@field step ration.repl.Step
---@field is_result boolean It set `_`.
---@field returned boolean

---@type ration.repl.Record[]
local records = {}

local committed_count = 0 -- the number of records that belong to finished entries

---@type ration.repl.Step?
local running_step

---The names of the chunks with an omitted statement that may have had side effects.
---@type string[]
local partial_chunks = {}

---@param step ration.repl.Step
function transcript.begin_step(step)
  running_step = step
end

---@param step ration.repl.Step
---@param is_result boolean
---@param returned boolean
function transcript.record_step(step, is_result, returned)
  running_step = nil
  if not (step.values and step.values:find "^help%f[^%w_]" or step.code:find "^ration%.help%f[^%w_]") then
    records[#records + 1] = { step = step, is_result = is_result, returned = returned }
  end
end

---Whether `step` runs nested user statements, some of which may have completed before an error.
---@param step ration.repl.Step
---@return boolean
local function is_compound(step)
  for _, token in ipairs(step.tokens) do
    local is_user_function = token.kind == "name" and type(scope.get_user_variable(token.text)) == "function"
    if token.kind == "end" or token.kind == "until" or is_user_function then
      return true
    end
  end
  return step.is_block
end

---@param step ration.repl.Step
---@param name string Of a member of `ration`.
---@return boolean
local function uses_member(step, name)
  return step.referenced_names[name] and not scope.get_user_names()[name]
    or step.code:find("%f[%w_]ration%." .. name .. "%f[^%w_]") ~= nil
end

---Ends the current entry. After a failure, its completed statements stay recorded, with two exceptions: those that
---changed ration.state, which was rolled back; and, if no statement was running, those that spawned a task, since the
---task failed and would fail in the workflow too.
---@param has_succeeded boolean
function transcript.end_entry(has_succeeded)
  local omitted_step = running_step and is_compound(running_step) and running_step
  for index = has_succeeded and 0 or #records, committed_count + 1, -1 do
    local step = records[index].step
    local sets_variable = step.declared[1] or step.tokens[2] and step.tokens[2].kind == "="
    if
      uses_member(step, "state") and not sets_variable or not running_step and uses_member(step, "spawn")
    then
      omitted_step = table.remove(records, index).step
    end
  end
  partial_chunks[#partial_chunks + 1] = omitted_step and omitted_step.source:sub(2) or nil
  committed_count, running_step = #records, nil
end

---@param record ration.repl.Record
---@param is_result_used boolean Whether what follows uses its result.
---@return string?
local function generate_code(record, is_result_used)
  local step = record.step
  if step.values and is_result_used then
    return "_ = " .. step.values
  elseif step.values then
    -- A bare expression is omitted. A call is kept, since it may have side effects.
    return step.is_statement and step.code or load(step.values) and step.values ~= "" and step.values or nil
  elseif record.returned then
    return ("%s(function()\n%s\nend)()"):format(is_result_used and "_ = " or "", step.code)
  end
  return step.is_block and ("do\n%s\nend"):format(step.code) or step.code
end

---@param returns_result boolean Whether the workflow ends by returning the last result.
---@return { step: ration.repl.Step, code: string }[]
local function select_statements(returns_result)
  local statements, is_result_used = {}, returns_result
  for index = #records, 1, -1 do
    local record = records[index]
    local code = generate_code(record, is_result_used and record.is_result)
    is_result_used = is_result_used and not record.is_result
    if code then
      table.insert(statements, 1, { step = record.step, code = code })
      is_result_used = is_result_used or record.step.referenced_names._ or false
    end
  end
  local last = statements[#statements]
  if returns_result and last and last.step.values and last.code:find "^_ = " then
    last.code = "return " .. last.step.values
  elseif returns_result then
    statements[#statements + 1] = {
      step = { leading_comments = "", trailing_comment = "", declared = {}, referenced_names = {} },
      code = "return _",
    }
  end
  return statements
end

---@param statements { step: ration.repl.Step }[]
---@return string[] lines Declarations of the predefined names that the statements use.
local function generate_preamble(statements)
  local predefined, user_names, lines, needed = scope.get_predefined_names(), scope.get_user_names(), {}, {}
  for _, statement in ipairs(statements) do
    for name in pairs(statement.step.referenced_names) do
      needed[name] = predefined[name]
          and (scope.used_predefined[name] ~= nil or not user_names[name])
          and predefined[name]
        or nil
    end
  end
  for name, source in pairs(needed) do
    lines[#lines + 1] = name ~= "ration" and ("local %s = %s"):format(name, source) or nil
  end
  -- In a file, a global called `type` would replace the one that the library uses.
  for name in next, scope.globals do
    lines[#lines + 1] = _G[name] ~= nil and ("local %s = %s"):format(name, name) or nil
  end
  table.sort(lines)
  if next(needed) then
    table.insert(lines, 1, "local ration = " .. predefined.ration)
  end
  lines[#lines + 1] = lines[1] and ""
  return lines
end

---Returns a script that runs the recorded statements and returns the last result, or nil if there are none.
---@return string?
---@return string[] partial_chunks Chunks, such as "input[4]", whose omitted code may have had side effects.
function transcript.generate_workflow()
  local result = scope.get_variable "_"
  local statements = select_statements(result ~= nil and (pcall(json.encode, result)))
  local lines, endings = generate_preamble(statements), {}
  local local_count = #lines
  for _, statement in ipairs(statements) do
    local_count = local_count + #statement.step.declared
    if local_count > MAX_LOCALS then
      lines[#lines + 1], endings[#endings + 1], local_count =
        "return (function()", "end)()\n", #statement.step.declared
    end
    lines[#lines + 1] = statement.step.leading_comments
      .. statement.code:gsub("^%(", ";(")
      .. statement.step.trailing_comment
  end
  return statements[1] and table.concat(lines, "\n") .. "\n" .. table.concat(endings), partial_chunks
end

return transcript
