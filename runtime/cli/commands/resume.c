// ration resume: runs an unfinished run's command again, with its journal.
#include <inttypes.h>

#include "cli/execution.h"
#include "secrets/secrets.h"

static bool contains_param(const char *pair, char **params) {
    for (; params && *params; params++)
        if (slice_equal(pair_get_name(pair), pair_get_name(*params)))
            return true;
    return false;
}

// Adds `overrides` to the run's params, replacing those with the same name.
static void replace_params(Run *run, char **overrides) {
    g_autoptr(GStrvBuilder) params = g_strv_builder_new();
    for (char **pair = run->params; *pair; pair++)
        if (!contains_param(*pair, overrides))
            g_strv_builder_add(params, *pair);
    if (overrides)
        g_strv_builder_addv(params, (const char **)overrides);
    g_strfreev(run->params);
    run->params = g_strv_builder_end(params);
}

static void remove_option(Run *run, const char *option) {
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    for (char **stored_option = run->options; *stored_option; stored_option++)
        if (!g_str_equal(*stored_option, option))
            g_strv_builder_add(options, *stored_option);
    g_strfreev(run->options);
    run->options = g_strv_builder_end(options);
}

// Fails if a param is redacted, which happens when another machine's key encrypted it.
static bool check_params(const Run *run, Error **error) {
    for (char **pair = run->params; *pair; pair++)
        if (strstr(*pair, REDACTED))
            return fail(error, ERROR_INVALID_CONFIG,
                        "this machine cannot read a param of the run; give it again: ration resume %" PRId64
                        " --param %.*s=...",
                        run->id, (int)strcspn(*pair, "="), *pair);
    return true;
}

static ExitStatus execute_resume_command(const Command *command, char **arguments) {
    g_autoptr(Error) error = NULL;
    g_auto(RunOptions) options = {0};
    g_auto(GStrv) params = NULL;
    gboolean allows_divergence = false;
    const GOptionEntry command_options[] = {
        PARAM_OPTION(&params),
        {"allow-divergence", 0, 0, G_OPTION_ARG_NONE, &allows_divergence,
         "Continue even if calls or writes differ from the run's", NULL},
        {0},
    };
    g_auto(GStrv) operands = run_options_parse(command, arguments, command_options, 0, 1, &options, &error);
    if (!operands || !pairs_check((const char *const *)params, &error))
        return command_fail(error);

    g_autofree char *working_directory = g_get_current_dir();
    g_auto(Rerun)
        rerun = {app_open_store_with_timeout(options.app.engine.max_wait, &error), .mode = JOURNAL_RESUME};
    if (!rerun.store || !(rerun.run = run_find(rerun.store, operands[0], working_directory, &error)))
        return command_fail(error);
    rerun.allows_divergence = allows_divergence;
    replace_params(rerun.run, params);
    // No option negates --offline, so a run that retained it could never send a new call.
    remove_option(rerun.run, "--offline");
    if (options.app.engine.offline)
        remove_option(rerun.run, "--refresh");
    if ((rerun.run->state != RUN_IS_DONE && !check_params(rerun.run, &error)) ||
        !rerun_enter_directory(rerun.run, &error))
        return command_fail(error);
    return rerun_dispatch(&rerun, options.option_arguments);
}

const Command resume_command = {
    .name = "resume",
    .operands = "[RUN]",
    .summary = "Continue a run, and pay only for new calls",
    .details =
        "Runs the script again from the top, as it is now, in the run's directory. Calls that the run has\n"
        "made are answered from its journal. The run keeps its options, except --offline and those\n"
        "given here.\n"
        "RUN is a number from `ration runs`, or `last`. Without it: this directory's newest unfinished run.",
    .run = execute_resume_command,
};
