-- The Lua side of the REPL. runtime/cli/repl/repl.c calls each of these functions in a separate run.
local catalog = require "ration.catalog"
local core = require "ration.core"
local display = require "ration.repl.display"
local host = require "ration.repl.host"
local inspect = require "ration.inspect"
local scope = require "ration.repl.scope"
local transcript = require "ration.repl.transcript"

local repl = {}

local MAX_SCANNED_LINE_BYTES = 1000

local HELP_TEXT = [[
Type Lua. The value of an expression is shown and kept in _; a final ; keeps it quiet.
Providers and the modules of ration are ready by name.

  help(x), x?     arguments, cost, limits and what is left; or what a library function does
  .quota [NAME]   what is left of each limit
  .vars           your variables
  .all [LUA]      the last result, or this one, with no row or line left out
  .time LUA       runs it, and says how long it took
  .load FILE      runs a file as if it were typed
  .save FILE      writes what worked as a workflow; .save! replaces a file
  .exit, Ctrl-D   leaves

  Tab             completes names, fields, operations and their arguments
  Up, Ctrl-R      go through and search the history
  Ctrl-C          drops the line, or cancels what is running and keeps the variables]]

---The values that the next `repl.show` prints.
---@type { values?: table, is_untruncated?: boolean }
local pending = {}

local write, is_mid_line = io.stdout.write, false

-- Escapes control characters written to a terminal, since response text can reach it through io as well as print.
---@param file file*
---@param ... any
local function write_sanitized(file, ...)
  if not host.is_terminal(file) then
    return write(file, ...)
  end
  local pieces = table.pack(...)
  for i = 1, pieces.n do
    pieces[i] = type(pieces[i]) == "string" and inspect.printable(pieces[i]) or pieces[i]
    is_mid_line = pieces[i] == "" and is_mid_line or pieces[i] ~= "" and tostring(pieces[i]):sub(-1) ~= "\n"
  end
  return write(file, table.unpack(pieces, 1, pieces.n))
end

local function install_write_sanitizer()
  local original_write = io.write
  getmetatable(io.stdout).__index.write = write_sanitized
  rawset(io, "write", function(...)
    original_write()
    return write_sanitized(io.output() --[[@as file*]], ...)
  end)
end

-- Makes `print` show a table's content instead of its address when stdout is a terminal.
local function install_table_printer()
  local original_print = print
  rawset(_G, "print", function(...)
    local values = table.pack(...)
    for i = 1, host.is_terminal(io.stdout) and values.n or 0 do
      values[i] = display.is_plain_table(values[i]) and display.format_value(values[i]) or values[i]
    end
    original_print(table.unpack(values, 1, values.n))
  end)
end

---@param text string
---@param source string The name of its chunk.
local function run_source(text, source)
  local steps, error_message = scope.parse_steps(text, source)
  for index, step in ipairs(steps or error(error_message, 0)) do
    transcript.begin_step(step)
    local results, returned = scope.run_step(step)
    local is_last = returned or index == #steps
    local is_result = is_last and results ~= nil and results[1] ~= nil
    if is_result then
      scope.set_result(results and results[1])
    end
    transcript.record_step(step, is_result, returned)
    if is_last then
      pending.values = not step.is_quiet and results or nil
      return
    end
  end
end

---@param command string
---@param operand string
---@return string
local function parse_path_operand(command, operand)
  if operand == "" then
    core.raise("invalid_input", ("usage: %s FILE"):format(command))
  end
  local path = operand:match '^"(.*)"$' or operand:match "^'(.*)'$" or operand
  return (path:gsub("^~/", function()
    return (os.getenv "HOME" or "~") .. "/"
  end))
end

---@param operand string
---@param overwrite boolean
local function save_workflow(operand, overwrite)
  local path, workflow, partial_chunks = parse_path_operand(".save", operand), transcript.generate_workflow()
  if not workflow then
    return core.raise("invalid_input", "there is nothing to save yet")
  end
  host.save(path, workflow, overwrite)
  core.log(("Saved. `ration run %s` runs it."):format(path))
  if partial_chunks[1] then
    local note = "note: what failed in %s is left out, along with anything that it had changed by then"
    core.log(note:format(table.concat(partial_chunks, ", ")))
  end
end

---Returns Lua source for the arguments of `ration.help`. `subject` may be a name that evaluates to nil, such as
---edgar.cik.
---@param subject string
---@return string
local function format_help_arguments(subject)
  local owner, separator, name = subject:match "^(.-)([.:])([%a_][%w_]*)$"
  local provider = owner and catalog.identify_value(scope.get_variable(owner))
  if separator == ":" then
    return ("%s, %q"):format(owner, name)
  end
  return provider and ("%q"):format(provider .. "." .. name) or ("%s or %q"):format(subject, subject)
end

---@type table<string, fun(operand: string, source: string)>
local COMMANDS = { [".exit"] = host.quit }

COMMANDS[".help"] = function(operand, source)
  if operand == "" or COMMANDS[operand] then
    print(HELP_TEXT)
  else
    run_source(("ration.help(%s)"):format(format_help_arguments(operand)), source)
  end
end

COMMANDS[".quota"] = function(operand)
  local rows = core.quota(operand ~= "" and operand or nil)
  pending = {
    values = table.pack(core.columns(rows, { "provider", "limit", "max", "used", "left" })),
    is_untruncated = true,
  }
end

COMMANDS[".vars"] = function()
  local rows = core.new_array(0)
  for name in pairs(scope.get_user_names()) do
    local value = scope.get_variable(name)
    rows[#rows + 1] = { name = name, type = type(value), value = display.format_inline(value, 60) }
  end
  table.sort(rows, function(a, b)
    return a.name < b.name
  end)
  pending = { values = table.pack(rows), is_untruncated = true }
end

COMMANDS[".all"] = function(operand, source)
  pending = { values = table.pack(scope.get_variable "_"), is_untruncated = true }
  run_source(operand, source)
end

COMMANDS[".time"] = function(operand, source)
  local started_at, cpu_at_start = host.seconds(), os.clock()
  run_source(operand, source)
  core.log(
    ("%.3f s, of which %.3f s computing"):format(host.seconds() - started_at, os.clock() - cpu_at_start)
  )
end

COMMANDS[".load"] = function(operand)
  local path = parse_path_operand(".load", operand)
  local file <close>, error_message = io.open(path, "rb")
  local text = file and file:read "a"
  if not text then
    return core.raise("invalid_input", "cannot read " .. (error_message or path))
  end
  host.set_folder(path:match "^(.*)/" or ".")
  run_source(text:gsub("^\u{feff}", ""):gsub("^#![^\n]*", ""), "@" .. path)
end

COMMANDS[".save"] = function(operand)
  save_workflow(operand, false)
end

COMMANDS[".save!"] = function(operand)
  save_workflow(operand, true)
end

---@param text string
---@return string? command
---@return string operand Or all the text, if it is Lua.
local function parse_command(text)
  local trimmed = text:match "^%s*(.*%S)" or ""
  local command, operand = trimmed:match "^(%.%a+!?)%s*(.*)$"
  local subject = trimmed:match "^%?+%s*([^\n]*)$" or trimmed:match "^([%a_][%w_.:%[%]\"'-]*)%?+$"
  if subject or trimmed == "help" and not scope.get_user_names().help then
    return ".help", subject or ""
  end
  local word = trimmed:match "^(%a+)%(%)$" or trimmed
  if (word == "exit" or word == "quit") and not scope.get_user_names()[word] then
    return ".exit", ""
  end
  return command, operand or text
end

---@param error_message? string
---@return boolean
local function is_eof_error(error_message)
  return error_message ~= nil and error_message:find "<eof>$" ~= nil
end

-- A fast path for `repl.is_unfinished`, which runs after every line of a long statement; the full parse is much
-- slower.
---@param text string
---@return boolean
local function is_clearly_incomplete(text)
  local last_line = text:sub(-MAX_SCANNED_LINE_BYTES):match "\n([^\n]*,)%s*$"
  if last_line and not last_line:find "%-%-" then
    return true
  end
  local block_error, expression_error =
    select(2, load(text, "=", "t")), select(2, load("return " .. text, "=", "t"))
  -- Lua reports one of these two errors for a block that ends with expressions, such as `x` or `x, y`.
  local may_end_in_values = block_error
    and (block_error:find "syntax error" or block_error:find "'=' expected")
  return is_eof_error(expression_error) or is_eof_error(block_error) and not may_end_in_values
end

---Whether the entry needs another line.
---@return boolean
function repl.is_unfinished()
  local command, text = parse_command((host.input()))
  if command and command ~= ".time" and command ~= ".all" then
    return false
  end
  return is_clearly_incomplete(text) or is_eof_error(select(2, scope.parse_steps(text, "=")))
end

function repl.evaluate()
  local text, entry_number = host.input()
  local command, operand = parse_command(text)
  transcript.end_entry(false) -- a no-op if the previous entry succeeded, since `repl.show` ended it
  host.begin_entry()
  local _ <close> = setmetatable({}, {
    __close = function()
      write(io.stdout, is_mid_line and "\n" or "")
      is_mid_line = false
    end,
  })
  if command and not COMMANDS[command] then
    local names = {}
    for name in pairs(COMMANDS) do
      names[#names + 1] = name
    end
    table.sort(names)
    core.raise("invalid_input", ("there is no command %s"):format(command), command, names)
  end
  pending = {}
  local handler = (COMMANDS[command] or run_source) --[[@as fun(operand: string, source: string)]]
  handler(operand, ("=input[%d]"):format(entry_number))
end

function repl.show()
  transcript.end_entry(true)
  local values, is_untruncated = pending.values or { n = 0 }, pending.is_untruncated
  pending = {}
  for i = 1, values.n do
    local rendered = host.render(values[i])
    print(rendered and rendered:gsub("\n$", "") or display.format_value(values[i], is_untruncated))
  end
end

function repl.complete()
  return require "ration.repl.complete"(host.input(), COMMANDS)
end

install_write_sanitizer()
install_table_printer()

---@param step string
return function(step)
  local _, unread = core.given_params()
  for name in pairs(unread) do
    unread[name] = nil -- a later entry may read it
  end
  return repl[step]()
end
