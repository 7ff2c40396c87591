// Runs a workflow and reports its outcome, for every command that runs Lua.
#pragma once

#include "cli/app.h"
#include "cli/command.h"
#include "cli/output/output.h"
#include "cli/run_options.h"
#include "lua/vm.h"

// Runs the script with progress and Ctrl-C, and prints its result or its error. For an embedded script:
//
//     workflow_run(app, &(Script){.name = file->path, .source = file->content}, OUTPUT_AUTO);
ExitStatus workflow_run(App *app, const Script *script, OutputFormat format);

// Calls vm_run with Ctrl-C handling, and without progress or output.
RunOutcome workflow_run_in_vm(const App *app, Vm *vm, const Script *script);

// Each of these prints a run's outcome with secrets masked, and returns the exit status.
ExitStatus workflow_report_outcome(const App *app, const RunOutcome *outcome, OutputFormat format);
ExitStatus workflow_print_result(const App *app, Slice json, OutputStyle style);
ExitStatus workflow_fail(const App *app, const Error *error);
ExitStatus workflow_report_interrupt(const App *app);
