-- Says "ready", waits for a line, makes COUNT calls, CONCURRENCY at a time, and says "done".
local ration = require "ration"
local acme = ration.api "acme"

local ids = {}
for id = 1, tonumber(os.getenv "COUNT") do
  ids[id] = id
end
io.stderr:write "ready\n"
assert(io.read())
ration.map(ids, function(id)
  assert(acme.quote({ id = id }).id == id)
end, { concurrency = tonumber(os.getenv "CONCURRENCY") })
io.stderr:write "done\n"
