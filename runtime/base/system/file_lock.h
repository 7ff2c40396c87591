// An exclusive flock with a timeout. Ctrl-Z is deferred for as long as it is held.
#pragma once

#include "base/error.h"

// Locks `descriptor`, which is open on `path`. Fails with `timeout`, naming the holder, after `timeout` or
// once another thread sets `*cancelled` (which may be NULL).
bool file_lock_acquire(int descriptor, const char *path, Duration timeout, const int *cancelled,
                       Error **error);

// Releases the lock by closing `descriptor`, on the thread that acquired it.
void file_lock_close(int descriptor);
