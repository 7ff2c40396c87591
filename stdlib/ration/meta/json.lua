---@meta ration.json

---Exact JSON. See [JSON](../json.md).
---@class ration.json
---@field null lightuserdata Stands for null where nil cannot: in an array, or in a field that must be sent.
local json = {}

---Integers stay integers, `[]` and `{}` keep their kind, and a null field reads as nil.
---Raises, with the line and column, if `text` is not JSON.
---@param text string
---@param options? { nulls?: boolean } With `nulls`, a null field reads as `json.null`.
---@return any
function json.decode(text, options) end

---Reads a file as `decode` reads text. Errors name the file, line and column.
---@param path string
---@param options? { nulls?: boolean } With `nulls`, a null field reads as `json.null`.
---@return any
function json.read(path, options) end

---Writes sorted keys and the shortest numbers. NaN and infinity become null, with a warning.
---Raises, naming the field, on anything else that JSON cannot hold.
---@param value any
---@param options? { pretty?: boolean }
---@return string
function json.encode(value, options) end

---Marks a table as an array, so that it is written as `[]` when it is empty.
---@generic T: table
---@param items? T
---@return T
function json.array(items) end

---Whether `value` is a table that has items or is marked as an array.
---@param value any
---@return boolean
function json.is_array(value) end

return json
