// A limit's usage by run.
#pragma once

#include "store/ledger/ledger.h"

// Appends an array of {run, script, amount}: up to `max_runs` runs that account for `status->used`, newest
// first. Usage of no stored run is omitted. Use inside a transaction.
void usage_by_run_write(Store *store, const Provider *provider, const LimitStatus *status, Time now,
                        int64_t max_runs, GString *out);
