local checks = require "ration.checks"
local core = require "ration.core"
local stream = require "ration.stream"
local tabular = require "ration.tabular"

---JSON Lines: one exact JSON value a line, for rows that are nested or must keep their types.
---See [CSV and JSON Lines](../csv.md).
---@class ration.jsonl
local jsonl = {}

---@class ration.jsonl.ReadOptions
---@field nulls? boolean Reads a null field as `json.null`, not nil.
---@field encoding? string Such as "utf-16". UTF-8 by default.

---@type ration.Encoder
local ENCODER = {
  prepare = function() end,
  encode = function(_, rows, first, last, written_count)
    return tabular.encode_jsonl(rows, first, last, written_count)
  end,
  encode_header = function()
    return ""
  end,
}

---@param path string
---@param line integer
---@param text string
---@param parse_error string The JSON parser's message, with a position relative to `text`.
local function raise_parse_error(path, line, text, parse_error)
  local column, cause = parse_error:match "column (%d+): (.*)"
  if text:find "^%s*[%[{]%s*$" or text:find "^%s*%[.*,%s*$" then
    cause = "the value goes on past its line; read a file that is one JSON value with json.read"
  end
  checks.refuse("%s, line %d, column %s: %s", path, line, column or 1, cause or parse_error)
end

---The values of a file one at a time. Blank lines are skipped.
---
---```lua
---for filing in jsonl.each "filings.jsonl" do print(filing.form) end
---```
---@param path string
---@param options? ration.jsonl.ReadOptions
---@return fun(): any next_value
function jsonl.each(path, options)
  options = checks.options(options, { "nulls", "encoding" })
  local source, nulls = tabular.open(path, options.encoding), options.nulls
  local function next_value()
    local value, text, line, parse_error = source:value(nulls)
    if parse_error then
      raise_parse_error(path, line, text, parse_error)
    end
    return value
  end
  ---@diagnostic disable-next-line: redundant-return-value
  return next_value, nil, nil, source -- `for` closes it, however the loop ends
end

---The values of a file, as a list.
---@param path string
---@param options? ration.jsonl.ReadOptions
---@return any[] rows
function jsonl.read(path, options)
  local rows = core.new_array(0)
  for row in jsonl.each(path, options) do
    rows[#rows + 1] = row
  end
  return rows
end

---Replaces a file all at once, with a list or with all that an iterator gives.
---
---```lua
---jsonl.write("out/filings.jsonl", acme.filings:each { form = "10-K" })
---```
---@param path string
---@param rows any[]|fun(): any
---@return string destination The path that was written.
function jsonl.write(path, rows)
  tabular.check_path_format(path, "jsonl")
  return stream.write(path, rows, ENCODER)
end

---Starts a file that is written a row at a time.
---@param path string
---@return ration.RowWriter
function jsonl.writer(path)
  tabular.check_path_format(path, "jsonl")
  return stream.create_writer(path, ENCODER)
end

---Adds a table with names, or a list of values, all or none.
---@param path string
---@param rows table
---@return string destination The path that was written.
function jsonl.append(path, rows)
  tabular.check_path_format(path, "jsonl")
  return stream.append(path, rows, ENCODER)
end

return checks.publish(jsonl)
