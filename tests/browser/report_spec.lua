local Browser = require "support.browser"
local t = require "support"

local SAMPLE = [[
  local rows = {}
  for month = 1, 30 do
    for place, ticker in ipairs { "AAA", "BBB" } do
      local date = ration.date.add("2024-01-01", { months = month - 1 })
      local profit = (month * place - 20) * 1000000000
      rows[#rows + 1] = { date = date, ticker = ticker, profit = profit, note = ("word "):rep(12) }
    end
  end
  page:figures { { label = "Up", change = 0.1, trend = { 1, 2 } }, { label = "Down", value = 2, change = -0.1 } }
  page:line(rows, { x = "date", y = "profit", by = "ticker" })
  page:bar(rows, { x = "date", y = "profit", by = "ticker", half = true })
  local names = { { name = ("long "):rep(20), value = -1500000 }, { name = "short", value = 2500000 } }
  page:bar(names, { x = "name", y = "value", half = true })
  page:table(rows)]]

-- The lowest ratio of contrast between a card and the text or series on it.
local CONTRAST = [[
  const luminance = (color) => color.match(/[\d.]+/g).slice(0, 3).map((part) => part / 255)
    .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4))
    .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0);
  const card = luminance(getComputedStyle(document.querySelector(".card")).backgroundColor);
  const ratio = (color) => (Math.max(card, luminance(color)) + 0.05) / (Math.min(card, luminance(color)) + 0.05);
  const least = (selector, property) =>
    Math.min(...[...document.querySelectorAll(selector)].map((each) => ratio(getComputedStyle(each)[property])));
  const text = Math.min(least("td, th, dt, .change", "color"), least("svg text", "fill"));
  return { card, text, marks: least("rect", "fill") }]]

-- Labels of axes that run into each other or off their card, and axes that have fewer than two.
local CROWDED = [[
  const faults = [];
  for (const card of document.querySelectorAll(".chart")) {
    const edge = card.getBoundingClientRect();
    const labels = [...card.querySelectorAll("svg text")].map((each) => [each, each.getBoundingClientRect()])
      .filter(([, box]) => box.width > 0);
    if (labels.filter(([each]) => each.closest(".x-axis")).length < 2) faults.push("too few labels");
    labels.forEach(([label, a], index) => {
      const hits = ([, b]) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
      const spills = a.left < edge.left || a.right > edge.right;
      if (spills || labels.slice(index + 1).some(hits)) faults.push(label.textContent);
    });
  }
  return faults]]

describe("a report in a browser", function()
  local browser, sample

  local function made(source)
    local project = t.project()
    project:script('local page = ration.report.new "Test"\n' .. source .. '\npage:write "report.html"'):ok()
    return project:path "report.html"
  end

  local function column(place)
    return browser:texts(("tbody td:nth-child(%d)"):format(place))
  end

  setup(function()
    browser, sample = Browser.start(), made(SAMPLE)
  end)

  after_each(function()
    assert.same({}, browser.problems)
    assert.equal(1, #browser.requests)
  end)

  it("sorts numbers by every digit, with missing values last either way", function()
    browser:open(made [[page:table {
      { n = 10 }, { n = 9007199254740993 }, {}, { n = -2 }, { n = 9007199254740992 }, { n = "9" }, { n = "n/a" },
      { n = "123456789012345678901234567891" }, { n = "123456789012345678901234567890" },
    }]])
    local original = column(1)
    local rising = { "-2", "9", "10", "9,007,199,254,740,992", "9,007,199,254,740,993" }
    rising[6], rising[7] = "123456789012345678901234567890", "123456789012345678901234567891"
    local falling = {}
    for place = 1, 7 do
      falling[place] = rising[8 - place]
    end
    rising[8], rising[9], falling[8], falling[9] = "n/a", "", "n/a", ""
    browser:click "th button"
    assert.same(rising, column(1))
    browser:press("th button", "Enter")
    assert.same(falling, column(1))
    assert.same({ "N" }, browser:texts "th[aria-sort=descending]")
    browser:click "th button"
    assert.same(original, column(1))
  end)

  it("sorts numbers by value in a column that is mostly text", function()
    browser:open(
      made [[page:table { { n = "n/a" }, { n = 1.5 }, { n = "n/a" }, { n = 1.25 }, { n = "n/a" } }]]
    )
    browser:click "th button"
    assert.same({ "1.25", "1.5", "n/a", "n/a", "n/a" }, column(1))
  end)

  it("sorts rounded numbers by their true value, and keeps that for the pointer", function()
    browser:open(made [[page:table(
      { { id = "b", size = 2000000001 }, { id = "a", size = 2000000000 }, { id = "c", size = 950000 } },
      { formats = { size = "compact" } })]])
    browser:click "th:nth-child(2)"
    assert.same({ "c", "a", "b" }, column(1))
    assert.same({ "950K", "2.00B", "2.00B" }, column(2))
    assert.equal("2000000001", browser:eval 'return document.querySelector("tr:last-child td.number").title')
  end)

  it("sorts text that spells percentages or dollars as numbers", function()
    browser:open(
      made [[page:table { { a = "-3.5%", b = "$1,200" }, { a = "10%", b = "$90" }, { a = "-12.25%", b = "-$5" } }]]
    )
    browser:click "th:nth-child(1)"
    assert.same({ "-12.25%", "-3.5%", "10%" }, column(1))
    browser:click "th:nth-child(2)"
    assert.same({ "-$5", "$90", "$1,200" }, column(2))
  end)

  it("shows values under the pointer and the arrow keys, and as a table", function()
    browser:open(made [[page:line(
      { { date = "2027-01-31", a = 3, b = 30 }, { date = "2027-01-01", a = 1, b = -10 },
        { date = "2027-01-04", b = 20 } },
      { x = "date", y = { "a", "b" } })]])
    browser:hover(".area", 0.3)
    assert.same({ "2027-01-04", "–", "20" }, browser:texts ".tip strong, .tip b")
    assert.equal(1, #browser:texts ".marker")
    browser:press(".area svg", "ArrowLeft")
    assert.same({ "2027-01-01", "1", "-10" }, browser:texts ".tip strong, .tip b")
    browser:click "summary"
    browser:wait_for 'return document.querySelector("details td") !== null'
    assert.same({ "-10", "20", "30" }, column(3))
  end)

  it("draws bars from zero, as long as their values", function()
    browser:open(made [[page:bar({ { x = "a", y = 30 }, { x = "b", y = -10 } }, { x = "x", y = "y" })]])
    local boxes = browser:eval [[return Array.from(document.querySelectorAll(".zero, rect"),
      (each) => each.getBoundingClientRect().toJSON())]]
    local zero, gain, loss = table.unpack(boxes)
    assert.near(zero.top, gain.bottom, 1)
    assert.near(zero.top, loss.top, 1)
    assert.near(3, gain.height / loss.height, 0.01)
  end)

  it("keeps markup in any text as text", function()
    local text = [[</script></title></style><img src=x onerror=alert(1)><!--<script>"'&amp;]]
    browser:open(made(([[
      local text = %q
      local rows = { { [text] = text, n = 1, url = "javascript:alert(1)" } }
      page = ration.report.new(text, { subtitle = text }):heading(text):text(text):list { text }
      page:figures { { label = text, value = text, note = text } }
      page:table(rows, { title = text, note = text, columns = { text }, links = { [text] = "url" } })
      page:line(rows, { x = text, y = "n", by = text, format = { prefix = text } }):bar(rows, { x = text, y = "n" })
    ]]):format(text)))
    browser:hover ".area"
    assert.equal(text, browser:eval "return document.title")
    for _, selector in ipairs {
      "h1",
      "header p",
      "h2",
      "main > p",
      "main > ul",
      "dt",
      ".value",
      "th",
      "td",
      ".legend",
      ".names",
      ".tip strong",
    } do
      assert.same({ text }, browser:texts(selector), selector)
    end
    assert.equal(0, browser:eval 'return document.querySelectorAll("img, a").length')
  end)

  for _, theme in ipairs { { "light" }, { "dark", dark = true }, { "print", dark = true, print = true } } do
    it("has enough contrast in " .. theme[1], function()
      local contrast = browser:open(sample, theme):eval(CONTRAST)
      assert.equal(theme[1] == "dark", contrast.card < 0.5)
      t.assert_between(4.5, 21, contrast.text)
      t.assert_between(3, 21, contrast.marks)
    end)
  end

  for _, width in ipairs { 340, 520, 880, 1400 } do
    it(("fits a window %d pixels wide"):format(width), function()
      browser:open(sample, { width = width })
      assert.equal(width, browser:eval "return document.documentElement.scrollWidth")
      assert.same({}, browser:eval(CROWDED))
    end)
  end

  it("names its charts for a screen reader", function()
    browser:open(sample)
    local names = {}
    for _, node in ipairs(browser:call("Accessibility.getFullAXTree").nodes) do
      names[#names + 1] = node.role.value == "image" and node.name.value or nil
    end
    assert.equal(3, #names)
    t.assert_contains(
      "AAA: lowest -19,000,000,000 at 2024-01-01, highest 10,000,000,000 at 2026-06-01.",
      names[1]
    )
  end)

  it("prints all pages of a table", function()
    browser:open(sample)
    assert.equal(50, #column(1))
    browser:eval 'addEventListener("beforeprint", () => window.printed = document.querySelectorAll("tbody tr").length)'
    browser:call "Page.printToPDF"
    assert.equal(60, browser:eval "return window.printed")
  end)

  it("shows its charts and rows without JavaScript", function()
    browser:open(sample, { script = false })
    assert.equal(60, #column(1))
    assert.equal(2, #browser:texts ".lines .stroke")
  end)

  it("reaches every one of 100,000 rows and points", function()
    browser:open(made [[
      local rows = {}
      for n = 1, 100000 do rows[n] = { n = n, value = n * 7919 % 100003 } end
      page:line(rows, { x = "n", y = "value" }):table(rows)]])
    browser:press(".area svg", "End")
    browser:press(".area svg", "ArrowLeft")
    assert.same({ "99,999" }, browser:texts ".tip strong")
    browser:click '[aria-label="Last page"]'
    assert.same({ "Rows 99,951–100,000 of 100,000" }, browser:texts "output")
    browser:click "th:nth-child(2) button"
    assert.same({ "1", "2", "3" }, { table.unpack(column(2), 1, 3) })
    browser:type("input", "100002")
    assert.same({ "100,002" }, column(2))
    assert.same({ "Rows 1–1 of 1, filtered from 100,000" }, browser:texts "output")
  end)
end)
