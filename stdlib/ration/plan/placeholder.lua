-- Placeholders: the values that a dry run returns for responses that it did not fetch.
--
-- Indexing, calling and arithmetic on a placeholder return a placeholder. An operation that needs the real value to
-- select a branch records an uncertainty, since the real run may take another branch.
local host = require "ration.plan.host"

local placeholder = {}

local getmetatable, next, type = getmetatable, next, type -- the originals, saved before they are wrapped

-- Represents a placeholder inside a string. The C runtime defines the same marker.
placeholder.MARKER = "\u{FFFC}"

---@class ration.plan.Placeholder

---@type table<ration.plan.Placeholder, {source: string, id: integer, method: string?}>
local origins = setmetatable({}, { __mode = "k" })
-- Lua's error messages include `__name`, from which the runtime detects an error caused by a placeholder.
---@type table<string, any>
local metatable = { __name = placeholder.MARKER }

placeholder.created_count = 0
placeholder.guess_count = 0
-- Counts the operations on placeholders. Any of them might raise an error on the real value.
placeholder.operation_count = 0
-- While true, `record_use` increments `operation_count` but records no uncertainty.
placeholder.is_muted = false

---@param source string Describes the unknown value, such as "a reply of acme.quote".
---@return ration.plan.Placeholder
function placeholder.new(source)
  local value = setmetatable({}, metatable)
  placeholder.created_count = placeholder.created_count + 1
  placeholder.operation_count = placeholder.operation_count + 1
  origins[value] = { source = source, id = placeholder.created_count }
  return value
end

---@param value any
---@return boolean
function placeholder.is_placeholder(value)
  return origins[value] ~= nil
end

---@param container table
---@param kind string
---@param visited table<table, true>
---@return any
local function find_member(container, kind, visited)
  visited[container] = true
  for _, member in next, container do
    local member_kind = origins[member] and "placeholder" or type(member)
    local found = member_kind == kind and member
      or member_kind == "table" and not visited[member] and find_member(member, kind, visited)
    if found then
      return found
    end
  end
end

---Returns the first placeholder in `value`, searching nested tables.
---@param value any
---@return ration.plan.Placeholder?
function placeholder.find_nested(value)
  return placeholder.created_count > 0 and find_member({ value }, "placeholder", {}) or nil
end

---@param value any
---@return boolean
function placeholder.has_function(value)
  return find_member({ value }, "function", {}) ~= nil
end

---@return string
local function get_script_location()
  for level = 3, math.maxinteger do
    local frame = debug.getinfo(level, "Sl")
    if not frame or frame.source:find "^@" then
      return frame and ("%s:%d: "):format(frame.source:sub(2), frame.currentline) or ""
    end
  end
  return ""
end

---Records that the real run may make different calls, with `reason` and the script's current line.
---@param reason string
---@param kind ration.plan.DoubtKind
function placeholder.record_uncertainty(reason, kind)
  placeholder.guess_count = placeholder.guess_count + (kind == "guess" and 1 or 0)
  host.add_doubt(get_script_location() .. reason, kind)
end

---Records an uncertainty if `value` is a placeholder. Returns `value`.
---@generic T
---@param value T
---@param use string What the script does with it, such as "tests".
---@return T
function placeholder.record_use(value, use)
  if origins[value] then
    placeholder.operation_count = placeholder.operation_count + 1
    if not placeholder.is_muted then
      placeholder.record_uncertainty(
        ("%s %s that is not known yet"):format(use, origins[value].source),
        "guess"
      )
    end
  end
  return value
end

---Returns `value` as the result of a skipped call. Records an uncertainty if `arguments` contains a callback, since
---that is skipped too.
---@param value ration.plan.Placeholder
---@param arguments table
---@return ration.plan.Placeholder value
function placeholder.skip_call(value, arguments)
  placeholder.operation_count = placeholder.operation_count + 1
  return placeholder.has_function(arguments) and placeholder.record_use(value, "applies a function to")
    or value
end

---@param left any
---@param right any
local function select_placeholder(left, right)
  placeholder.operation_count = placeholder.operation_count + 1
  return origins[left] and left or right
end

for event in ("add sub mul div mod pow unm idiv band bxor shl shr bnot concat"):gmatch "%a+" do
  metatable["__" .. event] = select_placeholder
end

-- The string methods that return multiple values.
local MULTIPLE_RESULTS = { find = true, match = true, gsub = true }

function metatable.__index(value, key)
  if not MULTIPLE_RESULTS[key] then
    return select_placeholder(value)
  end
  local method = placeholder.new(origins[value].source)
  origins[method].method = key
  return method
end

function metatable.__call(value, ...)
  -- Called as a `for` iterator (from `text:gmatch`, say), it returns nothing, or the loop would never terminate.
  if debug.getinfo(1, "n").name == "for iterator" then
    placeholder.record_use(value, "loops over")
  elseif origins[value].method then
    return string[origins[value].method](...)
  else
    return placeholder.skip_call(value, { ... })
  end
end

-- If `right` is the probe of plan.instrument, delegates to its `__bor` so that it records `left`.
function metatable.__bor(left, right)
  local probe = not origins[right] and getmetatable(right)
  return probe and probe.__bor and probe.__bor(left, right) or select_placeholder(left, right)
end

function metatable.__lt(left, right)
  placeholder.record_use(select_placeholder(left, right), "compares")
  return false
end
metatable.__le = metatable.__lt

function metatable.__len(value)
  placeholder.record_use(value, "counts the items of")
  return 0
end

function metatable.__pairs(value)
  placeholder.record_use(value, "loops over")
  return next, {}
end

---Returns the string that represents `value` in call arguments and error messages.
---@param value ration.plan.Placeholder
---@return string
function placeholder.format(value)
  return placeholder.MARKER .. origins[value].id
end
metatable.__tostring = placeholder.format

function metatable.__newindex() end
function metatable.__close() end

return placeholder
