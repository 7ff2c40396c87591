-- Compares the companies of a watchlist on Mr. Market, printed and as a report. Two calls for every four companies.
--   ration run scripts/watchlist.lua --param watchlist=scripts/watchlist.csv
local ration = require "ration"
local mrmarket = require "ration.mrmarket"
local rows = ration.rows

local params = ration.params {
  watchlist = { required = true, help = "a CSV file with a column of tickers; its other columns are kept" },
  column = { default = "ticker", help = "the name of that column" },
  report = { default = "watchlist.html", help = "a .html or .md file, or nothing for no report" },
}

local listed = ration.csv.read(params.watchlist, { types = { [params.column] = string.upper } })
listed = rows.distinct(rows.drop_missing(rows.rename(listed, { ticker = params.column }), "ticker"), "ticker")
assert(listed[1], params.watchlist .. " lists no tickers")

local metrics = mrmarket.compare(rows.column(listed, "ticker"))
for _, row in ipairs(rows.anti_join(listed, metrics, "ticker")) do
  warn("Mr. Market gave no row for " .. row.ticker)
end
local compared = rows.left_join(listed, metrics, "ticker")

if params.report ~= "" then
  local page = ration.report.new("Watchlist", { subtitle = "From Mr. Market, " .. ration.date.today() })
  page:table(compared)
  -- The server defines the metrics and their units, so each is charted unchanged.
  for _, column in ipairs(rows.columns(metrics)) do
    local numeric_rows = rows.filter(metrics, function(row)
      return type(row[column]) == "number"
    end)
    if numeric_rows[1] then
      page:bar(rows.sort(numeric_rows, "-" .. column), { x = "ticker", y = column, half = true })
    end
  end
  ration.log("Wrote " .. page:write(params.report))
end

return compared
