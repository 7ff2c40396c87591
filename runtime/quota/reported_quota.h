// The remaining quota of a limit as reported by the server. Responses arrive out of order, so their counts
// must be merged.
#pragma once

#include "base/time.h"

// The rate-limit headers of a response.
typedef struct {
    bool is_known;
    int64_t remaining;
    int64_t max;       // 0 if not given
    Duration reset_in; // from the response; 0 if not given, negative if it has passed
} RateReport;

typedef struct {
    int64_t remaining;
    Time expires_at; // the count is invalid from this time
    Time updated_at; // time of the last change
} ReportedQuota;

bool reported_quota_is_current(ReportedQuota quota, Time now);

// Merges in `update`, from the response to a call that was admitted at `admitted_at`.
ReportedQuota reported_quota_merge(ReportedQuota current, ReportedQuota update, Time admitted_at);

// Subtracts `amount` for a call that ended without reporting a count.
ReportedQuota reported_quota_subtract(ReportedQuota current, int64_t amount, Time now);

// The cost of calls that ended without reporting a count. The server may have computed the count in a
// concurrent response before it received them.
typedef struct {
    int64_t total;
    int64_t in_transit; // the part of `total` that may not reach the server until `arrived_by`
    Time arrived_by;
} UnreportedUsage;

UnreportedUsage unreported_usage_add(UnreportedUsage usage, int64_t amount, Time arrives_by, Time now);

// The part of `total` that is included in the reported count of any call sent after `now`.
int64_t unreported_usage_get_arrived(UnreportedUsage usage, Time now);
