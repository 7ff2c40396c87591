// Makes each append of a run once, however often the run is resumed.
#include "db/query.h"
#include "store/files/file_entries.h"

// The index in `file->entries` of the first append to revert, or the number of entries if there is none.
static guint find_revertible_appends(const LoggedFile *file, unsigned flags, int64_t *size) {
    g_auto(FileContent) content = file_content_map(file->path);
    int64_t end = *size = (int64_t)content.bytes.length;
    guint first = file->entries->len;
    for (guint i = first; i-- > 0;) {
        const FileEntry *entry = file->entries->pdata[i];
        if (entry->is_deleted || entry->kind == ENTRY_READ || entry->kind == ENTRY_COPY)
            continue;
        if (entry->kind != ENTRY_APPEND || entry->is_consumed || !(entry->flags & flags))
            break;
        bool was_prevented = (entry->flags & ENTRY_IS_PENDING) && entry->range.start == end;
        if (!was_prevented && (entry->range.end != end || !file_entry_matches(entry, content.bytes)))
            break;
        end = entry->range.start;
        first = i;
    }
    return first;
}

// Deletes the unconsumed appends and reads that lie beyond the first `size` bytes of the file.
static void delete_entries_beyond(FileLog *log, LoggedFile *file, int64_t size) {
    store_begin(log->store);
    for (guint i = 0; i < file->entries->len; i++) {
        FileEntry *entry = file->entries->pdata[i];
        if (!entry->is_consumed && !entry->is_overwritten && entry->range.end > size &&
            (entry->kind == ENTRY_APPEND || entry->kind == ENTRY_READ))
            file_entry_delete(log, entry);
    }
    store_commit(log->store, false, NULL);
}

void file_log_revert_appends(FileLog *log, LoggedFile *file, unsigned flags) {
    int64_t size = 0;
    guint first = file->unconsumed_appends ? find_revertible_appends(file, flags, &size) : file->entries->len;
    if (first == file->entries->len)
        return;
    const FileEntry *entry = file->entries->pdata[first];
    if (file_truncate(file->path, (FileRange){entry->range.start, size}, entry->flags & ENTRY_LACKS_FILE))
        delete_entries_beyond(log, file, entry->range.start);
}

void file_log_revert_after_failure(FileLog *log, LoggedFile *file) {
    if (!file->unconsumed_before_failure)
        file_log_revert_appends(log, file, ENTRY_FOLLOWS_FAILURE);
}

// False if a kill prevented the append or cut it short, or the file has been emptied or deleted since.
static bool is_in_file(const FileEntry *entry, Slice lines) {
    bool is_pending = entry->flags & ENTRY_IS_PENDING;
    if (entry->is_overwritten || (!is_pending && file_get_size(entry->file->path) >= entry->range.end))
        return true;
    g_auto(FileContent) content = file_content_map(entry->file->path);
    return file_entry_matches(entry, content.bytes) ||
           file_content_contains(content, is_pending ? entry->range.start : 0, lines);
}

static bool fail_with_divergence(const char *path, Error **error) {
    return fail(
        error, ERROR_RESUME_DIVERGED,
        "the run has already written %s past this point, but the resume appends other text here, so nothing "
        "was "
        "added; undo the change to the script or its inputs, or resume with --allow-divergence to add it "
        "too",
        path);
}

// Sets `*recorded` to the entry of the same append in an earlier execution, or NULL. Equal text identifies an
// append that has moved, and equal position one whose text has changed.
static bool find_recorded_append(FileLog *log, const FileEntry *append, FileEntry **recorded, Error **error) {
    LoggedFile *file = append->file;
    FileEntry *at_position = file_entry_find_by_position(log, append->position);
    *recorded = at_position && at_position->digest == append->digest
                    ? at_position
                    : file_entry_find_by_digest(log, append->digest);
    if (*recorded)
        return true;
    // The text may differ because a failed call has succeeded since.
    file_log_revert_after_failure(log, file);
    if (log->allows_divergence)
        return true;
    if (at_position && at_position->is_consumed)
        at_position = NULL;
    bool precedes_replacement = !at_position && file->unconsumed_replacements;
    if (precedes_replacement || g_hash_table_contains(log->substituted_digests, &append->digest) ||
        (at_position && (at_position->flags & ENTRY_FOLLOWS_FAILURE) && !at_position->is_overwritten))
        return fail_with_divergence(file->path, error);
    *recorded = at_position;
    return true;
}

static void skip_append(FileLog *log, FileEntry *recorded, const FileEntry *append) {
    LoggedFile *file = recorded->file;
    file_entry_consume(recorded);
    file->has_skipped_modification = true;
    if (recorded->digest == append->digest || !recorded->digest)
        return;
    g_hash_table_add(log->substituted_digests, &recorded->digest);
    if (!file->has_warned)
        log_line(log->context->log,
                 "warning: %s keeps the text that the run appended before; the resume's differs", file->path);
    file->has_warned = true;
}

// `begun_at` is the offset at which a killed execution began this append, or FILE_NO_PARTIAL_APPEND.
static bool perform_append(FileLog *log, FileEntry *entry, FileAppend append, int64_t begun_at,
                           Error **error) {
    LoggedFile *file = entry->file;
    int64_t start = begun_at == FILE_NO_PARTIAL_APPEND ? file_get_size(file->path) : begun_at;
    entry->range =
        (FileRange){start, start + (int64_t)(append.content.length + (start ? 0 : append.header.length))};
    entry->flags |=
        ENTRY_IS_PENDING | (start || g_file_test(file->path, G_FILE_TEST_EXISTS) ? 0 : ENTRY_LACKS_FILE);
    store_begin(log->store);
    file_log_save_reads(log, file, true);
    if (!(entry->flags & ENTRY_FOLLOWS_STOP))
        journal_pin_failures(log->journal);
    file_entry_save(log, file, entry);
    if (!store_commit(log->store, false, error) ||
        !file_append(log->context, file->path, append, begun_at, &entry->range, error))
        return false;
    entry->flags &= ~ENTRY_IS_PENDING;
    store_begin(log->store);
    file_entry_save(log, file, entry);
    return store_commit(log->store, false, error);
}

// An append of no lines only creates the file, with its header.
static bool create_file(FileLog *log, LoggedFile *file, FileAppend append, FileRange *range, Error **error) {
    store_begin(log->store);
    file_log_save_reads(log, file, true);
    return store_commit(log->store, false, error) &&
           (file->unconsumed_replacements ||
            file_append(log->context, file->path, append, FILE_NO_PARTIAL_APPEND, range, error));
}

bool file_log_append(FileLog *log, TaskPosition position, const char *path, FileAppend append,
                     FileRange *range, Error **error) {
    LoggedFile *file = file_log_get_file(log, path);
    if (!append.content.length)
        return create_file(log, file, append, range, error);
    FileEntry entry = file_entry_create(log, file, ENTRY_APPEND, position), *recorded;
    entry.digest = file_compute_digest(file, ENTRY_APPEND, append.content);
    entry.digest_length = (int64_t)append.content.length;
    if (!find_recorded_append(log, &entry, &recorded, error))
        return false;
    if (recorded && is_in_file(recorded, append.content)) {
        skip_append(log, recorded, &entry);
        *range = recorded->range;
        return true;
    }
    int64_t begun_at = FILE_NO_PARTIAL_APPEND;
    if (recorded && (recorded->flags & ENTRY_IS_PENDING)) {
        begun_at = MIN(recorded->range.start, file_get_size(path));
        entry.number = recorded->number;
        file_entry_consume(recorded);
    } else if (recorded) {
        delete_entries_beyond(log, file, file_get_size(path));
    }
    file_entry_inspect_content(log, &entry, append.content);
    bool is_done = perform_append(log, &entry, append, begun_at, error);
    *range = entry.range;
    return is_done;
}
