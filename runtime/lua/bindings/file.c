// ration.file. stdlib/ration/meta/file.lua documents it.
#include "lua/bindings/file.h"

#include "base/system/file.h"
#include "lua/bindings/options.h"
#include "lua/errors.h"
#include "lua/task.h"

#define WRITER_CLASS "ration.draft"

const char *check_path(lua_State *L) {
    const char *path = check_string_value(L, 1, "the path");
    if (!*path)
        raise_invalid_input(L, "the path is empty");
    return path;
}

// Checks that the value at `index`, to be written to `path`, is a string, and replaces it by a copy with
// secrets masked.
static Slice check_content(lua_State *L, int index, const char *function_name, const char *path) {
    if (lua_type(L, index) != LUA_TSTRING)
        raise_invalid_input(L, "%s takes text, not %s", function_name, luaL_typename(L, index));
    Slice masked =
        secrets_mask_output(vm_get(L)->host.context, path, to_slice(L, index), vm_reset_scratch(L));
    if (masked.data != lua_tostring(L, index)) {
        push_slice(L, masked);
        lua_replace(L, index);
    }
    return to_slice(L, index);
}

static int push_and_free(lua_State *L, char *text) {
    GString *copy = g_string_append(vm_reset_scratch(L), text);
    g_free(text);
    push_slice(L, slice_from_buffer(copy));
    return 1;
}

const char *push_read_path(lua_State *L, const char *path, ReadKind kind) {
    Error *error = NULL;
    char *read_path = record_read_file(vm_get(L)->host.record, task_get_position(L), path, kind, &error);
    if (!read_path)
        task_raise(L, error);
    push_and_free(L, read_path);
    return lua_tostring(L, -1);
}

void push_file_content(lua_State *L, const char *path) {
    const char *read_path = push_read_path(L, path, READ_RECORDED);
    char *text = NULL;
    size_t length = 0;
    GError *io_error = NULL;
    Error *error = NULL;
    if (!g_file_get_contents(read_path, &text, &length, &io_error))
        file_set_read_error(path, io_error, &error);
    g_clear_error(&io_error);
    lua_pop(L, 1);
    if (error)
        errors_raise(L, error);
    push_slice(L, (Slice){text, length});
    g_free(text);
}

void finish_files(lua_State *L) {
    Error *error = NULL;
    if (!record_finish_files(vm_get(L)->host.record, &error))
        errors_raise(L, error);
}

// Pushes the write path of argument 1. A replay gets the path without redirection, as the original run did,
// since the script may print it.
static int get_write_path(lua_State *L) {
    const Context *context = vm_get(L)->host.context;
    const char *path = check_path(L);
    return push_and_free(L, context->in_replay ? g_strdup(path) : file_resolve_write_path(context, path));
}

static int get_read_path(lua_State *L) {
    push_read_path(L, check_path(L), READ_RECORDED);
    return 1;
}

static int write_file(lua_State *L) {
    const char *path = check_path(L);
    Slice content = check_content(L, 2, "file.write", path);
    Error *error = NULL;
    AtomicFile *file = atomic_file_new(vm_get(L)->host.context, path, &error);
    if (file && !atomic_file_write(file, content, &error))
        g_clear_pointer(&file, atomic_file_free);
    if (!file || !record_replace(vm_get(L)->host.record, task_get_position(L), path, file, &error))
        errors_raise(L, error);
    return get_write_path(L);
}

static int append_to_file(lua_State *L) {
    const char *path = check_path(L);
    Slice lines = check_content(L, 2, "file.append", path);
    Slice header = lua_isnoneornil(L, 3) ? slice_from_string("") : check_content(L, 3, "file.append", path);
    Error *error = NULL;
    if (!record_append(vm_get(L)->host.record, task_get_position(L), path,
                       (FileAppend){header, .content = lines}, &error))
        task_raise(L, error);
    return get_write_path(L);
}

// A writer's user values are 1: its write path, 2: the path that the script passed, and 3: the end of its
// content, which stays buffered since the next write may complete a secret in it.
static int new_writer(lua_State *L) {
    const char *path = check_path(L);
    AtomicFile **file = (AtomicFile **)class_push(L, WRITER_CLASS, sizeof(AtomicFile *), 3);
    lua_pushliteral(L, "");
    lua_setiuservalue(L, -2, 3);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 2);
    get_write_path(L);
    lua_setiuservalue(L, -2, 1);
    Error *error = NULL;
    *file = atomic_file_new(vm_get(L)->host.context, path, &error);
    if (!*file)
        errors_raise(L, error);
    return 1;
}

static AtomicFile **check_writer(lua_State *L) {
    return (AtomicFile **)luaL_checkudata(L, 1, WRITER_CLASS);
}

static AtomicFile *check_open_writer(lua_State *L) {
    if (!*check_writer(L))
        raise_invalid_input(L, "the file is already finished or discarded");
    return *check_writer(L);
}

static int writer_discard(lua_State *L) {
    atomic_file_free(g_steal_pointer(check_writer(L)));
    return 0;
}

static void write_content(lua_State *L, Slice text) {
    Error *error = NULL;
    if (!atomic_file_write(check_open_writer(L), text, &error))
        errors_raise(L, error);
}

static int writer_write(lua_State *L) {
    check_open_writer(L);
    lua_settop(L, 2);
    if (lua_type(L, 2) == LUA_TSTRING) {
        lua_getiuservalue(L, 1, 3);
        lua_insert(L, 2);
        lua_concat(L, 2);
    }
    lua_getiuservalue(L, 1, 2);
    Slice text = check_content(L, 2, "write", lua_tostring(L, 3));
    size_t buffered_length = MIN(text.length, secrets_get_output_overlap(vm_get(L)->host.context->secrets));
    push_slice(L, (Slice){slice_end(text) - buffered_length, buffered_length});
    lua_setiuservalue(L, 1, 3);
    write_content(L, (Slice){text.data, text.length - buffered_length});
    return 0;
}

static int writer_finish(lua_State *L) {
    Error *error = NULL;
    check_open_writer(L);
    lua_getiuservalue(L, 1, 3);
    write_content(L, to_slice(L, -1));
    lua_getiuservalue(L, 1, 2);
    if (!record_replace(vm_get(L)->host.record, task_get_position(L), lua_tostring(L, -1),
                        g_steal_pointer(check_writer(L)), &error))
        errors_raise(L, error);
    lua_getiuservalue(L, 1, 1);
    return 1;
}

// __close and __gc. Warns of an unfinished writer unless an error is propagating: the script probably omitted
// :finish().
static int writer_close(lua_State *L) {
    if (*check_writer(L) && lua_isnoneornil(L, 2)) {
        lua_getiuservalue(L, 1, 1);
        log_line(vm_get(L)->host.context->log,
                 "warning: %s was not written, since :finish() was never called", lua_tostring(L, -1));
    }
    return writer_discard(L);
}

int luaopen_ration_file(lua_State *L) {
    static const luaL_Reg WRITER_METHODS[] = {
        {"write", writer_write},   {"finish", writer_finish}, {"discard", writer_discard},
        {"__close", writer_close}, {"__gc", writer_close},    {0},
    };
    static const luaL_Reg FUNCTIONS[] = {
        {"destination", get_write_path}, {"origin", get_read_path}, {"write", write_file},
        {"append", append_to_file},      {"writer", new_writer},    {0},
    };
    class_define(L, WRITER_CLASS, WRITER_METHODS);
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
