local race = require "bench.race"
local report = require "bench.report"

local COUNT, LARGE_COUNT = 10000, 20

return function()
  for _, replies in ipairs { "json", "sse" } do
    report.heading("MCP tools, replies in " .. replies:upper(), "ration", "SDK", "ratio")
    local ours, theirs = race.run(
      { mcp = replies, mode = "quote", count = COUNT, concurrency = 64, rounds = 3 },
      "ration",
      "sdk"
    )
    report.compare("1 KB calls per CPU second", COUNT / ours.cpu, COUNT / theirs.cpu, true)
    report.compare("peak memory, MB", ours.memory, theirs.memory)
    ours, theirs =
      race.run({ mcp = replies, mode = "quote", count = 1, concurrency = 1, rounds = 7 }, "ration", "sdk")
    report.compare("start, one call, exit, ms", ours.wall * 1000, theirs.wall * 1000)
    for _, mode in ipairs { "select", "whole" } do
      ours, theirs = race.run(
        { mcp = replies, mode = mode, count = LARGE_COUNT, concurrency = 1, rounds = 3 },
        "ration",
        "sdk"
      )
      report.compare(
        ("CPU ms for 3.5 MB, %s"):format(mode),
        ours.cpu * 1000 / LARGE_COUNT,
        theirs.cpu * 1000 / LARGE_COUNT
      )
    end
  end
end
