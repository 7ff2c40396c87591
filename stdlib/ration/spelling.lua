-- Formats Lua identifiers and string literals, for the REPL and the editor stubs.
local inspect = require "ration.inspect"

local spelling = {}

local KEYWORDS =
  [[and break do else elseif end false for function goto if in local nil not or repeat return then
true until while]]

---@type table<string, true>
spelling.KEYWORDS = {}
for word in KEYWORDS:gmatch "%a+" do
  spelling.KEYWORDS[word] = true
end

---@param value any
---@return boolean
function spelling.is_name(value)
  return type(value) == "string" and value:find "^[%a_][%w_]*$" ~= nil and not spelling.KEYWORDS[value]
end

---Returns a string literal for `text` that is safe to print on a terminal.
---@param text string
---@param width? integer The maximum width; a longer literal is truncated.
---@return string
function spelling.quote(text, width)
  local escaped = inspect.fit((text:gsub('["\\]', "\\%0")), width and width - 2)
  return '"' .. escaped .. '"'
end

---Formats `key` for a table constructor: `name` or `["a b"]`.
---@param key string
---@return string
function spelling.key(key)
  return spelling.is_name(key) and key or "[" .. spelling.quote(key) .. "]"
end

---Formats `key` as an index expression: `.name` or `["a b"]`.
---@param key string
---@return string
function spelling.index(key)
  return (spelling.is_name(key) and "." or "") .. spelling.key(key)
end

return spelling
