-- Output shared by ration.csv and ration.jsonl: writing a list, an iterator or one row at a time, and appending.
local checks = require "ration.checks"
local file = require "ration.file"

local BATCH_ROWS = 2000

---@class ration.Encoder
---@field prepare fun(self: any, rows: any[], written_count: integer) Validates `rows` before encoding.
---@field encode fun(self: any, rows: any[], first: integer, last: integer, written_count: integer): string, integer
---@field encode_header fun(self: any): string Valid after the first call to `prepare`.

local stream = {}

---@param rows any
---@param accepts_single_row? boolean Whether a table with string keys is accepted as one row.
---@return any[]
function stream.check_list(rows, accepts_single_row)
  local has_names = type(rows) == "table" and #rows == 0 and next(rows) ~= nil
  if has_names and accepts_single_row then
    return { rows }
  elseif has_names or type(rows) ~= "table" then
    checks.refuse('expected a list of rows, such as { { ticker = "AAPL" } }, not %s', checks.show(rows))
  end
  for key in next, rows, #rows > 0 and #rows or nil do
    if math.type(key) ~= "integer" or key > #rows then
      checks.refuse("the list of rows has a gap or a name: it has %s, after row %d", checks.show(key), #rows)
    end
  end
  return rows
end

---@param path string
---@param count integer
local function warn_of_non_finite(path, count)
  if count > 0 then
    warn(("%s: wrote %d NaN or infinite number%s as missing"):format(path, count, count == 1 and "" or "s"))
  end
end

---A file that is written a row at a time. The old one stays whole until `finish`.
---@class ration.RowWriter
---@field package path string
---@field package file_writer ration.FileWriter
---@field package encoder ration.Encoder
---@field package single_row_list any[] Reused by `write`, to avoid an allocation for each row.
---@field package written_count integer
---@field package non_finite_count integer
---@field package has_header? boolean
local RowWriter = {}
RowWriter.__index = RowWriter

---@package
---@param rows any[]
function RowWriter:write_rows(rows)
  local encoder, count = self.encoder, #rows
  encoder:prepare(rows, self.written_count)
  if not self.has_header then
    self.file_writer:write(encoder:encode_header())
    self.has_header = true
  end
  for first = 1, count, BATCH_ROWS do
    local last = count - first < BATCH_ROWS and count or first + BATCH_ROWS - 1
    local text, non_finite_count = encoder:encode(rows, first, last, self.written_count)
    self.file_writer:write(text)
    self.written_count, self.non_finite_count =
      self.written_count + last - first + 1, self.non_finite_count + non_finite_count
  end
end

---Adds one row.
---@param row any
function RowWriter:write(row)
  self.single_row_list[1] = row == nil and checks.refuse "the row is nil" or row
  self:write_rows(self.single_row_list)
end

---Atomically replaces the destination with the rows written.
---@return string destination The path that was written.
function RowWriter:finish()
  if not self.has_header then
    self:write_rows {}
  end
  warn_of_non_finite(self.path, self.non_finite_count)
  return self.file_writer:finish()
end

---Drops what was written, as leaving the scope of a `<close>` variable does.
function RowWriter:discard()
  self.file_writer:discard()
end

---@package
---@param error_value any
function RowWriter:__close(error_value)
  getmetatable(self.file_writer).__close(self.file_writer, error_value)
end

---@param path string
---@param encoder ration.Encoder
---@return ration.RowWriter
function stream.create_writer(path, encoder)
  local writer = {
    path = path,
    file_writer = file.writer(path),
    encoder = encoder,
    single_row_list = {},
    written_count = 0,
    non_finite_count = 0,
  }
  return setmetatable(writer, RowWriter)
end

---@param path string
---@param rows any[]|fun(): any
---@param encoder ration.Encoder
---@return string destination
function stream.write(path, rows, encoder)
  local list = type(rows) ~= "function" and stream.check_list(rows)
  local writer <close> = stream.create_writer(path, encoder)
  if list then
    writer:write_rows(list)
  else
    for row in
      rows --[[@as fun(): any]]
    do
      writer:write(row)
    end
  end
  return writer:finish()
end

---@param name string For the warning.
---@param rows any[]
---@param encoder ration.Encoder
---@return string lines
function stream.encode(name, rows, encoder)
  encoder:prepare(rows, 0)
  local lines, non_finite_count = encoder:encode(rows, 1, #rows, 0)
  warn_of_non_finite(name, non_finite_count)
  return lines
end

---@param path string
---@param rows any
---@param encoder ration.Encoder
---@return string destination
function stream.append(path, rows, encoder)
  local lines = stream.encode(path, stream.check_list(rows, true), encoder)
  return file.append(path, lines, encoder:encode_header())
end

return stream
