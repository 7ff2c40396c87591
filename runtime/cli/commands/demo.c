// ration demo: runs an embedded workflow in the sandbox, with more calls than the rate limit admits at once.
#include <inttypes.h>

#include "base/embedded.h"
#include "cli/workflow.h"

#define WORKFLOW_PATH "demo/batch.lua"

static void log_usage(const App *app) {
    EngineProgress progress = engine_get_progress(app->engine);
    log_line(app->context->log,
             "Spent %" PRId64 " calls, %" PRId64
             " of them on trying again; the handshake was free. Waited %s, which the sandbox skipped.",
             progress.sent, progress.retried, duration_format(progress.wait_time).text);
    app_log_sandbox_stats(app->context, app->sandbox);
}

static App *open_demo(Error **error) {
    // An empty project file makes the demo independent of the working directory.
    return app_open((AppOptions){.config_file = "/dev/null", .sandbox = true, .engine = ENGINE_DEFAULTS},
                    error);
}

static ExitStatus execute_demo_command(const Command *command, char **arguments) {
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, NULL, 0, 0, &error);
    g_autoptr(App) app = operands ? open_demo(&error) : NULL;
    if (!app)
        return command_fail(error);
    Script script = {.name = WORKFLOW_PATH,
                     .source = embedded_find(WORKFLOW_PATH)->content,
                     .params = (const char *[]){NULL}};
    ExitStatus status = workflow_run(app, &script, OUTPUT_AUTO);
    log_usage(app);
    return status;
}

const Command demo_command = {
    .name = "demo",
    .operands = "",
    .summary = "Run a workflow on synthetic data",
    .details = "Runs a batch that meets a minute limit, a transient error and a trimmed page, against a "
               "stand-in for\n"
               "Mr. Market that counts for itself. It needs no key and no network.",
    .run = execute_demo_command,
};
