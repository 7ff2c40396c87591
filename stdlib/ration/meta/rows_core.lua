---@meta ration.rows.core

---The native loops of ration.rows; internal. A list may contain nils, so its length is passed as `count`.
---@class ration.rows.core
local native = {}

---@param list any[]
---@param count integer
---@return integer? index Of the first item that is not a table.
function native.first_stray(list, count) end

---@param rows table[]
---@param count integer
---@param name string|integer
---@param is_raw? boolean Keeps `json.null`, NaN and "", which otherwise become nil.
---@return any[]
function native.column(rows, count, name, is_raw) end

---Returns the values at the first `count` of `indices`, as an array.
---@param values any[]
---@param indices (integer?)[]? By default 1, 2, 3 and so on.
---@param count integer
---@param drops_nils? boolean Omits nil values, so that the result is a sequence.
---@return any[]
function native.gather(values, indices, count, drops_nils) end

---@param ids integer[]
---@param distinct_count integer
---@return integer[][] groups The row indices for each id.
function native.groups(ids, distinct_count) end

---@param rows table[]
---@param count integer
---@param keys any[] One for each row.
---@return table<any, table> index
---@return integer? invalid_index The index of the first row whose key is nil or a duplicate.
function native.index(rows, count, keys) end

---Creates `built[first]` to `built[last]`. Without `base_rows`, `json.null` and NaN are left out.
---@param built table[]
---@param first integer
---@param last integer
---@param names string[]
---@param lists any[][] The values of each of those columns.
---@param base_rows? (table?)[] Rows whose cells are copied first.
---@param extra_columns? integer How many additional columns to preallocate.
function native.build(built, first, last, names, lists, base_rows, extra_columns) end

---Classifies `value`, such as "text", "a date" or "a number". Values of different kinds never compare equal.
---@param value any
---@return string
function native.kind(value) end

---The first value of each kind that is present, in order.
---@param values any[]
---@param count integer
---@return any[] examples
---@return integer[] indices
---@return boolean has_nils
function native.examples(values, count) end

---Whether every string equals `reference`, except that any digit may replace a digit.
---@param texts (string?)[]
---@param count integer
---@param reference string
---@param suffix_length integer How many trailing bytes must match exactly.
---@return boolean
function native.have_one_form(texts, count, reference, suffix_length) end

---Returns the indices of the strings that may parse as a finite number. All others do not.
---@param texts (string?)[]
---@param count integer
---@return integer[]
function native.find_number_candidates(texts, count) end

---Returns the row indices in stable sorted order, with nil last.
---@param columns any[][] With no NaN. Strings sort by bytes, and after numbers in either direction.
---@param count integer
---@param descending? boolean[] For each column.
---@return integer[]
function native.order(columns, count, descending) end

---Numbers the distinct rows from 1 in order of appearance.
---@param columns any[][] With no NaN.
---@param count integer
---@return integer[] ids
---@return integer distinct_count
function native.ids(columns, count) end

---For each left row of a join, the last right row with its id that is not later.
---@param columns (number?)[][] One column: the timestamps of the left rows and then the right.
---@param count integer The total row count of both sides.
---@param ids (integer|false)[] The key ids, in the same order.
---@param left_count integer
---@param is_forward boolean Finds the first that is not earlier.
---@param is_strict? boolean Excludes rows with an equal timestamp.
---@return (integer?)[] indices Among the right rows.
function native.neighbours(columns, count, ids, left_count, is_forward, is_strict) end

---Returns the index of the first minimum or maximum among the non-missing values.
---@param values any[] Of one type.
---@param count integer
---@param finds_maximum boolean
---@param indices? integer[] The `count` indices to examine.
---@return integer?
function native.extreme(values, count, finds_maximum, indices) end

return native
