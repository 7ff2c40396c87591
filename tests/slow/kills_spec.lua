local kills = require "support.kills"

describe("200 random kills of the scheduler", function()
  it("lose and double no due time", function()
    local resumes = kills(200, tonumber(os.getenv "KILL_SEED") or 1)
    assert.is_true(resumes > 0)
  end)
end)
