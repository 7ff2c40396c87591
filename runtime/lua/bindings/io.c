#include "lua/bindings/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lua/bindings/file.h"
#include "lua/errors.h"
#include "lua/task.h"

#define IO_OPEN_KEY "ration.io.open"

// A Lua file handle open for writing. Its user value anchors the string that `path` points to.
typedef struct {
    luaL_Stream stream; // first, as Lua's io library expects
    Vm *vm;
    const char *path;
    char *renamed_path;      // that `path` points to once an append stream's file has been renamed, or NULL
    AtomicFile *atomic_file; // receives the writes instead of the file, or NULL
    int read_descriptor;     // of an append stream; -1 from a write until the next read or seek
    ReadKind read_kind;
    GList link; // in the VM's `append_streams`
} WriteStream;

bool io_is_special_file(const char *path) {
    struct stat status;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    return (g_str_has_prefix(absolute, "/dev/") && !g_str_has_prefix(absolute, "/dev/shm/")) ||
           g_str_has_prefix(absolute, "/proc/") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

// Replaces the path at index 1, if there is one, by its read path.
static void redirect_read(lua_State *L) {
    if (lua_type(L, 1) != LUA_TSTRING || io_is_special_file(lua_tostring(L, 1)))
        return;
    push_read_path(L, lua_tostring(L, 1), READ_UNRECORDED);
    lua_replace(L, 1);
}

static int call_with_read_path(lua_State *L) {
    redirect_read(L);
    return library_call_original(L);
}

static int push_file_error(lua_State *L, int system_error, const char *path) {
    errno = system_error;
    return luaL_fileresult(L, false, path);
}

// Stops every task with `error`, which it frees: stdio cannot pass it to the script, and continuing would
// lose data.
static void stop_run(Vm *vm, Error *error) {
    if (vm->scheduler->root.children.length) {
        task_stop(&vm->scheduler->root, error, false);
    } else {
        log_line(vm->host.context->log, "warning: %s", error->message);
        error_free(error);
    }
    errno = EIO;
}

static void close_read_descriptor(WriteStream *stream) {
    if (stream->read_descriptor >= 0)
        close(stream->read_descriptor);
    stream->read_descriptor = -1;
}

static void open_read_descriptor(WriteStream *stream, const char *read_path, int whence) {
    stream->read_descriptor =
        open(access(read_path, F_OK) == 0 ? read_path : "/dev/null", O_RDONLY | O_CLOEXEC);
    lseek(stream->read_descriptor, 0, whence);
}

// A write leaves the offset at the end of the file. The read path is resolved again, since in a resume it may
// be a copy that lacks the write. Returns -1 on failure.
static int get_read_descriptor(WriteStream *stream) {
    if (stream->read_descriptor >= 0)
        return stream->read_descriptor;
    Error *error = NULL;
    g_autofree char *read_path = record_read_file(stream->vm->host.record, task_get_position(stream->vm->L),
                                                  stream->path, stream->read_kind, &error);
    if (read_path)
        open_read_descriptor(stream, read_path, SEEK_END);
    else
        stop_run(stream->vm, error);
    return stream->read_descriptor;
}

static ssize_t write_append_stream(void *cookie, const char *bytes, size_t length) {
    WriteStream *stream = cookie;
    close_read_descriptor(stream);
    Error *error = NULL;
    FileAppend append = {slice_from_string(""), {bytes, length}, .is_raw = true};
    if (record_append(stream->vm->host.record, task_get_position(stream->vm->L), stream->path, append,
                      &error))
        return (ssize_t)length;
    stop_run(stream->vm, error);
    return 0;
}

static ssize_t read_append_stream(void *cookie, char *bytes, size_t length) {
    return read(get_read_descriptor(cookie), bytes, length);
}

static int seek_append_stream(void *cookie, off64_t *offset, int whence) {
    *offset = lseek(get_read_descriptor(cookie), *offset, whence);
    return *offset < 0 ? -1 : 0;
}

void io_flush_appends(Vm *vm) {
    for (const GList *link = vm->append_streams.head; link; link = link->next)
        (void)fflush(((const WriteStream *)link->data)->stream.f); // a failure has stopped the run
}

static int close_append_stream(lua_State *L) {
    WriteStream *stream = lua_touserdata(L, 1);
    g_queue_unlink(&stream->vm->append_streams, &stream->link);
    bool is_closed = fclose(stream->stream.f) == 0;
    close_read_descriptor(stream);
    g_clear_pointer(&stream->renamed_path, g_free);
    return luaL_fileresult(L, is_closed, NULL);
}

// A file that is closed at the end of the run, or by a cancelled task, may be incomplete, so its overwrite is
// not recorded as finished.
static int close_overwrite_stream(lua_State *L) {
    WriteStream *stream = lua_touserdata(L, 1);
    Record *record = stream->vm->host.record;
    TaskPosition position = task_get_position(L);
    Error *error = NULL;
    if (fclose(stream->stream.f) != 0) {
        int cause = errno;
        atomic_file_free(stream->atomic_file);
        return push_file_error(L, cause, NULL);
    }
    if (stream->atomic_file)
        record_replace(record, position, stream->path, stream->atomic_file, &error);
    else if (stream->vm->scheduler->current && !position.is_cancelled)
        record_end_overwrite(record, position, stream->path, &error);
    if (error)
        stop_run(stream->vm, error);
    return luaL_fileresult(L, !error, NULL);
}

// Pushes a handle for the path at index 1. It counts as closed until it has a `closef`.
static WriteStream *push_stream(lua_State *L) {
    WriteStream *stream = class_push(L, LUA_FILEHANDLE, sizeof *stream, 1);
    *stream = (WriteStream){
        .vm = vm_get(L), .path = lua_tostring(L, 1), .read_descriptor = -1, .link.data = stream};
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    return stream;
}

static int open_append_stream(lua_State *L, const char *mode) {
    WriteStream *stream = push_stream(L);
    int handle = lua_gettop(L);
    // The script may query the size even in mode "a", to decide whether to write a header.
    bool is_readable = strchr(mode, '+');
    stream->read_kind = is_readable ? READ_UNRECORDED : READ_HEADER;
    const char *read_path = push_read_path(L, stream->path, stream->read_kind);
    Error *error = NULL;
    FileAppend empty_append = {slice_from_string(""), slice_from_string(""), .is_raw = true};
    bool is_redirected = stream->vm->host.context->redirect_directory;
    if ((is_redirected || access(stream->path, F_OK) != 0) &&
        !record_append(stream->vm->host.record, task_get_position(L), stream->path, empty_append, &error))
        task_raise(L, error);
    if (is_redirected)
        read_path = push_read_path(L, stream->path, READ_HEADER);
    open_read_descriptor(stream, read_path, is_readable ? SEEK_SET : SEEK_END); // as fopen does
    cookie_io_functions_t functions = {read_append_stream, write_append_stream, seek_append_stream, NULL};
    if (!(stream->stream.f = fopencookie(stream, mode, functions)))
        return push_file_error(L, errno, stream->path);
    stream->stream.closef = close_append_stream;
    g_queue_push_tail_link(&stream->vm->append_streams, &stream->link);
    lua_settop(L, handle);
    return 1;
}

// Opens the file that receives the writes, and initializes it with `content` unless `content.data` is NULL.
static FILE *open_overwrite_target(WriteStream *stream, const char *mode, Slice content, Error **error) {
    const VmHost *host = &stream->vm->host;
    g_autofree char *target = NULL;
    if (!record_needs_atomic_write(host->record, stream->path))
        target = record_begin_overwrite(host->record, task_get_position(stream->vm->L), stream->path, error);
    else if ((stream->atomic_file = atomic_file_new(host->context, stream->path, error)))
        target = g_strdup(atomic_file_get_path(stream->atomic_file));
    FILE *file = target ? fopen(target, content.data ? "w+e" : mode) : NULL;
    if (file && content.data &&
        (fwrite(content.data, 1, content.length, file) < content.length || fseek(file, 0, SEEK_SET) != 0))
        (void)fclose(g_steal_pointer(&file));
    if (!file)
        g_clear_pointer(&stream->atomic_file, atomic_file_free);
    return file;
}

static int open_overwrite_stream(lua_State *L, const char *mode) {
    WriteStream *stream = push_stream(L);
    const char *read_path = mode[0] == 'r' ? push_read_path(L, stream->path, READ_UNRECORDED) : NULL;
    if (read_path && access(read_path, F_OK) != 0)
        return push_file_error(L, errno, stream->path);
    // In mode "r+" the target must start with the content of the read path, so it is copied unless the two
    // are the same file.
    bool is_in_place = read_path && g_str_equal(read_path, stream->path) &&
                       !stream->vm->host.context->redirect_directory &&
                       !record_needs_atomic_write(stream->vm->host.record, stream->path);
    char *content = NULL;
    size_t length = 0;
    if (read_path && !is_in_place && !g_file_get_contents(read_path, &content, &length, NULL))
        return push_file_error(L, EIO, stream->path);
    Error *error = NULL;
    stream->stream.f = open_overwrite_target(stream, mode, (Slice){content, length}, &error);
    int cause = errno;
    g_free(content);
    if (error)
        task_raise(L, error);
    if (!stream->stream.f)
        return push_file_error(L, cause, stream->path);
    stream->stream.closef = close_overwrite_stream;
    lua_pop(L, read_path != NULL);
    return 1;
}

// The errno with which opening the real `path` for writing would fail, or 0.
static int check_write_access(const char *path) {
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return EISDIR;
    if (access(path, W_OK) == 0)
        return 0;
    if (errno != ENOENT || !*path)
        return errno;
    g_autofree char *directory = g_path_get_dirname(path);
    return access(directory, W_OK | X_OK) == 0 ? 0 : errno;
}

static int io_open(lua_State *L) {
    const char *path = luaL_checkstring(L, 1), *mode = luaL_optstring(L, 2, "r");
    const char *suffix = *mode && strchr("rwa", *mode) ? mode + 1 + (mode[1] == '+') : NULL;
    if (!suffix || suffix[strspn(suffix, "b")] || io_is_special_file(path))
        return library_call_original(L);
    lua_settop(L, 2);
    if (mode[0] == 'r' && mode[1] != '+') {
        const char *read_path = push_read_path(L, path, READ_UNRECORDED);
        if (access(read_path, R_OK) != 0)
            return push_file_error(L, errno, path);
        lua_replace(L, 1);
        return library_call_original(L);
    }
    int system_error = vm_get(L)->host.context->redirect_directory ? 0 : check_write_access(path);
    if (system_error)
        return push_file_error(L, system_error, path);
    return mode[0] == 'a' ? open_append_stream(L, mode) : open_overwrite_stream(L, mode);
}

static int io_output(lua_State *L) {
    if (lua_isstring(L, 1)) {
        lua_settop(L, 1);
        lua_getfield(L, LUA_REGISTRYINDEX, IO_OPEN_KEY);
        lua_pushvalue(L, 1);
        lua_pushliteral(L, "w");
        lua_call(L, 2, 2);
        if (lua_isnil(L, -2))
            luaL_error(L, "cannot open %s", lua_tostring(L, -1));
        lua_copy(L, -2, 1);
    }
    return library_call_original(L);
}

// An open handle follows its file.
static void rename_append_streams(Vm *vm, const char *from, const char *to) {
    g_autofree char *source = g_canonicalize_filename(from, NULL);
    for (const GList *link = vm->append_streams.head; link; link = link->next) {
        WriteStream *stream = link->data;
        g_autofree char *path = g_canonicalize_filename(stream->path, NULL);
        if (g_str_equal(path, source)) {
            g_free(stream->renamed_path);
            stream->path = stream->renamed_path = g_strdup(to);
        }
    }
}

// os.remove if `to` is NULL, else os.rename.
static int move_file(lua_State *L, const char *from, const char *to) {
    Error *error = NULL;
    int system_error = 0;
    io_flush_appends(vm_get(L));
    if (!record_move(vm_get(L)->host.record, task_get_position(L), from, to, &system_error, &error))
        task_raise(L, error);
    if (to && !system_error)
        rename_append_streams(vm_get(L), from, to);
    return system_error ? push_file_error(L, system_error, to ? NULL : from) : luaL_fileresult(L, true, NULL);
}

static int os_remove(lua_State *L) {
    return move_file(L, luaL_checkstring(L, 1), NULL);
}

static int os_rename(lua_State *L) {
    const char *from = luaL_checkstring(L, 1);
    return move_file(L, from, luaL_checkstring(L, 2));
}

// os.execute and io.popen. A command's writes cannot be redirected.
static int run_command(lua_State *L) {
    const Context *context = vm_get(L)->host.context;
    if (context->redirect_directory && !context->allows_commands && !lua_isnoneornil(L, 1))
        errors_raise(L, error_new(ERROR_INVALID_CONFIG,
                                  "%s runs no command, since that could change real files; to run it, add "
                                  "--allow-commands",
                                  context->in_replay ? "a replay" : "the sandbox"));
    Error *error = NULL;
    if (!record_begin_command(vm_get(L)->host.record, &error))
        errors_raise(L, error);
    log_set_status(context->log, NULL);
    return library_call_original(L);
}

void open_io(lua_State *L) {
    static const luaL_Reg IO[] = {
        {"open", io_open},     {"lines", call_with_read_path}, {"input", call_with_read_path},
        {"output", io_output}, {"popen", run_command},         {0},
    };
    static const luaL_Reg OS[] = {
        {"remove", os_remove}, {"rename", os_rename}, {"execute", run_command}, {0}};
    static const luaL_Reg GLOBALS[] = {
        {"dofile", call_with_read_path}, {"loadfile", call_with_read_path}, {0}};
    library_replace(L, "io", IO);
    library_replace(L, "os", OS);
    library_replace(L, LUA_GNAME, GLOBALS);
    lua_getglobal(L, "io");
    lua_getfield(L, -1, "open");
    lua_setfield(L, LUA_REGISTRYINDEX, IO_OPEN_KEY);
    lua_pop(L, 1);
}
