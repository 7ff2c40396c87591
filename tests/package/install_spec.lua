local files = require "support.files"
local installed = require "support.installed"
local path = require "pl.path"
local t = require "support"

local PROVIDER =
  "providers: {acme: {url: '%s', limits: {day: {max: 3, within: 1d}}, operations: {quote: {get: /quote}}}}"
local WORKFLOW = [[
local ration = require "ration"
return ration.api("acme").quote { symbol = require "watchlist" }
]]

-- The demo, the starter project, an example, and a workflow and provider of the user's own.
local function assert_works(home, shell, prefix)
  local server = t.project({ real_clock = true }):serve { { json = { price = 12 } } }
  files.write(home .. "/own/ration.yaml", PROVIDER:format(server.url))
  files.write(home .. "/own/quote.lua", WORKFLOW)
  files.write(home .. "/own/watchlist.lua", "return 'AAPL'")

  assert.equal(prefix .. "/bin/ration\n", shell("test $UID != 0; command -v ration"):ok().stdout)
  t.assert_contains("refused 0", shell("ration demo"):ok().stderr)
  assert.equal(3, #shell("ration init new >&2; cd new; ration run workflow.lua --sandbox"):json())
  local example = prefix .. "/share/doc/ration/scripts/revenue.lua"
  t.assert_contains("AAPL", shell("ration run --sandbox " .. example):ok().stdout)
  assert.same({ price = 12 }, shell("cd own; ration run quote.lua"):json())
  assert.same({ symbol = "AAPL" }, server.requests[1].query)
  assert.equal(2, shell("cd own; ration quota acme --json"):json()[1].left)
  assert.is_string(t.read(home .. "/.local/state/ration/ration.db"))
end

describe("the package", function()
  local root = installed.unpack()

  it("works for an ordinary user, outside the checkout", function()
    local home, shell = installed.user(root .. "/usr/bin")
    assert_works(home, shell, root .. "/usr")
  end)

  it("depends on each library that the binary names, linked or opened later", function()
    local depends = installed.run({ "dpkg-deb", "--field", installed.deb(), "Depends" }):ok().stdout
    local names = installed
      .run({ "grep", "-aoE", "lib[a-z0-9._-]+\\.so\\.[0-9]+", root .. "/usr/bin/ration" })
      :ok().stdout
    t.assert_contains("libedit", names)
    for name in names:gmatch "%S+" do
      local owner =
        installed.run({ "dpkg-query", "--search", "*-linux-*/" .. name }):ok().stdout:match "^[^:]+"
      assert.matches("%f[%w]" .. owner:gsub("%p", "%%%0") .. "[ ,]", depends)
    end
  end)

  it("passes lintian", function()
    local run = installed.run { "lintian", "--fail-on", "error,warning", installed.deb() }
    assert.equal("", run:ok().stdout)
  end)

  it("has a man page with every command and option", function()
    local _, shell = installed.user(root .. "/usr/bin")
    local man = shell("MANWIDTH=200 man --warnings ration"):ok()
    assert.equal("", man.stderr)
    for name in shell("ration --help"):ok().stdout:match("Commands:(.*)"):gmatch "\n  (%l+)" do
      local section = assert(man.stdout:match("\n   ration " .. name .. " (.-)\n\n ? ? ?%S"), name)
      local options = shell("ration help " .. name):ok().stdout:match "Application Options:(.-\n)\n" or ""
      for option, meaning in options:gmatch "(%-%-%S+)  +([^\n]*)" do
        t.assert_contains(option, section)
        t.assert_contains((meaning:gsub("`", "")), section)
      end
    end
  end)

  it("has a manual whose links hold", function()
    local pages = installed.run({ "find", root .. "/usr/share/doc", "-name", "*.md" }):ok().stdout
    t.assert_contains("docs/changelog.md", pages)
    for page in pages:gmatch "[^\n]+" do
      for link in t.read(page):gsub("```.-```", ""):gmatch "%]%(([%w./_-]+)[#)]" do
        assert(path.exists(page:match ".*/" .. link), page .. " links to " .. link)
      end
    end
  end)

  it("has a systemd unit that starts the installed binary", function()
    local unit = t.read(root .. "/usr/lib/systemd/user/ration-schedule.service")
    t.assert_contains('\nExecStart="/usr/bin/ration" schedule', unit)
  end)
end)

describe("make install", function()
  it("stages under DESTDIR, and make uninstall takes back just that", function()
    local stage = files.temporary_folder() .. "/a b"
    local other = files.write(stage .. "/opt/x/bin/other", "")
    local function make(target)
      installed.run({ "make", "-C", t.root, target, "DESTDIR=" .. stage, "PREFIX=/opt/x" }):ok()
      return installed.run({ "find", stage, "!", "-type", "d" }):ok().stdout
    end
    t.assert_contains(stage .. "/opt/x/bin/ration\n", make "install")
    local unit = t.read(stage .. "/opt/x/share/systemd/user/ration-schedule.service")
    t.assert_contains('ExecStart="/opt/x/bin/ration"', unit)
    assert.equal(other .. "\n", make "uninstall")
  end)
end)

describe("a clone of the last commit", function()
  it("builds and installs for an ordinary user, and works once the clone is gone", function()
    local home, shell = installed.user()
    installed.run({ "git", "clone", "--quiet", "file://" .. t.root, home .. "/clone" }):ok()
    -- It builds sooner without optimisation.
    t.assert_contains("refused 0", shell("cd clone; make demo CFLAGS=-O0"):ok().stderr)
    shell("make -C clone install PREFIX=~/.local; rm -rf clone"):ok()
    assert_works(home, shell, home .. "/.local")
  end)
end)
