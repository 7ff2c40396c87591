-- A project whose FirmTape providers are the built-in ones, pointed at one scripted server.
local Project = require "support.project"

local KEY = "firmtape-test-key"
local ON_LOOPBACK = [[
x-keyed: &keyed {url: $URL, auth: {bearer: "${KEY}"}}
providers:
  firmtape: {url: $URL, mcp: $URL/mcp}
  firmtape_live: *keyed
  firmtape_orders: *keyed
  firmtape_lab: *keyed
  firmtape_dataset: *keyed
  firmtape_geo: *keyed
]]

-- `settings` is YAML for the project's `providers`, over those.
return function(handler, settings, options)
  options = options or {}
  options.env = { KEY = KEY }
  local project = Project.new(options)
  local server = project:serve(handler)
  project:user_config(ON_LOOPBACK)
  project:config("providers: {" .. (settings or "") .. "}")
  return project, server
end
