// The cost of one request on each of its provider's limits.
#pragma once

#include "config/provider.h"

// The implicit limit for rate-limit headers that belong to no `learn` limit.
extern const Limit SERVER_LIMIT;

typedef struct {
    const Limit *limit;
    int64_t amount;
    int64_t required_balance;        // must remain, though only `amount` is deducted
    GStrv values;                    // for a distinct limit, instead of `amount`; no value is empty
    Time expires_at;                 // while admitted: when its usage entries expire
    int64_t job_row;                 // while admitted: see store/ledger/remote_jobs.h; 0 without a remote job
    int64_t unreported_at_admission; // while admitted: unreported_usage_get_arrived at admission
    bool is_spent;                   // after settlement: it was not refunded
} LimitCharge;

typedef struct {
    const Operation *operation;
    bool is_quota_sync; // queries the remaining quota: bypasses pauses and the limits that it syncs

    // While admitted:
    Duration admitted_at; // this and `arrives_by` are on the monotonic clock
    Duration arrives_by;
    bool is_probe; // the first request after a pause

    size_t limit_charge_count;
    LimitCharge limit_charges[];
} Charge;

// `arguments` is a JSON object, or empty. Release the charge with charge_free.
Charge *charge_new(const Operation *operation, Slice arguments);
Charge *charge_copy(const Charge *charge);
void charge_free(Charge *charge);

// Returns the charge on the limit named `limit`, or NULL.
const LimitCharge *charge_find_by_limit(const Charge *charge, const char *limit);
