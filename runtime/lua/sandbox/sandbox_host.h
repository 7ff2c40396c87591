// The Lua state in which mock providers run. Only one thread at a time may use it.
#pragma once

#include "net/listener.h"

typedef struct SandboxHost SandboxHost;

// Loads the project's mocks immediately, so that their errors are reported at start-up. The stdlib's mocks
// load on first use.
SandboxHost *sandbox_host_new(const char *project_directory, bool skips_auth, Error **error);
void sandbox_host_free(SandboxHost *host);

// Sorted and NULL-terminated.
const char *const *sandbox_host_get_names(const SandboxHost *host);

// Passes `request`, whose path starts after the provider's name, to the mock `name`. Returns whether it was
// rejected for exceeding a limit.
bool sandbox_host_handle_request(SandboxHost *host, const char *name, const ListenerRequest *request,
                                 Time now, ListenerResponse *response);
