#include "lua/binding.h"

void set_string(lua_State *L, const char *name, const char *value) {
    lua_pushstring(L, value);
    lua_setfield(L, -2, name);
}

void set_integer(lua_State *L, const char *name, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, name);
}

void set_boolean(lua_State *L, const char *name, bool value) {
    lua_pushboolean(L, value);
    lua_setfield(L, -2, name);
}

void set_seconds(lua_State *L, const char *name, Duration value) {
    if (value % SECOND == 0)
        lua_pushinteger(L, value / SECOND);
    else
        lua_pushnumber(L, duration_to_seconds(value));
    lua_setfield(L, -2, name);
}

void class_define(lua_State *L, const char *name, const luaL_Reg *members) {
    luaL_newmetatable(L, name);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    luaL_setfuncs(L, members, 0);
    lua_pop(L, 1);
}

void *class_push(lua_State *L, const char *name, size_t size, int user_values) {
    void *object = memset(lua_newuserdatauv(L, size, user_values), 0, size);
    luaL_setmetatable(L, name);
    return object;
}

void library_replace(lua_State *L, const char *library, const luaL_Reg *functions) {
    lua_getglobal(L, library);
    for (; functions->name; functions++) {
        lua_getfield(L, -1, functions->name);
        lua_pushcclosure(L, functions->func, 1);
        lua_setfield(L, -2, functions->name);
    }
    lua_pop(L, 1);
}

// Calls the C function directly, without a new Lua frame, so that its errors still name the function and the
// script's line.
int library_call_original(lua_State *L) {
    return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

const char *push_raw_field(lua_State *L, int index, const char *name) {
    index = lua_absindex(L, index);
    lua_pushstring(L, name);
    return lua_rawget(L, index) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
}

void call_with_gc_paused(lua_State *L, int argument_count, int result_count) {
    if (lua_gc(L, LUA_GCISRUNNING) <= 0) {
        lua_call(L, argument_count, result_count);
        return;
    }
    lua_gc(L, LUA_GCSTOP);
    int status = lua_pcall(L, argument_count, result_count, 0);
    lua_gc(L, LUA_GCRESTART);
    if (status != LUA_OK)
        lua_error(L);
}
