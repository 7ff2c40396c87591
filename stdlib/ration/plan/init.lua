-- The Lua side of `ration plan` (the dry run). Requiring it patches the VM irreversibly.
local core = require "ration.core"
local instrument = require "ration.plan.instrument"

require "ration.plan.standard"
require "ration.plan.library"
require "ration.plan.files"
require "ration.plan.calls"

-- Library modules that call a provider branch on its responses, so they are instrumented like scripts.
local sources = core.library_sources()
table.insert(package.searchers, 1, function(name)
  local stem = name:gsub("%.", "/")
  local path = sources[stem .. ".lua"] and stem .. ".lua" or stem .. "/init.lua"
  if path:find "^ration/" and (sources[path] or ""):find 'ration%.api ?[("]' then
    return assert(load(sources[path], "=" .. path))
  end
end)

return { instrument = instrument }
