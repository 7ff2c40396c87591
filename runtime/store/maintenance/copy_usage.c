// Adds one store's usage to another's.
//
// If two stores have used one account independently, its usage is their sum. See
// store/ledger/usage_by_origin.h for how duplicates are avoided.
#include "store/ledger/counter.h"
#include "store/ledger/usage_by_origin.h"
#include "store/maintenance/copy_internal.h"

// A smaller offset between two machines' clocks counts as 0.
#define MIN_CLOCK_OFFSET SECOND

// This and add_balance return whether the usage has increased.
static bool add_usage_entries(const Copy *copy, IdPair counter) {
    bool has_grown = copy_origin_usage(copy, counter) > 0;
    store_execute(copy->to,
                  "UPDATE counters SET used = (SELECT COALESCE(sum(CASE WHEN value = '' THEN amount END), 0)"
                  " + count(DISTINCT NULLIF(value, '')) FROM holds WHERE counter = ?1) WHERE id = ?1",
                  INTEGER(counter.to));
    return has_grown;
}

// The resulting balance is no higher than it was in either store.
static bool add_balance(const Copy *copy, IdPair counter, int64_t used, int64_t source_max) {
    int64_t growth = copy_origin_usage(copy, counter);
    g_auto(Rows) rows =
        store_query(copy->to, "SELECT used, learned_max FROM counters WHERE id = ?1", INTEGER(counter.to));
    if (!rows_next(&rows))
        return false;
    int64_t before = rows_get_integer(&rows, 0);
    int64_t min_used = source_max == NOT_LEARNED ? used : used + rows_get_integer(&rows, 1) - source_max;
    int64_t after = MAX(before + growth, min_used);
    store_execute(copy->to, "UPDATE counters SET used = ?2 WHERE id = ?1", INTEGER(counter.to),
                  INTEGER(after));
    usage_by_origin_adjust(copy->to, counter.to, BALANCE_EXPIRY, NO_VALUE, after - before - growth);
    return after > before;
}

static void add_remote_jobs(const Copy *copy, IdPair counter) {
    g_auto(Rows) rows = store_query(
        copy->from, "SELECT kind, job, amount, until, heard, run FROM remote_jobs WHERE counter = ?1",
        INTEGER(counter.from));
    while (rows_next(&rows))
        store_execute(copy->to,
                      "INSERT INTO remote_jobs (counter, kind, job, amount, until, heard, run, peer)"
                      " SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, 0 WHERE NOT EXISTS (SELECT 1 FROM remote_jobs"
                      " WHERE counter = ?1 AND kind = ?2 AND job = ?3 AND (job <> '' OR until = ?5))",
                      INTEGER(counter.to), rows_get_value(&rows, 0), rows_get_value(&rows, 1),
                      rows_get_value(&rows, 2),
                      INTEGER(shift_time(rows_get_integer(&rows, 3), counter.offset)),
                      INTEGER(shift_time(rows_get_integer(&rows, 4), counter.offset)),
                      INTEGER(copy_map_run_id(copy, rows_get_integer(&rows, 5))));
}

static void add_reservations(const Copy *copy, IdPair counter) {
    g_auto(Rows) rows = store_query(
        copy->from, "SELECT project, job, due, since, until, amount, spent FROM reserves WHERE counter = ?1",
        INTEGER(counter.from));
    while (rows_next(&rows)) {
        store_execute(copy->to,
                      "INSERT INTO reserves VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO NOTHING",
                      rows_get_value(&rows, 0), rows_get_value(&rows, 1), rows_get_value(&rows, 2),
                      INTEGER(counter.to), rows_get_value(&rows, 3), rows_get_value(&rows, 4),
                      rows_get_value(&rows, 5), rows_get_value(&rows, 6));
        store_execute(copy->to,
                      "UPDATE counters SET reserved_until = ?2 WHERE id = ?1 AND reserved_until < ?2",
                      INTEGER(counter.to), rows_get_value(&rows, 4));
    }
}

static ReportedQuota read_reported_quota(const Rows *row, int first_column, Duration offset) {
    return (ReportedQuota){rows_get_integer(row, first_column),
                           shift_time(rows_get_integer(row, first_column + 1), offset),
                           shift_time(rows_get_integer(row, first_column + 2), offset)};
}

// The report that was updated last need not be the newer, so of two for one window the lower is kept.
static ReportedQuota merge_reported_quotas(ReportedQuota a, ReportedQuota b) {
    return a.updated_at < b.updated_at ? reported_quota_merge(a, b, 0) : reported_quota_merge(b, a, 0);
}

static int64_t add_counter_row(const Copy *copy, IdPair provider, const Rows *row) {
    g_auto(Rows) added = store_query(
        copy->to,
        "INSERT INTO counters (provider, account, name, kind, learned_max) VALUES (?1, ?2, ?3, ?4, ?5)"
        " ON CONFLICT (provider, account, name, kind) DO UPDATE SET"
        " learned_max = CASE WHEN counters.learned_max < 0 THEN ?5 ELSE counters.learned_max END"
        " RETURNING id, remainder, remainder_until, remainder_heard",
        INTEGER(provider.to), rows_get_value(row, 1), rows_get_value(row, 2), rows_get_value(row, 3),
        rows_get_value(row, 5));
    if (!rows_next(&added))
        return 0;
    ReportedQuota reported = merge_reported_quotas(read_reported_quota(&added, 1, 0),
                                                   read_reported_quota(row, 6, provider.offset));
    store_execute(
        copy->to,
        "UPDATE counters SET remainder = ?2, remainder_until = ?3, remainder_heard = ?4 WHERE id = ?1",
        rows_get_value(&added, 0), INTEGER(reported.remaining), INTEGER(reported.expires_at),
        INTEGER(reported.updated_at));
    return rows_get_integer(&added, 0);
}

static void add_counters(Copy *copy, IdPair provider) {
    g_auto(Rows) rows = store_query(copy->from,
                                    "SELECT id, account, name, kind, used, learned_max, remainder,"
                                    " remainder_until, remainder_heard FROM counters WHERE provider = ?1",
                                    INTEGER(provider.from));
    while (rows_next(&rows)) {
        IdPair counter = {rows_get_integer(&rows, 0), add_counter_row(copy, provider, &rows),
                          provider.offset};
        if (g_str_equal(rows_get_text(&rows, 3), "credits")) {
            // A remote job's pending refund is not copied, or it would be refunded once in every store.
            copy->stats.limit_count +=
                add_balance(copy, counter, rows_get_integer(&rows, 4), rows_get_integer(&rows, 5));
        } else {
            copy->stats.limit_count += add_usage_entries(copy, counter);
            add_remote_jobs(copy, counter);
        }
        add_reservations(copy, counter);
    }
}

static void add_pauses(const Copy *copy, IdPair provider) {
    g_auto(Rows) rows = store_query(
        copy->from, "SELECT account, limit_name, operation, until, code FROM pauses WHERE provider = ?1",
        INTEGER(provider.from));
    while (rows_next(&rows))
        store_execute(copy->to,
                      "INSERT INTO pauses VALUES (?1, ?2, ?3, ?4, ?5, ?6, 0)"
                      " ON CONFLICT (provider, account, limit_name, operation)"
                      " DO UPDATE SET until = ?5, code = ?6 WHERE pauses.until < ?5",
                      INTEGER(provider.to), rows_get_value(&rows, 0), rows_get_value(&rows, 1),
                      rows_get_value(&rows, 2),
                      INTEGER(shift_time(rows_get_integer(&rows, 3), provider.offset)),
                      rows_get_value(&rows, 4));
}

// `clock_offset` is the clock of `to` minus that of `from`. Every usage entry keeps its remaining duration.
static IdPair add_provider_row(const Copy *copy, const Rows *row, Duration clock_offset) {
    Duration shift = rows_get_integer(row, 3), skew = rows_get_integer(row, 4);
    bool was_corrected = shift || skew;
    g_auto(Rows) added =
        store_query(copy->to,
                    "INSERT INTO providers (name, url_digest, skew) VALUES (?1, ?2, ?3)"
                    " ON CONFLICT (name, url_digest) DO UPDATE SET name = ?1 RETURNING id, shift",
                    rows_get_value(row, 1), rows_get_value(row, 2),
                    INTEGER(was_corrected ? skew + shift - clock_offset : 0));
    return rows_next(&added) ? (IdPair){rows_get_integer(row, 0), rows_get_integer(&added, 0),
                                        clock_offset + rows_get_integer(&added, 1) - shift}
                             : (IdPair){0};
}

static Duration measure_clock_offset(Store *from, Store *to) {
    Clock *from_clock = clock_new_real(), *to_clock = clock_new_real();
    store_sync_clock(from, from_clock);
    store_sync_clock(to, to_clock);
    Duration clock_offset = clock_now(to_clock) - clock_now(from_clock);
    store_sync_clock(from, NULL);
    store_sync_clock(to, NULL);
    clock_free(from_clock);
    clock_free(to_clock);
    return ABS(clock_offset) < MIN_CLOCK_OFFSET ? 0 : clock_offset;
}

void copy_usage(Copy *copy) {
    Duration clock_offset = measure_clock_offset(copy->from, copy->to);
    g_auto(Rows) rows =
        store_query_values(copy->from, "SELECT id, name, url_digest, shift, skew FROM providers", NULL);
    while (rows_next(&rows)) {
        IdPair provider = add_provider_row(copy, &rows, clock_offset);
        add_counters(copy, provider);
        add_pauses(copy, provider);
    }
    store_notify_after_commit(copy->to);
}
