// Gives a resumed run the content that it read before it modified a file.
//
// That content is usually a prefix of the file as it is now, or the text of a replacement that the resume has
// just skipped. Copies cover the other cases.
#include <inttypes.h>

#include "db/query.h"
#include "store/files/file_entries.h"
#include "store/runs/run_attributes.h"
#include "store/runs/sealing.h"

enum {
    MAX_COPY_SIZE = 64 << 20,
    MAX_COPIED_BYTES = 256 << 20, // in one execution
    MAX_DERIVABLE_COPIED_BYTES = 32 << 20,
    // Before an append, a copy only guards against an edit of the file by hand.
    MAX_COPY_SIZE_BEFORE_APPEND = 4 << 20,
    // A read before an append is identified by its last bytes, so that a loop of both stays linear.
    TAIL_DIGEST_LENGTH = 4096,
};

static char *format_copy_name(const FileEntry *copy) {
    return g_strdup_printf(RESUME_ATTRIBUTE_PREFIX "copy %" PRId64, copy->number);
}

bool file_entry_save_content(FileLog *log, const LoggedFile *file, FileEntry *entry, Slice content) {
    if (content.length > MAX_COPY_SIZE || log->copied_bytes + content.length > MAX_COPIED_BYTES)
        return false;
    entry->range = (FileRange){0, (int64_t)content.length};
    file_entry_save(log, file, entry);
    g_autofree char *name = format_copy_name(entry);
    file_scan_for_secrets(log->context->secrets, file->path, content);
    run_attribute_write_sealed(log->store, log->run, name, log->context->secrets, content, NULL);
    log->copied_bytes += (int64_t)content.length;
    return true;
}

bool file_entry_read_content(FileLog *log, const FileEntry *entry, GString *out) {
    g_autofree char *name = format_copy_name(entry);
    return run_attribute_read_sealed(log->store, log->run, name, log->context->secrets, out) &&
           (int64_t)out->len == entry->range.end;
}

// A resume derives content from the replacement that it has just skipped only if its tasks run in the same
// order, so copies are preferred while they are few.
static bool needs_copy(const FileLog *log, const LoggedFile *file, const FileEntry *read) {
    bool is_derivable = read->digest_length == read->range.end && read->digest == file->replacement_digest;
    return read->range.end > 0 && (!is_derivable || log->copied_bytes < MAX_DERIVABLE_COPIED_BYTES);
}

void file_log_save_reads(FileLog *log, LoggedFile *file, bool is_append) {
    if (!file->unlogged_reads->len && (is_append || !file->has_uncopied_read))
        return;
    g_auto(FileContent) content = file_content_map(file->path);
    for (guint i = 0; i < file->unlogged_reads->len; i++) {
        FileEntry *read = &g_array_index(file->unlogged_reads, FileEntry, i);
        int64_t end = read->range.end = MIN(read->range.end, (int64_t)content.bytes.length);
        read->digest_length = is_append ? MIN(end, TAIL_DIGEST_LENGTH) : end;
        if (i > 0 && read[-1].range.end == end)
            read->digest = read[-1].digest;
        else if (!content.is_unreadable) // else the digest matches nothing, and a resume fails
            read->digest = file_compute_digest(
                file, ENTRY_REPLACE,
                (Slice){content.bytes.data + end - read->digest_length, (size_t)read->digest_length});
        file->has_uncopied_read |= needs_copy(log, file, read);
    }
    if (file->has_uncopied_read &&
        (!is_append || (!file->has_copy && content.bytes.length <= MAX_COPY_SIZE_BEFORE_APPEND)) &&
        file_entry_save_content(log, file, &(FileEntry){.kind = ENTRY_COPY}, content.bytes)) {
        file->has_copy = true;
        file->has_uncopied_read = false;
    }
    // After the copy, whose scan may have found secrets.
    for (guint i = 0; i < file->unlogged_reads->len; i++) {
        FileEntry *read = &g_array_index(file->unlogged_reads, FileEntry, i);
        file_entry_inspect_content(
            log, read,
            (Slice){content.bytes.data + read->range.end - read->digest_length, (size_t)read->digest_length});
        file_entry_save(log, file, read);
    }
    g_array_set_size(file->unlogged_reads, 0);
}

// Whether the log can stand in for the file until its next recorded replacement or move.
static bool is_content_dispensable(const FileLog *log, const LoggedFile *file) {
    const FileEntry *previous = NULL;
    for (guint i = 0; file->unconsumed_replacements && !log->has_commands && i < file->entries->len; i++) {
        const FileEntry *entry = file->entries->pdata[i];
        if (!entry->is_consumed && (entry->kind == ENTRY_REPLACE || entry->kind == ENTRY_MOVE))
            return true;
        bool lacks_copy =
            entry->kind == ENTRY_READ && entry->range.end > 0 && !(previous && previous->kind == ENTRY_COPY);
        if (!entry->is_consumed && lacks_copy)
            return false;
        previous = entry->kind == ENTRY_READ ? previous : entry;
    }
    return false;
}

bool file_log_begin_download(FileLog *log, const char *path) {
    LoggedFile *file = file_log_get_file(log, path);
    if (file->unlogged_reads->len || file->has_uncopied_read) {
        store_begin(log->store);
        file_log_save_reads(log, file, false);
        store_commit(log->store, false, NULL); // a store that fails admits no download either
    }
    return is_content_dispensable(log, file);
}

static char *restore_from_content(FileLog *log, const FileEntry *read, Slice content) {
    if (!file_entry_matches(read, content))
        return NULL;
    return file_create_in_memory((Slice){content.data, (size_t)read->range.end}, &log->content_descriptor);
}

static char *restore_from_file(FileLog *log, const FileEntry *read, const char *path) {
    g_auto(FileContent) content = file_content_map(path);
    return restore_from_content(log, read, content.bytes);
}

// The copy that a read needs directly precedes its entry, or was saved at a later modification.
static char *restore_from_copy(FileLog *log, const FileEntry *read) {
    const GPtrArray *entries = read->file->entries;
    guint first = read->index;
    while (first > 0 && ((const FileEntry *)entries->pdata[first])->kind == ENTRY_READ)
        first--;
    char *path = NULL;
    for (guint i = first; read->file->has_copy && !path && i < entries->len; i++) {
        const FileEntry *copy = entries->pdata[i];
        if (copy->kind != ENTRY_COPY || copy->range.end < read->range.end)
            continue;
        g_autoptr(GString) content = g_string_new(NULL);
        if (file_entry_read_content(log, copy, content))
            path = restore_from_content(log, read, slice_from_buffer(content));
    }
    return path;
}

static char *restore_recorded_read(FileLog *log, const FileEntry *read) {
    LoggedFile *file = read->file;
    if (read->flags & ENTRY_LACKS_FILE)
        return file_get_absent_path(file->path);
    const char *skipped = file->skipped_file ? atomic_file_get_path(file->skipped_file) : NULL;
    char *path = skipped ? restore_from_file(log, read, skipped) : NULL;
    path = path ? path : restore_from_copy(log, read);
    if (!path && (path = restore_from_file(log, read, file->path)))
        file->has_uncopied_read = true;
    return path;
}

char *file_log_read(FileLog *log, TaskPosition position, const char *path, Error **error) {
    LoggedFile *file = file_log_get_file(log, path);
    FileEntry read = file_entry_create(log, file, ENTRY_READ, position);
    FileEntry *recorded = file_entry_find_by_position(log, read.position);
    file->was_last_read_live = !recorded;
    file->was_last_read_stale = recorded && recorded->index < file->replaced_entry_count;
    file->was_read = true;
    if (recorded) {
        file_entry_consume(recorded);
        char *read_path = restore_recorded_read(log, recorded);
        if (read_path)
            return read_path;
        if (!log->allows_divergence) {
            fail(error, ERROR_RESUME_DIVERGED,
                 "the run read %s and then modified it, and what it read cannot be restored: the file has "
                 "been changed since, or was too large to copy; restore the file, or resume with "
                 "--allow-divergence to read it as it is",
                 path);
            return NULL;
        }
        read.number = recorded->number;
    }
    file_log_revert_after_failure(log, file);
    read.range.end = file_get_size(path);
    read.flags = read.range.end || g_file_test(path, G_FILE_TEST_EXISTS) ? 0 : ENTRY_LACKS_FILE;
    g_array_append_val(file->unlogged_reads, read);
    return g_strdup(path);
}

char *file_log_peek(FileLog *log, const char *path) {
    LoggedFile *file = file_log_get_file(log, path);
    bool is_ahead = file->skipped_file && file->unconsumed_replacements;
    return g_strdup(is_ahead ? atomic_file_get_path(file->skipped_file) : path);
}
