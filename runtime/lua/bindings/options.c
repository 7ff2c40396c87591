#include "lua/bindings/options.h"

#include "lua/bindings/json.h"
#include "lua/errors.h"

const char *check_string_value(lua_State *L, int index, const char *label) {
    if (lua_type(L, index) != LUA_TSTRING)
        raise_invalid_input(L, "%s must be a string, not %s", label, luaL_typename(L, index));
    Slice text = to_slice(L, index);
    if (strlen(text.data) != text.length)
        raise_invalid_input(L, "%s cannot hold a NUL", label);
    return text.data;
}

const char *const *check_string_list(lua_State *L, int index, const char *label) {
    index = lua_absindex(L, index);
    size_t count = lua_istable(L, index) ? lua_rawlen(L, index) : 0;
    if (count == 0)
        raise_invalid_input(L, "%s must be a list of names, such as { \"date\", \"close\" }", label);
    const char **strings = (const char **)lua_newuserdatauv(L, (count + 1) * sizeof *strings, 0);
    for (size_t i = 0; i < count; i++) {
        if (lua_rawgeti(L, index, (lua_Integer)i + 1) != LUA_TSTRING)
            raise_invalid_input(L, "item %zu of %s must be a string, not %s", i + 1, label,
                                luaL_typename(L, -1));
        strings[i] = check_string_value(L, -1, label);
        lua_pop(L, 1);
    }
    strings[count] = NULL;
    return strings;
}

Duration check_duration(lua_State *L, int index, const char *label) {
    Duration duration;
    if (lua_type(L, index) == LUA_TNUMBER && lua_tonumber(L, index) >= 0)
        return duration_from_seconds(lua_tonumber(L, index));
    if (lua_type(L, index) != LUA_TSTRING || !duration_parse(lua_tostring(L, index), &duration))
        raise_invalid_input(L, "%s must be 0 or more seconds, or text such as \"1h30m\"", label);
    return duration;
}

Slice check_arguments(lua_State *L, int index, const char *label) {
    if (lua_isnoneornil(L, index))
        return (Slice){"", 0};
    GString *json = vm_reset_scratch(L);
    Error *error = NULL;
    if (lua_istable(L, index) && !json_encode_value(L, index, json, NULL, &error)) {
        error_prefix(error, "%s: ", label);
        errors_raise(L, error);
    }
    if (g_str_equal(json->str, "[]"))
        g_string_assign(json, "{}");
    if (json->str[0] != '{')
        raise_invalid_input(L, "%s must be a table with names, such as { symbol = \"AAPL\" }", label);
    return slice_from_buffer(json);
}

void options_check(lua_State *L, int index, const char *const *names) {
    if (!lua_istable(L, index))
        raise_invalid_input(L, "options must be a table, not %s", luaL_typename(L, index));
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        const char *name = check_string_value(L, -2, "the name of an option");
        if (!g_strv_contains(names, name))
            errors_raise(L, error_append_suggestion(
                                error_new(ERROR_INVALID_INPUT, "unknown option `%s`", name), name, names));
    }
}

const char *options_get_string(lua_State *L, int index, const char *name) {
    return lua_getfield(L, index, name) == LUA_TNIL ? NULL : check_string_value(L, -1, name);
}

static size_t get_count_option(lua_State *L, int index, const char *name, int minimum) {
    if (lua_getfield(L, index, name) == LUA_TNIL)
        return 0;
    int is_integer;
    lua_Integer count = lua_tointegerx(L, -1, &is_integer);
    if (!is_integer || count < minimum)
        raise_invalid_input(L, "%s must be a whole number, %d or more", name, minimum);
    return (size_t)count;
}

void options_read(lua_State *L, int index, CallRequest *request) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    TrimOptions *trim = &request->trim;
    if (lua_getfield(L, index, "select") == LUA_TTABLE)
        trim->select_keys = check_string_list(L, -1, "select");
    else
        trim->select = options_get_string(L, index, "select");
    if (lua_getfield(L, index, "fields") != LUA_TNIL)
        trim->fields = check_string_list(L, -1, "fields");
    trim->max_rows = get_count_option(L, index, "max_rows", 1);
    trim->max_bytes = get_count_option(L, index, "max_bytes", 1);
    trim->offset = get_count_option(L, index, "offset", 0);
    if (lua_getfield(L, index, "timeout") != LUA_TNIL)
        request->timeout = check_duration(L, -1, "timeout");
    request->download = options_get_string(L, index, "download");
    lua_getfield(L, index, "refresh");
    request->refresh = lua_toboolean(L, -1);
}

void options_parse_call(lua_State *L, int index, CallRequest *request) {
    static const char *const NAMES[] = {CALL_OPTIONS, NULL};
    if (lua_isnoneornil(L, index))
        return;
    options_check(L, index, NAMES);
    options_read(L, index, request);
}
