// The --port option of the commands that listen on loopback.
#pragma once

#include "cli/command.h"

// --port, for a command's GOptionEntry list.
#define PORT_OPTION(port)                                                                                 \
    {                                                                                                     \
        "port", 0, 0, G_OPTION_ARG_INT, port, "Listen on this port of 127.0.0.1 (default: any free one)", \
            "PORT"                                                                                        \
    }

bool port_check(int port, Error **error);

// Runs a command that takes only --port and --config.
typedef bool PortServer(const char *config_file, uint16_t port, Error **error);
ExitStatus serve_on_port(const Command *command, char **arguments, PortServer *serve);
