#include "store/reporting/report.h"

#include "db/query.h"
#include "format/json/write.h"
#include "store/reporting/usage_by_run.h"

static void write_usage_by_run(Store *store, const Provider *provider, const LimitStatus *status, Time now,
                               int64_t max_runs, GString *out) {
    json_write_key(out, "spent_by");
    store_begin_reading(store);
    usage_by_run_write(store, provider, status, now, max_runs, out);
    store_commit(store, false, NULL);
}

static bool write_provider_limits(Ledger *ledger, const Provider *provider, Time now, int64_t max_runs,
                                  GString *out, Error **error) {
    g_autoptr(GArray) statuses = g_array_new(false, false, sizeof(LimitStatus));
    if (!ledger_get_status(ledger, provider, statuses, error))
        return false;
    for (guint i = 0; i < statuses->len; i++) {
        const LimitStatus *status = &g_array_index(statuses, LimitStatus, i);
        g_string_append(out, g_str_has_suffix(out->str, "}") ? ",{" : "{");
        json_write_text(out, "provider", provider->name);
        json_write_text(out, "limit", status->limit->name);
        json_write_count(out, "max", status->max, status->is_known);
        json_write_count(out, "used", status->used, status->is_known);
        json_write_count(out, "left", status->remaining, status->is_known);
        json_write_text(out, "resets_at", status->resets_at ? time_format(status->resets_at).text : NULL);
        if (status->limit->is_shared)
            json_write_member(out, slice_from_string("\"at_most\""), slice_from_string("true"));
        if (status->reserved) {
            json_write_count(out, "reserved", status->reserved, true);
            json_write_text(out, "reserved_for", status->reserved_for);
        }
        if (status->paused_until)
            json_write_text(out, "paused_until", time_format(status->paused_until).text);
        if (max_runs)
            write_usage_by_run(ledger_get_store(ledger), provider, status, now, max_runs, out);
        g_string_append_c(out, '}');
    }
    return true;
}

bool ledger_write_report(Ledger *ledger, Config *config, const char *name, GString *out, Error **error) {
    return ledger_write_usage_report(ledger, config, name, 0, 0, out, error);
}

bool ledger_write_usage_report(Ledger *ledger, Config *config, const char *name, Time now, int64_t max_runs,
                               GString *out, Error **error) {
    g_auto(GStrv) names =
        name ? g_strdupv((char *[]){(char *)name, NULL}) : config_get_provider_names(config);
    g_string_append_c(out, '[');
    for (char **provider_name = names; *provider_name; provider_name++) {
        g_autoptr(Error) provider_error = NULL;
        const Provider *provider = config_get_provider(config, *provider_name, &provider_error);
        if (!provider && (name || !error_is_unset_variable(provider_error)))
            return error_propagate(error, g_steal_pointer(&provider_error));
        if (provider && !write_provider_limits(ledger, provider, now, max_runs, out, error))
            return false;
    }
    g_string_append_c(out, ']');
    return true;
}
