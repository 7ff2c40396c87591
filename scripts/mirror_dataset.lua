-- For holders of FirmTape's DATASET licence: keeps a copy of the archive. The first run fetches every session, and each
-- later one only those that are new. It needs the key and the path that docs/firmtape.md describes.
--   ration run scripts/mirror_dataset.lua --param folder=archive
local ration = require "ration"
local firmtape = require "ration.firmtape"
local dataset = ration.api "firmtape_dataset"

local params = ration.params {
  folder = "archive",
  from = { default = "2022-04-14", help = "the first day to keep" },
  suffix = { default = ".json", help = "how the files' names end" },
}

local totals = { downloaded = 0, bytes = 0, already_there = 0 }
local missing = ration.json.array {}

-- Only finished days, since an existing file is never downloaded again.
local days = ration.date.trading_days(params.from, firmtape.last_finished_day())
ration.map(days, function(day)
  local path = ("%s/%s/%s%s"):format(params.folder, day:sub(1, 4), day, params.suffix)
  local ok, result = pcall(dataset.session --[[@as function]], { day = day }, { download = path })
  if not ok and result.code == "not_found" then
    missing[#missing + 1] = day -- the next run retries it
  elseif not ok then
    error(result)
  elseif result.skipped then
    totals.already_there = totals.already_there + 1
  else
    totals.downloaded, totals.bytes = totals.downloaded + 1, totals.bytes + result.bytes
  end
end, { concurrency = 4 })

if #days > 1 and #missing == #days then
  error("no session was found; check the path of firmtape_dataset.session in ration.yaml", 0)
end
table.sort(missing)
totals.missing = missing
return totals
