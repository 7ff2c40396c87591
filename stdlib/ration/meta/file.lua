---@meta ration.file

---Files that are written whole or not at all. See [files](../sandbox.md#files).
---@class ration.file
local file = {}

---Replaces a file all at once, and makes the folders that lead to it. Raises `not_saved` if it cannot.
---@param path string
---@param text string
---@return string destination where it went
function file.write(path, text) end

---Adds all of `lines` to a file or none, starting on a line of their own. A resume does not add them twice.
---@param path string
---@param lines string
---@param header? string Goes first if the file is new or empty.
---@return string destination where it went
function file.append(path, lines, header) end

---A file that is written piece by piece. The old one stays whole until `finish`.
---@class ration.FileWriter
local FileWriter = {}

---Adds text.
---@param text string
function FileWriter:write(text) end

---Puts the file in place.
---@return string destination where it went
function FileWriter:finish() end

---Drops what was written, as leaving the scope of a `<close>` variable does.
function FileWriter:discard() end

---Starts a file that is too large to build in memory.
---@param path string
---@return ration.FileWriter
function file.writer(path) end

---Where a read of `path` comes from: under --sandbox its place below sandbox-out/ if a file is there.
---@param path string
---@return string
function file.origin(path) end

---Where a write to `path` goes: there, or under --sandbox to its place below sandbox-out/.
---@param path string
---@return string
function file.destination(path) end

return file
