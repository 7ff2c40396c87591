-- Encodes rows as the lines of one CSV file. The first rows determine its columns.
local checks = require "ration.checks"
local columns = require "ration.csv.columns"
local core = require "ration.core"
local numbers = require "ration.csv.numbers"
local tabular = require "ration.tabular"

---@class ration.csv.Encoder: ration.Encoder
---@field names? string[] The header. Rows that are lists need none.
---@field width? integer
---@field separator string
---@field decimal string
---@field bom string A byte-order mark, or "".
---@field drops_unknown_keys? boolean Whether keys that are not among `names` are omitted instead of raising an error.
---@field keys (string|integer)[] The row key of each column, as of the last `prepare`.
---@field is_key table<string|integer, true>
---@field find? fun(name: string): integer?
local Encoder = {}
Encoder.__index = Encoder

---@param key string|integer
---@param rows table[]
---@param written_count integer
function Encoder:raise_unknown_key(key, rows, written_count)
  local index = 1
  while rows[index + 1] and (type(rows[index]) ~= "table" or rawget(rows[index], key) == nil) do
    index = index + 1
  end
  local message = "row %d has `%s`, which is not among the file's columns (name them all in `columns` "
    .. "when the file is started)"
  core.raise("invalid_input", message:format(written_count + index, key), tostring(key), self.names or {})
end

---The key in `rows` of each column.
---@param rows table[]
---@param written_count integer
---@return (string|integer)[]
function Encoder:resolve_keys(rows, written_count)
  if self.drops_unknown_keys and not (type(rows[1]) == "table" and rawget(rows[1], 1) ~= nil) then
    return self:match_selected_names(rows)
  end
  local row_keys = columns.collect_keys(rows, written_count)
  if not self.width and #row_keys > 0 then
    self.names, self.width = type(row_keys[1]) == "string" and row_keys --[=[@as string[]]=] or nil, #row_keys
  end
  self.find = self.find or self.names and columns.create_finder(self.names)
  local keys, is_assigned = table.move(self.names or {}, 1, self.width or 0, 1, {}), {}
  for _, key in ipairs(row_keys) do
    local index = type(key) == "string" and self.find and self.find(key) or key
    if type(index) == "string" or index > self.width or is_assigned[index] then
      self:raise_unknown_key(key, rows, written_count)
    end
    keys[index], is_assigned[index] = key, true
  end
  for index = #keys + 1, self.width or 0 do
    keys[index] = index
  end
  return keys
end

---Returns the key in `rows` that matches each of `self.names`.
---@param rows table[]
---@return string[]
function Encoder:match_selected_names(rows)
  local row_keys, keys = columns.collect_keys(rows, 0), {}
  local find = columns.create_finder(row_keys --[=[@as string[]]=])
  for index, name in ipairs(self.names) do
    keys[index] = row_keys[find(name)] or name
    if #rows > 0 and not find(name) and #row_keys >= #self.names then
      warn(("no row has `%s`, so that column is empty"):format(name))
    end
  end
  return keys
end

---Whether `row` has only the keys of the rows before it, as nearly every row of a stream does.
---@param row any
---@return boolean
function Encoder:has_known_keys(row)
  local is_key = self.is_key
  if type(row) ~= "table" or #self.keys == 0 then
    return false
  end
  for key in next, row do
    if not is_key[key] then
      return false
    end
  end
  return true
end

---@param rows table[]
---@param written_count integer
function Encoder:prepare(rows, written_count)
  if #rows == 1 and self:has_known_keys(rows[1]) then
    return
  end
  self.keys, self.is_key = self:resolve_keys(rows, written_count), {}
  if #self.keys == 0 and #rows > 0 then
    checks.refuse("row %d is empty, so the columns must be named in `columns`", written_count + 1)
  end
  for _, key in ipairs(self.keys) do
    self.is_key[key] = true
  end
end

---@param rows table[]
---@param first integer
---@param last integer
---@param written_count integer
---@return string lines
---@return integer non_finite_count
function Encoder:encode(rows, first, last, written_count)
  return tabular.encode_csv(rows, first, last, written_count, self.keys, self.separator, self.decimal)
end

---@return string
function Encoder:encode_header()
  local indices = {}
  for index in ipairs(self.names or {}) do
    indices[index] = index
  end
  local line = self.names and tabular.encode_csv({ self.names }, 1, 1, 0, indices, self.separator, ".")
  return self.bom .. (line or "")
end

---@param sample string[][]
---@return string? decimal_mark The decimal mark of the first unambiguous number.
---@return string? ambiguous_cell If there is none, the first ambiguous number.
local function detect_decimal_mark(sample)
  local ambiguous_cell
  for _, record in ipairs(sample) do
    for _, cell in ipairs(record) do
      if cell:find "%d[.,]%d" then
        local with_point, with_comma = numbers.parse_candidates(cell, 0)
        if (with_point == nil) ~= (with_comma == nil) then
          return with_point and "." or ","
        end
        ambiguous_cell = ambiguous_cell or with_point and cell
      end
    end
  end
  return nil, ambiguous_cell
end

---Adopts the columns, separator and decimal mark of the existing file that `reader` reads.
---@param reader ration.csv.Reader
---@param options ration.csv.WriteOptions
function Encoder:adopt_layout(reader, options)
  self.names, self.width, self.separator = reader.header, #reader.header, reader.layout.separator
  if self.separator == "," then
    self.decimal = "."
  elseif not options.decimal then
    local decimal_mark, ambiguous_cell = detect_decimal_mark(reader.layout.sample)
    if ambiguous_cell and not options.separator then
      checks.refuse(
        '%s: %s does not show the decimal mark; say decimal = "." or ","',
        reader.name,
        checks.show(ambiguous_cell)
      )
    end
    self.decimal = decimal_mark or "."
  end
end

---@param options ration.csv.WriteOptions
---@return ration.csv.Encoder
return function(options)
  local self = setmetatable({
    names = options.columns and columns.check_names(options.columns),
    width = options.columns and #options.columns,
    separator = checks.choice(options.separator or ",", "`separator`", { ",", ";", "\t", "|" }),
    decimal = checks.choice(options.decimal or ".", "`decimal`", { ".", "," }),
    keys = {},
    is_key = {},
    bom = options.bom and "\u{feff}" or "",
  }, Encoder)
  if self.separator == self.decimal then
    checks.refuse 'decimal = "," needs another separator, such as separator = ";"'
  end
  return self
end
