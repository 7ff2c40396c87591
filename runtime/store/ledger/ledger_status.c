// Computes the status of each limit for display.
#include "store/ledger/ledger_internal.h"
#include "store/ledger/reservations.h"

static Time get_pause_end(const ProviderQuota *quota, const Provider *provider, const Limit *limit) {
    Time until = 0;
    for (guint i = 0; i < quota->pauses->len; i++) {
        const Pause *pause = &g_array_index(quota->pauses, Pause, i);
        // SERVER_LIMIT represents the pauses that no configured limit accounts for.
        bool applies = *pause->scope.limit       ? g_str_equal(pause->scope.limit, limit->name)
                       : *pause->scope.operation ? limit == &SERVER_LIMIT
                                                 : limit != &SERVER_LIMIT || !provider->limits->len;
        if (applies && pause_applies_to_account(pause, provider) && pause->until > quota->now)
            until = MAX(until, pause->until + quota->row.timebase.skew);
    }
    return until;
}

static Time get_next_reset(const ProviderQuota *quota, Counter *counter) {
    const Limit *limit = counter->limit;
    Duration skew = quota->row.timebase.skew;
    Time reset = FOREVER;
    if (reported_quota_is_current(counter->row.reported, quota->now))
        reset = counter->row.reported.expires_at;
    else if (limit->kind == LIMIT_CLOCK)
        reset = limit_get_usage_expiry(limit, quota->now, skew);
    else if (limit->kind == LIMIT_ROLLING)
        reset = counter_find_release_time(counter, 1);
    return reset == FOREVER ? 0 : reset + skew;
}

static LimitStatus get_limit_status(ProviderQuota *quota, int64_t run, const Provider *provider,
                                    const Limit *limit) {
    Counter *counter = provider_quota_load_counter(quota, provider, limit);
    int64_t max = counter_get_max(counter), remaining = counter_get_remaining(counter, quota->now);
    if (limit == &SERVER_LIMIT) {
        remaining = reported_quota_is_current(counter->row.reported, quota->now) ? remaining : 0;
        max = counter->row.learned_max;
    }
    max = MAX(max, remaining);
    ReservedCapacity reserved =
        reservations_get_capacity(counter, run, 1, quota->now + quota->row.timebase.skew);
    return (LimitStatus){limit,
                         counter_is_known(counter, quota->now),
                         max,
                         max - remaining,
                         MAX(remaining, 0),
                         get_next_reset(quota, counter),
                         get_pause_end(quota, provider, limit),
                         CLAMP(remaining, 0, reserved.units),
                         reserved.job,
                         counter->id,
                         quota->now};
}

bool ledger_get_status(Ledger *ledger, const Provider *provider, GArray *statuses, Error **error) {
    ledger_begin(ledger);
    ProviderQuota *quota = ledger_load_quota(ledger, provider);
    for (guint i = 0; i < provider->limits->len; i++) {
        LimitStatus status = get_limit_status(quota, ledger->run, provider, provider->limits->pdata[i]);
        g_array_append_val(statuses, status);
    }
    LimitStatus server = get_limit_status(quota, ledger->run, provider, &SERVER_LIMIT);
    if (server.resets_at || server.paused_until)
        g_array_append_val(statuses, server);
    return ledger_commit(ledger, error);
}
