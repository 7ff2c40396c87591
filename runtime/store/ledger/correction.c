// Corrections to the ledger, by the user or from the usage that the provider reports.
#include <inttypes.h>

#include "store/ledger/ledger_internal.h"
#include "store/ledger/remote_jobs.h"
#include "store/ledger/usage_by_origin.h"
#include "store/runs/jobs.h"

static void set_balance(Counter *counter, int64_t remaining) {
    bool is_first = counter->limit->is_unknown && counter->row.learned_max == NOT_LEARNED;
    if (is_first || remaining > counter_get_max(counter))
        counter->row.learned_max = remaining;
    counter->row.used = counter_get_max(counter) - remaining;
    usage_by_origin_record_correction(counter->store, counter->id, BALANCE_EXPIRY, counter->row.used);
    // The new balance may already include the refunds of remote jobs.
    remote_jobs_evict(counter, INT64_MAX, 0);
}

// Usage that the ledger did not record counts as spent now.
static void set_window_remaining(const ProviderQuota *quota, Counter *counter, int64_t remaining) {
    Time until = limit_get_usage_expiry(counter->limit, quota->now, quota->row.timebase.skew);
    if (remaining > counter_get_local_remaining(counter)) {
        usage_by_origin_record_correction(counter->store, counter->id, until,
                                          counter_get_max(counter) - remaining);
        counter_clear(counter);
    }
    counter_add_usage(counter, until, NO_VALUE, counter_get_local_remaining(counter) - remaining);
}

static void set_remaining(ProviderQuota *quota, Counter *counter, int64_t remaining) {
    counter->row.reported = (ReportedQuota){0};
    if (counter->limit->kind == LIMIT_CREDITS)
        set_balance(counter, remaining);
    else if (counter->limit->kind == LIMIT_CONCURRENT)
        remote_jobs_evict(counter, remaining - counter_get_local_remaining(counter), quota->now);
    else
        set_window_remaining(quota, counter, remaining);
    const Pause *pause =
        provider_quota_find_pause(quota, (PauseScope){counter->account, counter->limit->name, ""});
    if (pause && remaining)
        provider_quota_remove_pause(quota, pause);
    job_queue_wake_suspended(quota->store);
    quota->has_released_quota = true;
}

// Begins a durable transaction, and loads the provider's quota state.
static ProviderQuota *begin_correction(Ledger *ledger, const Provider *provider) {
    ledger_begin(ledger);
    ledger->must_be_durable = true;
    return ledger_load_quota(ledger, provider);
}

bool ledger_set_remaining(Ledger *ledger, const Provider *provider, const Limit *limit, int64_t remaining,
                          Error **error) {
    if (limit->kind == LIMIT_CONCURRENT && !provider->remote_jobs->len)
        return fail(error, ERROR_INVALID_CONFIG, "%s: `%s` counts the calls in flight, so it cannot be set",
                    provider->name, limit->name);
    ProviderQuota *quota = begin_correction(ledger, provider);
    Counter *counter = provider_quota_load_counter(quota, provider, limit);
    int64_t max = counter_get_max(counter);
    bool is_in_range = remaining <= max || limit->kind == LIMIT_CREDITS;
    if (is_in_range)
        set_remaining(quota, counter, remaining);
    if (!ledger_commit(ledger, error))
        return false;
    return is_in_range ||
           fail(error, ERROR_INVALID_CONFIG,
                "%s: `%s` allows %" PRId64 ", so %" PRId64 " cannot be left; raise its `max` first",
                provider->name, limit->name, max, remaining);
}

static UsageSnapshot take_snapshot(const ProviderQuota *quota, Counter *counter) {
    const Limit *limit = counter->limit;
    Time provider_time = quota->now + quota->row.timebase.skew;
    return (UsageSnapshot){counter_get_max(counter) - counter_get_local_remaining(counter),
                           limit->kind == LIMIT_CLOCK ? limit_get_usage_expiry(limit, provider_time, 0) : 0};
}

bool ledger_snapshot_usage(Ledger *ledger, const Provider *provider, const Limit *limit,
                           UsageSnapshot *snapshot, Error **error) {
    ledger_begin(ledger);
    ProviderQuota *quota = ledger_load_quota(ledger, provider);
    Counter *counter = provider_quota_load_counter(quota, provider, limit);
    *snapshot = take_snapshot(quota, counter);
    snapshot->used -= counter_get_in_flight(counter);
    return ledger_commit(ledger, error);
}

static void apply_usage_report(ProviderQuota *quota, Counter *counter, UsageReport report,
                               int64_t spent_since) {
    if (report.max >= 0)
        counter->row.learned_max = report.max;
    int64_t max = counter_get_max(counter);
    int64_t remaining = (report.remaining >= 0 ? report.remaining : max - report.used) - MAX(spent_since, 0);
    set_remaining(quota, counter,
                  CLAMP(remaining, 0, counter->limit->kind == LIMIT_CREDITS ? INT64_MAX : max));
}

bool ledger_apply_usage_report(Ledger *ledger, const Provider *provider, const Limit *limit,
                               UsageSnapshot snapshot, UsageReport report, Error **error) {
    ProviderQuota *quota = begin_correction(ledger, provider);
    Counter *counter = provider_quota_load_counter(quota, provider, limit);
    UsageSnapshot current = take_snapshot(quota, counter);
    bool is_same_window = current.window_end == snapshot.window_end;
    if (is_same_window)
        apply_usage_report(quota, counter, report, current.used - snapshot.used);
    if (!ledger_commit(ledger, error))
        return false;
    return is_same_window ||
           fail(error, ERROR_BAD_RESPONSE, "%s: the window of `%s` ended during the sync request; sync again",
                provider->name, limit->name);
}

bool ledger_unpause(Ledger *ledger, const Provider *provider, Error **error) {
    ledger_begin(ledger);
    ProviderQuota *quota = ledger_load_quota(ledger, provider);
    for (guint i = quota->pauses->len; i-- > 0;)
        if (pause_applies_to_account(&g_array_index(quota->pauses, Pause, i), provider))
            provider_quota_remove_pause(quota, &g_array_index(quota->pauses, Pause, i));
    for (guint i = 0; i <= provider->limits->len; i++) {
        const Limit *limit = i < provider->limits->len ? provider->limits->pdata[i] : &SERVER_LIMIT;
        provider_quota_load_counter(quota, provider, limit)->row.reported = (ReportedQuota){0};
    }
    job_queue_wake_suspended(quota->store);
    quota->has_released_quota = true;
    return ledger_commit(ledger, error);
}
