// Totals of a long journal by provider, cost and half hour, so that reports need not read every call. An
// execution adds its subtotals when it ends. They are only an optimization: readers take the remaining
// entries from the journal.
#pragma once

#include "db/query.h"

// No subtotal crosses a multiple of this.
#define SUBTOTAL_STEP (30 * MINUTE)

// The number of the last entry that the subtotals of the run ?1 cover.
#define LAST_SUBTOTALED_NUMBER "(SELECT COALESCE(max(last), 0) FROM subtotals WHERE run = ?1)"

// Adds subtotals for the entries up to `last_number`, which must no longer change. Use outside a transaction.
void subtotals_add(Store *store, int64_t run, int64_t last_number);
