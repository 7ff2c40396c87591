-- Assigns integer ids to row keys, and groups rows by id.
local checks = require "ration.checks"
local core = require "ration.core"
local json = require "ration.json"
local native = require "ration.rows.core"

local keys = {}

---Replaces each table with the first that has the same JSON encoding, so that tables compare by content.
---@param values any[]
---@param count integer
---@return any[]
local function intern_tables(values, count)
  for _, example in ipairs((native.examples(values, count))) do
    if type(example) == "table" then
      local first_by_key, interned = {}, {}
      for i = 1, count do
        local value = values[i]
        if type(value) == "table" then
          local encoded = json.encode(value)
          value = first_by_key[encoded] or value
          first_by_key[encoded] = value
        end
        interned[i] = value
      end
      return interned
    end
  end
  return values
end

---Numbers the distinct keys from 1 in order of appearance. A missing value is a valid key value.
---@param lists any[][] The values of each column of the key.
---@param count integer
---@return integer[] ids One for each row.
---@return integer distinct_count
function keys.assign_ids(lists, count)
  local columns = {}
  for index, values in ipairs(lists) do
    columns[index] = intern_tables(values, count)
  end
  return native.ids(columns, count)
end

---Like `keys.assign_ids`, for the columns `names` of `frame`.
---@param frame ration.rows.Frame
---@param names string[]
---@return integer[] ids
---@return integer distinct_count
function keys.assign_row_ids(frame, names)
  local lists = {}
  for index, name in ipairs(names) do
    lists[index] = frame:get_values(name)
  end
  return keys.assign_ids(lists, frame.count)
end

---@param ids integer[]
---@param distinct_count integer
---@return integer[][] groups The row indices for each id.
function keys.group_by_id(ids, distinct_count)
  return core.uncollected(distinct_count, native.groups, ids, distinct_count)
end

---Returns a list for each key column in `names`, with one value for each group.
---@param frame ration.rows.Frame
---@param names string[]
---@param groups integer[][]
---@return any[][]
function keys.get_group_keys(frame, names, groups)
  local first_by_key, lists = native.gather(frame.rows, native.column(groups, #groups, 1), #groups), {}
  for index, name in ipairs(names) do
    lists[index] = native.column(first_by_key, #groups, name, true)
  end
  return lists
end

---Formats a row's key for an error message, such as: ticker = "AAPL", year = 2026.
---@param row table
---@param names string[]
---@return string
function keys.format_key(row, names)
  local parts = {}
  for index, name in ipairs(names) do
    parts[index] = ("%s = %s"):format(name, checks.show(row[name]))
  end
  return table.concat(parts, ", ")
end

return keys
