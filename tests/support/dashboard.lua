-- `ration dashboard` for a project: local dashboard = Dashboard.start(project); dashboard:json "/overview.json".
local Process = require "support.process"
local json = require "dkjson"

local Dashboard = {}
Dashboard.__index = Dashboard

function Dashboard.start(project, arguments)
  local process = project:start(arguments or "dashboard")
  local url = process:wait_for "Dashboard: (%S+)\n"
  local origin, token = url:match "^(.*)/%?token=(.*)$"
  return setmetatable({ process = process, url = url, origin = origin, token = token }, Dashboard)
end

-- Sends no token unless `path` or curl's further arguments hold one. Gives status, head and body.
function Dashboard:request(path, ...)
  local command = { "curl", "-q", "--silent", "--include", "--noproxy", "*", self.origin .. path, ... }
  local head, body = Process.start(command, {}):ok().stdout:match "^(.-\r\n)\r\n(.*)$"
  return { status = tonumber(head:match "^%S+ (%d+)"), head = head, body = body }
end

function Dashboard:get(path, ...)
  return self:request(path .. (path:find "?" and "&" or "?") .. "token=" .. self.token, ...)
end

function Dashboard:json(path)
  local reply = self:get(path)
  assert(reply.status == 200, reply.body)
  return (assert(json.decode(reply.body)))
end

return Dashboard
