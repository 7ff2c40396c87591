-- The soak's provider: it misbehaves at random, and keeps its own count of what arrives.
local Provider = {
  LIMITS = {
    { name = "burst", max = 300, within = 0.1 },
    { name = "second", max = 2800, per = 1 },
    { name = "orders", max = 10, within = 0.1, only = "order" },
  },
}
Provider.__index = Provider

local PAGES = 10

local function lie(body, length)
  return ("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"):format(
    length,
    body
  )
end

-- Each has its chance in 10,000 and makes a reply from the right body. A refusal leaves an order undone.
local FAULTS = {
  {
    "reset",
    30,
    function()
      return { reset = true }
    end,
  },
  {
    "drop",
    30,
    function()
      return { drop = true }
    end,
  },
  {
    "stall",
    2,
    function()
      return { hang = true }
    end,
  },
  {
    "stall within",
    2,
    function(body)
      return { chunks = { body:sub(1, 5) }, open = true }
    end,
  },
  {
    "delay",
    100,
    function(body)
      return { body = body, delay = math.random() / 20 }
    end,
  },
  {
    "truncate",
    30,
    function(body)
      return { body = body, truncate = math.random(#body) - 1 }
    end,
  },
  {
    "overstate",
    20,
    function(body)
      return { raw = lie(body, #body + math.random(99)) }
    end,
  },
  {
    "understate",
    20,
    function(body)
      return { raw = lie(body, math.random(#body - 1)) }
    end,
  },
  {
    "close",
    30,
    function(body)
      return { body = body, close = true }
    end,
  },
  {
    "5xx",
    100,
    function()
      return { status = 500 + math.random(0, 2) * 2, body = "<html>" }
    end,
  },
  {
    "429",
    2,
    function()
      return { status = 429, headers = { ["Retry-After"] = 0.05 } }
    end,
    refuses = true,
  },
  {
    "503",
    2,
    function()
      return { status = 503, headers = { ["Retry-After"] = 0.05 } }
    end,
    refuses = true,
  },
}

local function draw_fault()
  local lot = math.random(10000)
  for _, fault in ipairs(FAULTS) do
    lot = lot - fault[2]
    if lot <= 0 then
      return fault
    end
  end
end

function Provider.new()
  return setmetatable({
    requests = 0,
    faults = {}, -- how many of each
    arrivals = {}, -- times, by limit
    orders = {}, -- how often each was carried out, by id
    batches = {}, -- the latest that each worker has asked for
    repeats = 0, -- requests for a batch that its worker had long finished
  }, Provider)
end

function Provider.id(worker, batch, n)
  return ("%s-%s-%s"):format(worker, batch, n)
end

local function page_of(id, page)
  local next_page = page < PAGES and page + 1 or "null"
  return ('{"rows":["%s-%d"],"next":%s}'):format(id, page, next_page)
end

-- The line that a worker must write for a call.
function Provider.row(id, n)
  if n > 1 then
    return ('{"id":"%s"}'):format(id)
  end
  local rows = {}
  for page = 1, PAGES do
    rows[page] = ('"%s-%d"'):format(id, page)
  end
  return ('{"list":[%s]}'):format(table.concat(rows, ","))
end

local function count(provider, request, worker, batch)
  provider.requests = provider.requests + 1
  for _, limit in ipairs(Provider.LIMITS) do
    provider.arrivals[limit] = provider.arrivals[limit] or {}
    if not limit.only or request.path == "/" .. limit.only then
      table.insert(provider.arrivals[limit], request.at)
    end
  end
  provider.batches[worker] = math.max(provider.batches[worker] or 0, batch)
  -- What a killed process sent may be read a little late.
  provider.repeats = provider.repeats + (batch < provider.batches[worker] - 1 and 1 or 0)
end

-- A handler for support.server.
function Provider:answer(request)
  local arguments = request.json or request.query
  count(self, request, tonumber(arguments.worker), tonumber(arguments.batch))
  local id, fault = Provider.id(arguments.worker, arguments.batch, arguments.n), draw_fault()
  if request.path == "/order" and not (fault and fault.refuses) then
    self.orders[id] = (self.orders[id] or 0) + 1
  end
  local body = request.path == "/list" and page_of(id, tonumber(arguments.page) or 1) or Provider.row(id, 2)
  if not fault then
    return body
  end
  self.faults[fault[1]] = (self.faults[fault[1]] or 0) + 1
  return fault[3](body)
end

-- The most requests that arrived in any one window of the limit.
function Provider:peak(limit)
  local times, first, peak = self.arrivals[limit], 1, 0
  for last, time in ipairs(times) do
    local start = limit.per and time // limit.per * limit.per or time - limit.within
    while times[first] < start do
      first = first + 1
    end
    peak = math.max(peak, last - first + 1)
  end
  return peak
end

return Provider
