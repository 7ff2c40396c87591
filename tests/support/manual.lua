-- Follows a page of the docs as a reader would: types its commands on a terminal, and compares what they print.
-- In what a page shows, "…" stands for any text within a line.
local Process = require "support.process"
local Project = require "support.project"
local assert = require "luassert"
local path = require "pl.path"
local repl = require "support.repl"
local stringx = require "pl.stringx"

local manual = {}

-- The fenced blocks of Markdown, as {language, text}.
function manual.blocks(markdown)
  local blocks = {}
  for language, text in markdown:gmatch "```(%l*)\n(.-)```" do
    table.insert(blocks, { language = language, text = text })
  end
  return blocks
end

-- Splits text at the lines that start with the pattern `prompt`, into {command, shown}.
local function split(text, prompt)
  local steps = {}
  for _, line in ipairs(stringx.splitlines(text)) do
    local command = line:match("^" .. prompt .. "(.+)")
    if command then
      table.insert(steps, { command = command, shown = "" })
    elseif steps[1] then
      steps[#steps].shown = steps[#steps].shown .. line .. "\n"
    end
  end
  return steps
end

-- The commands of a block. Only those of a `console` block have `shown`.
function manual.steps(block)
  local steps = block.language == "sh" and split(block.text, "") or {}
  for _, step in ipairs(steps) do
    step.shown = nil
  end
  return block.language == "console" and split(block.text, "%$ ") or steps
end

-- What stays on the screen: no status lines, and no colours.
local function screen(output)
  return (output:gsub("\r\n", "\n"):gsub("[^\n]*\r", ""):gsub("\27%[[%d;?]*%a", ""))
end

function manual.assert_shows(step, output)
  local pattern = "^"
    .. stringx.rstrip(step.shown):gsub("[%^$()%%.%[%]*+?-]", "%%%0"):gsub("…", "[^\n]-")
    .. "$"
  local actual = stringx.rstrip(screen(output))
  assert(
    actual:find(pattern),
    ("`%s` is shown as:\n%sbut prints:\n%s"):format(step.command, step.shown, actual)
  )
end

-- Starts a line of shell in the project, with the binary on the PATH.
function manual.start(project, command)
  if not project.env.PATH:find(path.dirname(Project.binary), 1, true) then
    project.env.PATH = path.dirname(Project.binary) .. ":" .. project.env.PATH
  end
  local line = { "bash", "-o", "pipefail", "-c", (command:gsub("^build/ration", "ration")) }
  return Process.start(line, { cwd = project.dir, env = project.env, terminal = 120 })
end

-- `cd` and `export` last for the commands that follow.
local function change_shell(project, command)
  local shell = Process.start({ "bash", "-ec", command .. "\nenv" }, { cwd = project.dir, env = project.env })
  for name, value in shell:ok().stdout:gmatch "([%w_]+)=([^\n]*)" do
    project.env[name] = value
  end
  project.dir = assert(project.env.PWD)
end

-- The greeting may be left out.
local function converse(project, step, entries)
  local session = repl.open(project, step.command:match "^ration(.*)")
  for _, entry in ipairs(entries) do
    if entry.command == ".exit" then
      return session:type(".exit\n").process:ok()
    end
    manual.assert_shows(entry, session:enter(entry.command))
  end
  return session:close()
end

-- A command whose output is not shown must succeed. Returns the process, if there was one.
function manual.follow(project, step)
  if step.command:find "^cd " or step.command:find "^export " then
    return change_shell(project, step.command)
  end
  local entries = split(step.shown or "", "%l+%[%d+%]> ")
  if entries[1] then
    return converse(project, step, entries)
  end
  local process = manual.start(project, step.command):wait()
  if step.shown then
    manual.assert_shows(step, process.stdout)
  end
  return step.shown and process or process:ok()
end

-- Starts a step that serves until it is stopped, on a free port in place of its own. Returns the process and that port.
function manual.serve(project, step)
  local process = manual.start(project, (step.command:gsub(" %-%-port %d+", "")))
  local line = process:wait_for "[^\n]*127%.0%.0%.1:%d+[^\n]*\n"
  local port = line:match "127%.0%.0%.1:(%d+)"
  if step.shown then
    local first = step.shown:match("[^\n]*\n"):gsub("127%.0%.0%.1:%d+", "127.0.0.1:" .. port)
    manual.assert_shows({ command = step.command, shown = first }, line)
  end
  return process, port
end

return manual
