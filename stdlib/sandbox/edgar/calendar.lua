-- Each synthetic company's fiscal calendar.
local days = require "sandbox.kit.days"

local calendar = { FIRST_YEAR = 2007, LAST_YEAR = 2024 }

---Returns the last day of a fiscal quarter; quarter 0 is the last of the previous year. One company in three ends its
---quarters on a Saturday, which gives years of 52 or 53 weeks.
---@param company sandbox.Company
---@param year integer
---@param quarter integer
---@return integer
function calendar.get_quarter_end(company, year, quarter)
  local last_month = ({ 12, 12, 9, 6 })[company.cik % 4 + 1]
  local day = days.of(year, last_month - 3 * (4 - quarter) + 1, 0)
  return company.cik % 3 == 0 and day - (day + 5) % 7 or day
end

return calendar
