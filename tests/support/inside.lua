-- The workflow through which tools/test runs a spec of tests/lua inside the binary, where ration.* can be required.
package.path = package.path .. ";" .. os.getenv "SPEC_PATH"
package.cpath = package.cpath .. ";" .. os.getenv "SPEC_CPATH"

-- After a failure busted would close the Lua state, which is the binary's to close.
local exit = os.exit
os.exit = function(status) -- luacheck: ignore 122
  exit(status)
end

_G.arg = require("dkjson").decode(os.getenv "SPEC_ARGUMENTS")
require "busted.runner" { standalone = false }
