// Entry to and exit from the stages in engine/reuse.h: looks up new calls, and persists the results of
// finished ones.
#include "engine/mcp/rpc.h"
#include "engine/stages/sanitize.h"
#include "request/freshness.h"

void reuse_state_init(ReuseState *reuse, Store *store, const Clock *clock) {
    *reuse = (ReuseState){
        .store = store,
        .started_at = clock_now(clock),
        .started_monotonic = clock_get_monotonic(clock),
        .removed_intents = g_array_new(false, false, sizeof(int64_t)),
        .replay_queue = g_sequence_new(NULL),
        .leaders = g_hash_table_new(hash_get_table_hash, hash_equal),
    };
}

void reuse_state_clear(ReuseState *reuse) {
    coalesce_invalidate_all(reuse);
    timer_stop(&reuse->replay_timer);
    timer_stop(&reuse->peer_fetch_timer);
    g_clear_pointer(&reuse->notification_watch, file_watch_free);
    g_hash_table_unref(reuse->leaders);
    g_clear_pointer(&reuse->ephemeral_tokens, ephemeral_tokens_free);
    g_array_unref(reuse->removed_intents);
    g_sequence_free(reuse->replay_queue);
}

void call_reuse_state_clear(Call *call) {
    CallReuseState *reuse = &call->reuse;
    g_clear_pointer(&reuse->cached_response, stored_response_unref);
    g_clear_pointer(&reuse->stored_response, stored_response_unref);
    curl_slist_free_all(reuse->conditional_headers);
    g_string_free(reuse->arguments, true);
    g_clear_pointer(&reuse->identity, identity_free);
    if (reuse->cache_arguments)
        g_string_free(reuse->cache_arguments, true);
}

void call_succeed_with_stored(Call *call, StoredResponse *response, const char *source) {
    call->reuse.stored_response = response;
    call->response = (Response){
        .status = response->status,
        .headers = response->headers,
        .url = response->url.data,
        .is_json = response->is_json,
        .body = response->body,
        .source = source,
        .age = freshness_get_age(response, clock_now(call->engine->context->clock)),
    };
    call_succeed(call);
}

static StoredResponse get_response_view(const Call *call) {
    if (call->reuse.stored_response)
        return *call->reuse.stored_response;
    const Response *response = &call->response;
    return (StoredResponse){response->status,  response->is_json, slice_from_string(response->url),
                            response->headers, response->body,    .fetched_at = call_get_send_time(call)};
}

StoredResponse *call_share_response(Call *call) {
    if (!call->reuse.stored_response) {
        StoredResponse view = get_response_view(call);
        call->reuse.stored_response = stored_response_copy(&view);
    }
    return stored_response_ref(call->reuse.stored_response);
}

static void prefetch_response_bodies(Store *store, const GQueue *calls) {
    for (const GList *link = store_is_shared(store) ? calls->head : NULL; link; link = link->next) {
        const Call *call = link->data;
        if (call->transfer.sent_at && !call->error && !call->attempt_result.error)
            body_prefetch_duplicate(store, call->response.body);
    }
}

void prefetch_transaction_reads(Engine *engine) {
    const ReuseState *reuse = &engine->reuse;
    if (reuse->journal)
        prefetch_response_bodies(reuse->store, &engine->received);
    if (engine->in_flight.length || engine->received.length || reuse->pending_persist.length)
        body_prefetch_max_id(reuse->store);
    else
        cache_prefetch_calls(reuse->pending_lookup.head, G_MAXUINT); // no write precedes their lookups
}

void look_up_pending_calls(Engine *engine) {
    GQueue *pending = &engine->reuse.pending_lookup;
    cache_prefetch_calls(pending->head, G_MAXUINT);
    while (pending->head) {
        Call *call = pending->head->data;
        call_move(call, NULL);
        if (!call->reuse.has_key)
            cache_make_key(call);
        if (call_lists_tools(call) ||
            (!coalesce_try_continue(call) && !cache_try_serve(call) && !coalesce_try_join(call)))
            dispatch_call(call);
    }
}

// A response that comes unchanged from the store is already sanitized.
static bool must_sanitize(const Call *call, const StoredResponse *response) {
    bool is_new = call->transfer.sent_at || call->reuse.is_joined || response->was_sealed;
    return is_new && !call->reuse.is_replayed &&
           (call->engine->reuse.journal || cache_may_store(call, response));
}

static void persist_result(Call *call) {
    StoredResponse view = call->error ? (StoredResponse){0} : get_response_view(call);
    g_autoptr(StoredResponse) sanitized =
        !call->error && must_sanitize(call, &view) ? sanitize_response(call, &view) : NULL;
    StoredResponse *storable = call->error ? NULL : sanitized ? sanitized : &view;
    cache_on_finished(call, storable);
    journal_on_finished(call, storable);
    coalesce_on_finished(call);

    // Calls that share the response then share its stored body row too.
    if (call->reuse.stored_response && storable == &view) {
        call->reuse.stored_response->body_id = view.body_id;
        call->reuse.stored_response->body_id_transaction = view.body_id_transaction;
    }
}

void finalize_calls(Engine *engine) {
    GQueue *pending = &engine->reuse.pending_persist;
    Store *store = engine->reuse.store;
    prefetch_response_bodies(store, pending);
    while (pending->head) {
        Call *call = pending->head->data;
        call_move(call, &engine->finished);
        if (!call_is_control_request(call))
            persist_result(call);
    }
}
