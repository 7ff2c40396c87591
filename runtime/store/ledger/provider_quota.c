#include "store/ledger/provider_quota.h"

ProviderQuota *provider_quota_new(Store *store, const Provider *provider, Time clock_epoch) {
    ProviderQuota *quota = g_new0(ProviderQuota, 1);
    quota->store = store;
    quota->name = g_strdup(provider->name);
    quota->url_digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, provider->url, -1);
    quota->process_epoch = clock_epoch;
    quota->counters = g_ptr_array_new_with_free_func((GDestroyNotify)counter_free);
    quota->pauses = g_array_new(false, false, sizeof(Pause));
    return quota;
}

void provider_quota_free(ProviderQuota *quota) {
    g_array_unref(quota->pauses);
    g_ptr_array_unref(quota->counters);
    g_free(quota->url_digest);
    g_free(quota->name);
    g_free(quota);
}

static const char SELECT_ROW[] =
    "SELECT id, shift, skew, anchor, seen, doubt, awaited FROM providers WHERE name = ?1 AND url_digest = ?2";
static const char SELECT_PAUSES[] =
    "SELECT account, limit_name, operation, until, code, scout FROM pauses WHERE provider = ?1";

void provider_quota_prefetch(const ProviderQuota *quota) {
    store_prefetch(quota->store, SELECT_ROW, TEXT(quota->name), TEXT(quota->url_digest));
    store_prefetch(quota->store, SELECT_PAUSES, INTEGER(quota->id));
    for (guint i = 0; i < quota->counters->len; i++)
        counter_prefetch(quota->counters->pdata[i], quota->id);
}

static void load_row(ProviderQuota *quota) {
    g_auto(Rows) rows = store_query(quota->store, SELECT_ROW, TEXT(quota->name), TEXT(quota->url_digest));
    if (rows_next(&rows)) {
        quota->id = rows_get_integer(&rows, 0);
        quota->row = (ProviderQuotaRow){{rows_get_integer(&rows, 1), rows_get_integer(&rows, 2),
                                         rows_get_integer(&rows, 3), rows_get_integer(&rows, 4),
                                         rows_get_integer(&rows, 5)},
                                        rows_get_integer(&rows, 6)};
    } else {
        quota->id = store_insert(quota->store, "INSERT INTO providers (name, url_digest) VALUES (?1, ?2)",
                                 TEXT(quota->name), TEXT(quota->url_digest));
        quota->row = (ProviderQuotaRow){0};
    }
    quota->stored_row = quota->row;
}

static PauseScope intern_scope(PauseScope scope) {
    return (PauseScope){g_intern_string(scope.account), g_intern_string(scope.limit),
                        g_intern_string(scope.operation)};
}

static bool has_probe_in_flight(const ProviderQuota *quota, int64_t peer) {
    const Peers *peers = store_get_peers(quota->store);
    return peer == peers_get_own_id(peers) ? quota->probe_count > 0 : peers_is_running(peers, peer);
}

static void load_pauses(ProviderQuota *quota) {
    g_array_set_size(quota->pauses, 0);
    g_auto(Rows) rows = store_query(quota->store, SELECT_PAUSES, INTEGER(quota->id));
    while (rows_next(&rows)) {
        Pause pause = {.scope = intern_scope((PauseScope){rows_get_text(&rows, 0), rows_get_text(&rows, 1),
                                                          rows_get_text(&rows, 2)}),
                       .until = rows_get_integer(&rows, 3),
                       .probe_peer = rows_get_integer(&rows, 5)};
        error_code_parse(rows_get_text(&rows, 4), &pause.code);
        if (pause.probe_peer && !has_probe_in_flight(quota, pause.probe_peer))
            pause.probe_peer = 0;
        g_array_append_val(quota->pauses, pause);
    }
}

void provider_quota_load(ProviderQuota *quota, const Provider *provider, const Clock *clock) {
    quota->is_loaded = true;
    quota->has_released_quota = false;
    load_row(quota);
    load_pauses(quota);

    Time wall_time = clock_now(clock);
    quota->monotonic_now = clock_get_monotonic(clock);
    quota->clock_uncertainty = clock_get_uncertainty(clock);
    Time clock_epoch = clock_get_epoch(clock, wall_time, quota->monotonic_now);
    quota->now = timebase_read(&quota->row.timebase, wall_time, clock_epoch, quota->process_epoch);
    quota->process_epoch = clock_epoch;

    // While the clock is uncertain, one probe request is sent first, and the Date header of its response
    // corrects the time.
    PauseScope account_scope = {provider->account, "", ""};
    if (quota->row.timebase.clock_uncertainty && !provider_quota_find_pause(quota, account_scope))
        provider_quota_put_pause(quota, (Pause){.scope = account_scope, .code = ERROR_RATE_LIMITED});
}

static void save_counters(ProviderQuota *quota) {
    for (guint i = 0; i < quota->counters->len; i++) {
        Counter *counter = quota->counters->pdata[i];
        if (counter->is_loaded)
            counter_save(counter);
    }
}

void provider_quota_shift_now(ProviderQuota *quota, Duration delta) {
    quota->now += delta;
    save_counters(quota); // to be loaded again, at the new time
}

void provider_quota_save(ProviderQuota *quota) {
    save_counters(quota);
    // The notification wakes every waiter, including this process. Those that are still blocked set
    // `has_waiters` again.
    if (quota->has_released_quota && quota->stored_row.has_waiters) {
        quota->row.has_waiters = false;
        store_notify_after_commit(quota->store);
    }

    const Timebase *timebase = &quota->row.timebase;
    if (memcmp(&quota->row, &quota->stored_row, sizeof quota->row) != 0)
        store_execute(
            quota->store,
            "UPDATE providers SET shift = ?2, skew = ?3, anchor = ?4, seen = ?5, doubt = ?6, awaited = ?7"
            " WHERE id = ?1",
            INTEGER(quota->id), INTEGER(timebase->offset), INTEGER(timebase->skew),
            INTEGER(timebase->clock_epoch), INTEGER(timebase->last_read_at),
            INTEGER(timebase->clock_uncertainty), INTEGER(quota->row.has_waiters));
    quota->is_loaded = false;
}

Time provider_quota_to_ledger_time(const ProviderQuota *quota, Duration monotonic_time) {
    return quota->now + (monotonic_time - quota->monotonic_now);
}

Counter *provider_quota_get_counter(ProviderQuota *quota, const Provider *provider, const Limit *limit) {
    const char *account = limit->across_accounts ? "" : provider->account;
    // Fast path: the Limit pointer is usually the same as before, which avoids comparing names.
    for (guint i = 0; i < quota->counters->len; i++) {
        Counter *counter = quota->counters->pdata[i];
        if (counter->limit == limit && g_str_equal(counter->account, account))
            return counter;
    }
    for (guint i = 0; i < quota->counters->len; i++)
        if (counter_matches(quota->counters->pdata[i], account, limit))
            return quota->counters->pdata[i];
    Counter *counter = counter_new(quota->store, account, limit);
    g_ptr_array_add(quota->counters, counter);
    return counter;
}

Counter *provider_quota_load_counter(ProviderQuota *quota, const Provider *provider, const Limit *limit) {
    Counter *counter = provider_quota_get_counter(quota, provider, limit);
    counter->limit = limit;
    counter->run = quota->run;
    if (!counter->is_loaded)
        counter_load(counter, quota->id, &quota->row.timebase, quota->now);
    return counter;
}

Pause *provider_quota_find_pause(ProviderQuota *quota, PauseScope scope) {
    for (guint i = 0; i < quota->pauses->len; i++) {
        Pause *pause = &g_array_index(quota->pauses, Pause, i);
        if (g_str_equal(pause->scope.account, scope.account) &&
            g_str_equal(pause->scope.limit, scope.limit) &&
            g_str_equal(pause->scope.operation, scope.operation))
            return pause;
    }
    return NULL;
}

void provider_quota_put_pause(ProviderQuota *quota, Pause pause) {
    pause.scope = intern_scope(pause.scope);
    Pause *existing = provider_quota_find_pause(quota, pause.scope);
    if (existing)
        *existing = pause;
    else
        g_array_append_val(quota->pauses, pause);
    store_execute(quota->store,
                  "INSERT INTO pauses VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (provider, account, "
                  "limit_name, operation)"
                  " DO UPDATE SET until = ?5, code = ?6, scout = ?7",
                  INTEGER(quota->id), TEXT(pause.scope.account), TEXT(pause.scope.limit),
                  TEXT(pause.scope.operation), INTEGER(pause.until), TEXT(error_code_get_name(pause.code)),
                  INTEGER(pause.probe_peer));
}

void provider_quota_remove_pause(ProviderQuota *quota, const Pause *pause) {
    store_execute(
        quota->store,
        "DELETE FROM pauses WHERE provider = ?1 AND account = ?2 AND limit_name = ?3 AND operation = ?4",
        INTEGER(quota->id), TEXT(pause->scope.account), TEXT(pause->scope.limit),
        TEXT(pause->scope.operation));
    g_array_remove_index(quota->pauses, pause - (const Pause *)(void *)quota->pauses->data);
    quota->has_released_quota = true;
}
