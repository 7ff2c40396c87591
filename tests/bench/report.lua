-- The tables that the benchmarks print, in the Markdown of docs/performance.md.
local report = {}

local goals = {}

local function line(widths, cells)
  for index, cell in ipairs(cells) do
    cells[index] = ("%" .. (widths[index] or 12) .. "s"):format(cell)
  end
  print("| " .. table.concat(cells, " | ") .. " |")
end

function report.row(...)
  line({ -40 }, { ... })
end

function report.heading(title, ...)
  print(("\n### %s\n"):format(title))
  report.row("", ...)
  print("|" .. ("-"):rep(42) .. "|" .. ("-------------:|"):rep(select("#", ...)))
end

-- Three significant digits or more, with commas between thousands.
function report.number(value)
  local text = (value >= 100 and "%.0f" or value >= 10 and "%.1f" or "%.2f"):format(value)
  return (text:reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^,", ""))
end

function report.ratio(value)
  return ("%.2fx"):format(value)
end

-- The last column is above 1 when Ration does better.
function report.compare(label, ours, theirs, higher_is_better)
  local ratio = higher_is_better and ours / theirs or theirs / ours
  report.row(label, report.number(ours), report.number(theirs), report.ratio(ratio))
end

-- What a race's results can show: a heading, and the figure.
local function column(heading, unit, figure, higher_is_better)
  return { heading = heading, unit = unit, figure = figure, higher_is_better = higher_is_better }
end

report.RATE = column("Calls per CPU second", " a CPU second", function(result)
  return 1 / result.each
end, true)
report.COST = column("CPU ms a call", " ms", function(result)
  return result.each * 1000
end)
report.TIME = column("Time, ms", " ms", function(result)
  return result.wall * 1000
end)
report.MEMORY = column("Peak MB", " MB", function(result)
  return result.memory
end)

-- How many times better `ours` is.
local function lead(measure, ours, theirs)
  local ratio = measure.figure(ours) / measure.figure(theirs)
  return measure.higher_is_better and ratio or 1 / ratio
end

-- A row for each result of a race. Ration's is the first.
function report.race(title, measure, ...)
  report.heading(title, measure.heading, "Ration's lead", report.MEMORY.heading)
  for index, result in ipairs { ... } do
    local ratio = index > 1 and report.ratio(lead(measure, ..., result)) or ""
    report.row(result.label, report.number(measure.figure(result)), ratio, report.number(result.memory))
  end
end

-- Keeps a row for the last table: work, ours, peer, lead and target as text, and is_met.
function report.goal(goal)
  table.insert(goals, goal)
end

-- The goal of leading the best of the peers by `target` times.
function report.goal_to_lead(work, measure, target, ours, ...)
  local rivals = { ... }
  table.sort(rivals, function(a, b)
    return lead(measure, a, b) > 1
  end)
  local ratio = lead(measure, ours, rivals[1])
  report.goal {
    work = work,
    ours = report.number(measure.figure(ours)) .. measure.unit,
    peer = ("%s: %s"):format(rivals[1].label, report.number(measure.figure(rivals[1]))),
    lead = report.ratio(ratio),
    target = target .. "x",
    is_met = ratio >= target,
  }
end

function report.goals()
  if #goals > 0 then
    print "\n### Goals\n\n| Work | Ration | Best peer | Lead | Goal | Met |\n|---|---|---|---|---|---|"
  end
  for _, goal in ipairs(goals) do
    local cells =
      { goal.work, goal.ours, goal.peer or "", goal.lead or "", goal.target, goal.is_met and "yes" or "no" }
    print("| " .. table.concat(cells, " | ") .. " |")
  end
end

return report
