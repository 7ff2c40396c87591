// A blocking client for commands that make calls without Lua. It makes one call at a time, shows progress and
// handles Ctrl-C.
#pragma once

#include "cli/output/progress.h"
#include "engine/call.h"

typedef struct {
    App *app;
    Progress *progress;
    Call *call;
} BlockingClient;

BlockingClient blocking_client_open(App *app);
void blocking_client_close(BlockingClient *client);

// Runs the event loop until `request` finishes. The response is valid until the next call or
// blocking_client_close.
const Response *blocking_client_call(BlockingClient *client, const CallRequest *request, Error **error);
