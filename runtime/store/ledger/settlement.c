// Settlement: updates the ledger when a call ends.
#include "store/ledger/ledger_internal.h"
#include "store/ledger/remote_jobs.h"

static void correct_time(ProviderQuota *quota, const Settlement *settlement) {
    Timebase *timebase = &quota->row.timebase;
    Duration shift = timebase->offset;
    if (settlement->date)
        timebase_correct(
            timebase, settlement->date, provider_quota_to_ledger_time(quota, settlement->sent_at),
            provider_quota_to_ledger_time(quota, settlement->responded_at), settlement->is_throttled);
    if (settlement->responded_at)
        timebase->clock_uncertainty = 0;
    if (timebase->offset != shift)
        provider_quota_shift_now(quota, timebase->offset - shift);
}

// If several limits use rate-limit headers, the headers apply to the one whose maximum equals `report.max`,
// else to the narrowest.
static const LimitCharge *find_reported_charge(ProviderQuota *quota, const Charge *charge,
                                               RateReport report) {
    const LimitCharge *best = NULL;
    for (size_t i = 0; report.is_known && i < charge->limit_charge_count; i++) {
        const LimitCharge *limit_charge = &charge->limit_charges[i];
        if (!limit_charge->limit->uses_rate_headers || !limit_charge->amount)
            continue;
        if (counter_get_max(provider_quota_load_counter(quota, charge->operation->provider,
                                                        limit_charge->limit)) == report.max)
            return limit_charge;
        if (!best || (limit_charge->limit->operation_names && !best->limit->operation_names))
            best = limit_charge;
    }
    return best;
}

// Returns when the reported count expires: a past time if it cannot be used.
static Time get_report_expiry(const ProviderQuota *quota, const Limit *limit, const Settlement *settlement) {
    if (settlement->report.reset_in)
        return provider_quota_to_ledger_time(quota, settlement->responded_at) + settlement->report.reset_in;
    if (!limit_has_window(limit))
        return limit->kind == LIMIT_CREDITS ? FOREVER : 0;
    // A count from near a window boundary may belong to the previous window.
    Duration counted_at = limit->kind == LIMIT_CLOCK ? settlement->sent_at : settlement->responded_at;
    return limit_get_usage_expiry(limit, provider_quota_to_ledger_time(quota, counted_at),
                                  quota->row.timebase.skew);
}

// Returns false if the reported count has expired, although the call itself may have arrived in this window.
static bool apply_rate_report(ProviderQuota *quota, Counter *counter, const Charge *charge,
                              const LimitCharge *limit_charge, const Settlement *settlement) {
    const Limit *limit = counter->limit;
    int64_t possibly_uncounted = counter->row.unreported.total - limit_charge->unreported_at_admission;
    ReportedQuota update = {MAX(settlement->report.remaining - possibly_uncounted, 0),
                            get_report_expiry(quota, limit, settlement), quota->now};
    if (settlement->report.max && (limit != &SERVER_LIMIT || settlement->report.reset_in > 0))
        counter->row.learned_max = settlement->report.max;
    if (!reported_quota_is_current(update, quota->now))
        return settlement->report.reset_in != 0;
    // While a rolling window's reported count agrees with the ledger's, the usage entries give more precise
    // release times.
    if (limit->kind == LIMIT_ROLLING && !settlement->report.reset_in &&
        update.remaining >= counter_get_local_remaining(counter) &&
        !reported_quota_is_current(counter->row.reported, quota->now))
        return true;
    counter->row.reported = reported_quota_merge(counter->row.reported, update,
                                                 provider_quota_to_ledger_time(quota, charge->admitted_at));
    return true;
}

static Time get_latest_arrival(const ProviderQuota *quota, const Settlement *settlement) {
    Duration latest = settlement->sent_at + MAX_REQUEST_LATENCY;
    return provider_quota_to_ledger_time(
               quota, settlement->responded_at ? MIN(settlement->responded_at, latest) : latest) +
           quota->clock_uncertainty;
}

static void transfer_to_remote_job(ProviderQuota *quota, Counter *counter, const Charge *charge,
                                   const LimitCharge *limit_charge, const Settlement *settlement,
                                   bool is_refunded) {
    bool is_balance = limit_charge->limit->kind == LIMIT_CREDITS;
    if (settlement->job.state != REMOTE_JOB_RUNNING || (is_balance && is_refunded)) {
        remote_job_delete(counter, limit_charge->job_row);
        return;
    }
    remote_job_confirm(counter, limit_charge->job_row, settlement->job.id, quota->now);
    // The response with the job id may come long after the request, and the job may have started only then.
    Time started_at =
        MAX(get_latest_arrival(quota, settlement),
            settlement->responded_at ? provider_quota_to_ledger_time(quota, settlement->responded_at) : 0);
    remote_job_set_deadline(counter, limit_charge->job_row,
                            started_at + charge->operation->started_job->max_duration);
    if (!is_balance)
        remote_jobs_load(counter, quota->now);
}

static void apply_job_status(ProviderQuota *quota, const Operation *poll_operation, RemoteJobStatus status) {
    const GPtrArray *limits = poll_operation->provider->limits;
    for (guint i = 0; i < limits->len; i++) {
        const Limit *limit = limits->pdata[i];
        if (limit_has_window(limit))
            continue;
        Counter *counter = provider_quota_load_counter(quota, poll_operation->provider, limit);
        int64_t job_amount = 0;
        if (status.state == REMOTE_JOB_RUNNING)
            remote_job_touch(counter, poll_operation->polled_job, status.id, quota->now);
        else
            job_amount = remote_job_end(counter, poll_operation->polled_job, status.id);
        if (limit->kind == LIMIT_CONCURRENT)
            remote_jobs_load(counter, quota->now);
        else if (status.state == REMOTE_JOB_FAILED)
            counter->row.used -= job_amount;
    }
}

static bool is_free_for_limit(const Limit *limit, const Settlement *settlement) {
    return settlement->is_free && !limit->counts_all &&
           !(limit_counts_every_call(limit) && limit->span < settlement->counts_in_windows_below);
}

// Keeps one row for a distinct value that is used repeatedly, since every waiting call scans these rows.
static void settle_usage(LimitCharge *limit_charge, Counter *counter, Time until) {
    bool has_new_expiry = until && until != limit_charge->expires_at;
    limit_charge_set_expiry(limit_charge, counter, until);
    for (char **value = limit_charge->values; has_new_expiry && value && *value; value++)
        counter_delete_usage_before(counter, until, *value);
}

// Returns whether `limit_charge` has cost anything.
static bool settle_limit_charge(ProviderQuota *quota, const Charge *charge, LimitCharge *limit_charge,
                                const Settlement *settlement, bool is_reported) {
    const Limit *limit = limit_charge->limit;
    Counter *counter = provider_quota_load_counter(quota, charge->operation->provider, limit);
    // The distinct value of a throttled request is not counted, even if the request is.
    bool is_refunded = !settlement->sent_at || is_free_for_limit(limit, settlement) ||
                       (limit->kind == LIMIT_CREDITS &&
                        (settlement->refunds_credits ||
                         (limit_charge->job_row && settlement->job.state == REMOTE_JOB_FAILED))) ||
                       (limit_charge->values && settlement->is_throttled);
    limit_charge->is_spent = !is_refunded;
    counter->in_flight -= limit_charge->amount;
    if (limit_charge->job_row)
        transfer_to_remote_job(quota, counter, charge, limit_charge, settlement, is_refunded);

    if (limit->kind == LIMIT_CREDITS && is_refunded)
        counter->row.used -= limit_charge->amount;
    else if (limit_has_window(limit))
        settle_usage(limit_charge, counter,
                     is_refunded ? 0
                     : is_reported && settlement->report.reset_in > 0
                         ? get_report_expiry(quota, limit, settlement)
                         : limit_get_usage_expiry(limit, get_latest_arrival(quota, settlement),
                                                  quota->row.timebase.skew));

    bool is_accounted_for =
        is_reported && apply_rate_report(quota, counter, charge, limit_charge, settlement);
    bool is_in_past_window = limit_has_window(limit) && limit_charge->expires_at <= quota->now;
    if (!is_accounted_for && !is_refunded && !is_in_past_window)
        counter_spend_unreported(counter, limit_charge->amount, get_latest_arrival(quota, settlement),
                                 quota->now);
    // A concurrency limit counts as a cost only if it is the call's only limit, as when SERVER_LIMIT stands
    // in for unconfigured ones.
    return !is_refunded && limit_charge->amount &&
           (limit->kind != LIMIT_CONCURRENT || charge->limit_charge_count == 1);
}

// A probe that succeeded removes its pauses. One that failed leaves them for the next probe.
static void finish_probe(ProviderQuota *quota, const Charge *charge, bool has_succeeded) {
    quota->probe_count--;
    for (guint i = quota->pauses->len; i-- > 0;) {
        Pause *pause = &g_array_index(quota->pauses, Pause, i);
        if (pause->probe_peer != peers_get_own_id(store_get_peers(quota->store)) ||
            !pause_applies_to_charge(pause, charge))
            continue;
        pause->probe_peer = 0;
        if (has_succeeded && pause->until <= quota->now)
            provider_quota_remove_pause(quota, pause);
        else
            provider_quota_put_pause(quota, *pause);
    }
}

static Duration record_throttle(ProviderQuota *quota, const Operation *operation,
                                const Settlement *settlement) {
    static const Limit UTC_DAY = {.kind = LIMIT_CLOCK, .span = DAY};
    Throttle throttle = settlement->throttle;
    const Limit *window = throttle.limit && limit_has_window(throttle.limit) ? throttle.limit : &UTC_DAY;
    Time responded_at = provider_quota_to_ledger_time(quota, settlement->responded_at);
    Time until = throttle.wait ? responded_at + throttle.wait
                               : limit_get_usage_expiry(window, responded_at, quota->row.timebase.skew);
    Pause pause = {
        .scope = {.account =
                      throttle.limit && throttle.limit->across_accounts ? "" : operation->provider->account,
                  .limit = throttle.limit ? throttle.limit->name : "",
                  .operation = !throttle.limit && throttle.is_for_operation ? operation->name : ""},
        .until = until,
        .code = throttle.code,
    };
    const Pause *existing = provider_quota_find_pause(quota, pause.scope);
    pause.probe_peer = existing ? existing->probe_peer : 0;
    if (!existing || existing->until < until)
        provider_quota_put_pause(quota, pause);
    return until - responded_at;
}

// A throttling response that names no limit, but whose wait ends when a long window resets, means that this
// window is exhausted. Sets that limit's remaining quota to 0 and returns it; else NULL.
static const Limit *mark_exhausted_limit(ProviderQuota *quota, const Charge *charge,
                                         const Settlement *settlement) {
    Time responded_at = provider_quota_to_ledger_time(quota, settlement->responded_at);
    if (settlement->throttle.code != ERROR_RATE_LIMITED ||
        settlement->throttle.wait <= MINUTE + MAX_REQUEST_LATENCY)
        return NULL;
    for (size_t i = 0; i < charge->limit_charge_count; i++) {
        const Limit *limit = charge->limit_charges[i].limit;
        if (limit->kind != LIMIT_CLOCK || limit->operation_names || limit->distinct)
            continue;
        Time reset = limit_get_usage_expiry(limit, responded_at, quota->row.timebase.skew);
        if (ABS(responded_at + settlement->throttle.wait - reset) <= MAX_REQUEST_LATENCY) {
            provider_quota_load_counter(quota, charge->operation->provider, limit)->row.reported =
                (ReportedQuota){0, reset, quota->now};
            return limit;
        }
    }
    return NULL;
}

SettlementResult ledger_settle(Ledger *ledger, Charge *charge, const Settlement *settlement) {
    ProviderQuota *quota = ledger_load_quota(ledger, charge->operation->provider);
    ledger_add_pending_settlement(ledger, charge, settlement);
    quota->has_released_quota = true;
    correct_time(quota, settlement);
    const LimitCharge *reported = find_reported_charge(quota, charge, settlement->report);
    SettlementResult result = {0};
    for (size_t i = 0; i < charge->limit_charge_count; i++)
        result.is_charged |= settle_limit_charge(quota, charge, &charge->limit_charges[i], settlement,
                                                 &charge->limit_charges[i] == reported);
    if (charge->operation->polled_job && settlement->job.state && settlement->job.id)
        apply_job_status(quota, charge->operation, settlement->job);
    if (charge->is_probe)
        finish_probe(quota, charge, settlement->responded_at && !settlement->is_throttled);
    if (settlement->is_throttled) {
        const Limit *named_limit = settlement->throttle.limit;
        result.pause = record_throttle(quota, charge->operation, settlement);
        result.throttled_by = named_limit ? named_limit : mark_exhausted_limit(quota, charge, settlement);
    }
    return result;
}
