#include "cli/browser.h"

static const char *get_browser_command(void) {
    const char *command = g_getenv("BROWSER");
    if (command && *command)
        return command;
    return g_getenv("DISPLAY") || g_getenv("WAYLAND_DISPLAY") ? "xdg-open" : NULL;
}

static GStrv build_arguments(GStrv command_arguments, const char *url) {
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    for (char **argument = command_arguments; *argument; argument++)
        g_strv_builder_add(arguments, g_str_equal(*argument, "%s") ? url : *argument);
    if (!g_strv_contains((const char *const *)command_arguments, "%s"))
        g_strv_builder_add(arguments, url);
    return g_strv_builder_end(arguments);
}

bool browser_open(const char *url, Error **error) {
    const char *command = get_browser_command();
    if (!command)
        return true;
    g_autoptr(GError) spawn_error = NULL;
    g_auto(GStrv) command_arguments = NULL;
    g_auto(GStrv) arguments = g_shell_parse_argv(command, NULL, &command_arguments, &spawn_error)
                                  ? build_arguments(command_arguments, url)
                                  : NULL;
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL;
    return (arguments && g_spawn_async(NULL, arguments, NULL, flags, NULL, NULL, NULL, &spawn_error)) ||
           fail(error, ERROR_INVALID_CONFIG, "cannot start the browser: %s", spawn_error->message);
}
