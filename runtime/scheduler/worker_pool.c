#include "scheduler/worker_pool.h"

#include <inttypes.h>

#include "scheduler/worker/worker_process.h"
#include "store/runs/run_attributes.h"
#include "store/runs/sealing.h"

struct WorkerPool {
    Loop *loop;
    GPtrArray *workers;
    GArray *
        next_due_times; // of Time, for each job. Only a cache of the store's state, so too early is harmless.
    int last_exit_status;
    bool is_commit_outcome_unknown; // the last tick failed, but a shared store may have committed it
};

static GPtrArray *create_worker_array(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)worker_process_free);
}

WorkerPool *worker_pool_new(Loop *loop) {
    WorkerPool *pool = g_new(WorkerPool, 1);
    *pool = (WorkerPool){.loop = loop,
                         .workers = create_worker_array(),
                         .next_due_times = g_array_new(false, true, sizeof(Time))};
    return pool;
}

void worker_pool_free(WorkerPool *pool) {
    g_ptr_array_unref(pool->workers);
    g_array_unref(pool->next_due_times);
    g_free(pool);
}

void worker_pool_invalidate_due_times(WorkerPool *pool) {
    g_array_set_size(pool->next_due_times, 0);
}

guint worker_pool_count_running(const WorkerPool *pool) {
    guint count = 0;
    for (guint i = 0; i < pool->workers->len; i++)
        count += !((const WorkerProcess *)pool->workers->pdata[i])->has_exited;
    return count;
}

bool worker_pool_has_exited_worker(const WorkerPool *pool) {
    return worker_pool_count_running(pool) < pool->workers->len;
}

int worker_pool_get_last_exit_status(const WorkerPool *pool) {
    return pool->last_exit_status;
}

void worker_pool_interrupt(WorkerPool *pool) {
    for (guint i = 0; i < pool->workers->len; i++)
        worker_process_interrupt(pool->workers->pdata[i]);
}

static void save_worker_state(const SchedulerContext *scheduling, WorkerProcess *worker,
                              TickOptions options) {
    Slice log = output_buffer_get_text(&worker->output_buffer);
    if (worker->output_buffer.is_dirty || worker->has_exited)
        run_attribute_write_child_log(scheduling->store, worker->entry.run, LOG_ATTRIBUTE,
                                      scheduling->context->secrets, log);
    worker->output_buffer.is_dirty = false;
    if (!worker->has_exited)
        return;
    g_autofree char *last_line = output_buffer_get_last_line(&worker->output_buffer);
    scheduling_release_entry(
        scheduling, (WorkerExit){worker->entry, worker->exit_status, options.is_stopping, last_line});
}

static bool has_worker_for_run(const WorkerPool *pool, int64_t run) {
    for (guint i = 0; i < pool->workers->len; i++)
        if (((const WorkerProcess *)pool->workers->pdata[i])->entry.run == run)
            return true;
    return false;
}

// Releases entries that this process owns but has no worker for, since no other process would take them.
static void release_orphaned_entries(const WorkerPool *pool, const SchedulerContext *scheduling) {
    g_autoptr(GArray) entries = job_queue_list_open(scheduling->store, scheduling->job_set->project);
    for (guint i = 0; i < entries->len; i++) {
        JobQueueEntry *entry = &g_array_index(entries, JobQueueEntry, i);
        if (entry->owner == peers_get_own_id(store_get_peers(scheduling->store)) &&
            !has_worker_for_run(pool, entry->run)) {
            entry->owner = 0;
            job_queue_save(scheduling->store, entry);
        }
    }
}

static void process_completions(const SchedulerContext *scheduling, TickOptions options) {
    g_autoptr(GArray) entries = job_queue_list_open(scheduling->store, scheduling->job_set->project);
    for (guint i = 0; i < entries->len; i++) {
        JobQueueEntry *entry = &g_array_index(entries, JobQueueEntry, i);
        if (!options.foreground_run || entry->run == options.foreground_run)
            scheduling_process_completion(scheduling, entry);
    }
}

static void enqueue_due_runs(WorkerPool *pool, const SchedulerContext *scheduling, Time max_due_time,
                             TickResult *result) {
    const GPtrArray *jobs = scheduling->job_set->jobs;
    Time until = MIN(scheduling->now, max_due_time);
    g_array_set_size(pool->next_due_times, jobs->len);
    for (guint i = 0; i < jobs->len; i++) {
        Time *next = &g_array_index(pool->next_due_times, Time, i);
        if (*next <= until)
            *next = scheduling_enqueue_due_runs(scheduling, jobs->pdata[i], until);
        // A job that is still due has a full queue, and waits for a run to end.
        if (*next > until)
            result->next_event_at = MIN(result->next_event_at, *next);
    }
}

static WorkerProcess *acquire_entry(const WorkerPool *pool, const SchedulerContext *scheduling,
                                    JobQueueEntry *entry) {
    entry->owner = peers_get_own_id(store_get_peers(scheduling->store));
    job_queue_save(scheduling->store, entry);
    WorkerProcess *worker = worker_process_new(scheduling->context, pool->loop, *entry);
    run_attribute_read_sealed(scheduling->store, entry->run, LOG_ATTRIBUTE, NULL, worker->output_buffer.text);
    const char *action = entry->stage == STAGE_WEBHOOK  ? "calls on_failure's webhook"
                         : entry->stage == STAGE_SCRIPT ? "starts on_failure's script"
                         : entry->execution_count       ? "resumes"
                                                        : "starts";
    g_autofree char *line =
        g_strdup_printf("run %" PRId64 " for %s %s", entry->run, time_format_floor(entry->due).text, action);
    scheduling_log(scheduling, entry->job, "%s", line);
    g_string_append_printf(worker->output_buffer.text, "-- %s %s\n", time_format_floor(scheduling->now).text,
                           line);
    worker->output_buffer.is_dirty = true;
    return worker;
}

// Returns the set of names of jobs with a run in progress, and records other processes' runs in `result`.
static GHashTable *collect_running_jobs(const SchedulerContext *scheduling, const GArray *entries,
                                        TickResult *result) {
    GHashTable *busy_jobs = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < entries->len; i++) {
        const JobQueueEntry *entry = &g_array_index(entries, JobQueueEntry, i);
        bool is_owned = scheduling_has_live_owner(scheduling, entry);
        if (!is_owned && entry->state != RUN_IS_RUNNING)
            continue;
        result->has_orphans |= entry->owner && !is_owned;
        result->has_remote_workers |= entry->owner != peers_get_own_id(store_get_peers(scheduling->store));
        if (entry->stage == STAGE_RUN)
            g_hash_table_add(busy_jobs, (void *)entry->job);
    }
    return busy_jobs;
}

static void acquire_ready_entries(const WorkerPool *pool, const SchedulerContext *scheduling,
                                  TickResult *result, GPtrArray *new_workers) {
    g_autoptr(GArray) entries = job_queue_list_open(scheduling->store, scheduling->job_set->project);
    g_autoptr(GHashTable) busy_jobs = collect_running_jobs(scheduling, entries, result);
    guint running_count = worker_pool_count_running(pool);
    for (guint i = 0; i < entries->len; i++) {
        JobQueueEntry *entry = &g_array_index(entries, JobQueueEntry, i);
        if (!job_set_find(scheduling->job_set, entry->job, NULL))
            continue;
        // A job's runs execute one at a time and in order. Alerts do not wait for them.
        if (entry->stage == STAGE_RUN ? !g_hash_table_add(busy_jobs, (void *)entry->job)
                                      : scheduling_has_live_owner(scheduling, entry))
            continue;
        if (entry->not_before > scheduling->now) {
            result->next_event_at = MIN(result->next_event_at, entry->not_before);
            result->has_retries |= entry->stage != STAGE_RUN || entry->state == RUN_IS_FAILED;
        } else if (running_count + new_workers->len < (guint)scheduling->job_set->concurrency) {
            g_ptr_array_add(new_workers, acquire_entry(pool, scheduling, entry));
        }
    }
}

static void start_worker(const SchedulerContext *scheduling, WorkerProcess *worker, bool is_foreground) {
    g_autoptr(GString) config = job_set_serialize_job(scheduling->job_set, worker->entry.job);
    worker_process_start(worker, slice_from_buffer(config), is_foreground);
}

static void start_and_reap_workers(WorkerPool *pool, const SchedulerContext *scheduling,
                                   GPtrArray *new_workers) {
    for (guint i = 0; i < new_workers->len; i++)
        start_worker(scheduling, new_workers->pdata[i], false);
    for (guint i = pool->workers->len; i-- > 0;) {
        const WorkerProcess *worker = pool->workers->pdata[i];
        if (worker->has_exited) {
            pool->last_exit_status = worker->exit_status;
            g_ptr_array_remove_index(pool->workers, i);
        }
    }
    g_ptr_array_extend_and_steal(pool->workers, new_workers);
}

bool worker_pool_run_tick(WorkerPool *pool, const SchedulerContext *scheduling, TickOptions options,
                          TickResult *result, Error **error) {
    g_autoptr(GPtrArray) new_workers = create_worker_array();
    *result = (TickResult){.next_event_at = FOREVER};
    ledger_begin(scheduling->ledger);
    if (pool->is_commit_outcome_unknown)
        release_orphaned_entries(pool, scheduling);
    for (guint i = 0; i < pool->workers->len; i++)
        save_worker_state(scheduling, pool->workers->pdata[i], options);
    process_completions(scheduling, options);
    if (!options.is_stopping && !options.foreground_run) {
        enqueue_due_runs(pool, scheduling, options.until, result);
        acquire_ready_entries(pool, scheduling, result, new_workers);
    }
    pool->is_commit_outcome_unknown = !ledger_commit(scheduling->ledger, error);
    if (pool->is_commit_outcome_unknown) {
        worker_pool_invalidate_due_times(pool);
        return false;
    }
    start_and_reap_workers(pool, scheduling, g_steal_pointer(&new_workers));
    return true;
}

bool worker_pool_start_foreground_run(WorkerPool *pool, const SchedulerContext *scheduling,
                                      const ScheduledJob *scheduled_job, int64_t *run, Error **error) {
    g_autoptr(GPtrArray) new_workers = create_worker_array();
    JobQueueEntry entry;
    ledger_begin(scheduling->ledger);
    if (scheduling_enqueue_manual_run(scheduling, scheduled_job, &entry))
        g_ptr_array_add(new_workers, acquire_entry(pool, scheduling, &entry));
    if (!ledger_commit(scheduling->ledger, error))
        return false;
    if (!new_workers->len)
        return fail(error, ERROR_INVALID_CONFIG, "the job `%s` is running already", scheduled_job->job->name);
    *run = entry.run;
    start_worker(scheduling, new_workers->pdata[0], true);
    g_ptr_array_extend_and_steal(pool->workers, g_steal_pointer(&new_workers));
    return true;
}
