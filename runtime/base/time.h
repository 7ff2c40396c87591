// Timestamps, durations and time zones, with their parsing and formatting.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <glib.h>

typedef int64_t Time;     // microseconds since 1970 UTC
typedef int64_t Duration; // microseconds

#define MILLISECOND ((Duration)1000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
// Later than any real time, and small enough that adding a timestamp does not overflow.
#define FOREVER (INT64_MAX / 4)

// Parses "250ms", "1.5s", "2 min", "1h30m", "7d", or a number of seconds without a unit. Never negative.
bool duration_parse(const char *text, Duration *out);

// Rounds up, and saturates at 0 and FOREVER.
Duration duration_from_seconds(double seconds);
double duration_to_seconds(Duration duration);

// A short string returned by value, for use as a printf argument.
typedef struct {
    char text[40];
} TimeText;

// "250 ms", "41 s", "2 min 5 s", "3 h 20 min". Rounds up, so that a wait is never understated.
TimeText duration_format(Duration duration);

// "2027-01-04T21:15:00Z". Rounds up to the second, for the same reason.
TimeText time_format(Time time);

// Like time_format, but rounds down: for past events.
TimeText time_format_floor(Time time);

// Returns the zone for an IANA name such as America/New_York, in any letter case, or for an offset such as
// +02:00; or NULL. The caller unrefs it.
GTimeZone *zone_find(const char *name);

// The UTC offset of `zone` at `time`. Here and below, a NULL `zone` is UTC.
Duration zone_get_offset(GTimeZone *zone, Time time);

// Converts `local` time in `zone` to UTC. An ambiguous time gives the earlier timestamp. A time in a DST gap
// uses the offset before the gap: 02:30 becomes 03:30.
Time zone_local_to_utc(GTimeZone *zone, Time local);
