// ration run: executes a workflow file.
#include "base/day.h"
#include "cli/execution.h"
#include "cli/script_file.h"

static bool check_zone(const char *name, Error **error) {
    g_autoptr(GTimeZone) zone = name ? zone_find(name) : NULL;
    return !name || zone ||
           fail(error, ERROR_INVALID_CONFIG, "--zone takes a name such as America/New_York, not \"%s\"",
                name);
}

static ExitStatus execute_run_command(const Command *command, char **arguments) {
    g_autoptr(Error) error = NULL;
    g_auto(RunOptions) options = {0};
    g_auto(GStrv) params = NULL;
    g_autofree char *output_path = NULL, *zone = NULL;
    const GOptionEntry command_options[] = {
        PARAM_OPTION(&params),
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output_path,
         "Write the result to this file, whole or not at all", "FILE"},
        {"zone", 0, 0, G_OPTION_ARG_STRING, &zone, "The time zone of date.today() (UTC)", "ZONE"},
        {0},
    };
    g_auto(GStrv) operands = run_options_parse(command, arguments, command_options, 1, 1, &options, &error);
    g_auto(ScriptFile) file = {0};
    const GString *recorded_source = command->rerun ? command->rerun->source : NULL;
    if (operands && recorded_source)
        file.script =
            (Script){operands[0], slice_from_buffer(recorded_source), .params = (const char *const *)params};
    // A rerun cannot change --output, so its path is not checked here; output_save preserves the result on a
    // mismatch.
    if (!operands || !check_zone(zone, &error) ||
        (output_path && !command->rerun && !output_check_path(output_path, options.format, &error)) ||
        !(recorded_source ? pairs_check(file.script.params, &error)
                          : script_file_read(&file, operands[0], params, &error)))
        return command_fail(error);
    g_autoptr(Execution) execution = execution_open(
        command, &options, (RunTarget){file.script.name, .params = file.script.params}, &error);
    if (!execution)
        return command_fail(error);
    execution->app->output_path = record_is_replay(execution->record) ? NULL : output_path;
    execution->app->zone = zone;
    return execution_end(execution, workflow_run(execution->app, &file.script, options.format));
}

const Command run_command = {
    .name = "run",
    .operands = "FILE",
    .summary = "Run a workflow",
    .details = "What the workflow returns goes to stdout: a table on a terminal, JSON in a pipe.\n"
               "Exit status: 0 done, 1 failed, 2 bad usage or configuration, 75 stopped at a quota, 130 "
               "interrupted.\n\n"
               "Example:\n"
               "  ration run revenue.lua --param tickers=AAPL,MSFT --format csv",
    .run = execute_run_command,
};
