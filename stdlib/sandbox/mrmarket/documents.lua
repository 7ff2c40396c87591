-- The mock tools that list and read documents: one filing and one earnings call per quarterly report.
local days = require "sandbox.kit.days"
local kit = require "sandbox.kit"
local results = require "sandbox.mrmarket.results"

local documents = {}

local REPORT_COUNT = 24
local FIRST_SEARCHED_DAY = days.of(2001, 1, 1)

local SUBJECTS = { "Revenue", "Gross margin", "Demand in Europe", "Free cash flow", "Inventory", "Pricing" }
local CHANGES = { "rose by %d%%", "fell by %d%%", "came in %d%% above our plan", "moved by less than %d%%" }
local OUTLOOKS = {
  "Our guidance for the next quarter is growth of %d%%.",
  "The outlook for the year assumes a headwind of %d%% from currencies — mostly the € and the ¥.",
  "The board has approved a buyback of %d%% of our shares.",
}

---Returns a document that spans two or three text windows.
---@param id string
---@return string
local function generate_text(id)
  local random, lines = kit.random(id), { "Synthetic document " .. id .. "." }
  local function pick_random_item(list)
    return list[math.floor(random(1, #list + 1))]
  end
  for line = 1, math.floor(random(700, 1200)) do
    local sentence = line % 200 == 0 and pick_random_item(OUTLOOKS)
      or pick_random_item(SUBJECTS) .. " " .. pick_random_item(CHANGES) .. "."
    lines[#lines + 1] = (line % 8 == 1 and "\n\n" or " ") .. sentence:format(math.floor(random(1, 15)))
  end
  return table.concat(lines) .. "\n\nEnd of " .. id .. "."
end

---@param kind string
---@param ticker string
---@param from integer
---@param to integer
---@param rows table[] The company's documents dated `from` to `to` are appended, newest first.
---@return table[]
local function add_documents(kind, ticker, from, to, rows)
  for day = results.get_last_report_day(ticker, to), from, -results.QUARTER_DAYS do
    local date = days.text(day)
    rows[#rows + 1] = { id = ("%s-%s-%s"):format(kind, ticker, date), ticker = ticker, date = date }
  end
  return rows
end

---@param kind string
---@return sandbox.Tool lister
---@return sandbox.Tool reader
local function create_document_tools(kind)
  return {
    description = ("A company's %ss, newest first"):format(kind),
    arguments = { ticker = "string", cursor = "string" },
    required = { "ticker" },
    run = function(arguments, request)
      local today = results.get_today(request)
      local from = today - REPORT_COUNT * results.QUARTER_DAYS + 1
      local rows = add_documents(kind, results.parse_ticker(arguments.ticker), from, today, {})
      return results.get_cursor_page(rows, arguments.cursor)
    end,
  }, {
    description = ("The text of a %s, 15,000 characters at a time"):format(kind),
    arguments = { id = "string", offset = "integer" },
    required = { "id" },
    run = function(arguments)
      return arguments.id:find("^" .. kind .. "%-")
          and results.get_text_window(generate_text(arguments.id), arguments.offset)
        or results.create_error("not_found", ("No %s has that id."):format(kind))
    end,
  }
end

documents.list_filings, documents.read_filing = create_document_tools "filing"
documents.search_transcripts, documents.read_transcript = create_document_tools "transcript"

documents.search_filing_text = {
  description = "The filings that hold some words, from 2001 on",
  arguments = { query = "string", from = "string", to = "string", offset = "integer", limit = "integer" },
  required = { "query" },
  run = function(arguments, request)
    local today, rows = results.get_today(request), {}
    local from, to =
      results.parse_day(arguments.from, FIRST_SEARCHED_DAY), results.parse_day(arguments.to, today)
    results.check_argument(from >= FIRST_SEARCHED_DAY, "Full-text search starts in 2001.")
    results.check_argument((arguments.limit or 0) <= 100, "A page has at most 100 hits.")
    for _, company in ipairs(results.listed_companies) do
      if kit.random(arguments.query .. company.ticker)(0, 1) < 0.05 then
        add_documents("filing", company.ticker, from, math.min(to, today), rows)
      end
    end
    return results.get_offset_page(rows, { offset = arguments.offset, limit = arguments.limit or 100 })
  end,
}

return documents
