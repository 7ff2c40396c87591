-- Headless Chromium, driven over its debugging pipe. CHROMIUM names the program if it is not on the PATH.
-- It resolves no name, so a page reaches only files and 127.0.0.1. It lasts until the end of the test or block.
--
--   local browser = Browser.start()
--   browser:open(project:path "report.html", { width = 390, dark = true })
--   browser:click "th button"
--   assert.same({ "1", "2" }, browser:texts "td")
--   assert.same({}, browser.problems)
local Process = require "support.process"
local files = require "support.files"
local json = require "dkjson"
local loop = require "support.loop"
local tablex = require "pl.tablex"
local utils = require "pl.utils"
local uv = require "luv"

local Browser = {}
Browser.__index = Browser

local FLAGS = {
  "--headless",
  "--remote-debugging-pipe",
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-dev-shm-usage",
  "--disable-sync",
  "--no-first-run",
  "--no-proxy-server",
  "--hide-scrollbars",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
}

-- For the page that is open, `problems` lists uncaught exceptions, logged errors and dialogs, and `requests` the
-- addresses that it asked for.
local EVENTS = {
  ["Page.loadEventFired"] = function(browser)
    browser.loaded = true
  end,
  ["Page.javascriptDialogOpening"] = function(browser, event)
    table.insert(browser.problems, "a dialog: " .. event.message)
    browser:post("Page.handleJavaScriptDialog", { accept = false })
  end,
  ["Runtime.exceptionThrown"] = function(browser, event)
    table.insert(browser.problems, json.encode(event.exceptionDetails.exception))
  end,
  ["Log.entryAdded"] = function(browser, event)
    browser.problems[#browser.problems + 1] = event.entry.level == "error" and event.entry.text or nil
  end,
  ["Network.requestWillBeSent"] = function(browser, event)
    table.insert(browser.requests, event.request.url)
  end,
}

function Browser.start()
  local home = files.temporary_folder()
  -- Chromium reads descriptor 3 and writes to 4.
  local command =
    { "sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", os.getenv "CHROMIUM" or "chromium" }
  tablex.insertvalues(command, FLAGS)
  command[#command + 1] = "--user-data-dir=" .. home .. "/profile"
  command[#command + 1] = uv.getuid() == 0 and "--no-sandbox" or nil
  local env = { PATH = os.getenv "PATH", HOME = home, TMPDIR = home }
  local process = Process.start(command, { stdin = true, env = env })
  local browser =
    setmetatable({ process = process, sent = 0, replies = {}, problems = {}, requests = {} }, Browser)
  local target = browser:call("Target.createTarget", { url = "about:blank" }).targetId
  browser.session = browser:call("Target.attachToTarget", { targetId = target, flatten = true }).sessionId
  for _, domain in ipairs { "Page", "Runtime", "Log", "Network" } do
    browser:call(domain .. ".enable")
  end
  browser:call("Emulation.setFocusEmulationEnabled", { enabled = true })
  return browser
end

function Browser:post(method, params)
  self.sent = self.sent + 1
  self.process:write(
    json.encode { id = self.sent, method = method, params = params, sessionId = self.session } .. "\0"
  )
  return self.sent
end

-- Takes in messages until `condition` returns a value.
function Browser:receive_until(condition, what)
  return loop.wait_for(function()
    local whole, rest = self.process.stdout:match "^(.*%z)(.*)$"
    self.process.stdout = rest or self.process.stdout
    for text in (whole or ""):gmatch "[^%z]+" do
      local message = json.decode(text)
      if message.id then
        self.replies[message.id] = message
      elseif EVENTS[message.method] then
        EVENTS[message.method](self, message.params)
      end
    end
    return condition() or self.process.status and error("Chromium ended: " .. tostring(self.process), 0)
  end, what)
end

-- Any command of the DevTools protocol. Returns its result.
function Browser:call(method, params)
  local id = self:post(method, params)
  local reply = self:receive_until(function()
    return self.replies[id]
  end, "Chromium's answer to " .. method)
  self.replies[id] = nil
  return reply.result or error(method .. ": " .. reply.error.message, 2)
end

-- Loads a URL, or a file by its whole path. Options: width, height, scale, dark, print, and script = false.
function Browser:open(address, options)
  options = options or {}
  self:call("Emulation.setDeviceMetricsOverride", {
    width = options.width or 1200,
    height = options.height or 900,
    deviceScaleFactor = options.scale or 1,
    mobile = false,
  })
  self:call("Emulation.setEmulatedMedia", {
    media = options.print and "print" or "screen",
    features = { { name = "prefers-color-scheme", value = options.dark and "dark" or "light" } },
  })
  self:call("Emulation.setScriptExecutionDisabled", { value = options.script == false })
  self.loaded, self.problems, self.requests = false, {}, {}
  local problem = self:call("Page.navigate", { url = address:gsub("^/", "file:///") }).errorText
  assert(not problem, ("cannot open %s: %s"):format(address, problem))
  self:receive_until(function()
    return self.loaded
  end, address .. " to load")
  return self
end

-- Runs the body of a JavaScript function, in which `args` holds the other arguments. Returns what it returns.
function Browser:eval(body, ...)
  local expression = ("(async (args) => {%s\n})(%s)"):format(body, json.encode { ... })
  local reply =
    self:call("Runtime.evaluate", { expression = expression, awaitPromise = true, returnByValue = true })
  if reply.exceptionDetails then
    error(reply.result.description or reply.exceptionDetails.text, 2)
  end
  return reply.result.value
end

-- Runs `body` until it returns something other than false or nothing.
function Browser:wait_for(body, ...)
  local arguments = table.pack(...)
  return loop.wait_for(function()
    return self:eval(body, table.unpack(arguments, 1, arguments.n))
  end, body)
end

-- The text of each element that matches and is displayed.
function Browser:texts(selector)
  return self:eval(
    [[return [...document.querySelectorAll(args[0])]
      .filter((each) => each.checkVisibility() && each.getClientRects().length).map((each) => each.textContent)]],
    selector
  )
end

-- Moves the mouse onto the first match, at fractions of its width and height (by default, the middle).
function Browser:hover(selector, across, down)
  local point = self:eval(
    [[const found = document.querySelector(args[0]);
      if (!found) throw new Error(`nothing matches ${args[0]}`);
      found.scrollIntoView({ block: "center", inline: "nearest" });
      const box = found.getBoundingClientRect();
      return { x: box.left + box.width * args[1], y: box.top + box.height * args[2] }]],
    selector,
    across or 0.5,
    down or 0.5
  )
  self:call("Input.dispatchMouseEvent", { type = "mouseMoved", x = point.x, y = point.y })
  return point
end

function Browser:click(selector)
  local point = self:hover(selector)
  for _, kind in ipairs { "mousePressed", "mouseReleased" } do
    self:call(
      "Input.dispatchMouseEvent",
      { type = kind, x = point.x, y = point.y, button = "left", clickCount = 1 }
    )
  end
end

function Browser:type(selector, text)
  self:click(selector)
  self:call("Input.insertText", { text = text })
end

-- Focuses the first match and presses a key, such as "Enter" or "ArrowRight".
function Browser:press(selector, key)
  self:eval("document.querySelector(args[0]).focus()", selector)
  self:call("Input.dispatchKeyEvent", { type = "keyDown", key = key, text = key == "Enter" and "\r" or nil })
  self:call("Input.dispatchKeyEvent", { type = "keyUp", key = key })
end

-- Saves what the window shows as a PNG.
function Browser:screenshot(path)
  local encoded = files.write(files.temporary_folder() .. "/png", self:call("Page.captureScreenshot").data)
  assert(os.execute(("base64 --decode %s >%s"):format(utils.quote_arg(encoded), utils.quote_arg(path))))
end

return Browser
