-- A provider's side of a rate limit. It shares no code with the ledger, and judges by arrival time alone.
local limiter = {}

-- Seconds until `limit` has room, or nil if it has now.
local function wait(limit, arrivals, now)
  local blocking = arrivals[#arrivals - limit.max + 1]
  if not blocking then
    return nil
  end
  local opens = limit.within and blocking + limit.within or (blocking // limit.per + 1) * limit.per
  return opens > now and opens - now or nil
end

-- A handler that passes requests on to `handler`, and refuses with 429 those that would exceed a limit.
-- `limits` is {max = N, per = SECONDS}, {max = N, within = SECONDS} or a list of these.
function limiter.strict(limits, handler)
  local arrivals = {}
  return function(request)
    for _, limit in ipairs(limits[1] and limits or { limits }) do
      local seconds = wait(limit, arrivals, request.at)
      if seconds then
        return { status = 429, headers = { ["Retry-After"] = math.ceil(seconds) } }
      end
    end
    table.insert(arrivals, request.at)
    return handler
  end
end

return limiter
