// Enforces the retention policy on the cache and the journals. Never deletes the ledger, ration.state, a run
// that is running or suspended or that a job will continue, the newest run, or a job's newest run.
#pragma once

#include "config/config.h"
#include "store/runs/runs.h"

typedef struct {
    int64_t run_count;
    int64_t cache_entry_count;
    int64_t remaining_bytes; // of prunable data
} PruneStats;

// `retention.runs` applies to the runs of `project_directory`. Other runs keep the retention that their own
// projects stored.
bool prune(Store *store, RetentionPolicy retention, const char *project_directory, Time now,
           PruneStats *stats, Error **error);

// Returns true to one process a day, which must then prune, and records `now` as the time of that pruning.
bool prune_try_claim_daily(Store *store, Time now);

// Removes a run in any state, unless a process is running it. The next `prune` frees its space.
bool prune_run(Store *store, int64_t id, Error **error);

// Returns free space to the file system. On SQLite that blocks all writers while the file is copied, so it
// returns false instead if a run is in progress.
bool prune_shrink_store(Store *store);

// Within a transaction: removes a run whatever its state.
void prune_remove_run(Store *store, int64_t id);
