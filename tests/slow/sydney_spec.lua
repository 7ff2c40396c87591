local year = require "support.year"

describe("a simulated year in Sydney", function()
  it("fires each job exactly at its times", function()
    year "Australia/Sydney"
  end)
end)
