-- Fault injection: a call whose ticker is an error code returns that error. A transient error occurs once.
local results = require "sandbox.mrmarket.results"

---get_financials times out once for this ticker, so that a batch of ordinary tickers includes a transient error.
local SLOW_TICKER = "TSLA"

local has_failed = {}

---@param tool string
---@param arguments table<string, any>
---@return sandbox.Outcome?
return function(tool, arguments)
  local ticker = tostring(arguments.ticker or arguments.tickers and arguments.tickers[1])
  local code = ticker == SLOW_TICKER and tool == "get_financials" and "timeout" or ticker:lower()
  if results.IS_TRANSIENT[code] == nil or has_failed[tool .. ticker] then
    return nil
  end
  has_failed[tool .. ticker] = results.IS_TRANSIENT[code]
  if code == "ambiguous" then
    return results.create_error(
      code,
      "Several companies match. Ask again with CIK 0009000001 or CIK 0009000002."
    )
  end
  return results.create_error(code, "A synthetic failure.", code == "rate_limited" and 7 or nil)
end
