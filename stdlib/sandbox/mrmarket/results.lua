-- Helpers shared by the mock tools: argument parsing, errors and pagination.
local days = require "sandbox.kit.days"
local json = require "ration.json"
local kit = require "sandbox.kit"
local listings = require "sandbox.edgar.companies"
local mcp = require "sandbox.kit.mcp"

local results = {}

local MAX_PAGE_BYTES, WINDOW_CHARACTERS, DAY = 40000, 15000, 86400

---By error code, whether the error is transient.
results.IS_TRANSIENT = {
  rate_limited = true,
  source_rate_limited = true,
  service_unavailable = true,
  timeout = true,
  source_unavailable = false,
  daily_allowance_used = false,
  invalid_input = false,
  ambiguous = false,
  result_too_large = false,
  not_found = false,
  not_saved = false,
  access_revoked = false,
}

---@param code string
---@param message string
---@param wait? integer
---@return sandbox.Outcome
function results.create_error(code, message, wait)
  return mcp.failure { code = code, message = message, retryAfterSeconds = wait }
end

---Raises the tool error `invalid_input` with `message` unless `condition` is truthy.
---@param condition any
---@param message string
function results.check_argument(condition, message)
  if not condition then
    error(results.create_error("invalid_input", message))
  end
end

---Wraps `run` to return the tool errors that it raises. Other errors propagate.
---@param run sandbox.Run
---@return sandbox.Run
function results.catch_tool_errors(run)
  return function(arguments, request)
    local ok, outcome = pcall(run, arguments, request)
    return (ok or type(outcome) == "table") and outcome or error(outcome, 0)
  end
end

---The companies that searches and the calendar list, shared with the EDGAR mock.
results.listed_companies = listings.listed

---Returns `value` in upper case. Raises `not_found` unless it is a ticker of up to five letters with an optional
---share class, a CIK, or a transient error code (see faults.lua).
---@param value any
---@return string
function results.parse_ticker(value)
  local ticker = tostring(value):upper()
  local stem = ticker:match "^%u+$" or ticker:match "^(%u+)[.-]%u$"
  if not (stem and #stem <= 5 or ticker:find "^%d+$" or results.IS_TRANSIENT[ticker:lower()]) then
    error(results.create_error("not_found", "No company has the ticker " .. ticker .. "."))
  end
  return ticker
end

---@param request sandbox.Request
---@return integer
function results.get_today(request)
  return math.floor(request.now / DAY)
end

---@param date? string
---@param default integer
---@return integer day Since 1970.
function results.parse_day(date, default)
  results.check_argument(not date or days.read(date), "Write dates as YYYY-MM-DD.")
  return days.read(date) or default
end

---The days from one report of a company to its next.
results.QUARTER_DAYS = 91

---@param ticker string
---@param day integer
---@return integer day Of the company's last report by then.
function results.get_last_report_day(ticker, day)
  return day - (day + math.floor(kit.random(ticker)(0, 13)) * 7 + 1) % results.QUARTER_DAYS
end

---Returns the page of `rows` at `arguments.offset`, limited by `arguments.limit` and MAX_PAGE_BYTES.
---@param rows table[]
---@param arguments { offset?: integer, limit?: integer }
---@return table
function results.get_offset_page(rows, arguments)
  local offset, data, bytes = arguments.offset or 0, json.array {}, 0
  results.check_argument(offset >= 0, "offset must not be negative.")
  local last = math.min(#rows, offset + (arguments.limit or #rows))
  for index = offset + 1, last do
    bytes = bytes + #json.encode(rows[index]) + 1
    if bytes > MAX_PAGE_BYTES then
      break
    end
    data[#data + 1] = rows[index]
  end
  local next_offset = offset + #data
  return {
    data = data,
    page = { nextOffset = next_offset < #rows and next_offset or json.null },
    trimmed = next_offset < last or nil,
  }
end

---Ten rows from `cursor` on.
---@param rows table[]
---@param cursor? string
---@return table
function results.get_cursor_page(rows, cursor)
  local offset = tonumber((cursor or "after-0"):match "^after%-(%d+)$")
  results.check_argument(offset, "That is no cursor of this tool.")
  local page = results.get_offset_page(rows, { offset = offset, limit = 10 })
  local next_offset = page.page.nextOffset
  return { data = page.data, nextCursor = next_offset ~= json.null and "after-" .. next_offset or nil }
end

---@param text string
---@param offset? integer In characters.
---@return table
function results.get_text_window(text, offset)
  offset = offset or 0
  local first = offset >= 0 and utf8.offset(text, offset + 1)
  results.check_argument(first, "offset is outside the text.")
  local end_position = utf8.offset(text, offset + WINDOW_CHARACTERS + 1) or #text + 1
  return {
    text = text:sub(first --[[@as integer]], end_position - 1),
    page = { nextOffset = end_position <= #text and offset + WINDOW_CHARACTERS or json.null },
  }
end

return results
