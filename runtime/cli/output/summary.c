#include "cli/output/summary.h"

#include <inttypes.h>

#include "quota/window.h"

// Whether `status` is more relevant than `other`, which may be NULL. A limit that resets within an hour ranks
// below every longer one.
static bool is_tighter(const LimitStatus *status, const LimitStatus *other) {
    bool is_long_term = limit_requires_fsync(status->limit);
    return !other ||
           (is_long_term == limit_requires_fsync(other->limit) ? status->remaining < other->remaining
                                                               : is_long_term);
}

static void append_remaining_quota(const App *app, const Provider *provider, GString *out) {
    g_autoptr(GArray) statuses = g_array_new(false, false, sizeof(LimitStatus));
    const LimitStatus *tightest = NULL;
    ledger_get_status(app->ledger, provider, statuses, NULL);
    for (guint i = 0; i < statuses->len; i++) {
        const LimitStatus *status = &g_array_index(statuses, LimitStatus, i);
        // An unused limit that applies only to certain operations is irrelevant to this run.
        bool applies =
            status->limit->kind != LIMIT_CONCURRENT && (!status->limit->operation_names || status->used);
        if (status->is_known && applies && is_tighter(status, tightest))
            tightest = status;
    }
    if (tightest)
        g_string_append_printf(out, "%s%s %s %s%" PRId64 " of %" PRId64,
                               out->len ? ", " : "; left: ", provider->name, tightest->limit->name,
                               tightest->limit->is_shared ? "at most " : "", tightest->remaining,
                               tightest->max);
}

void summary_log(const App *app) {
    EngineProgress calls = engine_get_progress(app->engine);
    if (!calls.finished || !log_is_terminal(app->context->log))
        return;
    g_autoptr(GPtrArray) providers = config_get_used_providers(app->config);
    g_autoptr(GString) remaining = g_string_new(NULL);
    for (guint i = 0; i < providers->len; i++)
        append_remaining_quota(app, providers->pdata[i], remaining);
    log_line(app->context->log, "%" PRId64 " sent, %" PRId64 " cached, %" PRId64 " retried, waited %s%s",
             calls.sent, calls.reused, calls.retried, duration_format(calls.wait_time).text, remaining->str);
}
