-- Busted's output for tools/test: TAP, with the reason for each skip.
return function()
  local busted = require "busted"
  local handler = require "busted.outputHandlers.base"()
  local count = 0

  local function on(event, format)
    busted.subscribe(event, function(element, _, message)
      if event[1] ~= "test" or message == "success" then
        count = count + 1
        print(format:format(count, handler.getFullName(element), message))
        io.stdout:flush()
      end
      return nil, true
    end)
  end

  on({ "test", "end" }, "ok %d - %s")
  on({ "pending" }, "ok %d - %s # SKIP %s")
  on({ "failure" }, "not ok %d - %s\n%s")
  on({ "error" }, "not ok %d - %s\n%s")
  busted.subscribe({ "suite", "end" }, function()
    print("1.." .. count)
    return nil, true
  end)
  return handler
end
