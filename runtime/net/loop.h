// The event loop: libuv for descriptors and signals, and timers on the injected clock.
#pragma once

#include <uv.h>

#include "base/clock.h"

typedef struct Loop Loop;

Loop *loop_new(Clock *clock, Error **error);

// Every handle on it must have been closed; their close callbacks run here.
void loop_free(Loop *loop);

uv_loop_t *loop_get_uv(Loop *loop);

// Closes a libuv handle, and frees its `data` once libuv is done with both.
void loop_close_and_free(void *handle);

// Closes a separately allocated libuv handle, and frees it.
void loop_close_handle(void *handle);

// Processes pending I/O events, then fires the timers that are due. With `may_block` it first waits for an
// event; a simulated clock skips to the next timer instead, unless time skipping is inhibited.
void loop_poll(Loop *loop, bool may_block);

// Inhibits time skipping while work is in progress outside the process, which needs real time. Calls nest.
void loop_inhibit_time_skip(Loop *loop);
void loop_allow_time_skip(Loop *loop);

// Embedded in its owner, which sets `callback` and `data`, and stops the timer before freeing it.
typedef struct {
    void (*callback)(void *data);
    void *data;
    Duration due;              // on the monotonic clock
    GSequenceIter *queue_node; // NULL unless the timer is active
} Timer;

// Fires once, after `delay`. Starting an active timer reschedules it.
void timer_start(Timer *timer, Loop *loop, Duration delay);
void timer_stop(Timer *timer);
