// A scheduler's worker processes, and the tick that synchronizes them with the job queue in the store.
#pragma once

#include "net/loop.h"
#include "scheduler/scheduling.h"

typedef struct WorkerPool WorkerPool;

WorkerPool *worker_pool_new(Loop *loop);

// Every worker must have exited.
void worker_pool_free(WorkerPool *pool);

typedef struct {
    Time until;             // later due times are not enqueued
    int64_t foreground_run; // see worker_pool_start_foreground_run; 0 processes all of the project's runs
    bool is_stopping;       // if set, no worker is started
} TickOptions;

// The conditions that determine when the next tick is needed.
typedef struct {
    Time next_event_at;      // the next due time or resume time; FOREVER if there is none
    bool has_retries;        // runs or webhooks that will be retried
    bool has_orphans;        // runs that are still stopping after their scheduler has died
    bool has_remote_workers; // another process is executing a run
} TickResult;

// In one transaction: stores logs and worker exits, enqueues due runs, and acquires as many queue entries as
// there are free slots. Workers start only after the commit, so a kill at any point leaves a state from which
// the next tick of any scheduler continues. On failure no worker is started or removed.
bool worker_pool_run_tick(WorkerPool *pool, const SchedulerContext *scheduling, TickOptions options,
                          TickResult *result, Error **error);

// Starts a manual run of the job, whose output also goes to this process's streams, and sets `run` to its id.
// Pass that id as `foreground_run` to each tick until the run ends.
bool worker_pool_start_foreground_run(WorkerPool *pool, const SchedulerContext *scheduling,
                                      const ScheduledJob *scheduled_job, int64_t *run, Error **error);

// Makes the next tick check every job. Call it when the job set changes or the clock is set back.
void worker_pool_invalidate_due_times(WorkerPool *pool);

guint worker_pool_count_running(const WorkerPool *pool);
bool worker_pool_has_exited_worker(const WorkerPool *pool); // and no tick has processed it yet

// The exit status of the most recently removed worker. See scheduler/worker/supervisor.h.
int worker_pool_get_last_exit_status(const WorkerPool *pool);

void worker_pool_interrupt(WorkerPool *pool);
