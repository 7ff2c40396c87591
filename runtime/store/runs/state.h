// A project's ration.state. Each function joins the caller's transaction, or else opens its own.
//
// Runs may overlap, so a run stores its changes by a three-way merge. Where two runs have changed one value,
// the one that started later wins. To tell which that was, the table `state_changes` has the paths
// that each run changed.
#pragma once

#include "base/context.h"
#include "db/store.h"

// Appends the state of `project`, as a JSON object, and adds the secrets that are sealed in it to those of
// `context`.
bool state_read(Store *store, const char *project, const Context *context, GString *out, Error **error);

typedef struct {
    const char *project;
    Time started_at; // of the run
    const Context *context;
} StateWriter;

// `changes` is a JSON object with a member for each top-level key that the run has changed. Each member is
// {"before": the value that the run read, "after": its final value}; either may be absent.
bool state_change(Store *store, StateWriter writer, Slice changes, Error **error);

// Inside a transaction: deletes the paths that can no longer decide a conflict.
void state_prune_changes(Store *store, Time now);
