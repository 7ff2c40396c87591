#include "lua/sandbox/sandbox_host.h"

#include <lauxlib.h>
#include <lualib.h>

#include "base/embedded.h"
#include "lua/bindings/json.h"

struct SandboxHost {
    lua_State *L; // its stack holds the request handler, created by stdlib/sandbox/kit/server.lua
    GPtrArray *names;
};

typedef struct {
    SandboxHost *host;
    const char *directory;
    bool skips_auth;
} Setup;

typedef struct {
    const char *name;
    const ListenerRequest *request;
    Time now;
    ListenerResponse *response;
    bool is_throttled;
} Exchange;

// Adds the name of the mock in `file`, a path relative to sandbox/. Files in subdirectories are modules, not
// mocks.
static void add_name(GPtrArray *names, const char *file) {
    if (strchr(file, '/') || !g_str_has_suffix(file, ".lua"))
        return;
    g_autofree char *name = g_strndup(file, strlen(file) - strlen(".lua"));
    if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, g_steal_pointer(&name));
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *find_names(const char *project_directory) {
    GPtrArray *names = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (const EmbeddedFile *file = embedded_files; file->path; file++)
        if (g_str_has_prefix(file->path, "sandbox/"))
            add_name(names, file->path + strlen("sandbox/"));
    g_autofree char *directory = g_build_filename(project_directory, "sandbox", NULL);
    g_autoptr(GDir) files = g_dir_open(directory, 0, NULL);
    for (const char *file; files && (file = g_dir_read_name(files));)
        if (*file != '.')
            add_name(names, file);
    g_ptr_array_sort(names, compare_names);
    return names;
}

static int search_stdlib(lua_State *L) {
    const char *stem = luaL_gsub(L, luaL_checkstring(L, 1), ".", "/");
    const EmbeddedFile *file = embedded_find(lua_pushfstring(L, "%s.lua", stem));
    if (!file)
        file = embedded_find(lua_pushfstring(L, "%s/init.lua", stem));
    if (!file)
        return 0;
    if (luaL_loadbuffer(L, file->content.data, file->content.length, lua_pushfstring(L, "@%s", file->path)))
        return lua_error(L);
    return 1;
}

static int initialize_state(lua_State *L) {
    const Setup *setup = lua_touserdata(L, 1);
    luaL_openlibs(L);
    luaL_requiref(L, "ration.json", luaopen_ration_json, false);
    lua_getglobal(L, "package");
    lua_getfield(L, -1, "searchers");
    lua_pushcfunction(L, search_stdlib);
    lua_rawseti(L, -2, luaL_len(L, -2) + 1);

    lua_getglobal(L, "require");
    lua_pushliteral(L, "sandbox.kit.server");
    lua_call(L, 1, 1);
    lua_pushstring(L, setup->directory);
    lua_pushboolean(L, setup->skips_auth);
    lua_newtable(L);
    for (guint i = 0; i < setup->host->names->len; i++) {
        lua_pushstring(L, setup->host->names->pdata[i]);
        lua_rawseti(L, -2, i + 1);
    }
    lua_call(L, 3, 1);
    return 1;
}

static const char *get_error_message(lua_State *L) {
    return lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1)
                                          : "a mock provider raised an error that is not a string";
}

SandboxHost *sandbox_host_new(const char *project_directory, bool skips_auth, Error **error) {
    SandboxHost *host = g_new(SandboxHost, 1);
    *host = (SandboxHost){luaL_newstate(), find_names(project_directory)};
    lua_pushcfunction(host->L, initialize_state);
    lua_pushlightuserdata(host->L, &(Setup){host, project_directory, skips_auth});
    if (lua_pcall(host->L, 1, 1, 0) == LUA_OK)
        return host;
    fail(error, ERROR_INVALID_CONFIG, "%s", get_error_message(host->L));
    sandbox_host_free(host);
    return NULL;
}

void sandbox_host_free(SandboxHost *host) {
    lua_close(host->L);
    g_ptr_array_unref(host->names);
    g_free(host);
}

const char *const *sandbox_host_get_names(const SandboxHost *host) {
    return (const char *const *)host->names->pdata;
}

static void push_string_table(lua_State *L, GHashTable *table) {
    GHashTableIter entries;
    void *name, *value;
    lua_newtable(L);
    for (g_hash_table_iter_init(&entries, table); g_hash_table_iter_next(&entries, &name, &value);) {
        lua_pushstring(L, value);
        lua_setfield(L, -2, name);
    }
}

static void push_request(lua_State *L, const ListenerRequest *request, Time now) {
    lua_newtable(L);
    lua_pushstring(L, request->method);
    lua_setfield(L, -2, "method");
    lua_pushstring(L, request->path);
    lua_setfield(L, -2, "path");
    push_string_table(L, request->query);
    lua_setfield(L, -2, "query");
    push_string_table(L, request->headers);
    lua_setfield(L, -2, "headers");
    lua_pushlstring(L, request->body.data, request->body.length);
    lua_setfield(L, -2, "body");
    lua_pushnumber(L, duration_to_seconds(now));
    lua_setfield(L, -2, "now");
}

// Lua arguments: (Exchange, request handler). The handler returns the status, headers, body and whether it
// throttled the request.
static int run_exchange(lua_State *L) {
    enum { STATUS = 2, HEADERS, BODY, IS_THROTTLED };
    Exchange *exchange = lua_touserdata(L, 1);
    lua_pushstring(L, exchange->name);
    push_request(L, exchange->request, exchange->now);
    lua_call(L, 2, 4);

    exchange->response->status = (int)lua_tointeger(L, STATUS);
    for (lua_pushnil(L); lua_next(L, HEADERS); lua_pop(L, 1))
        listener_set_header(exchange->response, lua_tostring(L, -2), lua_tostring(L, -1));
    Slice body;
    body.data = lua_tolstring(L, BODY, &body.length);
    slice_append(exchange->response->body, body);
    exchange->is_throttled = lua_toboolean(L, IS_THROTTLED);
    return 0;
}

bool sandbox_host_handle_request(SandboxHost *host, const char *name, const ListenerRequest *request,
                                 Time now, ListenerResponse *response) {
    Exchange exchange = {name, request, now, response, false};
    lua_pushcfunction(host->L, run_exchange);
    lua_pushlightuserdata(host->L, &exchange);
    lua_pushvalue(host->L, 1);
    if (lua_pcall(host->L, 2, 0, 0) != LUA_OK)
        listener_set_text_response(response, 500, get_error_message(host->L));
    lua_settop(host->L, 1);
    return exchange.is_throttled;
}
