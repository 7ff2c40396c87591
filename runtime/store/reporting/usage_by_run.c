#include "store/reporting/usage_by_run.h"

#include "format/json/scan.h"
#include "format/json/write.h"
#include "store/ledger/counter.h"
#include "store/reporting/subtotals.h"
#include "store/runs/journal.h"

typedef struct {
    GString *out;
    int64_t unattributed; // used units not yet attributed to a run
    int64_t max_runs;
} RunList;

static bool needs_more_runs(const RunList *list) {
    return list->unattributed > 0 && list->max_runs > 0;
}

// `run` begins with the columns id and script.
static void append_run(RunList *list, const Rows *run, int64_t spent) {
    // The ledger's count takes precedence: it may have been corrected or the balance raised since.
    int64_t amount = MIN(spent, list->unattributed);
    if (!amount)
        return;
    list->unattributed -= amount;
    list->max_runs--;
    GString *out = g_string_append(list->out, list->out->str[list->out->len - 1] == '[' ? "{" : ",{");
    json_write_count(out, "run", rows_get_integer(run, 0), true);
    json_write_text(out, "script", rows_get_text(run, 1));
    json_write_count(out, "amount", amount, true);
    g_string_append_c(out, '}');
}

static void append_selected_runs(RunList *list, Rows selected) {
    g_auto(Rows) rows = selected;
    while (needs_more_runs(list) && rows_next(&rows))
        append_run(list, &rows, rows_get_integer(&rows, 2));
}

#define BY_RUN(subquery)                             \
    "SELECT id, script, sum(amount) FROM (" subquery \
    ") AS places JOIN runs ON id = run GROUP BY id, script ORDER BY id DESC"

static const char SELECT_DISTINCT_USAGE[] =
    BY_RUN("SELECT run, count(*) AS amount FROM holds h WHERE counter = ?1 AND run <> 0 AND " IS_LAST_USE
           " GROUP BY run");

// While the request that starts a job is in flight, its slot is counted in `flights`.
static const char SELECT_CONCURRENT_USAGE[] =
    BY_RUN("SELECT id AS run, amount FROM flights JOIN runs ON holder = peer WHERE counter = ?1 UNION ALL"
           " SELECT run, amount FROM remote_jobs j WHERE counter = ?1 AND until > ?2"
           " AND NOT EXISTS (SELECT 1 FROM flights WHERE counter = ?1 AND peer = j.peer)");

#define MATCHES_ACCOUNT "run = ?1 AND provider = ?2 AND payer = ?3"

// The calls of the run ?1 that ended at ?4 or later, by cost. A subtotal that began before is recounted from
// the journal.
static const char SELECT_COSTS[] =
    "SELECT cost, CASE WHEN since >= ?4 THEN calls ELSE (SELECT count(*) FROM journal WHERE " MATCHES_ACCOUNT
    " AND number BETWEEN s.first AND s.last AND cost = s.cost AND ended_at BETWEEN ?4 AND s.until) END"
    " FROM subtotals s WHERE " MATCHES_ACCOUNT " AND until >= ?4 UNION ALL"
    " SELECT cost, count(*) FROM journal WHERE " MATCHES_ACCOUNT " AND number > " LAST_SUBTOTALED_NUMBER
    " AND ended_at >= ?4 GROUP BY cost";

static int64_t sum_run_cost(Store *store, int64_t run, const Provider *provider, const Limit *limit,
                            Time since) {
    g_auto(Rows) rows = store_query(store, SELECT_COSTS, INTEGER(run), TEXT(provider->name),
                                    INTEGER(journal_compute_account_id(provider)), INTEGER(since));
    int64_t total = 0, cost_per_call;
    for (Slice amount; rows_next(&rows);)
        if (json_get_member(slice_from_string(rows_get_text(&rows, 0)), limit->name, &amount) &&
            json_parse_integer(amount, &cost_per_call))
            total += cost_per_call * rows_get_integer(&rows, 1);
    return total;
}

// A balance has no window, so all runs count.
static void append_runs_from_journals(RunList *list, Store *store, const Provider *provider,
                                      const Limit *limit, Time now) {
    Time since = limit->kind == LIMIT_CLOCK     ? window_get_containing(limit->span, limit->zone, now).start
                 : limit->kind == LIMIT_ROLLING ? now - limit->span
                                                : 0;
    g_auto(Rows) runs = store_query(
        store, "SELECT id, script FROM runs WHERE ended_at = 0 OR ended_at >= ?1 ORDER BY id DESC",
        INTEGER(since));
    while (needs_more_runs(list) && rows_next(&runs))
        append_run(list, &runs, sum_run_cost(store, rows_get_integer(&runs, 0), provider, limit, since));
}

void usage_by_run_write(Store *store, const Provider *provider, const LimitStatus *status, Time now,
                        int64_t max_runs, GString *out) {
    const Limit *limit = status->limit;
    RunList list = {g_string_append_c(out, '['), limit == &SERVER_LIMIT ? 0 : status->used, max_runs};
    if (needs_more_runs(&list) && limit->distinct)
        append_selected_runs(&list, store_query(store, SELECT_DISTINCT_USAGE, INTEGER(status->counter)));
    else if (needs_more_runs(&list) && limit->kind == LIMIT_CONCURRENT)
        append_selected_runs(&list, store_query(store, SELECT_CONCURRENT_USAGE, INTEGER(status->counter),
                                                INTEGER(status->now)));
    else if (needs_more_runs(&list))
        append_runs_from_journals(&list, store, provider, limit, now);
    g_string_append_c(out, ']');
}
