// Parses the rules that give the dates of a holiday, an early close or a late open. Private to the calendar.
#pragma once

#include "base/day.h"
#include "config/parse/fields.h"

enum { FIRST_YEAR = 1800, LAST_YEAR = 2200 };

// Bit N stands for the weekday N of day_get_weekday.
typedef unsigned Weekdays;

Weekdays weekdays_read(Fields *fields, const char *key, Weekdays fallback);

static inline bool weekdays_contain(Weekdays weekdays, Day day) {
    return weekdays & (1U << day_get_weekday(day));
}

// Appends to `days`, an array of Day, the date or list of dates in `node`. Errors are added to `fields`.
void dates_read(Fields *fields, const YamlNode *node, GArray *days);

// Appends the days that match a rule's `dates`, or its `day` and conditions, from `first_year` to
// `last_year`.
void day_rule_read(Fields *rule, int64_t first_year, int64_t last_year, GArray *days);
