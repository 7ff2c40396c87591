// Admission control: decides whether a call may be sent, and charges its limits if so.
#include "store/ledger/ledger_internal.h"
#include "store/ledger/remote_jobs.h"
#include "store/ledger/reservations.h"

// Returns the units that `limit_charge` requires. A distinct value that is already counted requires none.
static int64_t count_required_units(const LimitCharge *limit_charge, Counter *counter) {
    int64_t required_units = limit_charge->values ? 0 : limit_charge->required_balance;
    for (char **value = limit_charge->values; value && *value; value++)
        required_units += !counter_contains_value(counter, *value);
    return required_units;
}

static bool is_blocked_by_remote_jobs(const Counter *counter) {
    return counter->jobs.units && !counter_get_in_flight(counter);
}

// Returns when `required_units` will be available: `now` if that depends on calls in flight.
static Time find_available_time(const ProviderQuota *quota, Counter *counter, int64_t required_units) {
    ReportedQuota reported = counter->row.reported;
    if (reported_quota_is_current(reported, quota->now))
        return reported.remaining < required_units ? reported.expires_at : quota->now;
    if (counter->limit->kind == LIMIT_CONCURRENT)
        return is_blocked_by_remote_jobs(counter) ? counter->jobs.earliest_deadline : quota->now;
    if (counter->limit->kind == LIMIT_CREDITS)
        return FOREVER;
    Time until = counter_find_release_time(counter, required_units - counter_get_local_remaining(counter));
    return until == FOREVER ? FOREVER
                            : limit_get_release_time(counter->limit, until, quota->row.timebase.skew);
}

// Accumulates the denial with the longest wait.
typedef struct {
    const ProviderQuota *quota;
    bool found;
    AdmissionDenial longest;
} DenialSearch;

static void add_denial(DenialSearch *search, AdmissionDenial denial, Time available_at) {
    const ProviderQuota *quota = search->quota;
    denial.wait = available_at == FOREVER ? FOREVER : MAX(available_at - quota->now, 0);
    denial.opens_at = available_at + quota->row.timebase.skew;
    if (!search->found || denial.wait > search->longest.wait)
        search->longest = denial;
    search->found = true;
}

static bool is_sync_request_for(const Charge *charge, const Limit *limit) {
    return charge->is_quota_sync && limit->sync.operation;
}

static void check_reservations(DenialSearch *search, Counter *counter, int64_t required_units, int64_t run) {
    const ProviderQuota *quota = search->quota;
    Duration skew = quota->row.timebase.skew;
    ReservedCapacity reserved = reservations_get_capacity(counter, run, required_units, quota->now + skew);
    if (!reserved.units || counter_has_capacity(counter, required_units + reserved.units, quota->now))
        return;
    Time available_at = find_available_time(quota, counter, required_units + reserved.units);
    AdmissionDenial denial = {.limit = counter->limit,
                              .is_for_value = counter->limit->distinct,
                              .reserved_for = reserved.job,
                              .code = counter->limit->code};
    add_denial(search, denial, MIN(available_at, reserved.until - skew));
}

static void check_limits(DenialSearch *search, ProviderQuota *quota, const Charge *charge, int64_t run) {
    for (size_t i = 0; i < charge->limit_charge_count; i++) {
        const LimitCharge *limit_charge = &charge->limit_charges[i];
        Counter *counter =
            provider_quota_load_counter(quota, charge->operation->provider, limit_charge->limit);
        int64_t required_units = count_required_units(limit_charge, counter);
        if (!required_units || is_sync_request_for(charge, limit_charge->limit))
            continue;
        if (counter_has_capacity(counter, required_units, quota->now)) {
            check_reservations(search, counter, required_units, run);
            continue;
        }
        AdmissionDenial denial = {
            .limit = limit_charge->limit,
            .is_unknown = !counter_is_known(counter, quota->now),
            .exceeds_max = limit_has_window(limit_charge->limit) && required_units > counter_get_max(counter),
            .is_for_value = limit_charge->values,
            .may_shorten =
                counter->in_flight && quota->monotonic_now < counter->last_charged_at + MAX_REQUEST_LATENCY,
            .code = limit_charge->limit->code,
            .blocking_peer = counter->other_peer,
            .job = is_blocked_by_remote_jobs(counter) ? counter->jobs.last_id : NULL,
            .job_idle_time = quota->now - counter->jobs.last_updated_at,
        };
        add_denial(search, denial, find_available_time(quota, counter, required_units));
    }
}

// A pause on a limit of distinct values does not block values that are already counted.
static bool pause_blocks_charge(const Pause *pause, ProviderQuota *quota, const Charge *charge) {
    if (charge->is_quota_sync || !pause_applies_to_charge(pause, charge))
        return false;
    const LimitCharge *limit_charge = charge_find_by_limit(charge, pause->scope.limit);
    return !limit_charge ||
           count_required_units(limit_charge, provider_quota_load_counter(quota, charge->operation->provider,
                                                                          limit_charge->limit));
}

static void check_pauses(DenialSearch *search, ProviderQuota *quota, const Charge *charge) {
    for (guint i = 0; i < quota->pauses->len; i++) {
        const Pause *pause = &g_array_index(quota->pauses, Pause, i);
        if ((pause->until <= quota->now && !pause->probe_peer) || !pause_blocks_charge(pause, quota, charge))
            continue;
        const LimitCharge *limit_charge = charge_find_by_limit(charge, pause->scope.limit);
        AdmissionDenial denial = {
            .limit = limit_charge ? limit_charge->limit : NULL,
            .is_pause = true,
            .is_for_value = limit_charge && limit_charge->values,
            .code = pause->code,
        };
        add_denial(search, denial, pause->until);
    }
}

static void assign_probe(ProviderQuota *quota, Charge *charge) {
    charge->is_probe = false;
    for (guint i = 0; i < quota->pauses->len; i++) {
        Pause pause = g_array_index(quota->pauses, Pause, i);
        if (pause_blocks_charge(&pause, quota, charge)) {
            pause.probe_peer = peers_get_own_id(store_get_peers(quota->store));
            provider_quota_put_pause(quota, pause);
            charge->is_probe = true;
        }
    }
    quota->probe_count += charge->is_probe;
}

static void reserve_until_arrival(Ledger *ledger, ProviderQuota *quota, Charge *charge, Duration arrives_by) {
    charge->arrives_by = arrives_by;
    for (size_t i = 0; i < charge->limit_charge_count; i++) {
        LimitCharge *limit_charge = &charge->limit_charges[i];
        Counter *counter =
            provider_quota_load_counter(quota, charge->operation->provider, limit_charge->limit);
        if (limit_has_window(limit_charge->limit)) {
            counter->last_charge_until =
                limit_get_usage_expiry(limit_charge->limit, provider_quota_to_ledger_time(quota, arrives_by),
                                       quota->row.timebase.skew);
            limit_charge_set_expiry(limit_charge, counter, counter->last_charge_until);
        }
        if (limit_charge->job_row)
            remote_job_set_deadline(counter, limit_charge->job_row,
                                    provider_quota_to_ledger_time(quota, arrives_by) +
                                        charge->operation->started_job->max_duration);
        ledger->must_be_durable |= limit_requires_fsync(limit_charge->limit);
    }
}

bool ledger_admit(Ledger *ledger, Charge *charge, AdmissionDenial *denial) {
    ProviderQuota *quota = ledger_load_quota(ledger, charge->operation->provider);
    DenialSearch search = {.quota = quota};
    check_pauses(&search, quota, charge);
    check_limits(&search, quota, charge, ledger->run);
    if (search.found) {
        *denial = search.longest;
        quota->row.has_waiters = true;
        return false;
    }

    assign_probe(quota, charge);
    charge->admitted_at = quota->monotonic_now;
    for (size_t i = 0; i < charge->limit_charge_count; i++) {
        LimitCharge *limit_charge = &charge->limit_charges[i];
        Counter *counter =
            provider_quota_load_counter(quota, charge->operation->provider, limit_charge->limit);
        if (ledger->run && counter->reserved_until > quota->now)
            reservations_spend(counter, ledger->run,
                               limit_charge->values ? count_required_units(limit_charge, counter)
                                                    : limit_charge->amount);
        limit_charge->expires_at = 0;
        limit_charge->unreported_at_admission =
            unreported_usage_get_arrived(counter->row.unreported, quota->now);
        counter->in_flight += limit_charge->amount;
        counter->last_charged_at = quota->monotonic_now;
        if (limit_charge->limit->kind == LIMIT_CREDITS)
            counter->row.used += limit_charge->amount;
        if (remote_job_inherits_charge(charge->operation, limit_charge->limit))
            limit_charge->job_row = remote_job_insert_pending(counter, charge->operation->started_job,
                                                              limit_charge->amount, quota->now);
    }
    reserve_until_arrival(ledger, quota, charge,
                          quota->monotonic_now + ledger->commit_latency + quota->clock_uncertainty +
                              MAX_REQUEST_LATENCY);
    return true;
}

bool ledger_postpone(Ledger *ledger, Charge *charge, Duration arrives_by) {
    ProviderQuota *quota = ledger_load_quota(ledger, charge->operation->provider);
    // After `arrives_by`, its units may have been given to another call.
    if (quota->monotonic_now >= charge->arrives_by)
        return false;
    ledger_record_postponement(ledger, charge);
    reserve_until_arrival(ledger, quota, charge, arrives_by);
    return true;
}
