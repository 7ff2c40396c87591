// ration replay: executes a run's command again, using only its journal and recorded inputs.
#include <inttypes.h>
#include <time.h>

#include "cli/execution.h"
#include "format/json/scan.h"
#include "store/runs/archive.h"

static bool is_run_reference(const char *operand) {
    return g_str_equal(operand, "last") || !operand[strspn(operand, G_CSET_DIGITS)];
}

static bool open_run(Rerun *rerun, const char *operand, Error **error) {
    g_autofree char *working_directory = g_get_current_dir();
    rerun->store = is_run_reference(operand) ? app_open_store(error) : store_open(STORE_TEMPORARY, error);
    if (rerun->store)
        rerun->run = is_run_reference(operand) ? run_find(rerun->store, operand, working_directory, error)
                                               : archive_read(rerun->store, operand, error);
    return rerun->run;
}

static bool load_recorded_code(Rerun *rerun, Record *input_log, Error **error) {
    g_autoptr(GString) snapshot = g_string_new(NULL);
    Slice json;
    rerun->source = g_string_new(NULL);
    if (!record_replay_input(input_log, INPUT_CONFIG, "", snapshot) ||
        !json_check(slice_from_buffer(snapshot), &json, NULL) ||
        (!rerun->run->is_call && !record_replay_input(input_log, INPUT_SCRIPT, "", rerun->source)))
        return fail(error, ERROR_INVALID_CONFIG,
                    "run %" PRId64 " has no stored copy of its script; try --current", rerun->run->id);
    rerun->config = config_from_snapshot(json);
    return true;
}

static bool prepare_replay(Rerun *rerun, bool is_current, Error **error) {
    g_autoptr(Record) input_log = record_new(rerun->store, NULL, rerun->run, JOURNAL_REPLAY);
    g_autoptr(GString) zone = g_string_new(NULL);
    if (record_replay_input(input_log, INPUT_ZONE, "", zone)) {
        g_setenv("TZ", zone->str, true);
        tzset();
    }
    if (is_current || g_str_equal(rerun->run->script, REPL_SCRIPT_NAME))
        return rerun_enter_directory(rerun->run, error);
    return rerun_check_ended(rerun->run, error) && load_recorded_code(rerun, input_log, error);
}

static ExitStatus execute_replay_command(const Command *command, char **arguments) {
    g_autoptr(Error) error = NULL;
    g_autofree char *format = NULL;
    gboolean is_current = false, allows_commands = false;
    const GOptionEntry options[] = {
        {"current", 0, 0, G_OPTION_ARG_NONE, &is_current, "Run the script and its modules as they are now",
         NULL},
        ALLOW_COMMANDS_OPTION(&allows_commands),
        FORMAT_OPTION(&format),
        {0},
    };
    g_auto(GStrv) operands = command_parse(command, arguments, options, 1, 1, &error);
    g_auto(Rerun) rerun = {.mode = JOURNAL_REPLAY, .allows_commands = allows_commands};
    if (!operands || !open_run(&rerun, operands[0], &error) || !prepare_replay(&rerun, is_current, &error))
        return command_fail(error);
    return rerun_dispatch(&rerun, (char *[]){format ? "--format" : NULL, format, NULL});
}

const Command replay_command = {
    .name = "replay",
    .operands = "RUN|FILE",
    .summary = "Execute a run again from its journal, with no network",
    .details =
        "RUN is a number from `ration runs`, or `last`. FILE comes from `ration export`; it holds a script,\n"
        "so replay only a file that you trust. Files are written below replay-out/.",
    .run = execute_replay_command,
};
