// Counts of journal entries by outcome, and the SQL expressions that compute them.
#pragma once

#include "db/query.h"

typedef struct {
    int64_t sent;   // requests, including retries
    int64_t cached; // calls that succeeded without a request
    int64_t failed; // calls
} CallCounts;

// SQL condition: the call was stopped by a quota (see error_code_is_quota) or cancelled by the script, as
// when `map` cancels the other calls after one reaches a quota.
#define CALL_WAS_STOPPED                                                                        \
    "code IN ('rate_limited', 'source_rate_limited', 'daily_allowance_used', 'out_of_credits'," \
    " 'budget_exceeded', 'cancelled')"

// Each is one journal entry's contribution to a count.
#define CALL_SENT "CASE WHEN source = 'joined' THEN 0 ELSE attempts END"
#define CALL_CACHED "CASE WHEN error IS NULL AND attempts = 0 THEN 1 ELSE 0 END"
#define CALL_ANSWERED "CASE WHEN error IS NULL THEN 1 ELSE 0 END"
#define CALL_FAILED "CASE WHEN error IS NULL OR " CALL_WAS_STOPPED " THEN 0 ELSE 1 END"
#define CALL_COUNT_COLUMNS CALL_SENT ", " CALL_CACHED ", " CALL_FAILED

// Adds CALL_COUNT_COLUMNS, which start at `first_column`, to `counts`.
void call_counts_add(CallCounts *counts, const Rows *rows, int first_column);

// Appends the members `sent`, `cached` and `failed`, each an array of `length` counts.
void call_counts_write(const CallCounts *counts, size_t length, GString *out);
