// The Lua form of a value says just what its text does, and so does that form written again.
#include "fuzz.h"

#include <errno.h>
#include <lauxlib.h>
#include <math.h>
#include <stdlib.h>

#include "lua/bindings/json.h"

static void assert_top_says(lua_State *L, Slice value);

static void assert_top_is_text(lua_State *L, Slice value) {
    g_autoptr(GString) text = g_string_new(NULL);
    json_append_text(text, value);
    g_assert_cmpint(lua_type(L, -1), ==, LUA_TSTRING);
    assert_same((Slice){lua_tostring(L, -1), lua_rawlen(L, -1)}, slice_from_buffer(text));
}

// The C library is the judge.
static void assert_top_is_number(lua_State *L, Slice value) {
    g_autofree char *text = g_strndup(value.data, value.length);
    bool is_integer = !strpbrk(text, ".eE") && !g_str_equal(text, "-0");
    errno = 0;
    long long integer = is_integer ? strtoll(text, NULL, 10) : 0;
    double number = is_integer ? 0 : strtod(text, NULL);
    if (errno == ERANGE && (isinf(number) || number == 0)) {
        assert_top_is_text(L, value);
    } else if (is_integer) {
        g_assert_true(lua_isinteger(L, -1) && lua_tointeger(L, -1) == integer);
    } else {
        g_assert_true(lua_type(L, -1) == LUA_TNUMBER && !lua_isinteger(L, -1));
        g_assert_true(lua_tonumber(L, -1) == number && signbit(lua_tonumber(L, -1)) == signbit(number));
    }
}

static bool comes_again(JsonCursor member, Slice name) {
    while (json_next(&member))
        if (json_string_equal(member.key, name))
            return true;
    return false;
}

static void assert_top_is_table(lua_State *L, Slice value) {
    luaL_checkstack(L, 4, NULL);
    g_assert_true(lua_istable(L, -1) && json_is_array(L, -1) == (json_get_kind(value) == JSON_ARRAY));
    g_autoptr(GString) name = g_string_new(NULL);
    lua_Integer count = 0;
    for (JsonCursor item = json_iterate(value); json_next(&item);) {
        if (item.in_object) {
            json_append_text(g_string_truncate(name, 0), item.key);
            if (comes_again(item, slice_from_buffer(name)))
                continue;
            lua_pushlstring(L, name->str, name->len);
        } else {
            lua_pushinteger(L, count + 1);
        }
        lua_rawget(L, -2);
        assert_top_says(L, item.value);
        lua_pop(L, 1);
        count++;
    }
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        count--;
    g_assert_cmpint(count, ==, 0);
}

static void assert_top_says(lua_State *L, Slice value) {
    JsonKind kind = json_get_kind(value);
    if (kind == JSON_NULL)
        g_assert_true(json_is_null(L, -1));
    else if (kind == JSON_FALSE || kind == JSON_TRUE)
        g_assert_true(lua_isboolean(L, -1) && lua_toboolean(L, -1) == (kind == JSON_TRUE));
    else if (kind == JSON_STRING)
        assert_top_is_text(L, value);
    else if (kind == JSON_NUMBER)
        assert_top_is_number(L, value);
    else
        assert_top_is_table(L, value);
}

static void append_again(GString *out, lua_State *L, Slice value) {
    json_push(L, value, true);
    assert_top_says(L, value);
    g_assert_true(json_encode_value(L, -1, out, NULL, NULL));
}

static void fuzz(Slice input) {
    Slice value;
    if (!json_check(input, &value, NULL))
        return;
    lua_State *L = luaL_newstate();
    g_autoptr(GString) once = g_string_new(NULL);
    g_autoptr(GString) twice = g_string_new(NULL);
    append_again(once, L, value);
    append_again(twice, L, assert_json(slice_from_buffer(once)));
    assert_same(slice_from_buffer(twice), slice_from_buffer(once));
    lua_close(L);
}
