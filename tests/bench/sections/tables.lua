-- How each function of ration.rows and ration.stats grows with ten times the rows.
local Scaling = require "bench.scaling"

local SECONDS_A_CASE = 1.5

return function()
  local scaling, results = Scaling.new "tables", {}
  for index, case in ipairs(scaling.cases) do
    results[index] = scaling:measure(case, SECONDS_A_CASE)
  end
  Scaling.report("`ration.rows` and `ration.stats`", results)
end
