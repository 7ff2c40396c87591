// Writes jobs and their runs as JSON, for `ration jobs` and the dashboard. Needs no running scheduler.
#pragma once

#include "db/store.h"
#include "scheduler/job_set.h"

// Appends an array with an object for each job:
//
//     {name, schedule, script, next: [TIME...], last: RUN or null, open: N}
//     RUN is {run, state, scheduled_at, started_at, ended_at, seconds, sittings, resumes_at, error: {code,
//     message}}
//
// `next` has up to `count` times after `from`. `last` is the newest run that has started, or else the first
// queued one; `open` counts the unfinished runs. A run's state is one of store/runs/runs.h, "queued" or
// "retrying", and fields that do not apply to it are omitted.
bool job_report_write_all(Store *store, const JobSet *job_set, Time from, int64_t count, GString *out,
                          Error **error);

// Appends that object for one job.
bool job_report_write_job(Store *store, const JobSet *job_set, const ScheduledJob *scheduled_job, Time from,
                          int64_t count, GString *out, Error **error);

// Appends an array of the job's newest `max_runs` RUNs, newest first.
bool job_report_write_runs(Store *store, const JobSet *job_set, const ScheduledJob *scheduled_job,
                           int64_t max_runs, GString *out, Error **error);

// Appends the log of a job's run, whichever machine executed it: printable lines of UTF-8, at most 64 KB,
// with secrets masked. It lags by about a second while the run is in progress. For any other run, appends the
// log of its last execution once that has ended.
bool job_report_write_log(Store *store, int64_t run, GString *out, Error **error);

// Appends the `on_failure` payload: {project, job, run, scheduled_at, code, message, text}.
void job_report_write_failure(const JobSet *job_set, const Run *run, GString *out);
