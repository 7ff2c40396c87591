local ration = require "ration"

local function raised(work, ...)
  local ok, problem = pcall(work, ...)
  assert.is_false(ok)
  return problem
end

local function spin()
  local turns = 0
  while turns >= 0 do
    turns = turns + 1
  end
end

local function on_close(close)
  return setmetatable({}, { __close = close })
end

describe("ration.spawn", function()
  it("passes arguments and results, nils included, to every waiter", function()
    local task = ration.spawn(function(...)
      ration.sleep(0)
      return ...
    end, 1, nil, 3, nil)
    assert.is_false(task:done())
    assert.same({ 1, nil, 3, n = 4 }, table.pack(task:wait()))
    assert.same({ 1, nil, 3, n = 4 }, table.pack(task:wait()))
    assert.is_true(task:done())
  end)

  it("raises the task's own error in its waiter", function()
    local problem = {}
    local task = ration.spawn(error, problem)
    assert.equal(problem, raised(task.wait, task))
  end)

  it("never starts a task that is cancelled first", function()
    local started = false
    local task = ration.spawn(function()
      started = true
    end)
    task:cancel()
    assert.equal("cancelled", raised(task.wait, task).code)
    assert.is_false(started)
  end)

  it("closes the variables of a cancelled task, of its generators and of its children", function()
    local closed = {}
    local function doze(name, inner)
      local _ <close> = on_close(function()
        closed[name] = true
      end)
      inner()
    end
    local task = ration.spawn(doze, "task", function()
      ration.spawn(doze, "child", function()
        ration.sleep "1h"
      end)
      coroutine.wrap(doze)("generator", function()
        ration.sleep "1h"
      end)
    end)
    ration.sleep(0.001)
    task:cancel()
    raised(task.wait, task)
    assert.same({ task = true, child = true, generator = true }, closed)
  end)

  it("keeps a task alive that nothing refers to", function()
    local finished = false
    ration.spawn(function()
      ration.sleep(0.001)
      finished = true
    end)
    ration.sleep(0)
    collectgarbage()
    ration.sleep(0.002)
    assert.is_true(finished)
  end)

  it("refuses what is no function", function()
    assert.matches("takes a function, not string", raised(ration.spawn, "work").message)
  end)
end)

describe("ration.sleep", function()
  it("refuses a time that makes no sense", function()
    for _, time in ipairs { -1, 0 / 0, "soon", {} } do
      assert.equal("invalid_input", raised(ration.sleep, time).code)
    end
  end)

  it("is refused in a finalizer", function()
    local problem
    setmetatable({}, {
      __gc = function()
        problem = select(2, pcall(ration.sleep, 0))
      end,
    })
    collectgarbage()
    assert.matches("finalizer", problem.message)
  end)
end)

describe("ration.with_timeout", function()
  it("returns what the function returns", function()
    assert.same({ 2, 3 }, { ration.with_timeout("1m", select, 2, 1, 2, 3) })
  end)

  local stubborn = {
    ["a sleep"] = function()
      ration.sleep "1h"
    end,
    ["a busy loop"] = spin,
    ["a busy coroutine made earlier"] = coroutine.wrap(spin),
    ["a busy loop that catches the error"] = function()
      while true do
        pcall(spin)
      end
    end,
    ["a waiting loop that catches the error"] = function()
      while true do
        pcall(ration.sleep, 60)
      end
    end,
    ["a loop over short coroutines"] = function()
      while true do
        coroutine.resume(coroutine.create(spin))
      end
    end,
    ["a function that swallows the error and returns"] = function()
      pcall(ration.sleep, 60)
      return "partial"
    end,
    ["a longer timeout inside"] = function()
      pcall(ration.with_timeout, 60, spin)
    end,
    ["a map that collects errors"] = function()
      ration.map({ 60, 60, 60 }, ration.sleep, { on_error = "collect", concurrency = 2 })
    end,
  }
  for name, work in pairs(stubborn) do
    it("stops " .. name, function()
      assert.equal("timeout", raised(ration.with_timeout, 0.01, work).code)
    end)
  end

  it("leaves the caller free to go on", function()
    raised(ration.with_timeout, 0.001, spin)
    assert.equal(1, ration.with_timeout(60, math.abs, -1))
  end)
end)

describe("ration.map", function()
  it("keeps the input's order, whatever finishes first", function()
    math.randomseed(7)
    local items = {}
    for i = 1, 200 do
      items[i] = i
    end
    local results = ration.map(items, function(item, index)
      ration.sleep(math.random() / 1000)
      return item == index and item
    end)
    assert.same(items, results)
  end)

  it("runs 16 at a time unless told otherwise", function()
    local function most_at_once(options)
      local active, most = 0, 0
      ration.map({ ("x"):rep(40):byte(1, -1) }, function()
        active = active + 1
        most = math.max(most, active)
        ration.sleep(0)
        active = active - 1
      end, options)
      return most
    end
    assert.equal(16, most_at_once())
    assert.equal(3, most_at_once { concurrency = 3 })
  end)

  it("leaves no hole for nil, and keeps false", function()
    local results = ration.map({ 1, 2, 3 }, function(item)
      return ({ nil, false, 3 })[item]
    end)
    assert.equal("[null,false,3]", ration.json.encode(results))
    assert.equal("[]", ration.json.encode(ration.map({}, error)))
  end)

  it("raises the first error and starts nothing more", function()
    local started = 0
    local problem = raised(ration.map, { 1, 2, 3, 4, 5, 6 }, function(item)
      started = started + 1
      ration.sleep(item == 2 and 0 or 3600)
      error("item " .. item, 0)
    end, { concurrency = 3 })
    assert.equal("item 2", problem)
    assert.equal(3, started)
  end)

  it("refuses a table that would lose items", function()
    assert.matches("key `AAPL`", raised(ration.map, { AAPL = 1 }, print).message)
    assert.matches("key `9`", raised(ration.map, { 1, [9] = 2 }, print).message)
    assert.matches("holes", raised(ration.map, { 1, nil, 3 }, print).message)
  end)

  it("refuses bad options", function()
    assert.matches("did you mean `concurrency`", raised(ration.map, {}, print, { concurency = 1 }).message)
    assert.matches("1 or more", raised(ration.map, {}, print, { concurrency = 0 }).message)
    assert.matches("collect", raised(ration.map, {}, print, { on_error = "skip" }).message)
  end)
end)

describe("a wait", function()
  local function slowly(...)
    ration.sleep(0)
    return ...
  end

  it("passes through nested generators without disturbing their yields", function()
    local inner = coroutine.wrap(function()
      for i = 1, 3 do
        coroutine.yield(slowly(i))
      end
    end)
    local outer = coroutine.create(function(factor)
      for i in inner do
        factor = coroutine.yield(slowly(i * factor))
      end
      return "end"
    end)
    assert.same({ true, 10 }, { coroutine.resume(outer, 10) })
    assert.same({ true, 200 }, { coroutine.resume(outer, 100) })
    assert.same({ true, 3 }, { coroutine.resume(outer, 1) })
    assert.same({ true, "end" }, { coroutine.resume(outer) })
    assert.same({ false, "cannot resume dead coroutine" }, { coroutine.resume(outer) })
    assert.matches("dead coroutine", raised(inner))
  end)

  it("works where Lua forbids a yield, in many tasks at once", function()
    local results = ration.map({ "ab", "cd", "ef" }, function(word)
      local letters = {}
      for letter in word:gsub(".", slowly):gmatch "." do
        letters[#letters + 1] = letter
      end
      table.sort(letters, function(a, b)
        return coroutine.wrap(slowly)(a) > ration.with_timeout(60, slowly, b)
      end)
      return table.concat(letters)
    end)
    assert.same({ "ba", "dc", "fe" }, results)
  end)

  it("keeps other tasks out of the coroutine that is waiting", function()
    local shared = coroutine.create(function()
      ration.sleep(0.002)
      return "mine"
    end)
    local first = ration.spawn(coroutine.resume, shared)
    ration.spawn(function() end):wait()
    assert.equal("normal", coroutine.status(shared))
    assert.matches("another task", select(2, coroutine.resume(shared)))
    assert.matches("another task", raised(coroutine.close, shared))
    assert.same({ true, "mine" }, { first:wait() })
  end)

  it("is not something that a task can fake with a yield", function()
    local task = ration.spawn(function()
      return coroutine.isyieldable(), pcall(coroutine.yield)
    end)
    assert.same({ false, false, "attempt to yield from outside a coroutine" }, { task:wait() })
  end)
end)
