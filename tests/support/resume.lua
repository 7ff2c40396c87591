-- A project for tests of resume: the provider `acme`, and the workflow flow.lua.
local t = require "support"

local resume = {}

local SETTINGS = [[
retry: {tries: 1}
operations:
  quote: {get: /quote}
  order: {post: /order}
]]

-- In `source`, `ration`, `acme`, `csv` and `file` are defined.
function resume.write_workflow(project, source)
  local prelude =
    'local ration = require "ration"; local acme, csv, file = ration.api "acme", ration.csv, ration.file; '
  project:write("flow.lua", prelude .. source)
end

-- Options: those of t.project; handler (the server's); settings (more of acme's); top (more of ration.yaml).
function resume.create_project(source, options)
  options = options or {}
  local project, server = t.acme(SETTINGS .. (options.settings or ""), options.handler, options)
  project:write("ration.yaml", project:read "ration.yaml" .. "\n" .. (options.top or ""))
  resume.write_workflow(project, source)
  return project, server
end

-- The `id` of each order that the server has seen, joined by spaces.
function resume.get_order_ids(server)
  local ids = {}
  for _, request in ipairs(server.requests) do
    ids[#ids + 1] = request.json and request.json.id
  end
  return table.concat(ids, " ")
end

-- The lines of a file, joined by spaces.
function resume.read_lines(project, name)
  return (project:read(name):gsub("\n$", ""):gsub("\n", " "))
end

return resume
