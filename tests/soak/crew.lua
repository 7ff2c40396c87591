-- The soak's processes: it starts them, kills and resumes them, and watches what they hold.
local dir = require "pl.dir"
local path = require "pl.path"
local t = require "support"

local Crew = { SIZE = 8 }
Crew.__index = Crew

function Crew.start(project, batches)
  local crew =
    setmetatable({ project = project, kills = 0, samples = {}, most_descriptors = 0, longest_log = 0 }, Crew)
  for worker = 1, Crew.SIZE do
    project:write(worker .. "/flow.lua", t.read "tests/soak/workflow.lua")
    local params = { "-p", "worker=" .. worker, "-p", "batches=" .. batches }
    crew[worker] = project:start { cwd = tostring(worker), "run", "flow.lua", table.unpack(params) }
  end
  return crew
end

function Crew:kill_and_resume(worker)
  if not self[worker].status and self[worker]:kill().status == 128 + 9 then
    self.kills = self.kills + 1
    self[worker] = self.project:start { "resume", "last", cwd = tostring(worker) }
  end
end

-- Raises if one has failed.
function Crew:is_done()
  local is_done = true
  for _, process in ipairs(self) do
    is_done = process.status and process:ok() and is_done
  end
  return is_done
end

-- Nil once it has ended.
local function holdings(process)
  local folder = "/proc/" .. process.pid
  local kilobytes = not process.status and (t.read(folder .. "/status") or ""):match "RssAnon:%s*(%d+)"
  local is_listed, descriptors = pcall(dir.getfiles, folder .. "/fdinfo")
  return kilobytes and is_listed and { megabytes = kilobytes / 1024, descriptors = #descriptors } or nil
end

-- `samples` are of the first worker, which is never killed.
function Crew:sample()
  for worker, process in ipairs(self) do
    local held = holdings(process)
    self.most_descriptors = math.max(self.most_descriptors, held and held.descriptors or 0)
    self.longest_log = math.max(self.longest_log, path.getsize(self.project.store .. "-wal") or 0)
    if worker == 1 then
      table.insert(self.samples, held)
    end
  end
end

return Crew
