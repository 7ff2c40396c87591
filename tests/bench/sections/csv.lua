-- ration.csv and ration.jsonl beside Python's csv and json modules, and how each grows with ten times the rows.
local Scaling = require "bench.scaling"
local files = require "support.files"
local report = require "bench.report"

local PYTHON = { "python3", files.root .. "/tests/bench/peers/rows.py" }
local SECONDS_A_CASE = 4

-- Python has one way to write.
local ALIKE = {
  ["csv.writer"] = "csv.write",
  ["csv.append"] = "csv.write",
  ["jsonl.writer"] = "jsonl.write",
  ["jsonl.append"] = "jsonl.write",
}

return function()
  local scaling, results, python, least = Scaling.new "csv", {}, {}, nil
  report.heading("1,000,000 rows of 6 columns, CPU ms", "ration", "python", "ratio")
  for index, case in ipairs(scaling.cases) do
    results[index] = scaling:measure(case, SECONDS_A_CASE)
    python[case] = python[ALIKE[case]] or scaling:measure_peer(PYTHON, case)
    local ours, theirs = results[index].large.seconds * 1000, python[case].seconds * 1000
    report.compare(case, ours, theirs)
    if not least or theirs / ours < least.lead then
      least = { case = case, ours = ours, theirs = theirs, lead = theirs / ours }
    end
  end
  report.goal {
    work = ("The least lead on a million rows of CSV or JSON Lines (%s)"):format(least.case),
    ours = report.number(least.ours) .. " ms",
    peer = "Python: " .. report.number(least.theirs),
    lead = report.ratio(least.lead),
    target = "1x",
    is_met = least.lead >= 1,
  }
  Scaling.report("`ration.csv` and `ration.jsonl`", results)
end
