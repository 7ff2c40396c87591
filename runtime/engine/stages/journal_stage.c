// The journal stage: replays recorded results to a resumed or replayed run, and appends new results.
//
// One call is replayed per engine_run_once, in the order in which the calls originally finished, so that the
// script's tasks run in the same order. A run without task ids has no record of its timers (see
// lua/timing.h), so its replay reproduces the original timing instead.
#include "base/text.h"
#include "engine/pipeline.h"
#include "engine/stages/sanitize.h"
#include "format/json/scan.h"

// The result of a call that the script cancelled is withheld, so that the script cancels it again. If it does
// not, the result is replayed after this extra delay.
#define CANCELLED_REPLAY_DELAY (10 * SECOND)

static Duration get_elapsed(const Engine *engine) {
    return clock_get_monotonic(engine->context->clock) - engine->reuse.started_monotonic;
}

static int compare_entry_numbers(const void *a, const void *b, G_GNUC_UNUSED void *data) {
    int64_t first = ((const Call *)a)->reuse.entry_ref.number,
            second = ((const Call *)b)->reuse.entry_ref.number;
    return (first > second) - (first < second);
}

static void enqueue_replay(void *data) {
    Call *call = data;
    call->reuse.replay_queue_node =
        g_sequence_insert_sorted(call->engine->reuse.replay_queue, call, compare_entry_numbers, NULL);
}

static bool look_up_for_resume(Call *call, bool from_any_task, bool must_refetch) {
    CallReuseState *reuse = &call->reuse;
    if (!identity_take_entry(reuse->identity, reuse->task, from_any_task, &reuse->entry_ref))
        return false;
    reuse->has_taken_entry = true;
    reuse->is_foreign = reuse->entry_ref.has_foreign_key;
    reuse->is_replayed = !reuse->is_foreign && !must_refetch;
    if (reuse->is_replayed)
        enqueue_replay(call);
    return reuse->is_replayed;
}

static void look_up_for_replay(Call *call, const CallRequest *request) {
    CallReuseState *reuse = &call->reuse;
    reuse->is_replayed = identity_take_entry(reuse->identity, reuse->task, true, &reuse->entry_ref);
    if (!reuse->is_replayed) {
        call_fail(call,
                  error_new(ERROR_NOT_RECORDED, "the run that is replayed did not make this call (%.*s)",
                            SLICE_ARGS(request->url ? slice_from_string(request->url) : request->arguments)));
    } else if (reuse->entry_ref.was_cancelled && !journal_has_task_ids(call->engine->reuse.journal)) {
        call->delay_timer = (Timer){.callback = enqueue_replay, .data = call};
        timer_start(&call->delay_timer, call->engine->loop,
                    reuse->entry_ref.elapsed - get_elapsed(call->engine) + CANCELLED_REPLAY_DELAY);
    } else {
        enqueue_replay(call);
    }
}

bool journal_try_replay(Call *call, const CallRequest *request) {
    Engine *engine = call->engine;
    CallReuseState *reuse = &call->reuse;
    Journal *journal = engine->reuse.journal;
    if (!journal)
        return false;
    call->operation = request->operation;
    reuse->task = request->task;
    reuse->parent_task = request->parent_task;
    reuse->identity = identity_new(engine, request);
    if (journal_get_mode(journal) == JOURNAL_REPLAY) {
        look_up_for_replay(call, request);
        return true;
    }
    return journal_has_unreplayed_entries(journal) &&
           look_up_for_resume(call, false, download_must_refetch(call, request));
}

bool journal_try_replay_from_any_task(Call *call) {
    return call->reuse.identity && !call->reuse.has_taken_entry &&
           look_up_for_resume(call, true, call->download && call->is_idempotent);
}

bool call_is_replayed(const Call *call) {
    return call->reuse.is_replayed;
}

static Error *create_foreign_key_error(void) {
    return error_new(
        ERROR_NOT_RECORDED,
        "its reply held a token or another secret, which only the machine that got it can read; "
        "resume the run there, share its seal.key, or mark the call `safe` to have it sent again");
}

// An OAuth client_credentials token request has no side effects, although it is a POST.
bool call_is_repeatable(const Call *call) {
    const GString *body = call->request.body;
    if (call->is_idempotent || !body || !strstr(body->str, "client_credentials"))
        return call->is_idempotent;
    Slice value;
    if (!json_check(slice_from_buffer(body), &value, NULL))
        return strstr(body->str, "grant_type=client_credentials");
    return json_get_member(value, "grant_type", &value) && json_string_is(value, "client_credentials");
}

bool journal_check_resend(const Call *call, Error **error) {
    return !call->reuse.is_foreign || call_is_repeatable(call) ||
           error_propagate(error, create_foreign_key_error());
}

static Call *peek_replay_queue(const ReuseState *reuse) {
    return g_sequence_is_empty(reuse->replay_queue)
               ? NULL
               : g_sequence_get(g_sequence_get_begin_iter(reuse->replay_queue));
}

int64_t engine_get_next_replayed_entry(const Engine *engine) {
    const Call *call = peek_replay_queue(&engine->reuse);
    return call ? call->reuse.entry_ref.number : 0;
}

static void on_replay_timer(G_GNUC_UNUSED void *data) {
}

bool journal_poll_replay(Engine *engine) {
    ReuseState *reuse = &engine->reuse;
    const Call *call = peek_replay_queue(reuse);
    timer_stop(&reuse->replay_timer);
    Duration time_until_due = call ? call->reuse.entry_ref.elapsed - get_elapsed(engine) : 0;
    if (time_until_due > 0) {
        reuse->replay_timer.callback = on_replay_timer;
        timer_start(&reuse->replay_timer, engine->loop, time_until_due);
    }
    return call && time_until_due <= 0;
}

// A replay's entry may come from an exported file, in which any part may be masked or corrupt.
static Error *decrypt_response(Engine *engine, StoredResponse **response) {
    bool is_resume = journal_get_mode(engine->reuse.journal) == JOURNAL_RESUME;
    OpenResult result = sanitize_restore_response(engine, OPEN_RUN_DATA, response);
    if (is_resume && result == OPENED_PARTLY)
        return create_foreign_key_error();
    if ((is_resume && result == OPENED_ALL) || !(*response)->is_json ||
        json_check((*response)->body, &(*response)->body, NULL))
        return NULL;
    return error_new(ERROR_NOT_RECORDED,
                     "its recorded reply is not JSON: it held a credential as a number, or is damaged");
}

static void add_ephemeral_token(const Call *call) {
    g_autofree char *token = json_get_text_at(call->response.body, "access_token");
    if (token)
        ephemeral_tokens_add(&call->engine->reuse.ephemeral_tokens, token, call->reuse.identity);
}

void journal_replay_next(Engine *engine) {
    Journal *journal = engine->reuse.journal;
    Call *call = peek_replay_queue(&engine->reuse);
    if (!call)
        return;
    JournalEntry entry;
    journal_read(journal, call->reuse.entry_ref.number, &entry);
    if (store_is_transient_error(store_get_error(engine->reuse.store))) {
        error_free(entry.error);
        g_clear_pointer(&entry.response, stored_response_unref);
        return;
    }
    if (entry.response && (entry.error = decrypt_response(engine, &entry.response)))
        g_clear_pointer(&entry.response, stored_response_unref);
    journal_record_replay_order(journal, &call->reuse.entry_ref, call->serial);
    call->attempts = entry.attempts;
    if (entry.error) {
        engine->reuse.replayed_error_code = entry.error->code;
        engine->reuse.is_last_failure_replayed = true;
        call->charged = entry.error->charged;
        call_fail(call, entry.error);
        return;
    }
    call_succeed_with_stored(call, entry.response, entry.source);
    if (call->reuse.entry_ref.has_ephemeral_token)
        add_ephemeral_token(call);
    call->response.age = entry.age;
    call->response.journal_entry = call->reuse.entry_ref.number;
}

// Whether a resume must replay the failure instead of retrying the call.
static bool is_final_failure(const Call *call, const Error *error) {
    ErrorCode code = error->code;
    if (code == ERROR_OUTCOME_UNKNOWN)
        return !call_is_repeatable(call);
    bool is_recoverable =
        error_code_is_retryable(code) || error_code_is_quota(code) || code == ERROR_UNAUTHORIZED ||
        code == ERROR_ACCESS_REVOKED || code == ERROR_FORBIDDEN || code == ERROR_CANCELLED ||
        code == ERROR_RESULT_TOO_LARGE || code == ERROR_BAD_RESPONSE || code == ERROR_NOT_RECORDED;
    return (call->reuse.may_have_side_effects && !call_is_repeatable(call)) ||
           (call->attempts > 0 && !is_recoverable);
}

// Whether the response issues an expiring token. A run that waits for a quota reset outlives it, so a resume
// must fetch a new one.
static bool has_ephemeral_token(const Call *call, const StoredResponse *stored) {
    Slice member;
    return stored->sealed_by && stored->is_json && call_is_repeatable(call) &&
           json_get_member(call->response.body, "expires_in", &member) &&
           json_get_member(call->response.body, "access_token", &member);
}

void call_describe_arguments(const Call *call, GString *arguments, GString *body) {
    enum { MAX_BODY_COLUMNS = 1000 };
    if (call->is_raw)
        g_string_printf(arguments, "%s %s", call->request.method, call->request.url->str);
    else
        slice_append(arguments, slice_from_buffer(call->reuse.arguments));
    log_mask(call->engine->context->log, arguments);
    if (!call->is_raw || !call->request.body || call_is_repeatable(call))
        return;
    slice_append(body, slice_from_buffer(call->request.body));
    log_mask(call->engine->context->log, body);
    g_string_truncate(body, text_truncate_to_width(slice_from_buffer(body), MAX_BODY_COLUMNS).length);
}

static int64_t add_entry(Call *call, StoredResponse *response, Error *error, bool is_ephemeral) {
    Engine *engine = call->engine;
    g_autoptr(GString) arguments = g_string_new(NULL), body = g_string_new(NULL);
    call_describe_arguments(call, arguments, body);
    bool is_intent = !call->ended_at;
    g_autoptr(GString) cost = g_string_new(NULL);
    call_metrics_write_cost(call, is_intent, cost);
    JournalEntry entry = {
        .task = call->reuse.task,
        .serial = call->serial,
        .provider = call->operation ? call->operation->provider->name : "",
        .operation = call->operation ? call->operation->name : "",
        .arguments = slice_from_buffer(arguments),
        .source = response                 ? call->response.source
                  : call->reuse.is_joined  ? "joined"
                  : call->transfer.sent_at ? "network"
                                           : "",
        .account_id = call->operation ? journal_compute_account_id(call->operation->provider) : 0,
        .cost = cost->str,
        .waits = call->metrics.waits ? call->metrics.waits->str : "",
        .started_at = call->started_at,
        .ended_at = call->ended_at ? call->ended_at : clock_now(engine->context->clock),
        .age = call->response.age,
        .elapsed = get_elapsed(engine),
        .attempts = error ? error->attempts : call->attempts,
        .is_final = error ? is_final_failure(call, error) : !is_ephemeral,
        .has_side_effects = is_intent || (call->reuse.may_have_side_effects && !call_is_repeatable(call)),
        .request_body = slice_from_buffer(body),
        .response = response,
        .error = error,
    };
    identity_fill_entry(call->reuse.identity, &entry);
    return journal_add(engine->reuse.journal, &entry);
}

static bool should_journal(const Call *call) {
    const Journal *journal = call->engine->reuse.journal;
    return journal && call->reuse.identity && journal_get_mode(journal) != JOURNAL_REPLAY &&
           !call->reuse.is_replayed;
}

static void remove_intent(Call *call) {
    ReuseState *reuse = &call->engine->reuse;
    if (!call->reuse.intent)
        return;
    journal_remove(reuse->journal, call->reuse.intent);
    g_array_append_val(reuse->removed_intents, call->reuse.intent);
    call->reuse.intent = 0;
}

void journal_redo_intent_removals(Engine *engine) {
    const ReuseState *reuse = &engine->reuse;
    for (guint i = 0; i < reuse->removed_intents->len; i++)
        journal_remove(reuse->journal, g_array_index(reuse->removed_intents, int64_t, i));
}

void journal_after_commit(Engine *engine) {
    g_array_set_size(engine->reuse.removed_intents, 0);
}

// Clears `intent` after a failed commit, unless `may_have_side_effects` is set: that entry was committed for
// an earlier attempt.
void journal_on_admission_rollback(Call *call) {
    if (!call->reuse.may_have_side_effects)
        call->reuse.intent = 0;
}

// Writes the intent entry, which a resume finds if the process dies before the response arrives.
void journal_on_admitted(Call *call) {
    if (call->reuse.intent || !should_journal(call) || call_is_repeatable(call))
        return;
    g_autoptr(Error) unknown = error_new(
        ERROR_OUTCOME_UNKNOWN, "the run was cut off while this call was in flight; it may have run, so it is "
                               "not sent again: check with the provider");
    error_set_operation(unknown, call->operation->provider->name, call->operation->name);
    unknown->attempts = call->attempts + 1;
    unknown->charged = true;
    journal_pin_failures(call->engine->reuse.journal);
    call->reuse.intent = add_entry(call, NULL, unknown, false);
    store_require_durable(call->engine->reuse.store);
}

void journal_on_settled(Call *call) {
    int status = call->transfer.status;
    bool was_rejected = call->attempt_result.is_unprocessed || status == 307 || status == 308 ||
                        (status >= 400 && status < 500);
    call->reuse.may_have_side_effects |= !call->is_idempotent && call->transfer.sent_at && !was_rejected;
    if (!call->reuse.may_have_side_effects)
        remove_intent(call);
}

void journal_on_finished(Call *call, StoredResponse *response) {
    if (!should_journal(call))
        return;
    remove_intent(call);
    // A token is fetched again before the remaining calls are replayed, so it does not end the replay.
    bool is_ephemeral = response && has_ephemeral_token(call, response);
    if (is_ephemeral)
        add_ephemeral_token(call);
    call->engine->reuse.is_last_failure_replayed &= !call->error || call->error->code == ERROR_CANCELLED;
    call->response.journal_entry = add_entry(call, response, call->error, is_ephemeral);
}
