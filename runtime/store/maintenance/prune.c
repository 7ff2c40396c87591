#include "store/maintenance/prune.h"

#include <inttypes.h>

#include "base/hash.h"
#include "store/maintenance/sweep.h"
#include "store/runs/state.h"

// The size of a row of the journal or the cache, without its body.
enum { ESTIMATED_ROW_BYTES = 400 };

// See batch_writer_commit_if_full.
enum { ROWS_PER_RUN = 10, ROWS_PER_CACHE_ENTRY = 4 };

// For this long after a run has stopped unfinished, `keep.size` leaves it to be resumed. It spans a weekend.
#define RESUME_GRACE (3 * DAY)

// Nothing continues such a run by itself. A killed one qualifies once record_killed_runs has stored its
// state.
#define IS_FINISHED                                                         \
    "state IN ('done', 'failed', 'interrupted', 'killed')"                  \
    " AND NOT EXISTS (SELECT 1 FROM tickets WHERE run = id AND stage <> 0)" \
    " AND id < (SELECT max(id) FROM runs)"
#define FINISHED_RUNS               \
    " FROM runs WHERE " IS_FINISHED \
    " AND id NOT IN (SELECT max(id) FROM runs WHERE job <> '' GROUP BY folder, job)"

// The runs that count towards `keep.size`: those with nothing to resume, and those that ended before ?1 and
// are not their script's newest.
#define EVICTABLE_RUNS                                                         \
    FINISHED_RUNS " AND (state = 'done' OR (state = 'failed' AND is_call = 1)" \
                  " OR (ended_at < ?1 AND id NOT IN (SELECT max(id) FROM runs GROUP BY folder, script)))"

// These are few, so their size is quicker to compute than that of the other runs.
#define KEPT_RUNS "SELECT id FROM runs EXCEPT SELECT id" EVICTABLE_RUNS

// Candidates are selected without the write lock, so each is deleted only if it is unchanged.
#define SELECT_RUNS "SELECT id, started_at, sittings"
#define SELECT_ENTRIES "SELECT resource, variant, fetched_at FROM cache"

typedef struct {
    BatchWriter writer;
    RetentionPolicy retention;
    Time now;
    PruneStats stats;
} PruneContext;

#define WHERE_RUN_IS_DELETED " WHERE run = ?1 AND NOT EXISTS (SELECT 1 FROM runs WHERE id = ?1)"

// Deletes a deleted run's other rows, except its journal, which may be long.
static void remove_dependent_rows(Store *store, int64_t id) {
    store_execute(store, "DELETE FROM notes" WHERE_RUN_IS_DELETED, INTEGER(id));
    store_execute(store, "DELETE FROM subtotals" WHERE_RUN_IS_DELETED, INTEGER(id));
    store_execute(store, "DELETE FROM tickets" WHERE_RUN_IS_DELETED, INTEGER(id));
}

static void remove_all_but_journal(Store *store, int64_t id) {
    store_execute(store, "DELETE FROM runs WHERE id = ?1", INTEGER(id));
    remove_dependent_rows(store, id);
}

void prune_remove_run(Store *store, int64_t id) {
    remove_all_but_journal(store, id);
    store_execute(store, "DELETE FROM journal WHERE run = ?1", INTEGER(id));
}

// This and remove_entries end the read transaction of `rows`.
static void remove_runs(PruneContext *context, Rows rows) {
    BatchWriter *writer = &context->writer;
    typedef struct {
        int64_t id, started_at, execution_count;
    } Candidate;
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(Candidate));
    while (rows_next(&rows))
        g_array_append_vals(
            runs,
            &(Candidate){rows_get_integer(&rows, 0), rows_get_integer(&rows, 1), rows_get_integer(&rows, 2)},
            1);
    rows_end(&rows);
    batch_writer_commit(writer);
    batch_writer_begin(writer);
    for (guint i = 0; i < runs->len; i++) {
        Candidate run = g_array_index(runs, Candidate, i);
        store_execute(writer->store,
                      "DELETE FROM runs WHERE id = ?1 AND started_at = ?2 AND sittings = ?3 AND " IS_FINISHED,
                      INTEGER(run.id), INTEGER(run.started_at), INTEGER(run.execution_count));
        remove_dependent_rows(writer->store, run.id);
        batch_writer_commit_if_full(writer, ROWS_PER_RUN);
    }
    batch_writer_commit(writer);
    context->stats.run_count += runs->len;
}

static void remove_entries(PruneContext *context, Rows rows) {
    BatchWriter *writer = &context->writer;
    typedef struct {
        int64_t resource, fetched_at;
        char variant[sizeof(Hash)];
    } Candidate;
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(Candidate));
    while (rows_next(&rows)) {
        Candidate entry = {rows_get_integer(&rows, 0), .fetched_at = rows_get_integer(&rows, 2)};
        Slice variant = rows_get_bytes(&rows, 1);
        memcpy(entry.variant, variant.data, MIN(variant.length, sizeof entry.variant));
        g_array_append_val(entries, entry);
    }
    rows_end(&rows);
    batch_writer_commit(writer);
    batch_writer_begin(writer);
    for (guint i = 0; i < entries->len; i++) {
        const Candidate *entry = &g_array_index(entries, Candidate, i);
        store_execute(writer->store,
                      "DELETE FROM cache WHERE resource = ?1 AND variant = ?2 AND fetched_at = ?3",
                      INTEGER(entry->resource), BYTES(((Slice){entry->variant, sizeof entry->variant})),
                      INTEGER(entry->fetched_at));
        batch_writer_commit_if_full(writer, ROWS_PER_CACHE_ENTRY);
    }
    batch_writer_commit(writer);
    context->stats.cache_entry_count += entries->len;
}

static int64_t get_total_size(Store *store) {
    return store_execute_plain(store, "SELECT COALESCE(sum(length(bytes)), 0) FROM bodies") +
           store_execute_plain(store, "SELECT COALESCE(sum(length(value)), 0) FROM notes") +
           store_execute_plain(store, "SELECT count(*) FROM journal") * ESTIMATED_ROW_BYTES +
           store_execute_plain(store, "SELECT count(*) FROM cache") * ESTIMATED_ROW_BYTES;
}

static int64_t get_kept_runs_size(Store *store, Time ended_before) {
    Value cutoff = INTEGER(ended_before);
    return store_execute(store,
                         "SELECT COALESCE(sum(length(bytes)), 0) FROM bodies WHERE id IN"
                         " (SELECT body FROM journal WHERE run IN (" KEPT_RUNS ")"
                         " UNION ALL SELECT body FROM notes WHERE run IN (" KEPT_RUNS "))",
                         cutoff) +
           store_execute(store,
                         "SELECT COALESCE(sum(length(value)), 0) FROM notes WHERE run IN (" KEPT_RUNS ")",
                         cutoff) +
           store_execute(store, "SELECT count(*) FROM journal WHERE run IN (" KEPT_RUNS ")", cutoff) *
               ESTIMATED_ROW_BYTES;
}

static int64_t get_prunable_size(Store *store, const void *data) {
    const PruneContext *context = data;
    return get_total_size(store) - get_kept_runs_size(store, context->now - RESUME_GRACE);
}

// Returns how many of `count` items to evict: never more than half, since their sizes differ.
static Value compute_eviction_count(const PruneContext *context, int64_t count) {
    double fraction =
        CLAMP(1 - (double)context->retention.max_bytes / (double)context->stats.remaining_bytes, 0.1, 0.5);
    return INTEGER(MAX((int64_t)((double)count * fraction), 1));
}

// Evicts some of the oldest entries that are stale at `stale_by`. False if there are none.
static bool evict_cache_entries(PruneContext *context, Time stale_by) {
    Store *store = context->writer.store;
    batch_writer_begin_reading(&context->writer);
    int64_t count =
        store_execute(store, "SELECT count(*) FROM cache WHERE fresh_until <= ?1", INTEGER(stale_by));
    remove_entries(context,
                   store_query(store, SELECT_ENTRIES " WHERE fresh_until <= ?1 ORDER BY fetched_at LIMIT ?2",
                               INTEGER(stale_by), compute_eviction_count(context, count)));
    return count;
}

// Evicts some of the oldest runs. A resumable run is evicted only if it ended before `ended_before`.
static bool evict_runs(PruneContext *context, Time ended_before) {
    Store *store = context->writer.store;
    batch_writer_begin_reading(&context->writer);
    int64_t count = store_execute(store, "SELECT count(*)" EVICTABLE_RUNS, INTEGER(ended_before));
    remove_runs(context, store_query(store, SELECT_RUNS EVICTABLE_RUNS " ORDER BY ended_at LIMIT ?2",
                                     INTEGER(ended_before), compute_eviction_count(context, count)));
    return count;
}

// Data that can still save a call is evicted last.
static bool evict_batch(PruneContext *context) {
    bool has_evicted_stale = evict_cache_entries(context, context->now),
         has_evicted_runs = evict_runs(context, 0);
    return has_evicted_stale || has_evicted_runs || evict_runs(context, context->now - RESUME_GRACE) ||
           evict_cache_entries(context, INT64_MAX);
}

// A killed process stores no end time, so that of its run's last call is used. A run is not checked until it
// may be removed, since peers_is_alive revokes an expired lease. A `keep_for` of 0 in another project's run
// may only mean that it was not stored yet.
static void record_killed_runs(const PruneContext *context, const char *project_directory) {
    Store *store = context->writer.store;
    g_auto(Rows) rows =
        store_query(store,
                    "SELECT id, holder, keep_for, taken_at, COALESCE((SELECT ended_at FROM journal"
                    " WHERE run = runs.id ORDER BY number DESC LIMIT 1), 0)"
                    " FROM runs WHERE state = 'running' AND (keep_for > 0 OR folder = ?1)",
                    TEXT(project_directory));
    while (rows_next(&rows)) {
        Time ended_at = MAX(rows_get_integer(&rows, 3), rows_get_integer(&rows, 4));
        if (context->now - ended_at > MIN(rows_get_integer(&rows, 2), RESUME_GRACE) &&
            !peers_is_alive(store_get_peers(store), rows_get_integer(&rows, 1)))
            store_execute(store, "UPDATE runs SET state = 'killed', holder = 0, ended_at = ?2 WHERE id = ?1",
                          rows_get_value(&rows, 0), INTEGER(ended_at));
    }
}

static void remove_expired(PruneContext *context, const char *project_directory) {
    BatchWriter *writer = &context->writer;
    Store *store = writer->store;
    batch_writer_begin(writer);
    state_prune_changes(store, context->now);
    store_execute(store, "UPDATE runs SET keep_for = ?2 WHERE folder = ?1 AND keep_for <> ?2",
                  TEXT(project_directory), INTEGER(context->retention.run_retention));
    record_killed_runs(context, project_directory);
    store_execute(store, "DELETE FROM fetches WHERE until < ?1", INTEGER(context->now));
    batch_writer_commit(writer);
    batch_writer_begin_reading(writer);
    remove_runs(context, store_query(store, SELECT_RUNS FINISHED_RUNS " AND ended_at + keep_for < ?1",
                                     INTEGER(context->now)));
    batch_writer_begin_reading(writer);
    remove_entries(context, store_query(store, SELECT_ENTRIES " WHERE fresh_until < ?1 AND fetched_at < ?1",
                                        INTEGER(context->now - context->retention.cache_retention)));
}

bool prune(Store *store, RetentionPolicy retention, const char *project_directory, Time now,
           PruneStats *stats, Error **error) {
    PruneContext context = {{.store = store}, retention, .now = now};
    remove_expired(&context, project_directory);
    do
        context.stats.remaining_bytes = sweep_unreferenced_rows(&context.writer, get_prunable_size, &context);
    while (context.stats.remaining_bytes > (int64_t)retention.max_bytes && evict_batch(&context));
    *stats = context.stats;
    return !context.writer.failure || error_propagate(error, context.writer.failure);
}

bool prune_try_claim_daily(Store *store, Time now) {
    store_begin(store);
    Time last = store_execute_plain(store, "SELECT pruned_at FROM upkeep");
    bool is_due = now - last >= DAY || now < last;
    if (is_due)
        store_execute(store, "UPDATE upkeep SET pruned_at = ?1", INTEGER(now));
    return store_commit(store, false, NULL) && is_due && last;
}

bool prune_run(Store *store, int64_t id, Error **error) {
    store_begin(store);
    g_autoptr(Run) run = run_read(store, id);
    bool is_running = run && run->state == RUN_IS_RUNNING;
    if (!is_running)
        remove_all_but_journal(store, id);
    // These run ids will be reused, so their journals cannot wait for a sweep.
    store_execute_plain(store, "DELETE FROM journal WHERE run > (SELECT COALESCE(max(id), 0) FROM runs)");
    return store_commit(store, false, error) &&
           (!is_running || fail(error, ERROR_INVALID_CONFIG, "run %" PRId64 " is running", id));
}

static bool has_run_in_progress(Store *store) {
    g_auto(Rows) rows = store_query_values(store, "SELECT holder FROM runs WHERE state = 'running'", NULL);
    while (rows_next(&rows))
        if (peers_is_alive(store_get_peers(store), rows_get_integer(&rows, 0)))
            return true;
    return false;
}

bool prune_shrink_store(Store *store) {
    store_begin_reading(store);
    bool would_block = !store_is_shared(store) && has_run_in_progress(store);
    store_commit(store, false, NULL);
    if (!would_block)
        store_compact(store, true);
    return !would_block;
}
