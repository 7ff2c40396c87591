-- Converts the cells of typed columns. The decimal mark (1.234) and the date order (01/02/2027) are conventions of the
-- whole file: an ambiguous cell stays pending until another cell determines the convention, and is an error if none
-- does.
local checks = require "ration.checks"
local numbers = require "ration.csv.numbers"

local show = checks.show

---@class ration.csv.FormatConvention
---@field option string The name of the read option that sets it.
---@field choices string[]
---@field choice? string
---@field deciding_cell? ration.csv.Cell
---@field pending { cell: ration.csv.Cell, candidates: table<string, any> }[]

---@class ration.csv.Cell
---@field text string
---@field key string|integer
---@field line integer
---@field row table
---@field requires_integer? boolean

---@class ration.csv.Cells
---@field name string
---@field separator string
---@field source ration.Source
---@field zone? string
---@field decimal ration.csv.FormatConvention
---@field order ration.csv.FormatConvention
---@field missing table<string, true>
---@field currencies table<string|integer, string>
local Cells = {}
Cells.__index = Cells

---@param words string
---@param value boolean
---@param set table<string, boolean>
---@return table<string, boolean>
local function add_words(words, value, set)
  for word in words:gmatch "%S+" do
    set[word] = value
  end
  return set
end

local BOOLEANS = add_words("true yes y t 1", true, add_words("false no n f 0", false, {}))

---@param cell ration.csv.Cell
---@param message string A format string.
---@param ... any
function Cells:raise_cell_error(cell, message, ...)
  local location = ("%s, line %d, column %s"):format(self.name, cell.line, cell.key)
  checks.refuse("%s: %s %s", location, show(cell.text), message:format(...))
end

---@param cell ration.csv.Cell
---@param expected string
function Cells:raise_type_error(cell, expected)
  self:raise_cell_error(
    cell,
    "is not %s; correct it, list it in `missing`, or give the column another type",
    expected
  )
end

---@param cell ration.csv.Cell
---@param value any
---@return any
function Cells:coerce_value(cell, value)
  if not cell.requires_integer then
    return value
  end
  local is_exact = math.type(value) == "integer" or math.abs(value) < 2 ^ 53
  return is_exact and math.tointeger(value) or self:raise_type_error(cell, "a whole number")
end

---@param convention ration.csv.FormatConvention
---@param choice string
---@param cell ration.csv.Cell?
function Cells:resolve_convention(convention, choice, cell)
  convention.choice, convention.deciding_cell = choice, cell
  for _, entry in ipairs(convention.pending) do
    entry.cell.row[entry.cell.key] = self:coerce_value(entry.cell, entry.candidates[choice])
  end
  convention.pending = {}
  if convention == self.decimal then
    self.source:set_decimal(choice)
  end
end

---Chooses between `first` and `second`, the cell's values under the two choices of `convention`; at least one is
---non-nil. Returns nil and queues the cell if it is ambiguous.
---@param convention ration.csv.FormatConvention
---@param cell ration.csv.Cell
---@param first any
---@param second any
---@return any
function Cells:choose_candidate(convention, cell, first, second)
  if first == second then
    return self:coerce_value(cell, first)
  end
  local candidates = { [convention.choices[1]] = first, [convention.choices[2]] = second }
  if not convention.choice and first and second then
    table.insert(convention.pending, { cell = cell, candidates = candidates })
    return nil
  elseif not convention.choice then
    self:resolve_convention(convention, convention.choices[first and 1 or 2], cell)
  end
  local deciding_cell = convention.deciding_cell
  if candidates[convention.choice] == nil and deciding_cell then
    self:raise_cell_error(
      cell,
      "is not written like %s on line %d; write them all one way",
      show(deciding_cell.text),
      deciding_cell.line
    )
  elseif candidates[convention.choice] == nil then
    self:raise_cell_error(cell, "does not fit %s = %q", convention.option, convention.choice)
  end
  return self:coerce_value(cell, candidates[convention.choice])
end

---Whether any cell is pending on an unresolved convention.
---@return boolean
function Cells:has_pending()
  return self.decimal.pending[1] ~= nil or self.order.pending[1] ~= nil
end

---Raises if a cell is still pending.
function Cells:finish()
  for _, convention in ipairs { self.decimal, self.order } do
    local entry, first, second = convention.pending[1], table.unpack(convention.choices)
    if entry then
      local message = "could be %s or %s, and no other cell shows which; say %s = %q or %q"
      self:raise_cell_error(
        entry.cell,
        message,
        entry.candidates[first],
        entry.candidates[second],
        convention.option,
        first,
        second
      )
    end
  end
end

---@param cell ration.csv.Cell
---@param text string
---@param exponent_shift integer
---@return number? with_point
---@return number? with_comma
function Cells:parse_candidates(cell, text, exponent_shift)
  local with_point, with_comma, currency = numbers.parse_candidates(text, exponent_shift)
  if not with_point and not with_comma then
    self:raise_type_error(
      cell,
      text:find "%%$" and 'a number (the type "percent" reads 5% as 0.05)'
        or text:find "^%-?%d+$" and "within 64 bits"
        or "a number"
    )
  end
  self.currencies[cell.key] = self.currencies[cell.key] or currency
  if currency and currency ~= self.currencies[cell.key] then
    self:raise_cell_error(
      cell,
      "is in a column of %s; put each currency in its own column",
      self.currencies[cell.key]
    )
  end
  -- In a comma-separated file, assume that the point in 1.234 is a decimal point.
  if self.separator == "," and not self.decimal.choice and with_point and text:find(".", 1, true) then
    return with_point, nil
  end
  return with_point, with_comma
end

-- The converter of a trimmed cell, by type name.
local CONVERTERS = {}

---@param self ration.csv.Cells
---@param cell ration.csv.Cell
---@param text string
---@return any
function CONVERTERS.number(self, cell, text)
  return self:choose_candidate(self.decimal, cell, self:parse_candidates(cell, text, 0))
end

---@param self ration.csv.Cells
---@param cell ration.csv.Cell
---@param text string
---@return any
function CONVERTERS.percent(self, cell, text)
  local digits, count = text:gsub("%%", "")
  if count ~= 1 then
    self:raise_type_error(cell, "a percentage such as 5%")
  end
  return self:choose_candidate(self.decimal, cell, self:parse_candidates(cell, digits, -2))
end

---@param self ration.csv.Cells
---@param cell ration.csv.Cell
---@param text string
---@return any
function CONVERTERS.integer(self, cell, text)
  local with_point, with_comma = self:parse_candidates(cell, text, 0)
  if self.separator == "," and not self.decimal.choice and with_point and with_point ~= with_comma then
    with_comma = nil -- a count such as "1,200"
  end
  cell.requires_integer = true
  return self:choose_candidate(self.decimal, cell, with_point, with_comma)
end

---@param self ration.csv.Cells
---@param cell ration.csv.Cell
---@param text string
---@return any
function CONVERTERS.boolean(self, cell, text)
  local value = BOOLEANS[text:lower()]
  if value == nil then
    self:raise_type_error(cell, "true or false")
  end
  return value
end

---Years of two digits run from 1969 to 2068, as in strptime.
---@param parse function
---@param text string
---@param order string
---@param zone string?
---@return string?
local function try_parse_date(parse, text, order, zone)
  local ok, value = pcall(parse, text, { order = order, century = 2000, zone = zone })
  if ok and value >= "2069" then
    ok, value = pcall(parse, text, { order = order, century = 1900, zone = zone })
  end
  return ok and value or nil
end

for name, parser in pairs { date = "parse", time = "time" } do
  CONVERTERS[name] = function(self, cell, text)
    local parse, convention = require("ration.date")[parser], self.order
    local parsed = convention.choice and try_parse_date(parse, text, convention.choice, self.zone)
    if parsed then
      return parsed
    end
    local month_first, day_first =
      try_parse_date(parse, text, "mdy", self.zone), try_parse_date(parse, text, "dmy", self.zone)
    if not month_first and not day_first then
      self:raise_type_error(
        cell,
        name == "date" and "a date such as 2027-01-04" or "a time such as 2027-01-04T21:15:00Z"
      )
    end
    return self:choose_candidate(convention, cell, month_first, day_first)
  end
end

---@param cell ration.csv.Cell
---@param kind ration.csv.Type
---@return any
function Cells:convert(cell, kind)
  local text = cell.text
  if self.missing[text] then
    return nil
  elseif kind == "string" then
    return text
  elseif type(kind) == "function" then
    local ok, value = pcall(kind, text)
    if not ok then
      self:raise_cell_error(
        cell,
        "was refused: %s",
        type(value) == "table" and value.message or tostring(value)
      )
    end
    return value
  end
  text = text:gsub("\u{a0}", " "):match "^%s*(.*%S)" or ""
  if not numbers.MISSING[text:lower()] then
    return CONVERTERS[kind](self, cell, text)
  end
end

---@param source ration.Source
---@param name string
---@param separator string
---@param options ration.csv.ReadOptions
---@return ration.csv.Cells
return function(source, name, separator, options)
  local self = setmetatable({
    source = source,
    name = name,
    separator = separator,
    zone = options.zone,
    decimal = { option = "decimal", choices = { ".", "," }, pending = {} },
    order = { option = "date_order", choices = { "mdy", "dmy" }, pending = {} },
    currencies = {},
    missing = {},
  }, Cells)
  for _, text in ipairs(options.missing or {}) do
    self.missing[text] = true
  end
  if options.decimal then
    self:resolve_convention(self.decimal, checks.choice(options.decimal, "`decimal`", self.decimal.choices))
  end
  if options.date_order then
    self:resolve_convention(
      self.order,
      checks.choice(options.date_order, "`date_order`", { "mdy", "dmy", "ymd" })
    )
  end
  return self
end
