#include "cli/serve.h"

#include "cli/app.h"

bool port_check(int port, Error **error) {
    return (port >= 0 && port <= UINT16_MAX) ||
           fail(error, ERROR_INVALID_CONFIG, "--port must be from 0 to %d", UINT16_MAX);
}

ExitStatus serve_on_port(const Command *command, char **arguments, PortServer *serve) {
    g_autofree char *config_file = NULL;
    int port = 0;
    const GOptionEntry options[] = {PORT_OPTION(&port), CONFIG_OPTION(&config_file), {0}};
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, options, 0, 0, &error);
    return operands && port_check(port, &error) && serve(config_file, (uint16_t)port, &error)
               ? EXIT_DONE
               : command_fail(error);
}
