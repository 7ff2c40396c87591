-- File I/O and subprocesses in a dry run. The runtime redirects writes to a temporary directory; this module tracks
-- the files whose content is unknown, and returns a placeholder when one is read.
local csv = require "ration.csv"
local file = require "ration.file"
local host = require "ration.plan.host"
local jsonl = require "ration.jsonl"
local placeholder = require "ration.plan.placeholder"
local wrappers = require "ration.plan.wrappers"

local wrap_functions = wrappers.wrap_functions
local open, write_file = io.open, file.write

local files = {}

---@type table<string, ration.plan.Placeholder> By base name, since several paths can name one file.
local unknown_contents = {}
---@type string? Describes an action that may have written any file.
local unknown_writer

---@param path string
---@return string
local function get_base_name(path)
  return path:match "[^/]*$"
end

---@param path any
---@param content ration.plan.Placeholder
function files.mark_unknown(path, content)
  if placeholder.is_placeholder(path) then
    unknown_writer = "a write to a path that is not known yet"
  elseif type(path) == "string" then
    unknown_contents[get_base_name(path)] = content
  end
end

---Returns a placeholder for the content of `path`, or nil if the file can be read normally.
---@param path any
---@return ration.plan.Placeholder?
local function find_unknown_content(path)
  if type(path) ~= "string" then
    return placeholder.find_nested(path)
  elseif unknown_writer then
    placeholder.record_uncertainty(
      ("reads %s, which %s may have changed"):format(path, unknown_writer),
      "guess"
    )
  end
  return unknown_contents[get_base_name(path)]
end

---@param read function
---@return function
local function wrap_read(read)
  return function(path, ...)
    local unknown = find_unknown_content(path)
    if unknown then
      return placeholder.skip_call(unknown, { ... })
    end
    return read(path, ...)
  end
end

---@type table<string, true>
local copied_paths = {}

-- Copies the real file to the temporary directory once, since a redirected append would start from an empty file.
---@param path any
local function copy_before_append(path)
  if type(path) == "string" and not copied_paths[path] then
    copied_paths[path] = true
    local original <close> = open(path, "rb")
    local content = original and original:read "a"
    if content then
      write_file(path, content)
    end
  end
end

---@param write function
---@param name string
---@return function
local function wrap_write(write, name)
  return function(path, content, ...)
    local unknown = placeholder.find_nested { path, content, ... }
    if unknown then
      files.mark_unknown(path, unknown)
      return path
    elseif name == "append" then
      copy_before_append(path)
    elseif type(content) == "function" then
      local next_row = content
      content = function()
        local row = next_row()
        while placeholder.find_nested(row) do
          files.mark_unknown(path, placeholder.find_nested(row) --[[@as ration.plan.Placeholder]])
          row = next_row()
        end
        return row
      end
    end
    return write(path, content, ...)
  end
end

---@type table<any, string> The path of each open file or writer.
local handle_paths = setmetatable({}, { __mode = "k" })
---@type table<table, true>
local wrapped_classes = {}

---Wraps the `write` method of `handle`'s class to discard writes that contain a placeholder or go to stdout or
---stderr.
---@generic Handle
---@param handle Handle
---@param path? string
---@return Handle
local function wrap_handle(handle, path)
  handle_paths[handle] = path
  local methods = getmetatable(handle).__index
  if not wrapped_classes[methods] then
    wrapped_classes[methods] = true
    local write = methods.write
    function methods.write(self, ...)
      local unknown = placeholder.find_nested { ... }
      if unknown then
        files.mark_unknown(handle_paths[self], unknown)
      end
      if unknown or self == io.stdout or self == io.stderr then
        return self
      end
      return write(self, ...)
    end
  end
  return handle
end

---@param create function
---@return function
local function wrap_writer(create)
  return function(path, ...)
    local unknown = placeholder.find_nested { path, ... }
    if unknown then
      files.mark_unknown(path, unknown)
      return unknown
    end
    return wrap_handle(create(path, ...), path)
  end
end

for _, module in ipairs { csv, jsonl, file } do
  wrap_functions(module, wrap_write, "write append")
  wrap_functions(module, wrap_writer, "writer")
end
for _, module in ipairs { csv, jsonl, require "ration.json", require "ration.yaml" } do
  wrap_functions(module, wrap_read, "read each")
end
wrap_functions(io, wrap_read, "lines")
wrap_handle(io.stdout)

-- Reports are not rendered, so the content of a report file is unknown.
wrap_functions(require "ration.report", function(member, name)
  if name ~= "new" then
    return wrappers.propagate_placeholders(member)
  end
  local report = {}
  local function add_block()
    return report
  end
  function report.write(_, path)
    files.mark_unknown(path, placeholder.new "the text of a report")
    return path
  end
  function report.html()
    return placeholder.new "the text of a report"
  end
  report.markdown = report.html
  setmetatable(report, {
    __index = function()
      return add_block
    end,
  })
  return add_block
end)

local input, output, remove, rename = io.input, io.output, os.remove, os.rename

---@diagnostic disable: duplicate-set-field
-- luacheck: push ignore 121 122
function io.open(path, mode)
  local is_writable = type(mode) == "string" and mode:find "[wa+]"
  local unknown = placeholder.find_nested { path, mode }
  if is_writable and unknown then
    files.mark_unknown(path, unknown)
  end
  unknown = unknown or not (is_writable and mode:find "^w") and find_unknown_content(path)
  if unknown then
    return unknown
  elseif is_writable and host.is_special_file(path) then
    return open("/dev/null", mode)
  elseif is_writable and mode:find "^a" then
    copy_before_append(path)
  end
  local handle, error_message, code = open(path, mode)
  if not handle then
    return handle, error_message, code
  end
  return wrap_handle(handle, path)
end

function io.input(source)
  local unknown = find_unknown_content(source)
  return input(unknown and placeholder.record_use(unknown, "reads") and "/dev/null" or source)
end

function io.output(target)
  local handle = (type(target) == "string" or placeholder.is_placeholder(target))
      and assert(io.open(target, "w"))
    or target
  return output(placeholder.is_placeholder(handle) and assert(open("/dev/null", "w")) or handle)
end

function io.write(...)
  return output():write(...)
end

function os.remove(path)
  local unknown = find_unknown_content(path)
  if unknown then
    files.mark_unknown(path, unknown)
    return unknown
  end
  return remove(path)
end

function os.rename(from, to)
  local unknown = find_unknown_content(from) or placeholder.find_nested(to)
  if unknown then
    files.mark_unknown(from, unknown)
    files.mark_unknown(to, unknown)
    return unknown
  end
  return rename(from, to)
end

function _G.loadfile(path, ...)
  local source <close>, error_message = io.open(path or "/dev/stdin", "rb")
  if not source then
    return nil, "cannot open " .. error_message
  end
  local text = source:read("a"):gsub("^\u{FEFF}", ""):gsub("^#[^\n]*", "")
  return load(text, "@" .. (path or "stdin"), ...)
end

function _G.dofile(path)
  return assert(loadfile(path))()
end

function io.popen()
  unknown_writer = "a command"
  return placeholder.new "a result of io.popen"
end

function os.execute()
  unknown_writer = "a command"
  local result = placeholder.new "a result of os.execute"
  return result, result, result
end
-- luacheck: pop

return files
