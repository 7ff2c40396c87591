-- The REPL on a pseudo-terminal.
--
--   local session = repl.open(project, "--sandbox")
--   assert.equal("2", session:enter "1 + 1")
local stringx = require "pl.stringx"
local loop = require "support.loop"

local Session = {}
Session.__index = Session

-- The editor asks for pastes to be marked while it reads a line.
local READING, HAS_READ = "\27[?2004h", "\27[?2004l"

-- Waits for the pattern to turn up in what has come since the last keys.
function Session:sees(pattern)
  return loop.wait_for(function()
    return self.process.stdout:match(pattern, self.mark)
  end, function()
    return ("%q from %s"):format(pattern, self.process)
  end)
end

function Session:type(keys)
  self.mark = #self.process.stdout + 1
  self.process:write(keys)
  return self
end

-- Waits for the next entry's prompt, and returns what was printed between the last line that was read and it.
function Session:output()
  self.number = self.number + 1
  local prompt = self:sees(("()\27%%[%%?2004h%%a+%%[%d%%]> "):format(self.number))
  local before = self.process.stdout:sub(1, prompt - 1)
  local start = (stringx.rfind(before, HAS_READ) or 1 - #HAS_READ) + #HAS_READ
  assert(not before:find(READING, start, true))
  return (before:sub(start):gsub("\r[^\r\n]*\27%[K", ""):gsub("\r\n", "\n"):gsub("\n$", ""))
end

-- Types one entry.
function Session:enter(keys)
  return self:type(keys .. "\n"):output()
end

function Session:close()
  self.process:write "\4"
  return self.process:ok()
end

local repl = {}

function repl.open(project, words)
  local arguments = stringx.split(words or "")
  arguments.terminal = true
  local session = setmetatable({ process = project:start(arguments), mark = 1, number = 0 }, Session)
  session.greeting = session:output()
  return session
end

return repl
