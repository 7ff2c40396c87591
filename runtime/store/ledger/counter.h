// The usage of one limit in the ledger. It is loaded at its first use in a transaction and saved before the
// commit, so that all the calls of one loop iteration share a few statements. See quota/window.h for how
// usage entries (the table `holds`) expire.
#pragma once

#include "db/query.h"
#include "quota/reported_quota.h"
#include "quota/timebase.h"
#include "quota/window.h"

// SQL condition on a row of `holds` aliased h: no row with the same distinct value expires later.
#define IS_LAST_USE                                                                                 \
    "NOT EXISTS (SELECT 1 FROM holds WHERE counter = h.counter AND value = h.value AND value <> ''" \
    "            AND until > h.until)"

// The `value` of a usage entry for a limit that does not count distinct values.
#define NO_VALUE ""

#define NOT_LEARNED (-1)

typedef struct {
    int64_t used;
    int64_t learned_max; // from the server, or from the user for a balance
    ReportedQuota reported;
    UnreportedUsage unreported;
} CounterRow;

// The units that a provider's remote jobs use. See store/ledger/remote_jobs.h.
typedef struct {
    int64_t units;
    Time earliest_deadline;
    Time last_updated_at;
    const char *last_id; // of the job updated last; interned, and empty if unknown
} RemoteJobUsage;

// A row of `holds` without a value.
typedef struct {
    Time until;
    int64_t amount;
} UsageEntry;

typedef struct {
    Store *store;
    char *account;
    const Limit *limit;
    int64_t run; // see ledger_set_run

    // The units that this process has in flight, and its last charge. These persist across transactions.
    int64_t in_flight;
    Duration last_charged_at; // on the monotonic clock
    Time last_charge_until;

    bool is_loaded;
    int64_t id;
    CounterRow row, stored_row;
    int64_t stored_in_flight;
    int64_t peers_in_flight;
    int64_t other_peer; // one of the peers that `peers_in_flight` counts, or 0
    RemoteJobUsage jobs;
    Time reserved_until;   // see store/ledger/reservations.h
    int64_t expired_units; // of entries that are not deleted yet, because the clock is uncertain
    Time expired_through;
    GArray *changes;         // of UsageEntry, not yet written; a negative amount releases
    UsageEntry cached_entry; // the entry at `last_charge_until`, read with the row so that its release needs
                             // no query
} Counter;

Counter *counter_new(Store *store, const char *account, const Limit *limit);
void counter_free(Counter *counter);

// Whether `account` and `limit` map to this counter. Two Limits can, as when a script defines the provider
// twice.
bool counter_matches(const Counter *counter, const char *account, const Limit *limit);

// See store_prefetch.
void counter_prefetch(const Counter *counter, int64_t provider_id);

// Reads the counter's row, and deletes expired usage entries and the in-flight rows of dead peers.
void counter_load(Counter *counter, int64_t provider_id, const Timebase *timebase, Time now);
void counter_save(Counter *counter);

int64_t counter_get_max(const Counter *counter);
int64_t counter_get_in_flight(const Counter *counter);

// False for a balance that has not been set yet.
bool counter_is_known(const Counter *counter, Time now);

// The remaining units. The first uses only the ledger's count; the second prefers the server-reported quota
// while that is current. Either can be negative.
int64_t counter_get_local_remaining(Counter *counter);
int64_t counter_get_remaining(Counter *counter, Time now);

// The same as counter_get_remaining() >= amount, but cheaper.
bool counter_has_capacity(Counter *counter, int64_t amount, Time now);

// Subtracts `amount` from the server-reported remaining quota, for a response without rate-limit headers.
// `arrives_by` is the latest time at which the server can have received the request.
void counter_spend_unreported(Counter *counter, int64_t amount, Time arrives_by, Time now);

bool counter_contains_value(Counter *counter, const char *value);

// Returns the earliest `until` by which entries of `amount` units in total expire; FOREVER if there are
// fewer.
Time counter_find_release_time(Counter *counter, int64_t amount);

void counter_add_usage(Counter *counter, Time until, const char *value, int64_t amount);

// Writes only the row of `holds`, for a counter that is not loaded.
void usage_entry_insert(Store *store, int64_t counter_id, Time until, const char *value, int64_t amount,
                        int64_t run);

// Undoes counter_add_usage, up to the amount that the entry still has.
void counter_release_usage(Counter *counter, Time until, const char *value, int64_t amount);

// Deletes the entries of `value` that expire before `until`. They are redundant once the entry at `until` can
// no longer be released.
void counter_delete_usage_before(Counter *counter, Time until, const char *value);

// Deletes all usage and the server-reported remaining quota.
void counter_clear(Counter *counter);
