// Trading calendars for scripts and the scheduler: the days on which a market is open, and its hours. A
// calendar is stdlib/calendars/NAME.yaml, if that exists, overridden by the `calendars` of the configuration;
// docs/dates.md describes the keys.
#pragma once

#include "base/day.h"
#include "config/config.h"

typedef struct Calendar Calendar;

typedef struct {
    bool is_open;
    bool closes_early;
    Time open, close; // valid only if `is_open`
    const char *name; // of the holiday, early close or late open; or NULL. The calendar owns it.
} TradingDay;

// Returns a new calendar, or fails with invalid_config.
Calendar *calendar_load(const Config *config, const char *name, Error **error);
void calendar_free(Calendar *calendar);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Calendar, calendar_free)

// Appends to `errors` an Error for each invalid setting in the calendars that the configuration defines.
void calendars_check(const Config *config, GPtrArray *errors);

// The calendar owns the result.
GTimeZone *calendar_get_zone(const Calendar *calendar);

// Fails with invalid_input if `day` is outside the years that the calendar covers.
bool calendar_get_day(const Calendar *calendar, Day day, TradingDay *out, Error **error);

// Moves `day` to the `count`th trading day after it, or before it if `count` is negative. Fails as
// calendar_get_day does.
bool calendar_advance(const Calendar *calendar, Day *day, int64_t count, Error **error);
