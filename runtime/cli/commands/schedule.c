// ration schedule: runs the jobs of ration.yaml.
#include "cli/commands/schedule.h"

#include "cli/app.h"
#include "cli/serve.h"
#include "dashboard/dashboard.h"
#include "scheduler/scheduler.h"

typedef struct {
    Context *context;
    Store *store;
    Loop *loop;
    JobScheduler *scheduler;
} Daemon;

static bool daemon_open(Daemon *daemon, const char *config_file, Duration store_timeout, Error **error) {
    return (daemon->context = app_open_context(false, error)) &&
           (daemon->store = app_open_store_with_timeout(store_timeout, error)) &&
           (daemon->loop = loop_new(daemon->context->clock, error)) &&
           (daemon->scheduler =
                job_scheduler_new(daemon->context, daemon->loop, daemon->store, config_file, error));
}

static void daemon_close(Daemon *daemon) {
    g_clear_pointer(&daemon->scheduler, job_scheduler_free);
    g_clear_pointer(&daemon->loop, loop_free);
    g_clear_pointer(&daemon->store, store_close);
    g_clear_pointer(&daemon->context, context_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Daemon, daemon_close)

ExitStatus schedule_run_job(const char *config_file, const char *name) {
    g_autoptr(Error) error = NULL;
    g_auto(Daemon) daemon = {0};
    int status;
    if (!daemon_open(&daemon, config_file, STORE_DEFAULT_TIMEOUT, &error) ||
        !job_scheduler_run_one(daemon.scheduler, name, &status, &error))
        return command_fail(error);
    bool is_known_status =
        status == EXIT_DONE || status == EXIT_USAGE || status == EXIT_AT_QUOTA || status == EXIT_INTERRUPTED;
    return is_known_status ? (ExitStatus)status : EXIT_FAILED;
}

static ExitStatus execute_schedule_command(const Command *command, char **arguments) {
    g_autofree char *config_file = NULL, *until_text = NULL;
    gboolean once = false, serves_dashboard = false;
    int port = 0;
    const GOptionEntry options[] = {
        {"once", 0, 0, G_OPTION_ARG_NONE, &once, "Run what is due, and exit", NULL},
        {"until", 0, 0, G_OPTION_ARG_STRING, &until_text, "Run what is due up to this time, and exit",
         "TIME"},
        {"dashboard", 0, 0, G_OPTION_ARG_NONE, &serves_dashboard, "Serve the dashboard too", NULL},
        PORT_OPTION(&port),
        CONFIG_OPTION(&config_file),
        {0},
    };
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, options, 0, 0, &error);
    g_auto(Daemon) daemon = {0};
    Time until = FOREVER;
    if (!operands || (until_text && !command_parse_time("--until", until_text, &until, &error)) ||
        !port_check(port, &error) ||
        !daemon_open(&daemon, config_file, once || until_text ? STORE_DEFAULT_TIMEOUT : FOREVER, &error))
        return command_fail(error);
    serves_dashboard |= port != 0;
    g_autoptr(Dashboard) dashboard =
        serves_dashboard ? dashboard_start(daemon.context->clock, config_file, (uint16_t)port, &error) : NULL;
    if (serves_dashboard && !dashboard)
        return command_fail(error);
    if (once)
        until = MIN(until, clock_now(daemon.context->clock));
    return job_scheduler_run(daemon.scheduler, until, &error) ? EXIT_DONE : command_fail(error);
}

const Command schedule_command = {
    .name = "schedule",
    .operands = "",
    .summary = "Run the jobs of ration.yaml at their times",
    .details =
        "It reloads when the file changes, or on SIGHUP. On SIGTERM or Ctrl-C it lets runs finish, and on a\n"
        "second one interrupts them; they resume at the next start.",
    .run = execute_schedule_command,
};
