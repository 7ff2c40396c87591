#include "store/runs/journal.h"

#include "base/text.h"
#include "store/runs/error_json.h"
#include "store/runs/run_attributes.h"

enum { PREFETCH_ENTRY_COUNT = 32 };

// After a credential was replaced, no entry has its id, and an unbounded search would make a resume
// quadratic.
enum { MAX_ENTRIES_COMPARED = 1024 };

#define SERIALS_PER_EXECUTION (INT64_C(1) << 32)

// The values of the column `is_final`.
#define IS_RETRIED "0"
#define IS_PINNED "2" // see journal_pin_failures

// Holds journal_get_retry_count, followed by the suffix if a retry has unpinned a failure.
#define RETRY_COUNT_ATTRIBUTE "retry count"
#define UNPINNED_SUFFIX " unpinned"

// The index has one for each entry of earlier executions, sorted by key and then by start order.
typedef struct {
    Hash key;
    JournalEntryRef entry_ref;
    uint32_t credential_id;
    TaskId task;
    guint consumed_count; // of the entries with this key; stored in the first
} IndexEntry;

struct Journal {
    Store *store;
    int64_t run;
    JournalMode mode;
    int64_t execution;
    int64_t last_number;
    GArray *index;
    GHashTable *credential_ids; // whether each id in `index` is expected; NULL if there are none
    GHashTable *prefetched;     // of JournalEntry, by number; or NULL
    size_t added_bytes;
    guint total_consumed_count; // of the entries in `index`
    UnreplayedCalls *unreplayed_calls;
    int64_t retry_count;
    GHashTable *retried_keys; // of Hash: calls that were sent, failed transiently and are sent again; or NULL
    int64_t first_unpinned;   // the number of a transient failure, or 0
    bool has_task_ids, has_transient_failure, is_stopping;
    bool has_keyed_entries[2]; // by this key, and by another
};

// Reading the key would create it.
static int64_t get_key_id_if_used(const Journal *journal) {
    bool is_used = store_execute(
        journal->store, "SELECT 1 FROM journal WHERE run = ?1 AND (keyed_by <> 0 OR sealed_by <> 0) LIMIT 1",
        INTEGER(journal->run));
    return is_used ? seal_key_get_id(store_get_seal_key(journal->store)) : 1;
}

static int64_t read_retry_count(Store *store, int64_t run, bool *has_unpinned) {
    g_autoptr(GString) text = g_string_new(NULL);
    run_attribute_read(store, run, RETRY_COUNT_ATTRIBUTE, text);
    *has_unpinned = g_str_has_suffix(text->str, UNPINNED_SUFFIX);
    return g_ascii_strtoll(text->str, NULL, 10);
}

static void load_retries(Journal *journal) {
    Store *store = journal->store;
    bool has_unpinned = false;
    journal->retry_count = read_retry_count(store, journal->run, &has_unpinned);
    if (has_unpinned)
        unreplayed_calls_match_any_operation(journal->unreplayed_calls);
    journal->retried_keys = g_hash_table_new_full(hash_get_table_hash, hash_equal, g_free, NULL);
    g_auto(Rows) rows = store_query(store,
                                    "SELECT key FROM journal WHERE run = ?1 AND is_final = " IS_RETRIED
                                    " AND attempts > 0 AND code IS NOT NULL",
                                    INTEGER(journal->run));
    while (rows_next(&rows))
        if (rows_get_bytes(&rows, 0).length == sizeof(Hash))
            g_hash_table_add(journal->retried_keys, g_memdup2(rows_get_bytes(&rows, 0).data, sizeof(Hash)));
}

static void load_index(Journal *journal) {
    Store *store = journal->store;
    int64_t key_id = get_key_id_if_used(journal);
    journal->last_number = store_execute(store, "SELECT COALESCE(max(number), 0) FROM journal WHERE run = ?1",
                                         INTEGER(journal->run));

    // A failure that is retried is removed from the replay order. If the script had retried it itself, its
    // first call now gets the result of the one that succeeded.
    if (journal->mode == JOURNAL_RESUME)
        store_execute(store, "UPDATE journal SET is_superseded = 1 WHERE run = ?1 AND is_final = " IS_RETRIED,
                      INTEGER(journal->run));
    g_auto(Rows) rows = store_query(
        store,
        "SELECT CASE WHEN keyed_by = ?4 THEN key WHEN ?3 = 1 THEN replay_key WHEN keyed_by = 0 THEN key"
        " ELSE portable_key END, number,"
        " CASE WHEN sitting = ?2 THEN elapsed ELSE 0 END, CASE WHEN code = 'cancelled' THEN 1 ELSE 0 END,"
        " sealed_by, asker, task, CASE WHEN is_final = " IS_PINNED " THEN 1 ELSE 0 END,"
        " has_side_effects, provider, operation, keyed_by,"
        " CASE WHEN is_final = " IS_RETRIED " AND code IS NULL THEN 1 ELSE 0 END"
        " FROM journal WHERE run = ?1 AND is_superseded = 0"
        " ORDER BY 1, sitting * ?5 + COALESCE(CASE WHEN ?3 = 1 THEN replay_serial END, serial)",
        INTEGER(journal->run), INTEGER(journal->execution), INTEGER(journal->mode == JOURNAL_REPLAY),
        INTEGER(key_id), INTEGER(SERIALS_PER_EXECUTION));
    while (rows_next(&rows)) {
        IndexEntry indexed = {.entry_ref = {rows_get_integer(&rows, 1), rows_get_integer(&rows, 2),
                                            .was_cancelled = rows_get_integer(&rows, 3)}};
        if (journal->has_task_ids)
            indexed.entry_ref.elapsed = 0;
        indexed.entry_ref.has_foreign_key =
            rows_get_integer(&rows, 4) && rows_get_integer(&rows, 4) != key_id;
        indexed.credential_id = (uint32_t)rows_get_integer(&rows, 5);
        int64_t keyed_by = rows_get_integer(&rows, 11);
        journal->has_keyed_entries[keyed_by != key_id] |= keyed_by != 0;
        indexed.entry_ref.has_secrets = keyed_by || indexed.credential_id;
        indexed.entry_ref.has_ephemeral_token = rows_get_integer(&rows, 12);
        if (indexed.credential_id && !journal->credential_ids)
            journal->credential_ids = g_hash_table_new(NULL, NULL);
        if (indexed.credential_id)
            g_hash_table_insert(journal->credential_ids, GUINT_TO_POINTER(indexed.credential_id), NULL);
        indexed.task = (TaskId)rows_get_integer(&rows, 6);
        journal->has_transient_failure |= rows_get_integer(&rows, 7);
        if (rows_get_integer(&rows, 8))
            unreplayed_calls_add(journal->unreplayed_calls, indexed.entry_ref.number, indexed.task,
                                 rows_get_text(&rows, 9), rows_get_text(&rows, 10));
        Slice key = rows_get_bytes(&rows, 0);
        memcpy(&indexed.key, key.data, MIN(key.length, sizeof indexed.key));
        g_array_append_val(journal->index, indexed);
    }
}

Journal *journal_open(Store *store, int64_t run, int64_t execution, JournalMode mode, Error **error) {
    Journal *journal = g_new(Journal, 1);
    *journal = (Journal){store,
                         run,
                         mode,
                         execution,
                         .index = g_array_new(false, false, sizeof(IndexEntry)),
                         .unreplayed_calls = unreplayed_calls_new(store, run),
                         .has_task_ids = true};
    if (mode == JOURNAL_NEW)
        return journal;
    store_begin(store);
    journal->has_task_ids = !store_execute(store, "SELECT 1 FROM notes WHERE run = ?1 AND name = ?2",
                                           INTEGER(run), TEXT(NO_TASK_IDS_ATTRIBUTE));
    load_retries(journal);
    load_index(journal);
    if (!store_commit(store, false, error))
        g_clear_pointer(&journal, journal_close);
    return journal;
}

void journal_close(Journal *journal) {
    g_clear_pointer(&journal->prefetched, g_hash_table_unref);
    g_clear_pointer(&journal->credential_ids, g_hash_table_unref);
    g_array_unref(journal->index);
    g_clear_pointer(&journal->retried_keys, g_hash_table_unref);
    unreplayed_calls_free(journal->unreplayed_calls);
    g_free(journal);
}

JournalMode journal_get_mode(const Journal *journal) {
    return journal->mode;
}

static int compare_key(const void *indexed, const void *key) {
    return memcmp(&((const IndexEntry *)indexed)->key, key, sizeof(Hash));
}

void journal_expect_credential(Journal *journal, uint32_t credential_id) {
    if (journal->mode == JOURNAL_RESUME && journal->credential_ids &&
        g_hash_table_contains(journal->credential_ids, GUINT_TO_POINTER(credential_id)))
        g_hash_table_insert(journal->credential_ids, GUINT_TO_POINTER(credential_id), GUINT_TO_POINTER(true));
}

bool journal_has_credential_ids(const Journal *journal) {
    return journal->credential_ids;
}

bool journal_has_keyed_entries(const Journal *journal, bool by_another_key) {
    return journal->has_keyed_entries[by_another_key];
}

// If `task` is not NULL, only an entry of that task and of `credential_id` matches.
static IndexEntry *find_matching_entry(const Journal *journal, Hash key, uint32_t credential_id,
                                       const TaskId *task, guint first_index) {
    IndexEntry *fallback = NULL;
    for (guint i = first_index; i < MIN(journal->index->len, first_index + MAX_ENTRIES_COMPARED); i++) {
        IndexEntry *indexed = &g_array_index(journal->index, IndexEntry, i);
        if (compare_key(indexed, &key) != 0)
            break;
        if ((indexed->credential_id == credential_id || !journal->credential_ids) &&
            (!task || indexed->task == *task))
            return indexed;
        if (!task && !fallback &&
            !g_hash_table_lookup(journal->credential_ids, GUINT_TO_POINTER(indexed->credential_id)))
            fallback = indexed;
    }
    return fallback;
}

static bool take_entry(Journal *journal, Hash key, uint32_t credential_id, const TaskId *task,
                       JournalEntryRef *entry_ref) {
    GArray *index = journal->index;
    // Finds the first entry with `key`, which a library's binary search does not guarantee.
    guint first = 0;
    for (guint end = index->len; first < end;) {
        guint middle = first + (end - first) / 2;
        if (compare_key(&g_array_index(index, IndexEntry, middle), &key) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    if (first == index->len || compare_key(&g_array_index(index, IndexEntry, first), &key) != 0)
        return false;
    guint next = first + g_array_index(index, IndexEntry, first).consumed_count;
    IndexEntry *chosen = find_matching_entry(journal, key, credential_id, task, next);
    if (!chosen)
        return false;
    *entry_ref = chosen->entry_ref;
    IndexEntry *unused = &g_array_index(index, IndexEntry, next);
    guint consumed_count = g_array_index(index, IndexEntry, first).consumed_count;
    memmove(unused + 1, unused, (size_t)(chosen - unused) * sizeof(IndexEntry));
    g_array_index(index, IndexEntry, first).consumed_count = consumed_count + 1;
    journal->total_consumed_count++;
    unreplayed_calls_remove(journal->unreplayed_calls, entry_ref->number);
    return true;
}

bool journal_take_task_entry(Journal *journal, Hash key, uint32_t credential_id, TaskId task,
                             JournalEntryRef *entry_ref) {
    return take_entry(journal, key, credential_id, &task, entry_ref);
}

bool journal_take_entry(Journal *journal, Hash key, uint32_t credential_id, JournalEntryRef *entry_ref) {
    return take_entry(journal, key, credential_id, NULL, entry_ref);
}

bool journal_has_unreplayed_entries(const Journal *journal) {
    return journal->total_consumed_count < journal->index->len;
}

UnreplayedCalls *journal_get_unreplayed_calls(Journal *journal) {
    return journal->unreplayed_calls;
}

bool journal_has_task_ids(const Journal *journal) {
    return journal->has_task_ids;
}

bool journal_has_transient_failure(const Journal *journal) {
    return journal->has_transient_failure;
}

bool journal_is_stopping(const Journal *journal) {
    return journal->is_stopping;
}

void journal_set_stopping(Journal *journal) {
    journal->is_stopping = true;
}

void journal_pin_failures(Journal *journal) {
    if (!journal->first_unpinned || journal->is_stopping)
        return;
    store_execute(journal->store,
                  "UPDATE journal SET is_final = " IS_PINNED
                  " WHERE run = ?1 AND number >= ?2 AND is_final = " IS_RETRIED " AND code IS NOT NULL",
                  INTEGER(journal->run), INTEGER(journal->first_unpinned));
    journal->first_unpinned = 0;
}

int64_t journal_get_retry_count(const Journal *journal) {
    return journal->retry_count;
}

void journal_unpin_failures(Store *store, int64_t run) {
    bool has_unpinned = false;
    int64_t count = read_retry_count(store, run, &has_unpinned) + 1;
    has_unpinned |=
        store_execute(store, "SELECT 1 FROM journal WHERE run = ?1 AND is_final = " IS_PINNED " LIMIT 1",
                      INTEGER(run)) != 0;
    g_autofree char *text =
        g_strdup_printf("%" G_GINT64_FORMAT "%s", count, has_unpinned ? UNPINNED_SUFFIX : "");
    run_attribute_write(store, run, RETRY_COUNT_ATTRIBUTE, slice_from_string(text), NULL);
    store_execute(store,
                  "UPDATE journal SET is_final = " IS_RETRIED " WHERE run = ?1 AND is_final = " IS_PINNED,
                  INTEGER(run));
}

static void record_transient_failure(Journal *journal, const JournalEntry *entry) {
    ErrorCode code = entry->error->code;
    bool is_stop = error_code_is_quota(code) || code == ERROR_NOT_RECORDED || code == ERROR_RESUME_DIVERGED ||
                   code == ERROR_INVALID_CONFIG || code == ERROR_STORE_FAILED;
    journal->is_stopping |= is_stop;
    journal->has_transient_failure = true;
    if (!journal->first_unpinned)
        journal->first_unpinned = journal->last_number;
    // Otherwise calls that always fail could use up the quota of every execution.
    if (!is_stop && code != ERROR_CANCELLED && journal->retried_keys &&
        g_hash_table_contains(journal->retried_keys, &entry->key))
        store_execute(journal->store,
                      "UPDATE journal SET is_final = " IS_PINNED " WHERE run = ?1 AND number = ?2",
                      INTEGER(journal->run), INTEGER(journal->last_number));
}

int64_t journal_compute_account_id(const Provider *provider) {
    return (int64_t)(hash_bytes(slice_from_string(provider->url)).low ^
                     hash_bytes(slice_from_string(provider->account)).high);
}

int64_t journal_get_length(const Journal *journal) {
    return journal->last_number;
}

size_t journal_get_added_bytes(const Journal *journal) {
    return journal->added_bytes;
}

#define HASH(hash) BYTES(((Slice){(const char *)&(hash), sizeof(Hash)}))
#define ENTRY_COLUMNS                                                                                       \
    "run, number, sitting, serial, key, replay_key, provider, operation, arguments, source, payer, cost, "  \
    "waits, "                                                                                               \
    "started_at, ended_at, age, elapsed, attempts, is_final, asker, task, has_side_effects, request_body, " \
    "keyed_by, portable_key"
#define ENTRY_VALUES(journal, entry)                                                                      \
    INTEGER((journal)->run), INTEGER((journal)->last_number), INTEGER((journal)->execution),              \
        INTEGER((entry)->serial), HASH((entry)->key), HASH((entry)->replay_key), TEXT((entry)->provider), \
        TEXT((entry)->operation), BYTES((entry)->arguments), TEXT((entry)->source),                       \
        INTEGER((entry)->account_id), TEXT((entry)->cost), TEXT((entry)->waits),                          \
        INTEGER((entry)->started_at), INTEGER((entry)->ended_at), INTEGER((entry)->age),                  \
        INTEGER((entry)->elapsed), INTEGER((entry)->attempts), INTEGER((entry)->is_final),                \
        INTEGER((entry)->credential_id), INTEGER((entry)->task), INTEGER((entry)->has_side_effects),      \
        BYTES((entry)->request_body), INTEGER((entry)->keyed_by),                                         \
        BYTES(((Slice){(const char *)&(entry)->portable_key, (entry)->keyed_by ? sizeof(Hash) : 0}))
#define ENTRY_PLACEHOLDERS                                                                                  \
    "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21, ?22, " \
    "?23, ?24, ?25"

int64_t journal_add(Journal *journal, const JournalEntry *entry) {
    Store *store = journal->store;
    journal->last_number++;
    if (entry->response) {
        journal->added_bytes += entry->response->body.length;
        store_execute(store,
                      "INSERT INTO journal (" ENTRY_COLUMNS ", " RESPONSE_COLUMNS
                      ", sealed_by) VALUES (" ENTRY_PLACEHOLDERS ", ?26, ?27, ?28, ?29, ?30, ?31, ?32)",
                      ENTRY_VALUES(journal, entry), RESPONSE_VALUES(store, entry->response),
                      INTEGER(entry->response->sealed_by));
    } else {
        g_autofree char *error = error_to_json(entry->error);
        store_execute(
            store,
            "INSERT INTO journal (" ENTRY_COLUMNS ", code, error) VALUES (" ENTRY_PLACEHOLDERS ", ?26, ?27)",
            ENTRY_VALUES(journal, entry), TEXT(error_code_get_name(entry->error->code)), TEXT(error));
        if (!entry->is_final)
            record_transient_failure(journal, entry);
    }
    return journal->last_number;
}

void journal_remove(Journal *journal, int64_t number) {
    store_execute(journal->store, "DELETE FROM journal WHERE run = ?1 AND number = ?2", INTEGER(journal->run),
                  INTEGER(number));
}

static void entry_free(void *data) {
    JournalEntry *entry = data;
    g_clear_pointer(&entry->response, stored_response_unref);
    error_free(entry->error);
    g_free(entry);
}

static JournalEntry *read_entry(const Rows *rows) {
    JournalEntry *entry = g_new(JournalEntry, 1);
    *entry = (JournalEntry){.source = g_intern_string(rows_get_text(rows, 1)),
                            .age = rows_get_integer(rows, 2),
                            .attempts = (int)rows_get_integer(rows, 3)};
    if (rows_get_text(rows, 4))
        entry->error = error_from_json(rows_get_text(rows, 4));
    else
        entry->response = stored_response_read(rows, 5);
    return entry;
}

// Entries are mostly read in order, and each query to a shared store is a round trip. A run without task ids
// saw the source "journal" for the entries of earlier executions.
static void prefetch_entries(Journal *journal, int64_t number) {
    g_hash_table_remove_all(journal->prefetched);
    g_auto(Rows) rows = store_query(
        journal->store,
        "SELECT number, CASE WHEN sitting >= ?3 THEN source ELSE 'journal' END, age, attempts, "
        "error, " RESPONSE_AND_BODY " FROM journal WHERE run = ?1 AND number >= ?2 AND number < ?4",
        INTEGER(journal->run), INTEGER(number), INTEGER(journal->has_task_ids ? 0 : journal->execution),
        INTEGER(number + (store_is_shared(journal->store) ? PREFETCH_ENTRY_COUNT : 1)));
    while (rows_next(&rows))
        g_hash_table_insert(journal->prefetched, GSIZE_TO_POINTER(rows_get_integer(&rows, 0)),
                            read_entry(&rows));
}

void journal_read(Journal *journal, int64_t number, JournalEntry *entry) {
    if (!journal->prefetched)
        journal->prefetched = g_hash_table_new_full(NULL, NULL, NULL, entry_free);
    if (!g_hash_table_contains(journal->prefetched, GSIZE_TO_POINTER(number)))
        prefetch_entries(journal, number);
    g_autofree void *found = NULL;
    g_hash_table_steal_extended(journal->prefetched, GSIZE_TO_POINTER(number), NULL, &found);
    *entry = found ? *(JournalEntry *)found : (JournalEntry){0};
    if (!entry->response && !entry->error)
        entry->error = error_new(ERROR_STORE_FAILED, "the journal's record of this call cannot be read");
}

// `replay_serial` counts from the start of the entry's own execution.
void journal_record_replay_order(Journal *journal, const JournalEntryRef *entry_ref, uint64_t serial) {
    if (journal->mode == JOURNAL_RESUME && entry_ref->has_secrets)
        store_execute(
            journal->store,
            "UPDATE journal SET replay_serial = (?3 - sitting) * ?4 + ?5 WHERE run = ?1 AND number = ?2",
            INTEGER(journal->run), INTEGER(entry_ref->number), INTEGER(journal->execution),
            INTEGER(SERIALS_PER_EXECUTION), INTEGER(serial));
}

typedef struct {
    int64_t number, body_id;
    size_t old_length;
    GString *headers, *body;
    bool has_new_headers;
} ResealedEntry;

static void resealed_entry_clear(void *data) {
    ResealedEntry *entry = data;
    g_string_free(entry->headers, true);
    g_string_free(entry->body, true);
}

static GArray *collect_resealed_entries(Journal *journal, ResealRange range, ResealCallback *reseal,
                                        void *data) {
    GArray *found = g_array_new(false, false, sizeof(ResealedEntry));
    g_array_set_clear_func(found, resealed_entry_clear);
    g_auto(Rows) rows = store_query(
        journal->store,
        "SELECT number, body, headers, bytes FROM journal JOIN bodies ON id = body"
        " WHERE run = ?1 AND number > ?2 AND (length(bytes) <= ?3 OR number > ?4)",
        INTEGER(journal->run), INTEGER(range.after), INTEGER(range.max_size), INTEGER(range.any_size_after));
    while (rows_next(&rows)) {
        ResealedEntry entry = {rows_get_integer(&rows, 0),          rows_get_integer(&rows, 1),
                               rows_get_bytes(&rows, 3).length,     text_copy(rows_get_bytes(&rows, 2)),
                               text_copy(rows_get_bytes(&rows, 3)), false};
        entry.has_new_headers = reseal(data, entry.headers);
        if (reseal(data, entry.body) || entry.has_new_headers)
            g_array_append_val(found, entry);
        else
            resealed_entry_clear(&entry);
    }
    return found;
}

bool journal_reseal(Journal *journal, ResealRange range, ResealCallback *reseal, void *data) {
    Store *store = journal->store;
    g_autoptr(GArray) found = collect_resealed_entries(journal, range, reseal, data);
    for (guint i = 0; i < found->len; i++) {
        const ResealedEntry *entry = &g_array_index(found, ResealedEntry, i);
        body_replace(store, entry->body_id, entry->old_length, slice_from_buffer(entry->body));
        if (entry->has_new_headers)
            store_execute(store,
                          "UPDATE cache SET headers = ?3 WHERE body = ?4 AND headers ="
                          " (SELECT headers FROM journal WHERE run = ?1 AND number = ?2)",
                          INTEGER(journal->run), INTEGER(entry->number),
                          BYTES(slice_from_buffer(entry->headers)), INTEGER(entry->body_id));
        store_execute(store, "UPDATE journal SET headers = ?3, sealed_by = ?4 WHERE run = ?1 AND number = ?2",
                      INTEGER(journal->run), INTEGER(entry->number), BYTES(slice_from_buffer(entry->headers)),
                      INTEGER(seal_key_get_id(store_get_seal_key(store))));
    }
    return found->len;
}

Duration journal_get_mean_response_time(Store *store, const char *provider, const char *operation) {
    return store_execute(
        store,
        "SELECT CAST(avg(ended_at - started_at) AS BIGINT) FROM (SELECT provider, operation, "
        "source, attempts, waits, started_at, ended_at"
        " FROM journal ORDER BY run DESC, number DESC LIMIT 5000) AS recent"
        " WHERE provider = ?1 AND operation = ?2 AND source = 'network' AND attempts = 1 AND "
        "length(waits) <= 2",
        TEXT(provider), TEXT(operation));
}
