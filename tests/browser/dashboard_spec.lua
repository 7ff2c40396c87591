local Browser = require "support.browser"
local Dashboard = require "support.dashboard"
local t = require "support"

local MARKUP = "<img src=x><b id=made>bold</b>"
local ACME = [[
  limits:
    minute: {max: 50, per: minute, only: [quote]}
    day: {max: 1000, per: day, shared: true}
    credits: {credits: unknown, only: [report]}
    rare: {max: 4, per: day, only: [busy]}
  operations: {quote: {get: /quote}, gone: {get: /gone}, busy: {get: /busy}, report: {post: /report}}
]]

describe("the dashboard in a browser", function()
  local browser, project, dashboard

  local function sees(selector, text)
    browser:wait_for(
      "return [...document.querySelectorAll(args[0])].some((each) => each.textContent.includes(args[1]))",
      selector,
      text
    )
  end

  local function open(place, options)
    browser:open "about:blank"
    browser:open(dashboard.url .. (place or ""), options)
    sees("#pulse", "Live")
  end

  setup(function()
    browser = Browser.start()
  end)

  before_each(function()
    project = t.acme(ACME, {
      ["/quote"] = "{}",
      ["/gone"] = { status = 404, body = MARKUP },
      ["/busy"] = { status = 429, headers = { ["Retry-After"] = 7200 } },
    })
    dashboard = Dashboard.start(project)
  end)

  after_each(function()
    browser:open "about:blank"
  end)

  it("shows each kind of limit, and refreshes itself without losing the focus", function()
    project:script("acme.quote {}"):ok()
    open()
    local gauges = browser:texts ".gauge"
    assert.matches("at most 999 of 1,000 left.*resets in 1[12] h", gauges[2])
    assert.matches("unknown.*ration quota set", gauges[3])
    browser:eval 'document.querySelector(".runs a").focus()'
    project:script("acme.busy {}"):exits(75)
    sees(".gauge[data-state=paused]", "paused, resumes in")
    assert.same({ "parked", "done" }, browser:texts ".runs .badge")
    assert.equal("A", browser:eval "return document.activeElement.tagName")
    assert.same({}, browser.problems)
    for _, url in ipairs(browser.requests) do
      assert(url:find(dashboard.origin, 1, true) == 1 or url:find "^data:", url)
    end
    dashboard.process:signal("sigint"):ok()
    sees("#pulse", "No connection")
  end)

  it("leads from a run to its log, timeline and pages of calls", function()
    project:script('for n = 1, 120 do acme.quote { n = n } end ration.log "all done"'):ok()
    open()
    browser:click ".runs a"
    sees(".log", "all done")
    assert.equal(50, #browser:texts ".calls tbody tr")
    browser:click ".calls .pager a:nth-of-type(3)"
    sees(".pager", "51–100 of 120")
    assert.matches("n=51.*minute", browser:texts(".calls tbody tr")[1]:gsub("%s", " "))
    assert.is_true(browser:eval 'return document.querySelector(".lane .waiting").offsetWidth > 100')
    browser:click ".timeline .column:last-child"
    sees(".pager", "120 of 120")
    assert.same({}, browser.problems)
  end)

  it("keeps the text of providers and scripts as text", function()
    project:script(
      ("ration.log %q acme.gone { q = %q }"):format(MARKUP, MARKUP),
      { "--param", "p=" .. MARKUP }
    )
    open "#run=1"
    for _, selector in ipairs { ".failure", ".log", ".call", "header code" } do
      t.assert_contains(MARKUP, browser:texts(selector)[1])
    end
    assert.equal(0, browser:eval 'return document.querySelectorAll("img, #made").length')
    assert.same({}, browser.problems)
  end)

  it("fits a phone, in the dark too", function()
    project:script('acme.quote { text = ("long"):rep(200) } ration.log(("long"):rep(200))'):ok()
    for _, place in ipairs { "", "#run=1" } do
      open(place, { width = 360, dark = true })
      assert.equal(
        0,
        browser:eval "const page = document.documentElement; return page.scrollWidth - page.clientWidth"
      )
      assert.equal("rgb(15, 18, 24)", browser:eval "return getComputedStyle(document.body).backgroundColor")
    end
  end)
end)
