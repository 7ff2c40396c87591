// The Lua VM in which workflows run. The script runs as a task, alongside the tasks that it spawns, and the
// VM runs the engine's event loop whenever all of them wait.
#pragma once

#include "engine/engine.h"
#include "store/runs/record.h"

typedef struct Vm Vm;

// Everything here must outlive the VM.
typedef struct {
    Context *context;
    Config *config;
    Ledger *ledger;
    Loop *loop;
    Engine *engine;
    // Optional; called before each blocking wait. `sleep` is the remaining time of the script's oldest sleep,
    // or 0.
    void (*before_wait)(void *data, Duration sleep);
    void *data;
    Time started_at;         // the run's start, which is "now" to ration.date; if 0, the VM's creation
    const char *output_path; // the file that receives the result, or NULL
    const char *zone;        // of date.today(), or NULL for UTC
    uint32_t seed;           // of math.random and of the order of `pairs`; if 0, a random one
    Record *record;          // if NULL, no input is persisted
    bool uses_current_code;  // in a replay: modules are read from disk, not from the input log
    // Optional; called when the script calls os.exit. `state` is like `state_diff` in RunOutcome. Returns the
    // exit status to use.
    int (*before_exit)(void *data, int status, const GString *state);
} VmHost;

typedef struct {
    const char *name; // shown in error messages
    Slice source;
    const char *directory;     // where `require` looks first, or NULL
    const char *const *params; // "NAME=VALUE", NULL-terminated; or NULL
    bool is_dry_run;           // it is instrumented by stdlib/ration/plan/, and its result is discarded
} Script;

typedef enum {
    RUN_DONE,
    RUN_FAILED,  // with an error that has a `code`
    RUN_CRASHED, // with any other Lua error
    RUN_INTERRUPTED,
} VmRunStatus;

// How a run ended. Its strings are not masked and may contain secrets.
typedef struct {
    VmRunStatus status;
    GString *result;     // the JSON of what the script returned, or NULL
    GStrv columns;       // the result's columns as declared with ration.columns, or NULL
    GString *state_diff; // the changes to ration.state, for state_change; or NULL
    ErrorCode code;
    char *message;
    char *provider, *limit; // like `retry_after` and `details`, copied from the error
    Duration retry_after;
    char *details; // JSON text, or NULL
    char *trace;   // of a crash: a line for each of the script's frames, or NULL
} RunOutcome;

Vm *vm_new(VmHost host);
void vm_free(Vm *vm);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Vm, vm_free)

// Runs the script, and every task that it spawns, to completion. Globals and modules persist between runs.
RunOutcome vm_run(Vm *vm, const Script *script);
void run_outcome_clear(RunOutcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunOutcome, run_outcome_clear)

// Call between runs. Accepts the changes to ration.state if `is_persisted`, and otherwise reverts them.
void vm_finalize_state(Vm *vm, bool is_persisted);

// Cancels the run, even in a busy loop. In-flight calls finish, unless it is called a second time. Safe in a
// signal handler, which must also wake the event loop.
void vm_interrupt(Vm *vm);
