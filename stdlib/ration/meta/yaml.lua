---@meta ration.yaml

---YAML with the Lua values of `ration.json`. Only `true`, `false`, `null` and numbers as JSON spells them
---convert, along with `True`, `False` and `FALSE`; `TRUE`, `ON`, `NO`, `9:30` and `0000320193` stay text.
---@class ration.yaml
---@field null lightuserdata The same value as `json.null`.
local yaml = {}

---@class ration.yaml.Options
---@field nulls? boolean Keep a null field as `yaml.null`, rather than leaving it out.

---Reads one document. Anchors and merge keys work; a duplicate key is an error that names both lines.
---@param text string
---@param options? ration.yaml.Options
---@return any
function yaml.decode(text, options) end

---Reads a file as `decode` reads text. Errors name the file and line.
---@param path string
---@param options? ration.yaml.Options
---@return any
function yaml.read(path, options) end

---Writes a document that reads back to the same value. Keys are sorted.
---@param value any
---@return string
function yaml.encode(value) end

return yaml
