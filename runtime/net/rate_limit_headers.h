// Parses a response's Date, Retry-After and rate-limit headers, in their common variants.
#pragma once

#include "config/provider.h"
#include "quota/reported_quota.h"

typedef struct {
    Time date;            // 0 if absent, or if the response came from a cache
    Duration retry_after; // 0 if absent, invalid or in the past
    RateReport report;
} RateLimitHeaders;

// An absolute time in a header is measured from the response's Date, or from `now` if it has none.
RateLimitHeaders rate_limit_headers_parse(Slice headers, ResetUnit reset_unit, Time now);

// Returns the delay that the JSON error `value` states in a field such as retryAfterSeconds, or 0.
Duration rate_limit_parse_body_delay(Slice value, Time now);
