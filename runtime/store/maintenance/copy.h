// Copies rows from one store to another, whatever their drivers.
#pragma once

#include "db/store.h"

// Returns an in-memory store with a copy of the ledger of `from`, without its calls in flight.
Store *store_copy_ledger(Store *from, Error **error);

typedef struct {
    int64_t run_count;        // runs added or updated
    int64_t renumbered_count; // of those, the runs whose id changed
    int64_t running_count;    // of those, the runs still running in the source store
    int64_t cache_entry_count;
    int64_t limit_count; // limits whose usage increased
} CopyStats;

// Merges `from` into `to` in one transaction. Data that an earlier copy added, directly or through another
// store, is not added again.
bool store_copy(Store *from, Store *to, CopyStats *stats, Error **error);
