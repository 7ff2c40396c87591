local edgar = require "ration.edgar"
local years = require "ration.edgar.years"

local CONTRACT = "RevenueFromContractWithCustomerExcludingAssessedTax"
local MEASURES = { revenue = edgar.REVENUE, net = edgar.NET_INCOME, assets = { "Assets" } }

-- Each filing is {filed, form?, start?, ends?, unit?, TAG = value...}; by default a 10-K on calendar 2020.
local function merged(filings)
  local concepts = {}
  for _, filing in ipairs(filings) do
    for tag, value in pairs(filing) do
      if type(value) == "number" then
        concepts[tag] = concepts[tag] or { units = {} }
        local units, unit = concepts[tag].units, filing.unit or "USD"
        units[unit] = units[unit] or {}
        table.insert(units[unit], {
          start = tag ~= "Assets" and (filing.start or "2020-01-01") or nil,
          ["end"] = filing.ends or "2020-12-31",
          val = value,
          accn = filing[1],
          filed = filing[1],
          form = filing.form or "10-K",
        })
      end
    end
  end
  return years.merge(concepts, MEASURES)
end

local function revenue(filings)
  local rows = merged(filings)
  assert.equal(1, #rows)
  return rows[1].revenue
end

describe("yearly figures", function()
  it("take the latest filing, whatever its tag or its place in the reply", function()
    local first, amended = { "2021-02-01", Revenues = 100 }, { "2021-06-01", Revenues = 95, form = "10-K/A" }
    local retagged = { "2022-02-01", [CONTRACT] = 90 }
    assert.equal(95, revenue { amended, first })
    assert.equal(90, revenue { first, retagged, amended })
    assert.equal(80, revenue { { "2022-05-01", Revenues = 80, form = "8-K" }, retagged })
  end)

  it("take the total when a filing also reports a part", function()
    assert.equal(100, revenue { { "2021-02-01", Revenues = 100, [CONTRACT] = 97 } })
    assert.equal(100, revenue { { "2021-02-01", RevenuesNetOfInterestExpense = 100, [CONTRACT] = 60 } })
    assert.equal(100, revenue { { "2021-02-01", SalesRevenueNet = 100, SalesRevenueGoodsNet = 70 } })
  end)

  it("keep a total that losses on hedges made smaller than sales", function()
    assert.equal(80, revenue { { "2021-02-01", Revenues = 80, [CONTRACT] = 100 } })
  end)

  it("see through a small figure under the total's tag", function()
    assert.equal(100, revenue { { "2021-02-01", Revenues = 11, [CONTRACT] = 100 } })
  end)

  it("are not replaced by a later filing that repeats only the part", function()
    local both = { "2021-02-01", Revenues = 100, [CONTRACT] = 60 }
    assert.equal(100, revenue { both, { "2023-02-01", [CONTRACT] = 60 } })
  end)

  it("add up the parts when no total is reported", function()
    assert.equal(100, revenue { { "2021-02-01", SalesRevenueGoodsNet = 70, SalesRevenueServicesNet = 30 } })
    local bank = { "2021-02-01", InterestIncomeExpenseNet = 60, NoninterestIncome = 40, [CONTRACT] = 25 }
    assert.equal(100, revenue { bank })
    assert.equal(100, revenue { { "2021-02-01", InterestIncomeExpenseNet = 3, [CONTRACT] = 100 } })
  end)

  it("leave out quarters, part years and the trailing twelve months of a 10-Q", function()
    assert.equal(
      100,
      revenue {
        { "2021-02-01", Revenues = 100 },
        { "2021-02-02", Revenues = 30, start = "2020-10-01" },
        { "2021-02-03", Revenues = 70, ends = "2020-09-30" },
        { "2021-05-01", Revenues = 110, start = "2020-04-01", ends = "2021-03-31", form = "10-Q" },
      }
    )
  end)

  it("name a 53-week year that ends in early January for the year before", function()
    local rows = merged {
      { "2021-02-01", Revenues = 100, start = "2019-12-30", ends = "2021-01-03" },
      { "2020-02-01", Revenues = 90, start = "2018-12-31", ends = "2019-12-29" },
    }
    assert.same({ 2019, 2020 }, { rows[1].year, rows[2].year })
  end)

  it("prefer the owners' income, and ignore a proxy statement", function()
    local rows = merged {
      { "2021-02-01", NetIncomeLoss = 1234, ProfitLoss = 5000 },
      { "2021-04-01", NetIncomeLoss = 1, form = "DEF 14A" },
    }
    assert.equal(1234, rows[1].net)
  end)

  it("keep zero and missing apart, and read a balance at the year's end", function()
    assert.same(
      { { year = 2020, period_end = "2020-12-31", currency = "USD", net = 0, assets = 7 } },
      merged {
        { "2021-02-01", NetIncomeLoss = 0, Assets = 7 },
        { "2021-05-01", Assets = 8, ends = "2021-03-31" },
      }
    )
  end)

  it("stay in the company's own currency when it adds a translation", function()
    local rows = merged {
      {
        "2020-04-01",
        ["ifrs-full:Revenue"] = 2700,
        unit = "TWD",
        form = "20-F",
        start = "2019-01-01",
        ends = "2019-12-31",
      },
      { "2021-04-01", ["ifrs-full:Revenue"] = 3000, unit = "TWD", form = "20-F" },
      { "2021-04-01", ["ifrs-full:Revenue"] = 100, form = "20-F" },
    }
    assert.same({ "TWD", 3000 }, { rows[2].currency, rows[2].revenue })
  end)
end)
