// Parses five-field crontab(5) expressions and computes their matching times in a time zone.
#pragma once

#include "base/day.h"
#include "base/error.h"

// Bit N of a field stands for the value N. Sunday is 7.
typedef struct {
    uint64_t minutes, hours, days, months, weekdays;
    bool matches_either_day_field; // neither day field starts with `*`, so a day must match only one
    bool has_wildcard_hour;        // the hour field starts with `*`
} Cron;

// Also rejects a day that none of the selected months has. The error is invalid_config, without a source
// location.
bool cron_parse(const char *text, Cron *out, Error **error);

// Returns the first time later than `after` that matches `cron` on the local date `day` in `zone`, or
// FOREVER.
//
// A local time skipped by an offset transition maps to the time of the transition, and a repeated one maps to
// its first occurrence. With `has_wildcard_hour`, a local time matches each time that it occurs.
Time cron_get_next_on_day(const Cron *cron, GTimeZone *zone, Day day, Time after);
