// The settle stage: reports an attempt to the ledger, with its refund, the server-reported remaining quota
// and any throttling.
#include "engine/mcp/rpc.h"
#include "quota/window.h"

#define DEFAULT_SOURCE_PAUSE MINUTE

enum { MAX_DOUBLINGS = 6 };

static bool is_free_status(const Provider *provider, int status) {
    for (guint i = 0; i < provider->unbilled_statuses->len; i++)
        if (g_array_index(provider->unbilled_statuses, int, i) == status)
            return true;
    return false;
}

// The limit that a throttling response refers to: the first with the error `code`. NULL, for the whole
// provider, if there is none or a rate limit that covers every operation has that code too.
static const Limit *find_throttled_limit(const Operation *operation, ErrorCode code) {
    const Limit *found = NULL;
    for (guint i = 0; i < operation->costs->len; i++) {
        const Limit *limit = g_array_index(operation->costs, Cost, i).limit;
        if (!limit_has_window(limit) || limit->code != code)
            continue;
        if (code == ERROR_RATE_LIMITED && !limit->operation_names)
            return NULL;
        found = found ? found : limit;
    }
    return found;
}

static bool is_throttled(const AttemptResult *attempt) {
    if (!attempt->error)
        return false;
    ErrorCode code = attempt->error->code;
    return code == ERROR_RATE_LIMITED || code == ERROR_SOURCE_RATE_LIMITED ||
           code == ERROR_DAILY_ALLOWANCE_USED || (attempt->rule && attempt->rule->pause) ||
           (attempt->error->status == 503 && attempt->rate_headers.retry_after);
}

static Duration compute_pause_duration(const Call *call) {
    const AttemptResult *attempt = &call->attempt_result;
    RateReport report = attempt->rate_headers.report;
    if (attempt->rate_headers.retry_after)
        return attempt->rate_headers.retry_after;
    if (report.is_known && !report.remaining && report.reset_in > 0)
        return report.reset_in;
    if (attempt->rule && attempt->rule->pause)
        return attempt->rule->pause << (attempt->rule->is_exponential
                                            ? CLAMP(call->attempts - 1, 0, MAX_DOUBLINGS)
                                            : 0);
    if (attempt->error->code == ERROR_DAILY_ALLOWANCE_USED || (attempt->rule && attempt->rule->limit))
        return 0; // until the window ends
    return attempt->error->code == ERROR_SOURCE_RATE_LIMITED
               ? DEFAULT_SOURCE_PAUSE
               : retry_compute_backoff(call->engine, call->operation->provider, call->attempts);
}

static Throttle build_throttle(const Call *call) {
    const ErrorRule *rule = call->attempt_result.rule;
    ErrorCode code = call->attempt_result.error->code;
    return (Throttle){
        .code = code,
        .limit = rule && rule->limit ? rule->limit : find_throttled_limit(call->request.operation, code),
        .is_for_operation = code == ERROR_SOURCE_RATE_LIMITED || code == ERROR_DAILY_ALLOWANCE_USED,
        .wait = compute_pause_duration(call),
    };
}

// A request that reached no tool has still passed the gateway, which may count it. It is charged to
// provider-wide limits whose window is shorter than the result. Overcounting a rate limit costs only time, so
// a lost session, which is rare, counts for windows below a day. A redirect would double every call, so it
// counts for all windows.
static Duration get_counted_window_bound(const Call *call) {
    if (!rpc_was_rejected_early(call) ||
        is_free_status(call->request.operation->provider, call->transfer.status))
        return 0;
    return call->attempt_result.location ? FOREVER : DAY;
}

Duration settle_attempt(Call *call) {
    Engine *engine = call->engine;
    const Transfer *transfer = &call->transfer;
    const Operation *operation = call->request.operation;
    AttemptResult *attempt = &call->attempt_result;
    bool has_failed = attempt->error &&
                      (transfer->status >= 400 || attempt->rule || attempt->is_rpc_failure) &&
                      attempt->error->code != ERROR_OUTCOME_UNKNOWN;
    bool was_rejected_early = rpc_was_rejected_early(call);
    call->attempts +=
        transfer->result != TRANSFER_SEND_DEADLINE_MISSED && !attempt->location && !rpc_is_unfinished(call);
    Settlement settlement = {
        .sent_at = transfer->sent_at,
        .responded_at = transfer->sent_at && transfer->status ? transfer->response_started_at : 0,
        .date = attempt->rate_headers.date,
        .is_free = was_rejected_early || is_free_status(operation->provider, transfer->status),
        .counts_in_windows_below = get_counted_window_bound(call),
        // A request that was not executed consumes no credits.
        .refunds_credits = attempt->is_unprocessed || (operation->refund_failure && has_failed),
        .report = attempt->rate_headers.report,
        .is_throttled = is_throttled(attempt),
        .job = remote_job_read_status(call, has_failed),
    };
    if (settlement.is_throttled) {
        settlement.throttle = build_throttle(call);
    }
    attempt->was_counted = transfer->sent_at && !settlement.is_free;
    engine->progress.sent += transfer->sent_at && !call_is_control_request(call);
    engine->budget_used -= (!transfer->sent_at || was_rejected_early) && !operation->is_free;

    SettlementResult settled = ledger_settle(engine->ledger, call->request.charge, &settlement);
    g_free(settlement.job.id);
    if (settled.throttled_by)
        attempt->error->limit = g_strdup(settled.throttled_by->name);
    call->charged |= settled.is_charged;
    call_metrics_on_settled(call);
    return settled.pause;
}
