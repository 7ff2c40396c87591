// Replacements for the standard library functions that use the clock, the environment or the terminal, so
// that they go through the VmHost.
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "format/json/write.h"
#include "lua/bindings/file.h"
#include "lua/bindings/io.h"
#include "lua/bindings/state.h"
#include "lua/task.h"

static void push_now(lua_State *L) {
    const VmHost *host = &vm_get(L)->host;
    TaskId task = task_get_scope(L)->id;
    const char *recorded = record_take_reading(host->record, task, CLOCK_SOURCE);
    int64_t seconds =
        recorded ? g_ascii_strtoll(recorded, NULL, 10) : clock_now(host->context->clock) / SECOND;
    lua_pushinteger(L, seconds);
    if (!recorded) {
        GString *text = vm_reset_scratch(L);
        json_write_integer(text, seconds);
        record_add_reading(host->record, task, CLOCK_SOURCE, text->str);
    }
}

// Records the local time zone once, so that a replay on another machine computes the same local times.
static void save_local_zone(lua_State *L) {
    Vm *vm = vm_get(L);
    if (vm->has_recorded_zone)
        return;
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    record_save_input(vm->host.record, INPUT_ZONE, "", slice_from_string(g_time_zone_get_identifier(zone)));
    vm->has_recorded_zone = true;
}

static int os_time(lua_State *L) {
    save_local_zone(L);
    if (!lua_isnoneornil(L, 1))
        return library_call_original(L);
    push_now(L);
    return 1;
}

static int os_date(lua_State *L) {
    save_local_zone(L);
    if (lua_isnoneornil(L, 2)) {
        lua_settop(L, 1);
        push_now(L);
    }
    return library_call_original(L);
}

static int os_getenv(lua_State *L) {
    const char *name = luaL_checkstring(L, 1);
    lua_pushstring(L, record_read_variable(vm_get(L)->host.record, name, vm_reset_scratch(L)));
    return 1;
}

static int os_exit(lua_State *L) {
    const VmHost *host = &vm_get(L)->host;
    int status = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : (int)luaL_optinteger(L, 1, 0);
    log_set_status(host->context->log, NULL);
    io_flush_appends(vm_get(L));
    if (status == 0)
        finish_files(L);
    GString *state = status == 0 ? state_compute_changes(L) : NULL;
    if (host->before_exit)
        status = host->before_exit(host->data, status, state);
    if (state)
        g_string_free(state, true);
    lua_settop(L, 2);
    lua_pushinteger(L, status);
    lua_replace(L, 1);
    return library_call_original(L);
}

static void make_printable(GString *line) {
    g_autoptr(GString) raw = g_string_new_len(line->str, (gssize)line->len);
    text_append_printable_lines(g_string_truncate(line, 0), slice_from_buffer(raw));
}

static int print_values(lua_State *L) {
    Vm *vm = vm_get(L);
    int count = lua_gettop(L);
    for (int i = 1; i <= count; i++) {
        luaL_tolstring(L, i, NULL);
        lua_replace(L, i);
    }
    GString *line = vm_reset_scratch(L);
    for (int i = 1; i <= count; i++)
        slice_append(g_string_append(line, i > 1 ? "\t" : ""), to_slice(L, i));
    secrets_mask_stdout(vm->host.context, "the printed output", g_string_append_c(line, '\n'));
    if (vm->prints_to_terminal)
        make_printable(line);
    log_set_status(vm->host.context->log, NULL);
    if (fwrite(line->str, 1, line->len, stdout) == line->len && fflush(stdout) == 0)
        return 0;
    // Stops the run: continuing would spend quota on output that cannot be delivered.
    if (errno != EINTR)
        task_stop(&vm->scheduler->root, error_new(ERROR_CANCELLED, "cannot print: %s", g_strerror(errno)),
                  false);
    task_check_can_wait(L);
    return 0;
}

static int call_with_status_cleared(lua_State *L) {
    log_set_status(vm_get(L)->host.context->log, NULL);
    return library_call_original(L);
}

static void log_warning(void *data, const char *piece, int is_continued) {
    Vm *vm = data;
    g_string_append(vm->warning, piece);
    if (is_continued)
        return;
    if (vm->warning->str[0] != '@') // "@on" and "@off" are commands
        log_line(vm->host.context->log, "warning: %s", vm->warning->str);
    g_string_truncate(vm->warning, 0);
}

void open_standard(lua_State *L) {
    static const luaL_Reg OS[] = {
        {"time", os_time}, {"date", os_date}, {"exit", os_exit}, {"getenv", os_getenv}, {0},
    };
    static const luaL_Reg IO[] = {
        {"write", call_with_status_cleared}, {"read", call_with_status_cleared}, {0}};
    library_replace(L, "os", OS);
    library_replace(L, "io", IO);
    vm_get(L)->prints_to_terminal = isatty(STDOUT_FILENO);
    lua_register(L, "print", print_values);
    lua_setwarnf(L, log_warning, vm_get(L));
    open_random(L);
    open_io(L);
}
