#include "lua/bindings/state.h"

#include "base/text.h"
#include "format/json/merge.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "lua/bindings/json.h"
#include "lua/errors.h"

#define TABLE_KEY "ration.state"
#define SNAPSHOT_KEY "ration.state.before"

// JSON has only string keys, so an integer key outside a list is stored as a NUL and its digits, which is how
// JSON_INTEGER_KEY_PREFIX decodes.
static void push_tagged_key(lua_State *L, int index) {
    if (!lua_isinteger(L, index)) {
        lua_pushvalue(L, index);
        return;
    }
    lua_Integer key = lua_tointeger(L, index);
    lua_pushlstring(L, "", 1);
    lua_pushinteger(L, key);
    lua_concat(L, 2);
}

static bool is_list(lua_State *L, int index) {
    lua_Integer count = 0, length = (lua_Integer)lua_rawlen(L, index);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1), count++) {
        if (!lua_isinteger(L, -2) || lua_tointeger(L, -2) < 1 || lua_tointeger(L, -2) > length) {
            lua_pop(L, 2);
            return false;
        }
    }
    return count == length;
}

// Replaces the value on top of the stack by a copy with tagged keys. The table at `copies` maps each table to
// its copy, so that a cycle is preserved for json_encode_value to report.
static void tag_integer_keys(lua_State *L, int copies, int depth) {
    int original = lua_gettop(L), copy = original + 1;
    if (!lua_istable(L, original) || depth > JSON_MAX_DEPTH)
        return;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (lua_rawgetp(L, copies, lua_topointer(L, original)) == LUA_TNIL) {
        lua_newtable(L);
        lua_copy(L, -1, copy);
        lua_rawsetp(L, copies, lua_topointer(L, original));
        bool keeps_keys = depth > 0 && is_list(L, original);
        if (keeps_keys && json_is_array(L, original))
            json_mark_array(L, copy);
        for (lua_pushnil(L); lua_next(L, original); lua_rawset(L, copy)) {
            tag_integer_keys(L, copies, depth + 1);
            if (keeps_keys)
                lua_pushvalue(L, -2);
            else
                push_tagged_key(L, -2);
            lua_insert(L, -2);
        }
    }
    lua_replace(L, original);
}

// Reverses tag_integer_keys in the freshly decoded value on top of the stack.
static void untag_integer_keys(lua_State *L) {
    int table = lua_gettop(L), tagged_keys = table + 1;
    if (!lua_istable(L, table))
        return;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_newtable(L);
    lua_Integer count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        untag_integer_keys(L);
        Slice key = lua_type(L, -2) == LUA_TSTRING ? to_slice(L, -2) : (Slice){0};
        if (key.length > 1 && key.data[0] == '\0' &&
            g_ascii_string_to_signed(key.data + 1, 10, INT64_MIN, INT64_MAX, NULL, NULL)) {
            lua_pushvalue(L, -2);
            lua_rawseti(L, tagged_keys, ++count);
        }
    }
    for (; count > 0; count--, lua_settop(L, tagged_keys)) {
        lua_rawgeti(L, tagged_keys, count);
        lua_pushvalue(L, -1);
        lua_rawget(L, table);
        lua_rawseti(L, table, g_ascii_strtoll(lua_tostring(L, -2) + 1, NULL, 10));
        lua_pushnil(L);
        lua_rawset(L, table);
    }
    lua_settop(L, table);
}

static void push_decoded(lua_State *L, Slice json) {
    json_push(L, json, true);
    if (text_find(json, slice_from_string(JSON_INTEGER_KEY_PREFIX)))
        untag_integer_keys(L);
}

// Pushes the JSON of the state.
static Slice push_json(lua_State *L) {
    lua_newtable(L);
    lua_getfield(L, LUA_REGISTRYINDEX, TABLE_KEY);
    tag_integer_keys(L, lua_gettop(L) - 1, 0);
    lua_remove(L, -2);
    GString *json = vm_reset_scratch(L);
    Error *error = NULL;
    if (!json_encode_value(L, -1, json, NULL, &error)) {
        error_prefix(error, "cannot keep ration.state: ");
        errors_raise(L, error);
    }
    push_slice(L, slice_from_buffer(json));
    lua_remove(L, -2);
    return to_slice(L, -1);
}

// Replaces the JSON object on top of the stack by a table that maps each member's JSON name to its JSON
// value.
static void split_members(lua_State *L) {
    JsonCursor member = json_iterate(to_slice(L, -1));
    lua_newtable(L);
    while (json_next(&member)) {
        push_slice(L, member.key);
        push_slice(L, member.value);
        lua_rawset(L, -3);
    }
    lua_remove(L, -2);
}

int state_save_snapshot(lua_State *L) {
    push_json(L);
    lua_setfield(L, LUA_REGISTRYINDEX, SNAPSHOT_KEY);
    return 0;
}

// Adds the table at `index` to the set of visited tables at stack index 1. Returns whether it was absent.
static bool mark_visited(lua_State *L, int index) {
    const void *table = lua_topointer(L, index);
    bool is_first = lua_rawgetp(L, 1, table) == LUA_TNIL;
    lua_pushboolean(L, true);
    lua_rawsetp(L, 1, table);
    lua_pop(L, 1);
    return is_first;
}

// Pops a table and copies its content into the table below it. Nested tables keep their identity, since
// variables may reference them.
static void restore_table(lua_State *L) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    int old = lua_gettop(L), table = old - 1;
    for (lua_pushnil(L); lua_next(L, table); lua_settop(L, old + 1)) {
        lua_pushvalue(L, -2);
        lua_rawget(L, old);
        // If one table is now at two keys, only the first keeps its identity: the snapshot has two tables.
        if (lua_istable(L, -1) && lua_istable(L, -2) && !lua_rawequal(L, -1, -2) && mark_visited(L, -2)) {
            restore_table(L);
            lua_pushvalue(L, -2);
            lua_insert(L, -2);
            lua_rawset(L, old);
        }
        lua_pushvalue(L, old + 1);
        lua_pushnil(L);
        lua_rawset(L, table);
    }
    for (lua_pushnil(L); lua_next(L, old);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, table);
    }
    if (!lua_getmetatable(L, old))
        lua_pushnil(L);
    lua_setmetatable(L, table);
    lua_pop(L, 1);
}

int state_restore_snapshot(lua_State *L) {
    lua_newtable(L); // for mark_visited
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, "ration") == LUA_TTABLE) {
        lua_pushliteral(L, "state");
        lua_getfield(L, LUA_REGISTRYINDEX, TABLE_KEY);
        lua_rawset(L, -3);
    }
    if (lua_getfield(L, LUA_REGISTRYINDEX, SNAPSHOT_KEY) == LUA_TNIL)
        return 0;
    Slice before = to_slice(L, -1);
    lua_getfield(L, LUA_REGISTRYINDEX, TABLE_KEY);
    mark_visited(L, -1);
    push_decoded(L, before);
    restore_table(L);
    return 0;
}

int luaopen_ration_state(lua_State *L) {
    GString *json = vm_reset_scratch(L);
    Error *error = NULL;
    Slice state;
    if (!record_read_state(vm_get(L)->host.record, json, &error) ||
        !json_check(slice_from_buffer(json), &state, &error))
        errors_raise(L, error);
    push_slice(L, state);
    push_decoded(L, to_slice(L, -1));
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, TABLE_KEY);
    state_save_snapshot(L);
    return 1;
}

// `ration.state = {...}` would otherwise be silently ignored.
static void check_not_replaced(lua_State *L) {
    int top = lua_gettop(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, "ration") == LUA_TTABLE) {
        lua_getfield(L, LUA_REGISTRYINDEX, TABLE_KEY);
        lua_pushliteral(L, "state");
        if (lua_rawget(L, -3) != LUA_TNIL && !lua_rawequal(L, -1, -2))
            raise_invalid_input(
                L, "ration.state cannot be replaced; set its fields, as in ration.state.seen = {}");
    }
    lua_settop(L, top);
}

// Writes the change, if any, of the key on top of the stack. `before` and `after` are the stack indexes of
// results of split_members.
static void write_change(lua_State *L, int before, int after, GString *out) {
    int key = lua_gettop(L);
    lua_pushvalue(L, key);
    bool has_old = lua_rawget(L, before) != LUA_TNIL;
    lua_pushvalue(L, key);
    bool has_new = lua_rawget(L, after) != LUA_TNIL;
    if (!lua_rawequal(L, -1, -2)) {
        json_write_member(out, to_slice(L, key), slice_from_string("{"));
        if (has_old)
            json_write_member(out, slice_from_string("\"before\""), to_slice(L, -2));
        if (has_new)
            json_write_member(out, slice_from_string("\"after\""), to_slice(L, -1));
        g_string_append_c(out, '}');
    }
    lua_settop(L, key);
}

GString *state_compute_changes(lua_State *L) {
    check_not_replaced(L);
    int before = lua_gettop(L) + 1, after = before + 1;
    if (lua_getfield(L, LUA_REGISTRYINDEX, SNAPSHOT_KEY) == LUA_TNIL) {
        lua_pop(L, 1);
        return NULL;
    }
    split_members(L);
    push_json(L);
    split_members(L);
    GString *changes = g_string_append_c(vm_reset_scratch(L), '{');
    for (lua_pushnil(L); lua_next(L, after);) {
        lua_pop(L, 1);
        write_change(L, before, after, changes);
    }
    for (lua_pushnil(L); lua_next(L, before);) {
        lua_copy(L, -2, -1);
        bool is_removed = lua_rawget(L, after) == LUA_TNIL;
        lua_pop(L, 1);
        if (is_removed)
            write_change(L, before, after, changes);
    }
    lua_settop(L, before - 1);
    return changes->len > 1 ? g_string_append_c(g_string_new(changes->str), '}') : NULL;
}
