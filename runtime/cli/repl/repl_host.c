#include "cli/repl/repl_host.h"

#include <glob.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system/file.h"
#include "cli/output/table.h"
#include "lua/bindings/core.h"
#include "lua/bindings/json.h"
#include "lua/bindings/options.h"
#include "lua/errors.h"
#include "lua/loader.h"
#include "secrets/detect.h"

enum { DEFAULT_TERMINAL_ROWS = 24 };

static ReplHost *get_host(lua_State *L) {
    return lua_touserdata(L, lua_upvalueindex(1));
}

static int get_input(lua_State *L) {
    push_slice(L, get_host(L)->input_text);
    lua_pushinteger(L, get_host(L)->entry_number);
    return 2;
}

static int begin_entry(lua_State *L) {
    VmHost *host = &vm_get(L)->host;
    host->started_at = clock_now(host->context->clock);
    secrets_scan_script(host->context->secrets, get_host(L)->input_text);
    return 0;
}

static int get_monotonic_seconds(lua_State *L) {
    lua_pushnumber(L, duration_to_seconds(clock_get_monotonic(vm_get(L)->host.context->clock)));
    return 1;
}

static int set_directory(lua_State *L) {
    loader_set_directory(L, luaL_checkstring(L, 1));
    return 0;
}

static int request_quit(lua_State *L) {
    get_host(L)->has_quit = true;
    return 0;
}

static int get_terminal_size(lua_State *L) {
    struct winsize size;
    int descriptor = isatty(STDOUT_FILENO) ? STDOUT_FILENO : STDERR_FILENO;
    lua_pushinteger(L, (lua_Integer)terminal_get_width(descriptor));
    lua_pushinteger(L, ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row
                                                                                : DEFAULT_TERMINAL_ROWS);
    return 2;
}

static int is_terminal(lua_State *L) {
    const luaL_Stream *stream = luaL_testudata(L, 1, LUA_FILEHANDLE);
    lua_pushboolean(L, stream && stream->closef && isatty(fileno(stream->f)));
    return 1;
}

// (rows, original, width)
static int draw_table(lua_State *L) {
    size_t width = luaL_checkinteger(L, 3);
    GStrv declared_columns = core_get_columns(L, 2);
    GStrvBuilder *builder = g_strv_builder_new();
    g_strv_builder_add(builder, "#");
    if (declared_columns)
        g_strv_builder_addv(builder, (const char **)declared_columns);
    GStrv columns = g_strv_builder_end(builder);
    OutputStyle style = {
        .columns = (const char *const *)columns, .sorts_columns = true, .overflow_hint = "a single row"};
    GString *json = g_string_new(NULL), *out = vm_reset_scratch(L);
    Error *error = NULL;
    if (json_encode_value(L, 1, json, NULL, &error))
        table_append(out, slice_from_buffer(json), style, width);
    g_string_free(json, true);
    g_strfreev(columns);
    g_strfreev(declared_columns);
    g_strv_builder_unref(builder);
    if (error)
        errors_raise(L, error);
    push_slice(L, slice_from_buffer(out));
    return 1;
}

static int render_value(lua_State *L) {
    OutputFormat format = get_host(L)->format;
    bool on_terminal = isatty(STDOUT_FILENO);
    if (on_terminal && (format == OUTPUT_AUTO || format == OUTPUT_TABLE))
        return 0;
    GStrv columns = core_get_columns(L, 1);
    GString *json = g_string_new(NULL), *out = vm_reset_scratch(L);
    bool is_data = json_encode_value(L, 1, json, NULL, NULL);
    if (is_data)
        output_render(out, slice_from_buffer(json),
                      (OutputStyle){format, (const char *const *)columns, .sorts_columns = true},
                      on_terminal ? terminal_get_width(STDOUT_FILENO) : 0);
    g_string_free(json, true);
    g_strfreev(columns);
    push_slice(L, slice_from_buffer(out));
    return is_data;
}

// (path, text, replaces)
static int save_script(lua_State *L) {
    const char *path = check_string_value(L, 1, "the path");
    if (!lua_toboolean(L, 3) && lstat(path, &(struct stat){0}) == 0)
        errors_raise(L,
                     error_new(ERROR_NOT_SAVED, "%s is already there; `.save! %s` replaces it", path, path));
    // The user's input is not synthetic data, so the write is not redirected, even in a sandbox.
    Context context = *vm_get(L)->host.context;
    context.redirect_directory = NULL;
    GString *text = vm_reset_scratch(L);
    slice_append(text, to_slice(L, 2));
    if (secrets_mask_credentials(context.secrets, text))
        log_line(context.log, "warning: a credential is written as [redacted]; read it with os.getenv");
    Error *error = NULL;
    if (!file_write(&context, path, slice_from_buffer(text), &error))
        errors_raise(L, error);
    return 0;
}

static int list_files(lua_State *L) {
    const char *pattern = luaL_checkstring(L, 1);
    GString *paths = vm_reset_scratch(L);
    glob_t matches = {0};
    glob(pattern, GLOB_MARK, NULL, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        g_string_append_len(paths, matches.gl_pathv[i], (gssize)strlen(matches.gl_pathv[i]) + 1);
    globfree(&matches);
    push_slice(L, slice_from_buffer(paths));
    return 1;
}

static int open_host(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {
        {"input", get_input},          {"begin_entry", begin_entry}, {"seconds", get_monotonic_seconds},
        {"set_folder", set_directory}, {"quit", request_quit},       {"screen", get_terminal_size},
        {"is_terminal", is_terminal},  {"draw", draw_table},         {"render", render_value},
        {"save", save_script},         {"glob", list_files},         {0},
    };
    luaL_newlibtable(L, FUNCTIONS);
    lua_pushvalue(L, lua_upvalueindex(1));
    luaL_setfuncs(L, FUNCTIONS, 1);
    return 1;
}

void repl_host_install(ReplHost *host, Vm *vm) {
    lua_State *L = vm->L;
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushlightuserdata(L, host);
    lua_pushcclosure(L, open_host, 1);
    lua_setfield(L, -2, "ration.repl.host");
    lua_pop(L, 1);
}
