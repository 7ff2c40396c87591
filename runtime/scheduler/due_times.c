// Converts due times into queued runs, and maintains the jobs' quota reservations.
#include <inttypes.h>

#include "scheduler/scheduling.h"
#include "store/ledger/reservations.h"
#include "store/runs/sealing.h"

// Later due times stay unprocessed behind the job's cursor, so a long backlog uses no storage.
enum { MAX_QUEUED_RUNS = 100 };

// If the clock is set back by less than this, jobs wait until it reaches the cursor again, as in cron.
#define MAX_CLOCK_SETBACK (3 * HOUR)

void scheduling_log(const SchedulerContext *scheduling, const char *job, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    log_line(scheduling->context->log, "%s %s%s%s", time_format_floor(scheduling->now).text, job ? job : "",
             job ? ": " : "", text);
}

bool scheduling_has_live_owner(const SchedulerContext *scheduling, const JobQueueEntry *entry) {
    return entry->owner && peers_is_alive(store_get_peers(scheduling->store), entry->owner);
}

static JobKey get_job_key(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job) {
    return (JobKey){scheduling->job_set->project, scheduled_job->job->name};
}

// Summary of a job's unfinished runs.
typedef struct {
    guint open_count;
    guint queued_count;
    bool is_running;
    bool is_waiting; // suspended at a limit, or waiting for a retry
} Backlog;

static Backlog read_backlog(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job) {
    Backlog backlog = {0};
    g_autoptr(GArray) entries =
        job_queue_list_open_for_job(scheduling->store, get_job_key(scheduling, scheduled_job));
    for (guint i = 0; i < entries->len; i++) {
        const JobQueueEntry *entry = &g_array_index(entries, JobQueueEntry, i);
        if (entry->stage != STAGE_RUN)
            continue;
        bool is_owned = scheduling_has_live_owner(scheduling, entry);
        backlog.open_count++;
        backlog.queued_count += entry->state == RUN_IS_READY && !is_owned;
        // A run whose scheduler has died is about to stop. One without an owner was resumed manually.
        backlog.is_running |= is_owned || (entry->state == RUN_IS_RUNNING && !entry->owner);
        backlog.is_waiting |= entry->not_before > scheduling->now;
    }
    return backlog;
}

static bool enqueue_run(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job, Time due,
                        bool is_manual, JobQueueEntry *out) {
    g_autoptr(Run) run = g_new(Run, 1);
    *run = (Run){
        .project_directory = g_strdup(scheduling->job_set->directory),
        .script = g_strdup(job_set_get_script_path(scheduling->job_set, scheduled_job)),
        .job = g_strdup(scheduled_job->job->name),
        .scheduled_at = due,
        .started_at = scheduling->now,
        .seed = g_rand_int(scheduling->context->random),
        .retention = config_get_retention_policy(scheduling->job_set->config).run_retention,
    };
    if (!job_queue_add(scheduling->store, scheduling->job_set->project, run, is_manual, out))
        return false;
    job_set_configure_run(scheduling->job_set, scheduled_job, run);
    run_seal_params(scheduling->store, run, scheduling->context->secrets);
    return run_save(scheduling->store, run, NULL);
}

bool scheduling_enqueue_manual_run(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job,
                                   JobQueueEntry *out) {
    return !read_backlog(scheduling, scheduled_job).is_running &&
           enqueue_run(scheduling, scheduled_job, scheduling->now, true, out);
}

static void log_skipped_run(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job, Time due) {
    scheduling_log(scheduling, scheduled_job->job->name,
                   "skipped %s, since an earlier run is not over (overlap: skip)", time_format(due).text);
}

// Whether the `overlap` policy skips `due`. A run that is open only because no scheduler was running does not
// cause a skip. Under `catch_up: all`, neither does one that is late because of missed due times.
static bool should_skip_overlap(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job,
                                Backlog backlog, Time due) {
    bool is_catch_up_run = due < scheduling->started_at || scheduling->now - due > MAX_SCHEDULE_DELAY;
    if (scheduled_job->job->overlap == OVERLAP_QUEUE ||
        !(backlog.is_running || backlog.is_waiting || (backlog.open_count && !is_catch_up_run)))
        return false;
    return scheduled_job->job->catch_up != CATCH_UP_ALL ||
           !(is_catch_up_run || job_has_late_run(scheduling->store, get_job_key(scheduling, scheduled_job),
                                                 MAX_SCHEDULE_DELAY, scheduling->started_at));
}

// Skips the missed due times that `catch_up` excludes. Returns the new cursor.
static Time skip_missed_times(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job,
                              Time cursor, Time until) {
    const Schedule *schedule = &scheduled_job->schedule;
    CatchUp policy = scheduled_job->job->catch_up;
    Time first = schedule_get_next(schedule, cursor);
    if (policy == CATCH_UP_ALL || first > until)
        return cursor;
    Time last = schedule_get_last(schedule, cursor, until);
    Time skipped_until =
        policy == CATCH_UP_NONE && scheduling->now - last > MAX_SCHEDULE_DELAY ? last : last - 1;
    if (first > skipped_until)
        return cursor;
    last = schedule_get_last(schedule, cursor, skipped_until);
    scheduling_log(scheduling, scheduled_job->job->name, "missed %s%s%s (catch_up: %s)",
                   time_format(first).text, last > first ? " to " : "",
                   last > first ? time_format(last).text : "", policy == CATCH_UP_NONE ? "none" : "latest");
    return skipped_until;
}

Time scheduling_enqueue_due_runs(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job,
                                 Time until) {
    JobKey key = get_job_key(scheduling, scheduled_job);
    // Another scheduler, whose configuration lacks the job, may have unregistered it.
    if (!job_get_cursor(scheduling->store, key))
        job_register(scheduling->store, key, scheduled_job->schedule_description, until - MAX_SCHEDULE_DELAY);
    Time stored_cursor = job_get_cursor(scheduling->store, key), cursor = stored_cursor;
    if (store_get_error(scheduling->store))
        return until; // otherwise every time since 1970 would be due
    if (cursor > scheduling->now + MAX_CLOCK_SETBACK)
        cursor = until;
    Time due = schedule_get_next(&scheduled_job->schedule, cursor);
    Backlog backlog = due <= until ? read_backlog(scheduling, scheduled_job) : (Backlog){0};
    if (due <= until && backlog.open_count < MAX_QUEUED_RUNS)
        cursor = skip_missed_times(scheduling, scheduled_job, cursor, until);
    for (guint open_count = backlog.open_count;
         (due = schedule_get_next(&scheduled_job->schedule, cursor)) <= until &&
         open_count < MAX_QUEUED_RUNS && !store_get_error(scheduling->store);
         cursor = due) {
        if (should_skip_overlap(scheduling, scheduled_job, backlog, due))
            log_skipped_run(scheduling, scheduled_job, due);
        else
            open_count += enqueue_run(scheduling, scheduled_job, due, false, &(JobQueueEntry){0});
    }
    if (cursor != stored_cursor) {
        job_set_cursor(scheduling->store, key, cursor);
        scheduling_update_reservations(scheduling, scheduled_job);
    }
    return due;
}

static void enqueue_if_dependencies_met(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job,
                                        Time due) {
    JobKey key = get_job_key(scheduling, scheduled_job);
    for (char **upstream = scheduled_job->job->after; *upstream; upstream++)
        if (!job_is_dependency_satisfied(scheduling->store, key, *upstream))
            return;
    for (char **upstream = scheduled_job->job->after; *upstream; upstream++)
        job_set_dependency_satisfied(scheduling->store, key, *upstream, false);
    // A started run has not seen the upstream jobs' latest results, so only a queued run causes a skip.
    if (scheduled_job->job->overlap == OVERLAP_SKIP && read_backlog(scheduling, scheduled_job).queued_count)
        log_skipped_run(scheduling, scheduled_job, due);
    else if (enqueue_run(scheduling, scheduled_job, due, false, &(JobQueueEntry){0}))
        scheduling_update_reservations(scheduling, scheduled_job);
}

void scheduling_notify_dependents(const SchedulerContext *scheduling, const ScheduledJob *upstream, Time due,
                                  bool has_succeeded) {
    for (guint i = 0; i < upstream->dependents->len; i++) {
        const ScheduledJob *scheduled_job = upstream->dependents->pdata[i];
        job_set_dependency_satisfied(scheduling->store, get_job_key(scheduling, scheduled_job),
                                     upstream->job->name, has_succeeded);
        enqueue_if_dependencies_met(scheduling, scheduled_job, due);
    }
}

static void reserve_quota(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job, Time due,
                          Time not_before) {
    for (guint i = 0; i < scheduled_job->job->reservations->len; i++) {
        const JobReservation *reservation =
            &g_array_index(scheduled_job->job->reservations, JobReservation, i);
        const Provider *provider;
        const Limit *limit = job_set_find_reserved_limit(scheduling->job_set, reservation, &provider, NULL);
        reservations_add(scheduling->ledger, provider, limit,
                         (Reservation){get_job_key(scheduling, scheduled_job), due,
                                       MAX(MAX(due, not_before), scheduling->now), reservation->amount});
    }
}

// A job with `after` is due when the last of its upstream jobs is. Jobs in `visited` are already counted.
static Time get_next_due_time(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job,
                              GHashTable *visited) {
    JobKey key = get_job_key(scheduling, scheduled_job);
    if (!scheduled_job->job->after)
        return schedule_get_next(&scheduled_job->schedule, job_get_cursor(scheduling->store, key));
    Time due = 0;
    for (char **name = scheduled_job->job->after; *name; name++) {
        const ScheduledJob *upstream = job_set_find(scheduling->job_set, *name, NULL);
        if (job_is_dependency_satisfied(scheduling->store, key, *name) ||
            !g_hash_table_add(visited, (void *)upstream))
            continue;
        g_autoptr(GArray) open_entries =
            job_queue_list_open_for_job(scheduling->store, get_job_key(scheduling, upstream));
        Time upstream_due = open_entries->len ? g_array_index(open_entries, JobQueueEntry, 0).due
                                              : get_next_due_time(scheduling, upstream, visited);
        due = MAX(due, upstream_due);
    }
    return due;
}

static void renew_reservations(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job) {
    JobKey key = get_job_key(scheduling, scheduled_job);
    reservations_begin_update(scheduling->ledger, key);
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    Time next_due_time = scheduled_job->job->reservations->len
                             ? get_next_due_time(scheduling, scheduled_job, visited)
                             : FOREVER;
    if (next_due_time != FOREVER)
        reserve_quota(scheduling, scheduled_job, next_due_time, 0);
    g_autoptr(GArray) entries = job_queue_list_open_for_job(scheduling->store, key);
    for (guint i = 0; i < entries->len; i++) {
        const JobQueueEntry *entry = &g_array_index(entries, JobQueueEntry, i);
        if (entry->stage == STAGE_RUN && !entry->is_manual)
            reserve_quota(scheduling, scheduled_job, entry->due, entry->not_before);
    }
    if (reservations_end_update(scheduling->ledger, key))
        job_queue_wake_suspended(scheduling->store);
}

void scheduling_update_reservations(const SchedulerContext *scheduling, const ScheduledJob *scheduled_job) {
    if (scheduled_job->job->reservations->len)
        renew_reservations(scheduling, scheduled_job);
    for (guint i = 0; scheduled_job->dependents->len && i < scheduling->job_set->jobs->len; i++) {
        const ScheduledJob *other = scheduling->job_set->jobs->pdata[i];
        if (other->job->after && other->job->reservations->len)
            renew_reservations(scheduling, other);
    }
}

void scheduling_register_jobs(const SchedulerContext *scheduling, Time since) {
    const JobSet *job_set = scheduling->job_set;
    g_auto(GStrv) registered_names = jobs_list_registered(scheduling->store, job_set->project);
    for (char **name = registered_names; *name; name++) {
        JobKey key = {job_set->project, *name};
        if (job_set_find(job_set, *name, NULL))
            continue;
        job_unregister(scheduling->store, key);
        reservations_begin_update(scheduling->ledger, key);
        reservations_end_update(scheduling->ledger, key);
    }
    for (guint i = 0; i < job_set->jobs->len; i++) {
        const ScheduledJob *scheduled_job = job_set->jobs->pdata[i];
        job_register(scheduling->store, get_job_key(scheduling, scheduled_job),
                     scheduled_job->schedule_description, since);
    }
    for (guint i = 0; i < job_set->jobs->len; i++)
        renew_reservations(scheduling, job_set->jobs->pdata[i]);
}
