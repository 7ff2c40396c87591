// The module ration.json, and the two JSON concepts that Lua lacks: a null value, and a marker for arrays.
#include "lua/bindings/json.h"

#include <lauxlib.h>

#include "base/text.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "lua/bindings/file.h"
#include "lua/errors.h"

// Its address is the registry's key for the metatable of arrays.
static const char ARRAY_METATABLE_KEY = 0;

// The same value as cjson.null.
void json_push_null(lua_State *L) {
    lua_pushlightuserdata(L, NULL);
}

bool json_is_null(lua_State *L, int index) {
    return lua_islightuserdata(L, index) && !lua_touserdata(L, index);
}

void json_mark_array(lua_State *L, int index) {
    index = lua_absindex(L, index);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &ARRAY_METATABLE_KEY) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newtable(L);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &ARRAY_METATABLE_KEY);
    }
    lua_setmetatable(L, index);
}

bool json_is_marked_array(lua_State *L, int index) {
    if (!lua_getmetatable(L, index))
        return false;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &ARRAY_METATABLE_KEY);
    bool is_marked = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
    return is_marked;
}

bool json_is_array(lua_State *L, int index) {
    return lua_istable(L, index) && (lua_rawlen(L, index) > 0 || json_is_marked_array(L, index));
}

bool json_check_flag(lua_State *L, const char *name) {
    if (lua_isnoneornil(L, 2))
        return false;
    luaL_checktype(L, 2, LUA_TTABLE);
    bool flag = false;
    for (lua_pushnil(L); lua_next(L, 2); lua_pop(L, 2)) {
        flag = lua_toboolean(L, -1);
        const char *key = luaL_tolstring(L, -2, NULL);
        if (strcmp(key, name) != 0)
            luaL_argerror(L, 2, lua_pushfstring(L, "unknown option '%s'; there is only '%s'", key, name));
    }
    return flag;
}

static int raise_error(lua_State *L, const char *function_name, Error *error) {
    char message[1024];
    g_strlcpy(message, error->message, sizeof message);
    error_free(error);
    return luaL_error(L, "json.%s: %s", function_name, message);
}

static int decode_json(lua_State *L) {
    Slice text, value;
    text.data = luaL_checklstring(L, 1, &text.length);
    bool keep_nulls = json_check_flag(L, "nulls");
    Error *error = NULL;
    if (!json_check(text, &value, &error))
        return raise_error(L, "decode", error);
    json_push(L, value, keep_nulls);
    return 1;
}

static int read_file(lua_State *L) {
    const char *path = check_path(L);
    bool keep_nulls = json_check_flag(L, "nulls");
    push_file_content(L, path);
    Error *error = NULL;
    Slice value;
    if (!json_check(to_slice(L, -1), &value, &error)) {
        error->code = ERROR_INVALID_INPUT;
        error_prefix(error, "%s: ", path);
        errors_raise(L, error);
    }
    json_push(L, value, keep_nulls);
    return 1;
}

static int push_buffer(lua_State *L) {
    const GString *buffer = lua_touserdata(L, 1);
    lua_pushlstring(L, buffer->str, buffer->len);
    return 1;
}

// Pushes the content of `buffer` and frees it, even if Lua runs out of memory.
static void push_and_free(lua_State *L, GString *buffer) {
    lua_pushcfunction(L, push_buffer);
    lua_pushlightuserdata(L, buffer);
    int status = lua_pcall(L, 1, 1, 0);
    g_string_free(buffer, true);
    if (status != LUA_OK)
        lua_error(L);
}

static void warn_of_non_finite(lua_State *L, size_t count) {
    char warning[96];
    g_snprintf(warning, sizeof warning, "json.encode: wrote null for %zu NaN or infinite number%s", count,
               plural(count));
    lua_warning(L, warning, false);
}

static int encode_json(lua_State *L) {
    luaL_checkany(L, 1);
    bool pretty = json_check_flag(L, "pretty");
    GString *text = g_string_new(NULL);
    size_t non_finite = 0;
    Error *error = NULL;
    if (!json_encode_value(L, 1, text, &non_finite, &error)) {
        g_string_free(text, true);
        return raise_error(L, "encode", error);
    }
    if (pretty) {
        g_autoptr(GString) compact = text;
        text = g_string_sized_new(2 * compact->len);
        json_write_pretty(text, slice_from_buffer(compact));
    }
    push_and_free(L, text);
    if (non_finite > 0)
        warn_of_non_finite(L, non_finite);
    return 1;
}

static int create_array(lua_State *L) {
    if (lua_isnoneornil(L, 1)) {
        lua_settop(L, 0);
        lua_newtable(L);
    }
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    if (!lua_getmetatable(L, 1))
        json_mark_array(L, 1);
    else if (!json_is_array(L, 1))
        luaL_argerror(L, 1, "the table has a metatable of its own");
    lua_settop(L, 1);
    return 1;
}

static int is_array(lua_State *L) {
    lua_pushboolean(L, json_is_array(L, 1));
    return 1;
}

static int format_light_userdata(lua_State *L) {
    lua_pushfstring(L, json_is_null(L, 1) ? "null" : "userdata: %p", lua_touserdata(L, 1));
    return 1;
}

// Makes null print as "null". All light userdata share one metatable.
static void set_null_metatable(lua_State *L, int index) {
    index = lua_absindex(L, index);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, format_light_userdata);
    lua_setfield(L, -2, "__tostring");
    lua_setmetatable(L, index);
}

int luaopen_ration_json(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {{"decode", decode_json}, {"read", read_file},
                                         {"encode", encode_json}, {"array", create_array},
                                         {"is_array", is_array},  {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    json_push_null(L);
    set_null_metatable(L, -1);
    lua_setfield(L, -2, "null");
    return 1;
}
