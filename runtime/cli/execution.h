// An execution: one process's part of a run, which is the first execution, a resume or a replay. It owns the
// App, and stores the run's inputs and outcome.
#pragma once

#include "cli/workflow.h"
#include "store/runs/runs.h"

// A stored run that a command is to resume or replay.
struct Rerun {
    Store *store; // contains `run`
    Run *run;
    JournalMode mode;
    bool is_child_process;                   // see scheduler/worker/worker_process.h
    bool is_tool_call;                       // see scheduler/worker/tool_executor.h
    bool allows_divergence, allows_commands; // for this execution only
    // The recorded configuration and script, for a replay. NULL selects the current files.
    Config *config;
    GString *source;
    bool has_store_failure; // output: the execution failed with ERROR_STORE_FAILED
};

// Frees the fields that execution_open has not taken ownership of.
void rerun_clear(Rerun *rerun);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rerun, rerun_clear)

bool rerun_enter_directory(const Run *run, Error **error);

// Checks that the last execution of `run` has ended, and so has stored everything that a replay needs.
bool rerun_check_ended(const Run *run, Error **error);

// Runs the command that started the run, with the run's operands and options, and `extra_arguments` after
// those options.
ExitStatus rerun_dispatch(Rerun *rerun, char **extra_arguments);

// The script or call that a command is to run.
typedef struct {
    const char *script; // or "PROVIDER OPERATION"
    bool is_call;
    const char *const *params;
} RunTarget;

struct Execution {
    App *app;
    Run *run;         // its id is 0 if it is not stored
    Journal *journal; // or NULL
    Record *record;
    Rerun *rerun; // or NULL
    bool uses_current_code;
    guint secrets_revision; // the revision at which the run's params were last encrypted
    GString *tool_result;   // an MCP tool's result, stored on success instead of printed; else NULL
    char *state_changes;    // the changes to ration.state that success will commit, or NULL
};

// Opens the App, and starts a new run or continues `command->rerun`.
Execution *execution_open(const Command *command, const RunOptions *options, RunTarget target, Error **error);

// Stores what must survive a kill. Call it before each wait.
void execution_checkpoint(Execution *execution);

// Copies `changes`, which may be NULL, as the script's complete set of changes to ration.state.
void execution_set_state_changes(Execution *execution, const GString *changes);

// Records a copy of `error`, with secrets masked, as the reason why the run did not finish.
void execution_record_failure(Execution *execution, const Error *error);

// Stores the run's outcome and logs how to resume it. Returns the exit status for the process.
ExitStatus execution_end(Execution *execution, ExitStatus status);

void execution_free(Execution *execution);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Execution, execution_free)
