// If the engine has a ConfirmCallback, a call that would consume a low-quota limit waits here for
// confirmation. It comes from the admission queue, so the cache, the journal and coalescing could not serve
// it.
#include "engine/pipeline.h"
#include "quota/window.h"

enum { MAX_LOW_QUOTA_CALLS = 10 };

static bool is_low_quota(const Cost *cost) {
    if (!cost->amount) // it only requires a minimum balance (`needs`)
        return false;
    Limit limit_in_calls = *cost->limit;
    limit_in_calls.max /= cost->amount;
    return limit_in_calls.kind == LIMIT_CREDITS ? limit_in_calls.max <= MAX_LOW_QUOTA_CALLS
                                                : limit_is_low_quota(&limit_in_calls);
}

static const Cost *find_low_quota_cost(const Operation *operation) {
    for (guint i = 0; i < operation->costs->len; i++)
        if (is_low_quota(&g_array_index(operation->costs, Cost, i)))
            return &g_array_index(operation->costs, Cost, i);
    return NULL;
}

void engine_set_confirm_callback(Engine *engine, ConfirmCallback *confirm, void *data) {
    engine->confirm = confirm;
    engine->confirm_data = data;
}

bool confirmation_defer_call(Call *call) {
    if (!call->engine->confirm || call->is_confirmed || !find_low_quota_cost(call->request.operation))
        return false;
    call_move(call, &call->engine->awaiting_confirmation);
    return true;
}

// Returns NULL if the calls may return to the admission queue.
static Error *request_confirmation(Engine *engine, const Operation *operation, int64_t call_count) {
    const Cost *cost = find_low_quota_cost(operation);
    g_autoptr(GArray) statuses = g_array_new(false, false, sizeof(LimitStatus));
    Error *error = NULL;
    if (!ledger_get_status(engine->ledger, operation->provider, statuses, &error))
        return error;
    const LimitStatus *status = (const LimitStatus *)statuses->data;
    while (status->limit != cost->limit)
        status++;
    Time wait_deadline = clock_now(engine->context->clock) + engine->options.max_wait;
    bool will_be_denied =
        status->remaining < cost->amount && (!status->resets_at || status->resets_at > wait_deadline);
    if (!will_be_denied &&
        !engine->confirm(engine->confirm_data, operation, status, call_count * cost->amount, &error))
        error->limit = g_strdup(cost->limit->name);
    return error;
}

void confirmation_prompt_pending(Engine *engine) {
    // The event loop does not run during a prompt, and a stalled request could arrive in the wrong limit
    // window.
    if (!engine->awaiting_confirmation.head || engine->in_flight.length || engine->received.length)
        return;
    const Operation *operation = ((Call *)engine->awaiting_confirmation.head->data)->request.operation;
    g_autoptr(GPtrArray) calls = g_ptr_array_new();
    for (const GList *link = engine->awaiting_confirmation.head; link; link = link->next)
        if (((Call *)link->data)->request.operation == operation)
            g_ptr_array_add(calls, link->data);
    g_autoptr(Error) error = request_confirmation(engine, operation, calls->len);
    for (guint i = 0; i < calls->len; i++) {
        Call *call = calls->pdata[i];
        call->is_confirmed = !error;
        if (error)
            call_fail(call, error_copy(error));
        else
            admission_queue_push(engine->admission_queue, call);
    }
}
