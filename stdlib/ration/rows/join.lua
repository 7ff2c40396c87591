-- The joins of ration.rows: inner, left, full, anti and as-of.
local Frame = require "ration.rows.frame"
local checks = require "ration.checks"
local core = require "ration.core"
local compute_time_keys = require "ration.rows.instants"
local keys = require "ration.rows.keys"
local native = require "ration.rows.core"
local create_timestamp_reader = require "ration.rows.timeline"
local specs = require "ration.rows.specs"

local refuse, show = checks.refuse, checks.show

---@class ration.rows
local rows = {}

---The columns that must be equal: names that both sides have, or `{ left_name = "right_name" }`. A missing value
---matches nothing. Keys that cannot be equal, such as 320193 and "320193" or a date and a time, are an error.
---@alias ration.rows.On string|string[]|table<string, string>

---@class ration.rows.JoinOptions
---@field suffix? string Ends the name of a right column that the left has too. "_right" by default.
---@field many? boolean Allows a key that repeats on both sides, which gives a row for every pair.

---@class ration.rows.AsofOptions
---@field by? ration.rows.On Columns that must be equal too, such as "ticker".
---@field direction? "backward"|"forward"|"nearest" Backward by default. Of two as near, the earlier wins.
---@field within? number The greatest distance: days for dates, seconds for times.
---@field strict? boolean Takes no row of the same timestamp.
---@field suffix? string "_right" by default.

local EMPTY = {}

---@class ration.rows.JoinKeys
---@field left ration.rows.Frame
---@field right ration.rows.Frame
---@field left_key string[]
---@field right_key string[]
---@field ids (integer|false)[] For the left rows and then the right. False where part of the key is missing.
---@field distinct_count integer The greatest id.

---@param name string
---@param lefts any[] An example of each kind of value.
---@param rights any[]
local function check_kinds(name, lefts, rights)
  for _, left in ipairs(lefts) do
    for _, right in ipairs(rights) do
      if native.kind(left) ~= native.kind(right) then
        local message =
          "cannot join on `%s`: the left has %s, which is %s, and the right %s, which is %s; convert one"
        refuse(message, name, show(left), native.kind(left), show(right), native.kind(right))
      end
    end
  end
end

---@param lefts any[]
---@param left_count integer
---@param rights any[]
---@param right_count integer
---@return any[]
local function concat_lists(lefts, left_count, rights, right_count)
  return table.move(
    rights,
    1,
    right_count,
    left_count + 1,
    native.gather(lefts, nil, left_count + right_count)
  )
end

---@param left_rows table[]
---@param right_rows table[]
---@param on any
---@return ration.rows.JoinKeys
local function compute_join_keys(left_rows, right_rows, on)
  local left, right = Frame.open(left_rows, "the left rows"), Frame.open(right_rows, "the right rows")
  local left_key, right_key = specs.read(on)
  local lists, lists_with_nils, count = {}, {}, left.count + right.count
  for index, name in ipairs(left_key) do
    local lefts, rights = left:get_values(name), right:get_values(right_key[index])
    local examples, _, left_has_nils = native.examples(lefts, left.count)
    local right_examples, _, right_has_nils = native.examples(rights, right.count)
    check_kinds(name, examples, right_examples)
    local values = concat_lists(lefts, left.count, rights, right.count)
    local are_times = #examples == 1 and native.kind(examples[1]) == "a time"
    lists[index] = are_times and compute_time_keys(values, count, ("`%s`"):format(name)) or values
    lists_with_nils[#lists_with_nils + 1] = (left_has_nils or right_has_nils) and values or nil
  end
  ---@type (integer|false)[], integer
  local ids, distinct_count = keys.assign_ids(lists, count)
  for _, values in ipairs(lists_with_nils) do
    for i = 1, count do
      ids[i] = values[i] ~= nil and ids[i]
    end
  end
  return {
    left = left,
    right = right,
    left_key = left_key,
    right_key = right_key,
    ids = ids,
    distinct_count = distinct_count,
  }
end

---Builds a linked list of right row indices for each key id.
---@param join_keys ration.rows.JoinKeys
---@return table<integer|false, integer> chain_heads The first right row index, by key id.
---@return table<integer, integer> chain_links The next right row index with the same id, by row index.
local function build_join_index(join_keys)
  local ids, offset = join_keys.ids, join_keys.left.count
  local chain_heads, chain_links =
    core.new_array(join_keys.distinct_count), core.new_array(join_keys.right.count)
  for row_index = join_keys.right.count, 1, -1 do
    local id = ids[offset + row_index]
    if id then
      chain_heads[id], chain_links[row_index] = row_index, chain_heads[id]
    end
  end
  return chain_heads, chain_links
end

---@param join_keys ration.rows.JoinKeys
---@param suffix any
---@return string[] source_names The columns that the right side adds.
---@return string[] result_names Their names in the result.
local function get_right_columns(join_keys, suffix)
  if suffix ~= nil and type(suffix) ~= "string" then
    refuse("`suffix` must be text, not %s", show(suffix))
  end
  local left = join_keys.left
  local source_names, result_names = specs.subtract_names(join_keys.right.names, join_keys.right_key), {}
  for index, name in ipairs(source_names) do
    result_names[index] = left.has_column[name] and name .. (suffix or "_right") or name
    if
      result_names[index] ~= name and join_keys.right.has_column[result_names[index]]
      or left.has_column[result_names[index]]
    then
      refuse("the result would have two columns named `%s`; give another `suffix`", result_names[index])
    end
  end
  return source_names, result_names
end

---For each result row, the index of its left row, and of its right row if it has one.
---@class ration.rows.Matches
---@field lefts? integer[] By default each left row, once.
---@field rights (integer?)[]
---@field count integer
---@field right_only? integer[] The indices of unmatched right rows, which are appended to the result.

---@param join_keys ration.rows.JoinKeys
---@param matches ration.rows.Matches
---@param suffix any
---@return table[]
local function build_result(join_keys, matches, suffix)
  local left, right, right_only = join_keys.left, join_keys.right, matches.right_only or EMPTY
  local source_names, result_names = get_right_columns(join_keys, suffix)
  local count, lists = matches.count + #right_only, {}
  local base_rows = native.gather(left.rows, matches.lefts, count)
  table.move(right_only, 1, #right_only, matches.count + 1, matches.rights)
  for index, name in ipairs(right_only[1] and join_keys.left_key or EMPTY) do
    for i, row_index in ipairs(right_only) do
      local key = base_rows[matches.count + i] or {}
      base_rows[matches.count + i], key[name] = key, right.rows[row_index][join_keys.right_key[index]]
    end
  end
  for index, name in ipairs(source_names) do
    lists[index] = native.gather(right:get_cells(name), matches.rights, count)
  end
  local names = specs.merge_names(specs.merge_names(left.names, join_keys.left_key), result_names)
  return right:propagate_columns(
    left:propagate_columns(Frame.assemble_rows(count, result_names, lists, base_rows), names),
    names
  )
end

---@param join_keys ration.rows.JoinKeys
---@param matched table<integer|false, true> By id.
---@return integer[] indices
local function find_unmatched_right(join_keys, matched)
  local indices, ids, offset = {}, join_keys.ids, join_keys.left.count
  for row_index = 1, join_keys.right.count do
    if not matched[ids[offset + row_index]] then
      indices[#indices + 1] = row_index
    end
  end
  return indices
end

---@param kind "inner"|"left"|"full"
---@param join_keys ration.rows.JoinKeys
---@param options? ration.rows.JoinOptions
---@return table[]
local function join_rows(kind, join_keys, options)
  options = checks.options(options, { "suffix", "many" })
  local left, ids = join_keys.left, join_keys.ids
  ---@type table<integer|false, true>
  local matched = core.new_array(join_keys.distinct_count)
  local chain_heads, chain_links = build_join_index(join_keys)
  local lefts, rights, count = core.new_array(left.count), core.new_array(left.count), 0
  for i = 1, left.count do
    local id = ids[i]
    local right_index = chain_heads[id]
    if matched[id] and chain_links[right_index] and not options.many then
      local message =
        "both sides have several rows with %s; join on more columns, or allow every pair with { many = true }"
      refuse(message, join_keys.left_key[1] and keys.format_key(left.rows[i], join_keys.left_key) or "no key")
    elseif id and right_index then
      matched[id] = true
    elseif kind ~= "inner" then
      count = count + 1
      lefts[count] = i
    end
    while right_index do
      count = count + 1
      lefts[count], rights[count], right_index = i, right_index, chain_links[right_index]
    end
  end
  local right_only = kind == "full" and find_unmatched_right(join_keys, matched) or nil
  return build_result(
    join_keys,
    { lefts = lefts, rights = rights, count = count, right_only = right_only },
    options.suffix
  )
end

---The inner join: each left row with each right row of the same key, in the order of the left.
---
---```lua
---rows.join({ { id = 1, a = 5 }, { id = 2 } }, { { id = 1, b = 6 } }, "id") --> { { id = 1, a = 5, b = 6 } }
---```
---@param left table[]
---@param right table[]
---@param on ration.rows.On
---@param options? ration.rows.JoinOptions
---@return table[]
function rows.join(left, right, on, options)
  return join_rows("inner", compute_join_keys(left, right, on), options)
end

---Like `rows.join`, but it keeps the left rows that match nothing.
---@param left table[]
---@param right table[]
---@param on ration.rows.On
---@param options? ration.rows.JoinOptions
---@return table[]
function rows.left_join(left, right, on, options)
  return join_rows("left", compute_join_keys(left, right, on), options)
end

---Like `rows.left_join`, followed by the right rows that match nothing.
---@param left table[]
---@param right table[]
---@param on ration.rows.On
---@param options? ration.rows.JoinOptions
---@return table[]
function rows.full_join(left, right, on, options)
  return join_rows("full", compute_join_keys(left, right, on), options)
end

---The left rows that match nothing on the right.
---
---```lua
---rows.anti_join({ { id = 1 }, { id = 2 } }, { { id = 1 } }, "id") --> { { id = 2 } }
---```
---@param left table[]
---@param right table[]
---@param on ration.rows.On
---@return table[]
function rows.anti_join(left, right, on)
  local join_keys = compute_join_keys(left, right, on)
  local chain_heads = build_join_index(join_keys)
  return join_keys.left:filter_rows(function(i)
    return not chain_heads[join_keys.ids[i]]
  end)
end

---@param join_keys ration.rows.JoinKeys
---@param lefts (number?)[] The timestamps of the left rows.
---@param rights (number?)[]
---@param options ration.rows.AsofOptions
---@return (integer?)[] indices The matching right row's index for each left row.
local function find_asof_matches(join_keys, lefts, rights, options)
  local direction =
    checks.choice(options.direction or "backward", "`direction`", { "backward", "forward", "nearest" })
  local within, count = options.within or math.huge, join_keys.left.count
  if not (type(within) == "number" and within >= 0) then
    refuse("`within` must be 0 or more days for dates, or seconds for times, not %s", show(within))
  end
  local timestamps = concat_lists(lefts, count, rights, join_keys.right.count)
  local function find_adjacent(is_forward)
    return native.neighbours({ timestamps }, #join_keys.ids, join_keys.ids, count, is_forward, options.strict)
  end
  local matches = find_adjacent(direction == "forward")
  if direction == "nearest" then
    local later, match_times = find_adjacent(true), native.gather(rights, matches, count)
    local later_times = native.gather(rights, later, count)
    for i = 1, count do
      if later[i] and (not matches[i] or later_times[i] - lefts[i] < lefts[i] - match_times[i]) then
        matches[i] = later[i]
      end
    end
  end
  if options.within then
    local match_times = native.gather(rights, matches, count)
    for i = 1, count do
      matches[i] = matches[i] and math.abs(match_times[i] - lefts[i]) <= within and matches[i] or nil
    end
  end
  return matches
end

---Each left row with the latest right row that is not after it; of several with one time, the last. Neither side need
---be sorted. The right's own timestamp is kept, so that you can see how old a match is.
---
---```lua
---local rates = { { date = "2027-01-01", rate = 4 }, { date = "2027-02-01", rate = 3 } }
---local loans = { { date = "2027-01-20" } }
---rows.asof_join(loans, rates, "date") --> { { date = "2027-01-20", date_right = "2027-01-01", rate = 4 } }
---```
---@param left table[]
---@param right table[]
---@param on string|table<string, string> One column of numbers, dates, times or times of day.
---@param options? ration.rows.AsofOptions
---@return table[]
function rows.asof_join(left, right, on, options)
  options = checks.options(options, { "by", "direction", "within", "strict", "suffix" })
  local left_names, right_names = specs.read(on)
  if #left_names ~= 1 then
    refuse 'an as-of join is on one column; give the others as { by = "ticker" }'
  end
  local join_keys, read_timestamps =
    compute_join_keys(left, right, options.by or EMPTY), create_timestamp_reader()
  local lefts, rights =
    read_timestamps(join_keys.left, left_names[1]), read_timestamps(join_keys.right, right_names[1])
  local matches = find_asof_matches(join_keys, lefts, rights, options)
  return build_result(join_keys, { rights = matches, count = join_keys.left.count }, options.suffix)
end

return rows
