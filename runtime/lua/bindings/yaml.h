// The module ration.yaml.
#pragma once

#include <lua.h>

int luaopen_ration_yaml(lua_State *L);
