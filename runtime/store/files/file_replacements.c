// Replacing, removing and renaming the files of a run that may be resumed.
//
// A replacement is skipped only if an earlier execution completed it with the same content. That keeps what
// later appends and other runs have added. One with other content is made, and the file's remaining entries
// are void.
#include <errno.h>
#include <stdio.h>

#include "db/query.h"
#include "store/files/file_entries.h"

// Deletes the entries of earlier executions that a new content of `file`, written by `task`, makes void.
static void void_entries(FileLog *log, LoggedFile *file, TaskId task) {
    // Content that was derived from the file on disk includes what other tasks had written to it.
    bool keeps_other_tasks = file->was_last_read_live;
    bool has_unconsumed = file->unconsumed_reads || file->unconsumed_appends || file->unconsumed_replacements;
    for (guint i = 0; has_unconsumed && i < file->entries->len; i++) {
        FileEntry *entry = file->entries->pdata[i];
        entry->is_overwritten = true;
        if (entry->is_consumed || entry->kind == ENTRY_COPY || (keeps_other_tasks && entry->task != task))
            continue;
        if (file->checkpoint.number) { // the next execution restores the content, and needs the entry again
            file_entry_consume(entry);
            entry->is_deleted = true;
        } else {
            file_entry_delete(log, entry);
        }
    }
    file->was_read = file->was_last_read_live = file->was_last_read_stale = false;
    file->has_skipped_modification = false;
    file->replaced_entry_count = file->entries->len;
    file->replacement_digest = 0;
}

// Fails if new content for `file` would be derived from a version that lacks another task's replacement.
static bool check_last_read(const FileLog *log, const LoggedFile *file, TaskPosition position,
                            Error **error) {
    return !file->was_last_read_stale || log->allows_divergence || file_log_is_stopping(log, position) ||
           fail(error, ERROR_RESUME_DIVERGED,
                "tasks read and replace %s in another order than in the run, and this replacement would "
                "discard "
                "another task's; start a new run, or resume with --allow-divergence to write it",
                file->path);
}

// Inside a transaction, before the file's content is destroyed.
static void prepare_replacement(FileLog *log, LoggedFile *file, TaskPosition position) {
    if (file_log_is_stopping(log, position))
        file_log_save_checkpoint(log, file);
    else if (file->was_read) // like an append, the new content may keep the old
        journal_pin_failures(log->journal);
    file_log_save_reads(log, file, false);
    void_entries(log, file, position.task);
}

void file_log_end_download(FileLog *log, TaskId task, const char *path) {
    store_begin(log->store);
    void_entries(log, file_log_get_file(log, path), task);
    store_commit(log->store, false, NULL);
}

static void delete_modifications(FileLog *log, LoggedFile *file) {
    store_begin(log->store);
    for (guint i = 0; i < file->entries->len; i++) {
        FileEntry *entry = file->entries->pdata[i];
        if (entry->kind != ENTRY_READ && entry->kind != ENTRY_COPY)
            file_entry_delete(log, entry);
    }
    store_commit(log->store, false, NULL);
}

bool file_log_check_replacements(FileLog *log, LoggedFile *file, Error **error) {
    if (!file->has_skipped_modification || !file->unconsumed_replacements || log->allows_divergence)
        return true;
    delete_modifications(log, file);
    return fail(
        error, ERROR_RESUME_DIVERGED,
        "the run replaced or removed %s, which the resume did not, so the file lacks what the resume wrote; "
        "resume once more to write it again",
        file->path);
}

bool file_log_begin_overwrite(FileLog *log, TaskPosition position, const char *path, Error **error) {
    LoggedFile *file = file_log_get_file(log, path);
    if (!check_last_read(log, file, position, error))
        return false;
    store_begin(log->store);
    prepare_replacement(log, file, position);
    return store_commit(log->store, false, error);
}

// The entry of a replacement whose content is at `content_path`. Its digest is 0 if that cannot be read.
static FileEntry create_replacement(FileLog *log, LoggedFile *file, TaskPosition position,
                                    const char *content_path) {
    g_auto(FileContent) content = file_content_map(content_path);
    FileEntry entry = file_entry_create(log, file, ENTRY_REPLACE, position);
    entry.digest = content.is_unreadable ? 0 : file_compute_digest(file, ENTRY_REPLACE, content.bytes);
    file_entry_inspect_content(log, &entry, content.bytes);
    return entry;
}

static bool save_replacement(FileLog *log, FileEntry *entry, Error **error) {
    entry->file->replacement_digest = entry->digest;
    store_begin(log->store);
    file_entry_save(log, entry->file, entry);
    return store_commit(log->store, false, error);
}

bool file_log_end_overwrite(FileLog *log, TaskPosition position, const char *path, Error **error) {
    FileEntry entry = create_replacement(log, file_log_get_file(log, path), position, path);
    return save_replacement(log, &entry, error);
}

bool file_log_has_replacement(FileLog *log, const char *path) {
    return !log->has_commands && file_log_get_file(log, path)->unconsumed_replacements;
}

// Whether the file holds only `replacement`, of `size` bytes, and the appends that followed it. Making them
// all again then loses nothing, and leaves no line that an edited script does not append.
static bool has_only_own_appends(const FileEntry *replacement, int64_t size) {
    const LoggedFile *file = replacement->file;
    if (replacement->is_overwritten || !file->unconsumed_appends)
        return false;
    for (guint i = 0; i < file->entries->len; i++) {
        const FileEntry *entry = file->entries->pdata[i];
        if (entry->kind == ENTRY_APPEND && entry->number > replacement->number && !entry->is_deleted)
            size += entry->range.end - entry->range.start;
    }
    return size == file_get_size(file->path);
}

// Whether `file` still shows a replacement whose content is in `atomic_file`. If the script derived that from
// the file, what another process has made of it since counts as well.
static bool is_replacement_in_effect(const LoggedFile *file, AtomicFile *atomic_file) {
    g_auto(FileContent) current = file_content_map(file->path),
                        written = file_content_map(atomic_file_get_path(atomic_file));
    if (!current.bytes.length)
        return !written.bytes.length && g_file_test(file->path, G_FILE_TEST_EXISTS);
    Slice start = {current.bytes.data, MIN(current.bytes.length, written.bytes.length)};
    return file->was_read || slice_equal(start, written.bytes);
}

static void skip_replacement(FileEntry *recorded) {
    LoggedFile *file = recorded->file;
    file_entry_consume(recorded);
    file->has_skipped_modification = true;
    file->was_read = file->was_last_read_stale = false;
    file->replaced_entry_count = MAX(file->replaced_entry_count, recorded->index);
}

bool file_log_replace(FileLog *log, TaskPosition position, const char *path, AtomicFile *atomic_file,
                      Error **error) {
    g_autoptr(AtomicFile) owned = atomic_file;
    LoggedFile *file = file_log_get_file(log, path);
    FileEntry entry = create_replacement(log, file, position, atomic_file_get_path(atomic_file));
    FileEntry *recorded =
        entry.digest && !log->has_commands ? file_entry_find_by_digest(log, entry.digest) : NULL;
    g_clear_pointer(&file->skipped_file, atomic_file_free);
    if (!recorded || !(recorded->is_overwritten || is_replacement_in_effect(file, atomic_file)) ||
        has_only_own_appends(recorded, file_get_size(atomic_file_get_path(atomic_file))))
        return file_log_begin_overwrite(log, position, path, error) &&
               atomic_file_commit(atomic_file, error) && save_replacement(log, &entry, error);
    skip_replacement(recorded);
    file->replacement_digest = entry.digest;
    if (recorded != file->entries->pdata[file->entries->len - 1])
        file->skipped_file = g_steal_pointer(&owned);
    return true;
}

// A rename has one entry for each of its two files.
typedef struct {
    LoggedFile *source, *target; // `target` is NULL for a removal
    TaskPosition position;
    FileEntry source_entry, target_entry;
} Move;

static Move create_move(FileLog *log, TaskPosition position, const char *from, const char *to) {
    Move move = {.position = position,
                 .source = file_log_get_file(log, from),
                 .target = to ? file_log_get_file(log, to) : NULL};
    move.source_entry = file_entry_create(log, move.source, ENTRY_MOVE, position);
    move.source_entry.digest =
        file_compute_digest(move.source, ENTRY_MOVE, slice_from_string(to ? move.target->path : ""));
    move.source_entry.is_consumed = true;
    if (to) {
        move.target_entry = file_entry_create(log, move.target, ENTRY_REPLACE, position);
        move.target_entry.digest = ~move.source_entry.digest;
    }
    return move;
}

// The entry of a move has its errno in `range.end`.
static bool try_skip_move(FileLog *log, const Move *move, int *system_error) {
    FileEntry *recorded = file_entry_find_by_digest(log, move->source_entry.digest);
    if (!recorded || ((log->has_commands || (recorded->flags & ENTRY_IS_PENDING)) &&
                      g_file_test(move->source->path, G_FILE_TEST_EXISTS)))
        return false;
    FileEntry *target_entry = move->target ? file_entry_find_by_digest(log, move->target_entry.digest) : NULL;
    AtomicFile *content = move->source->skipped_file;
    if (move->target && content && !(target_entry && target_entry->is_overwritten) &&
        !is_replacement_in_effect(move->target, content) && atomic_file_commit(content, NULL))
        return false;
    file_entry_consume(recorded);
    *system_error = (int)recorded->range.end;
    if (target_entry) {
        skip_replacement(target_entry);
        atomic_file_free(move->target->skipped_file);
        move->target->skipped_file = g_steal_pointer(&move->source->skipped_file);
    }
    return true;
}

static bool perform_move(FileLog *log, Move *move, int *system_error, Error **error) {
    if (move->target && !check_last_read(log, move->target, move->position, error))
        return false;
    const char *from = move->source->path;
    FileEntry *entry = &move->source_entry;
    bool has_source = g_file_test(from, G_FILE_TEST_EXISTS);
    entry->flags |= ENTRY_IS_PENDING;
    entry->range.end = has_source ? 0 : ENOENT;
    g_clear_pointer(&move->source->skipped_file, atomic_file_free);
    store_begin(log->store);
    prepare_replacement(log, move->source, move->position);
    if (move->target && has_source)
        prepare_replacement(log, move->target, move->position);
    file_entry_save(log, move->source, entry);
    if (!store_commit(log->store, false, error))
        return false;

    *system_error = (move->target ? rename(from, move->target->path) : remove(from)) == 0 ? 0 : errno;
    entry->flags &= ~ENTRY_IS_PENDING;
    store_begin(log->store);
    if (*system_error == entry->range.end)
        file_entry_save(log, move->source, entry);
    else
        file_entry_delete(log, entry);
    if (move->target && !*system_error)
        file_entry_save(log, move->target, &move->target_entry);
    return store_commit(log->store, false, error);
}

bool file_log_move(FileLog *log, TaskPosition position, const char *from, const char *to, int *system_error,
                   Error **error) {
    Move move = create_move(log, position, from, to);
    int64_t content_digest = move.source->replacement_digest;
    bool is_done = try_skip_move(log, &move, system_error) || perform_move(log, &move, system_error, error);
    if (is_done && move.target && !*system_error)
        move.target->replacement_digest = content_digest;
    return is_done;
}
