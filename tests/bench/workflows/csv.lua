-- The cases of ration.csv and ration.jsonl, for timing.lua.
local csv = require "ration.csv"
local jsonl = require "ration.jsonl"
local new_array = require("ration.core").new_array
local timing = require "timing"

local COLUMNS = { "ticker", "date", "name", "close", "change", "volume" }
local TYPES = { close = "number", change = "number", volume = "integer" }

local function make_rows(count)
  os.remove "out"
  local rows = new_array(count)
  for i = 1, count do
    rows[i] = {
      ticker = "T" .. i % 5000,
      date = ("2026-%02d-%02d"):format(i % 12 + 1, i % 28 + 1),
      name = i % 10 == 0 and "Acme, Inc." or "Acme Holdings",
      close = (10000 + i * 7 % 90000) / 100,
      change = (i % 401 - 200) / 100,
      volume = i,
    }
  end
  return rows
end

local function write_each(writer, rows)
  for _, row in ipairs(rows) do
    writer:write(row)
  end
  writer:finish()
end

local function last_of(...)
  local last
  for row in ... do
    last = row
  end
  return { last }
end

local function slurp()
  local file <close> = assert(io.open "rows.csv")
  return file:read "a"
end

local function nothing() end

-- Each is a name, what it needs, which is not timed, and what it does. One that reads comes after the one that writes
-- its file, and returns rows.
-- stylua: ignore
local CASES = {
  { "csv.write", make_rows, function(rows) csv.write("rows.csv", rows, { columns = COLUMNS }) end },
  { "csv.write, finding the columns", make_rows, function(rows) csv.write("out", rows) end },
  { "csv.writer", make_rows, function(rows) write_each(csv.writer("out", { columns = COLUMNS }), rows) end },
  { "csv.append", make_rows, function(rows) csv.append("out", rows, { columns = COLUMNS }) end },
  { "csv.encode", make_rows, function(rows) csv.encode(rows, { columns = COLUMNS }) end },
  { "csv.read", nothing, function() return csv.read "rows.csv" end },
  { "csv.read with types", nothing, function() return csv.read("rows.csv", { types = TYPES }) end },
  { "csv.each", nothing, function() return last_of(csv.each "rows.csv") end },
  { "csv.decode", slurp, csv.decode },
  { "jsonl.write", make_rows, function(rows) jsonl.write("rows.jsonl", rows) end },
  { "jsonl.writer", make_rows, function(rows) write_each(jsonl.writer "out", rows) end },
  { "jsonl.append", make_rows, function(rows) jsonl.append("out", rows) end },
  { "jsonl.read", nothing, function() return jsonl.read "rows.jsonl" end },
  { "jsonl.each", nothing, function() return last_of(jsonl.each "rows.jsonl") end },
}

local names = {}
for place, case in ipairs(CASES) do
  names[place] = case[1]
  if case[1] == timing.case then
    timing.run(case[2], case[3], function(rows)
      return case[2] == make_rows or tonumber(rows[#rows].volume) == timing.count
    end)
  end
end
return timing.check_coverage(names, { "csv", "jsonl" }, {})
