// The lifecycle of a call: creation, completion, delivery to its owner, cancellation and release.
#include "base/text.h"
#include "engine/mcp/rpc.h"
#include "paging/pager.h"

void call_move(Call *call, GQueue *queue) {
    call_metrics_end_wait(call);
    if (call->queue)
        g_queue_unlink(call->queue, &call->link);
    call->queue = queue;
    if (queue)
        g_queue_push_tail_link(queue, &call->link);
}

static void finish_call(Call *call) {
    timer_stop(&call->delay_timer);
    g_clear_pointer(&call->reuse.replay_queue_node, g_sequence_remove);
    call->ended_at = clock_now(call->engine->context->clock);
    call->engine->progress.finished += !call_is_control_request(call);
    call_move(call, &call->engine->reuse.pending_persist);
}

static void set_error(Call *call, Error *error) {
    // A control request's error is attributed later, to each call that waits for it.
    if (call->operation && !call_is_control_request(call))
        error_set_operation(error, call->operation->provider->name, call->operation->name);
    error->attempts = call->attempts;
    error->charged = call->charged;
    const Log *log = call->engine->context->log;
    log_mask_string(log, &error->message);
    log_mask_string(log, &error->provider_code);
    call->error = error;
}

void call_fail(Call *call, Error *error) {
    set_error(call, error);
    finish_call(call);
}

void call_succeed(Call *call) {
    if (call->engine->options.plan)
        plan_on_succeeded(call);
    call->response.attempts = call->attempts;
    call->engine->progress.reused += call->reuse.is_replayed || (!call->attempts && !call_lists_tools(call));
    finish_call(call);
}

static void trim_response(Call *call) {
    Response *response = &call->response;
    const char *rows_path = call->operation ? pages_get_rows_path(call->operation) : NULL;
    Error *error = NULL;
    if (response->is_json ? !trim_json(response->body, rows_path, &call->trim, &call->trimmed, &error)
                          : !trim_text(response->body, &call->trim, &call->trimmed, &error))
        set_error(call, error);
    response->data = call->trimmed.data;
    response->is_trimmed = call->trimmed.trimmed;
    response->next_offset = call->trimmed.next_offset;
    if (!error && response->is_trimmed)
        coalesce_retain_for_continuation(call);
}

void call_deliver(Call *call) {
    call_move(call, NULL);
    if (!call->finished) {
        call_free(call);
        return;
    }
    if (call->response.is_placeholder)
        call->response.data = call->response.body;
    else if (!call->error)
        trim_response(call);
    call->finished(call->data);
}

Time call_get_send_time(const Call *call) {
    const Clock *clock = call->engine->context->clock;
    return clock_now(clock) - (clock_get_monotonic(clock) - call->transfer.sent_at);
}

Call *call_new(Engine *engine, const CallRequest *request, CallFinishedCallback *finished, void *data) {
    Call *call = g_new(Call, 1);
    *call = (Call){
        .engine = engine,
        .finished = finished,
        .data = data,
        .link.data = call,
        .serial = engine->calls_started++,
        .trim = trim_copy(&request->trim),
        .download = request->download ? download_new(request->download) : NULL,
        .started_at = clock_now(engine->context->clock),
        .reuse = {.arguments = text_copy(request->arguments), .refreshes = request->refresh},
    };
    return call;
}

Call *call_start(Engine *engine, const CallRequest *request, CallFinishedCallback *finished, void *data) {
    Call *call = call_new(engine, request, finished, data);
    credentials_register_request_secrets(request, engine->context->secrets);
    if (journal_try_replay(call, request))
        return call;
    Error *error = NULL;
    if (prepare_call(call, request, &error) && journal_check_resend(call, &error)) {
        if (!download_try_finish_early(call))
            deferral_submit_call(call);
    } else if (journal_try_replay_from_any_task(call)) {
        error_free(error); // a recorded call needs no credential
    } else {
        call_fail(call, error);
    }
    return call;
}

const Response *call_get_response(const Call *call) {
    return call->error ? NULL : &call->response;
}

const Error *call_get_error(const Call *call) {
    return call->error;
}

static bool is_unsettled(const Call *call) {
    return call->queue == &call->engine->in_flight || call->queue == &call->engine->received;
}

void call_stop(Call *call) {
    call->is_stopping = true;
    if (!call->ended_at && !is_unsettled(call))
        call_fail(call, error_new(ERROR_CANCELLED, "cancelled while it waited"));
}

void call_free(Call *call) {
    if (!call->ended_at || call->queue == &call->engine->reuse.pending_persist) {
        // The call is not yet settled or journaled; the engine frees it after that.
        call->finished = NULL;
        call_stop(call);
        if (call->transfer.handle && !call->reuse.followers.length)
            transfer_abort(&call->transfer);
        return;
    }
    call_reuse_state_clear(call);
    call_oauth_state_clear(call);
    call_move(call, NULL);
    timer_stop(&call->delay_timer);
    call_metrics_clear(&call->metrics);
    http_request_clear(&call->request);
    g_clear_pointer(&call->rpc, rpc_free);
    g_clear_pointer(&call->download, download_free);
    transfer_clear(&call->transfer);
    attempt_result_clear(&call->attempt_result);
    trim_result_clear(&call->trimmed);
    trim_clear(&call->trim);
    error_free(call->error);
    g_free(call);
}
