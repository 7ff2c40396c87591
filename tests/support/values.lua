-- Assertions for specs that run inside the binary.
local assert = require "luassert"
local json = require "ration.json"

local values = {}

local function is_near(expected, actual)
  if type(expected) == "number" and type(actual) == "number" then
    return expected == actual or math.abs(expected - actual) <= 1e-9 * math.abs(expected) + 1e-14
  elseif type(expected) ~= "table" or type(actual) ~= "table" then
    return expected == actual
  end
  for key in pairs(actual) do
    if expected[key] == nil then
      return false
    end
  end
  for key, value in pairs(expected) do
    if not is_near(value, actual[key]) then
      return false
    end
  end
  return true
end

-- Like assert.same, but numbers need agree only to nine digits.
function values.assert_near(expected, actual, label)
  if not is_near(expected, actual) then
    error(("%s\nexpected %s\n     got %s"):format(label or "", json.encode(expected), json.encode(actual)), 2)
  end
end

-- Asserts that the call raises invalid_input with these words in its message.
function values.assert_refused(words, call, ...)
  local ok, raised = pcall(call, ...)
  assert(not ok, "expected an error with: " .. words)
  assert.equal("invalid_input", raised.code, tostring(raised))
  assert.matches(words, raised.message, 1, true)
end

return values
