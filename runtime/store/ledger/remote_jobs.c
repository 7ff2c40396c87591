#include "store/ledger/remote_jobs.h"

// How long after its deadline a job's failure is still refunded.
#define REFUND_PERIOD (31 * DAY)

bool remote_job_inherits_charge(const Operation *operation, const Limit *limit) {
    // A limit without `only` applies to every request, including the polls.
    return operation->started_job &&
           (limit->kind == LIMIT_CREDITS ? operation->refund_failure
                                         : limit->kind == LIMIT_CONCURRENT && limit->operation_names);
}

// While the request that starts a job is in flight, its slot is counted in `flights`.
static bool is_in_flight(const Counter *counter, int64_t peer) {
    return peer && peers_is_alive(store_get_peers(counter->store), peer);
}

void remote_jobs_load(Counter *counter, Time now) {
    RemoteJobUsage *jobs = &counter->jobs;
    *jobs = (RemoteJobUsage){.earliest_deadline = FOREVER};
    g_auto(Rows) rows = store_query(counter->store,
                                    "SELECT peer, amount, until, heard, job FROM remote_jobs"
                                    " WHERE counter = ?1 AND until > ?2 ORDER BY heard",
                                    INTEGER(counter->id), INTEGER(now));
    while (rows_next(&rows)) {
        if (is_in_flight(counter, rows_get_integer(&rows, 0)))
            continue;
        jobs->units += rows_get_integer(&rows, 1);
        jobs->earliest_deadline = MIN(jobs->earliest_deadline, rows_get_integer(&rows, 2));
        jobs->last_updated_at = rows_get_integer(&rows, 3);
        jobs->last_id = g_intern_string(rows_get_text(&rows, 4));
    }
}

int64_t remote_job_insert_pending(Counter *counter, const RemoteJob *kind, int64_t amount, Time now) {
    store_require_durable(counter->store);
    store_execute(counter->store, "DELETE FROM remote_jobs WHERE counter = ?1 AND until < ?2",
                  INTEGER(counter->id), INTEGER(now - REFUND_PERIOD));
    return store_insert(counter->store,
                        "INSERT INTO remote_jobs (counter, kind, job, peer, amount, until, heard, run)"
                        " VALUES (?1, ?2, '', ?3, ?4, ?5, ?5, ?6)",
                        INTEGER(counter->id), TEXT(kind->name),
                        INTEGER(peers_get_own_id(store_get_peers(counter->store))), INTEGER(amount),
                        INTEGER(now), INTEGER(counter->run));
}

void remote_job_set_deadline(Counter *counter, int64_t row_id, Time until) {
    store_execute(counter->store, "UPDATE remote_jobs SET until = ?2 WHERE id = ?1", INTEGER(row_id),
                  INTEGER(until));
}

void remote_job_confirm(Counter *counter, int64_t row_id, const char *id, Time now) {
    store_execute(counter->store, "UPDATE remote_jobs SET job = ?2, peer = 0, heard = ?3 WHERE id = ?1",
                  INTEGER(row_id), TEXT(id ? id : ""), INTEGER(now));
}

void remote_job_delete(Counter *counter, int64_t row_id) {
    store_execute(counter->store, "DELETE FROM remote_jobs WHERE id = ?1", INTEGER(row_id));
}

void remote_job_touch(Counter *counter, const RemoteJob *kind, const char *id, Time now) {
    store_execute(counter->store,
                  "UPDATE remote_jobs SET heard = ?4 WHERE counter = ?1 AND kind = ?2 AND job = ?3",
                  INTEGER(counter->id), TEXT(kind->name), TEXT(id), INTEGER(now));
}

int64_t remote_job_end(Counter *counter, const RemoteJob *kind, const char *id) {
    g_auto(Rows) rows =
        store_query(counter->store,
                    "DELETE FROM remote_jobs WHERE counter = ?1 AND kind = ?2 AND job = ?3 RETURNING amount",
                    INTEGER(counter->id), TEXT(kind->name), TEXT(id));
    int64_t amount = 0;
    while (rows_next(&rows))
        amount += rows_get_integer(&rows, 0);
    return amount;
}

void remote_jobs_evict(Counter *counter, int64_t amount, Time now) {
    g_autoptr(GArray) evicted_ids = g_array_new(false, false, sizeof(int64_t));
    Rows rows = store_query(
        counter->store,
        "SELECT id, peer, amount FROM remote_jobs WHERE counter = ?1 AND until > ?2 ORDER BY heard",
        INTEGER(counter->id), INTEGER(now));
    while (amount > 0 && rows_next(&rows)) {
        int64_t row_id = rows_get_integer(&rows, 0);
        if (is_in_flight(counter, rows_get_integer(&rows, 1)))
            continue;
        g_array_append_val(evicted_ids, row_id);
        amount -= rows_get_integer(&rows, 2);
    }
    rows_end(&rows);
    for (guint i = 0; i < evicted_ids->len; i++)
        remote_job_delete(counter, g_array_index(evicted_ids, int64_t, i));
}
