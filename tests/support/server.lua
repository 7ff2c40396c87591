-- A scripted HTTP/1.1 server on loopback, in the test's own process. handler.lua says how to script it.
--
-- A reply is a table, every field optional:
--   status, headers   200 by default. A header of false is left out (Date, Content-Type), and a list repeats it.
--   json, body        a value to encode, or the bytes. The Content-Type is JSON unless `headers` say otherwise.
--   delay             real seconds before the reply
--   skip              simulated seconds before the reply; keep them below the call's timeout
--   hang              no reply until the test calls request:answer(reply)
--   drop, reset       close or reset the connection instead of replying
--   raw               send exactly these bytes, then close
--   truncate          announce the whole body, send this many bytes of it, then close
--   chunks, every     send a list of chunks, `every` real seconds apart. With `open`, the reply then stays
--                     open for request:send(chunk) and request:finish().
--   close             close the connection after the reply, without announcing it
--
-- server.requests lists what arrived:
--   method, target, path (as sent), query (decoded), headers (lower-case names), head, body, json
--   number, connection (both count from 1), at (the server's time), status (once answered), hung_up
--
-- server.skew is how many seconds the server's clock is ahead of the project's.
local Clock = require "support.clock"
local handler = require "support.handler"
local http = require "support.http"
local json = require "dkjson"
local loop = require "support.loop"
local uv = require "luv"

local Request = {}
Request.__index = Request

local function write(request, bytes)
  if not request.socket:is_closing() then
    request.socket:write(bytes)
  end
end

local function close_when_sent(request)
  local function close()
    loop.close(request.socket)
  end
  if not request.socket:is_closing() and not request.socket:shutdown(close) then
    close()
  end
end

local function mark_done(request)
  if not request.done then
    request.done = true
    request.server.open = request.server.open - 1
  end
end

local function head(request, reply, framing)
  request.status = reply.status or 200
  framing["Date"] = Clock.http_date(request.server:now())
  framing["Content-Type"] = "application/json"
  return http.reply_head(request.status, framing, reply.headers or {})
end

function Request:send(chunk)
  write(self, http.chunk(chunk))
end

function Request:finish()
  mark_done(self)
  self:send ""
end

local function send_chunks(request, reply, index)
  if reply.chunks[index] then
    request:send(reply.chunks[index])
    loop.after(reply.every or 0, function()
      send_chunks(request, reply, index + 1)
    end)
  elseif not reply.open then
    request:finish()
  end
end

local function send_whole(request, reply)
  local body = reply.body or reply.json ~= nil and json.encode(reply.json) or ""
  local sent = request.method == "HEAD" and "" or body:sub(1, reply.truncate)
  write(request, head(request, reply, { ["Content-Length"] = #body }) .. sent)
end

local function deliver(request, reply)
  if reply.skip then
    request.server.clock:skip(reply.skip)
  end
  if reply.chunks then
    write(request, head(request, reply, { ["Transfer-Encoding"] = "chunked" }))
    return send_chunks(request, reply, 1)
  end
  mark_done(request)
  if reply.reset then
    return request.socket:is_closing() or request.socket:close_reset()
  elseif reply.raw then
    write(request, reply.raw)
  elseif not reply.drop then
    send_whole(request, reply)
  end
  if reply.drop or reply.raw or reply.truncate or reply.close then
    close_when_sent(request)
  end
end

function Request:answer(spec)
  local reply = handler.reply(spec, self, self.server.turns)
  if reply.delay then
    loop.after(reply.delay, function()
      deliver(self, reply)
    end)
  elseif not reply.hang then
    deliver(self, reply)
  end
end

local Server = {}
Server.__index = Server

local function receive(server, request)
  table.insert(server.requests, request)
  request.number, request.at = #server.requests, server:now()
  server.open = server.open + 1
  server.most_open = math.max(server.most_open, server.open)
  request:answer(server.handler)
end

local function accept(server)
  local socket = loop.own(uv.new_tcp())
  server.listener:accept(socket)
  socket:nodelay(true)
  server.connections = server.connections + 1
  local connection, unread, latest = server.connections, "", nil

  -- The socket and the server stay out of the request's own fields, so that it prints and compares well.
  local methods = { __index = setmetatable({ socket = socket, server = server }, Request) }
  socket:read_start(loop.guard(function(_, bytes)
    if not bytes then
      if latest and not latest.done then
        latest.hung_up = true
        mark_done(latest)
      end
      return loop.close(socket)
    end
    unread = unread .. bytes
    local request, rest = http.parse_request(unread)
    if request then
      unread, latest, request.connection = rest, setmetatable(request, methods), connection
      receive(server, request)
    end
  end))
end

function Server.new(clock, spec, address)
  address = address or "127.0.0.1"
  local server = setmetatable({
    clock = clock,
    handler = spec, -- may be replaced at any time
    turns = {},
    skew = 0,
    requests = {},
    connections = 0,
    open = 0,
    most_open = 0, -- the most requests that were unanswered at once
    listener = loop.own(uv.new_tcp()),
  }, Server)
  assert(server.listener:bind(address, 0))
  assert(server.listener:listen(1024, function()
    accept(server)
  end))
  server.port = server.listener:getsockname().port
  server.url = ("http://%s:%d"):format(address, server.port)
  return server
end

function Server:now()
  return self.clock:now() + self.skew
end

-- From now on, connections to the port are refused. It stays bound, so that nobody else can take it.
function Server:stop()
  loop.close(self.listener)
  loop.own(uv.new_tcp()):bind("127.0.0.1", self.port)
end

-- Waits for the request with this number, and returns it.
function Server:wait_for(number)
  return loop.wait_for(function()
    return self.requests[number]
  end, "request " .. number)
end

-- How many requests arrived: all, those for a path, or those answered with a status.
function Server:count(path_or_status)
  local count = 0
  for _, request in ipairs(self.requests) do
    if path_or_status == nil or request.path == path_or_status or request.status == path_or_status then
      count = count + 1
    end
  end
  return count
end

-- The seconds between each request and the next.
function Server:gaps()
  local gaps = {}
  for index = 2, #self.requests do
    gaps[index - 1] = self.requests[index].at - self.requests[index - 1].at
  end
  return gaps
end

return Server
