-- The module `ration`. meta/ration.lua documents it; ration.core implements its C functions.
local core = require "ration.core"

local ration = {
  api = core.api,
  define = core.define,
  tools = core.tools,
  http = core.http,
  spawn = core.spawn,
  sleep = core.sleep,
  with_timeout = core.with_timeout,
  quota = core.quota,
  log = core.log,
  secret = core.secret,
  columns = core.columns,
  in_sandbox = core.in_sandbox,
}

-- The submodules, each loaded on first access.
---@type table<string, true>
local MODULES = {
  map = true,
  help = true,
  params = true,
  json = true,
  yaml = true,
  file = true,
  date = true,
  rows = true,
  stats = true,
  csv = true,
  jsonl = true,
  report = true,
  state = true,
}

---@param name any
local function load_member(_, name)
  if not MODULES[name] then
    local names = {}
    for _, members in ipairs { ration, MODULES } do
      for member in pairs(members) do
        names[#names + 1] = member
      end
    end
    table.sort(names)
    core.raise("invalid_input", ("ration has no `%s`"):format(name), tostring(name), names)
  end
  ration[name] = require("ration." .. name)
  return ration[name]
end

return setmetatable(ration, { __index = load_member, modules = MODULES })
