// Runs: each one's arguments, its state, and the process that owns it. Each function makes its own
// transaction, or is part of the caller's.
//
// To have another process execute a run whose id is known beforehand, add it as RUN_IS_READY and start
// `ration resume ID`. The same command continues it if it stops.
#pragma once

#include "db/store.h"

typedef enum {
    RUN_IS_READY, // no process has acquired it yet
    RUN_IS_RUNNING,
    RUN_IS_DONE,
    RUN_IS_FAILED,
    RUN_IS_SUSPENDED, // stopped at a quota
    RUN_IS_INTERRUPTED,
    RUN_IS_KILLED, // its owner died. Such a run is stored as running until pruning finds it.
} RunState;

const char *run_state_get_name(RunState state); // "parked"

// The `script` of a REPL session, whose run only records usage and cannot be executed again.
#define REPL_SCRIPT_NAME "(repl)"

// From the columns `state` and `holder`.
RunState run_state_read(Store *store, const char *name, int64_t owner_id);

// It owns its strings. Whatever does not apply is NULL or 0.
typedef struct {
    int64_t id;              // sequential within the store
    char *project_directory; // the absolute path of the directory in which it runs
    char *script;            // as it was typed; for a call, "PROVIDER OPERATION"
    bool is_call;            // of `ration call`
    GStrv params;            // "NAME=VALUE"
    GStrv sealed_params;     // as they are stored: see store/runs/sealing.h
    GStrv options;           // "--wait=5m"
    char *job;
    Time scheduled_at; // if given, it is "now" to ration.date in place of `started_at`
    Time started_at;
    uint32_t seed;

    RunState state;
    int64_t execution_count; // the first, and one for each resume

    // Of the last execution.
    Time acquired_at;
    Time ended_at;
    int exit_status;
    // Why it failed or is suspended. A quota error has `provider` and `limit` set.
    Error *error;
    Time reopens_at;    // when that limit admits calls again; 0 if waiting will not help
    Duration retention; // after it has finished, from its project's configuration
} Run;

void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

// Stores the fields from `project_directory` to `state` and `retention`, and sets `id`. If the state is
// RUN_IS_RUNNING, this process owns the run.
bool run_add(Store *store, Run *run, Error **error);

// Makes this process the owner for one more execution, and updates `run`. Fails with invalid_config if the
// run is done or a live process owns it.
bool run_acquire(Store *store, Run *run, Error **error);

// Stores `sealed_params`, `options` and the fields from `state` on. Any state but RUN_IS_RUNNING releases
// ownership.
bool run_save(Store *store, const Run *run, Error **error);

// A field that is NULL, 0 or false matches every run.
typedef struct {
    int64_t id;
    const char *project_directory;
    const char *script;
    const char *job;
    bool is_unfinished; // neither done nor running
    int64_t before_id;  // ignored if both `project_directory` and `script` are set
    int64_t max_count;
} RunFilter;

// Of Run, newest first.
GPtrArray *runs_list(Store *store, RunFilter filter, Error **error);

// Finds a run by `name`: an id, or "last" for the newest of `project_directory`. A NULL `name` selects the
// newest there that can be resumed.
Run *run_find(Store *store, const char *name, const char *project_directory, Error **error);

// NULL if there is no such run, or the store fails.
Run *run_read(Store *store, int64_t id);

// Why it did not finish, as a new string.
char *run_describe_failure(const Run *run);

// Stores `failure`, of which it takes ownership, for a process that could not store it. `has_started` is
// whether that process had acquired the run.
void run_record_failure(Store *store, Run *run, Error *failure, int exit_status, bool has_started, Time now);

// The id of the newest run of `script` that is done and has `attribute`, or 0. Use inside a transaction.
int64_t run_find_newest_done_with_attribute(Store *store, const char *project_directory, const char *script,
                                            const char *attribute);
