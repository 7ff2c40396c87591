// Serves the status page and /metrics on loopback to clients that have the token. It has its own thread and
// store connection, so that requests do not delay the rest of the process.
#pragma once

#include "base/clock.h"

typedef struct Dashboard Dashboard;

// `config_file` is --config, or NULL; it and `clock` must outlive the dashboard. Port 0 selects a free port.
// The token is RATION_DASHBOARD_TOKEN, or else random. Prints the URL to stdout.
Dashboard *dashboard_start(Clock *clock, const char *config_file, uint16_t port, Error **error);
void dashboard_stop(Dashboard *dashboard);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dashboard, dashboard_stop)
