local manual = require "support.manual"
local t = require "support"

describe("the tutorial", function()
  it("prints what it shows, from start to end", function()
    local project = t.project()
    local sandbox, port
    local statuses = {}
    for _, block in ipairs(manual.blocks(t.read(t.root .. "/docs/tutorial.md"))) do
      -- A file's first line is a comment with its name.
      local name, rest = block.text:match "^[#-]+ (%S+%.%l+)([^\n]*)"
      if name then
        local before = rest == ", continued" and project:read(name) or ""
        project:write(name, before .. block.text:gsub(":8642", ":" .. port))
      end
      for _, step in ipairs(manual.steps(block)) do
        if step.command:find "^ration sandbox" then
          sandbox, port = manual.serve(project, step)
        else
          local process = manual.follow(project, step)
          statuses[step.command] = process and process.status ~= 0 and process.status or nil
        end
      end
    end
    assert.same({ ["ration run income.lua"] = 75 }, statuses)
    t.assert_contains("<svg", project:read "income.html")
    sandbox:write "\3"
    t.assert_contains("edgar saw 6 requests and refused 0", sandbox:wait().stdout)
  end)
end)
