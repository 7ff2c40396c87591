// A run's calls and waits over time, in a size that does not depend on their number.
#pragma once

#include "store/runs/runs.h"

// Appends {seconds, sent: [], cached: [], failed: [], slices: [{first, waiting}]}. The run's `seconds` up to
// its last call are divided into equal slices. A call counts in the slice in which it ends; `first` is the
// number of the first such call, or 0, and `waiting` counts the waits that overlap the slice. Use inside a
// transaction.
void timeline_write(Store *store, const Run *run, GString *out);
