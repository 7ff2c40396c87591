-- Random rows through ration.rows, against the plainest loops that do the same.
local json = require "ration.json"
local ration = require "ration"
local rows = require "ration.rows"

local refused = require("support.values").assert_refused

local function random_rows(id)
  local list = {}
  for i = 1, math.random(0, 25) do
    local number = math.random(0, 6)
    list[i] = {
      [id] = i,
      n = number > 0 and (math.random(2) == 1 and number or number + 0.0) or nil,
      s = ({ "a", "b", "ab" })[math.random(4)],
    }
  end
  return ration.columns(list, { id, "n", "s" })
end

local function property(name, check)
  it(name, function()
    for seed = 1, 60 do
      math.randomseed(seed)
      local expected, actual = check(random_rows "l", random_rows "r")
      assert.equal(json.encode(json.array(expected)), json.encode(actual), "seed " .. seed)
    end
  end)
end

local function pairs_of(joined)
  return rows.select(joined, { "l", "r" })
end

local function nested_loops(left, right, keeps_left, keeps_right)
  local found, used = {}, {}
  for _, a in ipairs(left) do
    local before = #found
    for _, b in ipairs(right) do
      if a.n and a.s and a.n == b.n and a.s == b.s then
        found[#found + 1], used[b] = { l = a.l, r = b.r }, true
      end
    end
    found[#found + 1] = keeps_left and #found == before and { l = a.l } or nil
  end
  for _, b in ipairs(keeps_right and right or {}) do
    found[#found + 1] = not used[b] and { r = b.r } or nil
  end
  return found
end

local function scan_asof(a, right, options)
  local best, best_score
  for _, b in ipairs(a.n and a.s and right or {}) do
    local ahead = b.s == a.s and b.n and b.n - a.n
    local is_behind = ahead and (ahead < 0 or ahead == 0 and options.direction ~= "forward")
    if
      ahead
      and options.direction ~= (is_behind and "forward" or "backward")
      and not (options.strict and ahead == 0)
      and math.abs(ahead) <= options.within
    then
      local score = math.abs(ahead) * 1000 + (is_behind and -b.r or b.r)
      if not best or score < best_score then
        best, best_score = b.r, score
      end
    end
  end
  return best
end

describe("on random rows", function()
  property("a sort is stable, with missing values last", function(list)
    local expected = { table.unpack(list) }
    local function spelled(row)
      return ("%-2s %d %02d"):format(row.s or "z", 9 - (row.n or 0), row.l)
    end
    table.sort(expected, function(a, b)
      return spelled(a) < spelled(b)
    end)
    return expected, rows.sort(list, "s", "-n")
  end)

  for name, keeps in pairs { join = {}, left_join = { true }, full_join = { true, true } } do
    property(name .. " gives what nested loops give", function(left, right)
      local joined = rows[name](left, right, { "n", "s" }, { many = true })
      return nested_loops(left, right, table.unpack(keeps)), pairs_of(joined)
    end)
  end

  property("an anti-join is what a left join leaves unmatched", function(left, right)
    local unmatched =
      rows.filter(rows.left_join(left, right, { "n", "s" }, { many = true }), { r = json.null })
    return unmatched, rows.anti_join(left, right, { "n", "s" })
  end)

  for _, direction in ipairs { "backward", "forward", "nearest" } do
    property("an as-of join finds what a scan finds, going " .. direction, function(left, right)
      local options =
        { by = "s", direction = direction, strict = math.random(2) == 1, within = math.random(0, 6) }
      local expected = {}
      for i, a in ipairs(left) do
        expected[i] = { l = i, r = scan_asof(a, right, options) }
      end
      return expected, pairs_of(rows.asof_join(left, right, "n", options))
    end)
  end

  property("each row is in one group", function(list)
    local expected, groups = {}, {}
    for _, row in ipairs(list) do
      local key = json.encode { n = row.n, s = row.s }
      if not groups[key] then
        groups[key] = { n = row.n, s = row.s, l = {} }
        table.insert(expected, groups[key])
      end
      table.insert(groups[key].l, row.l)
    end
    return expected, rows.group(list, { "n", "s" }, { l = "list" })
  end)

  property("a pivot undoes an unpivot", function(list)
    return list,
      rows.pivot(rows.unpivot(list, { index = "l" }), { index = "l", columns = "name", values = "value" })
  end)
end)

-- Lists that are long enough to be spread over buckets, of values whose keys differ late or not at all.
describe("on long lists", function()
  local random = math.random
  local MAKERS = {
    ["floats of every size"] = function()
      return (random() - 0.5) * 10.0 ^ random(-300, 300) * random(0, 3)
    end,
    ["integers that no float holds"] = function()
      local integer = ({ math.maxinteger - 2000, math.mininteger, 1 << 53 })[random(3)] + random(0, 2000)
      return random(4) == 1 and integer + 0.0 or integer
    end,
    ["texts that begin alike"] = function()
      local text = ("x"):rep(({ 1, 6, 7, 8, 50 })[random(5)])
      for _ = 1, random(0, 9) do
        text = text .. ({ "\0", "a", "\255" })[random(3)]
      end
      return text
    end,
  }

  for name, make in pairs(MAKERS) do
    it("sorts and tells apart " .. name, function()
      math.randomseed(5)
      local list, seen, firsts = {}, {}, {}
      for i = 1, 3000 do
        local value = make()
        list[i] = { i = i, v = value }
        firsts[#firsts + 1], seen[value] = not seen[value] and i or nil, true
      end
      assert.same(firsts, rows.column(rows.distinct(list, "v"), "i"))
      local unique = rows.distinct(list, "v")
      local index, sound = rows.index(unique, "v"), 0
      for _, row in ipairs(unique) do
        sound = sound + (index[row.v] == row and 1 or 0)
      end
      assert.equal(#firsts, sound)
      table.move(unique, 1, 200, #firsts + 1)
      refused(("row %d repeats"):format(#firsts + 1), rows.index, unique, "v")
      for key, is_descending in pairs { v = false, ["-v"] = true } do
        local expected = { table.unpack(list) }
        table.sort(expected, function(a, b)
          if a.v == b.v then
            return a.i < b.i
          end
          return (a.v > b.v) == is_descending
        end)
        assert.same(rows.column(expected, "i"), rows.column(rows.sort(list, key), "i"))
      end
    end)
  end
end)
