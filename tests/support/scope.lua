-- Nested lifetimes: whatever a test or a block opens is closed, newest first, when it ends.
local scope = {}

local stack = { {} }

-- `element` is busted's record of the test or block.
function scope.enter(element)
  table.insert(stack, { element = element })
end

function scope.element()
  return stack[#stack].element
end

function scope.defer(close)
  table.insert(stack[#stack], close)
end

-- Returns the first error that closing raised, if any.
function scope.leave()
  local closers, first_error = stack[#stack], nil
  while #closers > 0 do
    local ok, problem = pcall(table.remove(closers))
    first_error = first_error or not ok and problem or nil
  end
  table.remove(stack)
  return first_error
end

return scope
