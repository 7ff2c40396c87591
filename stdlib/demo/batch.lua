-- What `ration demo` runs. Nothing in it waits, retries or counts offsets: it only tells what Ration did.
local ration = require "ration"
local mrmarket = ration.api "mrmarket"

local tickers = {}
for ticker in
  ("AAPL MSFT NVDA AMZN GOOGL META TSLA BRK.B AVGO JPM LLY V UNH XOM MA JNJ PG HD COST WMT NFLX KO"):gmatch "%S+"
do
  tickers[#tickers + 1] = ticker
end

ration.log(
  ("Asking for the statements of %d companies at once. Mr. Market allows 20 calls a minute."):format(#tickers)
)
local quarters = ration.map(tickers, function(ticker)
  local reply = mrmarket.get_financials:fetch { ticker = ticker, periods = 1 }
  if reply.attempts > 1 then
    ration.log(("%s failed for a moment, and answered on try %d."):format(ticker, reply.attempts))
  end
  return reply.data.data[1]
end)

local history = { ticker = "AAPL", dataset = "prices" }
local first = mrmarket.get_market_data(history)
local prices = mrmarket.get_market_data:all(history) -- its first page comes from the cache
if first.trimmed then
  ration.log(
    ("The server trimmed AAPL's prices to %d rows. Following its pages gave all %d."):format(
      #first.data,
      #prices
    )
  )
end

return ration.columns(quarters, { "ticker", "date", "revenue", "netIncome", "eps" })
