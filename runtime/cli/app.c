#include "cli/app.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/interrupt.h"
#include "engine/plan.h"
#include "store/maintenance/copy.h"

Context *app_open_context(bool sandbox, Error **error) {
    const char *clock_file = g_getenv("RATION_CLOCK");
    const char *seed = g_getenv("RATION_SEED");
    Clock *clock = clock_file ? clock_new_shared(clock_file, error)
                   : sandbox  ? clock_new_simulated()
                              : clock_new_real();
    Context *context =
        clock ? secrets_create_context(clock, seed ? strtoul(seed, NULL, 10) : g_random_int()) : NULL;
    const char *store = g_getenv("RATION_STORE");
    if (context && store && store_is_url(store))
        secrets_add(context->secrets, store); // a script can read RATION_STORE
    return context;
}

static char *get_project_directory(const char *config_file) {
    const char *project_file = config_file ? config_file : g_getenv("RATION_CONFIG");
    return g_path_get_dirname(project_file ? project_file : ".");
}

Sandbox *app_start_sandbox(const Context *context, const char *config_file, SandboxOptions options,
                           Error **error) {
    g_autofree char *directory = get_project_directory(config_file);
    options.project_directory = directory;
    return sandbox_start(context->clock, options, error);
}

void app_log_sandbox_stats(const Context *context, Sandbox *sandbox) {
    int64_t requests = 0;
    for (const char *const *name = sandbox_get_mock_names(sandbox); *name; name++) {
        MockStats stats = sandbox_get_mock_stats(sandbox, *name);
        requests += stats.request_count;
        if (stats.request_count)
            log_line(context->log, "The stand-in for %s saw %" PRId64 " request%s and refused %" PRId64 ".",
                     *name, stats.request_count, plural(stats.request_count), stats.throttled_count);
    }
    if (requests == 0)
        log_line(context->log, "No stand-in saw a request.");
}

static void restore_built_in_mock_names(App *app, const char *config_file) {
    g_autofree char *directory = get_project_directory(config_file);
    for (const char *const *name = sandbox_get_mock_names(app->sandbox); *name; name++) {
        g_autofree char *override_path = g_strdup_printf("%s/sandbox/%s.lua", directory, *name);
        if (!g_file_test(override_path, G_FILE_TEST_EXISTS))
            config_restore_assumed_names(app->config, *name);
    }
}

// Redirects the engine's requests to mock providers, and the library's file writes to sandbox-out/.
static bool enter_sandbox(App *app, AppOptions *options, Error **error) {
    app->sandbox =
        app_start_sandbox(app->context, options->config_file, (SandboxOptions){.skips_auth = true}, error);
    if (!app->sandbox)
        return false;
    options->engine.sandbox_url = sandbox_get_url(app->sandbox);
    options->engine.mock_providers = sandbox_get_mock_names(app->sandbox);
    app->context->in_sandbox = true;
    app->context->redirect_directory = "sandbox-out";
    config_use_placeholder_urls(app->config);
    restore_built_in_mock_names(app, options->config_file);
    log_line(app->context->log, "Sandbox: all data is synthetic, and no call reaches a real provider.");
    return true;
}

static bool on_open_wait(void *data, const char *outage) {
    bool *has_logged = data;
    if (outage && !*has_logged)
        command_print_message("warning: no call goes out until the store can be reached", outage);
    *has_logged |= outage != NULL;
    return !interrupts_get_count();
}

static Store *open_store(Duration timeout, bool allows_lost_commits, Error **error) {
    g_autofree char *location = store_get_default_location();
    bool has_logged = false;
    return store_open_with(
        location, (StoreOpenOptions){{timeout, on_open_wait, &has_logged}, allows_lost_commits}, error);
}

Store *app_open_store(Error **error) {
    return open_store(0, false, error);
}

Store *app_open_store_with_timeout(Duration timeout, Error **error) {
    return open_store(timeout, false, error);
}

static bool on_store_wait(void *data, const char *outage) {
    App *app = data;
    if (outage && !app->has_logged_outage)
        log_line(app->context->log, "warning: no call goes out until the store %s can be used: %s",
                 store_get_name(app->store), outage);
    app->has_logged_outage = outage;
    if (app->engine) // NULL while it is being freed
        engine_poll_io(app->engine);
    return interrupts_get_count() < (outage ? 1 : 2);
}

static bool enter_plan(App *app, AppOptions *options, Error **error) {
    Store *real_store = g_steal_pointer(&app->store);
    options->engine.plan = app->plan = plan_new(real_store);
    clock_detach(app->context->clock);
    return (app->store = store_copy_ledger(real_store, error));
}

App *app_open(AppOptions options, Error **error) {
    g_autoptr(App) app = g_new0(App, 1);
    app->store = options.store;
    app->config = options.config;
    Duration timeout = options.waits_for_store ? options.engine.max_wait : 0;
    app->context = options.replay ? secrets_create_context(clock_new_simulated(), 0)
                                  : app_open_context(options.sandbox, error);
    if (!app->context || (!app->config && !(app->config = config_load(options.config_file, error))) ||
        (!app->store &&
         !(app->store = options.sandbox ? store_open(STORE_IN_MEMORY, error)
                                        : open_store(timeout, options.allows_lost_commits, error))) ||
        !(app->loop = loop_new(app->context->clock, error)))
        return NULL;
    store_sync_clock(app->store, app->context->clock);
    if ((options.is_plan && !enter_plan(app, &options, error)) ||
        (options.sandbox && !enter_sandbox(app, &options, error)))
        return NULL;
    app->context->in_replay = options.replay;
    app->context->allows_commands = options.allows_commands;
    if (options.replay) {
        app->context->redirect_directory = "replay-out";
        config_use_placeholder_urls(app->config);
    }
    app->ledger = ledger_new(app->store, app->context->clock);
    app->engine = engine_new(app->context, app->loop, app->config, app->ledger, options.engine);
    store_set_wait_handler(app->store, (StoreWaitHandler){options.engine.max_wait, on_store_wait, app});
    return g_steal_pointer(&app);
}

void app_close(App *app) {
    g_clear_pointer(&app->engine, engine_free);
    if (app->store)
        store_set_wait_handler(app->store, (StoreWaitHandler){0});
    g_clear_pointer(&app->plan, plan_free);
    g_clear_pointer(&app->sandbox, sandbox_stop);
    g_clear_pointer(&app->ledger, ledger_free);
    g_clear_pointer(&app->loop, loop_free);
    g_clear_pointer(&app->store, store_close);
    g_clear_pointer(&app->config, config_free);
    g_clear_pointer(&app->context, context_free);
    g_free(app);
}
