#include "store/maintenance/sweep.h"

// Deleting a body costs about one row's time for each of its pages, plus ROWS_PER_BODY for its index.
enum { ROWS_PER_TRANSACTION = 500, PAGE_BYTES = 4096, ROWS_PER_BODY = 4 };

// The pause between batches. A process that waits for the SQLite lock retries several times in this interval.
#define BATCH_INTERVAL MILLISECOND

// NOT IN would take PostgreSQL quadratic time, once the list outgrows its working memory. The order lets
// SQLite merge the lists, and it keeps a subquery's ORDER BY only with a LIMIT.
#define UNUSED_BODIES                                                     \
    "SELECT id FROM bodies EXCEPT SELECT body FROM journal EXCEPT SELECT" \
    " body FROM cache EXCEPT SELECT body FROM notes ORDER BY 1 LIMIT 9223372036854775807"

static void propagate_failure(BatchWriter *writer) {
    if (writer->failure)
        store_fail(writer->store, g_steal_pointer(&writer->failure));
}

void batch_writer_begin(BatchWriter *writer) {
    propagate_failure(writer);
    store_begin(writer->store);
    writer->row_count = 0;
}

void batch_writer_begin_reading(BatchWriter *writer) {
    propagate_failure(writer);
    store_begin_reading(writer->store);
}

void batch_writer_commit(BatchWriter *writer) {
    store_commit(writer->store, false, &writer->failure);
}

void batch_writer_commit_if_full(BatchWriter *writer, int64_t row_count) {
    writer->row_count += row_count;
    if (writer->row_count < ROWS_PER_TRANSACTION || store_get_error(writer->store))
        return;
    batch_writer_commit(writer);
    g_usleep(BATCH_INTERVAL);
    batch_writer_begin(writer);
}

// Consecutive entries of a journal, or bodies.
typedef struct {
    int64_t run;
    int64_t first, last;
    int64_t row_count;
} IdRange;

static GArray *find_orphaned_entries(Store *store) {
    GArray *found = g_array_new(false, false, sizeof(IdRange));
    g_auto(Rows) rows =
        store_query_values(store,
                           "SELECT run, (SELECT max(number) FROM journal WHERE run = lost.run)"
                           " FROM (SELECT DISTINCT run FROM journal EXCEPT SELECT id FROM runs) AS lost",
                           NULL);
    while (rows_next(&rows)) {
        for (int64_t first = 1, last; first <= rows_get_integer(&rows, 1); first = last + 1) {
            last = MIN(first + ROWS_PER_TRANSACTION - 1, rows_get_integer(&rows, 1));
            g_array_append_vals(found, &(IdRange){rows_get_integer(&rows, 0), first, last, last - first + 1},
                                1);
        }
    }
    return found;
}

static void sweep_journals(BatchWriter *writer) {
    batch_writer_begin_reading(writer);
    g_autoptr(GArray) orphaned = find_orphaned_entries(writer->store);
    batch_writer_commit(writer);
    batch_writer_begin(writer);
    for (guint i = 0; i < orphaned->len; i++) {
        IdRange range = g_array_index(orphaned, IdRange, i);
        store_execute(writer->store,
                      "DELETE FROM journal WHERE run = ?1 AND number BETWEEN ?2 AND ?3"
                      " AND NOT EXISTS (SELECT 1 FROM runs WHERE id = ?1)",
                      INTEGER(range.run), INTEGER(range.first), INTEGER(range.last));
        batch_writer_commit_if_full(writer, range.row_count);
    }
    batch_writer_commit(writer);
}

// Returns their size.
static int64_t find_unused_bodies(Store *store, GArray *found) {
    g_auto(Rows) rows = store_query_values(
        store, "SELECT id, length(bytes) FROM bodies WHERE id IN (" UNUSED_BODIES ") ORDER BY id", NULL);
    int64_t bytes = 0;
    for (IdRange *range = NULL; rows_next(&rows);) {
        int64_t id = rows_get_integer(&rows, 0), length = rows_get_integer(&rows, 1);
        if (!range || range->last + 1 != id || range->row_count >= ROWS_PER_TRANSACTION) {
            g_array_append_vals(found, &(IdRange){.first = id}, 1);
            range = &g_array_index(found, IdRange, found->len - 1);
        }
        range->last = id;
        range->row_count += ROWS_PER_BODY + length / PAGE_BYTES;
        bytes += length;
    }
    return bytes;
}

// An earlier sweeper removes nothing from now on.
static void set_sweeper(Store *store, int64_t peer) {
    store_execute(store, "UPDATE upkeep SET sweeper = ?1", INTEGER(peer));
    store_execute_plain(store, "DELETE FROM spared");
}

int64_t sweep_unreferenced_rows(BatchWriter *writer, int64_t (*measure)(Store *store, const void *data),
                                const void *data) {
    Store *store = writer->store;
    int64_t own_id = peers_get_own_id(store_get_peers(store));
    sweep_journals(writer);
    batch_writer_begin(writer);
    set_sweeper(store, own_id);
    batch_writer_commit(writer);

    g_autoptr(GArray) unused = g_array_new(false, false, sizeof(IdRange));
    batch_writer_begin_reading(writer);
    int64_t size = measure(store, data) - find_unused_bodies(store, unused);
    batch_writer_commit(writer);

    batch_writer_begin(writer);
    for (guint i = 0; i < unused->len; i++) {
        IdRange range = g_array_index(unused, IdRange, i);
        store_execute(store,
                      "DELETE FROM bodies WHERE id BETWEEN ?1 AND ?2 AND (SELECT sweeper FROM upkeep) = ?3"
                      " AND NOT EXISTS (SELECT 1 FROM spared WHERE body = id)",
                      INTEGER(range.first), INTEGER(range.last), INTEGER(own_id));
        batch_writer_commit_if_full(writer, range.row_count);
    }
    if (store_execute_plain(store, "SELECT sweeper FROM upkeep") == own_id)
        set_sweeper(store, 0);
    batch_writer_commit(writer);
    return size;
}

// The ids that this frees may be reused, so any sweep in progress must stop.
void sweep_bodies_now(Store *store) {
    set_sweeper(store, 0);
    store_execute_plain(store, "DELETE FROM bodies WHERE id IN (" UNUSED_BODIES ")");
}

int64_t sweep_retain_body(Store *store, int64_t body) {
    if (body)
        store_execute(store,
                      "INSERT INTO spared SELECT ?1 FROM upkeep WHERE sweeper <> 0 ON CONFLICT DO NOTHING",
                      INTEGER(body));
    return body;
}
