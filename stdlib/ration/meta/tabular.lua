---@meta ration.tabular

---The native parsers and encoders of ration.csv and ration.jsonl; internal.
---@class ration.tabular
local tabular = {}

---An input stream over a file or a string. It can be a `<close>` variable.
---@class ration.Source
local Source = {}

---Returns the next 64 KB, or all remaining input, without consuming it.
---@return string
function Source:peek() end

---@return string? text Without its line end; nil at the end.
---@return integer line
function Source:line() end

---The JSON value on the next line that is not blank.
---@param keeps_nulls? boolean
---@return any value Nil at the end, and for a line that is not JSON.
---@return string text Of such a line.
---@return integer line
---@return string? parse_error
function Source:value(keeps_nulls) end

---Sets the separator for `record` and `rows`.
---@param separator string
function Source:split_at(separator) end

---@return string[]? cells Nil at the end.
---@return integer line
function Source:record() end

---Adds up to `max_rows` rows to `rows`. `kinds` has a letter for each column: s, n, i, d or t for text, numbers,
---integers, dates and times, whose plain forms need no `convert`; f for one that always does; "-" for one to leave out;
---and a space for one that must be empty.
---@param rows table[]
---@param max_rows integer
---@param keys table<integer, string|integer>
---@param kinds string
---@param convert fun(text: string, column: integer, line: integer, row: table): any
---@param metatable table?
---@param detects_totals boolean
---@return "end"|"stray"|"totals"|nil stop Why it stopped early, and at which record.
---@return string[] cells
---@return integer line
function Source:rows(rows, max_rows, keys, kinds, convert, metatable, detects_totals) end

---Sets the decimal mark of the numbers that `rows` parses without calling `convert`.
---@param mark string
function Source:set_decimal(mark) end

function Source:close() end

---@param path string
---@param encoding? string
---@param is_for_append? boolean Whether only the header matters, for the file that an append goes to.
---@return ration.Source
function tabular.open(path, encoding, is_for_append) end

---@param text string
---@return ration.Source
function tabular.open_text(text) end

---Encodes `rows[first]` to `rows[last]`.
---@param rows table[]
---@param first integer
---@param last integer
---@param written_count integer How many rows came before, for errors.
---@param keys (string|integer)[]
---@param separator string
---@param decimal string
---@return string text
---@return integer non_finite_count How many numbers had to be left out.
function tabular.encode_csv(rows, first, last, written_count, keys, separator, decimal) end

---@param rows any[]
---@param first integer
---@param last integer
---@param written_count integer
---@return string text
---@return integer non_finite_count
function tabular.encode_jsonl(rows, first, last, written_count) end

---The keys that any row has.
---@param rows table[]
---@param written_count integer
---@return table<any, true>
function tabular.keys(rows, written_count) end

---Names in the order in which results are printed.
---@param names string[]
---@return string[]
function tabular.arranged(names) end

---Returns the columns that `ration.columns` declared for `rows`.
---@param rows table
---@return string[]?
function tabular.declared(rows) end

---Returns the format that the extension of `path` implies, such as "tsv".
---@param path string
---@return string?
function tabular.get_path_format(path) end

---Raises if the extension of `path` implies a format other than `format`.
---@param path string
---@param format string
function tabular.check_path_format(path, format) end

return tabular
