local year = require "support.year"

describe("a simulated year in London", function()
  it("fires each job exactly at its times", function()
    year "Europe/London"
  end)
end)
