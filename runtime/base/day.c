#include "base/day.h"

const char *const WEEKDAY_NAMES[] = {"monday", "tuesday",  "wednesday", "thursday",
                                     "friday", "saturday", "sunday",    NULL};
const char *const MONTH_NAMES[] = {"january", "february",  "march",   "april",    "may",      "june", "july",
                                   "august",  "september", "october", "november", "december", NULL};

bool day_from_parts(DayParts parts, Day *out) {
    if (parts.year < 1 || parts.year > 9999 || parts.month < 1 || parts.month > 12 || parts.day < 1 ||
        parts.day > g_date_get_days_in_month((GDateMonth)parts.month, (GDateYear)parts.year))
        return false;
    GDate date = {0};
    g_date_set_dmy(&date, (GDateDay)parts.day, (GDateMonth)parts.month, (GDateYear)parts.year);
    *out = MIN_DAY + g_date_get_julian(&date) - 1;
    return true;
}

DayParts day_to_parts(Day day) {
    GDate date = {0};
    g_date_set_julian(&date, (guint32)MAX(0, day - MIN_DAY) + 1);
    return (DayParts){g_date_get_year(&date), g_date_get_month(&date), g_date_get_day(&date)};
}

// MIN_DAY is a Monday.
int day_get_weekday(Day day) {
    return (int)((day - MIN_DAY) % 7) + 1;
}

Day day_from_time(GTimeZone *zone, Time time) {
    return MIN_DAY + (time + zone_get_offset(zone, time) - MIN_DAY * DAY) / DAY;
}

bool day_parse(const char *text, Day *out) {
    static const char PATTERN[] = "0000-00-00";
    for (size_t i = 0; i < sizeof PATTERN; i++)
        if (PATTERN[i] == '0' ? !g_ascii_isdigit(text[i]) : text[i] != PATTERN[i])
            return false;
    return day_from_parts((DayParts){g_ascii_strtoll(text, NULL, 10), g_ascii_strtoll(text + 5, NULL, 10),
                                     g_ascii_strtoll(text + 8, NULL, 10)},
                          out);
}

TimeText day_format(Day day) {
    DayParts parts = day_to_parts(day);
    TimeText out;
    g_snprintf(out.text, sizeof out.text, "%04d-%02d-%02d", (int)parts.year, (int)parts.month,
               (int)parts.day);
    return out;
}
