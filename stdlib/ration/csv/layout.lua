-- Finds the separator and the header of a CSV file from its first lines.
local checks = require "ration.checks"
local columns = require "ration.csv.columns"
local tabular = require "ration.tabular"

local SAMPLE_RECORDS = 50

-- On a tie the earlier separator wins, since commas also occur in text and numbers.
local SEPARATORS = { "\t", "|", ";", "," }

local COMMON_COLUMN_NAMES =
  { id = true, ticker = true, symbol = true, name = true, date = true, cik = true, isin = true }
local WATCHLIST_NAMES = { ticker = true, symbol = true }

---@class ration.csv.Record
---@field [integer] string
---@field line integer
---@field nonempty_count integer How many cells are not empty.
---@field is_comment boolean

---@class ration.csv.Layout
---@field separator string
---@field line integer Where the table starts.
---@field sample ration.csv.Record[]

---Reads up to SAMPLE_RECORDS records, and stops at a parse error. If `separator` is correct, the reader reports that
---error later.
---@param text string
---@param separator string
---@param first_line integer
---@return ration.csv.Record[]
local function read_sample(text, separator, first_line)
  local source <close> = tabular.open_text(text)
  local raw <close> = tabular.open_text(text)
  local records, raw_line_number, raw_line = {}, 0, ""
  source:split_at(separator)
  pcall(function()
    for _ = 2, first_line do
      source:line()
    end
    for _ = 1, SAMPLE_RECORDS do
      local cells, line = source:record()
      if not cells then
        return
      end
      while raw_line_number < line do
        raw_line, raw_line_number = raw:line() or "", raw_line_number + 1
      end
      local record = cells --[[@as ration.csv.Record]]
      record.line, record.nonempty_count, record.is_comment = line, 0, raw_line:find "^#" ~= nil
      for _, cell in ipairs(cells) do
        record.nonempty_count = record.nonempty_count + (cell ~= "" and 1 or 0)
      end
      records[#records + 1] = record
    end
  end)
  return records
end

---Returns the most frequent cell count that is at least `min_width`, and how many records have it.
---@param sample ration.csv.Record[]
---@param min_width integer
---@return integer width
---@return integer count
local function get_modal_width(sample, min_width)
  local counts, width, max_count = {}, 1, 0
  for _, record in ipairs(sample) do
    local count = (counts[#record] or 0) + 1
    counts[#record] = count
    if #record >= min_width and (count > max_count or count == max_count and #record > width) then
      width, max_count = #record, count
    end
  end
  return width, max_count
end

---@param record string[]
---@param predicate fun(cell: string): any
---@return boolean
local function has_match(record, predicate)
  for _, cell in ipairs(record) do
    if predicate(cell) then
      return true
    end
  end
  return false
end

---@param cell string
local function is_common_name(cell)
  return COMMON_COLUMN_NAMES[columns.normalize_name(cell)]
end

---@param cell string
local function is_numeric(cell)
  return cell:find "^[%d%p ]+$" and cell:find "%d"
end

---@param cell string
local function is_amount(cell)
  return is_numeric(cell) and not cell:find "^[12]%d%d%d$" and not cell:find "^%d%d%d%d%-%d%d"
end

---@param record ration.csv.Record
---@param required_names string[]
---@return boolean
local function has_all_names(record, required_names)
  local find = columns.create_finder(record)
  return not has_match(required_names, function(column_name)
    return not find(column_name)
  end)
end

---Returns the line of the first record that has all `required_names`. A record that starts with # is only a fallback.
---@param sample ration.csv.Record[]
---@param required_names string[]
---@return integer? line
local function find_header_by_names(sample, required_names)
  local commented_line
  for _, record in ipairs(#required_names > 0 and sample or {}) do
    if has_all_names(record, required_names) then
      if not record.is_comment then
        return record.line
      end
      commented_line = record.line
    end
  end
  return commented_line
end

---Whether there is evidence other than its width that `sample[index]`, and not a record above it, is the header.
---@param sample ration.csv.Record[]
---@param index integer
---@return boolean
local function is_header_row(sample, index)
  local record, above, below = sample[index], sample[index - 1], sample[index + 1] or {}
  return not has_match(record, is_amount)
    and (
      has_match(record, is_common_name)
      or above.is_comment
      or record.line > above.line + 1
      or has_match(below, is_numeric)
    )
end

---@param file_name string
---@param first ration.csv.Record
---@param second ration.csv.Record
local function raise_ambiguous_header(file_name, first, second)
  local message =
    "%s, line %d: %s could be the header, or a title above line %d; say which with header = %d or %d"
  checks.refuse(message, file_name, first.line, checks.show(first[1]), second.line, first.line, second.line)
end

---Chooses between the last line that starts with # and the record below it, when both are wide enough for the header.
---@param comment ration.csv.Record
---@param record ration.csv.Record
---@param below string[]
---@param file_name string
---@return integer line
local function choose_commented_header(comment, record, below, file_name)
  if has_match(record, is_common_name) then
    return record.line
  elseif has_match(comment, is_common_name) then
    return comment.line
  end
  local is_prose = comment[1]:find "^#+ " or not comment[1]:find "%w"
  local is_separated = record.line > comment.line + 1 or has_match(below, is_numeric)
  if not (is_prose and is_separated) or has_match(record, #record == 1 and is_numeric or is_amount) then
    raise_ambiguous_header(file_name, comment, record)
  end
  return record.line
end

---In a single-column file, width cannot distinguish a title from the header. Detects "ticker" or "symbol" below a
---title.
---@param sample ration.csv.Record[]
---@param file_name string
---@return integer? line
local function find_single_column_header(sample, file_name)
  local top, below = sample[1], sample[2] and sample[2].nonempty_count == 0 and sample[3] or sample[2]
  if not below or not WATCHLIST_NAMES[below[1]:lower()] or has_match(top, is_common_name) then
    return nil
  elseif below.line == top.line + 1 and not top[1]:find "[ #]" then
    raise_ambiguous_header(file_name, top, below)
  end
  return below.line
end

---Returns the header's line, skipping titles, comments and rows of column group names.
---@param sample ration.csv.Record[]
---@param file_name string
---@return integer line
local function guess_header(sample, file_name)
  local width, index = get_modal_width(sample, 1), 1
  local header_line = width == 1 and find_single_column_header(sample, file_name)
  if header_line then
    return header_line
  end
  ---@param record ration.csv.Record
  ---@param below ration.csv.Record
  local function is_preamble(record, below)
    if record.is_comment and (width == 1 or #record ~= width) then
      return true
    elseif has_match(record, is_common_name) then
      return false
    end
    local precedes_blank_line = below.line > record.line + 1
    local is_title = record.nonempty_count == 1 and record[1] ~= "" and width > 1
    local is_sparse = record.is_comment or precedes_blank_line or record.nonempty_count < below.nonempty_count
    return is_title
      or (#record < width and (precedes_blank_line or index > 1))
      or (is_sparse and has_match(below, is_common_name))
  end
  while sample[index + 1] and is_preamble(sample[index], sample[index + 1]) do
    index = index + 1
  end
  local above, record = sample[index - 1], sample[index]
  if
    above
    and above.is_comment
    and above.nonempty_count >= record.nonempty_count
    and not record.is_comment
  then
    return choose_commented_header(above, record, sample[index + 1] or {}, file_name)
  elseif index > 1 and not is_header_row(sample, index) then
    if sample[1].nonempty_count == 1 and sample[index].nonempty_count == 1 and #sample[1] == width then
      return sample[1].line -- one column, with separators left after it
    end
    raise_ambiguous_header(file_name, sample[1], sample[index])
  end
  return sample[index].line
end

---Returns the separators that occur outside quotes. A file that Ration wrote has at most one.
---@param text string
---@return string[]
local function find_separators(text)
  local found = {}
  local unquoted = text:find('"', 1, true) and text:gsub('"[^"]*"?', "") or text
  for _, separator in ipairs(SEPARATORS) do
    found[#found + 1] = unquoted:find(separator, 1, true) and separator or nil
  end
  return #found > 0 and found or { "," }
end

---Chooses the separator that yields a header with `required_names`, or else the most records of equal width.
---@param text string
---@param separators string[]
---@param first_line integer
---@param required_names string[]
---@return ration.csv.Layout layout Without `line` if no record has `required_names`.
local function choose_separator(text, separators, first_line, required_names)
  local best, best_score = nil, -1
  for _, separator in ipairs(separators) do
    local sample = read_sample(text, separator, first_line)
    local line = find_header_by_names(sample, required_names)
    local _, modal_count = get_modal_width(sample, 2)
    local score = modal_count + (line and SAMPLE_RECORDS + 1 or 0)
    if score > best_score then
      best, best_score = { separator = separator, line = line, sample = sample }, score
    end
  end
  return best --[[@as ration.csv.Layout]]
end

---@param source ration.Source
---@param file_name string For error messages.
---@param options { separator?: string, header?: boolean|integer }
---@param required_names string[] Names that the header must have.
---@return ration.csv.Layout
return function(source, file_name, options, required_names)
  local text = source:peek()
  if text:find "^%s*```" or text:find "^%s*<[!?h]" or text:find '^%s*%[?%s*{%s*"' then
    checks.refuse(
      "%s, line 1: %s is not CSV; save the table alone, as CSV",
      file_name,
      checks.show(text:match "%S+")
    )
  end
  local declared_separator = text:match '^"?[Ss][Ee][Pp]=([^\r\n])"?[,;\t]*[\r\n]'
  local explicit_separator = options.separator or declared_separator
  local has_header_line = type(options.header) == "number"
  local first_line = has_header_line and checks.integer(options.header, "`header`", 1)
    or declared_separator and 2
    or 1
  local layout = choose_separator(
    text,
    explicit_separator and { explicit_separator } or find_separators(text),
    first_line,
    required_names
  )
  if has_header_line or options.header == false or #layout.sample == 0 then
    layout.line = first_line
  end
  layout.line = layout.line or guess_header(layout.sample, file_name)
  return layout
end
