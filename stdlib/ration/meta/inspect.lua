---@meta ration.inspect

---What `help`, completion, reports and the editor stubs need of the runtime. For the library's own use.
local inspect = {}

---The names of the providers, sorted.
---@return string[]
function inspect.providers() end

---What `ration providers NAME --json` says of the configuration, and `is_in_files`: whether the user's or the
---project's file names the provider.
---@param name string
---@param tools string The JSON of what its MCP server lists.
---@return table
function inspect.describe(name, tools) end

---The text without credentials, and with every control character but line breaks and tabs spelled out.
---@param text string
---@return string
function inspect.printable(text) end

---The same on one line, cut with an ellipsis to at most `width` columns.
---@param text string
---@param width? integer
---@return string
---@return integer columns That it takes.
function inspect.fit(text, width) end

return inspect
