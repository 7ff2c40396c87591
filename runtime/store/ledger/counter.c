#include "store/ledger/counter.h"

#include "quota/charge.h"
#include "store/ledger/remote_jobs.h"

#define WHERE_ENTRY " WHERE counter = ?1 AND until = ?2 AND value = ?3"
#define RELEASED_UNITS "CASE WHEN h.value = '' THEN h.amount WHEN " IS_LAST_USE " THEN 1 ELSE 0 END"

static const char *get_kind_name(const Limit *limit) {
    return limit_has_window(limit) ? "window" : limit->kind == LIMIT_CREDITS ? "credits" : "concurrent";
}

static bool tracks_in_flight(const Limit *limit) {
    return limit->kind == LIMIT_CONCURRENT || limit->uses_rate_headers || limit->sync.operation;
}

Counter *counter_new(Store *store, const char *account, const Limit *limit) {
    Counter *counter = g_new0(Counter, 1);
    counter->store = store;
    counter->account = g_strdup(account);
    counter->limit = limit;
    counter->changes = g_array_new(false, false, sizeof(UsageEntry));
    return counter;
}

void counter_free(Counter *counter) {
    g_array_unref(counter->changes);
    g_free(counter->account);
    g_free(counter);
}

bool counter_matches(const Counter *counter, const char *account, const Limit *limit) {
    return g_str_equal(counter->limit->name, limit->name) && g_str_equal(counter->account, account) &&
           g_str_equal(get_kind_name(counter->limit), get_kind_name(limit));
}

#define COUNTER_KEY(counter, provider_id)                                         \
    INTEGER(provider_id), TEXT((counter)->account), TEXT((counter)->limit->name), \
        TEXT(get_kind_name((counter)->limit))

static const char SELECT_ROW[] =
    "SELECT id, used, learned_max, remainder, remainder_until, remainder_heard, unreported, travelling,"
    " arrived_by, reserved_until, (SELECT min(until) FROM holds WHERE counter = id),"
    " (SELECT amount FROM holds WHERE counter = id AND until = ?5 AND value = '')"
    " FROM counters WHERE provider = ?1 AND account = ?2 AND name = ?3 AND kind = ?4";
static const char SELECT_IN_FLIGHT[] = "SELECT peer, amount FROM flights WHERE counter = ?1";
static const char SELECT_ENTRY_AMOUNT[] = "SELECT amount FROM holds" WHERE_ENTRY;

void counter_prefetch(const Counter *counter, int64_t provider_id) {
    store_prefetch(counter->store, SELECT_ROW, COUNTER_KEY(counter, provider_id),
                   INTEGER(counter->last_charge_until));
    if (tracks_in_flight(counter->limit))
        store_prefetch(counter->store, SELECT_IN_FLIGHT, INTEGER(counter->id));
}

// Returns the earliest expiry of its usage entries, or FOREVER.
static Time load_row(Counter *counter, int64_t provider_id) {
    counter->cached_entry = (UsageEntry){.until = counter->last_charge_until};
    g_auto(Rows) rows = store_query(counter->store, SELECT_ROW, COUNTER_KEY(counter, provider_id),
                                    INTEGER(counter->cached_entry.until));
    Time earliest_expiry = 0;
    if (rows_next(&rows)) {
        earliest_expiry = rows_get_integer(&rows, 10);
        counter->cached_entry.amount = rows_get_integer(&rows, 11);
        counter->id = rows_get_integer(&rows, 0);
        counter->row = (CounterRow){
            rows_get_integer(&rows, 1),
            rows_get_integer(&rows, 2),
            {rows_get_integer(&rows, 3), rows_get_integer(&rows, 4), rows_get_integer(&rows, 5)},
            {rows_get_integer(&rows, 6), rows_get_integer(&rows, 7), rows_get_integer(&rows, 8)}};
        counter->reserved_until = rows_get_integer(&rows, 9);
    } else {
        counter->id = store_insert(
            counter->store, "INSERT INTO counters (provider, account, name, kind) VALUES (?1, ?2, ?3, ?4)",
            COUNTER_KEY(counter, provider_id));
        counter->row = (CounterRow){.learned_max = NOT_LEARNED};
    }
    counter->stored_row = counter->row;
    return earliest_expiry ? earliest_expiry : FOREVER;
}

static void expire_usage(Counter *counter, bool keeps_rows) {
    const Value range[] = {INTEGER(counter->id), INTEGER(counter->expired_through), {0}};
    counter->expired_units = rows_consume_integer(store_query_values(
        counter->store, "SELECT sum(" RELEASED_UNITS ") FROM holds h WHERE counter = ?1 AND until <= ?2",
        range));
    if (keeps_rows || (!counter->expired_units && !counter->limit->distinct))
        return;
    rows_consume_integer(
        store_query_values(counter->store, "DELETE FROM holds WHERE counter = ?1 AND until <= ?2", range));
    counter->row.used -= counter->expired_units;
    counter->expired_units = 0;
    if (counter->cached_entry.until <= counter->expired_through)
        counter->cached_entry.amount = 0;
}

static void save_in_flight(Counter *counter, int64_t peer, int64_t amount) {
    if (amount)
        store_execute(
            counter->store,
            "INSERT INTO flights VALUES (?1, ?2, ?3) ON CONFLICT (counter, peer) DO UPDATE SET amount = ?3",
            INTEGER(counter->id), INTEGER(peer), INTEGER(amount));
    else
        store_execute(counter->store, "DELETE FROM flights WHERE counter = ?1 AND peer = ?2",
                      INTEGER(counter->id), INTEGER(peer));
}

static void load_in_flight(Counter *counter, Time now) {
    const Peers *peers = store_get_peers(counter->store);
    g_auto(Rows) rows = store_query(counter->store, SELECT_IN_FLIGHT, INTEGER(counter->id));
    while (rows_next(&rows)) {
        int64_t peer = rows_get_integer(&rows, 0), amount = rows_get_integer(&rows, 1);
        if (peer == peers_get_own_id(peers)) {
            counter->stored_in_flight = amount;
        } else if (peers_is_alive(peers, peer)) {
            counter->peers_in_flight += amount;
            counter->other_peer = peer;
        } else {
            counter_spend_unreported(counter, amount, now + MAX_REQUEST_LATENCY, now);
            save_in_flight(counter, peer, 0);
        }
    }
}

void counter_load(Counter *counter, int64_t provider_id, const Timebase *timebase, Time now) {
    counter->is_loaded = true;
    counter->stored_in_flight = counter->peers_in_flight = counter->other_peer = counter->expired_units = 0;
    Time earliest_expiry = load_row(counter, provider_id);
    if (limit_has_window(counter->limit)) {
        counter->expired_through = limit_get_expiry_cutoff(counter->limit, now, timebase->skew);
        if (earliest_expiry <= counter->expired_through)
            expire_usage(counter, timebase->clock_uncertainty > 0);
    }
    if (tracks_in_flight(counter->limit))
        load_in_flight(counter, now);
    if (counter->limit->kind == LIMIT_CONCURRENT && !counter->limit->uses_rate_headers)
        remote_jobs_load(counter, now);
}

void usage_entry_insert(Store *store, int64_t counter_id, Time until, const char *value, int64_t amount,
                        int64_t run) {
    store_execute(store,
                  "INSERT INTO holds VALUES (?1, ?2, ?3, ?4, ?5)"
                  " ON CONFLICT (counter, until, value) DO UPDATE SET amount = holds.amount + ?4",
                  INTEGER(counter_id), INTEGER(until), TEXT(value), INTEGER(amount), INTEGER(run));
}

static bool is_cached_entry(const Counter *counter, Time until, const char *value) {
    return !*value && until == counter->cached_entry.until;
}

static void insert_usage(Counter *counter, Time until, const char *value, int64_t amount) {
    usage_entry_insert(counter->store, counter->id, until, value, amount, *value ? counter->run : 0);
    if (is_cached_entry(counter, until, value))
        counter->cached_entry.amount += amount;
}

// Returns how much of `amount` was deleted. Avoids RETURNING, for which SQLite creates a temporary table.
static int64_t delete_usage(Counter *counter, Time until, const char *value, int64_t amount) {
    Store *store = counter->store;
    const Value *key = VALUES(INTEGER(counter->id), INTEGER(until), TEXT(value));
    int64_t stored_amount = is_cached_entry(counter, until, value)
                                ? counter->cached_entry.amount
                                : rows_consume_integer(store_query_values(store, SELECT_ENTRY_AMOUNT, key));
    if (stored_amount > amount)
        store_execute(store, "UPDATE holds SET amount = ?4" WHERE_ENTRY, key[0], key[1], key[2],
                      INTEGER(stored_amount - amount));
    else if (stored_amount)
        rows_consume_integer(store_query_values(store, "DELETE FROM holds" WHERE_ENTRY, key));
    if (is_cached_entry(counter, until, value))
        counter->cached_entry.amount -= MIN(stored_amount, amount);
    return MIN(stored_amount, amount);
}

static void write_changes(Counter *counter) {
    const UsageEntry *changes = (const UsageEntry *)(void *)counter->changes->data;
    guint count = counter->changes->len;
    for (guint i = 0; i < count; i++)
        if (changes[i].amount > 0)
            insert_usage(counter, changes[i].until, NO_VALUE, changes[i].amount);
    for (guint i = 0; i < count; i++)
        if (changes[i].amount < 0 && !is_cached_entry(counter, changes[i].until, NO_VALUE))
            store_prefetch(counter->store, SELECT_ENTRY_AMOUNT, INTEGER(counter->id),
                           INTEGER(changes[i].until), TEXT(NO_VALUE));
    for (guint i = 0; i < count; i++)
        if (changes[i].amount < 0)
            counter->row.used -= delete_usage(counter, changes[i].until, NO_VALUE, -changes[i].amount);
    g_array_set_size(counter->changes, 0);
}

static void add_change(Counter *counter, UsageEntry change) {
    for (guint i = counter->changes->len; i-- > 0;) {
        UsageEntry *existing = &g_array_index(counter->changes, UsageEntry, i);
        if (existing->until == change.until && (existing->amount > 0) == (change.amount > 0)) {
            existing->amount += change.amount;
            return;
        }
    }
    g_array_append_val(counter->changes, change);
}

void counter_save(Counter *counter) {
    write_changes(counter);
    const CounterRow *row = &counter->row;
    if (memcmp(row, &counter->stored_row, sizeof *row) != 0)
        store_execute(
            counter->store,
            "UPDATE counters SET used = ?2, learned_max = ?3, remainder = ?4, remainder_until = ?5,"
            " remainder_heard = ?6, unreported = ?7, travelling = ?8, arrived_by = ?9 WHERE id = ?1",
            INTEGER(counter->id), INTEGER(row->used), INTEGER(row->learned_max),
            INTEGER(row->reported.remaining), INTEGER(row->reported.expires_at),
            INTEGER(row->reported.updated_at), INTEGER(row->unreported.total),
            INTEGER(row->unreported.in_transit), INTEGER(row->unreported.arrived_by));
    if (tracks_in_flight(counter->limit) && counter->in_flight != counter->stored_in_flight)
        save_in_flight(counter, peers_get_own_id(store_get_peers(counter->store)), counter->in_flight);
    counter->is_loaded = false;
}

int64_t counter_get_max(const Counter *counter) {
    const Limit *limit = counter->limit;
    bool may_change = limit->uses_rate_headers || limit->sync.max || limit->kind == LIMIT_CREDITS;
    return may_change && counter->row.learned_max != NOT_LEARNED ? counter->row.learned_max : limit->max;
}

bool counter_is_known(const Counter *counter, Time now) {
    return !counter->limit->is_unknown || counter->row.learned_max != NOT_LEARNED ||
           reported_quota_is_current(counter->row.reported, now);
}

int64_t counter_get_in_flight(const Counter *counter) {
    return counter->in_flight + counter->peers_in_flight;
}

// A lower bound, since releases count only once they are written.
static int64_t get_min_local_remaining(const Counter *counter) {
    return counter_get_max(counter) - (counter->limit->kind == LIMIT_CONCURRENT
                                           ? counter_get_in_flight(counter) + counter->jobs.units
                                           : counter->row.used - counter->expired_units);
}

int64_t counter_get_local_remaining(Counter *counter) {
    write_changes(counter);
    return get_min_local_remaining(counter);
}

int64_t counter_get_remaining(Counter *counter, Time now) {
    return reported_quota_is_current(counter->row.reported, now)
               ? counter->row.reported.remaining - counter_get_in_flight(counter)
               : counter_get_local_remaining(counter);
}

bool counter_has_capacity(Counter *counter, int64_t amount, Time now) {
    return (!reported_quota_is_current(counter->row.reported, now) &&
            get_min_local_remaining(counter) >= amount) ||
           counter_get_remaining(counter, now) >= amount;
}

void counter_spend_unreported(Counter *counter, int64_t amount, Time arrives_by, Time now) {
    CounterRow *row = &counter->row;
    row->reported = reported_quota_subtract(row->reported, amount, now);
    // Most servers send no rate-limit headers, and their calls should not cost a write.
    if (counter->limit == &SERVER_LIMIT ? row->reported.updated_at != 0 : counter->limit->uses_rate_headers)
        row->unreported = unreported_usage_add(row->unreported, amount, arrives_by, now);
}

static Time get_last_expiry(Counter *counter, const char *value) {
    return store_execute(counter->store,
                         "SELECT max(until) FROM holds WHERE counter = ?1 AND value = ?2 AND value <> ''",
                         INTEGER(counter->id), TEXT(value));
}

bool counter_contains_value(Counter *counter, const char *value) {
    return get_last_expiry(counter, value) > counter->expired_through;
}

Time counter_find_release_time(Counter *counter, int64_t amount) {
    write_changes(counter);
    g_auto(Rows) rows =
        store_query(counter->store,
                    "SELECT until, CASE WHEN value = '' THEN amount ELSE 1 END FROM holds h"
                    " WHERE counter = ?1 AND until > ?2 AND (value = '' OR " IS_LAST_USE ")"
                    " ORDER BY until LIMIT ?3",
                    INTEGER(counter->id), INTEGER(counter->expired_through), INTEGER(MAX(amount, 1)));
    while (rows_next(&rows))
        if ((amount -= rows_get_integer(&rows, 1)) <= 0)
            return rows_get_integer(&rows, 0);
    return FOREVER;
}

void counter_add_usage(Counter *counter, Time until, const char *value, int64_t amount) {
    if (*value) {
        counter->row.used += !get_last_expiry(counter, value);
        insert_usage(counter, until, value, amount);
    } else if (amount) {
        counter->row.used += amount;
        add_change(counter, (UsageEntry){until, amount});
    }
}

void counter_release_usage(Counter *counter, Time until, const char *value, int64_t amount) {
    if (!*value)
        add_change(counter, (UsageEntry){until, -amount});
    else if (delete_usage(counter, until, value, amount))
        counter->row.used -= !get_last_expiry(counter, value);
}

void counter_delete_usage_before(Counter *counter, Time until, const char *value) {
    store_execute(counter->store,
                  "DELETE FROM holds WHERE counter = ?1 AND value = ?3 AND value <> '' AND until < ?2",
                  INTEGER(counter->id), INTEGER(until), TEXT(value));
}

void counter_clear(Counter *counter) {
    g_array_set_size(counter->changes, 0);
    store_execute(counter->store, "DELETE FROM holds WHERE counter = ?1", INTEGER(counter->id));
    counter->row =
        (CounterRow){.learned_max = counter->row.learned_max, .unreported = counter->row.unreported};
    counter->expired_units = counter->cached_entry.amount = 0;
}
