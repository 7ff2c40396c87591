---@meta ration.core

---The C half of `ration`, for the library's own use. It has the functions that `ration` passes on, and these.
---@class ration.core: ration
---@field null lightuserdata
local core = {}

---Raises an error table. Given `word` and `names`, the message ends with the nearest name.
---@param code string
---@param message string
---@param word? string
---@param names? string[]
function core.raise(code, message, word, names) end

---Raises unless `options` is a table with no key but `names`.
---@param options any
---@param names string[]
function core.check_options(options, names) end

---A table that is an array in JSON, even while it is empty.
---@param size integer
---@return any[]
function core.new_array(size) end

---The keys of a table that should be a list.
---@param list table
---@return any[] others Those that are no positions.
---@return integer last The greatest position.
---@return integer count Of the positions.
function core.extent(list) end

---Calls a function with the collector paused, if the rows are many enough to repay that. The function must not wait,
---and most of what it makes must stay alive.
---@param rows integer
---@param build function
---@param ... any
---@return any
function core.uncollected(rows, build, ...) end

---The files of stdlib/, by their path below it.
---@return table<string, string>
function core.library_sources() end

---Wraps a function so that its errors name the script's line, even after a tail call.
---@generic Function: function
---@param wrapped Function
---@return Function
function core.keep_caller(wrapped) end

---Like `ration.spawn`, for a task that the caller waits for unless it is cancelled itself.
---@param work function
---@param ... any
---@return ration.Task
function core.spawn_attended(work, ...) end

---Identifies a `map` among the tasks that the running one starts.
---@return userdata identity
function core.begin_map() end

---Makes the running task that of one item, for a resume and a replay. Raises if it has been stopped.
---@param identity userdata
---@param index integer
function core.begin_item(identity, index) end

---Raises if the running task has been stopped.
function core.checkpoint() end

---@param operation ration.Operation
---@return boolean
function core.has_pages(operation) end

---Whether an error is one that every other call would meet too, such as a spent quota.
---@param problem any
---@return boolean
function core.ends_run(problem) end

---A message handler that notes where an error arose, and returns it.
---@param problem any
---@return any
function core.note_trace(problem) end

---@return table<string, string|{ value: any }> given The text of each --param, or the value of one given as JSON.
---@return table<string, any> unread Those that the script has yet to look at.
function core.given_params() end

---Converts true, false, null and numbers as JSON spells them. The rest stays text.
---@param text string
---@return any
function core.free_form(text) end

return core
