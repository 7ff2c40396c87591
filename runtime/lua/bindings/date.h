// The module ration.date.core: days, time zones and calendars for ration.date. Its stub in
// stdlib/ration/meta/ documents it.
#pragma once

#include <lua.h>

int luaopen_ration_date_core(lua_State *L);
