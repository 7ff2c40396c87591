// This process's file descriptors.
#pragma once

#include <stddef.h>

enum {
    RESERVED_DESCRIPTORS = 20, // the store, the event loop and its signals, a sandbox and a few files
    MIN_DESCRIPTORS = 32,
};

// The maximum number of open descriptors (RLIMIT_NOFILE).
size_t descriptors_get_limit(void);

// Counts the descriptors that can still be opened, up to `max_count`.
size_t descriptors_count_available(size_t max_count);
