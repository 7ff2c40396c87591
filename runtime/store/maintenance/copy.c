#include "store/maintenance/copy.h"

#include "store/maintenance/copy_internal.h"
#include "store/maintenance/prune.h"
#include "store/runs/runs.h"

// A shared store sends a whole result at once, and each query is a round trip.
enum { MAX_RUNS_PER_RANGE = 100 };

static const char *const LEDGER_TABLES[] = {"providers", "counters", "holds", "remote_jobs", "pauses",
                                            "servers",   "reserves", "state", NULL};

// Tables with many rows per run.
static const char *const RUN_TABLES[] = {"journal", "subtotals", "notes", NULL};

// The remaining tables, copied after RUN_TABLES and the bodies, each with its clause for a key conflict.
static const struct {
    const char *name, *on_conflict;
} MERGED_TABLES[] = {
    {"tickets", " ON CONFLICT DO NOTHING"},
    {"job_signals", " ON CONFLICT DO NOTHING"},
    {"jobs", " ON CONFLICT (project, name) DO UPDATE SET schedule = excluded.schedule,"
             " through = excluded.through WHERE jobs.through < excluded.through"},
    {"state", " ON CONFLICT DO NOTHING"},
    {"state_changes", " ON CONFLICT DO NOTHING"},
    {"servers", " ON CONFLICT DO NOTHING"},
    {"cache", " ON CONFLICT (resource, variant) DO UPDATE SET fresh_until = excluded.fresh_until,"
              " status = excluded.status, is_json = excluded.is_json, url = excluded.url,"
              " headers = excluded.headers, fetched_at = excluded.fetched_at, body = excluded.body"
              " WHERE cache.fetched_at < excluded.fetched_at"},
};

// Frees `sql` and returns it interned, since a prepared statement is looked up by the address of its text.
static const char *intern_sql(GString *sql) {
    const char *interned = g_intern_string(sql->str);
    g_string_free(sql, true);
    return interned;
}

static const char *build_insert(const char *table, int column_count, const char *on_conflict) {
    GString *sql = g_string_append(g_string_new("INSERT INTO "), table);
    for (int column = 1; column <= column_count; column++)
        g_string_append_printf(sql, "%s?%d", column == 1 ? " VALUES (" : ", ", column);
    return intern_sql(g_string_append(g_string_append_c(sql, ')'), on_conflict));
}

// Converts `value` for the target store. False if its row must not be copied.
static bool translate_value(const Copy *copy, const char *table, const char *column, Value *value) {
    if (g_str_equal(column, "run") || (g_str_equal(table, "runs") && g_str_equal(column, "id"))) {
        const RunIdMapping *mapping = g_hash_table_lookup(copy->runs, &value->integer);
        value->integer = mapping ? mapping->id : 0;
        return mapping && mapping->is_copied;
    }
    if (g_str_equal(column, "body") && value->integer)
        value->integer += copy->body_offset;
    else if (g_str_equal(column, "holder") || g_str_equal(column, "owner"))
        value->integer = 0; // a peer of the source store
    else if (g_str_equal(column, "session"))
        *value = TEXT(""); // it may serve as a credential
    return true;
}

static const char *build_select(const char *table, const char *condition) {
    return intern_sql(g_string_append(g_string_append(g_string_new("SELECT * FROM "), table), condition));
}

// If `copy` is NULL, the values are not translated.
static void copy_rows(Rows selected, Store *to, const char *table, const char *on_conflict,
                      const Copy *copy) {
    const char *insert = NULL;
    g_auto(Rows) rows = selected;
    while (rows_next(&rows)) {
        Value values[MAX_STATEMENT_VALUES + 1] = {0};
        int column_count = 0;
        bool should_copy = true;
        for (const char *name; should_copy && (name = rows_get_column_name(&rows, column_count));
             column_count++) {
            values[column_count] = rows_get_value(&rows, column_count);
            should_copy = !copy || translate_value(copy, table, name, &values[column_count]);
        }
        if (!should_copy)
            continue;
        insert = insert ? insert : build_insert(table, column_count, on_conflict);
        rows_consume_integer(store_query_values(to, insert, values));
    }
}

static void copy_table(Store *from, Store *to, const char *table, const char *on_conflict, const Copy *copy) {
    copy_rows(store_query_values(from, build_select(table, ""), NULL), to, table, on_conflict, copy);
}

// Commits `to` only if all of `from` could be read.
static bool commit_both(Store *from, Store *to, Error **error) {
    Error *failure = NULL;
    if (!store_commit(from, false, &failure))
        store_fail(to, failure);
    return store_commit(to, true, error);
}

Store *store_copy_ledger(Store *from, Error **error) {
    Store *to = store_open(STORE_IN_MEMORY, error);
    if (!to)
        return NULL;
    store_begin_reading(from);
    store_begin(to);
    for (const char *const *table = LEDGER_TABLES; *table; table++)
        copy_table(from, to, *table, "", NULL);
    if (!commit_both(from, to, error))
        g_clear_pointer(&to, store_close);
    return to;
}

// Hash and equality that identify the same run in two stores.
static guint hash_run(const void *run) {
    return g_int64_hash(&((const Run *)run)->started_at);
}

static gboolean is_same_run(const void *one, const void *other) {
    const Run *a = one, *b = other;
    return a->started_at == b->started_at && a->seed == b->seed && a->scheduled_at == b->scheduled_at &&
           g_str_equal(a->project_directory, b->project_directory) && g_str_equal(a->script, b->script) &&
           g_strcmp0(a->job, b->job) == 0;
}

static int64_t count_calls(Store *store, const Run *run) {
    return store_execute(store, "SELECT max(number) FROM journal WHERE run = ?1", INTEGER(run->id));
}

static bool has_more_progress(const Copy *copy, const Run *run, const Run *duplicate) {
    if (duplicate->state == RUN_IS_RUNNING || duplicate->state == RUN_IS_DONE ||
        run->execution_count < duplicate->execution_count)
        return false;
    return run->execution_count > duplicate->execution_count ||
           (!duplicate->ended_at &&
            (run->ended_at || count_calls(copy->from, run) > count_calls(copy->to, duplicate)));
}

static void add_to_ranges(GArray *ranges, int64_t run) {
    RunIdRange *last = ranges->len ? &g_array_index(ranges, RunIdRange, ranges->len - 1) : NULL;
    if (last && last->last + 1 == run && run - last->first < MAX_RUNS_PER_RANGE)
        last->last = run;
    else
        g_array_append_vals(ranges, &(RunIdRange){run, run}, 1);
}

// A run keeps its id unless `to` has already used that id or a higher one.
static void map_run_ids(Copy *copy, const GPtrArray *runs, const GPtrArray *target_runs) {
    g_autoptr(GHashTable) parsed_url_cache_set_url = g_hash_table_new(hash_run, is_same_run);
    for (guint i = 0; i < target_runs->len; i++)
        g_hash_table_add(parsed_url_cache_set_url, target_runs->pdata[i]);
    int64_t max_id = target_runs->len ? ((const Run *)target_runs->pdata[0])->id : 0;
    for (guint i = runs->len; i-- > 0;) {
        const Run *run = runs->pdata[i], *duplicate = g_hash_table_lookup(parsed_url_cache_set_url, run);
        max_id = duplicate ? max_id : MAX(max_id + 1, run->id);
        RunIdMapping mapping = {duplicate ? duplicate->id : max_id,
                                !duplicate || has_more_progress(copy, run, duplicate)};
        g_hash_table_insert(copy->runs, g_memdup2(&run->id, sizeof run->id),
                            g_memdup2(&mapping, sizeof mapping));
        if (!mapping.is_copied)
            continue;
        if (duplicate)
            prune_remove_run(copy->to, duplicate->id);
        add_to_ranges(copy->run_ranges, run->id);
        copy->stats.run_count++;
        copy->stats.renumbered_count += mapping.id != run->id;
        copy->stats.running_count += run->state == RUN_IS_RUNNING;
    }
}

static void copy_runs(Copy *copy) {
    g_autoptr(GPtrArray) runs = runs_list(copy->from, (RunFilter){0}, NULL);
    g_autoptr(GPtrArray) target_runs = runs_list(copy->to, (RunFilter){0}, NULL);
    if (runs && target_runs)
        map_run_ids(copy, runs, target_runs);
    copy_table(copy->from, copy->to, "runs", "", copy);
}

static void copy_history(Copy *copy) {
    copy_runs(copy);
    copy_bodies(copy);
    for (guint i = 0; i < copy->run_ranges->len; i++) {
        RunIdRange range = g_array_index(copy->run_ranges, RunIdRange, i);
        for (const char *const *table = RUN_TABLES; *table; table++)
            copy_rows(store_query(copy->from, build_select(*table, " WHERE run BETWEEN ?1 AND ?2"),
                                  INTEGER(range.first), INTEGER(range.last)),
                      copy->to, *table, "", copy);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(MERGED_TABLES); i++)
        copy_table(copy->from, copy->to, MERGED_TABLES[i].name, MERGED_TABLES[i].on_conflict, copy);
    copy->stats.cache_entry_count =
        store_execute(copy->to, "SELECT count(*) FROM cache WHERE body > ?1", INTEGER(copy->body_offset));
    copy_merge_bodies(copy);
}

// Returns the store's UUID, generating it on first use. The location cannot identify a store: a file may be
// moved, or deleted and recreated.
static char *ensure_identity(Store *store, Error **error) {
    g_autofree char *new_identity = g_uuid_string_random();
    store_begin(store);
    store_execute(store, "UPDATE upkeep SET identity = ?1 WHERE identity = ''", TEXT(new_identity));
    Rows rows = store_query_values(store, "SELECT identity FROM upkeep", NULL);
    g_autofree char *identity = rows_next(&rows) ? g_strdup(rows_get_text(&rows, 0)) : NULL;
    rows_end(&rows);
    return store_commit(store, true, error) ? g_steal_pointer(&identity) : NULL;
}

bool store_copy(Store *from, Store *to, CopyStats *stats, Error **error) {
    g_autofree char *from_identity = ensure_identity(from, error);
    g_autofree char *to_identity = from_identity ? ensure_identity(to, error) : NULL;
    if (!to_identity)
        return false;
    if (g_str_equal(from_identity, to_identity))
        return fail(error, ERROR_INVALID_CONFIG,
                    "%s and %s are the same store, or one is a backup of the other", store_get_name(from),
                    store_get_name(to));
    g_autoptr(GHashTable) runs = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(RunIdRange));
    Copy copy = {from, to, from_identity, to_identity, .runs = runs, .run_ranges = ranges};
    store_begin_reading(from);
    store_begin(to);
    store_disable_idle_timeout(from);
    store_disable_idle_timeout(to);
    copy_history(&copy);
    copy_usage(&copy);
    *stats = copy.stats;
    return commit_both(from, to, error);
}
