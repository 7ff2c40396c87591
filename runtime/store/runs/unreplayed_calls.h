// The calls with side effects that earlier executions of a run made, and that a resume has not made again so
// far. A new call of the same operation may be one of them with changed arguments, and must not be sent.
#pragma once

#include "base/slice.h"
#include "db/store.h"

// Identifies a task in every execution of a run: a hash of its parent's id and its ordinal or `map` index.
// The script's own task has the id 0.
typedef uint64_t TaskId;

typedef struct UnreplayedCalls UnreplayedCalls;

UnreplayedCalls *unreplayed_calls_new(Store *store, int64_t run);
void unreplayed_calls_free(UnreplayedCalls *calls);

// `number` is that of the call's journal entry. Removing one that was never added does nothing.
void unreplayed_calls_add(UnreplayedCalls *calls, int64_t number, TaskId task, const char *provider,
                          const char *operation);
void unreplayed_calls_remove(UnreplayedCalls *calls, int64_t number);

// For a task that has succeeded: its remaining calls conflict with those of every task from now on, since an
// edit may have moved them to any other.
void unreplayed_calls_end_task(UnreplayedCalls *calls, TaskId task);

// For a resume that retries a failure on which the script has acted: it may now take another branch, so from
// now on a call conflicts with the unreplayed calls of every operation.
void unreplayed_calls_match_any_operation(UnreplayedCalls *calls);

size_t unreplayed_calls_get_count(const UnreplayedCalls *calls);

// The lowest entry number among the calls of this operation by `task` or by a task that has ended, or 0.
int64_t unreplayed_calls_find(const UnreplayedCalls *calls, TaskId task, const char *provider,
                              const char *operation);

// Appends the operation, the arguments and the request body of entry `number`.
void unreplayed_calls_describe(const UnreplayedCalls *calls, int64_t number, GString *out);

// Removes entry `number` for this execution and all later ones. The journal still answers its call.
void unreplayed_calls_dismiss(UnreplayedCalls *calls, int64_t number);
