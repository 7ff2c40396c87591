// Shared helpers of ration.rows.core and ration.stats.core, which implement the inner loops of ration.rows
// and ration.stats. stdlib/ration/meta/ documents both.
#pragma once

#include <math.h>

#include "lua/binding.h"
#include "lua/bindings/json.h"

int luaopen_ration_rows_core(lua_State *L);
int luaopen_ration_stats_core(lua_State *L);

// Adds the sorting and comparison functions to the table on top of the stack.
void open_sorting(lua_State *L);

// Returns `argument`, checked as the length of a list.
static inline int check_count(lua_State *L, int argument) {
    lua_Integer count = luaL_checkinteger(L, argument);
    luaL_argcheck(L, count >= 0 && count < INT_MAX, argument, "out of range");
    return (int)count;
}

// Returns item `index` of the table at `list`, or 0 if it is not an integer.
static inline lua_Integer get_integer_item(lua_State *L, int list, lua_Integer index) {
    lua_rawgeti(L, list, index);
    lua_Integer integer = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return integer;
}

// Whether the value on top of the stack, whose Lua type is `type`, is nil, json.null or NaN.
static inline bool is_null_or_nan(lua_State *L, int type) {
    if (type == LUA_TNUMBER)
        return isnan(lua_tonumber(L, -1));
    return type == LUA_TNIL || (type == LUA_TLIGHTUSERDATA && json_is_null(L, -1));
}

// Like is_null_or_nan, but also true for "".
static inline bool is_missing(lua_State *L, int type) {
    return type == LUA_TSTRING ? lua_rawlen(L, -1) == 0 : is_null_or_nan(L, type);
}
