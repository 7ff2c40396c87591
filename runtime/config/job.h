// Parses a job in ration.yaml and applies defaults. docs/jobs.md describes the keys; scheduler/job_set.h
// validates the schedule and resolves the names that a job refers to.
#pragma once

#include "config/parse/fields.h"

#define DEFAULT_MEMORY_LIMIT_BYTES ((size_t)2 << 30) // also the default for a workflow tool

typedef enum { OVERLAP_SKIP, OVERLAP_QUEUE } Overlap;
typedef enum { CATCH_UP_LATEST, CATCH_UP_NONE, CATCH_UP_ALL } CatchUp;

typedef struct {
    char *provider;
    char *limit;
    int64_t amount;
    const YamlNode *key_node;
} JobReservation;

// An omitted optional field is NULL or 0.
typedef struct {
    char *name;
    YamlNode *source;
    char *script; // this and the other paths are absolute
    GStrv params; // in the format of --param; never NULL

    // Exactly one of these four is set:
    char *cron;
    Duration every;
    char *at;
    GStrv after;

    GTimeZone *zone;
    char *calendar;
    Overlap overlap;
    CatchUp catch_up;

    Duration timeout; // of each execution
    size_t memory_limit_bytes;
    Duration max_wait;
    int64_t retries;
    Duration retry_delay;
    GArray *reservations; // of JobReservation
    char *output;         // with its {placeholders}
    char *webhook;        // with its ${NAME}s
    char *failure_script;
} Job;

// Always returns a job, and adds an Error to `errors` for each invalid setting or unset variable.
Job *job_read(const YamlNode *name, const YamlNode *node, GPtrArray *errors);
void job_free(Job *job);

// Returns `job->output` with its placeholders expanded for the run `run_id`, due at `due_at`, as a new
// string.
char *job_format_output_path(const Job *job, GTimeZone *zone, Time due_at, int64_t run_id);

// Convert the members of a JSON object, or of the mapping `key`, to the format of --param. The list is new
// and never NULL.
GStrv params_from_json(const char *object);
GStrv params_read(Fields *fields, const char *key);
