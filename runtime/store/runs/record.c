#include <unistd.h>

#include "base/text.h"
#include "secrets/detect.h"
#include "store/runs/record_internal.h"
#include "store/runs/sealing.h"
#include "store/runs/state.h"

// Before a name that holds a secret, and so is sealed.
#define SEALED_NAME_PREFIX INPUT_PREFIX "sealed "

static void free_text(void *text) {
    g_string_free(text, true);
}

static GHashTable *create_name_set(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void load_sealed_input(void *data, const char *suffix, GString *value) {
    Record *record = data;
    GString *name = g_string_new(suffix);
    secrets_open(NULL, store_get_seal_key(record->store), OPEN_QUIETLY, name);
    g_hash_table_insert(record->inputs, g_string_free(name, false), text_copy(slice_from_buffer(value)));
}

static void warn_if_variable_is_absent(void *data, const char *name, GString *value) {
    const Record *record = data;
    secrets_open(NULL, store_get_seal_key(record->store), OPEN_QUIETLY, value);
    if (g_str_equal(value->str, ABSENT_VARIABLE))
        log_line(
            record->context->log,
            g_getenv(name)
                ? "warning: the record lacks the environment variable %s, so the replay reads it as it is now"
                : "warning: the record lacks the environment variable %s, so the replay reads " REDACTED
                  "; set it, or export the run with --include-env",
            name);
}

static bool load_replay_inputs(Record *record, Error **error) {
    store_begin_reading(record->store);
    run_attributes_visit(record->store, record->id, SEALED_NAME_PREFIX, load_sealed_input, record);
    run_attributes_visit(record->store, record->id, VARIABLE_PREFIX, warn_if_variable_is_absent, record);
    return store_commit(record->store, false, error);
}

Record *record_new(Store *store, const Context *context, const Run *run, JournalMode mode) {
    Record *record = g_new(Record, 1);
    *record = (Record){
        .store = store,
        .context = context,
        .run = run,
        .id = run ? run->id : 0,
        .mode = mode,
        .inputs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_text),
        .known_files = create_name_set(),
        .written = create_name_set(),
        .first_appends = create_name_set(),
        .append_counts = g_hash_table_new_full(hash_get_table_hash, hash_equal, g_free, NULL),
        .replay_fd = -1,
    };
    g_autoptr(GString) candidates = g_string_new(NULL);
    if (context)
        record_replay_input(record, INPUT_SECRET_CANDIDATES, "",
                            candidates); // opening them adds them to the secrets
    return record;
}

void record_free(Record *record) {
    g_hash_table_unref(record->inputs);
    g_clear_pointer(&record->input_log, input_log_free);
    g_clear_pointer(&record->file_log, file_log_free);
    g_hash_table_unref(record->known_files);
    g_hash_table_unref(record->written);
    g_hash_table_unref(record->first_appends);
    g_hash_table_unref(record->append_counts);
    if (record->replay_fd >= 0)
        close(record->replay_fd);
    g_free(record);
}

bool record_is_replay(const Record *record) {
    return record->mode == JOURNAL_REPLAY;
}

static bool is_persisted(const Record *record) {
    return record->id && !record_is_replay(record);
}

bool record_open_logs(Record *record, Journal *journal, bool allows_divergence, Error **error) {
    record->journal = journal;
    if (!(record->input_log = input_log_open(record->store, record->id, journal, error)))
        return false;
    if (record_is_replay(record))
        return load_replay_inputs(record, error);
    if (g_str_equal(record->run->script, REPL_SCRIPT_NAME))
        return true;
    record->file_log =
        file_log_open(record->store, record->context, record->id, journal, allows_divergence, error);
    return record->file_log;
}

Journal *record_get_journal(const Record *record) {
    return record->journal;
}

static char *format_input_name(InputKind kind, const char *name) {
    static const char *const KINDS[] = {"script", "module", "config",  "variable", "zone",
                                        "quota",  "file",   "no-file", "suspects"};
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    return g_strconcat(INPUT_PREFIX, KINDS[kind], " ", valid, NULL);
}

const char *record_get_file_path(const char *note) {
    note += g_str_has_prefix(note, SEALED_NAME_PREFIX) ? strlen(SEALED_NAME_PREFIX) : 0;
    g_autofree char *prefix = format_input_name(INPUT_FILE, "");
    return g_str_has_prefix(note, prefix) ? note + strlen(prefix) : NULL;
}

void record_save_input(Record *record, InputKind kind, const char *name, Slice value) {
    g_autofree char *key = is_persisted(record) ? format_input_name(kind, name) : NULL;
    if (key && !g_hash_table_contains(record->inputs, key))
        g_hash_table_insert(record->inputs, g_steal_pointer(&key), text_copy(value));
}

static bool read_input(Record *record, const char *key, GString *out) {
    const GString *loaded = g_hash_table_lookup(record->inputs, key);
    if (loaded)
        slice_append(out, slice_from_buffer(loaded));
    return loaded || run_attribute_read(record->store, record->id, key, out);
}

// In an export, and in store format 2, a name has its secrets masked.
bool record_replay_input(Record *record, InputKind kind, const char *name, GString *out) {
    if (!record_is_replay(record))
        return false;
    Secrets *secrets = record->context ? record->context->secrets : NULL;
    g_autofree char *key = format_input_name(kind, name), *masked_name = g_strdup(name);
    if (record->context)
        log_mask_string(record->context->log, &masked_name);
    g_autofree char *masked_key = format_input_name(kind, masked_name);
    g_autoptr(GString) stored = g_string_new(NULL);
    if (!read_input(record, key, stored) && !read_input(record, masked_key, stored))
        return false;
    secrets_open(secrets, store_get_seal_key(record->store), secrets ? OPEN_RUN_DATA : OPEN_QUIETLY, stored);
    slice_append(out, slice_from_buffer(stored));
    return true;
}

const char *record_read_variable(Record *record, const char *name, GString *buffer) {
    const char *value = g_getenv(name);
    if (!record_replay_input(record, INPUT_VARIABLE, name, buffer) ||
        (value && g_str_equal(buffer->str, ABSENT_VARIABLE)))
        g_string_printf(buffer, "%s%s", value ? "=" : "", value ? value : "");
    record_save_input(record, INPUT_VARIABLE, name, slice_from_buffer(buffer));
    if (buffer->len)
        secrets_scan_variable(record->context->secrets, name, buffer->str + 1);
    return buffer->len ? buffer->str + 1 : NULL;
}

// A replay and an export have to mask them as the run did, but have no configuration to find them in.
static void save_candidates(const Record *record) {
    g_autoptr(GString) list = g_string_new(NULL);
    g_autofree char *name = format_input_name(INPUT_SECRET_CANDIDATES, "");
    secrets_list_candidates(record->context->secrets, store_get_seal_key(record->store), list);
    if (list->len)
        run_attribute_write(record->store, record->id, name, slice_from_buffer(list), NULL);
}

static void save_input(const Record *record, const char *key, const GString *value) {
    Secrets *secrets = record->context->secrets;
    SealKey *seal_key = store_get_seal_key(record->store);
    g_autoptr(GString) name = g_string_new(key), text = text_copy(slice_from_buffer(value));
    if (!g_str_has_prefix(key, VARIABLE_PREFIX)) {
        secrets_seal(secrets, seal_key, SEAL_LOCAL, text);
        const char *path = strchr(key + strlen(INPUT_PREFIX), ' ');
        if (secrets_needs_sealing(secrets, slice_from_string(path))) {
            secrets_seal(secrets, seal_key, SEAL_LOCAL, g_string_assign(name, path));
            g_string_prepend(g_string_prepend_len(name, key, path - key), SEALED_NAME_PREFIX);
        }
    } else if (text->len > 1) {
        secrets_seal_whole(secrets, seal_key, g_string_erase(text, 0, 1));
        g_string_prepend_c(text, '=');
    }
    run_attribute_write(record->store, record->id, name->str, slice_from_buffer(text), NULL);
}

bool record_save(Record *record, Error **error) {
    if (!is_persisted(record))
        return true;
    store_begin(record->store);
    record_flush(record);
    if (record->mode == JOURNAL_RESUME)
        run_attributes_delete(record->store, record->id, INPUT_PREFIX);
    if (record->file_log)
        file_log_end_execution(record->file_log);
    if (record->run->state == RUN_IS_DONE)
        run_attributes_delete(record->store, record->id, RESUME_ATTRIBUTE_PREFIX);
    save_candidates(record);
    GHashTableIter inputs;
    g_hash_table_iter_init(&inputs, record->inputs);
    for (void *key, *value; g_hash_table_iter_next(&inputs, &key, &value);)
        save_input(record, key, value);
    return store_commit(record->store, false, error);
}

const char *record_take_reading(Record *record, TaskId task, const char *source) {
    return record->input_log ? input_log_take(record->input_log, task, source) : NULL;
}

void record_add_reading(Record *record, TaskId task, const char *source, const char *value) {
    if (record->input_log)
        input_log_add(record->input_log, task, source, value);
}

void record_flush(Record *record) {
    if (record->input_log)
        input_log_flush(record->input_log);
}

void record_set_project_name(Record *record, const char *name) {
    record->project = name;
}

static char *get_project_name(const Record *record) {
    return record->project ? g_strdup(record->project)
           : record->run   ? g_strdup(record->run->project_directory)
                           : g_get_current_dir();
}

bool record_change_state(Record *record, Slice changes, Error **error) {
    g_autofree char *project = get_project_name(record);
    bool is_repl = g_str_equal(record->run->script, REPL_SCRIPT_NAME);
    Time started_at = is_repl ? clock_now(record->context->clock) : record->run->started_at;
    StateWriter writer = {project, started_at, record->context};
    return state_change(record->store, writer, changes, error);
}

bool record_read_state(Record *record, GString *out, Error **error) {
    Secrets *secrets = record->context->secrets;
    g_autoptr(GString) snapshot = g_string_new(NULL);
    if (record->mode != JOURNAL_NEW && run_attribute_read(record->store, record->id, "state", snapshot)) {
        bool is_open = state_open_text(record->store, record->context, snapshot,
                                       record_is_replay(record) ? NULL : error);
        slice_append(out, slice_from_buffer(snapshot));
        return is_open || record_is_replay(record);
    }
    g_autofree char *project = get_project_name(record);
    return state_read(record->store, project, record->context, out, error) &&
           (!is_persisted(record) || run_attribute_write_sealed(record->store, record->id, "state", secrets,
                                                                slice_from_buffer(out), error));
}
