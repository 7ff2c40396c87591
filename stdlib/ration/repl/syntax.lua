-- A partial Lua parser that finds statement boundaries. Syntax validation is left to `load`.
local tokenize = require "ration.tokenize"

local syntax = {}

---@class ration.repl.Statement
---@field code string
---@field line integer
---@field leading_comments string The comments above it.
---@field trailing_comment string The comment beside it.
---@field tokens ration.Token[]
---@field is_quiet boolean A semicolon follows.
---@field next_token_on_line? string The token that follows on its line, with no semicolon.

---@param words string
---@return table<string, true>
local function create_set(words)
  local members = {}
  for word in words:gmatch "%S+" do
    members[word] = true
  end
  return members
end

local OPENERS, CLOSERS = create_set "( [ { function if do repeat for while", create_set ") ] } end until"
local CAN_END = create_set "name number string true false nil ... ) ] } end break"
local CANNOT_CONTINUE =
  create_set "name number true false nil not # local function if for while do repeat return goto break ::"

---@param tokens ration.Token[]
---@param index integer
---@return boolean
local function starts_statement(tokens, index)
  local previous, attribute = tokens[index - 1], tokens[index - 3]
  local ends_attribute = previous.kind == ">" and attribute and attribute.kind == "<"
  local kind = tokens[index].kind
  return previous.kind == ";" and kind ~= ";"
    or (CAN_END[previous.kind] or ends_attribute) and CANNOT_CONTINUE[kind]
    or previous.kind == "end" and (kind == "(" or kind == "{" or kind == "string")
end

-- A top-level label makes the whole input one statement; a <close> variable does so for the rest of the input.
---@param tokens ration.Token[]
---@return integer[] starts The index of each statement's first token.
local function find_starts(tokens)
  local starts, open_blocks, is_block = { tokens[1] and 1 }, {}, false
  for index, token in ipairs(tokens) do
    if #open_blocks == 0 and index > 1 and not is_block and starts_statement(tokens, index) then
      starts[#starts + 1] = index
    end
    if #open_blocks == 0 and token.kind == "::" then
      return { 1 }
    end
    is_block = is_block
      or #open_blocks == 0 and token.text == "close" and index > 1 and tokens[index - 1].kind == "<"
    if
      token.kind == "do" and (open_blocks[#open_blocks] == "for" or open_blocks[#open_blocks] == "while")
    then
      open_blocks[#open_blocks] = "do"
    elseif OPENERS[token.kind] then
      open_blocks[#open_blocks + 1] = token.kind
    elseif CLOSERS[token.kind] then
      open_blocks[#open_blocks] = nil
    end
  end
  return starts
end

---The statements and expressions at the top level.
---@param text string
---@return ration.repl.Statement[]
function syntax.split_statements(text)
  local tokens, statements, consumed_to, line_counted_to, line = tokenize(text), {}, 0, 1, 1
  local starts = find_starts(tokens)
  for statement_index, first in ipairs(starts) do
    local next_start = starts[statement_index + 1]
    local statement_tokens = table.move(tokens, first, (next_start or #tokens + 1) - 1, 1, {})
    local from, to = statement_tokens[1].from, statement_tokens[#statement_tokens].to
    local is_quiet = statement_tokens[#statement_tokens].kind == ";"
    while #statement_tokens > 1 and statement_tokens[#statement_tokens].kind == ";" do
      statement_tokens[#statement_tokens] = nil
    end
    local gap = text:sub(to + 1, next_start and tokens[next_start].from - 1)
    local trailing_comment = not gap:find "^[ \t]*%-%-%[=*%[" and gap:match "^[ \t]*%-%-[^\r\n]*" or ""
    line = line + select(2, text:sub(line_counted_to, from - 1):gsub("\n", ""))
    statements[statement_index] = {
      code = text:sub(from, statement_tokens[#statement_tokens].to),
      line = line,
      leading_comments = text:sub(consumed_to + 1, from - 1):match "%S.*" or "",
      trailing_comment = trailing_comment,
      tokens = statement_tokens,
      is_quiet = is_quiet,
      next_token_on_line = next_start and not is_quiet and not gap:find "\n" and tokens[next_start].text
        or nil,
    }
    consumed_to, line_counted_to = to + #trailing_comment, from
  end
  return statements
end

---Returns the variable names that `tokens` may reference.
---@param tokens ration.Token[]
---@return table<string, true>
function syntax.find_referenced_names(tokens)
  local names = {}
  for index, token in ipairs(tokens) do
    local previous = index > 1 and tokens[index - 1].kind
    if token.kind == "name" and previous ~= "." and previous ~= ":" then
      names[token.text] = true
    end
  end
  return names
end

---The locals that a statement declares, each with its attribute if it has one.
---@param tokens ration.Token[]
---@return { name: string, attribute?: string }[]
function syntax.find_declarations(tokens)
  if tokens[1].kind ~= "local" then
    return {}
  elseif tokens[2].kind == "function" then
    return { { name = tokens[3].text } }
  end
  local declared, index = {}, 0
  repeat
    index = index + 2
    local has_attribute = tokens[index + 1] and tokens[index + 1].kind == "<"
    declared[#declared + 1] =
      { name = tokens[index].text, attribute = has_attribute and tokens[index + 2].text or nil }
    index = index + (has_attribute and 3 or 0)
  until not tokens[index + 1] or tokens[index + 1].kind ~= ","
  return declared
end

return syntax
