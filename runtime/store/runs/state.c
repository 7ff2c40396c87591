#include "store/runs/state.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "db/query.h"
#include "format/json/merge.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "store/runs/sealing.h"

// Rows of `state_changes` are kept at least this long, because a run without a journal has no row in `runs`
// and may still be running.
#define MIN_CHANGE_RETENTION (7 * DAY)

typedef struct {
    Store *store;
    StateWriter writer;
    GHashTable *later_paths;   // digests of the paths that later runs changed; NULL until a conflict
    GHashTable *changed_paths; // digests of the paths that this run changes
    GHashTable *sealed_keys;   // maps the plaintext of each key that holds a secret to its stored form
    int64_t conflict_count;
    GString *first_conflict;
} Merge;

// Returns the decrypted text of `column`. A decryption failure fails the transaction.
static GString *open_column(const Context *context, const Rows *rows, int column) {
    GString *text = text_copy(rows_get_bytes(rows, column));
    Error *error = NULL;
    if (!state_open_text(rows->store, context, text, &error))
        store_fail(rows->store, error);
    return text;
}

static void append_members(Store *store, const char *project, const Context *context, GString *out) {
    g_auto(Rows) rows =
        store_query(store, "SELECT key, value FROM state WHERE folder = ?1 ORDER BY key", TEXT(project));
    while (rows_next(&rows)) {
        g_autoptr(GString) key = open_column(context, &rows, 0), value = open_column(context, &rows, 1);
        json_write_member(out, slice_from_buffer(key), slice_from_buffer(value));
    }
}

bool state_read(Store *store, const char *project, const Context *context, GString *out, Error **error) {
    store_begin_reading(store);
    append_members(store, project, context, g_string_append_c(out, '{'));
    g_string_append_c(out, '}');
    return store_commit(store, false, error);
}

// A change is stored as the digest of its path, and the complement of the digest of each path above it.
static int64_t compute_path_digest(Slice path) {
    return (int64_t)hash_bytes(path).low;
}

// Extends `prefix`, which is initially empty, by one key of `path`. A path is a concatenation of JSON
// strings. Returns false at the end of `path`.
static bool next_prefix(const char *path, Slice *prefix) {
    const char *end = path + prefix->length;
    if (!*end)
        return false;
    for (end++; *end != '"'; end++)
        end += *end == '\\';
    *prefix = slice_from_range(path, end + 1);
    return true;
}

static void load_later_paths(Merge *merge) {
    merge->later_paths = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_auto(Rows) rows =
        store_query(merge->store, "SELECT paths FROM state_changes WHERE project = ?1 AND started_at > ?2",
                    TEXT(merge->writer.project), INTEGER(merge->writer.started_at));
    while (rows_next(&rows)) {
        g_autofree char *text = g_strndup(rows_get_bytes(&rows, 0).data, rows_get_bytes(&rows, 0).length);
        for (char *rest = text; *rest;) {
            int64_t digest = g_ascii_strtoll(rest + 1, &rest, 10);
            g_hash_table_add(merge->later_paths, g_memdup2(&digest, sizeof digest));
        }
    }
}

// Whether a run that started later has changed `path`, a value above it or one below it.
static bool has_later_change(void *data, const char *path) {
    Merge *merge = data;
    if (!merge->later_paths)
        load_later_paths(merge);
    if (merge->conflict_count++ == 0)
        text_append_printable(merge->first_conflict, slice_from_string(path));
    for (Slice prefix = {0}; next_prefix(path, &prefix);)
        if (g_hash_table_contains(merge->later_paths, &(int64_t){compute_path_digest(prefix)}))
            return true;
    return g_hash_table_contains(merge->later_paths,
                                 &(int64_t){~compute_path_digest(slice_from_string(path))});
}

static void record_change(void *data, const char *path) {
    Merge *merge = data;
    for (Slice prefix = {0}; next_prefix(path, &prefix);) {
        int64_t digest = path[prefix.length] ? ~compute_path_digest(prefix) : compute_path_digest(prefix);
        g_hash_table_add(merge->changed_paths, g_memdup2(&digest, sizeof digest));
    }
}

static void load_sealed_keys(Merge *merge) {
    g_auto(Rows) rows =
        store_query(merge->store, "SELECT key FROM state WHERE folder = ?1", TEXT(merge->writer.project));
    while (rows_next(&rows)) {
        Slice stored = rows_get_bytes(&rows, 0);
        if (text_has_marker(stored))
            g_hash_table_insert(merge->sealed_keys,
                                g_string_free(open_column(merge->writer.context, &rows, 0), false),
                                g_strndup(stored.data, stored.length));
    }
}

// Deletes the row of `key`, and returns its value, which is empty if there was none.
static GString *take_value(const Merge *merge, const char *key) {
    const char *sealed = g_hash_table_lookup(merge->sealed_keys, key);
    g_auto(Rows) rows =
        store_query(merge->store, "DELETE FROM state WHERE folder = ?1 AND key = ?2 RETURNING value",
                    TEXT(merge->writer.project), BYTES(slice_from_string(sealed ? sealed : key)));
    return rows_next(&rows) ? open_column(merge->writer.context, &rows, 0) : g_string_new(NULL);
}

static void merge_key(Merge *merge, Slice key, Slice change) {
    Store *store = merge->store;
    g_autoptr(GString) path = text_copy(key), name = text_copy(key);
    g_autoptr(GString) stored = take_value(merge, name->str), merged = g_string_new(NULL);
    Slice before = {0}, after = {0};
    for (JsonCursor side = json_iterate(change); json_next(&side);)
        *(json_string_is(side.key, "before") ? &before : &after) = side.value;
    json_merge(merged, before, after, stored->len ? slice_from_buffer(stored) : (Slice){0}, path,
               &(MergePolicy){has_later_change, record_change, merge});
    if (merged->len == 0)
        return;
    state_seal_text(store, merge->writer.context, name);
    state_seal_text(store, merge->writer.context, merged);
    store_execute(store, "INSERT INTO state (folder, key, value) VALUES (?1, ?2, ?3)",
                  TEXT(merge->writer.project), BYTES(slice_from_buffer(name)),
                  BYTES(slice_from_buffer(merged)));
}

static void save_changed_paths(const Merge *merge) {
    g_autoptr(GString) text = g_string_new(NULL);
    GHashTableIter digests;
    g_hash_table_iter_init(&digests, merge->changed_paths);
    for (void *digest; g_hash_table_iter_next(&digests, &digest, NULL);)
        g_string_append_printf(text, " %" PRId64, *(const int64_t *)digest);
    store_execute(merge->store,
                  "INSERT INTO state_changes (project, started_at, digest, paths) VALUES (?1, ?2, ?3, ?4)"
                  " ON CONFLICT DO NOTHING",
                  TEXT(merge->writer.project), INTEGER(merge->writer.started_at),
                  INTEGER((int64_t)hash_bytes(slice_from_buffer(text)).low), BYTES(slice_from_buffer(text)));
}

void state_prune_changes(Store *store, Time now) {
    store_execute(store,
                  "DELETE FROM state_changes WHERE started_at < ?1"
                  " AND started_at < COALESCE((SELECT min(started_at) FROM runs WHERE state <> 'done'), ?1)",
                  INTEGER(now - MIN_CHANGE_RETENTION));
}

static void warn_of_conflicts(const Merge *merge) {
    text_replace(merge->first_conflict, slice_from_string("\"\""), ".");
    text_replace(merge->first_conflict, slice_from_string(JSON_INTEGER_KEY_PREFIX), "");
    log_line(merge->writer.context->log,
             "warning: another run has also changed %" PRId64
             " value%s of ration.state, such as %s; the run that "
             "started later wins",
             merge->conflict_count, plural(merge->conflict_count), merge->first_conflict->str);
}

bool state_change(Store *store, StateWriter writer, Slice changes, Error **error) {
    g_autoptr(GHashTable) changed_paths = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GString) first_conflict = g_string_new(NULL);
    g_autoptr(GHashTable) sealed_keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Merge merge = {store, writer, .changed_paths = changed_paths, .sealed_keys = sealed_keys,
                   .first_conflict = first_conflict};
    store_begin(store);
    load_sealed_keys(&merge);
    for (JsonCursor change = json_iterate(changes); json_next(&change);)
        merge_key(&merge, change.key, change.value);
    save_changed_paths(&merge);
    g_clear_pointer(&merge.later_paths, g_hash_table_unref);
    if (merge.conflict_count)
        warn_of_conflicts(&merge);
    return store_commit(store, true, error);
}
