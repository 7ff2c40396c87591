-- Building blocks for mock providers: routing, rate limiters and seeded random numbers. The limiters share no code
-- with Ration's ledger, so they check it independently.
local kit = {}

---@class sandbox.Request
---@field method string
---@field path string relative to the provider's base URL
---@field query table<string, string>
---@field headers table<string, string> with lower-case names
---@field body string
---@field now number seconds since 1970, on the run's clock
---@field keyless boolean true under --sandbox, where no credential is sent
---@field operation? string under --sandbox, the name of the operation that was called

---@class sandbox.Reply
---@field status? integer 200 unless given
---@field headers? table<string, string|number>
---@field json? any
---@field body? string
---@field refused? boolean counts the request as rejected; a 429 always counts

---@alias sandbox.Handler fun(request: sandbox.Request): sandbox.Reply
---@alias sandbox.Route fun(request: sandbox.Request, ...: string): sandbox.Reply?
---@alias sandbox.Limit fun(now: number): number? Counts a call, or returns the seconds until one is allowed.

---@param template string
---@return string pattern, integer literal_length
local function compile_route(template)
  local pattern = template:gsub("[%^$()%%.%[%]*+?-]", "%%%0"):gsub("{[%w_]+}", "([^/]+)")
  return "^" .. pattern .. "$", #template:gsub("{[%w_]+}", "")
end

---Returns a handler that dispatches on templates such as `"GET /quote/{symbol}"`, preferring the one with the most
---literal characters. A route receives the request and the path parameters. Responds 404 if no route matches or the
---route returns nil.
---@param routes table<string, sandbox.Route>
---@return sandbox.Handler
function kit.routes(routes)
  local ordered = {}
  for template, route in pairs(routes) do
    local pattern, length = compile_route(template)
    ordered[#ordered + 1] = { pattern = pattern, length = length, route = route }
  end
  table.sort(ordered, function(a, b)
    return a.length > b.length or a.length == b.length and a.pattern < b.pattern
  end)

  return function(request)
    local request_line = request.method .. " " .. request.path
    local response
    for _, entry in ipairs(ordered) do
      local found = { request_line:find(entry.pattern) }
      if found[1] then
        response = entry.route(request, table.unpack(found, 3))
        break
      end
    end
    return response or { status = 404, body = "The stand-in has nothing at " .. request_line }
  end
end

---Returns a fixed-window limiter: `max` calls per `seconds`, with windows aligned to the Unix epoch.
---@param max integer
---@param seconds number
---@return sandbox.Limit
function kit.per(max, seconds)
  local window_end, used = 0.0, 0
  return function(now)
    if now >= window_end then
      window_end, used = (now // seconds + 1) * seconds, 0
    end
    if used >= max then
      return window_end - now
    end
    used = used + 1
  end
end

---Returns a sliding-window limiter: `max` calls in any interval of `seconds`.
---@param max integer
---@param seconds number
---@return sandbox.Limit
function kit.within(max, seconds)
  local expiry_times, oldest_index = {}, 1
  return function(now)
    if now < (expiry_times[oldest_index] or now) then
      return expiry_times[oldest_index] - now
    end
    expiry_times[oldest_index], oldest_index = now + seconds, oldest_index % max + 1
  end
end

---Returns a limiter of `max` distinct values in any interval of `seconds`. A value expires `seconds` after its last
---use.
---@param max integer
---@param seconds number
---@return fun(now: number, value: string): number? Counts `value`, or returns the seconds until it is allowed.
function kit.distinct(max, seconds)
  local expiry_times = {}
  return function(now, value)
    local other_count, earliest_expiry = 0, math.huge
    for counted_value, expires_at in pairs(expiry_times) do
      if expires_at <= now then
        expiry_times[counted_value] = nil
      elseif counted_value ~= value then
        other_count, earliest_expiry = other_count + 1, math.min(earliest_expiry, expires_at)
      end
    end
    if other_count >= max then
      return earliest_expiry - now
    end
    expiry_times[value] = now + seconds
  end
end

---Returns a 429 response with `wait` in its Retry-After header.
---@param wait number seconds
---@return sandbox.Reply
function kit.too_many(wait)
  return { status = 429, headers = { ["Retry-After"] = math.ceil(wait) }, body = "Too many requests" }
end

---Returns a pseudorandom generator of numbers in [low, high), determined by `seed`.
---@param seed string
---@return fun(low: number, high: number): number
function kit.random(seed)
  local state = 0xcbf29ce484222325
  for i = 1, #seed do -- FNV-1a
    state = (state ~ seed:byte(i)) * 0x100000001b3
  end
  return function(low, high) -- SplitMix64
    state = state + 0x9e3779b97f4a7c15
    local bits = (state ~ state >> 30) * 0xbf58476d1ce4e5b9
    bits = (bits ~ bits >> 27) * 0x94d049bb133111eb
    return low + (high - low) * ((bits ~ bits >> 31) >> 11) / 2 ^ 53
  end
end

return kit
