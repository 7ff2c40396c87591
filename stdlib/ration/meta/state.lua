---@meta ration.state

---A table whose fields last from run to run, for the project's folder. They hold anything that JSON can. Changes are
---saved only if the run succeeds. See [runs](../runs.md#state).
---@class ration.state
---@field [string|integer] any
local state = {}

return state
