// ration.core: the C part of the module `ration`. stdlib/ration/meta/core.lua documents it.
#include "lua/bindings/core.h"

#include "base/embedded.h"
#include "base/text.h"
#include "format/json/scan.h"
#include "format/yaml/yaml.h"
#include "lua/bindings/json.h"
#include "lua/bindings/options.h"
#include "lua/errors.h"
#include "lua/task.h"
#include "store/reporting/report.h"

#define PARAMS_KEY "ration.params"
#define UNREAD_KEY "ration.unread"
#define COLUMNS_KEY "ration.columns"

static void store_params(lua_State *L, const char *key, const char *const *params) {
    lua_newtable(L);
    for (; params && *params; params++) {
        const char *equals = strchr(*params, '=');
        Slice json;
        bool is_json = equals[-1] == ':' && json_check(slice_from_string(equals + 1), &json, NULL);
        push_slice(L, (Slice){*params, equals - *params - is_json});
        if (is_json) {
            lua_newtable(L);
            json_push(L, json, false);
            lua_setfield(L, -2, "value");
        } else {
            lua_pushstring(L, equals + 1);
        }
        lua_rawset(L, -3);
    }
    lua_setfield(L, LUA_REGISTRYINDEX, key);
}

void core_set_params(lua_State *L, const char *const *params) {
    store_params(L, PARAMS_KEY, params);
    store_params(L, UNREAD_KEY, params);
}

void core_warn_unread_params(lua_State *L) {
    lua_getfield(L, LUA_REGISTRYINDEX, UNREAD_KEY);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        log_line(vm_get(L)->host.context->log, "warning: the workflow never read --param %s",
                 lua_tostring(L, -2));
    lua_pop(L, 1);
}

static int get_provided_params(lua_State *L) {
    lua_getfield(L, LUA_REGISTRYINDEX, PARAMS_KEY);
    lua_getfield(L, LUA_REGISTRYINDEX, UNREAD_KEY);
    return 2;
}

static int parse_untyped_param(lua_State *L) {
    luaL_checkstring(L, 1);
    Slice text = to_slice(L, 1);
    lua_settop(L, 1);
    if (slice_equal_string(text, "null"))
        lua_pushnil(L);
    else if (yaml_is_literal(text))
        json_push(L, text, false);
    return 1;
}

static int declare_columns(lua_State *L) {
    if (!lua_istable(L, 1))
        raise_invalid_input(L, "ration.columns takes rows and a list of names");
    lua_settop(L, 2);
    check_string_list(L, 2, "the columns");
    lua_getfield(L, LUA_REGISTRYINDEX, COLUMNS_KEY);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_rawset(L, -3);
    lua_settop(L, 1);
    return 1;
}

GStrv core_get_columns(lua_State *L, int index) {
    int top = lua_gettop(L);
    GStrv names = NULL;
    index = lua_absindex(L, index);
    if (lua_getfield(L, LUA_REGISTRYINDEX, COLUMNS_KEY) == LUA_TTABLE) {
        lua_pushvalue(L, index);
        if (lua_rawget(L, -2) == LUA_TTABLE)
            names = g_strdupv((char **)check_string_list(L, -1, "the columns"));
    }
    lua_settop(L, top);
    return names;
}

// Export format 1 stores each quota reading as an input, numbered across all tasks; `input` is that key.
static int get_quota_report(lua_State *L) {
    const char *name = lua_isnoneornil(L, 1) ? NULL : check_string_value(L, 1, "the name of a provider");
    const char *source = lua_pushfstring(L, "quota %I", (lua_Integer)g_str_hash(name ? name : ""));
    const char *input = lua_pushfstring(L, "%s %d", name ? name : "", ++vm_get(L)->quota_read_count);
    const VmHost *host = &vm_get(L)->host;
    TaskId task = task_get_scope(L)->id;
    const char *recorded = record_take_reading(host->record, task, source);
    GString *rows = g_string_append(vm_reset_scratch(L), recorded ? recorded : "");
    if (!recorded && !record_replay_input(host->record, INPUT_QUOTA, input, rows)) {
        Error *error = NULL;
        if (!ledger_write_report(host->ledger, host->config, name, rows, &error))
            errors_raise(L, error);
        record_add_reading(host->record, task, source, rows->str);
    }
    json_push(L, slice_from_buffer(rows), false);
    return 1;
}

static int log_values(lua_State *L) {
    int count = lua_gettop(L);
    for (int i = 1; i <= count; i++) {
        errors_push_message(L, i);
        lua_replace(L, i);
    }
    GString *line = vm_reset_scratch(L);
    for (int i = 1; i <= count; i++)
        slice_append(g_string_append(line, i > 1 ? " " : ""), to_slice(L, i));
    log_line(vm_get(L)->host.context->log, "%s", line->str);
    return 0;
}

static int add_secret(lua_State *L) {
    if (lua_type(L, 1) != LUA_TSTRING)
        raise_invalid_input(L, "ration.secret takes text, not %s", luaL_typename(L, 1));
    secrets_add(vm_get(L)->host.context->secrets, check_string_value(L, 1, "a secret"));
    lua_settop(L, 1);
    return 1;
}

// Lua arguments: (code, message, [misspelled name, valid names]).
static int raise_error(lua_State *L) {
    ErrorCode code;
    luaL_argcheck(L, error_code_parse(luaL_checkstring(L, 1), &code), 1, "unknown code");
    const char *message = luaL_checkstring(L, 2), *input_name = luaL_optstring(L, 3, NULL);
    const char *const *names = input_name && luaL_len(L, 4) ? check_string_list(L, 4, "names") : NULL;
    Error *error = error_new(code, "%s", message);
    errors_raise(L, names ? error_append_suggestion(error, input_name, names) : error);
}

static int check_options(lua_State *L) {
    options_check(L, 1, check_string_list(L, 2, "names"));
    return 0;
}

static int new_array(lua_State *L) {
    lua_createtable(L, (int)luaL_checkinteger(L, 1), 0);
    json_mark_array(L, lua_gettop(L));
    return 1;
}

static int get_list_extent(lua_State *L) {
    enum { LIST = 1, OTHER_KEYS, KEY };
    luaL_checktype(L, LIST, LUA_TTABLE);
    lua_settop(L, LIST);
    lua_newtable(L);
    lua_Integer max_index = 0, count = 0, other_key_count = 0;
    for (lua_pushnil(L); lua_next(L, LIST); lua_pop(L, 1)) {
        lua_Integer index = lua_isinteger(L, KEY) ? lua_tointeger(L, KEY) : 0;
        max_index = MAX(max_index, index);
        if (index > 0) {
            count++;
        } else {
            lua_pushvalue(L, KEY);
            lua_rawseti(L, OTHER_KEYS, ++other_key_count);
        }
    }
    lua_pushinteger(L, max_index);
    lua_pushinteger(L, count);
    return 3;
}

static int call_bulk_function(lua_State *L) {
    enum { MIN_ROWS_TO_PAUSE_GC = 5000 };
    bool pauses_gc = luaL_checkinteger(L, 1) >= MIN_ROWS_TO_PAUSE_GC;
    luaL_checktype(L, 2, LUA_TFUNCTION);
    if (pauses_gc)
        call_with_gc_paused(L, lua_gettop(L) - 2, 1);
    else
        lua_call(L, lua_gettop(L) - 2, 1);
    return 1;
}

static int get_library_sources(lua_State *L) {
    lua_newtable(L);
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        push_slice(L, file->content);
        lua_setfield(L, -2, file->path);
    }
    return 1;
}

static int return_all(lua_State *L, G_GNUC_UNUSED int status, G_GNUC_UNUSED lua_KContext context) {
    return lua_gettop(L);
}

static int call_wrapped_function(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, return_all);
    return lua_gettop(L);
}

// Wraps a function in a C closure. The tail call `return ration.map(...)` would drop the script's frame,
// which errors need for their source location; a tail call to a C function preserves it.
static int wrap_with_caller_location(lua_State *L) {
    lua_settop(L, 1);
    lua_pushcclosure(L, call_wrapped_function, 1);
    return 1;
}

int luaopen_ration_core(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {
        {"given_params", get_provided_params},
        {"free_form", parse_untyped_param},
        {"columns", declare_columns},
        {"quota", get_quota_report},
        {"log", log_values},
        {"secret", add_secret},
        {"raise", raise_error},
        {"new_array", new_array},
        {"extent", get_list_extent},
        {"uncollected", call_bulk_function},
        {"library_sources", get_library_sources},
        {"keep_caller", wrap_with_caller_location},
        {"check_options", check_options},
        {0},
    };
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    set_string(L, "__mode", "k");
    lua_setmetatable(L, -2);
    lua_setfield(L, LUA_REGISTRYINDEX, COLUMNS_KEY);

    lua_newtable(L);
    luaL_setfuncs(L, FUNCTIONS, 0);
    json_push_null(L);
    lua_setfield(L, -2, "null");
    set_boolean(L, "in_sandbox", vm_get(L)->host.context->in_sandbox);
    open_api(L);
    open_http(L);
    open_concurrency(L);
    return 1;
}
