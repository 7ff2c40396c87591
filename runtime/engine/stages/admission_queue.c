// The admission queue, where calls wait until the ledger admits them.
//
// The calls of one operation are subject to the same limits, so they wait in one FIFO OperationQueue, and a
// denial of its first call usually blocks the others. admission_queue_admit_pending takes calls from all of
// them in order of arrival.
#include <inttypes.h>

#include "base/system/process.h"
#include "base/system/suspend.h"
#include "engine/pipeline.h"
#include "net/file_watch.h"
#include "quota/window.h"

// A process that is killed with a call in flight sends no notification, so waiters poll.
#define DEAD_PEER_CHECK_INTERVAL SECOND
#define SUSPEND_CHECK_INTERVAL (100 * MILLISECOND)

typedef struct {
    const Operation *operation;
    GQueue calls;
    GList *next; // the next call to try, during admission_queue_admit_pending

    bool is_blocked;
    AdmissionDenial denial;
    Duration unblocks_at;   // monotonic
    Duration waiting_since; // monotonic time of its creation or last admission
    GArray *wait_records;
} OperationQueue;

static void operation_queue_free(void *data) {
    OperationQueue *operation_queue = data;
    g_array_unref(operation_queue->wait_records);
    g_free(operation_queue);
}

struct AdmissionQueue {
    Engine *engine;
    GPtrArray *operation_queues;
    size_t capacity;
    bool needs_recheck;
    Timer timer;
    FileWatch *notification_watch;
};

static void request_recheck(void *data) {
    AdmissionQueue *queue = data;
    queue->needs_recheck = true;
}

AdmissionQueue *admission_queue_new(Engine *engine) {
    AdmissionQueue *queue = g_new(AdmissionQueue, 1);
    *queue = (AdmissionQueue){
        .engine = engine,
        .operation_queues = g_ptr_array_new_with_free_func(operation_queue_free),
        .capacity = transport_get_capacity(),
        .timer = {.callback = request_recheck, .data = queue},
    };
    return queue;
}

void admission_queue_free(AdmissionQueue *queue) {
    timer_stop(&queue->timer);
    g_clear_pointer(&queue->notification_watch, file_watch_free);
    g_ptr_array_unref(queue->operation_queues);
    g_free(queue);
}

static OperationQueue *get_operation_queue(AdmissionQueue *queue, const Operation *operation) {
    for (guint i = 0; i < queue->operation_queues->len; i++)
        if (((OperationQueue *)queue->operation_queues->pdata[i])->operation == operation)
            return queue->operation_queues->pdata[i];
    OperationQueue *operation_queue = g_new0(OperationQueue, 1);
    operation_queue->operation = operation;
    operation_queue->waiting_since = clock_get_monotonic(queue->engine->context->clock);
    operation_queue->wait_records = g_array_new(false, false, sizeof(WaitRecord));
    g_ptr_array_add(queue->operation_queues, operation_queue);
    return operation_queue;
}

static uint64_t get_call_serial(const GList *link) {
    return ((const Call *)link->data)->serial;
}

void admission_queue_push(AdmissionQueue *queue, Call *call) {
    OperationQueue *operation_queue = get_operation_queue(queue, call->request.operation);
    GQueue *calls = &operation_queue->calls;
    call_move(call, calls);
    call_metrics_begin_wait(call, operation_queue->wait_records);
    queue->needs_recheck = true;
    if (!call->link.prev || get_call_serial(call->link.prev) < call->serial)
        return;
    // A resubmitted call keeps its position in the order of arrival.
    GList *next_link = calls->head;
    while (get_call_serial(next_link) < call->serial)
        next_link = next_link->next;
    g_queue_unlink(calls, &call->link);
    g_queue_insert_before_link(calls, next_link, &call->link);
}

void admission_queue_requeue(AdmissionQueue *queue, Call *call) {
    queue->engine->budget_used -= !call->request.operation->is_free;
    admission_queue_push(queue, call);
}

bool admission_queue_needs_recheck(const AdmissionQueue *queue) {
    return queue->needs_recheck;
}

static void append_cause(GString *out, const AdmissionDenial *denial) {
    if (denial->limit)
        g_string_append_printf(out, "%s limit", denial->limit->name);
    else
        g_string_append(out, "paused by the server");
}

// The error for a denial that does not expire.
static Error *create_exhausted_error(const char *provider, const AdmissionDenial *denial) {
    const Limit *limit = denial->limit;
    if (denial->exceeds_max)
        return error_new(ERROR_INVALID_INPUT,
                         "the call needs more than the %s limit ever allows; ask for less at a time",
                         limit->name);
    Error *error =
        denial->is_unknown
            ? error_new(denial->code, "the balance of %s is not known yet; set it", limit->name)
            : error_new(denial->code, "the %s limit is used up and does not reset; set the remaining quota",
                        limit->name);
    error_append(error, " with `ration quota set %s %s --left N`", provider, limit->name);
    if (limit->sync.operation)
        error_append(error, " or `ration quota --sync %s`", provider);
    return error;
}

static Error *create_wait_timeout_error(const char *provider, const AdmissionDenial *denial,
                                        const EngineOptions *options) {
    Error *error = denial->is_pause ? error_new(denial->code, "paused after the server refused a call")
                   : denial->reserved_for
                       ? error_new(denial->code, "what is left of the %s limit is reserved for the job %s",
                                   denial->limit->name, denial->reserved_for)
                       : error_new(denial->code, "the %s limit is used up", denial->limit->name);
    error->retry_after = denial->wait;
    error_append(error, "; calls resume in %s, at %s, which is later than %s (%s) allows",
                 duration_format(denial->wait).text, time_format(denial->opens_at).text,
                 engine_get_wait_option_name(options), duration_format(options->max_wait).text);
    if (denial->is_pause || denial->limit == &SERVER_LIMIT)
        error_append(error, "; if that is wrong, run `ration quota unpause %s`", provider);
    return error;
}

static Error *create_abandoned_job_error(const Operation *operation, const AdmissionDenial *denial) {
    const char *limit = denial->limit->name;
    Error *error = *denial->job
                       ? error_new(denial->code,
                                   "job %s holds the %s limit, and nobody is polling it; poll it to its end",
                                   denial->job, limit)
                       : error_new(denial->code, "a job whose id never arrived may hold the %s limit", limit);
    error->retry_after = denial->wait;
    error_append(error,
                 "; its slot is free in %s at the latest, or at once with `ration quota set %s %s --left 1` "
                 "if it has ended",
                 duration_format(denial->wait).text, operation->provider->name, limit);
    return error;
}

static Error *create_denial_error(const OperationQueue *operation_queue, const AdmissionDenial *denial,
                                  const EngineOptions *options) {
    const char *provider = operation_queue->operation->provider->name;
    Error *error = denial->job               ? create_abandoned_job_error(operation_queue->operation, denial)
                   : denial->wait == FOREVER ? create_exhausted_error(provider, denial)
                                             : create_wait_timeout_error(provider, denial, options);
    error->limit = denial->limit ? g_strdup(denial->limit->name) : NULL;
    return error;
}

// A remote job that is being polled is like a call in flight: only the time since its last poll counts toward
// `max_wait`.
static Duration get_remaining_job_wait(const AdmissionQueue *queue, const AdmissionDenial *denial) {
    return denial->job ? MAX(queue->engine->options.max_wait - denial->job_idle_time, 0) : 0;
}

static bool should_wait(const AdmissionQueue *queue, const AdmissionDenial *denial) {
    return denial->may_shorten || get_remaining_job_wait(queue, denial) ||
           (denial->wait <= queue->engine->options.max_wait && denial->wait != FOREVER);
}

// A call in flight ends within its timeout, unless its process is stopped. Its slot cannot be reclaimed,
// since the provider may still count it. Returns an error once `operation_queue` has waited `max_wait` for a
// stopped process, and else NULL.
static Error *check_stopped_holder(const AdmissionQueue *queue, const OperationQueue *operation_queue,
                                   const AdmissionDenial *denial) {
    const Engine *engine = queue->engine;
    Duration waited = clock_get_monotonic(engine->context->clock) - operation_queue->waiting_since;
    if (denial->wait || !denial->blocking_peer ||
        waited < MAX(engine->options.max_wait, DEAD_PEER_CHECK_INTERVAL))
        return NULL;
    pid_t pid = peers_get_stopped_pid(store_get_peers(engine->reuse.store), denial->blocking_peer);
    if (!pid)
        return NULL;
    g_autofree char *holder = process_describe(pid);
    Error *error = error_new(denial->code, "the %s limit is held by %s", denial->limit->name, holder);
    error->limit = g_strdup(denial->limit->name);
    error->retry_after = MINUTE;
    return error;
}

static void block_queue(AdmissionQueue *queue, OperationQueue *operation_queue, AdmissionDenial denial) {
    // A wait with `may_shorten` is final after MAX_REQUEST_LATENCY, so it is rechecked by then.
    Duration wait = denial.may_shorten ? MIN(denial.wait, MAX_REQUEST_LATENCY) : denial.wait;
    Duration job_wait = get_remaining_job_wait(queue, &denial);
    if (job_wait)
        wait = MIN(wait, job_wait);
    Duration now = clock_get_monotonic(queue->engine->context->clock);
    if (!operation_queue->is_blocked || denial.wait < operation_queue->denial.wait) {
        operation_queue->denial = denial;
        call_metrics_record_denial(operation_queue->wait_records, &denial,
                                   clock_now(queue->engine->context->clock));
        operation_queue->unblocks_at = now + denial.wait;
    }
    operation_queue->is_blocked = true;
    if (!wait)
        wait = DEAD_PEER_CHECK_INTERVAL;
    if (!queue->timer.queue_node || now + wait < queue->timer.due)
        timer_start(&queue->timer, queue->engine->loop, wait);
    if (!denial.is_for_value)
        operation_queue->next = NULL;
}

// A low-cost call must not overtake an earlier, costlier one that waits for the same limit.
static const OperationQueue *find_blocking_queue(const AdmissionQueue *queue, const Call *call) {
    for (guint i = 0; i < queue->operation_queues->len; i++) {
        const OperationQueue *operation_queue = queue->operation_queues->pdata[i];
        const AdmissionDenial *denial = &operation_queue->denial;
        if (!operation_queue->is_blocked || denial->is_pause || denial->is_for_value ||
            operation_queue->operation->provider != call->request.operation->provider)
            continue;
        if (charge_find_by_limit(call->request.charge, denial->limit->name))
            return operation_queue;
    }
    return NULL;
}

static void try_admit_next(AdmissionQueue *queue, OperationQueue *operation_queue, GQueue *admitted) {
    Engine *engine = queue->engine;
    Call *call = operation_queue->next->data;
    operation_queue->next = operation_queue->next->next;
    bool is_counted = !operation_queue->operation->is_free;
    const OperationQueue *blocking_queue = find_blocking_queue(queue, call);
    AdmissionDenial denial;
    Error *holder_error = NULL;
    // A quota sync request is exempt only on its first attempt.
    call->request.charge->is_quota_sync = engine->options.is_quota_sync && !call->attempts;

    if (cache_try_serve_at_admission(call) || (!engine->options.plan && oauth_session_intercept_call(call)))
        return;
    if (is_counted && engine->budget_used == engine->options.max_calls) {
        call_fail(call,
                  error_new(ERROR_BUDGET_EXCEEDED, "the run has made the %" PRId64 " calls that %s allows",
                            engine->budget_used,
                            engine->options.uses_config_keys ? "`max_calls`" : "--max-calls"));
    } else if (confirmation_defer_call(call)) {
        return;
    } else if (blocking_queue) {
        block_queue(queue, operation_queue, blocking_queue->denial);
    } else if (ledger_admit(engine->ledger, call->request.charge, &denial)) {
        engine->budget_used += is_counted;
        operation_queue->waiting_since = call->request.charge->admitted_at;
        call_move(call, admitted);
    } else if (store_get_error(engine->reuse.store)) {
        operation_queue->next = NULL; // `denial` is not valid
    } else if ((holder_error = check_stopped_holder(queue, operation_queue, &denial))) {
        call_fail(call, holder_error);
    } else if (should_wait(queue, &denial)) {
        block_queue(queue, operation_queue, denial);
    } else if (engine->options.plan && denial.wait != FOREVER) {
        plan_record_stop(engine->options.plan, operation_queue->operation->provider, &denial);
        block_queue(queue, operation_queue, denial);
    } else {
        call_fail(call, create_denial_error(operation_queue, &denial, &engine->options));
    }
}

static OperationQueue *find_earliest_queue(const AdmissionQueue *queue) {
    OperationQueue *earliest = NULL;
    for (guint i = 0; i < queue->operation_queues->len; i++) {
        OperationQueue *operation_queue = queue->operation_queues->pdata[i];
        if (operation_queue->next &&
            (!earliest || get_call_serial(operation_queue->next) < get_call_serial(earliest->next)))
            earliest = operation_queue;
    }
    return earliest;
}

void admission_queue_admit_pending(AdmissionQueue *queue, GQueue *admitted) {
    queue->needs_recheck = false;
    timer_stop(&queue->timer);
    // A process that is about to be suspended admits no more calls.
    if (suspend_is_pending()) {
        timer_start(&queue->timer, queue->engine->loop, SUSPEND_CHECK_INTERVAL);
        return;
    }
    for (guint i = queue->operation_queues->len; i-- > 0;) {
        OperationQueue *operation_queue = queue->operation_queues->pdata[i];
        operation_queue->next = operation_queue->calls.head;
        operation_queue->is_blocked = false;
        if (!operation_queue->next)
            g_ptr_array_remove_index_fast(queue->operation_queues, i);
    }
    for (OperationQueue *operation_queue;
         queue->engine->in_flight.length + admitted->length < queue->capacity &&
         (operation_queue = find_earliest_queue(queue));)
        try_admit_next(queue, operation_queue, admitted);
}

void admission_queue_after_commit(AdmissionQueue *queue, const Error *failure) {
    for (guint i = 0; failure && i < queue->operation_queues->len; i++)
        for (GQueue *calls = &((OperationQueue *)queue->operation_queues->pdata[i])->calls; calls->head;)
            call_fail(calls->head->data, error_copy(failure));

    const char *notification_path =
        peers_get_notification_path(store_get_peers(ledger_get_store(queue->engine->ledger)));
    if (notification_path && queue->timer.queue_node && !queue->notification_watch) {
        queue->notification_watch =
            file_watch_new(queue->engine->loop, notification_path, request_recheck, queue);
        queue->needs_recheck = true; // a notification may have preceded the watch
    }
}

size_t admission_queue_get_length(const AdmissionQueue *queue) {
    size_t call_count = 0;
    for (guint i = 0; i < queue->operation_queues->len; i++)
        call_count += ((const OperationQueue *)queue->operation_queues->pdata[i])->calls.length;
    return call_count;
}

void admission_queue_describe_waits(const AdmissionQueue *queue, GString *out) {
    Duration now = clock_get_monotonic(queue->engine->context->clock);
    size_t start = out->len;
    for (guint i = 0; i < queue->operation_queues->len; i++) {
        const OperationQueue *operation_queue = queue->operation_queues->pdata[i];
        if (!operation_queue->is_blocked || !operation_queue->calls.length)
            continue;
        g_autoptr(GString) cause = g_string_new(operation_queue->operation->provider->name);
        append_cause(g_string_append(cause, ": "), &operation_queue->denial);
        if (strstr(out->str + start, cause->str))
            continue;
        g_string_append_printf(out, "%s%s, resumes ", out->len > start ? "; " : "", cause->str);
        if (operation_queue->denial.job)
            g_string_append(out, "when a job ends");
        else if (operation_queue->denial.wait && operation_queue->denial.wait != FOREVER)
            g_string_append_printf(out, "in %s", duration_format(operation_queue->unblocks_at - now).text);
        else
            g_string_append(out, "when a call in flight ends");
    }
}
