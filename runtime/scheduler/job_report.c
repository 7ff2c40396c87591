#include "scheduler/job_report.h"

#include <inttypes.h>

#include "db/query.h"
#include "format/json/write.h"
#include "store/runs/jobs.h"
#include "store/runs/run_attributes.h"
#include "store/runs/sealing.h"

static void write_time(GString *out, const char *name, Time time) {
    if (time)
        json_write_text(out, name, time_format_floor(time).text);
}

static const char *get_state_name(const JobQueueEntry *entry) {
    if (entry->state == RUN_IS_READY)
        return "queued";
    bool is_retrying = entry->state == RUN_IS_FAILED && entry->stage == STAGE_RUN && entry->failure_count;
    return is_retrying ? "retrying" : run_state_get_name(entry->state);
}

static void write_execution(GString *out, const Run *run) {
    write_time(out, "started_at", run->acquired_at);
    write_time(out, "ended_at", run->ended_at);
    if (run->ended_at)
        json_write_seconds(out, "seconds", run->ended_at - run->acquired_at);
    if (run->error) {
        json_write_key(out, "error");
        json_write_text(g_string_append_c(out, '{'), "code", error_code_get_name(run->error->code));
        json_write_text(out, "message", run->error->message);
        g_string_append_c(out, '}');
    }
}

static void write_run(Store *store, const JobQueueEntry *entry, GString *out) {
    g_autoptr(Run) run = run_read(store, entry->run);
    json_write_count(g_string_append_c(out, '{'), "run", entry->run, true);
    json_write_text(out, "state", get_state_name(entry));
    write_time(out, "scheduled_at", entry->due);
    json_write_count(out, "sittings", entry->execution_count, true);
    if (entry->stage == STAGE_RUN && entry->state != RUN_IS_RUNNING)
        write_time(out, "resumes_at", entry->not_before);
    if (run && entry->execution_count)
        write_execution(out, run);
    g_string_append_c(out, '}');
}

static void write_next_due_times(const ScheduledJob *scheduled_job, Time from, int64_t count, GString *out) {
    json_write_key(out, "next");
    g_string_append_c(out, '[');
    for (int64_t i = 0; i < count && (from = schedule_get_next(&scheduled_job->schedule, from)) != FOREVER;
         i++)
        json_write_string(g_string_append(out, i ? "," : ""), slice_from_string(time_format(from).text));
    g_string_append_c(out, ']');
}

static void write_last_run(Store *store, JobKey key, GString *out) {
    g_autoptr(GArray) open_entries = job_queue_list_open_for_job(store, key);
    g_autoptr(GArray) newest_entries = job_queue_list_newest(store, key, open_entries->len + 1);
    guint last_index = 0;
    while (last_index + 1 < newest_entries->len &&
           g_array_index(newest_entries, JobQueueEntry, last_index).state == RUN_IS_READY)
        last_index++;
    json_write_key(out, "last");
    if (newest_entries->len)
        write_run(store, &g_array_index(newest_entries, JobQueueEntry, last_index), out);
    else
        g_string_append(out, "null");
    json_write_count(out, "open", open_entries->len, true);
}

bool job_report_write_job(Store *store, const JobSet *job_set, const ScheduledJob *scheduled_job, Time from,
                          int64_t count, GString *out, Error **error) {
    json_write_text(g_string_append_c(out, '{'), "name", scheduled_job->job->name);
    json_write_text(out, "schedule", scheduled_job->schedule_description);
    json_write_text(out, "script", scheduled_job->job->script);
    write_next_due_times(scheduled_job, from, count, out);
    store_begin_reading(store);
    write_last_run(store, (JobKey){job_set->project, scheduled_job->job->name}, out);
    g_string_append_c(out, '}');
    return store_commit(store, false, error);
}

bool job_report_write_all(Store *store, const JobSet *job_set, Time from, int64_t count, GString *out,
                          Error **error) {
    g_string_append_c(out, '[');
    for (guint i = 0; i < job_set->jobs->len; i++)
        if (!job_report_write_job(store, job_set, job_set->jobs->pdata[i], from, count,
                                  g_string_append(out, i ? "," : ""), error))
            return false;
    g_string_append_c(out, ']');
    return true;
}

bool job_report_write_runs(Store *store, const JobSet *job_set, const ScheduledJob *scheduled_job,
                           int64_t max_runs, GString *out, Error **error) {
    store_begin_reading(store);
    g_autoptr(GArray) entries =
        job_queue_list_newest(store, (JobKey){job_set->project, scheduled_job->job->name}, max_runs);
    g_string_append_c(out, '[');
    for (guint i = 0; i < entries->len; i++)
        write_run(store, &g_array_index(entries, JobQueueEntry, i), g_string_append(out, i ? "," : ""));
    g_string_append_c(out, ']');
    return store_commit(store, false, error);
}

bool job_report_write_log(Store *store, int64_t run, GString *out, Error **error) {
    store_begin_reading(store);
    run_attribute_read_sealed(store, run, LOG_ATTRIBUTE, NULL, out);
    return store_commit(store, false, error);
}

void job_report_write_failure(const JobSet *job_set, const Run *run, GString *out) {
    g_autofree char *message = run_describe_failure(run);
    g_autofree char *text =
        g_strdup_printf("Ration: the job %s failed in run %" PRId64 ": %s", run->job, run->id, message);
    // Text from a provider must not become mentions or links in a chat message.
    g_strdelimit(g_strdelimit(text, "<", '['), ">", ']');
    json_write_text(g_string_append_c(out, '{'), "project", job_set->project);
    json_write_text(out, "job", run->job);
    json_write_count(out, "run", run->id, true);
    write_time(out, "scheduled_at", run->scheduled_at);
    json_write_text(out, "code", error_code_get_name(run->error ? run->error->code : ERROR_SCRIPT_FAILED));
    json_write_text(out, "message", message);
    json_write_text(out, "text", text);
    g_string_append_c(out, '}');
}
