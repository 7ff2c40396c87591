// Shared by resume and replay: dispatches a stored run to the command that started it.
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/execution.h"

void rerun_clear(Rerun *rerun) {
    g_clear_pointer(&rerun->run, run_free);
    g_clear_pointer(&rerun->store, store_close);
    g_clear_pointer(&rerun->config, config_free);
    if (rerun->source)
        g_string_free(g_steal_pointer(&rerun->source), true);
}

bool rerun_enter_directory(const Run *run, Error **error) {
    return chdir(run->project_directory) == 0 ||
           fail(error, ERROR_INVALID_CONFIG, "run %" PRId64 " cannot enter its directory %s: %s", run->id,
                run->project_directory, g_strerror(errno));
}

bool rerun_check_ended(const Run *run, Error **error) {
    if (run->state == RUN_IS_RUNNING)
        return fail(error, ERROR_INVALID_CONFIG, "run %" PRId64 " is still running", run->id);
    return (run->state != RUN_IS_KILLED && run->state != RUN_IS_READY) ||
           fail(error, ERROR_INVALID_CONFIG,
                "run %" PRId64 " stopped before it could store its script; use `ration resume %" PRId64
                "` first, or `ration replay --current %" PRId64 "`",
                run->id, run->id, run->id);
}

ExitStatus rerun_dispatch(Rerun *rerun, char **extra_arguments) {
    const Run *run = rerun->run;
    Command command = g_str_equal(run->script, REPL_SCRIPT_NAME) ? repl_command
                      : run->is_call                             ? call_command
                                                                 : run_command;
    command.rerun = rerun;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, command.name);
    g_strv_builder_addv(builder, (const char **)run->options);
    g_strv_builder_addv(builder, (const char **)extra_arguments);
    g_auto(GStrv) operands = g_strsplit(run->script, " ", run->is_call ? 2 : 1);
    g_strv_builder_addv(builder, (const char **)operands);
    for (char **pair = run->params; *pair; pair++) {
        if (!run->is_call)
            g_strv_builder_add(builder, "--param");
        g_strv_builder_add(builder, *pair);
    }
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    return command.run(&command, arguments);
}
