local json = require "ration.json"
local stats = require "ration.stats"
local values = require "support.values"

local near, refused, null = values.assert_near, values.assert_refused, json.null
local NAN, INFINITY = 0 / 0, math.huge

describe("ration.stats", function()
  -- The fixture's results are those of Python 3.14's statistics, pandas 3.0 and SciPy 1.18.
  it("agrees with Python", function()
    local file <close> = assert(io.open "tests/fixtures/stats.json")
    local checked = 0
    for name, case in pairs(json.decode(file:read "a")) do
      for call, expected in pairs(case.expected) do
        local actual = load("return stats." .. call, call, "t", { stats = stats, x = case.x, y = case.y })()
        near(expected, actual, name .. ": " .. call)
        checked = checked + 1
      end
    end
    assert.equal(140, checked)
  end)

  it("leaves out every kind of missing value, also past a hole", function()
    local gaps = { nil, 2, null, NAN, "", nil, [40] = 4 }
    assert.same({ 2, 6, 3, 3, 2, 4 }, {
      stats.count(gaps),
      stats.sum(gaps),
      stats.mean(gaps),
      stats.median(gaps),
      stats.min(gaps),
      stats.max(gaps),
    })
  end)

  it("gives nil, not 0, where there is no answer", function()
    for _, empty in ipairs { {}, { null, NAN } } do
      for _, name in ipairs { "sum", "mean", "median", "min", "max", "variance", "stdev", "max_drawdown" } do
        assert.is_nil(stats[name](empty), name)
      end
      for _, name in ipairs { "covariance", "correlation", "regression", "weighted_mean" } do
        assert.is_nil(stats[name](empty, empty), name)
      end
    end
    assert.is_nil(stats.stdev { 1 })
    assert.is_nil(stats.correlation({ 0.1, 0.1, 0.1 }, { 1, 2, 4 }))
    assert.is_nil(stats.regression({ 0.1, 0.1, 0.1 }, { 1, 2, 4 }))
    assert.is_nil(stats.sum { INFINITY, -INFINITY })
    assert.is_nil(stats.cagr(-5, -20, 2))
    assert.is_nil(stats.cagr(5, 20, 0))
    assert.is_nil(stats.cagr(null, 20, 2))
    assert.same({ null, null }, stats.zscores { 0.1, 0.1 })
    assert.same({ null, null, null, -1.5 }, stats.returns { -2, 0, 4, -2 })
    assert.equal("[]", json.encode(stats.rolling({}, 3, "median")))
  end)

  it("keeps its digits", function()
    assert.equal(2.0 ^ 64, stats.sum { math.maxinteger, math.maxinteger })
    assert.equal(2, stats.sum { 1, 1e100, 1, -1e100 })
    assert.equal(INFINITY, stats.sum { 1, INFINITY })
    assert.equal(math.maxinteger, stats.max { 1, math.maxinteger })
    local close = { 1e15 + 1, 1e15 + 2, 1e15 + 4 }
    near(7 / 3, stats.variance(close))
    near(7 / 3, stats.rolling(close, 3, "variance")[3])
    near(2, stats.regression(close, { 2, 4, 8 }).slope)
    assert.same({ null, 1e30, 3, 6 }, stats.rolling({ 1e30, 1, 2, 4 }, 2, "sum"))
    assert.equal(0, stats.rolling({ 1e30, 0.1, 0.1, 0.1 }, 3, "stdev")[4])
    assert.equal("0.0", tostring(stats.round(-0.001, 2)))
  end)

  it("finds the deepest drawdown, its peak and its recovery", function()
    assert.same({ depth = -0.5, peak = 4, trough = 6 }, stats.max_drawdown { null, 10, 9, 10, null, 5, 8, 5 })
    assert.same(
      { depth = -0.5, peak = 1, trough = 2, recovery = 3 },
      stats.max_drawdown { 10, 5, 10, 20, 15, 30 }
    )
    assert.same({ depth = 0, peak = 1, trough = 1 }, stats.max_drawdown { 1, 2 })
  end)

  it("rolls as if each window were computed afresh", function()
    math.randomseed(11)
    for round = 1, 40 do
      local xs, ys, size = {}, {}, math.random(12)
      local options = { min_count = math.random(size) }
      for i = 1, math.random(0, 33) do
        xs[i], ys[i] = math.random(6) == 1 and null or math.random(-8, 8) / 4, math.random()
      end
      for _, name in ipairs { "sum", "mean", "median", "min", "max", "variance", "stdev" } do
        local label = ("%s, round %d"):format(name, round)
        near(stats.rolling(xs, size, stats[name], options), stats.rolling(xs, size, name, options), label)
      end
      for last, slope in ipairs(stats.rolling_pairs(xs, ys, size, "slope", options)) do
        local first = math.max(last - size + 1, 1)
        local fit = stats.regression({ table.unpack(xs, first, last) }, { table.unpack(ys, first, last) })
        near(fit and fit.count >= options.min_count and fit.slope or null, slope, "slope, round " .. round)
      end
    end
  end)

  it("finds in a long list the quantiles, ranks and rolling medians that sorting finds", function()
    math.randomseed(12)
    local xs = {}
    for i = 1, 2049 do
      xs[i] = math.random(-300, 300) * 2.0 ^ (math.random(-3, 3) * 20)
    end
    local function sorted(first, last)
      local copy = table.move(xs, first, last, 1, {})
      table.sort(copy)
      return copy
    end
    local all = sorted(1, #xs)
    for place = 1, #xs - 1, 37 do
      assert.equal(all[place], stats.quantile(xs, (place - 1) / 2048))
      assert.equal((all[place] + all[place + 1]) / 2, stats.quantile(xs, (place - 0.5) / 2048))
    end
    local ranks, medians = stats.rank(xs), stats.rolling(xs, 201, "median")
    assert.equal(2049 * 1025, stats.sum(ranks))
    for i = 201, #xs, 41 do
      assert.equal(xs[i], all[math.floor(ranks[i])])
      assert.equal(sorted(i - 200, i)[101], medians[i])
    end
  end)

  it("names what is wrong with its input", function()
    refused('value 2 is "7", not a number; convert it', stats.sum, { 1, "7" })
    refused("rows.column", stats.mean, { { close = 1 } })
    refused("not a table with the key `AAPL`", stats.mean, { MSFT = 1, AAPL = 2 })
    refused("must be a list, not 1", stats.mean, 1, 2)
    refused("equally long, not 2 and 1", stats.correlation, { 1, 2 }, { 1 })
    refused("from 0 to 1", stats.quantile, { 1 }, 95)
    refused("did you mean `mean`", stats.rolling, { 1 }, 1, "meen")
    refused("at least 1", stats.rolling, { 1 }, 0, "mean")
    refused("holds only 2", stats.rolling, { 1 }, 2, "mean", { min_count = 3 })
    refused("not returns", stats.drawdown, { -0.01, 0.02 })
  end)
end)
