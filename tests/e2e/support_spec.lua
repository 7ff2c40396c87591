-- The test tools themselves: a judge that cannot fail would prove nothing.
local Process = require "support.process"
local limiter = require "support.limiter"
local t = require "support"

local function shell(line, options)
  return Process.start({ "sh", "-c", line }, options or {})
end

describe("the strict limiter", function()
  local function verdicts(limit, times)
    local handler, passed = limiter.strict(limit, {}), {}
    for index, at in ipairs(times) do
      passed[index] = handler({ at = at }).status ~= 429
    end
    return passed
  end

  it("refuses past a clock window's maximum until its edge", function()
    assert.same({ true, true, false, true }, verdicts({ max = 2, per = 10 }, { 8, 9, 9.9, 10 }))
  end)

  it("refuses past a rolling window's maximum until the oldest call has aged", function()
    assert.same({ true, true, false, true }, verdicts({ max = 2, within = 10 }, { 8, 9, 17.9, 18 }))
  end)
end)

describe("a process", function()
  it("fails the test when a sanitizer reports", function()
    assert.error_matches(function()
      shell("echo 'ERROR: LeakSanitizer: detected memory leaks' >&2"):wait()
    end, "sanitizer report")
  end)

  it("fails the test when it crashes", function()
    assert.error_matches(function()
      shell("ulimit -c 0; kill -SEGV $$"):wait()
    end, "SIGSEGV")
  end)

  it("fails the test when it outlives its timeout", function()
    assert.error_matches(function()
      shell("sleep 60", { timeout = 0.05 }):wait()
    end, "gave up waiting")
  end)

  it("can be typed at on a terminal", function()
    local process = shell("test -t 1 && echo ready && read word && echo got $word", { terminal = true })
    process:wait_for "ready"
    process:write "this\n"
    t.assert_contains("got this", process:ok().stdout)
  end)
end)
