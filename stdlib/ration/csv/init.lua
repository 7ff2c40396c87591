local checks = require "ration.checks"
local core = require "ration.core"
local file = require "ration.file"
local new_encoder = require "ration.csv.encoder"
local new_reader = require "ration.csv.reader"
local stream = require "ration.stream"
local tabular = require "ration.tabular"

---CSV as spreadsheets and people save it. See [CSV and JSON Lines](../csv.md).
---@class ration.csv
local csv = {}

---@alias ration.csv.Type "string"|"number"|"integer"|"percent"|"boolean"|"date"|"time"|fun(text: string): any

---@class ration.csv.ReadOptions
---@field types? table<string, ration.csv.Type> Columns to convert. Every other cell is a string.
---@field columns? string[] The only columns to keep.
---@field missing? string[] Cells that read as nil, in any column.
---@field header? integer|false The header's line; or false if there is none, and `columns` names the columns.
---@field separator? string One character. Commas, semicolons, tabs and bars are recognised without it.
---@field decimal? "."|"," The decimal mark, if no number in the file shows it.
---@field date_order? "mdy"|"dmy"|"ymd" The order of dates, if no date in the file shows it.
---@field zone? string The zone of times that have no offset.
---@field totals? "drop"|"keep" What to do with a last row labelled "Total".
---@field encoding? string Such as "windows-1252" or "utf-16". UTF-8 by default.

---@class ration.csv.WriteOptions
---@field columns? string[] The columns, in order.
---@field separator? ","|";"|"\t"|"|" A comma by default, or a tab in a `.tsv` file.
---@field decimal? "."|"," A point by default.
---@field bom? boolean Starts the file with a byte-order mark, by which Excel detects UTF-8.

local READ_OPTIONS = {
  "types",
  "columns",
  "missing",
  "header",
  "separator",
  "decimal",
  "date_order",
  "zone",
  "totals",
  "encoding",
}
local WRITE_OPTIONS = { "columns", "separator", "decimal", "bom" }

---@param options any
---@return ration.csv.ReadOptions
local function check_read_options(options)
  options = checks.options(options, READ_OPTIONS)
  local separator = options.separator or ","
  if type(separator) ~= "string" or not separator:find "^[\t -!#-~]$" then
    checks.refuse("`separator` must be one character, not %s", checks.show(separator))
  elseif options.zone then
    require("ration.date").today(options.zone) -- raises for an unknown zone, which would otherwise be a cell error
  end
  return options
end

---@param reader ration.csv.Reader
---@return table[]
local function read_all(reader)
  local rows, names = reader:read_all(), reader:get_names()
  return #names > 0 and core.columns(rows, names) or rows
end

---The rows of a file, keyed by its header. Names match in any letter case, and with spaces for underscores.
---
---```lua
---local holdings = csv.read("holdings.csv", { types = { shares = "number", bought = "date" } })
---```
---@param path string
---@param options? ration.csv.ReadOptions
---@return table[] rows
function csv.read(path, options)
  options = check_read_options(options)
  local source <close> = tabular.open(path, options.encoding)
  return read_all(new_reader(source, path, options))
end

---The same rows one at a time, for a file that is too large to hold.
---
---```lua
---for trade in csv.each("trades.csv", { types = { size = "integer" } }) do volume = volume + trade.size end
---```
---@param path string
---@param options? ration.csv.ReadOptions
---@return fun(): table? next_row
function csv.each(path, options)
  options = check_read_options(options)
  local source = tabular.open(path, options.encoding)
  local reader, batch, batch_index, has_more = new_reader(source, path, options), {}, 0, true
  local function next_row()
    batch_index = batch_index + 1
    if not batch[batch_index] and has_more then
      batch, batch_index = {}, 1
      has_more = reader:read_until_resolved(batch)
    end
    return batch[batch_index]
  end
  ---@diagnostic disable-next-line: redundant-return-value
  return next_row, nil, nil, source -- `for` closes it, however the loop ends
end

---The rows of CSV text, such as a provider's response.
---
---```lua
---csv.decode("Symbol;Price\nNA;12,5", { types = { price = "number" } })[1].price --> 12.5
---```
---@param text string
---@param options? ration.csv.ReadOptions
---@return table[] rows
function csv.decode(text, options)
  options = check_read_options(options)
  if options.encoding then
    checks.refuse "`encoding` is for files; text must be UTF-8"
  end
  local source <close> = tabular.open_text(text)
  return read_all(new_reader(source, "the text", options))
end

---@param path string? Nil for text.
---@param options any
---@param drops_unknown_keys? boolean
---@return ration.csv.Encoder
local function create_encoder(path, options, drops_unknown_keys)
  options = checks.options(options, WRITE_OPTIONS)
  local encoder = new_encoder(options)
  if path then
    local is_tsv = tabular.get_path_format(path) == "tsv" and (options.separator or "\t") == "\t"
    tabular.check_path_format(path, is_tsv and "tsv" or "csv")
    encoder.separator = is_tsv and "\t" or encoder.separator
  end
  encoder.drops_unknown_keys = drops_unknown_keys and encoder.names ~= nil
  return encoder
end

---Replaces a file all at once. A list gives the columns of all its rows, or just `columns`. An iterator is
---streamed, as by `csv.writer`.
---
---```lua
---csv.write("out/prices.csv", prices, { columns = { "date", "close" } })
---```
---@param path string
---@param rows table[]|fun(): table?
---@param options? ration.csv.WriteOptions
---@return string destination The path that was written.
function csv.write(path, rows, options)
  return stream.write(path, rows, create_encoder(path, options, type(rows) == "table"))
end

---Starts a file that is written a row at a time. Its columns are `columns`, or those of the first row, and a row
---with any other is an error.
---
---```lua
---local out <close> = csv.writer "out/filings.csv"
---out:write { form = "10-K" }
---out:finish()
---```
---@param path string
---@param options? ration.csv.WriteOptions
---@return ration.RowWriter
function csv.writer(path, options)
  return stream.create_writer(path, create_encoder(path, options))
end

---Adds a row or a list of rows, all or none, in the layout of the file. A column that the file lacks is an error.
---`options` shape a file that is not there yet.
---@param path string
---@param rows table|table[]
---@param options? ration.csv.WriteOptions
---@return string destination The path that was written.
function csv.append(path, rows, options)
  local encoder, destination = create_encoder(path, options), file.destination(path)
  local exists, source_or_error = pcall(tabular.open, path, nil, true)
  if exists then
    local source <close> = source_or_error
    local reader = new_reader(source, destination, { separator = options and options.separator })
    if #reader.header > 0 then
      encoder:adopt_layout(reader, options or {})
    end
    for _ in ipairs(reader.layout.sample) do
      source:record() -- raises for a non-UTF-8 file, which appending UTF-8 would corrupt
    end
  elseif
    (source_or_error --[[@as table]]).code ~= "not_found"
  then
    error(source_or_error)
  end
  return stream.append(path, rows, encoder)
end

---The text that `csv.write` would write.
---
---```lua
---csv.encode { { ticker = "NA", change = -1.5 } } --> "ticker,change\nNA,-1.5\n"
---```
---@param rows table[]
---@param options? ration.csv.WriteOptions
---@return string
function csv.encode(rows, options)
  local encoder = create_encoder(nil, options, true)
  local lines = stream.encode("csv.encode", stream.check_list(rows), encoder)
  return encoder:encode_header() .. lines
end

return checks.publish(csv)
