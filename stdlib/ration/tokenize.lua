-- Splits Lua source into tokens, skipping comments and whitespace. The source may be incomplete or invalid.
local KEYWORDS = require("ration.spelling").KEYWORDS

---@class ration.Token
---@field kind string "name", "number", "string", "open" (an unterminated string), or the keyword or symbol itself.
---@field text string
---@field from integer
---@field to integer

---@param text string
---@param position integer
---@return integer? to The end of the long bracket that opens at `position`, or of the text.
---@return boolean? is_closed
local function scan_long_bracket(text, position)
  local level = text:match("^%[(=*)%[", position)
  if level then
    local _, to = text:find("]" .. level .. "]", position, true)
    return to or #text, to ~= nil
  end
end

---@param text string
---@param position integer
---@return string kind
---@return integer to
local function scan_quoted_string(text, position)
  local delimiters = "[\\" .. text:sub(position, position) .. "]"
  local to = text:find(delimiters, position + 1)
  while to and text:sub(to, to) == "\\" do
    to = text:find(delimiters, to + 2)
  end
  return to and "string" or "open", to or #text
end

---@param text string
---@param position integer
---@return string? kind Nil for a comment.
---@return integer to
local function scan_token(text, position)
  local word = text:match("^[%a_][%w_]*", position)
  if word then
    return KEYWORDS[word] and word or "name", position + #word - 1
  elseif text:find("^%.?%d", position) then
    return "number", (text:match("^[%d.]+[eE][+-]%d+()", position) or text:match("^[%w.]+()", position)) - 1
  elseif text:find("^['\"]", position) then
    return scan_quoted_string(text, position)
  elseif text:find("^%-%-", position) then
    return nil, scan_long_bracket(text, position + 2) or text:match("^[^\n]*()", position) - 1
  end
  local to, is_closed = scan_long_bracket(text, position)
  if to then
    return is_closed and "string" or "open", to
  end
  local symbol = text:match("^%.%.?%.?", position)
    or text:match("^::", position)
    or text:match("^[=~<>]=", position)
    or text:sub(position, position)
  return symbol, position + #symbol - 1
end

---@param text string
---@return ration.Token[]
local function tokenize(text)
  local tokens, position = {}, text:find "%S"
  while position do
    local kind, to = scan_token(text, position)
    tokens[#tokens + 1] = kind and { kind = kind, text = text:sub(position, to), from = position, to = to }
    position = text:find("%S", to + 1)
  end
  return tokens
end

return tokenize
