#include "quota/window.h"

#include <time.h>

// 1970 began on a Thursday, and a week begins on Monday.
#define FIRST_MONDAY (4 * DAY)

static int64_t round_down(int64_t amount, int64_t step) {
    return amount - ((amount % step) + step) % step;
}

static Window get_month_window(Time local) {
    time_t seconds = local / SECOND;
    struct tm today;
    gmtime_r(&seconds, &today);
    struct tm first = {.tm_year = today.tm_year, .tm_mon = today.tm_mon, .tm_mday = 1};
    struct tm next = {.tm_year = today.tm_year, .tm_mon = today.tm_mon + 1, .tm_mday = 1};
    return (Window){timegm(&first) * SECOND, timegm(&next) * SECOND};
}

static Window get_local_window(Duration span, Time local) {
    if (span == CALENDAR_MONTH)
        return get_month_window(local);
    Time origin = span % (7 * DAY) == 0 ? FIRST_MONDAY : 0;
    Time start = origin + round_down(local - origin, span);
    return (Window){start, start + span};
}

Window window_get_containing(Duration span, GTimeZone *zone, Time time) {
    Duration offset = zone_get_offset(zone, time);
    Window local = get_local_window(span, time + offset);
    // An hour repeated by an offset transition is two windows, whereas a longer window extends to include it.
    if (span <= HOUR)
        return (Window){local.start - offset, local.end - offset};
    if (zone_local_to_utc(zone, local.end) <= time)
        local = get_local_window(span, local.end);
    return (Window){zone_local_to_utc(zone, local.start), zone_local_to_utc(zone, local.end)};
}

static Window get_clock_window(const Limit *limit, Time time, Duration skew) {
    Window provider_window = window_get_containing(limit->span, limit->zone, time + skew);
    return (Window){provider_window.start - skew, provider_window.end - skew};
}

Time limit_get_usage_expiry(const Limit *limit, Time arrival, Duration skew) {
    if (limit->kind == LIMIT_CLOCK)
        return get_clock_window(limit, arrival, skew).end;
    // Rounding up lets the calls of one millisecond share a row.
    return round_down(arrival + limit->span, MILLISECOND) + MILLISECOND;
}

// A skew correction moves the window boundaries relative to existing usage entries. An entry that then
// expires in the second half of a window was meant to expire at its end. A `learn` limit takes its boundaries
// from the server instead.
static bool snaps_to_boundaries(const Limit *limit) {
    return limit->kind == LIMIT_CLOCK && !limit->uses_rate_headers;
}

static Time get_midpoint(Window window) {
    return window.start + (window.end - window.start) / 2;
}

Time limit_get_expiry_cutoff(const Limit *limit, Time now, Duration skew) {
    Time midpoint = snaps_to_boundaries(limit) ? get_midpoint(get_clock_window(limit, now, skew)) : now;
    return MIN(now, midpoint);
}

Time limit_get_release_time(const Limit *limit, Time expires_at, Duration skew) {
    if (!snaps_to_boundaries(limit))
        return expires_at;
    Window window = get_clock_window(limit, expires_at, skew);
    return expires_at <= get_midpoint(window) ? expires_at : window.end;
}

bool limit_requires_fsync(const Limit *limit) {
    return limit->kind == LIMIT_CREDITS || (limit_has_window(limit) && limit->span >= HOUR);
}

bool limit_is_low_quota(const Limit *limit) {
    return limit_has_window(limit) && !limit->distinct && limit->span >= DAY &&
           limit->max <= 10 * (limit->span / DAY);
}
