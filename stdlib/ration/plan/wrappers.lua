-- Helpers that wrap library functions for a dry run.
local core = require "ration.core"
local placeholder = require "ration.plan.placeholder"

local next, pcall, type = next, pcall, type -- the originals, saved before plan.standard wraps them

local wrappers = {}

-- The error value that the patched os.exit raises. The C runtime defines the same value.
wrappers.EXIT_SENTINEL = placeholder.MARKER .. "exit"

---@param library table
---@param wrap fun(member: function, name: string): function
---@param names? string Separated by spaces. By default, every function.
function wrappers.wrap_functions(library, wrap, names)
  for name, member in next, library do
    if type(member) == "function" and (not names or (" " .. names .. " "):find(" " .. name .. " ")) then
      library[name] = wrap(member, name)
    end
  end
end

---Whether the function that calls this one was called by the script, as opposed to the library.
---@return boolean
function wrappers.is_called_by_script()
  local caller = debug.getinfo(3, "S")
  return debug.getinfo(2, "t").istailcall or not caller or not caller.source:find "^=ration/"
end

---Whether `error_value` would terminate the run regardless of the responses.
---@param error_value any
---@return boolean
function wrappers.is_fatal_error(error_value)
  return error_value == wrappers.EXIT_SENTINEL or core.ends_run(error_value)
end

---Returns a copy of `value` in which each function, nested up to `depth` levels, passes its results through
---`on_return`.
---@param value any
---@param depth integer
---@param on_return fun(...): ...
---@return any
local function wrap_callbacks(value, depth, on_return)
  if type(value) == "function" then
    return function(...)
      return on_return(value(...))
    end
  elseif type(value) ~= "table" or depth == 0 or not placeholder.has_function(value) then
    return value
  end
  local copy = {}
  for key, member in next, value do
    copy[key] = wrap_callbacks(member, depth - 1, on_return)
  end
  return setmetatable(copy, getmetatable(value))
end

local MAX_CALLBACK_DEPTH = 3

---Wraps `compute` to return a placeholder if its result may depend on one, either nested in an argument or returned
---by a callback.
---@param compute function
---@param only_copies? boolean True if `compute` copies nested values without inspecting them.
---@return function
function wrappers.propagate_placeholders(compute, only_copies)
  return function(...)
    local arguments, has_callback = table.pack(...), false
    local from_arguments, from_callbacks ---@type ration.plan.Placeholder?, ration.plan.Placeholder?
    for index = 1, arguments.n do
      local argument = arguments[index]
      local kind = type(argument)
      if placeholder.is_placeholder(argument) then
        return placeholder.skip_call(argument, arguments)
      elseif kind == "table" or kind == "function" then
        from_arguments = from_arguments or placeholder.find_nested(argument)
        has_callback = has_callback or placeholder.has_function(argument)
      end
    end
    if has_callback then
      arguments = wrap_callbacks(arguments, MAX_CALLBACK_DEPTH, function(...)
        from_callbacks = from_callbacks or placeholder.find_nested { ... }
        return ...
      end)
    elseif not from_arguments then
      return compute(...)
    end
    local results = table.pack(pcall(compute, table.unpack(arguments, 1, arguments.n)))
    local succeeded, unknown = results[1], from_arguments or from_callbacks
    if not succeeded and (not unknown or wrappers.is_fatal_error(results[2])) then
      error(results[2], 0)
    elseif not unknown or succeeded and only_copies then
      return table.unpack(results, 2, results.n)
    end
    -- If all arguments were known and the call succeeded, its callbacks ran as they will in the real run.
    return placeholder.skip_call(unknown, (from_arguments or not succeeded) and arguments or {})
  end
end

return wrappers
