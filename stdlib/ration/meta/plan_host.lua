---@meta ration.plan.host

---What the runtime gives to ration.plan.
local host = {}

---@alias ration.plan.DoubtKind
---| "variation" # The calls from here on may differ.
---| "guess" # The same, since the script goes on from a value that the plan lacks.
---| "order" # Calls that are counted already may differ too.

---Notes why the run may make other calls than the plan has counted.
---@param reason string
---@param kind ration.plan.DoubtKind
function host.add_doubt(reason, kind) end

---Whether `path` is a device or a pipe, to which writes are not redirected.
---@param path string
---@return boolean
function host.is_special_file(path) end

return host
