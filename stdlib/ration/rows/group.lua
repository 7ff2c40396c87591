-- The functions of ration.rows that group, concatenate and summarize rows.
local Frame = require "ration.rows.frame"
local create_aggregator = require "ration.rows.aggregate"
local checks = require "ration.checks"
local core = require "ration.core"
local keys = require "ration.rows.keys"
local native = require "ration.rows.core"
local specs = require "ration.rows.specs"
local stats = require "ration.stats"

---@class ration.rows
local rows = {}

---One row for each key, in order of appearance, with the aggregates of its rows. Rows whose key is missing form a
---group too. `{ volume = "sum" }` is short for `{ volume = { "volume", "sum" } }`.
---
---```lua
---local trades = { { ticker = "KO", size = 5 }, { ticker = "KO", size = 7 } }
---rows.group(trades, "ticker", { n = "count", total = { "size", "sum" } }) --> { { ticker = "KO", n = 2, total = 12 } }
---```
---@param list table[]
---@param by ration.rows.Names With `{}`, all rows are one group.
---@param aggregates table<string, ration.rows.Aggregate>|table<string, ration.rows.Aggregate>[] In order, if a list.
---@return table[]
function rows.group(list, by, aggregates)
  local frame = Frame.open_lazy(list)
  if type(aggregates) ~= "table" then
    checks.refuse 'rows.group needs aggregates, such as { total = { "size", "sum" } }; rows.split gives the groups'
  end
  local names = specs.read_names(frame, by)
  local groups = keys.group_by_id(keys.assign_row_ids(frame, names))
  local lists = keys.get_group_keys(frame, names, groups)
  local result_names, sources = specs.read(aggregates)
  for index, name in ipairs(result_names) do
    local aggregate, values = create_aggregator(frame, name, sources[index]), core.new_array(#groups)
    for id, group in ipairs(groups) do
      values[id] = aggregate(group)
    end
    names[#names + 1], lists[#lists + 1] = name, values
  end
  return frame:build_rows(names, lists, #groups)
end

---How often each key occurs, in the column `count`, most frequent first.
---
---```lua
---local filings = { { f = "4" }, { f = "8-K" }, { f = "8-K" } }
---rows.count(filings, "f") --> { { f = "8-K", count = 2 }, { f = "4", count = 1 } }
---```
---@param list table[]
---@param by ration.rows.Names
---@param ... string|table More of them.
---@return table[]
function rows.count(list, by, ...)
  local counted = Frame.open(rows.group(list, specs.pack_arguments(by, ...), { "count" }))
  return counted:select_rows(native.order({ counted:get_values "count" }, counted.count, { true }))
end

---A list of rows for each key, in order of appearance.
---@param list table[]
---@param by ration.rows.Names
---@param ... string|table More of them.
---@return table[][]
function rows.split(list, by, ...)
  local frame, parts = Frame.open(list), core.new_array(0)
  local names = specs.read_names(frame, specs.pack_arguments(by, ...))
  for id, group in ipairs(keys.group_by_id(keys.assign_row_ids(frame, names))) do
    parts[id] = frame:select_rows(group)
  end
  return parts
end

---The rows of several lists as one, with the columns of all. A `json.null`, which `ration.map` leaves for a failure,
---adds none.
---
---```lua
---rows.concat { { { a = 1 } }, { { a = 2, b = 3 } } } --> { { a = 1 }, { a = 2, b = 3 } }
---```
---@param lists table[][]
---@param ... nil A second list here is an error, rather than lost.
---@return table[]
function rows.concat(lists, ...)
  if ... ~= nil then
    checks.refuse "rows.concat takes one list of lists: write rows.concat { first, second }"
  end
  local all_rows, names, seen = core.new_array(0), {}, {}
  for index = 1, checks.length(lists, "the lists of rows") do
    if lists[index] ~= nil and lists[index] ~= core.null then
      local frame = Frame.open(lists[index], "list " .. index)
      table.move(frame.rows, 1, frame.count, #all_rows + 1, all_rows)
      for _, name in ipairs(frame.names) do
        names[#names + 1], seen[name] = not seen[name] and name or nil, true
      end
    end
  end
  return Frame.declare_columns(all_rows, names)
end

---Runs a function on the rows of each key, and joins the lists that it returns, group after group.
---
---```lua
---local prices = { { t = "KO", p = 60 }, { t = "GE", p = 9 }, { t = "KO", p = 61 } }
---local function latest(group) return rows.tail(group, 1) end
---rows.apply(prices, "t", latest) --> { { t = "KO", p = 61 }, { t = "GE", p = 9 } }
---```
---@param list table[]
---@param by ration.rows.Names
---@param transform fun(group: table[]): table[]
---@return table[]
function rows.apply(list, by, transform)
  specs.check_function(transform, "rows.apply")
  local parts = rows.split(list, by)
  for id, part in ipairs(parts) do
    parts[id] = transform(part)
    if type(parts[id]) ~= "table" or (parts[id][1] == nil and next(parts[id])) then
      checks.refuse "the function given to rows.apply must return a list of rows, such as { row } or {}"
    end
  end
  return parts[1] and rows.concat(parts) or Frame.open(list):copy_rows()
end

local SUMMARY_COLUMNS = { "column", "count", "missing", "distinct", "mean", "stdev", "min", "median", "max" }

---@param frame ration.rows.Frame
---@param name string
---@return table
local function summarize_column(frame, name)
  local values, kind = frame:get_values(name), nil
  for _, example in ipairs((native.examples(values, frame.count))) do
    kind = (kind == nil or kind == type(example)) and type(example) or "mixed"
  end
  local present = native.gather(values, nil, frame.count, true)
  local summary = { column = name, count = #present, missing = frame.count - #present }
  summary.distinct = select(2, keys.assign_ids({ present }, #present))
  if kind == "number" or (kind == "string" and not frame:find_unordered_date(values)) then
    local sort_keys, text_index = frame:compute_sort_keys(values, ("`%s`"):format(name))
    if not text_index then
      summary.min = values[native.extreme(sort_keys, frame.count, false)]
      summary.max = values[native.extreme(sort_keys, frame.count, true)]
    end
  end
  if kind == "number" then
    summary.mean, summary.stdev, summary.median =
      stats.mean(present), stats.stdev(present), stats.median(present)
  end
  return summary
end

---A row for each column: its `count` of values, how many are `missing` and `distinct`, its `min` and `max` if it has an
---order, and for numbers the `mean`, `stdev` and `median`.
---@param list table[]
---@return table[]
function rows.describe(list)
  local frame, summaries = Frame.open(list), core.new_array(0)
  for index, name in ipairs(frame.names) do
    summaries[index] = summarize_column(frame, name)
  end
  return Frame.declare_columns(summaries, SUMMARY_COLUMNS)
end

return rows
