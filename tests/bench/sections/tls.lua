local race = require "bench.race"
local report = require "bench.report"

return function()
  local job = { mode = "quote", count = 10000, concurrency = 64, rounds = 3, tls = true, is_net = true }
  report.race("10,000 calls of 1 KB over TLS", report.RATE, race.run(job, "unjournalled", "undici"))
end
