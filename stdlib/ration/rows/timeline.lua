-- Converts the column of an as-of join to numeric timestamps.
local checks = require "ration.checks"
local native = require "ration.rows.core"

local UTC = { zone = "UTC" }

---@param value any
---@return string? kind
---@return number? timestamp Days for a date, and seconds for a time.
local function parse_timestamp(value)
  local kind = native.kind(value)
  if kind == "a number" then
    return kind, value
  elseif kind == "a date" then
    return kind, require("ration.date").days_between("1970-01-01", value)
  elseif kind == "a time" then
    return value:find("[%a+-]", 12) and kind or "a time without a zone",
      require("ration.date").to_unix(value, UTC)
  elseif kind == "text" and value:find "^%d%d?:%d%d[:.%d]*$" then
    return "a time of day", require("ration.date").to_unix("1970-01-01 " .. value, UTC)
  end
end

---Creates a reader for both sides of one join. It raises unless all values are of the same kind.
---@return fun(frame: ration.rows.Frame, name: string): any[]
local function create_timestamp_reader()
  local timestamp_cache, first, first_kind = {}, nil, nil
  return function(frame, name)
    local values = frame:get_values(name)
    local examples, indices = native.examples(values, frame.count)
    -- Numbers need no conversion, so only the first is checked.
    local are_numbers = #examples == 1 and type(examples[1]) == "number"
    for i = 1, are_numbers and indices[1] or frame.count do
      local value = values[i]
      if value ~= nil and not timestamp_cache[value] then
        local kind, timestamp = parse_timestamp(value)
        if not kind then
          local message =
            "`%s` is %s in row %d of %s; an as-of join needs numbers, or what date.parse or date.time give"
          checks.refuse(message, name, checks.show(value), i, frame.description)
        elseif first and kind ~= first_kind then
          local message =
            "`%s` is %s in row %d of %s, which is %s, but %s is %s; convert one to the other's kind"
          checks.refuse(
            message,
            name,
            checks.show(value),
            i,
            frame.description,
            kind,
            checks.show(first),
            first_kind
          )
        end
        first, first_kind = first or value, kind
        if kind ~= "a number" then
          timestamp_cache[value] = timestamp
        end
      end
      values[i] = timestamp_cache[value] or value
    end
    return values
  end
end

return create_timestamp_reader
