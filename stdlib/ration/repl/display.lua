-- Formats a value of any size to fit about one screen: rows as a table, anything else as Lua with nested tables
-- collapsed.
local core = require "ration.core"
local host = require "ration.repl.host"
local inspect = require "ration.inspect"
local json = require "ration.json"
local spelling = require "ration.spelling"

local display = {}

local MAX_ROWS, MAX_COLUMNS, MAX_LINES, MIN_LINES = 20, 60, 40, 8
local CELL_WIDTH, NESTED_WIDTH, KEY_WIDTH, NESTED_ITEMS = 200, 40, 60, 10
local MAX_SECRET_BYTES = 8192 -- kept past the visible text, so that redaction still matches a whole credential

---@class ration.repl.Limits
---@field width integer
---@field lines integer
---@field rows integer
---@field items integer The maximum for a nested table.

---@param count integer
---@param noun string
---@return string
local function format_count(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---@param value any
---@return boolean
local function is_plain_table(value)
  local metatable = type(value) == "table" and (getmetatable(value) or {})
  return type(metatable) == "table" and not metatable.__tostring and metatable.__name ~= "ration.api"
end
display.is_plain_table = is_plain_table

---@param value table
---@return integer count
---@return boolean is_list
local function count_entries(value)
  local count, length, is_list = 0, rawlen(value), true
  for key in next, value do
    count, is_list = count + 1, is_list and math.type(key) == "integer" and key >= 1 and key <= length
  end
  return count, is_list and count == length
end

-- Key order: numbers, integer strings by numeric value, other strings, then all other keys.
---@param value table
---@return any[]
local function get_sorted_keys(value)
  local numbers, numerals, strings, others = {}, {}, {}, {}
  for key in next, value do
    local is_numeral = type(key) == "string" and #key < 16 and (key == "0" or key:find "^[1-9]%d*$")
    local group = type(key) == "number" and numbers
      or is_numeral and numerals
      or type(key) == "string" and strings
      or others
    group[#group + 1] = is_numeral and tonumber(key) or key
  end
  table.sort(numbers)
  table.sort(numerals)
  table.sort(strings)
  for _, numeral in ipairs(numerals) do
    numbers[#numbers + 1] = tostring(numeral)
  end
  table.move(strings, 1, #strings, #numbers + 1, numbers)
  return table.move(others, 1, #others, #numbers + 1, numbers)
end

---@param value any Not a plain table.
---@param width integer
---@return string
local function format_scalar(value, width)
  if type(value) == "string" then
    return spelling.quote(value:sub(1, 4 * width + MAX_SECRET_BYTES), width)
  elseif math.type(value) == "float" and value - value == 0 then
    return (json.encode(value):gsub("^%-?%d+$", "%0.0"))
  elseif value ~= value then
    return "nan"
  end
  local metatable = getmetatable(value)
  local provider = type(metatable) == "table"
    and metatable.__name == "ration.api"
    and "provider " .. metatable.provider
  return value == core.null and "null"
    or type(value) == "number" and tostring(value)
    or (inspect.fit(provider or tostring(value), width))
end

---@param value any
---@return string
local function format_collapsed(value)
  local count, is_list = count_entries(value)
  return is_list and ("[%s]"):format(format_count(count, "item"))
    or ("{%s}"):format(format_count(count, "field"))
end

---@param key any
---@return string
local function format_key(key)
  if spelling.is_name(key) then
    return inspect.fit(key, KEY_WIDTH) .. " = "
  end
  return ("[%s] = "):format(is_plain_table(key) and format_collapsed(key) or format_scalar(key, KEY_WIDTH))
end

---@param text string
---@return integer
local function get_display_width(text)
  return (select(2, inspect.fit(text)))
end

---Returns `value` in full on one line, or nil if that exceeds `width` columns.
---@param value any
---@param width integer
---@return string?
local function try_format_inline(value, width)
  if not is_plain_table(value) then
    local text = format_scalar(value, math.max(width, 0) + 8)
    return get_display_width(text) <= width and text or nil
  elseif next(value) == nil then
    return "{}"
  elseif rawlen(value) > width then
    return nil
  end
  local count, is_list = count_entries(value)
  local parts, remaining_width = {}, width - #"{  }"
  if 3 * count - 2 > remaining_width then
    return nil
  end
  for index, key in ipairs(get_sorted_keys(value)) do
    local name = is_list and "" or format_key(key)
    local text = try_format_inline(rawget(value, key), remaining_width - get_display_width(name))
    if not text then
      return nil
    end
    parts[index] = name .. text
    remaining_width = remaining_width - get_display_width(parts[index]) - #", "
  end
  return "{ " .. table.concat(parts, ", ") .. " }"
end

---Returns `value` on one line, collapsing a table that exceeds `width`.
---@param value any
---@param width integer
---@return string
function display.format_inline(value, width)
  return is_plain_table(value) and (try_format_inline(value, width) or format_collapsed(value))
    or format_scalar(value, math.max(width, 12))
end

---@class ration.repl.Node
---@field value any
---@field prefix string
---@field indent string
---@field text? string Nil for a table that does not fit on one line.
---@field children? ration.repl.Node[] Nil until the node is expanded.
---@field hidden_count? integer

---@param value any
---@param name string
---@param indent string
---@param limits ration.repl.Limits
---@return ration.repl.Node
local function create_node(value, name, indent, limits)
  local width = limits.width - #indent - get_display_width(name) - #","
  local text = is_plain_table(value) and try_format_inline(value, width)
    or not is_plain_table(value) and display.format_inline(value, width)
  return { value = value, prefix = indent .. name, indent = indent, text = text or nil }
end

-- Expands nodes breadth-first until `limits.lines` is reached.
---@param root ration.repl.Node
---@param limits ration.repl.Limits
local function expand_nodes(root, limits)
  local queue, remaining_lines, seen = { root }, limits.lines - 1, {}
  for _, node in ipairs(queue) do
    local count, is_list = 0, false
    if not node.text and not seen[node.value] and remaining_lines > 1 then
      count, is_list = count_entries(node.value)
    end
    local shown = math.min(
      count,
      node == root and remaining_lines - 2 or count > 2 * limits.items and limits.items or count
    )
    local cost = shown + (shown < count and 2 or 1)
    if count > 0 and cost <= remaining_lines then
      local keys = not is_list and get_sorted_keys(node.value)
      node.children, node.hidden_count, remaining_lines, seen[node.value] =
        {}, count - shown, remaining_lines - cost, true
      for index = 1, shown do
        local key = keys and keys[index] or index
        node.children[index] =
          create_node(rawget(node.value, key), keys and format_key(key) or "", node.indent .. "  ", limits)
        queue[#queue + 1] = node.children[index]
      end
    end
  end
end

---@param lines string[]
---@param node ration.repl.Node
---@param suffix string
---@return string[] lines
local function add_node(lines, node, suffix)
  if not node.children then
    lines[#lines + 1] = node.prefix .. (node.text or format_collapsed(node.value)) .. suffix
    return lines
  end
  lines[#lines + 1] = node.prefix .. "{"
  for _, child in ipairs(node.children) do
    add_node(lines, child, ",")
  end
  lines[#lines + 1] = node.hidden_count > 0 and ("%s  … %d more"):format(node.indent, node.hidden_count)
    or nil
  lines[#lines + 1] = node.indent .. "}" .. suffix
  return lines
end

---@param value any
---@return any
local function format_cell(value)
  if type(value) == "string" then
    return (inspect.fit(value:sub(1, 4 * CELL_WIDTH + MAX_SECRET_BYTES), CELL_WIDTH))
  end
  local is_json = type(value) == "boolean"
    or value == core.null
    or type(value) == "number" and value - value == 0
  if is_json then
    return value
  end
  return display.format_inline(value, NESTED_WIDTH)
end

---@param row any
---@param key any
---@param columns table<string, true> The column names of `row` are added to it.
---@return table? cells Nil if `row` is not a record.
local function format_row(row, key, columns)
  local cells = { ["#"] = format_cell(key) }
  if row == core.null then
    return cells
  elseif not is_plain_table(row) or count_entries(row) > MAX_COLUMNS then
    return nil
  end
  for name, value in next, row do
    if type(name) ~= "string" or name == "#" then
      return nil
    end
    local shown = inspect.fit(name, CELL_WIDTH)
    cells[shown], columns[shown] = format_cell(value), true
  end
  return cells
end

-- Whether the first two values of `value` are tables that share a key. Only then is a map displayed as rows.
---@param value table
---@return boolean
local function has_similar_records(value)
  local key, first = next(value)
  local _, second = next(value, key)
  for name in next, is_plain_table(first) and is_plain_table(second) and first or {} do
    if rawget(second, name) ~= nil then
      return true
    end
  end
  return false
end

---@param value table
---@param limits ration.repl.Limits
---@return string? text Nil if `value` is not a collection of rows.
local function format_rows(value, limits)
  local count, is_list = count_entries(value)
  if count == 0 or not is_list and not has_similar_records(value) then
    return nil
  end
  local keys, shown, rows, columns =
    not is_list and get_sorted_keys(value), math.min(count, limits.rows), {}, {}
  local head_count = shown < count and shown // 2 or count
  for row_index = 1, shown do
    local index = row_index <= head_count and row_index or count - shown + row_index
    local key = keys and keys[index] or index
    rows[row_index] = format_row(rawget(value, key), key, columns)
    if not rows[row_index] then
      return nil
    end
  end
  if next(columns) == nil or count_entries(columns) > MAX_COLUMNS then
    return nil
  end
  local lines = {}
  for line in host.draw(rows, value, limits.width):gmatch "(.-)\n" do
    lines[#lines + 1] = line
  end
  if shown < count then
    table.insert(lines, head_count + 3, "…")
    lines[#lines + 1] = ("(%d of %d rows; .all shows every one)"):format(shown, count)
  end
  return table.concat(lines, "\n")
end

---@param text string
---@param limits ration.repl.Limits
---@return string
local function format_text(text, limits)
  local max_characters = math.min(limits.lines * limits.width, #text)
  local printable_text = inspect.printable(text:sub(1, 4 * max_characters + MAX_SECRET_BYTES)):gsub("\n$", "")
  local lines, remaining_lines, is_truncated =
    {}, limits.lines - 1, #text > 4 * max_characters + MAX_SECRET_BYTES
  for line in (printable_text .. "\n"):gmatch "(.-)\n" do
    local spaced = line:gsub("\t", "    ")
    local shown, width = inspect.fit(spaced, remaining_lines * limits.width)
    is_truncated = is_truncated or remaining_lines <= 0 or shown ~= spaced
    if remaining_lines <= 0 then
      break
    end
    lines[#lines + 1], remaining_lines =
      shown, remaining_lines - math.max(1, (width + limits.width - 1) // limits.width)
  end
  lines[#lines + 1] = is_truncated and ("(the start of %d bytes; .all shows them all)"):format(#text) or nil
  return table.concat(lines, "\n")
end

---@param is_untruncated? boolean
---@return ration.repl.Limits
local function get_limits(is_untruncated)
  local width, height = host.screen()
  if is_untruncated then
    return { width = width, lines = 1 << 40, rows = 1 << 40, items = 1 << 40 }
  end
  local lines = math.max(MIN_LINES, math.min(height - 2, MAX_LINES))
  return { width = width, lines = lines, rows = math.min(lines - 5, MAX_ROWS), items = NESTED_ITEMS }
end

---@param value any
---@param is_untruncated? boolean Disables the limits on rows, fields and lines.
---@return string
function display.format_value(value, is_untruncated)
  local limits = get_limits(is_untruncated)
  if type(value) == "string" and (#value > limits.width - 2 or value:find "\n") then
    return format_text(value, limits)
  elseif not is_plain_table(value) then
    return format_scalar(value, limits.width * MAX_ROWS)
  end
  local rows = format_rows(value, limits)
  if rows then
    return rows
  end
  local root = create_node(value, "", "", limits)
  expand_nodes(root, limits)
  return table.concat(add_node({}, root, ""), "\n")
end

return display
