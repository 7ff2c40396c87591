-- Patches Lua's standard library for a dry run. plan.files patches file I/O.
local instrument = require "ration.plan.instrument"
local placeholder = require "ration.plan.placeholder"
local wrappers = require "ration.plan.wrappers"

local wrap_functions, propagate_placeholders = wrappers.wrap_functions, wrappers.propagate_placeholders
local ipairs, load, pairs, pcall, sort, tostring, type =
  ipairs, load, pairs, pcall, table.sort, tostring, type

---Wraps `inspect` (such as `type`), whose result for a placeholder says nothing about the real value, to record an
---uncertainty.
---@param inspect function
---@return function
local function wrap_inspection(inspect)
  return function(...)
    local first, second = ...
    if
      (placeholder.is_placeholder(first) or placeholder.is_placeholder(second))
      and wrappers.is_called_by_script()
    then
      placeholder.record_use(placeholder.is_placeholder(first) and first or second, "tests")
    end
    return inspect(...)
  end
end

---Wraps pcall, xpcall or coroutine.resume. The success status is unknown if the call operated on a placeholder.
---@param call function
---@return function
local function wrap_protected_call(call)
  ---@param operations_before integer|false
  ---@param succeeded boolean
  ---@param ... any
  local function convert_results(operations_before, succeeded, ...)
    if not operations_before then
      return succeeded, ...
    elseif succeeded then
      return placeholder.operation_count == operations_before
        or placeholder.new "the status of a protected call",
        ...
    elseif ... == wrappers.EXIT_SENTINEL then
      error(wrappers.EXIT_SENTINEL, 0)
    elseif placeholder.created_count > 0 and not wrappers.is_fatal_error((...)) then
      placeholder.record_uncertainty(
        "an error is caught, which a value that is not known yet may have caused",
        "guess"
      )
    end
    return succeeded, ...
  end
  return function(...)
    return convert_results(wrappers.is_called_by_script() and placeholder.operation_count, call(...))
  end
end

---Wraps string.find, match or gsub to return one placeholder for each value that a match would return.
---@param search function
---@param name string
---@return function
local function propagate_to_all(search, name)
  local wrapped = propagate_placeholders(search)
  ---@param pattern any
  ---@param ... any
  local function repeat_result(pattern, ...)
    if not placeholder.is_placeholder((...)) then
      return ...
    end
    local capture_count = type(pattern) == "string" and select(2, pattern:gsub("%%.", ""):gsub("%(", "")) or 0
    local result = ...
    local results = { result }
    for index = 2, name == "match" and capture_count or name == "find" and 2 + capture_count or 2 do
      results[index] = result
    end
    return table.unpack(results)
  end
  return function(...)
    return repeat_result(select(2, ...), wrapped(...))
  end
end

wrap_functions(string, propagate_to_all, "find match gsub")
for library, names in pairs {
  [string] = "byte char format gmatch len lower rep reverse sub upper pack unpack",
  [math] = false,
  [utf8] = false,
  [table] = "concat",
  [os] = "date time difftime getenv",
  [_G] = "tonumber",
} do
  wrap_functions(library, function(member)
    return propagate_placeholders(member)
  end, names or nil)
end
wrap_functions(_G, wrap_inspection, "type next rawequal rawget rawlen rawset getmetatable setmetatable")
wrap_functions(_G, wrap_protected_call, "pcall xpcall")
wrap_functions(coroutine, wrap_protected_call, "resume")

local date, time, clock, random, randomseed = os.date, os.time, os.clock, math.random, math.randomseed
local assert, modf = assert, math.modf
local is_seeded = false

---@diagnostic disable: duplicate-set-field
-- luacheck: push ignore 121 122
function _G.print() end

function _G.tostring(...)
  return placeholder.is_placeholder((...)) and ... or tostring(...)
end

function _G.assert(...)
  placeholder.operation_count = placeholder.operation_count + (placeholder.is_placeholder((...)) and 1 or 0)
  return assert(...)
end

function _G.load(chunk, name, ...)
  if placeholder.is_placeholder(chunk) then
    return placeholder.record_use(chunk, "loads")
  end
  local loaded, error_value = load(chunk, name, ...)
  if loaded and (type(chunk) ~= "string" or chunk:find "^\27") then
    placeholder.record_uncertainty("loads code whose tests the plan cannot see", "variation")
    return loaded
  end
  return loaded and load(instrument(chunk), name or chunk, ...), error_value
end

function _G.ipairs(list)
  return ipairs(placeholder.is_placeholder(placeholder.record_use(list, "loops over")) and {} or list)
end

-- The order of `pairs` differs between runs, which affects a loop that makes calls and exits early.
function _G.pairs(container)
  local step, state, first_key = pairs(container)
  if not wrappers.is_called_by_script() then
    return step, state, first_key
  end
  local created_before, key, value = placeholder.created_count, nil, nil
  local function close(_, error_value)
    if
      error_value == nil
      and key ~= nil
      and math.type(key) ~= "integer"
      and placeholder.created_count > created_before
    then
      placeholder.record_uncertainty(
        "leaves a loop over `pairs`, whose order differs from run to run",
        "order"
      )
    end
  end
  return function(_, previous_key)
    key, value = step(state, previous_key)
    return key, value
  end,
    state,
    first_key,
    setmetatable({}, { __close = close })
end

-- If the order depends on a placeholder, keeps the length of `list` and replaces every item with the placeholder.
function table.sort(list, comparator)
  local unknown = placeholder.find_nested(list)
  if not unknown or unknown == list then
    return sort(list, comparator)
  end
  local operations_before = placeholder.operation_count
  placeholder.is_muted = true
  local is_sorted = pcall(sort, list, comparator) and placeholder.operation_count == operations_before
  placeholder.is_muted = false
  for index = 1, is_sorted and 0 or #list do
    list[index] = unknown
  end
end

function math.modf(number)
  local integer_part, fraction = modf(number)
  return integer_part, fraction or integer_part
end

function math.randomseed(...)
  is_seeded = select("#", ...) > 0 and not placeholder.find_nested { ... }
  return randomseed(...)
end

function math.random(...)
  if not is_seeded then
    placeholder.record_uncertainty("draws a random number, which differs from run to run", "variation")
  end
  return random(...)
end

local CLOCK_READ_REASON = "reads the clock, which differs from run to run"

function os.time(fields)
  if fields == nil then
    placeholder.record_uncertainty(CLOCK_READ_REASON, "variation")
  end
  return time(fields)
end

-- A dry run assumes that the real run starts today, so only the time of day is uncertain.
function os.date(format, seconds)
  if
    seconds == nil and (type(format) ~= "string" or format:find "%*t" or format:find "%%[EO]?[cHIMprRSTX]")
  then
    placeholder.record_uncertainty(CLOCK_READ_REASON, "variation")
  end
  return date(format, seconds)
end

function os.clock()
  placeholder.record_uncertainty(CLOCK_READ_REASON, "variation")
  return clock()
end

function os.exit()
  error(wrappers.EXIT_SENTINEL, 0)
end
-- luacheck: pop
