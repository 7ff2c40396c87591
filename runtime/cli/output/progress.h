// The status line, for a terminal or an MCP tool's client: call counts, and what the run is waiting for.
#pragma once

#include "cli/app.h"

typedef struct Progress Progress;

// Without a terminal or an MCP client, the Progress shows nothing.
Progress *progress_new(const App *app);

// Also erases the status line.
void progress_free(Progress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_free)

// Call before each loop iteration that may block. `sleep` is the remaining time of a script's sleep, or 0.
void progress_show(Progress *progress, Duration sleep);
