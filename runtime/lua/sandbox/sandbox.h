// Mock providers, served on loopback: a request for /NAME/PATH is handled by the Lua file sandbox/NAME.lua,
// from the project or else from the stdlib. They have their own thread and Lua state, so a workflow can
// neither block them nor access their state.
#pragma once

#include "base/context.h"

typedef struct Sandbox Sandbox;

typedef struct {
    const char *project_directory;
    uint16_t port;   // 0 selects a free port
    bool skips_auth; // clients send no credentials, so the mocks require none
} SandboxOptions;

// Mocks read the time from `clock`, which must outlive the sandbox. Fails with invalid_config if a project's
// mock does not load.
Sandbox *sandbox_start(const Clock *clock, SandboxOptions options, Error **error);
void sandbox_stop(Sandbox *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sandbox, sandbox_stop)

// "http://127.0.0.1:PORT"
const char *sandbox_get_url(const Sandbox *sandbox);

// The providers that have a mock: sorted and NULL-terminated.
const char *const *sandbox_get_mock_names(const Sandbox *sandbox);

// The requests that one mock has received, and those that it rejected for exceeding a limit.
typedef struct {
    int64_t request_count;
    int64_t throttled_count;
} MockStats;

MockStats sandbox_get_mock_stats(Sandbox *sandbox, const char *name);
