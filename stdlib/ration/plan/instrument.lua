-- Instruments a script's source so that a dry run detects each branch that depends on a placeholder.
--
-- Lua has no metamethod for truthiness, for `==` between different types, or for use as a table key. Those operands
-- are passed through a probe object, using operators whose precedence needs no parentheses and hence no parser: `|`
-- binds just tighter than a comparison, and `^` tighter than `not`.
--
--     if not a or b == c then      becomes      if not _PROBE^ a |_PROBE or b |_PROBE == _PROBE| c |_PROBE then
--
-- A `while` or `repeat` loop exits after an iteration that recorded a guess, since it may be polling for a response.
local placeholder = require "ration.plan.placeholder"
local tokenize = require "ration.tokenize"

---@type table<thread, table<integer, integer>> `placeholder.guess_count` at entry, by coroutine and loop id.
local entry_guess_counts = setmetatable({}, { __mode = "k" })

local rawequal = rawequal -- the original, saved before plan.standard wraps it

local probe = {}

---@param loop_id integer
function probe.enter_loop(loop_id)
  local thread = coroutine.running()
  entry_guess_counts[thread] = entry_guess_counts[thread] or {}
  entry_guess_counts[thread][loop_id] = placeholder.guess_count
end

---@param loop_id integer
---@return boolean
function probe.has_new_guess(loop_id)
  return entry_guess_counts[coroutine.running()][loop_id] ~= placeholder.guess_count
end

---@param left any
---@param right any
local function record_operand(left, right)
  if rawequal(left, probe) then
    return placeholder.record_use(right, "tests")
  end
  return placeholder.record_use(left, "tests")
end

-- Chunks access the probe through the string metatable, which works with any _ENV.
rawset(string, "_PROBE", setmetatable(probe, { __bor = record_operand, __pow = record_operand }))
local PREAMBLE = 'local _PROBE = ("")._PROBE; '

---@type table<string, string>
local REPLACEMENTS = {
  ["not"] = "not _PROBE^",
  ["until"] = "until _PROBE|",
  ["and"] = "|_PROBE and",
  ["or"] = "|_PROBE or",
  ["then"] = "|_PROBE then",
  ["]"] = "|_PROBE]",
  ["=="] = "|_PROBE == _PROBE|",
  ["~="] = "|_PROBE ~= _PROBE|",
}

local DEPTH_CHANGES = { ["("] = 1, ["{"] = 1, ["["] = 1, [")"] = -1, ["}"] = -1, ["]"] = -1 }
local ENDS_CONDITION = { ["="] = true, ["local"] = true, ["return"] = true }

local loop_count = 0

---@param source string
---@return string
return function(source)
  local parts, open_loops, position = { PREAMBLE }, {}, 1
  -- No token marks the end of an `until` condition, so there the right operands are probed too.
  local depth, until_depth = 0, nil
  for _, token_info in ipairs(tokenize(source)) do
    local token = token_info.text
    local replacement = REPLACEMENTS[token] or token
    depth = depth + (DEPTH_CHANGES[token] or 0)
    if token == "while" or token == "repeat" then
      loop_count = loop_count + 1
      local exit_check = (" if _PROBE.has_new_guess(%d) then break end "):format(loop_count)
      replacement = ("_PROBE.enter_loop(%d) %s%s"):format(
        loop_count,
        token,
        token == "repeat" and exit_check or ""
      )
      open_loops[#open_loops + 1] = token == "while" and exit_check or nil
    elseif token == "for" then
      open_loops[#open_loops + 1] = ""
    elseif token == "do" and open_loops[1] then
      local exit_check = table.remove(open_loops)
      replacement = exit_check == "" and token or "|_PROBE do" .. exit_check
    elseif token == "until" then
      until_depth = depth
    elseif ENDS_CONDITION[token] and until_depth and depth <= until_depth then
      until_depth = nil
    elseif (token == "and" or token == "or") and until_depth then
      replacement = replacement .. " _PROBE|"
    end
    table.insert(parts, source:sub(position, token_info.from - 1) .. replacement)
    position = token_info.to + 1
  end
  return table.concat(parts)
end
