local race = require "bench.race"
local replies = require "bench.replies"
local report = require "bench.report"

local function job(mode)
  return { mode = mode, count = 40, concurrency = 1, rounds = 3, is_net = true }
end

return function()
  local file = replies.RECORDED_FACTS and "EDGAR's company facts" or "made-up company facts"
  local ours, floor, python, node = race.run(job "whole", "unjournalled", "floor", "aiohttp", "undici")
  local selected, k6 = race.run(job "select", "unjournalled", "k6")
  report.race("One concept out of 3.5 MB of " .. file, report.COST, selected, python, node, k6)
  report.goal_to_lead("One concept out of 3.5 MB, with `select`", report.COST, 4, selected, python, node)
  report.goal_to_lead("The same, beside a peer that also selects", report.COST, 1, selected, k6)
  report.race("That whole file decoded", report.COST, ours, floor, python, node)
  report.goal_to_lead("That whole file decoded", report.COST, 1, ours, python, node)
end
