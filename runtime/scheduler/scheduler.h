// The main loop of `ration schedule`: waits for the next event, and handles signals and configuration
// changes. scheduler/worker_pool.h runs each tick, and scheduler/scheduling.h makes the scheduling decisions.
#pragma once

#include "base/context.h"
#include "db/store.h"
#include "net/loop.h"
#include "scheduler/job_set.h"

typedef struct JobScheduler JobScheduler;

// All arguments must outlive the scheduler. `loop` may be shared with other users.
JobScheduler *job_scheduler_new(Context *context, Loop *loop, Store *store, const char *config_file,
                                Error **error);
void job_scheduler_free(JobScheduler *scheduler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobScheduler, job_scheduler_free)

// Executes the runs that are due up to `until`, which may be FOREVER, and returns once they have finished or
// are suspended at a limit. SIGTERM and SIGINT stop it earlier. A store failure is retried only before
// `until`.
bool job_scheduler_run(JobScheduler *scheduler, Time until, Error **error);

// Runs the job `name` now in the foreground, and sets `status` to the exit status of its process.
bool job_scheduler_run_one(JobScheduler *scheduler, const char *name, int *status, Error **error);
