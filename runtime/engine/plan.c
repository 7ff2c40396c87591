#include "engine/plan.h"

#include "base/text.h"
#include "engine/pipeline.h"

enum { MAX_REASONS = 10 };

struct Plan {
    Store *real_store;
    GPtrArray *calls;
    int64_t sent_count;
    PlannedStop stop;
    PlanUncertainty uncertainty;
    GHashTable *sent_keys; // of calls whose reuse depends on a response's headers or on a download
};

Plan *plan_new(Store *real_store) {
    Plan *plan = g_new(Plan, 1);
    *plan = (Plan){.real_store = real_store,
                   .calls = g_ptr_array_new_with_free_func(g_free),
                   .uncertainty.reasons = g_ptr_array_new_with_free_func(g_free),
                   .sent_keys = g_hash_table_new_full(hash_get_table_hash, hash_equal, g_free, NULL)};
    return plan;
}

void plan_free(Plan *plan) {
    store_close(plan->real_store);
    g_ptr_array_unref(plan->calls);
    g_ptr_array_unref(plan->uncertainty.reasons);
    g_hash_table_unref(plan->sent_keys);
    g_free(plan);
}

Store *plan_get_real_store(Plan *plan) {
    return plan->real_store;
}

const GPtrArray *plan_get_calls(const Plan *plan) {
    return plan->calls;
}

PlannedStop plan_get_stop(const Plan *plan) {
    return plan->stop;
}

const PlanUncertainty *plan_get_uncertainty(const Plan *plan) {
    return &plan->uncertainty;
}

void plan_add_uncertainty(Engine *engine, const char *reason, UncertaintyKind kind) {
    Plan *plan = engine->options.plan;
    GPtrArray *reasons = plan->uncertainty.reasons;
    if (!reasons->len)
        plan->uncertainty.certain_calls = plan->sent_count;
    if (kind == UNCERTAINTY_ORDER)
        plan->uncertainty.certain_calls = 0;
    plan->uncertainty.has_used_placeholder |= kind == UNCERTAINTY_PLACEHOLDER;
    if (reasons->len < MAX_REASONS && !g_ptr_array_find_with_equal_func(reasons, reason, g_str_equal, NULL))
        g_ptr_array_add(reasons, g_strdup(reason));
}

static PlannedCalls *get_planned_calls(Plan *plan, const Operation *operation) {
    for (guint i = 0; i < plan->calls->len; i++)
        if (((PlannedCalls *)plan->calls->pdata[i])->operation == operation)
            return plan->calls->pdata[i];
    PlannedCalls *calls = g_new(PlannedCalls, 1);
    *calls = (PlannedCalls){operation, .response_time = journal_get_mean_response_time(
                                           plan->real_store, operation->provider->name, operation->name)};
    g_ptr_array_add(plan->calls, calls);
    return calls;
}

static bool contains_placeholder(Slice text) {
    return text_find(text, slice_from_string(PLACEHOLDER_MARKER));
}

bool plan_has_placeholder(const CallRequest *request) {
    return request->operation && contains_placeholder(request->arguments);
}

void plan_record_stop(Plan *plan, const Provider *provider, const AdmissionDenial *denial) {
    if (!plan->stop.provider)
        plan->stop = (PlannedStop){provider, denial->limit, plan->sent_count, denial->opens_at};
}

void plan_on_succeeded(Call *call) {
    call->response.is_placeholder = slice_equal_string(call->response.body, PLACEHOLDER_MARKER);
    if (!call->attempts && call->operation != call->operation->provider->tool_list)
        get_planned_calls(call->engine->options.plan, call->operation)->cached++;
}

void plan_simulate_response(void *data) {
    Call *call = data;
    timer_stop(&call->delay_timer);
    call->transfer.status = 200;
    call->transfer.response_started_at = clock_get_monotonic(call->engine->context->clock);
    call->response = (Response){.status = 200,
                                .headers = slice_from_string(""),
                                .url = call->request.url->str,
                                .body = slice_from_string(PLACEHOLDER_MARKER),
                                .source = "network"};
    call_move(call, &call->engine->received);
}

static bool is_handshake_charged(const Operation *operation) {
    const GPtrArray *limits = operation->provider->limits;
    for (guint i = 0; operation_is_mcp(operation) && i < limits->len; i++)
        if (((const Limit *)limits->pdata[i])->counts_all)
            return true;
    return false;
}

// Records an uncertainty if the number of requests for `call` depends on the server's responses.
static void record_call_uncertainty(Call *call) {
    GHashTable *sent_keys = call->engine->options.plan->sent_keys;
    const Operation *operation = call->request.operation;
    const char *cause = NULL;
    if (call->reuse.has_key && (call->download || cache_depends_on_headers(call)) &&
        !g_hash_table_add(sent_keys, g_memdup2(&call->reuse.key.variant, sizeof(Hash))))
        cause = call->download ? "is repeated, and may be skipped once its file exists"
                               : "is repeated, and the headers of its reply may let the cache answer it";
    else if (is_handshake_charged(operation))
        cause = "needs a handshake, which a limit with `counts_all` also counts";
    if (!cause)
        return;
    g_autofree char *reason =
        g_strdup_printf("a call of %s.%s %s", operation->provider->name, operation->name, cause);
    plan_add_uncertainty(call->engine, reason, UNCERTAINTY_VARIATION);
}

void plan_simulate_send(Call *call) {
    Engine *engine = call->engine;
    Plan *plan = engine->options.plan;
    PlannedCalls *calls = get_planned_calls(plan, call->request.operation);
    record_call_uncertainty(call);
    calls->sent++;
    plan->sent_count++;
    call->transfer.sent_at = clock_get_monotonic(engine->context->clock);
    call->delay_timer = (Timer){.callback = plan_simulate_response, .data = call};
    timer_start(&call->delay_timer, engine->loop, calls->response_time);
    call_move(call, &engine->in_flight);
}
