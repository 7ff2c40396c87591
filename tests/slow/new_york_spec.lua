local year = require "support.year"

describe("a simulated year in New York", function()
  it("fires each job exactly at its times", function()
    year "America/New_York"
  end)
end)
