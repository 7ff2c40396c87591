// ration sandbox: serves the mock providers on the real clock until it is interrupted.
#include <stdio.h>

#include "base/url.h"
#include "cli/app.h"
#include "cli/command.h"
#include "cli/serve.h"
#include "net/stop_signals.h"

// The mock provider serves an operation whose real path is unknown at the operation's name.
static void print_unknown_path_operations(const Provider *provider) {
    const char *heading = "    operations:\n";
    for (guint i = 0; provider && i < provider->operations->len; i++) {
        const Operation *operation = provider->operations->pdata[i];
        if (!operation->is_path_unknown)
            continue;
        g_autofree char *method = g_ascii_strdown(operation->method, -1);
        printf("%s      %s: {%s: %s}\n", heading, operation->name, method, operation->path);
        heading = "";
    }
}

static void print_provider(Config *config, const char *name, const char *url) {
    printf("  %s:\n    url: %s/%s\n", name, url, name);
    const YamlNode *source = config_get_provider_source(config, name), *hosts = yaml_get(source, "hosts");
    const Provider *provider = config_get_provider(config, name, NULL);
    if (yaml_has_value(yaml_get(source, "mcp"))) {
        const char *path = provider ? url_get_path(provider->mcp) : "/mcp";
        printf("    mcp: %s/%s%.*s\n", url, name, (int)strcspn(path, "?"), path);
    }
    for (guint i = 0; i < yaml_get_count(hosts); i++)
        printf("%s      %s: %s/%s\n", i == 0 ? "    hosts:\n" : "", yaml_get_key(hosts, i)->text, url, name);
    print_unknown_path_operations(provider);
}

static void print_configuration(Config *config, const Sandbox *sandbox) {
    puts("# Points providers at the sandbox, whose data is synthetic.\nproviders:");
    for (const char *const *name = sandbox_get_mock_names(sandbox); *name; name++)
        print_provider(config, *name, sandbox_get_url(sandbox));
    fflush(stdout);
}

static bool serve_sandbox(const char *config_file, uint16_t port, Error **error) {

    sigset_t stop_signals = stop_signals_block();

    g_autoptr(Context) context = app_open_context(false, error);
    g_autoptr(Sandbox) sandbox =
        context ? app_start_sandbox(context, config_file, (SandboxOptions){.port = port}, error) : NULL;
    g_autoptr(Config) config = sandbox ? config_load(config_file, error) : NULL;
    if (!config)
        return false;
    print_configuration(config, sandbox);

    log_line(context->log, "Serving synthetic data at %s. Ctrl-C stops.", sandbox_get_url(sandbox));
    sigwait(&stop_signals, &(int){0});
    app_log_sandbox_stats(context, sandbox);
    return true;
}

static ExitStatus execute_sandbox_command(const Command *command, char **arguments) {
    return serve_on_port(command, arguments, serve_sandbox);
}

const Command sandbox_command = {
    .name = "sandbox",
    .operands = "",
    .summary = "Serve stand-in providers on loopback, with their real limits",
    .details = "Prints the YAML that points providers at them, and on Ctrl-C how many requests each saw and "
               "refused.\n"
               "To try a workflow without any set-up, use `ration run --sandbox FILE`.",
    .run = execute_sandbox_command,
};
