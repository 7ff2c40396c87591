-- Machines on a network of the test's own: namespaces, joined by a bridge. It needs the private network that
-- tests/postgres/run makes.
local Process = require "support.process"
local scope = require "support.scope"

-- The test's own addresses on that network.
local hosts = { DATABASE = "10.77.0.1", PROVIDER = "10.77.0.2" }

local BRIDGE = [[
ip link add name hub type bridge
ip address add $DATABASE/24 dev hub
ip address add $PROVIDER/24 dev hub
ip link set hub up
]]

local PLUG = [[
ip link add name cable$PID type veth peer name eth0 netns $PID
ip link set cable$PID master hub up
$INSIDE ip address add $ADDRESS/24 dev eth0
$INSIDE ip link set eth0 up
]]

-- The host sends to a card that does not exist, and the database's answers are thrown away.
local CUT = [[
$INSIDE ip neighbour replace $DATABASE lladdr 02:00:00:00:00:01 dev eth0 nud permanent
ip rule add from $DATABASE to $ADDRESS blackhole
]]

local MEND = [[
$INSIDE ip neighbour delete $DATABASE dev eth0
ip rule delete from $DATABASE to $ADDRESS blackhole
]]

local function shell(script, host)
  local env =
    { PATH = os.getenv "PATH" .. ":/usr/sbin:/sbin", DATABASE = hosts.DATABASE, PROVIDER = hosts.PROVIDER }
  if host then
    env.PID, env.ADDRESS, env.INSIDE = host.pid, host.address, table.concat(host.entrance, " ")
  end
  Process.start({ "sh", "-ec", script }, { env = env }):ok()
end

local Host = {}
Host.__index = Host

-- Packets between it and the database vanish. It still reaches the provider.
function Host:cut_off()
  shell(CUT, self)
end

function Host:reconnect()
  shell(MEND, self)
end

-- Returns a list of hosts. A command runs on one if it follows the words of its `entrance`.
function hosts.start(count)
  shell(BRIDGE)
  scope.defer(function()
    shell "ip link delete hub"
  end)
  local started = {}
  for index = 1, count do
    local anchor = Process.start({ "unshare", "--net", "sh", "-c", "echo up; exec sleep 3600" }, {})
    anchor:wait_for "up"
    local entrance = { "nsenter", ("--net=/proc/%d/ns/net"):format(anchor.pid) }
    started[index] =
      setmetatable({ pid = anchor.pid, address = "10.77.0." .. 10 + index, entrance = entrance }, Host)
    shell(PLUG, started[index])
  end
  return started
end

return hosts
