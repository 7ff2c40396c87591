// The ledger's transactions.
#include "store/ledger/ledger_internal.h"

#define MAX_COMMIT_LATENCY (15 * SECOND)

typedef struct {
    Charge *charge; // a copy from before the settlement
    Settlement settlement;
} PendingSettlement;

static void pending_settlement_clear(void *data) {
    PendingSettlement *pending = data;
    charge_free(pending->charge);
    g_free(pending->settlement.job.id);
}

static GArray *pending_settlements_new(void) {
    GArray *settlements = g_array_new(false, false, sizeof(PendingSettlement));
    g_array_set_clear_func(settlements, pending_settlement_clear);
    return settlements;
}

typedef struct {
    Charge *charge, *original;
} Postponement;

Ledger *ledger_new(Store *store, Clock *clock) {
    store_sync_clock(store, clock);
    Ledger *ledger = g_new0(Ledger, 1);
    ledger->store = store;
    ledger->clock = clock;
    ledger->clock_epoch = clock_get_epoch(clock, clock_now(clock), clock_get_monotonic(clock));
    ledger->quotas =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)provider_quota_free);
    ledger->by_provider = g_hash_table_new(NULL, NULL);
    ledger->loaded = g_ptr_array_new();
    ledger->postponed = g_array_new(false, false, sizeof(Postponement));
    ledger->previously_loaded = g_ptr_array_new();
    ledger->pending_settlements = pending_settlements_new();
    return ledger;
}

void ledger_free(Ledger *ledger) {
    g_array_unref(ledger->postponed);
    g_array_unref(ledger->pending_settlements);
    g_ptr_array_unref(ledger->previously_loaded);
    g_ptr_array_unref(ledger->loaded);
    g_hash_table_unref(ledger->by_provider);
    g_hash_table_unref(ledger->quotas);
    g_free(ledger);
}

Store *ledger_get_store(Ledger *ledger) {
    return ledger->store;
}

void ledger_set_run(Ledger *ledger, int64_t run) {
    ledger->run = run;
}

static ProviderQuota *get_provider_quota(Ledger *ledger, const Provider *provider) {
    ProviderQuota *quota = g_hash_table_lookup(ledger->by_provider, provider);
    if (quota)
        return quota;
    g_autofree char *identity = g_strjoin(" ", provider->name, provider->url, NULL);
    quota = g_hash_table_lookup(ledger->quotas, identity);
    if (!quota) {
        quota = provider_quota_new(ledger->store, provider, ledger->clock_epoch);
        g_hash_table_insert(ledger->quotas, g_steal_pointer(&identity), quota);
    }
    g_hash_table_insert(ledger->by_provider, (void *)provider, quota);
    return quota;
}

ProviderQuota *ledger_load_quota(Ledger *ledger, const Provider *provider) {
    ProviderQuota *quota = get_provider_quota(ledger, provider);
    if (!quota->is_loaded) {
        quota->run = ledger->run;
        provider_quota_load(quota, provider, ledger->clock);
        if (!ledger->loaded->len)
            ledger->started_at = quota->monotonic_now;
        g_ptr_array_add(ledger->loaded, quota);
    }
    return quota;
}

// `sign` is 1 to count the call as in flight, and -1 to stop.
static void adjust_in_flight(Ledger *ledger, const Charge *charge, int sign) {
    const Provider *provider = charge->operation->provider;
    ProviderQuota *quota = get_provider_quota(ledger, provider);
    for (size_t i = 0; i < charge->limit_charge_count; i++)
        provider_quota_get_counter(quota, provider, charge->limit_charges[i].limit)->in_flight +=
            sign * charge->limit_charges[i].amount;
    quota->probe_count += sign * charge->is_probe;
}

void ledger_cancel_charge(Ledger *ledger, const Charge *charge) {
    adjust_in_flight(ledger, charge, -1);
}

void ledger_add_pending_settlement(Ledger *ledger, const Charge *charge, const Settlement *settlement) {
    if (!store_is_shared(ledger->store))
        return;
    PendingSettlement pending = {charge_copy(charge), *settlement};
    pending.settlement.job.id = g_strdup(settlement->job.id);
    g_array_append_val(ledger->pending_settlements, pending);
}

void ledger_retry_settlements(Ledger *ledger) {
    if (!ledger->pending_settlements->len)
        return;
    g_autoptr(GArray) settlements = ledger->pending_settlements;
    ledger->pending_settlements = pending_settlements_new();
    for (guint i = 0; i < settlements->len; i++)
        adjust_in_flight(ledger, g_array_index(settlements, PendingSettlement, i).charge, 1);
    for (guint i = 0; i < settlements->len; i++) {
        PendingSettlement *pending = &g_array_index(settlements, PendingSettlement, i);
        ledger_settle(ledger, pending->charge, &pending->settlement);
    }
}

void ledger_record_postponement(Ledger *ledger, Charge *charge) {
    g_array_append_vals(ledger->postponed, &(Postponement){charge, charge_copy(charge)}, 1);
}

static void finish_postponements(Ledger *ledger, bool is_committed) {
    for (guint i = 0; i < ledger->postponed->len; i++) {
        Postponement postponement = g_array_index(ledger->postponed, Postponement, i);
        for (size_t j = 0; !is_committed && j < postponement.charge->limit_charge_count; j++)
            postponement.charge->limit_charges[j].expires_at =
                postponement.original->limit_charges[j].expires_at;
        if (!is_committed)
            postponement.charge->arrives_by = postponement.original->arrives_by;
        charge_free(postponement.original);
    }
    g_array_set_size(ledger->postponed, 0);
}

void ledger_begin(Ledger *ledger) {
    ledger->must_be_durable = false;
    store_begin(ledger->store);
    for (guint i = 0; i < ledger->previously_loaded->len; i++)
        provider_quota_prefetch(ledger->previously_loaded->pdata[i]);
}

bool ledger_commit(Ledger *ledger, Error **error) {
    for (guint i = 0; i < ledger->loaded->len; i++)
        provider_quota_save(ledger->loaded->pdata[i]);
    Error *failure = NULL;
    // A call cannot be sent before the commit ends, so the next admissions allow for this commit's latency.
    if (store_commit(ledger->store, ledger->must_be_durable, &failure) && ledger->loaded->len)
        ledger->commit_latency =
            MIN(clock_get_monotonic(ledger->clock) - ledger->started_at, MAX_COMMIT_LATENCY);
    if (store_is_shared(ledger->store) && ledger->loaded->len) {
        g_ptr_array_set_size(ledger->previously_loaded, 0);
        g_ptr_array_extend(ledger->previously_loaded, ledger->loaded, NULL, NULL);
    }
    g_ptr_array_set_size(ledger->loaded, 0);
    finish_postponements(ledger, !failure);
    if (!store_is_transient_error(failure))
        g_array_set_size(ledger->pending_settlements, 0);
    return !failure || error_propagate(error, failure);
}

static void move_usage_entry(Counter *counter, const char *value, int64_t amount, Time from, Time to) {
    if (to)
        counter_add_usage(counter, to, value, amount);
    if (from)
        counter_release_usage(counter, from, value, amount);
}

void limit_charge_set_expiry(LimitCharge *limit_charge, Counter *counter, Time until) {
    if (until == limit_charge->expires_at)
        return;
    if (!limit_charge->values)
        move_usage_entry(counter, NO_VALUE, limit_charge->amount, limit_charge->expires_at, until);
    for (char **value = limit_charge->values; value && *value; value++)
        move_usage_entry(counter, *value, 1, limit_charge->expires_at, until);
    limit_charge->expires_at = until;
}

bool pause_applies_to_account(const Pause *pause, const Provider *provider) {
    return !*pause->scope.account || g_str_equal(pause->scope.account, provider->account);
}

bool pause_applies_to_charge(const Pause *pause, const Charge *charge) {
    const Operation *operation = charge->operation;
    if (!pause_applies_to_account(pause, operation->provider))
        return false;
    if (*pause->scope.limit)
        return charge_find_by_limit(charge, pause->scope.limit);
    return !*pause->scope.operation || g_str_equal(pause->scope.operation, operation->name);
}
