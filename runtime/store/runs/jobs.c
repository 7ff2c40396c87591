#include "store/runs/jobs.h"

#include "db/query.h"

#define JOB_KEY_VALUES(job) TEXT((job).project), TEXT((job).name)

void job_register(Store *store, JobKey job, const char *schedule, Time since) {
    store_execute(
        store,
        "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4) ON CONFLICT (project, name) DO UPDATE SET schedule = ?3,"
        " through = CASE WHEN jobs.through > ?4 THEN jobs.through ELSE ?4 END WHERE jobs.schedule <> ?3",
        JOB_KEY_VALUES(job), TEXT(schedule), INTEGER(since));
}

GStrv jobs_list_registered(Store *store, const char *project) {
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_auto(Rows) rows = store_query(store, "SELECT name FROM jobs WHERE project = ?1", TEXT(project));
    while (rows_next(&rows))
        g_strv_builder_add(names, rows_get_text(&rows, 0));
    return g_strv_builder_end(names);
}

void job_unregister(Store *store, JobKey job) {
    store_execute(store, "DELETE FROM jobs WHERE project = ?1 AND name = ?2", JOB_KEY_VALUES(job));
    store_execute(store, "DELETE FROM job_signals WHERE project = ?1 AND job = ?2", JOB_KEY_VALUES(job));
}

Time job_get_cursor(Store *store, JobKey job) {
    return store_execute(store, "SELECT through FROM jobs WHERE project = ?1 AND name = ?2",
                         JOB_KEY_VALUES(job));
}

void job_set_cursor(Store *store, JobKey job, Time scheduled_until) {
    store_execute(store, "UPDATE jobs SET through = ?3 WHERE project = ?1 AND name = ?2", JOB_KEY_VALUES(job),
                  INTEGER(scheduled_until));
}

bool job_is_dependency_satisfied(Store *store, JobKey job, const char *upstream_job) {
    return store_execute(store, "SELECT 1 FROM job_signals WHERE project = ?1 AND job = ?2 AND leader = ?3",
                         JOB_KEY_VALUES(job), TEXT(upstream_job));
}

void job_set_dependency_satisfied(Store *store, JobKey job, const char *upstream_job, bool is_satisfied) {
    store_execute(store,
                  is_satisfied ? "INSERT INTO job_signals VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING"
                               : "DELETE FROM job_signals WHERE project = ?1 AND job = ?2 AND leader = ?3",
                  JOB_KEY_VALUES(job), TEXT(upstream_job));
}

bool job_queue_add(Store *store, const char *project, Run *run, bool is_manual, JobQueueEntry *out) {
    JobKey job = {project, run->job};
    if (store_execute(store, "SELECT run FROM tickets WHERE project = ?1 AND job = ?2 AND due = ?3",
                      JOB_KEY_VALUES(job), INTEGER(run->scheduled_at)))
        return false;
    run_add(store, run, NULL);
    store_execute(store,
                  "INSERT INTO tickets (project, job, due, run, is_manual) VALUES (?1, ?2, ?3, ?4, ?5)",
                  JOB_KEY_VALUES(job), INTEGER(run->scheduled_at), INTEGER(run->id), INTEGER(is_manual));
    // After a power failure, the time would otherwise be due again.
    store_require_durable(store);
    return job_queue_read(store, run->id, out);
}

void job_queue_save(Store *store, const JobQueueEntry *entry) {
    store_execute(store,
                  "UPDATE tickets SET stage = ?2, owner = ?3, judged = ?4, failures = ?5, not_before = ?6, "
                  "interruptions = ?7 WHERE "
                  "run = ?1",
                  INTEGER(entry->run), INTEGER(entry->stage), INTEGER(entry->owner),
                  INTEGER(entry->processed_executions), INTEGER(entry->failure_count),
                  INTEGER(entry->not_before), INTEGER(entry->interruption_count));
}

#define SELECT_QUEUE_ENTRIES                                                                         \
    "SELECT run, t.job, due, is_manual, stage, owner, judged, failures, not_before, state, holder, " \
    "sittings,"                                                                                      \
    " interruptions"                                                                                 \
    " FROM tickets t JOIN runs ON runs.id = run"

static GArray *read_queue_entries(Rows rows) {
    GArray *entries = g_array_new(false, false, sizeof(JobQueueEntry));
    while (rows_next(&rows)) {
        JobQueueEntry entry = {
            .run = rows_get_integer(&rows, 0),
            .job = g_intern_string(rows_get_text(&rows, 1)),
            .due = rows_get_integer(&rows, 2),
            .is_manual = rows_get_integer(&rows, 3),
            .stage = (Stage)rows_get_integer(&rows, 4),
            .owner = rows_get_integer(&rows, 5),
            .processed_executions = rows_get_integer(&rows, 6),
            .failure_count = rows_get_integer(&rows, 7),
            .not_before = rows_get_integer(&rows, 8),
            .state = run_state_read(rows.store, rows_get_text(&rows, 9), rows_get_integer(&rows, 10)),
            .execution_count = rows_get_integer(&rows, 11),
            .interruption_count = rows_get_integer(&rows, 12),
        };
        g_array_append_val(entries, entry);
    }
    rows_end(&rows);
    return entries;
}

bool job_queue_read(Store *store, int64_t run, JobQueueEntry *out) {
    g_autoptr(GArray) found =
        read_queue_entries(store_query(store, SELECT_QUEUE_ENTRIES " WHERE run = ?1", INTEGER(run)));
    if (found->len)
        *out = g_array_index(found, JobQueueEntry, 0);
    return found->len;
}

GArray *job_queue_list_open(Store *store, const char *project) {
    return read_queue_entries(store_query(
        store, SELECT_QUEUE_ENTRIES " WHERE project = ?1 AND stage <> 0 ORDER BY due, run", TEXT(project)));
}

GArray *job_queue_list_open_for_job(Store *store, JobKey job) {
    return read_queue_entries(store_query(
        store, SELECT_QUEUE_ENTRIES " WHERE project = ?1 AND t.job = ?2 AND stage <> 0 ORDER BY due",
        JOB_KEY_VALUES(job)));
}

GArray *job_queue_list_newest(Store *store, JobKey job, int64_t max_count) {
    return read_queue_entries(store_query(
        store, SELECT_QUEUE_ENTRIES " WHERE project = ?1 AND t.job = ?2 ORDER BY due DESC LIMIT ?3",
        JOB_KEY_VALUES(job), INTEGER(max_count)));
}

bool job_has_late_run(Store *store, JobKey job, Duration max_delay, Time scheduler_start) {
    return store_execute(
        store,
        "SELECT count(*) FROM tickets t JOIN runs r ON r.id = t.run"
        " WHERE t.project = ?1 AND t.job = ?2 AND t.stage <> 0 AND t.stage = ?5 AND t.is_manual = 0"
        " AND (r.started_at > t.due + ?3 OR (t.due < ?4 AND r.started_at >= ?4)"
        " OR t.due < (SELECT ended_at FROM tickets p JOIN runs ON runs.id = p.run"
        " WHERE p.project = ?1 AND p.job = ?2 AND p.due < t.due ORDER BY p.due DESC LIMIT 1))",
        JOB_KEY_VALUES(job), INTEGER(max_delay), INTEGER(scheduler_start), INTEGER(STAGE_RUN));
}

void job_queue_wake_suspended(Store *store) {
    store_execute(store,
                  "UPDATE tickets SET not_before = 0 WHERE stage <> 0 AND stage = ?2"
                  " AND (SELECT state FROM runs WHERE id = run) = ?1",
                  TEXT(run_state_get_name(RUN_IS_SUSPENDED)), INTEGER(STAGE_RUN));
}
