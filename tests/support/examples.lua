-- Turns the Lua examples in Markdown into a program that checks each `expression --> value` line.
local examples = {}

local NAMES = [[local ration = require "ration"
local json, date, rows, stats = ration.json, ration.date, ration.rows, ration.stats
local checked = 0
local function check(line, actual, expected)
  checked = checked + 1
  require("support.values").assert_near(expected, actual, line)
end
]]

-- The program returns how many lines it checked. `preamble` is more source to put before the examples.
function examples.program(markdown, preamble)
  local parts = { NAMES, preamble or "" }
  for block in markdown:gmatch "```lua\n(.-)```" do
    for line in block:gmatch "[^\n]+" do
      local expression, value = line:match "^(.-) %-%-> (.*)$"
      parts[#parts + 1] = expression and ("check(%q, (%s), %s)"):format(line, expression, value) or line
    end
  end
  return table.concat(parts, "\n") .. "\nreturn checked"
end

return examples
