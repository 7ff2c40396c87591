// Runs a callback when a file's content or metadata changes.
#pragma once

#include "net/loop.h"

typedef struct FileWatch FileWatch;

// If the system has no inotify watch available, `on_change` never runs, so use it only to shorten a wait.
FileWatch *file_watch_new(Loop *loop, const char *path, void (*on_change)(void *data), void *data);
void file_watch_free(FileWatch *watch);
