#include "lua/timing.h"

#include <inttypes.h>

#include "lua/scheduler.h"

#define SLEEP_START_SOURCE "sleep until"
#define SLEEP_END_SOURCE "sleep end"

// NULL if the run records no timing.
static Journal *get_journal(const Task *task) {
    Journal *journal = record_get_journal(task->scheduler->vm->host.record);
    return journal && journal_has_task_ids(journal) ? journal : NULL;
}

static int compare_timers(const void *a, const void *b, G_GNUC_UNUSED void *data) {
    const RecordedTimer *first = a, *second = b;
    if (first->last_entry != second->last_entry)
        return first->last_entry < second->last_entry ? -1 : 1;
    return (first->ends_at > second->ends_at) - (first->ends_at < second->ends_at);
}

static void enqueue_timer(RecordedTimer *timer) {
    timer->node =
        g_sequence_insert_sorted(timer->task->scheduler->recorded_timers, timer, compare_timers, NULL);
}

// A reading is "LAST_ENTRY TIME", and then the `deadlines`.
static void enqueue_reading(RecordedTimer *timer, Task *task, const char *reading) {
    char *rest;
    *timer = (RecordedTimer){task, .last_entry = g_ascii_strtoll(reading, &rest, 10)};
    timer->ends_at = g_ascii_strtoll(rest, &rest, 10);
    timer->deadlines = rest;
    enqueue_timer(timer);
}

static GString *format_reading(const Task *task, const Journal *journal) {
    GString *reading = g_string_new(NULL);
    g_string_printf(reading, "%" PRId64 " %" PRId64, journal_get_length(journal),
                    clock_now(task->scheduler->vm->host.context->clock));
    return reading;
}

void recorded_timer_stop(RecordedTimer *timer) {
    g_clear_pointer(&timer->node, g_sequence_remove);
}

void timing_start_sleep(Task *task, Duration duration) {
    const VmHost *host = &task->scheduler->vm->host;
    TaskId id = task->scope->id;
    const char *start = get_journal(task) ? record_take_reading(host->record, id, SLEEP_START_SOURCE) : NULL;
    const char *end = start ? record_take_reading(host->record, id, SLEEP_END_SOURCE) : NULL;
    Time ends_at = clock_now(host->context->clock) + duration;
    if (end) {
        enqueue_reading(&task->recorded_sleep, task, end);
    } else if (start) {
        task->recorded_sleep = (RecordedTimer){task, .last_entry = INT64_MAX,
                                               .ends_at = MIN(g_ascii_strtoll(start, NULL, 10), ends_at)};
        enqueue_timer(&task->recorded_sleep);
    } else {
        g_autofree char *reading = get_journal(task) ? g_strdup_printf("%" PRId64, ends_at) : NULL;
        if (reading)
            record_add_reading(host->record, id, SLEEP_START_SOURCE, reading);
        timer_start(&task->sleep_timer, host->loop, duration);
    }
}

void timing_record_sleep_end(Task *task) {
    const VmHost *host = &task->scheduler->vm->host;
    if (!get_journal(task))
        return;
    g_autoptr(GString) reading = format_reading(task, get_journal(task));
    for (const Task *outer = task; outer && outer->has_deadline; outer = outer->parent)
        if (outer->deadline_timer.queue_node)
            g_string_append_printf(reading, " %" PRId64,
                                   outer->deadline_timer.due - clock_get_monotonic(host->context->clock));
    record_add_reading(host->record, task->scope->id, SLEEP_END_SOURCE, reading->str);
}

// A timeout may be why the run failed, so it holds only until the run's next retry.
static char *format_timeout_source(int64_t retry_count) {
    return g_strdup_printf("timeout %" PRId64, retry_count);
}

static const char *take_timeout_reading(const Task *task, int64_t retry_count) {
    g_autofree char *source = format_timeout_source(retry_count);
    return record_take_reading(task->scheduler->vm->host.record, task->scope->id, source);
}

void timing_start_timeout(Task *task) {
    timer_start(&task->deadline_timer, task->scheduler->vm->host.loop, task->timeout);
    Journal *journal = get_journal(task);
    if (!journal || journal_get_mode(journal) == JOURNAL_NEW)
        return;
    int64_t retry_count = journal_get_retry_count(journal);
    const char *reading = take_timeout_reading(task, retry_count);
    if (reading)
        enqueue_reading(&task->recorded_timeout, task, reading);
    else if ((task->is_timeout_retried = take_timeout_reading(task, retry_count - 1)))
        unreplayed_calls_match_any_operation(journal_get_unreplayed_calls(journal));
}

void timing_record_timeout(Task *task) {
    const Journal *journal = get_journal(task);
    if (!journal || journal_is_stopping(journal))
        return;
    g_autoptr(GString) reading = format_reading(task, journal);
    g_autofree char *source = format_timeout_source(journal_get_retry_count(journal));
    record_add_reading(task->scheduler->vm->host.record, task->scope->id, source, reading->str);
}

// The time that a replayed sleep took still counts against the timeouts around it.
static void restore_deadlines(Task *task, const char *deadlines) {
    const VmHost *host = &task->scheduler->vm->host;
    for (char *rest = (char *)deadlines; task && *rest; task = task->parent) {
        if (!task->deadline_timer.queue_node)
            continue;
        Duration left = g_ascii_strtoll(rest, &rest, 10);
        if (!task->recorded_timeout.node && !task->is_timeout_retried &&
            left < task->deadline_timer.due - clock_get_monotonic(host->context->clock))
            timer_start(&task->deadline_timer, host->loop, MAX(left, 0));
    }
}

bool timing_fire_recorded_timer(Scheduler *scheduler) {
    const VmHost *host = &scheduler->vm->host;
    if (g_sequence_is_empty(scheduler->recorded_timers))
        return false;
    RecordedTimer *timer = g_sequence_get(g_sequence_get_begin_iter(scheduler->recorded_timers));
    int64_t next_entry = engine_get_next_replayed_entry(host->engine);
    if (next_entry && next_entry <= timer->last_entry)
        return false;
    recorded_timer_stop(timer);
    Task *task = timer->task;
    if (timer == &task->recorded_timeout) {
        task_expire(task);
    } else if (timer->deadlines) {
        restore_deadlines(task, timer->deadlines);
        scheduler_wake(task);
    } else {
        timer_start(&task->sleep_timer, host->loop, MAX(timer->ends_at - clock_now(host->context->clock), 0));
    }
    return true;
}
