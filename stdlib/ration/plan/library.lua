-- Patches Ration's library for a dry run. plan.calls and plan.files patch calls and file I/O.
local core = require "ration.core"
local placeholder = require "ration.plan.placeholder"
local wrappers = require "ration.plan.wrappers"

local wrap_functions = wrappers.wrap_functions

for _, module in ipairs { "csv", "date", "file", "json", "jsonl", "stats", "yaml" } do
  wrap_functions(require("ration." .. module), function(member, name)
    return wrappers.propagate_placeholders(member, name == "array")
  end)
end

-- The functions of ration.rows that copy rows without inspecting their values.
local ROW_COPYING_FUNCTIONS = {
  map = true,
  head = true,
  tail = true,
  select = true,
  drop = true,
  rename = true,
  derive = true,
  concat = true,
}

wrap_functions(require "ration.rows", function(member, name)
  return wrappers.propagate_placeholders(member, ROW_COPYING_FUNCTIONS[name])
end)

wrap_functions(require "ration.date", function(now)
  return function()
    if wrappers.is_called_by_script() then
      placeholder.record_uncertainty("reads the clock, which differs from run to run", "variation")
    end
    return now()
  end
end, "now")

-- `ration` has its own references to the functions of `core`.
local ration = require "ration"

wrap_functions(ration, function()
  return function() end
end, "log")
core.log = ration.log

wrap_functions(ration, function(member, name)
  return core.keep_caller(function(first, ...)
    local unknown = placeholder.record_use(
      placeholder.find_nested { first, name == "define" and ... },
      ("gives ration.%s"):format(name)
    )
    if unknown and name == "with_timeout" then
      return (...)(select(2, ...))
    elseif unknown then
      return unknown
    end
    return member(first, ...)
  end)
end, "api define tools quota sleep with_timeout")

-- The list of failures is unknown if `transform` operated on a placeholder.
local map = require "ration.map"
ration.map = core.keep_caller(function(items, transform, options)
  local operations_before = placeholder.operation_count
  local results, failures = map(items, transform, options)
  if not failures then
    return results
  elseif failures[1] and placeholder.created_count > 0 then
    placeholder.record_uncertainty(
      "an error is caught, which a value that is not known yet may have caused",
      "guess"
    )
  end
  return results,
    placeholder.operation_count == operations_before and failures or placeholder.new "a list of failures"
end)
package.loaded["ration.map"] = ration.map
