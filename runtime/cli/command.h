// The interface of a subcommand, and helpers to parse its arguments and report errors. Each command has its
// own file and is listed in main.c.
#pragma once

#include "base/error.h"

typedef enum {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_AT_QUOTA = 75,
    EXIT_INTERRUPTED = 130,
} ExitStatus;

typedef struct Command Command;
typedef struct Rerun Rerun; // cli/execution.h

struct Command {
    const char *name;
    const char *operands; // "FILE", for the usage line
    const char *summary;  // one line
    const char *details;  // further text for --help, or NULL
    // `arguments` starts with the command's name.
    ExitStatus (*run)(const Command *command, char **arguments);
    Rerun *rerun; // set only in the copy that resumes or replays a run
    // Set only in the copy that shell completion runs: command_parse calls it and exits, as it does for
    // --help.
    void (*parse_hook)(const Command *command, char **arguments, const GOptionEntry *options);
};

extern const Command jobs_command, schedule_command, work_command;
extern const Command runs_command, show_command, resume_command, replay_command, export_command, gc_command;

extern const Command dashboard_command, mcp_command;

extern const Command repl_command, run_command, call_command, plan_command, quota_command, store_command,
    providers_command, check_command, init_command, login_command, logout_command, sandbox_command,
    demo_command;

// --json, for a command's GOptionEntry list.
#define JSON_OPTION(flag) \
    { "json", 0, 0, G_OPTION_ARG_NONE, flag, "Print JSON", NULL }

// Parses `options` (which may be NULL) and returns the operands, of which there must be `min_operands` to
// `max_operands`. On --help it prints the help and exits. The caller frees the list.
GStrv command_parse(const Command *command, char **arguments, const GOptionEntry *options, guint min_operands,
                    guint max_operands, Error **error);

// Parses `text`, the value of `option`, as an ISO 8601 date or time. Without an offset it is UTC.
bool command_parse_time(const char *option, const char *text, Time *out, Error **error);

ExitStatus exit_status_from_error_code(ErrorCode code);

// Prints "label: text" to stderr, for a command that has no Log. Secrets are not masked, so `text` must
// contain none.
void command_print_message(const char *label, const char *text);

// Prints `error`, which must contain no secret, and returns its exit status.
ExitStatus command_fail(const Error *error);
