// The state that a project's schedulers share through the store: each job's schedule cursor, and the job
// queue, which has the next step for each run. Every function is part of the caller's transaction.
#pragma once

#include "base/slice.h"
#include "store/runs/runs.h"

typedef struct {
    const char *project;
    const char *name;
} JobKey;

// Stores the job's `schedule`. A new or changed schedule is due only after `since`.
void job_register(Store *store, JobKey job, const char *schedule, Time since);

// The names of the registered jobs. The caller frees the list.
GStrv jobs_list_registered(Store *store, const char *project);
void job_unregister(Store *store, JobKey job);

// Every due time up to the cursor has been enqueued or skipped. 0 if the job is not registered.
Time job_get_cursor(Store *store, JobKey job);
void job_set_cursor(Store *store, JobKey job, Time scheduled_until);

// Whether `upstream_job`, which `job` lists under `after`, has succeeded since `job` was last due.
bool job_is_dependency_satisfied(Store *store, JobKey job, const char *upstream_job);
void job_set_dependency_satisfied(Store *store, JobKey job, const char *upstream_job, bool is_satisfied);

// The next step for a run. STAGE_TOOL is never stored: its `job` names a tool of `ration mcp`.
typedef enum { STAGE_CLOSED, STAGE_RUN, STAGE_WEBHOOK, STAGE_SCRIPT, STAGE_TOOL } Stage;

// The scheduler's state for one run. There is at most one entry for each job and due time.
typedef struct {
    int64_t run;
    const char *job; // interned
    Time due;
    bool is_manual;
    Stage stage;
    int64_t owner;                // the peer whose child process is working on it, or 0
    int64_t processed_executions; // executions whose completion has been processed
    int64_t failure_count;        // at this stage
    Time not_before;
    int64_t interruption_count;

    // From the run's row.
    RunState state;
    int64_t execution_count;
} JobQueueEntry;

// Stores `run`, which has its `job` and `scheduled_at` set, and a queue entry for it. False if that due time
// already has an entry.
bool job_queue_add(Store *store, const char *project, Run *run, bool is_manual, JobQueueEntry *out);

// Stores the fields from `stage` to `interruption_count`.
void job_queue_save(Store *store, const JobQueueEntry *entry);

// False if the run has no entry.
bool job_queue_read(Store *store, int64_t run, JobQueueEntry *out);

// Returns the project's entries that are not closed, as an array of JobQueueEntry, earliest first. The caller
// unrefs it.
GArray *job_queue_list_open(Store *store, const char *project);

// The same for one job; and the job's newest `max_count` entries at any stage, newest first.
GArray *job_queue_list_open_for_job(Store *store, JobKey job);
GArray *job_queue_list_newest(Store *store, JobKey job, int64_t max_count);

// Whether the job has an open run that is late: it was enqueued for a missed time, or had to wait for the
// previous run. A due time is missed if it was enqueued more than `max_delay` later, or if it is before
// `scheduler_start` and was enqueued since.
bool job_has_late_run(Store *store, JobKey job, Duration max_delay, Time scheduler_start);

// Clears `not_before` of every suspended run, since quota may have become available early.
void job_queue_wake_suspended(Store *store);

// The run attribute (see store/runs/run_attributes.h) that holds the output of a job's run.
#define LOG_ATTRIBUTE "log"
