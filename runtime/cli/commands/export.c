// ration export: writes a run to one archive file.
#include "cli/execution.h"
#include "format/file_format.h"
#include "store/runs/archive.h"

static void log_names(Log *log, const char *path, const char *text, GPtrArray *names) {
    if (!names->len)
        return;
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    log_line(log, "note: %s %s: %s", path, text, list);
}

static bool export_run(const char *name, const char *path, const char *const *variables, Error **error) {
    if (!file_format_check(path, "jsonl", ERROR_INVALID_CONFIG, error))
        return false;
    g_autofree char *working_directory = g_get_current_dir();
    g_autoptr(Context) context = app_open_context(false, error);
    g_autoptr(Store) store = context ? app_open_store(error) : NULL;
    g_autoptr(Run) run = store ? run_find(store, name, working_directory, error) : NULL;
    if (!run || !rerun_check_ended(run, error))
        return false;
    if (g_str_equal(run->script, REPL_SCRIPT_NAME))
        return fail(error, ERROR_INVALID_CONFIG,
                    "a session at the REPL has no script to replay; .save makes one");
    g_autoptr(AtomicFile) file = atomic_file_new(context, path, error);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) omitted = g_ptr_array_new_with_free_func(g_free);
    Export archive = {store, context, variables, files, .omitted_variables = omitted};
    if (!file || !archive_write(&archive, run, file, error) || !atomic_file_commit(file, error))
        return false;
    log_names(context->log, path, "embeds these files", files);
    log_names(context->log, path, "omits these environment variables (see --include-env)", omitted);
    if (archive.has_redacted_data)
        log_line(context->log,
                 "note: values that may be keys or tokens are [redacted] in %s, and so in its replay", path);
    return true;
}

static ExitStatus execute_export_command(const Command *command, char **arguments) {
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) variables = NULL;
    const GOptionEntry options[] = {
        {"include-env", 0, 0, G_OPTION_ARG_STRING_ARRAY, &variables,
         "Embed the value that the run read for this environment variable; may be repeated", "NAME"},
        {0},
    };
    g_auto(GStrv) operands = command_parse(command, arguments, options, 2, 2, &error);
    return operands && export_run(operands[0], operands[1], (const char *const *)variables, &error)
               ? EXIT_DONE
               : command_fail(error);
}

const Command export_command = {
    .name = "export",
    .operands = "RUN FILE",
    .summary = "Write a run to one file, to be replayed anywhere",
    .details =
        "The file holds the script, its modules and input files, and every response, but no credential and\n"
        "no environment value. `ration replay FILE` runs it.",
    .run = execute_export_command,
};
