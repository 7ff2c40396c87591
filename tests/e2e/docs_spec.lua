-- The README and the pages under docs/, against the product.
local Authority = require "support.authority"
local dir = require "pl.dir"
local manual = require "support.manual"
local mcp = require "support.mcp"
local path = require "pl.path"
local t = require "support"

local pages = { ["README.md"] = t.read(t.root .. "/README.md") }
for _, file in ipairs(dir.getallfiles(t.root .. "/docs", "*.md")) do
  pages[file:sub(#t.root + 2)] = t.read(file)
end

local PRICES = [[
local ration = require "ration"
local acme = ration.api "acme"

for day = 1, 500 do
  acme.quote { symbol = "AAPL", day = day }
end
]]

local function returning(value)
  return function()
    return value
  end
end

local function with_prices()
  local limits = "limits: {minute: {max: 20, per: minute}, day: {max: 300, per: day}}\n"
  return t.acme(limits .. "operations: {quote: {get: /quote}}", nil, { files = { ["prices.lua"] = PRICES } })
end

local function answering(provider, reply)
  return function()
    local project = t.project()
    project:serve { { json = reply } }
    project:user_config(("providers: {%s: {url: '$URL'}}"):format(provider))
    return project
  end
end

-- The example scripts, with each built-in provider served by its stand-in or else removed.
local function with_stand_ins()
  local project = t.project()
  local sandbox = project:start "sandbox"
  sandbox:wait_for "Serving synthetic data"
  local config = sandbox:wait_for "^#.*\n"
  for _, provider in ipairs(project:run("providers --json"):json()) do
    config = config
      .. (config:find("\n  " .. provider.name .. ":") and "" or "  " .. provider.name .. ": null\n")
  end
  project:user_config(config)
  for _, file in ipairs(dir.getfiles(t.root .. "/scripts")) do
    project:write("scripts/" .. path.basename(file), t.read(file))
  end
  return project
end

-- What a page takes for granted, if it is more than that.
local SETTINGS = {
  ["README.md"] = function(page)
    return t.project { files = { ["growth.lua"] = page:match "```lua\n(.-)```" } }
  end,
  ["docs/commands.md"] = function()
    local settings = [[
      operations:
        quote: {get: /quote}
        filings: {get: /filings, pages: {items: rows}}
        compare: {post: /compare}
    ]]
    return t.acme(settings, { { json = { price = 1, rows = { { date = "a", title = "b" } } } } })
  end,
  ["docs/fred.md"] = answering(
    "fred",
    { count = 1, observations = { { date = "2020-01-01", value = "1" } } }
  ),
  ["docs/github.md"] = answering("github", { { tag_name = "v1", published_at = "2020-01-01T00:00:00Z" } }),
  ["docs/mcp.md"] = function()
    return mcp.acme("", {
      tools = {
        get_quote = { arguments = { symbol = "string" }, run = returning { price = 1 } },
        compare = { arguments = { tickers = "array" }, run = returning { best = "AAPL" } },
      },
    })
  end,
  ["docs/plan.md"] = with_prices,
  ["docs/runs.md"] = with_prices,
  ["docs/sign-in.md"] = function()
    local project, server = mcp.acme("", { tools = {} }, { env = { BROWSER = "curl -sL -o /dev/null" } })
    server.handler = Authority.new(project):guard(server, server.handler)
    return project
  end,
}

-- The rest build or install Ration, or are for its developers.
local function is_for_a_project(command)
  local program = command:match "^%S+"
  return program == "ration" or program == "build/ration" or program == "export" or program == "echo"
end

-- A block that names a host is left out, since no test may contact one.
local function commands_of(page)
  local steps = {}
  for _, block in ipairs(manual.blocks(page)) do
    local own, names_a_host = {}, false
    for _, step in ipairs(manual.steps(block)) do
      own[#own + 1] = is_for_a_project(step.command) and step or nil
      names_a_host = names_a_host or step.command:find "://"
    end
    table.move(own, 1, names_a_host and 0 or #own, #steps + 1, steps)
  end
  return steps
end

describe("the commands of", function()
  for name, page in pairs(pages) do
    local steps = commands_of(page)
    if steps[1] and name ~= "docs/tutorial.md" then
      it(name .. " run as printed", function()
        local project = (SETTINGS[name] or with_stand_ins)(page)
        for _, step in ipairs(steps) do
          local serves = step.command:find "^ration sandbox" or step.command:find "^ration dashboard"
          -- A stand-in has no sign-in.
          if SETTINGS[name] or not step.command:find "^ration login" then
            manual[serves and "serve" or "follow"](project, step)
          end
        end
      end)
    end
  end
end)

describe("docs/commands.md", function()
  it("has every command", function()
    for name in t.project():run("--help"):ok().stdout:match("Commands:(.*)"):gmatch "\n  (%l+)" do
      assert(
        name == "repl" or pages["docs/commands.md"]:find("`ration " .. name .. "[ `]"),
        name .. " is missing"
      )
    end
  end)
end)

describe("every page", function()
  -- Calls `check` with each match of the pattern, and fails with all that it finds wrong.
  local function assert_each(pattern, check)
    local wrong, seen = {}, 0
    for name, page in pairs(pages) do
      for found in page:gmatch(pattern) do
        seen = seen + 1
        wrong[#wrong + 1] = not check(found, name) and name .. ": " .. found or nil
      end
    end
    assert.is_true(seen > 0)
    assert.equal("", table.concat(wrong, "\n"))
  end

  it("names only commands and options that exist", function()
    local project, helps = t.project(), {}
    assert_each("`ration ([%l-][^`]*)`", function(line)
      local command = line:match "^%l+" or "repl"
      helps[command] = helps[command] or project:run { "help", command }
      local exists = helps[command].status == 0
      for option in line:gmatch "%-%-[%l-]+" do
        exists = exists
          and (option == "--version" or helps[command].stdout:find(option:gsub("%-", "%%-") .. "[ =]"))
      end
      return exists
    end)
  end)

  it("names only targets that the Makefile has", function()
    local makefile = t.read(t.root .. "/Makefile")
    assert_each("[`\n]make %l[%l-]*", function(line, name)
      local is_prose = line:find "^\n" and name ~= "README.md" and name ~= "docs/development.md"
      return is_prose or makefile:find("\n" .. line:match "make ([%l-]+)" .. ":", 1, true)
    end)
  end)

  it("names only variables that the man page has, but for those of tests", function()
    local man = t.read(t.root .. "/packaging/ration.1.in")
    assert_each("%f[%w_]RATION_[%u_]+", function(variable, name)
      return name == "docs/development.md" or man:find(".B " .. variable .. "\n", 1, true)
    end)
  end)

  it("has Lua that compiles", function()
    assert_each("```lua\n(.-)```", function(source)
      return load((source:gsub("[^\n]* %-%-> [^\n]*", "")))
    end)
  end)

  it("links to files and headings that exist", function()
    assert_each("%]%(([%w./_#-]+)%)", function(link, name)
      local file, anchor = link:match "^([^#]*)#?(.*)"
      local target = file == "" and name or path.normpath(path.join(path.dirname(name), file))
      for heading in ("\n" .. (pages[target] or "")):gmatch "\n#+ ([^\n]*)" do
        if heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor then
          return true
        end
      end
      return anchor == "" and path.exists(t.root .. "/" .. target)
    end)
  end)
end)
