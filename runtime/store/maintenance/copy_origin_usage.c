// Copies one counter's usage by origin store, omitting what the target already has.
#include <inttypes.h>

#include "store/ledger/counter.h"
#include "store/ledger/usage_by_origin.h"
#include "store/maintenance/copy_internal.h"

typedef struct {
    Time until;
    int64_t amount;
} OriginUsage;

static char *format_key(const char *origin, Time origin_until, const char *value) {
    return g_strdup_printf("%s %" PRId64 " %s", origin, origin_until, value);
}

// Both queries of `shares` begin with these three columns.
static char *read_key(const Rows *row) {
    return format_key(rows_get_text(row, 0), rows_get_integer(row, 1), rows_get_text(row, 2));
}

static GHashTable *read_origin_usage(Store *store, int64_t counter) {
    GHashTable *existing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(Rows) rows =
        store_query(store, "SELECT origin, origin_until, value, until, amount FROM shares WHERE counter = ?1",
                    INTEGER(counter));
    while (rows_next(&rows))
        g_hash_table_insert(
            existing, read_key(&rows),
            g_memdup2(&(OriginUsage){rows_get_integer(&rows, 3), .amount = rows_get_integer(&rows, 4)},
                      sizeof(OriginUsage)));
    return existing;
}

#define MATCHES_USAGE "s.counter = ?1 AND s.until = spent.until AND s.value = spent.value"

// Each usage entry's amounts by origin, including the source store's own (?2). Omits those of the target
// (?3), whose own record is authoritative.
static const char SELECT_ORIGIN_USAGE[] =
    "SELECT origin, origin_until, s.value, s.until, s.amount, spent.amount, run FROM " COUNTER_USAGE
    " JOIN shares s ON " MATCHES_USAGE " WHERE origin NOT IN ('', ?3) UNION ALL"
    " SELECT ?2, until, value, until,"
    " amount - (SELECT CAST(COALESCE(sum(s.amount), 0) AS BIGINT) FROM shares s WHERE " MATCHES_USAGE
    "), amount, run"
    " FROM " COUNTER_USAGE " ORDER BY 4, 3";

// `max_amount` is what the usage entry still has in `from`, which after a correction there is less than the
// sum of its origins. Returns the amount added.
static int64_t add_origin_usage(const Copy *copy, IdPair counter, GHashTable *existing, const Rows *row,
                                int64_t max_amount) {
    g_autofree char *key = read_key(row);
    const OriginUsage *found = g_hash_table_lookup(existing, key);
    OriginUsage previous =
        found ? *found : (OriginUsage){.until = shift_time(rows_get_integer(row, 3), counter.offset)};
    int64_t growth = rows_get_integer(row, 4) - previous.amount, added = MAX(MIN(max_amount, growth), 0);
    if (growth <= 0)
        return 0;
    const char *value = rows_get_text(row, 2);
    store_execute(copy->to,
                  "INSERT INTO shares VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
                  " ON CONFLICT (counter, until, value, origin, origin_until) DO UPDATE SET amount = ?6",
                  INTEGER(counter.to), INTEGER(previous.until), TEXT(value), rows_get_value(row, 0),
                  rows_get_value(row, 1), rows_get_value(row, 4));
    usage_by_origin_adjust(copy->to, counter.to, previous.until, value, added - growth);
    if (added && previous.until != BALANCE_EXPIRY)
        usage_entry_insert(copy->to, counter.to, previous.until, value, added,
                           copy_map_run_id(copy, rows_get_integer(row, 6)));
    return added;
}

// Deletes the rows of `shares` whose usage entries have expired in both stores.
static void delete_expired_rows(const Copy *copy, IdPair counter) {
    Time earliest_expiry =
        store_execute(copy->from, "SELECT min(until) FROM holds WHERE counter = ?1", INTEGER(counter.from));
    store_execute(
        copy->to,
        "DELETE FROM shares WHERE counter = ?1 AND until > 0 AND until < ?2"
        " AND until < (SELECT seen FROM providers p JOIN counters c ON p.id = provider WHERE c.id = ?1)"
        " AND NOT EXISTS (SELECT 1 FROM holds WHERE counter = ?1 AND until = shares.until)",
        INTEGER(counter.to),
        INTEGER(earliest_expiry ? shift_time(earliest_expiry, counter.offset) : FOREVER));
}

int64_t copy_origin_usage(const Copy *copy, IdPair counter) {
    delete_expired_rows(copy, counter);
    g_autoptr(GHashTable) existing = read_origin_usage(copy->to, counter.to);
    g_auto(Rows) rows = store_query(copy->from, SELECT_ORIGIN_USAGE, INTEGER(counter.from),
                                    TEXT(copy->from_identity), TEXT(copy->to_identity));
    g_autoptr(GString) value = g_string_new(NULL);
    int64_t total = 0, total_before_entry = 0;
    for (Time until = BALANCE_EXPIRY; rows_next(&rows);) {
        if (rows_get_integer(&rows, 3) != until || !g_str_equal(rows_get_text(&rows, 2), value->str))
            total_before_entry = total;
        until = rows_get_integer(&rows, 3);
        g_string_assign(value, rows_get_text(&rows, 2));
        total += add_origin_usage(copy, counter, existing, &rows,
                                  rows_get_integer(&rows, 5) - (total - total_before_entry));
    }
    return total;
}
