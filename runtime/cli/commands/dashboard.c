// ration dashboard: serves the status page until it is interrupted.
#include "dashboard/dashboard.h"
#include "cli/app.h"
#include "cli/command.h"
#include "cli/serve.h"
#include "net/stop_signals.h"

static bool serve_dashboard(const char *config_file, uint16_t port, Error **error) {
    sigset_t stop_signals = stop_signals_block();
    g_autoptr(Context) context = app_open_context(false, error);
    g_autoptr(Dashboard) dashboard =
        context ? dashboard_start(context->clock, config_file, port, error) : NULL;
    if (dashboard)
        sigwait(&stop_signals, &(int){0});
    return dashboard;
}

static ExitStatus execute_dashboard_command(const Command *command, char **arguments) {
    return serve_on_port(command, arguments, serve_dashboard);
}

const Command dashboard_command = {
    .name = "dashboard",
    .operands = "",
    .summary = "Serve a page of limits, spending, jobs and runs",
    .details = "Prints its address, on 127.0.0.1 and with a token. /metrics has the figures for Prometheus.\n"
               "The token is new each time, unless RATION_DASHBOARD_TOKEN sets it.",
    .run = execute_dashboard_command,
};
