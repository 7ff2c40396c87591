// Serializes runs and their calls as JSON, for `ration runs`, `ration show` and other reports. docs/runs.md
// describes the fields. Use inside a transaction.
#pragma once

#include "store/runs/runs.h"

// Appends an object: the run and its totals. `with_calls` adds `calls`, in the order in which they started.
void history_write_run(Store *store, const Run *run, bool with_calls, GString *out);

// Calls are numbered from 1, in the order in which they ended.
int64_t history_count_calls(Store *store, int64_t run);

// Appends the member `calls`, with up to `count` calls starting at `first_number`.
void history_write_call_range(Store *store, const Run *run, int64_t first_number, int64_t count,
                              GString *out);
