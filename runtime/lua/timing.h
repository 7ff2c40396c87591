// Makes sleeps and timeouts end in the same order, among themselves and among responses, in every execution
// of a run.
//
// When one ends, the task records the number of the journal's last entry. A resume or a replay uses no timer
// for it: it ends as soon as the calls up to that entry have been replayed.
#pragma once

#include "lua/binding.h"

typedef struct Task Task;

// A sleep or a timeout that an earlier execution recorded.
typedef struct {
    Task *task;
    GSequenceIter *node; // in the scheduler's `recorded_timers`, or NULL
    int64_t last_entry;  // INT64_MAX for a sleep that had not ended
    Time ends_at;
    const char *deadlines; // of a sleep that ended: the time left to each enclosing timeout, innermost first
} RecordedTimer;

// Start the task's sleep or timeout, whose timer is `task->sleep` or `task->deadline`.
void timing_start_sleep(Task *task, Duration duration);
void timing_start_timeout(Task *task);

// Call these when the timer fires.
void timing_record_sleep_end(Task *task);
void timing_record_timeout(Task *task);

void recorded_timer_stop(RecordedTimer *timer);

// With no task ready: fires the first recorded timer unless a replayed call precedes it. Returns whether it
// did.
bool timing_fire_recorded_timer(Scheduler *scheduler);
