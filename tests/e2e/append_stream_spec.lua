-- Reading and seeking in a file that io.open has opened for appending.
local resume = require "support.resume"

describe("a file that is open for appending", function()
  it("has its offset at the end in mode a, before and after a write", function()
    local project = resume.create_project [[local out <close> = io.open("out.csv", "a")
      if out:seek() == 0 then out:write "id\n" end
      out:write "1\n"
      return out:seek()]]
    assert.equal(5, project:run("run flow.lua"):json())
    assert.equal(7, project:run("run flow.lua"):json())
    assert.equal("id 1 1", resume.read_lines(project, "out.csv"))
  end)

  it("reads back its own writes in mode a+ after a resume", function()
    local project = resume.create_project(
      [[local out <close> = io.open("out.csv", "a+")
      local contents = {}
      for id = 1, 3 do
        acme.quote { id = id }
        out:write(id)
        out:seek "set"
        contents[id] = out:read "a"
      end
      return contents]],
      { files = { ["out.csv"] = "0" } }
    )
    project:run("run flow.lua --max-calls 2"):exits(75)
    assert.same({ "01", "012", "0123" }, project:run("resume"):json())
    assert.equal("0123", project:read "out.csv")
  end)
end)
