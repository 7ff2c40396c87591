// Computes when a charge's usage of a limit expires.
//
// A limit is a number of units. A charge uses some until an expiry that depends only on when the request
// reached the server, and a call is admitted when enough units are free. This rule covers clock windows,
// rolling windows and distinct values; a request that may arrive on either side of a window boundary counts
// in both windows.
//
// Times are ledger times. `skew` is how far the provider's clock, which defines the boundaries, is ahead.
#pragma once

#include "config/provider.h"

// A request is assumed to have arrived by the first byte of its response, or this long after it was sent.
#define MAX_REQUEST_LATENCY (2 * SECOND)

typedef struct {
    Time start;
    Time end;
} Window;

// The clock window of length `span` in `zone` (NULL is UTC) that contains `time`.
Window window_get_containing(Duration span, GTimeZone *zone, Time time);

// The expiry of the usage of a request that has arrived by `arrival`.
Time limit_get_usage_expiry(const Limit *limit, Time arrival, Duration skew);

// Usage entries that expire at or before the returned time have expired at `now`.
Time limit_get_expiry_cutoff(const Limit *limit, Time now, Duration skew);

// The earliest time at which limit_get_expiry_cutoff reaches `expires_at`.
Time limit_get_release_time(const Limit *limit, Time expires_at, Duration skew);

// Whether charges on `limit` must survive a power failure.
bool limit_requires_fsync(const Limit *limit);

// Whether `limit` allows ten calls a day or fewer, so that a retry must not be risked on it.
bool limit_is_low_quota(const Limit *limit);
