// Gregorian calendar dates from year 1 to 9999, without a time zone.
#pragma once

#include "base/time.h"

typedef int64_t Day; // days since 1970

#define MIN_DAY ((Day)-719162) // 0001-01-01
#define MAX_DAY ((Day)2932896) // 9999-12-31

typedef struct {
    int64_t year, month, day; // each from 1
} DayParts;

// In lower case, from Monday and from January. Each list ends in NULL.
extern const char *const WEEKDAY_NAMES[], *const MONTH_NAMES[];

// Returns false if `parts` is not a valid date.
bool day_from_parts(DayParts parts, Day *out);
DayParts day_to_parts(Day day);

// Monday is 1 and Sunday is 7.
int day_get_weekday(Day day);

// The local date in `zone` at `time`.
Day day_from_time(GTimeZone *zone, Time time);

// Parses exactly YYYY-MM-DD.
bool day_parse(const char *text, Day *out);
TimeText day_format(Day day);
