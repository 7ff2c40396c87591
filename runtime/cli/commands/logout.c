// ration logout: deletes a provider's OAuth session from this machine, and revokes it at the server.
#include "auth/oauth/oauth_login.h"
#include "cli/app.h"
#include "cli/command.h"

static ExitStatus execute_logout_command(const Command *command, char **arguments) {
    g_autofree char *config_file = NULL;
    const GOptionEntry options[] = {CONFIG_OPTION(&config_file), {0}};
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, options, 1, 1, &error);
    g_autoptr(Context) context = operands ? app_open_context(false, &error) : NULL;
    g_autoptr(Config) config = context ? config_load(config_file, &error) : NULL;
    const Provider *provider = config ? config_get_provider(config, operands[0], &error) : NULL;
    bool was_signed_in;
    if (!provider || !oauth_logout(context, provider, &was_signed_in, &error))
        return command_fail(error);
    log_line(context->log, "%s %s.", was_signed_in ? "Signed out of" : "You were not signed in to",
             provider->name);
    return EXIT_DONE;
}

const Command logout_command = {
    .name = "logout",
    .operands = "PROVIDER",
    .summary = "Sign out of a provider",
    .run = execute_logout_command,
};
