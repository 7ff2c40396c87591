-- Reads the rows of a CSV file in batches: matches the header to the requested columns, and validates the records.
local checks = require "ration.checks"
local columns = require "ration.csv.columns"
local core = require "ration.core"
local find_layout = require "ration.csv.layout"
local new_cells = require "ration.csv.cells"

local BATCH_ROWS, LONG_FILE_ROWS = 100, 5000

-- How many rows a stream reads ahead for a cell that determines the decimal mark or the date order.
local MAX_BUFFERED_ROWS = 20000

-- Each cell converted in Lua creates garbage, so the garbage collector must run after this many.
local MAX_UNCOLLECTED_CELLS = 1000

local TYPE_NAMES = { "string", "number", "integer", "percent", "boolean", "date", "time" }
local PLAIN_KINDS = { string = "s", number = "n", integer = "i", date = "d", time = "t" }

---@class ration.csv.Reader
---@field source ration.Source
---@field name string
---@field options ration.csv.ReadOptions
---@field layout ration.csv.Layout
---@field header string[] The column names as written in the file.
---@field keys table<integer, string|integer> The row key of each selected column, by column index.
---@field types table<integer, ration.csv.Type>
---@field kinds string A type code for each column; see `Source:rows`.
---@field cells ration.csv.Cells
---@field converted_count integer How many cells were converted in Lua rather than in C.
---@field aliases? table The rows' metatable.
local Reader = {}
Reader.__index = Reader

---Returns the column names in `options.columns`, followed by those in `options.types`.
---@param options ration.csv.ReadOptions
---@return string[]
local function get_required_names(options)
  local typed_names, required_names = {}, {}
  if type(options.types or {}) ~= "table" or type(options.missing or {}) ~= "table" then
    checks.refuse '`types` and `missing` must be tables, such as { price = "number" } and { "?" }'
  end
  for name, kind in pairs(options.types or {}) do
    if type(name) ~= "string" then
      checks.refuse '`types` must give each type a column\'s name, such as { price = "number" }'
    elseif type(kind) ~= "function" then
      checks.choice(kind, "the type of " .. name, TYPE_NAMES)
    end
    typed_names[#typed_names + 1] = name
  end
  table.sort(typed_names)
  for index, name in ipairs(options.columns and columns.check_names(options.columns) or {}) do
    required_names[index] = name
  end
  return table.move(typed_names, 1, #typed_names, #required_names + 1, required_names)
end

---@param line integer
---@param message string A format string.
---@param ... any
function Reader:raise_line_error(line, message, ...)
  checks.refuse("%s, line %d: %s", self.name, line, message:format(...))
end

---@param index integer
---@return boolean
function Reader:has_values_in(index)
  for _, record in ipairs(self.layout.sample) do
    if record.line >= self.layout.line and (record[index] or "") ~= "" then
      return true
    end
  end
  return false
end

---Reads the header. An unnamed column that has values in the sample is named "column" plus its index.
function Reader:read_header()
  local header, line = self.source:record()
  local seen = {}
  self.header = header or {}
  for index, cell in ipairs(self.header) do
    local name = cell:gsub("\u{a0}", " "):match "^%s*(.*%S)"
      or self:has_values_in(index) and "column" .. index
      or ""
    if name:find "\0" then
      self:raise_line_error(
        line,
        'the header holds a NUL; save the file as UTF-8, or say encoding = "utf-16le"'
      )
    elseif seen[name] then
      self:raise_line_error(
        line,
        "columns %d and %d are both named %s; rename one",
        seen[name],
        index,
        checks.show(name)
      )
    end
    self.header[index], seen[name] = name, name ~= "" and index or nil
  end
end

---@param name string
function Reader:raise_missing_column(name)
  local names, count = {}, 0
  for _, header_name in ipairs(self.header) do
    names[#names + 1] = header_name ~= "" and header_name or nil
    count = count + (columns.normalize_name(header_name) == columns.normalize_name(name) and 1 or 0)
  end
  if #names == 0 then
    checks.refuse("%s is empty, so it has no column `%s`", self.name, name)
  elseif count > 1 then
    self:raise_line_error(self.layout.line, "%d columns could be `%s`; rename all but one", count, name)
  end
  local message = "%s, line %d: the header has no column `%s` (if there is no header, say header = false)"
  core.raise("invalid_input", message:format(self.name, self.layout.line, name), name, names)
end

---Sets each column's key and type. A column in `required_names` uses that name as its key.
---@param required_names string[]
function Reader:match_columns(required_names)
  local options, find, kinds = self.options, columns.create_finder(self.header), {}
  self.keys, self.types = {}, {}
  for _, name in ipairs(required_names) do
    local index = find(name) or self:raise_missing_column(name) --[[@as integer]]
    self.keys[index] = self.keys[index] or name
    self.types[index] = self.types[index] or (options.types or {})[name]
  end
  for index, name in ipairs(self.header) do
    if name ~= "" and not options.columns then
      self.keys[index] = self.keys[index] or name
    end
    local kind = self.types[index] or "string"
    local plain = not options.missing and PLAIN_KINDS[kind] or "f"
    self.types[index], kinds[index] = kind, self.keys[index] and plain or options.columns and "-" or " "
  end
  self.kinds = table.concat(kinds)
end

---The keys of a row, in the order of `columns` or else of the file.
---@return string[]
function Reader:get_names()
  local names = {}
  for index = 1, #self.header do
    names[#names + 1] = self.keys[index]
  end
  return self.options.columns or names
end

---@param cells string[]
---@param line integer
function Reader:raise_unnamed_cell(cells, line)
  for index, cell in ipairs(cells) do
    if cell ~= "" and (self.kinds:sub(index, index) == " " or index > #self.kinds) then
      local message =
        "cell %d, %s, is under no column's name; name the column, or put text that holds %q in quotes"
      self:raise_line_error(line, message, index, checks.show(cell), self.layout.separator)
    end
  end
end

---Appends a batch to `rows`. An ambiguous cell stays nil until a later cell resolves its format convention.
---@param rows table[]
---@return boolean has_more
function Reader:read_batch(rows)
  ---@type fun(text: string, index: integer, line: integer, row: table): any
  local function convert(text, index, line, row)
    self.converted_count = self.converted_count + 1
    return self.cells:convert(
      { text = text, key = self.keys[index], line = line, row = row },
      self.types[index]
    )
  end
  local totals = self.options.totals
  local stop_reason, cells, line =
    self.source:rows(rows, BATCH_ROWS, self.keys, self.kinds, convert, self.aliases, totals ~= "keep")
  if stop_reason == "stray" then
    self:raise_unnamed_cell(cells, line)
  elseif stop_reason == "totals" and not totals then
    self:raise_line_error(
      line,
      '%s may be a row of totals; say totals = "drop" or "keep"',
      checks.show(cells[1])
    )
  elseif stop_reason then
    self.source:close()
    self.cells:finish()
  end
  return not stop_reason
end

---Appends batches while little garbage is created and no user-supplied converter runs.
---@param rows table[]
---@param max_rows number The length of `rows` at which to stop.
---@return boolean has_more
function Reader:read_fast_path(rows, max_rows)
  while #rows < max_rows and self.converted_count < MAX_UNCOLLECTED_CELLS and not self.kinds:find "f" do
    if not self:read_batch(rows) then
      return false
    end
  end
  return true
end

---@return table[] rows All remaining rows.
function Reader:read_all()
  local rows = core.new_array(0)
  local has_more = self:read_fast_path(rows, LONG_FILE_ROWS)
    and core.uncollected(#rows, self.read_fast_path, self, rows, math.huge)
  while has_more do
    has_more = self:read_batch(rows)
  end
  return rows
end

---Appends batches until no cell is pending.
---@param rows table[]
---@return boolean has_more
function Reader:read_until_resolved(rows)
  while self:read_batch(rows) do
    if not self.cells:has_pending() then
      return true
    elseif #rows >= MAX_BUFFERED_ROWS then
      self.cells:finish()
    end
  end
  return false
end

---@param source ration.Source
---@param name string
---@param options ration.csv.ReadOptions
---@return ration.csv.Reader
return function(source, name, options)
  local required_names, is_headless = get_required_names(options), options.header == false
  if is_headless and not options.columns then
    checks.refuse 'header = false needs the names of the columns, such as columns = { "ticker" }'
  elseif options.totals then
    checks.choice(options.totals, "`totals`", { "drop", "keep" })
  end
  local layout = find_layout(source, name, options, is_headless and {} or required_names)
  local self = setmetatable(
    { source = source, name = name, options = options, layout = layout, converted_count = 0 },
    Reader
  )
  for _ = 2, layout.line do
    if not source:line() then
      checks.refuse("%s has no line %d", name, layout.line)
    end
  end
  source:split_at(layout.separator)
  if is_headless then
    self.header = options.columns
  else
    self:read_header()
  end
  self:match_columns(required_names)
  self.cells, self.aliases =
    new_cells(source, name, layout.separator, options), columns.create_alias_metatable(self:get_names())
  return self
end
