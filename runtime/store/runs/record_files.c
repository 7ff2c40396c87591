// The file operations of a script: the copies that its replay reads, and the redirection of its writes.
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/runs/record_internal.h"
#include "store/runs/sealing.h"

enum { MAX_INPUT_FILE_BYTES = 4 << 20, MAX_TOTAL_INPUT_FILE_BYTES = 64 << 20 };

static bool is_written(const Record *record, const char *path) {
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    return g_hash_table_contains(record->written, absolute);
}

// Returns whether it is the first time.
static bool mark_written(Record *record, const char *path) {
    return g_hash_table_add(record->written, g_canonicalize_filename(path, NULL));
}

// Saves the content of `read_path` as the replay's copy of `path`, without the run's own appends.
static void save_file_input(Record *record, const char *path, const char *read_path) {
    if (!record->id || is_written(record, path) || !g_hash_table_add(record->known_files, g_strdup(path)))
        return;
    struct stat status;
    if (stat(read_path, &status) != 0) {
        record_save_input(record, INPUT_NO_FILE, path, slice_from_string(""));
        return;
    }
    size_t first_append = GPOINTER_TO_SIZE(g_hash_table_lookup(record->first_appends, path));
    size_t size = first_append ? first_append - 1 : (size_t)status.st_size;
    if (!S_ISREG(status.st_mode) || size > MAX_INPUT_FILE_BYTES ||
        record->file_bytes + size > MAX_TOTAL_INPUT_FILE_BYTES)
        return;
    g_auto(FileContent) content = file_content_map(read_path);
    if (content.bytes.length < size)
        return;
    file_scan_for_secrets(record->context->secrets, path, (Slice){content.bytes.data, size});
    record_save_input(record, INPUT_FILE, path, (Slice){content.bytes.data, size});
    record->file_bytes += size;
}

static char *get_replayed_read_path(Record *record, const char *path, bool warns, Error **error) {
    g_autoptr(GString) content = g_string_new(NULL);
    if (record_replay_input(record, INPUT_FILE, path, content)) {
        char *read_path = file_create_in_memory(slice_from_buffer(content), &record->replay_fd);
        if (!read_path)
            fail(error, ERROR_NOT_RECORDED, "cannot restore the run's copy of %s: %s", path,
                 g_strerror(errno));
        return read_path;
    }
    if (record_replay_input(record, INPUT_NO_FILE, path, content))
        return file_get_absent_path(path);
    if (warns && g_hash_table_add(record->known_files, g_strdup(path)))
        log_line(record->context->log,
                 "warning: the run kept no copy of %s, so the replay reads it as it is now", path);
    return g_strdup(path);
}

char *record_read_file(Record *record, TaskPosition position, const char *path, ReadKind kind,
                       Error **error) {
    if (record->context->redirect_directory && is_written(record, path))
        return file_resolve_write_path(record->context, path);
    if (record_is_replay(record))
        return get_replayed_read_path(record, path, kind != READ_HEADER, error);
    if (kind == READ_HEADER)
        return record->file_log ? file_log_peek(record->file_log, path)
                                : file_resolve_write_path(record->context, path);
    char *read_path = record->file_log ? file_log_read(record->file_log, position, path, error)
                                       : file_resolve_read_path(record->context, path);
    if (read_path && kind == READ_RECORDED)
        save_file_input(record, path, read_path);
    return read_path;
}

// A replay's file starts as the run found it, if the run looked, and otherwise empty.
static bool seed_replayed_file(Record *record, const char *path, Error **error) {
    if (!mark_written(record, path))
        return true;
    g_autoptr(GString) content = g_string_new(NULL);
    record_replay_input(record, INPUT_FILE, path, content);
    return file_write(record->context, path, slice_from_buffer(content), error);
}

bool record_append(Record *record, TaskPosition position, const char *path, FileAppend append,
                   Error **error) {
    if (record_is_replay(record) && !seed_replayed_file(record, path, error))
        return false;
    if (record_has_format_2_append(record, path, append))
        return true;
    record_flush(record); // the lines may depend on the readings
    FileRange range = {0};
    if (record->file_log ? !file_log_append(record->file_log, position, path, append, &range, error)
                         : !file_append(record->context, path, append, FILE_NO_PARTIAL_APPEND, &range, error))
        return false;
    if (!append.content.length || g_hash_table_contains(record->first_appends, path))
        return true;
    g_hash_table_insert(record->first_appends, g_strdup(path), GSIZE_TO_POINTER(range.start + 1));
    // The header that the file had decides the layout of the lines.
    if (append.header.length && !record_is_replay(record))
        save_file_input(record, path, path);
    return true;
}

bool record_replace(Record *record, TaskPosition position, const char *path, AtomicFile *atomic_file,
                    Error **error) {
    bool is_done;
    if (record->file_log) {
        record_flush(record);
        is_done = file_log_replace(record->file_log, position, path, atomic_file, error);
    } else {
        is_done = atomic_file_commit(atomic_file, error);
        atomic_file_free(atomic_file);
    }
    if (is_done)
        mark_written(record, path);
    return is_done;
}

bool record_needs_atomic_write(Record *record, const char *path) {
    return record->file_log && file_log_has_replacement(record->file_log, path);
}

char *record_begin_overwrite(Record *record, TaskPosition position, const char *path, Error **error) {
    // An empty redirected file replaces a link, which may lead to a real one, and has its directories made.
    if ((record->context->redirect_directory &&
         !file_write(record->context, path, slice_from_string(""), error)) ||
        (record->file_log && !file_log_begin_overwrite(record->file_log, position, path, error)))
        return NULL;
    mark_written(record, path);
    return file_resolve_write_path(record->context, path);
}

bool record_end_overwrite(Record *record, TaskPosition position, const char *path, Error **error) {
    record_flush(record);
    return !record->file_log || file_log_end_overwrite(record->file_log, position, path, error);
}

bool record_begin_download(Record *record, const char *path) {
    return record->file_log && file_log_begin_download(record->file_log, path);
}

void record_end_download(Record *record, TaskId task, const char *path) {
    if (record->file_log)
        file_log_end_download(record->file_log, task, path);
}

bool record_begin_command(Record *record, Error **error) {
    return !record->file_log || file_log_begin_command(record->file_log, error);
}

// The real file stays, and is hidden from later reads.
static bool move_redirected(Record *record, TaskPosition position, const char *from, const char *to,
                            int *system_error, Error **error) {
    g_autofree char *read_path = record_read_file(record, position, from, READ_UNRECORDED, error);
    if (!read_path)
        return false;
    *system_error = access(read_path, F_OK) == 0 ? 0 : errno;
    if (*system_error || (to && g_str_equal(from, to)))
        return true;
    if (to) {
        g_auto(FileContent) content = file_content_map(read_path);
        if (content.is_unreadable)
            return fail(error, ERROR_NOT_SAVED, "cannot rename %s below %s/: it is not a readable file", from,
                        record->context->redirect_directory);
        if (!file_write(record->context, to, content.bytes, error))
            return false;
        mark_written(record, to);
    }
    g_autofree char *destination = file_resolve_write_path(record->context, from);
    (void)remove(destination); // there is none unless the script has written it
    mark_written(record, from);
    return true;
}

bool record_move(Record *record, TaskPosition position, const char *from, const char *to, int *system_error,
                 Error **error) {
    if (record->context->redirect_directory)
        return move_redirected(record, position, from, to, system_error, error);
    if (record->file_log)
        return file_log_move(record->file_log, position, from, to, system_error, error);
    *system_error = (to ? rename(from, to) : remove(from)) == 0 ? 0 : errno;
    return true;
}

bool record_finish_files(Record *record, Error **error) {
    return !record->file_log || file_log_finish(record->file_log, error);
}
