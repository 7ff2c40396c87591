-- A digest of the earnings calls that are new since the last run: what each said on your topics.
--   ration run scripts/earnings_calls.lua --param tickers=AAPL,MSFT --param topics=guidance,tariff
local ration = require "ration"
local mrmarket = require "ration.mrmarket"
local rows, state = ration.rows, ration.state

local params = ration.params {
  tickers = { "AAPL", "MSFT" },
  topics = { "guidance", "outlook", "buyback" },
  quotes = { default = 5, type = "integer", help = "the most sentences to quote on a topic from one call" },
  -- Each digest has a file of its own, since a later one does not repeat it.
  report = { default = ration.date.format(ration.date.now(), "earnings-calls-%Y%m%d-%H%M%S.html") },
}

-- By ticker, the date of the newest call included in a digest.
state.earnings_calls = state.earnings_calls or {}
local last_call_dates = state.earnings_calls

---Returns the calls after `last_call_dates[ticker]` (8 at most), or only the latest call for a new ticker.
---@param ticker string
---@return table[]
local function get_new_calls(ticker)
  local since = last_call_dates[ticker]
  return rows.filter(mrmarket.calls(ticker, since and 8 or 1), function(call)
    return not since or call.date > since
  end)
end

---@param text string
---@param topic string
---@return string[]
local function find_sentences(text, topic)
  local found = {}
  for sentence in text:gsub("([.!?])%s+", "%1\n"):gmatch "[^\n]+" do
    found[#found + 1] = sentence:lower():find(topic:lower(), 1, true) and sentence or nil
  end
  return found
end

local tickers = {}
for index, ticker in ipairs(params.tickers) do
  tickers[index] = ticker:upper()
end
local calls = rows.distinct(rows.concat(ration.map(tickers, get_new_calls)))
if not calls[1] then
  ration.log "No new earnings calls."
  return calls
end
local texts = ration.map(rows.column(calls, "id"), mrmarket.transcript)

local page = ration.report.new("Earnings calls", { subtitle = "New on " .. ration.date.today() })
local mentions = {}
for index, call in ipairs(calls) do
  page:heading(call.ticker .. ", " .. call.date)
  for _, topic in ipairs(params.topics) do
    local found = find_sentences(texts[index], topic)
    mentions[#mentions + 1] = { ticker = call.ticker, date = call.date, topic = topic, sentences = #found }
    page:heading(("%s: %d"):format(topic, #found), 2)
    page:list(table.move(found, 1, params.quotes, 1, {}))
  end
  if call.date > (last_call_dates[call.ticker] or "") then
    last_call_dates[call.ticker] = call.date
  end
end
ration.log("Wrote " .. page:write(params.report))

return ration.columns(mentions, { "ticker", "date", "topic", "sentences" })
