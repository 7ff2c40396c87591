// Waits for a SQLite store's locks, for as long as the store's wait handler allows, and identifies their
// holder.
#pragma once

#include <sqlite3.h>
#include <sys/types.h>

#include "db/driver.h"

// Its owner sets the first two fields, and leaves the rest zero.
typedef struct {
    Store *store;
    const char *path; // of the database

    Duration waited, checked_at; // the second on the monotonic clock
    pid_t holder;                // at the last check, or 0
    bool has_timed_out;          // and the write lock has not been acquired since
} BusyWait;

// A busy handler whose `data` is a BusyWait, for a connection that holds no lock while it waits.
int busy_wait_for_lock(void *data, int attempt_count);

// A busy handler for a checkpoint, which blocks writers while it waits and can be left for later.
int busy_wait_briefly(void *data, int attempt_count);

// The error for the SQLITE_BUSY that ends a wait.
Error *busy_wait_create_error(const BusyWait *wait);
