// Defers the new calls of a resumed run until its tasks have replayed all that they can. Only then is it
// known whether a call is new, has moved to another task, or is an earlier one with changed arguments.
#include "base/text.h"
#include "engine/pipeline.h"

enum { MAX_ARGUMENT_COLUMNS = 1000 };

void deferral_submit_call(Call *call) {
    ReuseState *reuse = &call->engine->reuse;
    bool is_replaying = reuse->journal && (journal_has_unreplayed_entries(reuse->journal) ||
                                           !g_sequence_is_empty(reuse->replay_queue));
    call_move(call, is_replaying ? &reuse->deferred : &reuse->pending_lookup);
}

// The number of a journal entry that `call` may repeat, or 0. The parent's entries count, since an edit may
// have wrapped the call in ration.with_timeout.
static int64_t find_conflict(const Call *call, const UnreplayedCalls *unreplayed) {
    if (call_is_repeatable(call))
        return 0;
    const char *provider = call->operation->provider->name, *operation = call->operation->name;
    int64_t number = unreplayed_calls_find(unreplayed, call->reuse.task, provider, operation);
    return number ? number : unreplayed_calls_find(unreplayed, call->reuse.parent_task, provider, operation);
}

static Error *create_divergence_error(const Call *call, const UnreplayedCalls *unreplayed, int64_t number) {
    g_autoptr(GString) recorded = g_string_new(NULL), current = g_string_new(NULL), body = g_string_new(NULL);
    unreplayed_calls_describe(unreplayed, number, recorded);
    call_describe_arguments(call, current, body);
    if (body->len)
        slice_append(g_string_append_c(current, ' '), slice_from_buffer(body));
    Slice old = text_truncate_to_width(slice_from_buffer(recorded), MAX_ARGUMENT_COLUMNS);
    Slice new = text_truncate_to_width(slice_from_buffer(current), MAX_ARGUMENT_COLUMNS);
    return error_new(
        ERROR_RESUME_DIVERGED,
        "the resume makes this call with %.*s, where the run sent %.*s, so it was not sent; undo the change "
        "to the script or its inputs, or resume with --allow-divergence to send it too",
        SLICE_ARGS(new), SLICE_ARGS(old));
}

static bool check_divergence(const Call *call, Error **error) {
    UnreplayedCalls *unreplayed = journal_get_unreplayed_calls(call->engine->reuse.journal);
    for (int64_t number; (number = find_conflict(call, unreplayed));) {
        if (!call->engine->options.allows_divergence)
            return error_propagate(error, create_divergence_error(call, unreplayed, number));
        unreplayed_calls_dismiss(unreplayed, number);
    }
    return true;
}

static void replay_moved_calls(GQueue *deferred) {
    for (GList *link = deferred->head, *next; link; link = next) {
        next = link->next;
        if (journal_try_replay_from_any_task(link->data))
            call_move(link->data, NULL);
    }
}

void deferral_release_calls(Engine *engine) {
    ReuseState *reuse = &engine->reuse;
    if (g_sequence_is_empty(reuse->replay_queue))
        replay_moved_calls(&reuse->deferred);
    if (!g_sequence_is_empty(reuse->replay_queue))
        return;
    // One failure releases no call, so that a divergence stops the run before anything is sent.
    for (const GList *link = reuse->deferred.head; link; link = link->next) {
        Error *error = NULL;
        if (!journal_check_resend(link->data, &error) || !check_divergence(link->data, &error)) {
            call_fail(link->data, error);
            return;
        }
    }
    while (reuse->deferred.head)
        call_move(reuse->deferred.head->data, &reuse->pending_lookup);
}
