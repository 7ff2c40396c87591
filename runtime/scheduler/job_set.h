// The set of a project's jobs, validated against one another and against the rest of the configuration.
#pragma once

#include "calendar/schedule.h"
#include "store/runs/runs.h"

// A job with its parsed schedule and its dependents.
typedef struct {
    Job *job;
    Schedule schedule;
    char *schedule_description; // human-readable
    GPtrArray *dependents;      // of ScheduledJob: the jobs whose `after` names this one
} ScheduledJob;

typedef struct {
    Config *config;  // borrowed
    char *file;      // that defines the jobs; this and `directory` are NULL if no file does
    char *directory; // working directory of the jobs
    char *project;   // the project's name in the store
    int concurrency;
    Duration drain_timeout;
    GPtrArray *jobs; // of ScheduledJob, in configuration order

    // The remaining fields are private.
    GHashTable *by_name;
    GHashTable *calendars;
} JobSet;

// Reads the jobs of the last configuration file that has any; the set may be empty. `config` must outlive the
// job set. An unset variable is not an error here, since listing jobs needs no credentials.
JobSet *job_set_load(Config *config, Error **error);

// Like job_set_load, for jobs that will be scheduled from `now`. Appends every error to `errors`, including
// unset variables, missing scripts (not_found) and jobs that will never be due. After an error, use only the
// paths of the jobs.
JobSet *job_set_validate(Config *config, Time now, GPtrArray *errors);

// job_set_serialize_job is config_pack with only the job `name`, so that its worker does not parse the
// others. job_set_deserialize reads the job set from that configuration in the worker.
GString *job_set_serialize_job(const JobSet *job_set, const char *name);
JobSet *job_set_deserialize(Config *config, Error **error);

void job_set_free(JobSet *job_set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobSet, job_set_free)

const ScheduledJob *job_set_find(const JobSet *job_set, const char *name, Error **error);

// The path of the job's script, relative to the project directory if it is inside it.
const char *job_set_get_script_path(const JobSet *job_set, const ScheduledJob *scheduled_job);

// Sets the script, params and options of `run`, whose id and scheduled time must be set. They are the
// arguments that `ration run` would take, so `ration resume` can also continue the run.
void job_set_configure_run(const JobSet *job_set, const ScheduledJob *scheduled_job, Run *run);

// Fails if the job has no due time after `now`.
bool job_set_check_has_due_time(const ScheduledJob *scheduled_job, Time now, Error **error);

// Returns the limit that `reservation` names and sets `provider`. Fails if the amount cannot be reserved.
const Limit *job_set_find_reserved_limit(const JobSet *job_set, const JobReservation *reservation,
                                         const Provider **provider, Error **error);
