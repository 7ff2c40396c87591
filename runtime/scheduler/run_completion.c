// Handles the end of an execution: closes the queue entry, or schedules a resume, a retry or an alert.
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "scheduler/scheduling.h"
#include "scheduler/worker/supervisor.h"
#include "scheduler/worker/worker_process.h"

enum {
    MAX_INTERRUPTIONS = 3, // not caused by a scheduler; the run itself may be the cause of more
    MAX_WEBHOOK_RETRIES = 2,
    MAX_BACKOFF_EXPONENT = 6,
};

#define STORE_FAILURE_RETRY_DELAY (2 * SECOND)

static Time compute_retry_time(const SchedulerContext *scheduling, const Job *job, int64_t failure_count) {
    Duration backoff = MIN(job->retry_delay, HOUR) << MIN(failure_count - 1, MAX_BACKOFF_EXPONENT);
    return scheduling->now + MAX(job->retry_delay, MIN(backoff, HOUR));
}

// Advances `entry` to the job's next `on_failure` stage, or closes it if there is none.
static void advance_stage(JobQueueEntry *entry, const Job *job) {
    entry->stage = entry->stage < STAGE_WEBHOOK && job->webhook         ? STAGE_WEBHOOK
                   : entry->stage < STAGE_SCRIPT && job->failure_script ? STAGE_SCRIPT
                                                                        : STAGE_CLOSED;
    entry->failure_count = entry->not_before = 0;
}

static Error *create_exit_error(const Job *job, WorkerExit worker_exit) {
    return worker_process_create_exit_error(worker_exit.status, worker_exit.last_line, job->timeout);
}

static void record_failure(const SchedulerContext *scheduling, const Job *job, WorkerExit worker_exit,
                           bool has_started) {
    g_autoptr(Run) run = run_read(scheduling->store, worker_exit.entry.run);
    if (run)
        run_record_failure(scheduling->store, run, create_exit_error(job, worker_exit), worker_exit.status,
                           has_started, scheduling->now);
}

static bool was_interrupted(WorkerExit worker_exit) {
    int signal = worker_exit.status - SUPERVISOR_EXIT_SIGNAL_BASE;
    return worker_exit.status == WORKER_EXIT_STORE_FAILURE || signal == SIGKILL || signal == SIGTERM ||
           signal == SIGINT || signal == SIGHUP;
}

static void release_run(const SchedulerContext *scheduling, const Job *job, JobQueueEntry *entry,
                        WorkerExit worker_exit) {
    bool has_started = entry->execution_count > worker_exit.entry.execution_count;
    bool is_killed_or_interrupted = entry->state == RUN_IS_KILLED || entry->state == RUN_IS_INTERRUPTED;
    if (entry->state == RUN_IS_RUNNING ||
        (has_started && (!is_killed_or_interrupted || worker_exit.status == WORKER_EXIT_NOT_STARTED)))
        return;
    if (!was_interrupted(worker_exit) ||
        (!worker_exit.is_scheduler_stopping && ++entry->interruption_count > MAX_INTERRUPTIONS))
        record_failure(scheduling, job, worker_exit, has_started);
    else if (entry->is_manual)
        entry->stage = STAGE_CLOSED;
}

static void release_alert(const SchedulerContext *scheduling, const Job *job, JobQueueEntry *entry,
                          WorkerExit worker_exit) {
    if (worker_exit.is_scheduler_stopping ? was_interrupted(worker_exit)
                                          : worker_exit.status == WORKER_EXIT_STORE_FAILURE &&
                                                ++entry->interruption_count <= MAX_INTERRUPTIONS)
        return;
    bool is_webhook = entry->stage == STAGE_WEBHOOK;
    g_autoptr(Error) failure = worker_exit.status ? create_exit_error(job, worker_exit) : NULL;
    scheduling_log(scheduling, job->name, "on_failure's %s for run %" PRId64 " %s%s",
                   is_webhook ? "webhook" : "script", entry->run, failure ? "failed: " : "is done",
                   failure ? failure->message : "");
    if (failure && is_webhook && ++entry->failure_count <= MAX_WEBHOOK_RETRIES)
        entry->not_before = compute_retry_time(scheduling, job, entry->failure_count);
    else
        advance_stage(entry, job);
}

void scheduling_release_entry(const SchedulerContext *scheduling, WorkerExit worker_exit) {
    JobQueueEntry entry;
    if (!job_queue_read(scheduling->store, worker_exit.entry.run, &entry) ||
        entry.owner != worker_exit.entry.owner)
        return;
    const ScheduledJob *scheduled_job = job_set_find(scheduling->job_set, entry.job, NULL);
    entry.owner = 0;
    if (worker_exit.status == WORKER_EXIT_STORE_FAILURE)
        entry.not_before = scheduling->now + STORE_FAILURE_RETRY_DELAY;
    if (scheduled_job && entry.stage == STAGE_RUN)
        release_run(scheduling, scheduled_job->job, &entry, worker_exit);
    else if (scheduled_job)
        release_alert(scheduling, scheduled_job->job, &entry, worker_exit);
    job_queue_save(scheduling->store, &entry);
}

static void handle_failed_run(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job,
                              JobQueueEntry *entry, Run *run) {
    const Job *job = scheduled_job->job;
    if (run->state == RUN_IS_SUSPENDED) { // without a reset time, as when credits are exhausted
        run->state = RUN_IS_FAILED;
        run_save(scheduling->store, run, NULL);
    }
    g_autofree char *cause = run_describe_failure(run);
    scheduling_log(scheduling, job->name, "run %" PRId64 " failed: %s", run->id, cause);
    bool has_diverged = run->error && run->error->code == ERROR_RESUME_DIVERGED; // a retry cannot fix this
    if (entry->is_manual && entry->execution_count == 1) {
        entry->stage = STAGE_CLOSED;
    } else if (!has_diverged && ++entry->failure_count <= job->retries) {
        entry->not_before = compute_retry_time(scheduling, job, entry->failure_count);
        scheduling_log(scheduling, job->name,
                       "run %" PRId64 " is tried again at %s (retry %" PRId64 " of %" PRId64 ")", run->id,
                       time_format(entry->not_before).text, entry->failure_count, job->retries);
    } else {
        advance_stage(entry, job);
        scheduling_notify_dependents(scheduling, scheduled_job, entry->due, false);
    }
}

// Closes the entry of a job that is not in the job set, and returns whether it did. Waits until the run is
// overdue, because the job may be restored or be in another scheduler's configuration.
static bool close_if_job_removed(const SchedulerContext *scheduling, JobQueueEntry *entry) {
    if (scheduling->now - MAX(entry->due, entry->not_before) <= MAX_SCHEDULE_DELAY ||
        entry->state == RUN_IS_RUNNING || scheduling_has_live_owner(scheduling, entry) ||
        job_get_cursor(scheduling->store, (JobKey){scheduling->job_set->project, entry->job}))
        return false;
    g_autoptr(Run) run = run_read(scheduling->store, entry->run);
    if (run && run->state != RUN_IS_DONE && run->state != RUN_IS_FAILED) {
        scheduling_log(scheduling, entry->job,
                       "run %" PRId64 " is given up, since the job is gone; `ration resume %" PRId64
                       "` continues it",
                       run->id, run->id);
        run_record_failure(scheduling->store, run, error_new(ERROR_CANCELLED, "its job was removed"),
                           EXIT_FAILURE, run->execution_count, scheduling->now);
    }
    entry->stage = STAGE_CLOSED;
    job_queue_save(scheduling->store, entry);
    return true;
}

bool scheduling_process_completion(const SchedulerContext *scheduling, JobQueueEntry *entry) {
    const ScheduledJob *scheduled_job = job_set_find(scheduling->job_set, entry->job, NULL);
    if (!scheduled_job)
        return close_if_job_removed(scheduling, entry);
    if (entry->stage != STAGE_RUN || entry->execution_count == entry->processed_executions ||
        entry->state == RUN_IS_RUNNING || scheduling_has_live_owner(scheduling, entry))
        return false;
    g_autoptr(Run) run = run_read(scheduling->store, entry->run);
    if (!run)
        return false;
    entry->processed_executions = entry->execution_count;
    entry->owner = 0;
    if (run->state == RUN_IS_DONE) {
        scheduling_log(scheduling, entry->job, "run %" PRId64 " is done, in %s", run->id,
                       duration_format(run->ended_at - run->acquired_at).text);
        entry->stage = STAGE_CLOSED;
        if (!entry->is_manual)
            scheduling_notify_dependents(scheduling, scheduled_job, entry->due, true);
    } else if (run->state == RUN_IS_SUSPENDED && run->reopens_at) {
        scheduling_log(scheduling, entry->job, "run %" PRId64 " is parked at a limit until %s", run->id,
                       time_format(run->reopens_at).text);
        entry->not_before = run->reopens_at;
    } else if (run->state == RUN_IS_KILLED || run->state == RUN_IS_INTERRUPTED ||
               (run->error && run->error->code == ERROR_STORE_FAILED &&
                ++entry->interruption_count <= MAX_INTERRUPTIONS)) {
        scheduling_log(scheduling, entry->job, "run %" PRId64 " was interrupted", run->id);
    } else {
        handle_failed_run(scheduling, scheduled_job, entry, run);
    }
    job_queue_save(scheduling->store, entry);
    scheduling_update_reservations(scheduling, scheduled_job);
    return true;
}
