// Scheduling decisions: which due times get a run, and what happens when an execution ends. Each is made
// inside the caller's ledger transaction from stored state, so any number of schedulers reach the same
// result.
#pragma once

#include "base/context.h"
#include "scheduler/job_set.h"
#include "store/ledger/ledger.h"
#include "store/runs/jobs.h"

typedef struct {
    const Context *context;
    Store *store;
    Ledger *ledger;
    const JobSet *job_set;
    Time started_at; // start time of this scheduler
    Time now;
} SchedulerContext;

// A due time that is processed with a longer delay than this counts as missed.
#define MAX_SCHEDULE_DELAY MINUTE

// due_times.c

// Registers the job set in the store and unregisters the project's other jobs. A new or changed job is due
// only after `since`.
void scheduling_register_jobs(const SchedulerContext *scheduling, Time since);

// Enqueues a run for each due time up to `until`, subject to `catch_up` and `overlap`. Returns the first
// unprocessed due time.
Time scheduling_enqueue_due_runs(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job,
                                 Time until);

// Records the result of the run of `upstream` for `due` in the jobs that name it in `after`, and enqueues
// those whose dependencies are all satisfied.
void scheduling_notify_dependents(const SchedulerContext *scheduling, const ScheduledJob *upstream, Time due,
                                  bool has_succeeded);

// Enqueues a run outside the schedule. Returns false if the job is already running.
bool scheduling_enqueue_manual_run(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job,
                                   JobQueueEntry *out);

// Updates the job's quota reservations to cover its open runs and its next due time, and updates those of
// jobs that may depend on it.
void scheduling_update_reservations(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job);

// Whether the entry is owned by a live scheduler, which then has a worker process for it.
bool scheduling_has_live_owner(const SchedulerContext *scheduling, const JobQueueEntry *entry);

// Logs a timestamped line. `job` may be NULL.
void scheduling_log(const SchedulerContext *scheduling, const char *job, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

// run_completion.c

// The exit of one of this scheduler's worker processes.
typedef struct {
    JobQueueEntry entry;        // as of the start of the worker
    int status;                 // see scheduler/worker/supervisor.h
    bool is_scheduler_stopping; // the scheduler is shutting down
    const char *last_line;
} WorkerExit;

// Clears the owner of the queue entry, and stores any failure that the worker could not store itself.
void scheduling_release_entry(const SchedulerContext *scheduling, WorkerExit worker_exit);

// Processes the entry's finished execution, whichever process started it, unless it is already processed.
// Returns whether it updated the entry.
bool scheduling_process_completion(const SchedulerContext *scheduling, JobQueueEntry *entry);
