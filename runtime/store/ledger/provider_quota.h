// One provider's quota state in the ledger: its timebase, counters and pauses. Like a counter, it is loaded
// at its first use in a transaction and saved before the commit.
#pragma once

#include "base/clock.h"
#include "store/ledger/counter.h"

// The calls that a pause blocks. An empty string matches every call.
typedef struct {
    const char *account;
    const char *limit;
    const char *operation;
} PauseScope;

// A pause works as a circuit breaker: after `until` a single probe request is admitted, and only its success
// removes the pause.
typedef struct {
    PauseScope scope; // interned
    Time until;
    ErrorCode code;
    int64_t probe_peer; // the peer that sent the probe, or 0
} Pause;

typedef struct {
    Timebase timebase;
    int64_t has_waiters;
} ProviderQuotaRow;

typedef struct {
    Store *store;
    char *name;
    char *url_digest;
    Time process_epoch;
    GPtrArray *counters;
    int probe_count; // probe requests that this process has in flight

    bool is_loaded;
    int64_t run; // see ledger_set_run
    int64_t id;
    ProviderQuotaRow row, stored_row;
    Time now;
    Duration monotonic_now;     // at `now`
    Duration clock_uncertainty; // how far `now` may be behind
    GArray *pauses;             // of Pause
    bool has_released_quota;    // another process may be waiting for it
} ProviderQuota;

// `clock_epoch` is the clock's epoch at process start.
ProviderQuota *provider_quota_new(Store *store, const Provider *provider, Time clock_epoch);
void provider_quota_free(ProviderQuota *quota);

// See store_prefetch.
void provider_quota_prefetch(const ProviderQuota *quota);

void provider_quota_load(ProviderQuota *quota, const Provider *provider, const Clock *clock);
void provider_quota_save(ProviderQuota *quota);

// Adds `delta` to `now`, after the ledger time was corrected during a transaction.
void provider_quota_shift_now(ProviderQuota *quota, Duration delta);

Time provider_quota_to_ledger_time(const ProviderQuota *quota, Duration monotonic_time);

// Both return the counter of `limit`, creating it if necessary. Only the second loads it from the store.
Counter *provider_quota_get_counter(ProviderQuota *quota, const Provider *provider, const Limit *limit);
Counter *provider_quota_load_counter(ProviderQuota *quota, const Provider *provider, const Limit *limit);

// NULL if there is none. Valid until a pause is added or removed.
Pause *provider_quota_find_pause(ProviderQuota *quota, PauseScope scope);
void provider_quota_put_pause(ProviderQuota *quota, Pause pause);
void provider_quota_remove_pause(ProviderQuota *quota, const Pause *pause);
