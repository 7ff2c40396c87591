// App: the components of a Ration process, opened in dependency order and closed in reverse.
#pragma once

#include "engine/engine.h"
#include "lua/sandbox/sandbox.h"

// --config, for a command's GOptionEntry list.
#define CONFIG_OPTION(file) \
    { "config", 0, 0, G_OPTION_ARG_FILENAME, file, "Read this file in place of ./ration.yaml", "FILE" }

typedef struct {
    const char *config_file;
    bool sandbox;             // mock providers, an in-memory store, and a clock that skips idle waits
    bool is_plan;             // dry run: a copy of the ledger, and a private clock that skips waits
    bool waits_for_store;     // retry an unreachable store for up to `engine.wait`
    bool allows_lost_commits; // open a store that has lost commits; see store_get_lost_commits_error
    bool allows_commands;     // allow os.execute and io.popen in a sandbox or a replay
    EngineOptions engine;
    Store *store;   // replaces the default store, or NULL; the App takes ownership
    Config *config; // replaces the configuration files, or NULL; the App takes ownership
    bool replay;    // a private clock that skips idle waits; file writes are redirected
} AppOptions;

typedef struct Execution Execution; // cli/execution.h

typedef struct {
    Context *context;
    Config *config;
    Store *store;
    Ledger *ledger;
    Loop *loop;
    Sandbox *sandbox; // NULL unless `sandbox` is set in AppOptions
    Plan *plan;       // NULL unless `is_plan` is set in AppOptions
    Engine *engine;
    Execution *execution;    // the execution that owns this App, or NULL
    const char *output_path; // the file that receives the result instead of stdout, or NULL
    const char *zone;        // the time zone of date.today(), or NULL for UTC
    bool has_logged_outage;
} App;

App *app_open(AppOptions options, Error **error);
void app_close(App *app);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(App, app_close)

// Opens only the default store. Fails at once if it is unreachable.
Store *app_open_store(Error **error);

// Like app_open_store, but retries an unreachable shared store for up to `timeout`.
Store *app_open_store_with_timeout(Duration timeout, Error **error);

// Creates only the Context, for a command that makes no calls.
Context *app_open_context(bool sandbox, Error **error);

// Starts the stdlib's mock providers, and those in the directory sandbox/ next to the project file.
Sandbox *app_start_sandbox(const Context *context, const char *config_file, SandboxOptions options,
                           Error **error);

// Logs how many requests each mock provider has received and rejected.
void app_log_sandbox_stats(const Context *context, Sandbox *sandbox);
