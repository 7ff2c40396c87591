// The remaining quota of each limit as JSON, for `ration quota --json` and ration.quota.
#pragma once

#include "config/config.h"
#include "store/ledger/ledger.h"

// Appends a JSON array with an object for each limit of the provider called `name` or, if that is NULL, of
// every provider that is set up.
bool ledger_write_report(Ledger *ledger, Config *config, const char *name, GString *out, Error **error);

// The same, with `spent_by` in each object, which lists up to `max_runs` runs: see usage_by_run_write.
bool ledger_write_usage_report(Ledger *ledger, Config *config, const char *name, Time now, int64_t max_runs,
                               GString *out, Error **error);
