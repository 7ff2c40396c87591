// Loads, indexes and saves the entries of a FileLog. Each is one run attribute.
#include "store/files/file_entries.h"

#include <assert.h>
#include <inttypes.h>
#include <unistd.h>

#include "db/query.h"
#include "store/runs/run_attributes.h"
#include "store/runs/sealing.h"

#define ATTRIBUTE_PREFIX RESUME_ATTRIBUTE_PREFIX "file "

// In place of an entry's number: the attribute that stores `has_commands`.
#define COMMANDS_SUFFIX "commands"

static void logged_file_free(void *data) {
    LoggedFile *file = data;
    g_free(file->path);
    g_ptr_array_unref(file->entries);
    g_hash_table_unref(file->counters);
    g_array_unref(file->unlogged_reads);
    atomic_file_free(file->skipped_file);
    g_free(file);
}

static LoggedFile *get_file_by_id(FileLog *log, int64_t id, const char *path) {
    LoggedFile *file = g_hash_table_lookup(log->files, &id);
    if (file)
        return file;
    file = g_new(LoggedFile, 1);
    *file = (LoggedFile){
        .id = id,
        .path = g_strdup(path),
        .entries = g_ptr_array_new_with_free_func(g_free),
        .counters = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .unlogged_reads = g_array_new(false, false, sizeof(FileEntry)),
    };
    g_hash_table_insert(log->files, &file->id, file);
    return file;
}

// A job's project may have another directory on each machine, so a path below it is made relative.
LoggedFile *file_log_get_file(FileLog *log, const char *path) {
    g_autofree char *directory = g_get_current_dir();
    g_autofree char *absolute = g_canonicalize_filename(path, directory);
    const char *relative = file_get_relative_path(directory, absolute),
               *name = relative ? relative : absolute;
    LoggedFile *file = get_file_by_id(log, (int64_t)hash_bytes(slice_from_string(name)).low, name);
    g_free(file->path); // a stored one may be masked
    file->path = g_strdup(name);
    return file;
}

int64_t file_compute_digest(const LoggedFile *file, FileEntryKind kind, Slice content) {
    int64_t salt[] = {file->id, kind};
    return (int64_t)hash_concatenation((Slice){(const char *)salt, sizeof salt}, content).low;
}

bool file_log_is_stopping(const FileLog *log, TaskPosition position) {
    return position.is_cancelled || journal_is_stopping(log->journal);
}

// An append counts from the task's last response, so that one for a retried or an added call shifts no other.
FileEntry file_entry_create(FileLog *log, LoggedFile *file, FileEntryKind kind, TaskPosition position) {
    TaskCounters *counters = g_hash_table_lookup(file->counters, &position.task);
    if (!counters) {
        counters = g_memdup2(&(TaskCounters){.task = position.task}, sizeof *counters);
        g_hash_table_insert(file->counters, &counters->task, counters);
    }
    if (counters->last_response != position.last_response)
        counters->append_count = 0;
    counters->last_response = position.last_response;
    int64_t coordinates[3] = {0};
    if (kind == ENTRY_READ) {
        coordinates[0] = (int64_t)position.task;
        coordinates[2] = ++counters->read_count;
    } else if (kind == ENTRY_APPEND) {
        coordinates[0] = position.last_response ? 0 : (int64_t)position.task;
        coordinates[1] = position.last_response;
        coordinates[2] = ++counters->append_count;
    }
    return (FileEntry){
        .kind = kind,
        .flags = file_log_is_stopping(log, position)           ? ENTRY_FOLLOWS_STOP | ENTRY_FOLLOWS_FAILURE
                 : journal_has_transient_failure(log->journal) ? ENTRY_FOLLOWS_FAILURE
                                                               : 0,
        .task = position.task,
        .position = file_compute_digest(file, kind, (Slice){(const char *)coordinates, sizeof coordinates}),
        .file = file,
    };
}

FileEntry *file_entry_find_by_position(const FileLog *log, int64_t position) {
    FileEntry *entry = g_hash_table_lookup(log->by_position, &position);
    return entry && !entry->is_consumed ? entry : NULL;
}

FileEntry *file_entry_find_by_digest(FileLog *log, int64_t digest) {
    FileEntry *entry = g_hash_table_lookup(log->by_digest, &digest);
    while (entry && entry->is_consumed && entry->next_with_digest)
        entry = entry->next_with_digest;
    if (entry)
        g_hash_table_insert(log->by_digest, &entry->digest, entry);
    return entry && !entry->is_consumed ? entry : NULL;
}

static void count_unconsumed(const FileEntry *entry, int change) {
    LoggedFile *file = entry->file;
    if (entry->kind == ENTRY_READ)
        file->unconsumed_reads += change;
    if (entry->kind == ENTRY_APPEND)
        file->unconsumed_appends += change;
    if (entry->kind == ENTRY_APPEND && !(entry->flags & ENTRY_FOLLOWS_FAILURE))
        file->unconsumed_before_failure += change;
    if (entry->kind == ENTRY_REPLACE || entry->kind == ENTRY_MOVE)
        file->unconsumed_replacements += change;
}

void file_entry_consume(FileEntry *entry) {
    assert(!entry->is_consumed);
    entry->is_consumed = true;
    count_unconsumed(entry, -1);
}

static char *format_attribute_name(const FileEntry *entry) {
    return g_strdup_printf(ATTRIBUTE_PREFIX "%010" PRId64, entry->number);
}

void file_entry_inspect_content(const FileLog *log, FileEntry *entry, Slice content) {
    entry->has_secret = secrets_needs_sealing(log->context->secrets, content);
}

// The attribute holds these integers, the digest, which is sealed if `has_secret`, and the path.
enum { KIND, FLAGS, TASK, POSITION, START, END, DIGEST_LENGTH, FILE_ID, FIELD_COUNT };

void file_entry_save(FileLog *log, const LoggedFile *file, FileEntry *entry) {
    if (!entry->number)
        entry->number = ++log->last_number;
    int64_t fields[FIELD_COUNT] = {
        entry->kind,        entry->flags,     (int64_t)entry->task, entry->position,
        entry->range.start, entry->range.end, entry->digest_length, file->id};
    g_autoptr(GString) text = g_string_new(NULL), digest = g_string_new(NULL),
                       path = g_string_new(file->path);
    for (int i = 0; i < FIELD_COUNT; i++)
        g_string_append_printf(text, "%" PRId64 " ", fields[i]);
    g_string_printf(digest, "%" PRId64, entry->digest);
    if (entry->has_secret)
        secrets_seal_whole(log->context->secrets, store_get_seal_key(log->store), digest);
    log_mask(log->context->log, path);
    g_string_append_printf(text, "%s %s", digest->str, path->str);
    g_autofree char *name = format_attribute_name(entry);
    run_attribute_write(log->store, log->run, name, slice_from_buffer(text), NULL);
}

void file_entry_delete(FileLog *log, FileEntry *entry) {
    g_autofree char *name = format_attribute_name(entry);
    run_attribute_write(log->store, log->run, name, (Slice){0}, NULL);
    entry->is_deleted = true;
    if (!entry->is_consumed)
        file_entry_consume(entry);
}

bool file_entry_matches(const FileEntry *entry, Slice content) {
    return entry->range.end <= (int64_t)content.length && entry->digest_length <= entry->range.end &&
           file_compute_digest(entry->file, entry->kind == ENTRY_APPEND ? ENTRY_APPEND : ENTRY_REPLACE,
                               (Slice){content.data + entry->range.end - entry->digest_length,
                                       (size_t)entry->digest_length}) == entry->digest;
}

bool file_log_begin_command(FileLog *log, Error **error) {
    bool is_stored = log->has_commands;
    log->has_commands = true;
    return is_stored || run_attribute_write(log->store, log->run, ATTRIBUTE_PREFIX COMMANDS_SUFFIX,
                                            slice_from_string(""), error);
}

static void load_entry(void *data, const char *number, GString *text) {
    FileLog *log = data;
    if (g_str_equal(number, COMMANDS_SUFFIX)) {
        log->has_commands = true;
        return;
    }
    int64_t fields[FIELD_COUNT];
    char *rest = text->str;
    for (int i = 0; i < FIELD_COUNT; i++)
        fields[i] = g_ascii_strtoll(rest, &rest, 10);
    rest += *rest == ' ';
    size_t digest_text_length = strcspn(rest, " ");
    g_autoptr(GString) digest = g_string_new_len(rest, (gssize)digest_text_length);
    secrets_open(NULL, store_get_seal_key(log->store), OPEN_QUIETLY,
                 digest); // on another machine it becomes 0
    rest += digest_text_length;
    FileEntry *entry = g_new(FileEntry, 1);
    *entry = (FileEntry){
        .number = log->last_number = g_ascii_strtoll(number, NULL, 10),
        .kind = (FileEntryKind)fields[KIND],
        .flags = (unsigned)fields[FLAGS],
        .task = (TaskId)fields[TASK],
        .position = fields[POSITION],
        .range = {fields[START], fields[END]},
        .digest = g_ascii_strtoll(digest->str, NULL, 10),
        .digest_length = fields[DIGEST_LENGTH],
        .file = get_file_by_id(log, fields[FILE_ID], rest + (*rest == ' ')),
    };
    entry->index = entry->file->entries->len;
    g_ptr_array_add(entry->file->entries, entry);
    count_unconsumed(entry, 1);
}

static void index_entries(FileLog *log, LoggedFile *file) {
    bool is_overwritten = false;
    for (guint i = file->entries->len; i-- > 0;) {
        FileEntry *entry = file->entries->pdata[i];
        if (entry->is_deleted)
            continue;
        entry->is_overwritten = is_overwritten;
        bool is_replacement = entry->kind == ENTRY_REPLACE || entry->kind == ENTRY_MOVE;
        is_overwritten |= is_replacement;
        file->has_copy |= entry->kind == ENTRY_COPY;
        if (entry->kind == ENTRY_READ || entry->kind == ENTRY_APPEND)
            g_hash_table_insert(log->by_position, &entry->position, entry);
        if (entry->kind == ENTRY_APPEND || is_replacement) {
            entry->next_with_digest = g_hash_table_lookup(log->by_digest, &entry->digest);
            g_hash_table_insert(log->by_digest, &entry->digest, entry);
        }
    }
}

FileLog *file_log_open(Store *store, const Context *context, int64_t run, Journal *journal,
                       bool allows_divergence, Error **error) {
    FileLog *log = g_new(FileLog, 1);
    *log = (FileLog){
        .store = store,
        .context = context,
        .run = run,
        .journal = journal,
        .allows_divergence = allows_divergence,
        .files = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, logged_file_free),
        .by_position = g_hash_table_new(g_int64_hash, g_int64_equal),
        .by_digest = g_hash_table_new(g_int64_hash, g_int64_equal),
        .substituted_digests = g_hash_table_new(g_int64_hash, g_int64_equal),
        .content_descriptor = -1,
    };
    if (journal_get_mode(journal) == JOURNAL_NEW)
        return log;
    store_begin_reading(store);
    run_attributes_visit(store, run, ATTRIBUTE_PREFIX, load_entry, log);
    if (!store_commit(store, false, error)) {
        file_log_free(log);
        return NULL;
    }
    GHashTableIter files;
    g_hash_table_iter_init(&files, log->files);
    for (void *file; g_hash_table_iter_next(&files, NULL, &file);) {
        file_log_restore_checkpoint(log, file);
        index_entries(log, file);
        file_log_revert_appends(log, file, ENTRY_FOLLOWS_STOP);
    }
    return log;
}

bool file_log_finish(FileLog *log, Error **error) {
    GHashTableIter files;
    g_hash_table_iter_init(&files, log->files);
    for (void *file; g_hash_table_iter_next(&files, NULL, &file);) {
        file_log_revert_after_failure(log, file);
        if (!file_log_check_replacements(log, file, error))
            return false;
    }
    return true;
}

void file_log_free(FileLog *log) {
    g_hash_table_unref(log->by_position);
    g_hash_table_unref(log->by_digest);
    g_hash_table_unref(log->substituted_digests);
    g_hash_table_unref(log->files);
    if (log->content_descriptor >= 0)
        close(log->content_descriptor);
    g_free(log);
}
