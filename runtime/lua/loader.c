#include "lua/loader.h"

#include "base/embedded.h"
#include "engine/plan.h"
#include "lua/bindings/date.h"
#include "lua/bindings/file.h"
#include "lua/bindings/inspect.h"
#include "lua/bindings/io.h"
#include "lua/bindings/json.h"
#include "lua/bindings/state.h"
#include "lua/bindings/yaml.h"
#include "lua/tabular/lists.h"
#include "lua/tabular/tabular.h"
#include "secrets/detect.h"

#define DIRECTORY_KEY "ration.directory"
#define INSTRUMENT_KEY "ration.rewrite"

int luaopen_cjson(lua_State *L);

static const luaL_Reg C_MODULES[] = {
    {"cjson", luaopen_cjson},
    {"ration.core", luaopen_ration_core},
    {"ration.date.core", luaopen_ration_date_core},
    {"ration.file", luaopen_ration_file},
    {"ration.inspect", luaopen_ration_inspect},
    {"ration.json", luaopen_ration_json},
    {"ration.rows.core", luaopen_ration_rows_core},
    {"ration.state", luaopen_ration_state},
    {"ration.stats.core", luaopen_ration_stats_core},
    {"ration.tabular", luaopen_ration_tabular},
    {"ration.yaml", luaopen_ration_yaml},
    {0},
};

static const char *const PATH_PATTERNS[] = {"%s%s.lua", "%s%s/init.lua"};

static void load_chunk(lua_State *L, const char *chunk_name, Slice source) {
    if (luaL_loadbufferx(L, source.data, source.length, chunk_name, "t") != LUA_OK)
        lua_error(L);
}

void loader_push_script(lua_State *L, const char *name, Slice source) {
    source = slice_strip_bom(source);
    const char *start = source.data, *end = source.data + source.length;
    if (start < end && *start == '#')
        while (start < end && *start != '\n')
            start++;
    secrets_scan_script(vm_get(L)->host.context->secrets, source);
    int top = lua_gettop(L);
    const char *chunk_name = lua_pushfstring(L, "@%s", name);
    load_chunk(L, chunk_name, (Slice){start, end - start});
    if (lua_getfield(L, LUA_REGISTRYINDEX, INSTRUMENT_KEY) == LUA_TFUNCTION) {
        push_slice(L, (Slice){start, end - start});
        lua_call(L, 1, 1);
        load_chunk(L, chunk_name, to_slice(L, -1));
    } else {
        lua_pop(L, 1);
    }
    lua_replace(L, top + 1);
    lua_settop(L, top + 1);
}

// Lua arguments: (reason, kind).
static int add_plan_uncertainty(lua_State *L) {
    static const char *const KINDS[] = {[UNCERTAINTY_VARIATION] = "variation",
                                        [UNCERTAINTY_PLACEHOLDER] = "guess",
                                        [UNCERTAINTY_ORDER] = "order",
                                        NULL};
    plan_add_uncertainty(vm_get(L)->host.engine, luaL_checkstring(L, 1), luaL_checkoption(L, 2, NULL, KINDS));
    return 0;
}

static int is_special_file(lua_State *L) {
    lua_pushboolean(L, io_is_special_file(luaL_checkstring(L, 1)));
    return 1;
}

void loader_start_plan(lua_State *L) {
    static const luaL_Reg HOST[] = {
        {"add_doubt", add_plan_uncertainty}, {"is_special_file", is_special_file}, {0}};
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    luaL_newlib(L, HOST);
    lua_setfield(L, -2, "ration.plan.host");
    lua_pop(L, 1);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "ration.plan");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "instrument");
    lua_setfield(L, LUA_REGISTRYINDEX, INSTRUMENT_KEY);
    lua_pop(L, 1);
}

static int search_embedded(lua_State *L) {
    const char *stem = luaL_gsub(L, luaL_checkstring(L, 1), ".", "/");
    for (size_t i = 0; i < G_N_ELEMENTS(PATH_PATTERNS); i++) {
        const char *chunk_name = lua_pushfstring(L, PATH_PATTERNS[i], "=", stem);
        const EmbeddedFile *file = embedded_find(chunk_name + 1);
        if (file && g_str_has_prefix(chunk_name, LIBRARY_CHUNK_PREFIX)) {
            load_chunk(L, chunk_name, file->content);
            return 1;
        }
    }
    return 0;
}

// Returns a searcher's results for the module whose path and source are in the scratch buffer, separated by a
// NUL.
static int return_module(lua_State *L) {
    push_slice(L, slice_from_buffer(vm_get(L)->scratch));
    Slice path_and_source = to_slice(L, -1);
    size_t start = MIN(strlen(path_and_source.data) + 1, path_and_source.length);
    loader_push_script(L, path_and_source.data,
                       (Slice){path_and_source.data + start, path_and_source.length - start});
    lua_pushstring(L, path_and_source.data);
    return 2;
}

static int load_module(lua_State *L, const char *path) {
    char *source = NULL;
    size_t length;
    // The script may rewrite a module that holds data.
    const char *origin =
        record_is_replay(vm_get(L)->host.record) ? path : push_read_path(L, path, READ_UNRECORDED);
    if (!g_file_get_contents(origin, &source, &length, NULL))
        return luaL_error(L, "cannot read %s", path);
    GString *path_and_source = g_string_append_c(g_string_append(vm_reset_scratch(L), path), '\0');
    slice_append(path_and_source, (Slice){source, length});
    g_free(source);
    record_save_input(vm_get(L)->host.record, INPUT_MODULE, lua_tostring(L, 1),
                      slice_from_buffer(path_and_source));
    return return_module(L);
}

static int search_record(lua_State *L) {
    const VmHost *host = &vm_get(L)->host;
    const char *name = luaL_checkstring(L, 1);
    return !host->uses_current_code &&
                   record_replay_input(host->record, INPUT_MODULE, name, vm_reset_scratch(L))
               ? return_module(L)
               : 0;
}

// Replaces Lua's package.path searcher, so that the module's source is recorded. Its upvalue is `package`.
static int search_path(lua_State *L) {
    lua_getfield(L, lua_upvalueindex(1), "searchpath");
    lua_pushvalue(L, 1);
    lua_getfield(L, lua_upvalueindex(1), "path");
    lua_call(L, 2, 2);
    return lua_isnil(L, -2) ? 1 : load_module(L, lua_tostring(L, -2));
}

// Does not use package.path, which cannot express a directory whose name contains `?` or `;`.
static int search_directory(lua_State *L) {
    const char *stem = luaL_gsub(L, luaL_checkstring(L, 1), ".", "/");
    if (lua_getfield(L, LUA_REGISTRYINDEX, DIRECTORY_KEY) == LUA_TNIL)
        return 0;
    const char *prefix = lua_pushfstring(L, "%s/", lua_tostring(L, -1));
    for (size_t i = 0; i < G_N_ELEMENTS(PATH_PATTERNS); i++) {
        const char *path = lua_pushfstring(L, PATH_PATTERNS[i], prefix, stem);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return load_module(L, path);
    }
    lua_pushfstring(L, "no file '%s%s.lua'", prefix, stem);
    return 1;
}

void loader_set_directory(lua_State *L, const char *directory) {
    lua_pushstring(L, directory);
    lua_setfield(L, LUA_REGISTRYINDEX, DIRECTORY_KEY);
}

// Inserts `searcher` into package.searchers, which is on top of the stack, right after the package.preload
// searcher.
static void insert_searcher(lua_State *L, lua_CFunction searcher) {
    for (lua_Integer i = luaL_len(L, -1); i >= 2; i--) {
        lua_rawgeti(L, -1, i);
        lua_rawseti(L, -2, i + 1);
    }
    lua_pushcfunction(L, searcher);
    lua_rawseti(L, -2, 2);
}

void open_loader(lua_State *L) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    luaL_setfuncs(L, C_MODULES, 0);
    lua_getglobal(L, "package");
    lua_getfield(L, -1, "searchers");
    lua_pushvalue(L, -2);
    lua_pushcclosure(L, search_path, 1);
    lua_rawseti(L, -2, 2);
    insert_searcher(L, search_directory);
    insert_searcher(L, search_record);
    insert_searcher(L, search_embedded);
    lua_pop(L, 3);
}
