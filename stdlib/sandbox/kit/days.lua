-- Dates as day numbers since 1970-01-01.
local days = {}

---@param year integer
---@param month integer values outside 1 to 12 carry into the year
---@param day integer values outside the month carry into adjacent months
---@return integer
function days.of(year, month, day)
  local months = year * 12 + month - 3 -- years that start in March end with the leap day
  local y, m = months // 12, months % 12
  return y * 365 + y // 4 - y // 100 + y // 400 + (153 * m + 2) // 5 + day - 719469
end

---@param day integer
---@return string
function days.text(day)
  return os.date("!%Y-%m-%d", day * 86400) --[[@as string]]
end

---@param text any
---@return integer? day nil unless the text is a real date, as YYYY-MM-DD
function days.read(text)
  local year, month, date = tostring(text):match "^(%d%d%d%d)-(%d%d)-(%d%d)$"
  local day = year and days.of(tonumber(year, 10), tonumber(month, 10), tonumber(date, 10))
  return day and days.text(day) == text and day or nil
end

---@param day integer
---@return integer weekday 0 is Sunday
function days.weekday(day)
  return (day + 4) % 7
end

return days
