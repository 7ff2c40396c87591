#include "net/loop.h"

// libuv's clock stops during system suspend, so a long wait rechecks the injected clock at this interval.
#define MAX_BLOCK_DURATION (5 * SECOND)

struct Loop {
    uv_loop_t uv;
    uv_timer_t wakeup_timer;
    Clock *clock;
    GSequence *timers; // earliest first
    int time_skip_inhibit_count;
};

Loop *loop_new(Clock *clock, Error **error) {
    Loop *loop = g_new0(Loop, 1);
    int result = uv_loop_init(&loop->uv);
    if (result != 0) {
        g_free(loop);
        fail(error, ERROR_INVALID_CONFIG, "cannot start the event loop: %s", uv_strerror(result));
        return NULL;
    }
    uv_timer_init(&loop->uv, &loop->wakeup_timer);
    loop->clock = clock;
    loop->timers = g_sequence_new(NULL);
    return loop;
}

void loop_free(Loop *loop) {
    uv_close((uv_handle_t *)&loop->wakeup_timer, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    g_warn_if_fail(uv_loop_close(&loop->uv) == 0);
    g_sequence_free(loop->timers);
    g_free(loop);
}

uv_loop_t *loop_get_uv(Loop *loop) {
    return &loop->uv;
}

static void free_data(uv_handle_t *handle) {
    g_free(handle->data);
}

void loop_close_and_free(void *handle) {
    uv_close(handle, free_data);
}

static void free_handle(uv_handle_t *handle) {
    g_free(handle);
}

void loop_close_handle(void *handle) {
    uv_close(handle, free_handle);
}

static Timer *get_earliest_timer(const Loop *loop) {
    return g_sequence_is_empty(loop->timers) ? NULL : g_sequence_get(g_sequence_get_begin_iter(loop->timers));
}

// libuv runs its timers before it polls as well as after, and would otherwise go on to block.
static void on_wakeup(uv_timer_t *wakeup_timer) {
    uv_stop(wakeup_timer->loop);
}

static void block_for(Loop *loop, Duration timeout) {
    uv_update_time(&loop->uv);
    uv_timer_start(&loop->wakeup_timer, on_wakeup,
                   (MIN(timeout, MAX_BLOCK_DURATION) + MILLISECOND - 1) / MILLISECOND, 0);
    uv_run(&loop->uv, UV_RUN_ONCE);
    uv_timer_stop(&loop->wakeup_timer);
}

static void fire_due_timers(Loop *loop) {
    Duration now = clock_get_monotonic(loop->clock);
    for (Timer *timer; (timer = get_earliest_timer(loop)) && timer->due <= now;) {
        timer_stop(timer);
        timer->callback(timer->data);
    }
}

void loop_poll(Loop *loop, bool may_block) {
    const Timer *next = get_earliest_timer(loop);
    Duration timeout = !may_block ? 0 : next ? next->due - clock_get_monotonic(loop->clock) : FOREVER;
    if (timeout > 0 && next && !loop->time_skip_inhibit_count && clock_is_simulated(loop->clock)) {
        clock_skip(loop->clock, timeout);
        timeout = 0;
    }
    block_for(loop, MAX(timeout, 0));
    fire_due_timers(loop);
}

void loop_inhibit_time_skip(Loop *loop) {
    loop->time_skip_inhibit_count++;
}

void loop_allow_time_skip(Loop *loop) {
    loop->time_skip_inhibit_count--;
}

static int compare_due_times(const void *a, const void *b, G_GNUC_UNUSED void *data) {
    Duration first = ((const Timer *)a)->due, second = ((const Timer *)b)->due;
    return (first > second) - (first < second);
}

static void schedule_timer(Timer *timer, Loop *loop, Duration due) {
    timer_stop(timer);
    timer->due = due;
    // Most timers are timeouts of equal duration, which sort last.
    GSequenceIter *last = g_sequence_iter_prev(g_sequence_get_end_iter(loop->timers));
    timer->queue_node =
        g_sequence_iter_is_end(last) || compare_due_times(g_sequence_get(last), timer, NULL) <= 0
            ? g_sequence_append(loop->timers, timer)
            : g_sequence_insert_sorted(loop->timers, timer, compare_due_times, NULL);
}

void timer_start(Timer *timer, Loop *loop, Duration delay) {
    schedule_timer(timer, loop, clock_get_monotonic(loop->clock) + delay);
}

void timer_stop(Timer *timer) {
    g_clear_pointer(&timer->queue_node, g_sequence_remove);
}
