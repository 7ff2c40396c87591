// Per-call metrics for the journal: the quota that a call consumed and the intervals that it waited. Included
// by pipeline.h.
#pragma once

#include "engine/call.h"

// The start time and cause of a wait. It ends where the next record starts.
typedef struct {
    Time started_at;
    const char *cause; // "limit", "pause" or "retry"
    const Limit *limit;
} WaitRecord;

typedef struct {
    GArray *costs;              // of Cost, or NULL
    GString *waits;             // comma-separated JSON objects, or NULL
    const GArray *wait_records; // of the operation queue that holds the call, or NULL
    Time waiting_since;         // start of the current queue wait or backoff; else 0
} CallMetrics;

// Appends a record to `wait_records`, unless `denial` has the same cause and limit as the last one.
void call_metrics_record_denial(GArray *wait_records, const AdmissionDenial *denial, Time now);

// The wait lasts until the next call_move. With NULL `wait_records` it is a retry backoff.
void call_metrics_begin_wait(Call *call, const GArray *wait_records);
void call_metrics_end_wait(Call *call);

// Adds the cost of the request that has just been settled.
void call_metrics_on_settled(Call *call);

// Appends a JSON object of amounts by limit name. `include_unsettled` adds the request that is about to be
// sent.
void call_metrics_write_cost(const Call *call, bool include_unsettled, GString *out);

void call_metrics_clear(CallMetrics *account);
