// The module ration.inspect. stdlib/ration/meta/inspect.lua documents it.
#pragma once

#include <lua.h>

int luaopen_ration_inspect(lua_State *L);
