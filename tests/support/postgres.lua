-- Throwaway PostgreSQL clusters. `make test-postgres` starts one and names it in TEST_POSTGRES, and each project
-- then has a schema there as its store.
local Process = require "support.process"
local files = require "support.files"
local loop = require "support.loop"
local scope = require "support.scope"
local uv = require "luv"

local postgres = { url = os.getenv "TEST_POSTGRES", PASSWORD = "open-sesame-7" }

local function program(name)
  for _, top in ipairs { files.root .. "/build/postgres", "" } do
    for version = 40, 14, -1 do
      local file = ("%s/usr/lib/postgresql/%d/bin/%s"):format(top, version, name)
      if uv.fs_access(file, "X") then
        return file
      end
    end
  end
  error "PostgreSQL is missing; `tools/packages postgres` fetches it"
end

-- The server refuses to run as root, so root is shown to it as nobody.
local function start_program(name, ...)
  local disguise = uv.getuid() == 0 and { "unshare", "--map-user=65534", "--map-group=65534" } or {}
  local command = table.move({ program(name), ... }, 1, 1 + select("#", ...), #disguise + 1, disguise)
  return Process.start(command, { env = { PATH = os.getenv "PATH", LANG = "C.UTF-8" } })
end

local Cluster = {}
Cluster.__index = Cluster

function Cluster:start()
  self.process = start_program("postgres", "-D", self.data)
  self.process:wait_for "ready to accept connections"
end

-- With `crashes`, it writes nothing more, and has to recover when it starts again.
function Cluster:stop(crashes)
  self.process:signal(crashes and "sigquit" or "sigint"):wait()
end

-- Options: address (to listen on); syncs (really write to disk, as outside tests).
function postgres.start(options)
  options = options or {}
  local top, address, port = files.temporary_folder(), options.address or "127.0.0.1", loop.free_port()
  local cluster = setmetatable({ data = top .. "/data", port = port }, Cluster)
  cluster.url = ("postgres://ration:%s@%s:%d/postgres"):format(postgres.PASSWORD, address, port)
  local password = "--pwfile=" .. files.write(top .. "/password", postgres.PASSWORD)
  start_program("initdb", "--no-sync", "--auth=password", "--username=ration", password, cluster.data):ok()
  files.write(cluster.data .. "/pg_hba.conf", "host all all samenet password\n")
  files.write(
    cluster.data .. "/postgresql.auto.conf",
    ("listen_addresses = '%s'\nport = %d\nfsync = %s\nunix_socket_directories = ''\n"):format(
      address,
      port,
      options.syncs and "on" or "off"
    )
  )
  cluster:start()
  scope.defer(function()
    if not cluster.process.status then
      cluster:stop(true)
    end
  end)
  return cluster
end

-- The URL of an empty store in the cluster at `url`.
function postgres.new_store(url)
  return ("%s?schema=test_%x"):format(url, math.random(0))
end

-- Starts psql on a store's schema, to run `sql`.
function postgres.start_sql(store, sql)
  local url, schema = store:match "^(.*)%?schema=(.*)$"
  local psql = { program "psql", "-XqAt", "--set=ON_ERROR_STOP=1", url or store, "--command", sql }
  return Process.start(psql, { env = { PGOPTIONS = "-c search_path=" .. (schema or "ration") } })
end

-- What psql prints for `sql`.
function postgres.sql(store, sql)
  return (postgres.start_sql(store, sql):ok().stdout:gsub("\n$", ""))
end

-- Every row of a store, with its bytes as they are.
function postgres.dump(store)
  local url, schema = store:match "^(.*)%?schema=(.*)$"
  local dump = Process.start({ program "pg_dump", "--data-only", "--schema", schema, url }, { env = {} }):ok()
  return (
    dump.stdout:gsub("\\\\x(%x+)", function(hex)
      return (hex:gsub("%x%x", function(pair)
        return string.char(tonumber(pair, 16))
      end))
    end)
  )
end

local function relay(proxy, from, to, is_request)
  from:read_start(loop.guard(function(_, bytes)
    local verdict = bytes and is_request and proxy.on_request and proxy.on_request(bytes)
    proxy.trips = proxy.trips + (is_request and bytes and bytes:sub(-5) == "S\0\0\0\4" and 1 or 0)
    local function pass_on()
      if bytes and verdict ~= "drop" and not to:is_closing() then
        to:write(bytes)
      end
      if not bytes or verdict then
        loop.close(from)
        return to:is_closing() or to:shutdown()
      end
    end
    if is_request and proxy.delay > 0 then
      loop.after(proxy.delay, pass_on)
    else
      pass_on()
    end
  end))
end

-- Starts a proxy for a project's store. Its fields:
--   url          for RATION_STORE
--   delay        seconds by which each request is held up
--   on_request   gets the bytes. "drop" breaks the connection in place of passing them on, "pass" after.
--   refuses      while true, new connections are closed at once
--   trips        counts the round trips
function postgres.intercept(project)
  local proxy, listener = { delay = 0, trips = 0 }, loop.own(uv.new_tcp())
  local port = tonumber(project.env.RATION_STORE:match ":(%d+)/")
  assert(listener:bind("127.0.0.1", 0))
  listener:listen(64, function()
    local client, server = loop.own(uv.new_tcp()), loop.own(uv.new_tcp())
    listener:accept(client)
    if proxy.refuses then
      return loop.close(client)
    end
    server:connect("127.0.0.1", port, function()
      client:nodelay(true)
      server:nodelay(true)
      relay(proxy, client, server, true)
      relay(proxy, server, client, false)
    end)
  end)
  proxy.url = project.env.RATION_STORE:gsub(":%d+/", (":%d/"):format(listener:getsockname().port))
  return proxy
end

return postgres
