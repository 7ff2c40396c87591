---@meta ration.repl.host

---What the REPL's Lua half needs of the process. Only the REPL has this module.
local host = {}

---@return string text What has been typed.
---@return integer number Of the entry.
function host.input() end

---Makes this moment "now" to ration.date, since a session may last for days.
function host.begin_entry() end

---On a clock that never jumps.
---@return number
function host.seconds() end

---Where `require` looks first, until the entry ends.
---@param folder string
function host.set_folder(folder) end

---Ends the session after this entry.
function host.quit() end

---@return integer columns
---@return integer lines
function host.screen() end

---@param file any
---@return boolean
function host.is_terminal(file) end

---Rows of plain values as a table, with the column "#" first and then those that `ration.columns` gave `original`.
---@param rows table[]
---@param original table
---@param width integer
---@return string
function host.draw(rows, original, width) end

---The whole value as --format or a pipe asks for it. Nil if it is for a person, or JSON cannot hold it.
---@param value any
---@return string?
function host.render(value) end

---Writes a file without credentials. Raises if it is there, unless `replaces`.
---@param path string
---@param text string
---@param replaces boolean
function host.save(path, text, replaces) end

---The paths that match, each followed by a NUL. Those of folders end in a slash.
---@param pattern string
---@return string
function host.glob(pattern) end

return host
