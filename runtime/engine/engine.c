// The engine's main iteration, which moves calls through the stages in pipeline.h.
#include "base/system/suspend.h"
#include "engine/mcp/rpc.h"
#include "engine/stages/sanitize.h"

#define TIMEOUT_EXTENSION_LAG_THRESHOLD (50 * MILLISECOND)
#define LOW_LAG_THRESHOLD (10 * MILLISECOND)

// A stop signal does not wake the event loop, so the loop is woken at this interval to look for one.
#define SUSPEND_CHECK_INTERVAL (250 * MILLISECOND)
#define SUSPEND_DRAIN_TIMEOUT (2 * SECOND)

// A transaction fails once the store connection has been lost this many times in a row.
enum { MAX_CONSECUTIVE_DISCONNECTS = 10 };

Engine *engine_new(Context *context, Loop *loop, Config *config, Ledger *ledger, EngineOptions options) {
    Engine *engine = g_new(Engine, 1);
    *engine = (Engine){
        .context = context,
        .loop = loop,
        .config = config,
        .ledger = ledger,
        .options = options,
        .router = router_new(config),
        .credentials = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)credentials_free),
    };
    engine->admission_queue = admission_queue_new(engine);
    reuse_state_init(&engine->reuse, ledger_get_store(ledger), context->clock);
    return engine;
}

void engine_set_journal(Engine *engine, Journal *journal) {
    engine->reuse.journal = journal;
    engine->reuse.rescanned_until = journal ? journal_get_length(journal) : 0;
    engine->reuse.started_monotonic = clock_get_monotonic(engine->context->clock);
}

const Error *engine_get_persist_error(const Engine *engine) {
    return engine->persist_error;
}

bool engine_has_replayed_failure(const Engine *engine, ErrorCode code) {
    return engine->reuse.is_last_failure_replayed && engine->reuse.replayed_error_code == code;
}

static void settle_received_calls(Engine *engine) {
    while (engine->received.head) {
        Call *call = engine->received.head->data;
        Duration pause = settle_attempt(call);
        cache_on_settled(call);
        journal_on_settled(call);
        retry_or_finish(call, pause);
    }
}

// Tasks that have just received responses are likely to call again at once. A smaller number of new calls
// waits one iteration to be batched with those, since a commit that admits a call may need an fsync.
static bool expects_more_calls(const Engine *engine) {
    return engine->is_loop_lag_low && engine->received.length > engine->reuse.pending_lookup.length;
}

static void admit_waiting_calls(Engine *engine, GQueue *admitted) {
    admission_queue_admit_pending(engine->admission_queue, admitted);
    for (const GList *link = admitted->head; link; link = link->next) {
        cache_on_admitted(link->data);
        journal_on_admitted(link->data);
    }
}

// Responses cannot be read while the process runs outside the event loop, so that time is added to the
// transfers' timeouts.
static void poll_loop(Engine *engine, bool blocks) {
    Duration loop_lag = clock_get_uptime() - engine->polled_at;
    for (const GList *link = loop_lag > TIMEOUT_EXTENSION_LAG_THRESHOLD ? engine->in_flight.head : NULL; link;
         link = link->next) {
        Call *call = link->data;
        if (call->transfer.handle && call->transfer.sent_at)
            transfer_extend_timeout(&call->transfer, loop_lag);
    }
    engine->is_loop_lag_low = loop_lag < LOW_LAG_THRESHOLD;
    loop_poll(engine->loop, blocks);
    engine->polled_at = clock_get_uptime();
}

void engine_poll_io(Engine *engine) {
    if (engine->awaits_store)
        poll_loop(engine, false);
}

static void classify_attempts(const GList *link) {
    for (; link; link = link->next)
        classify_attempt(link->data);
}

static bool needs_store(const Engine *engine) {
    return engine->received.length || engine->has_slow_calls ||
           admission_queue_needs_recheck(engine->admission_queue) || engine->reuse.pending_lookup.length ||
           engine->reuse.pending_persist.length;
}

// Responses continue to arrive while a shared store begins the transaction.
static void begin_transaction(Engine *engine) {
    Store *store = engine->reuse.store;
    ledger_begin(engine->ledger);
    if (!store_is_shared(store) || !needs_store(engine))
        return;
    prefetch_transaction_reads(engine);
    guint classified_count = engine->received.length;
    engine->awaits_store = true;
    store_wait_for_begin(store);
    engine->awaits_store = false;
    classify_attempts(g_queue_peek_nth_link(&engine->received, classified_count));
}

// Requeues the calls of a transaction that was rolled back, so that the next one repeats their writes.
static void requeue_after_rollback(Engine *engine, GQueue *admitted) {
    while (admitted->head) {
        ledger_cancel_charge(engine->ledger, ((Call *)admitted->head->data)->request.charge);
        journal_on_admission_rollback(admitted->head->data);
        admission_queue_requeue(engine->admission_queue, admitted->head->data);
    }
    while (engine->finished.head)
        call_move(engine->finished.head->data, &engine->reuse.pending_persist);
}

// A response that could not be written to the journal is still delivered, but the next call fails with the
// error. A charge is small enough to be written, so the run would otherwise keep paying for responses that a
// resume cannot use.
static void record_persist_error(Engine *engine, const Error *failure) {
    if (engine->finished.length && engine->reuse.journal && !engine->persist_error &&
        !store_is_shared(engine->reuse.store))
        engine->persist_error = error_copy(failure);
}

// Performs all store reads and writes of one iteration in one transaction. Returns false if it must be
// retried.
static bool run_transaction(Engine *engine, bool is_replay_due, GQueue *admitted) {
    begin_transaction(engine);
    ledger_retry_settlements(engine->ledger);
    journal_redo_intent_removals(engine);
    bool defers_lookups = expects_more_calls(engine);
    settle_received_calls(engine);
    finalize_calls(engine);
    postpone_slow_calls(engine);
    if (!defers_lookups)
        look_up_pending_calls(engine);
    admit_waiting_calls(engine, admitted);
    if (is_replay_due)
        journal_replay_next(engine);
    finalize_calls(engine);
    bool has_resealed = sanitize_journal(engine);

    if (admitted->length && engine->persist_error)
        store_fail(engine->reuse.store, g_steal_pointer(&engine->persist_error));
    g_autoptr(Error) failure = NULL;
    ledger_commit(engine->ledger, &failure);
    if (store_is_transient_error(failure) &&
        ++engine->consecutive_disconnects < MAX_CONSECUTIVE_DISCONNECTS) {
        requeue_after_rollback(engine, admitted);
        return false;
    }
    engine->consecutive_disconnects = 0;
    if (failure && !admitted->length)
        record_persist_error(engine, failure);
    while (failure && admitted->head) {
        Call *call = admitted->head->data;
        ledger_cancel_charge(engine->ledger, call->request.charge);
        journal_on_admission_rollback(call);
        call_fail(call, error_copy(failure));
    }
    if (!failure)
        sanitize_after_commit(engine);
    if (has_resealed)
        store_compact(engine->reuse.store, false);
    extend_slow_calls(engine);
    journal_after_commit(engine);
    admission_queue_after_commit(engine->admission_queue, failure);
    cache_after_commit(engine, failure);
    return true;
}

static void deliver_finished_calls(Engine *engine) {
    while (engine->finished.head)
        call_deliver(engine->finished.head->data);
}

static void advance_calls(Engine *engine, bool is_replay_due) {
    if (is_replay_due || needs_store(engine)) {
        // Before the transaction, so that no other process waits while a long response is checked.
        classify_attempts(engine->received.head);
        GQueue admitted = G_QUEUE_INIT;
        while (!run_transaction(engine, is_replay_due, &admitted))
            is_replay_due = false;
        send_calls(engine, &admitted);
    }
    deliver_finished_calls(engine);
}

static void ignore_timer(G_GNUC_UNUSED void *data) {
}

// Within suspend_defer. Ctrl-Z stays deferred only if a call is in flight, or the poll does not block.
static void poll_suspendably(Engine *engine, bool blocks) {
    if (!blocks) {
        poll_loop(engine, false);
    } else if (engine->in_flight.length && !engine->options.plan) {
        Timer wakeup = {.callback = ignore_timer};
        timer_start(&wakeup, engine->loop, SUSPEND_CHECK_INTERVAL);
        poll_loop(engine, true);
        timer_stop(&wakeup);
    } else {
        suspend_allow();
        poll_loop(engine, true);
        suspend_defer();
    }
}

// Calls in flight hold fetch locks and concurrency slots that other processes wait for. No more calls are
// admitted meanwhile.
static void drain_before_suspend(Engine *engine) {
    Duration deadline = clock_get_uptime() + SUSPEND_DRAIN_TIMEOUT;
    while (suspend_is_pending() && engine->in_flight.length && clock_get_uptime() < deadline) {
        poll_suspendably(engine, !needs_store(engine));
        advance_calls(engine, false);
    }
}

void engine_run_once(Engine *engine, bool may_block) {
    if (may_block)
        confirmation_prompt_pending(engine);
    suspend_defer();
    bool is_idle = may_block && !needs_store(engine);
    if (is_idle)
        deferral_release_calls(engine);
    bool is_replay_due = is_idle && journal_poll_replay(engine);
    bool blocks = is_idle && !is_replay_due && !needs_store(engine);
    bool is_stalled = blocks && !engine->in_flight.length && engine_get_progress(engine).waiting;
    Duration start = clock_get_monotonic(engine->context->clock);
    poll_suspendably(engine, blocks);
    if (is_stalled)
        engine->progress.wait_time += clock_get_monotonic(engine->context->clock) - start;
    advance_calls(engine, is_replay_due);
    if (suspend_is_pending())
        drain_before_suspend(engine);
    suspend_allow();
}

void engine_drain(Engine *engine) {
    for (GList *link = engine->in_flight.head, *next; link; link = next) {
        next = link->next;
        if (engine->options.plan)
            plan_simulate_response(link->data);
        else if (!call_is_control_request(link->data))
            transfer_abort(&((Call *)link->data)->transfer);
    }
    while (needs_store(engine))
        advance_calls(engine, false); // for the calls that were freed before they had ended
}

void engine_free(Engine *engine) {
    engine_drain(engine);
    remote_servers_close(engine);
    engine_drain(engine);
    oauth_sessions_free(engine);
    reuse_state_clear(&engine->reuse);
    timer_stop(&engine->slow_check_timer);
    admission_queue_free(engine->admission_queue);
    error_free(engine->persist_error);
    g_clear_pointer(&engine->transport, transport_free);
    g_hash_table_unref(engine->credentials);
    router_free(engine->router);
    g_free(engine);
}

EngineProgress engine_get_progress(const Engine *engine) {
    EngineProgress progress = engine->progress;
    progress.in_flight = engine->in_flight.length;
    progress.waiting = (int64_t)admission_queue_get_length(engine->admission_queue) +
                       engine->awaiting_token.length + engine->awaiting_confirmation.length +
                       engine->backoff_queue.length + engine->reuse.awaiting_peer_fetch.length;
    return progress;
}

bool engine_describe_waits(const Engine *engine, GString *out) {
    size_t start = out->len;
    admission_queue_describe_waits(engine->admission_queue, out);
    if (engine->backoff_queue.head) {
        const Call *call = engine->backoff_queue.head->data;
        g_string_append_printf(
            out, "%s%s: %s, tries again in %s", out->len > start ? "; " : "", call->operation->provider->name,
            call->attempt_result.error ? error_code_get_name(call->attempt_result.error->code) : "redirected",
            duration_format(call->delay_timer.due - clock_get_monotonic(engine->context->clock)).text);
    }
    return out->len > start;
}
