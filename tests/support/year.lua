-- Runs the scheduler through the almanac's year in one zone. Each zone has a spec of its own, to run side by side.
local almanac = require "support.almanac"
local assert = require "luassert"
local jobs = require "support.jobs"
local t = require "support"

return function(zone)
  local yaml, expected = almanac.jobs(zone)
  local project, server = jobs.project(yaml, { at = almanac.FROM })
  jobs.run_until(project, almanac.TO)
  for name, times in pairs(expected) do
    assert.same(times, jobs.seen(server, "due", name))
  end
  for _, request in ipairs(server.requests) do
    t.assert_waited(0, request.at - t.time(request.query.due))
  end
end
