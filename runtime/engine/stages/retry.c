// The retry stage: after a settled attempt, finishes the call, follows a redirect or schedules a retry.
#include "engine/mcp/rpc.h"
#include "quota/window.h"

#define MAX_BACKOFF (5 * MINUTE)

Duration retry_compute_backoff(const Engine *engine, const Provider *provider, int attempts) {
    double wait = (double)provider->retry_base;
    for (int attempt = 1; attempt < attempts && wait < MAX_BACKOFF; attempt++)
        wait *= 2;
    return 1 + (Duration)(wait * g_rand_double_range(engine->context->random, 0.5, 1.5));
}

static int get_max_attempts(const Call *call) {
    const Error *error = call->attempt_result.error;
    int max_attempts = call->engine->options.disables_retries ? 1 : call->operation->provider->max_attempts;
    // In a 2xx response, these codes may only mean that the provider has no such data.
    bool may_be_permanent = error->status && error->status < 300 &&
                            (error->code == ERROR_SOURCE_UNAVAILABLE || error->code == ERROR_TIMEOUT);
    return may_be_permanent ? MIN(max_attempts, 2) : max_attempts;
}

static const Limit *find_low_quota_limit(const Operation *operation) {
    for (guint i = 0; i < operation->costs->len; i++)
        if (limit_is_low_quota(g_array_index(operation->costs, Cost, i).limit))
            return g_array_index(operation->costs, Cost, i).limit;
    return NULL;
}

// Returns whether the call may be retried. If a retryable error is not retried, appends the reason to its
// message.
static bool check_retry(const Call *call, Duration wait) {
    const AttemptResult *attempt = &call->attempt_result;
    Error *error = attempt->error;
    const Limit *low_quota_limit =
        attempt->was_counted ? find_low_quota_limit(call->request.operation) : NULL;
    if (error->code == ERROR_OUTCOME_UNKNOWN)
        error_append(error, "; it may have run, so it was not sent again: check with the provider");
    if (!error_code_is_retryable(error->code) || attempt->is_final || call->is_stopping)
        return false;

    if (!call->is_idempotent && !attempt->is_unprocessed)
        error_append(error, "; not sent again, because the call is not marked `safe`");
    else if (low_quota_limit)
        error_append(error, "; not sent again, to spare the %s limit", low_quota_limit->name);
    else if (call->attempts >= get_max_attempts(call))
        error_append(error, "; gave up after %d %s", call->attempts, call->attempts == 1 ? "try" : "tries");
    else if (wait > call->engine->options.max_wait)
        error_append(error, "; the wait is longer than %s (%s) allows",
                     engine_get_wait_option_name(&call->engine->options),
                     duration_format(call->engine->options.max_wait).text);
    else
        return true;
    return false;
}

static void resubmit_call(void *data) {
    Call *call = data;
    if (call->is_stopping)
        call_fail(call, error_new(ERROR_CANCELLED, "cancelled before it could be sent again"));
    else
        admission_queue_push(call->engine->admission_queue, call);
}

static void schedule_retry(Call *call, Duration wait) {
    call->delay_timer = (Timer){.callback = resubmit_call, .data = call};
    timer_start(&call->delay_timer, call->engine->loop, wait);
    call_move(call, &call->engine->backoff_queue);
    call_metrics_begin_wait(call, NULL);
}

static void fail_with_attempt_error(Call *call, Duration wait) {
    Error *error = g_steal_pointer(&call->attempt_result.error);
    error->retry_after = wait;
    if (wait)
        error_append(error, "; try again in %s", duration_format(wait).text);
    if (call->attempt_result.rule && call->attempt_result.rule->hint)
        error_append(error, "; %s", call->attempt_result.rule->hint);
    call_fail(call, error);
}

// With a redirect, Retry-After is the minimum delay before following it.
static void follow_redirect(Call *call, Duration wait) {
    Error *error = NULL;
    if (!prepare_redirect(call, &error)) {
        call_fail(call, error);
    } else if (!wait) {
        resubmit_call(call);
    } else if (wait <= call->engine->options.max_wait) {
        schedule_retry(call, wait);
    } else {
        call->attempt_result.error =
            error_new(ERROR_SERVICE_UNAVAILABLE, "the redirect to %s asks for a longer wait than %s allows",
                      call->request.url->str, engine_get_wait_option_name(&call->engine->options));
        fail_with_attempt_error(call, wait);
    }
}

void retry_or_finish(Call *call, Duration pause) {
    const AttemptResult *attempt = &call->attempt_result;
    Duration wait = MAX(pause, attempt->rate_headers.retry_after);
    if (oauth_session_try_resubmit(call) || (call->rpc && rpc_try_resubmit(call)))
        return;
    if (call->transfer.result == TRANSFER_SEND_DEADLINE_MISSED) {
        resubmit_call(call);
    } else if (attempt->location) {
        follow_redirect(call, wait);
    } else if (!attempt->error) {
        if (cache_evict_on_etag_mismatch(call))
            resubmit_call(call);
        else if (!cache_try_serve_revalidated(call))
            call_succeed(call);
    } else if (!check_retry(call, wait)) {
        fail_with_attempt_error(call, wait);
    } else {
        call->engine->progress.retried++;
        // The admission queue enforces a pause. A stale keep-alive connection does not indicate a server
        // failure.
        if (pause || (call->transfer.result == TRANSFER_STALE_CONNECTION && call->attempts == 1))
            resubmit_call(call);
        else
            schedule_retry(
                call,
                wait ? wait : retry_compute_backoff(call->engine, call->operation->provider, call->attempts));
    }
}
