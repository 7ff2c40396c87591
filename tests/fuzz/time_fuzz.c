// Durations, days and moments read back from how they are written, and a wait is never understated.
#include "fuzz.h"

#include "base/day.h"

static void check_duration(const char *text, Duration duration) {
    g_assert_true(duration >= 0 && duration < FOREVER);
    if (duration > 100 * 365 * DAY) // where a double stops counting microseconds
        return;
    Duration shown, longer;
    g_assert_true(duration_parse(duration_format(duration).text, &shown));
    g_assert_true(shown >= duration && shown < duration + CLAMP(duration, MILLISECOND, HOUR));
    g_autofree char *sum = g_strconcat("1h ", text, NULL);
    if (duration_parse(sum, &longer))
        g_assert_cmpint(ABS(longer - HOUR - duration), <=, 1);
}

static void check_day(const char *text, Day day) {
    g_assert_cmpstr(day_format(day).text, ==, text);
    g_autofree char *noon = g_strconcat(text, "T12:00:00Z", NULL);
    g_autoptr(GDateTime) judge = g_date_time_new_from_iso8601(noon, NULL);
    Time time = g_date_time_to_unix(judge) * SECOND;
    g_assert_cmpint(time, ==, day * DAY + 12 * HOUR);
    g_assert_cmpint(day_from_time(NULL, time), ==, day);
    g_assert_cmpint(day_get_weekday(day), ==, g_date_time_get_day_of_week(judge));
    g_assert_cmpstr(time_format(time).text, ==, noon);
    g_assert_cmpstr(time_format(time - 1).text, ==, noon);
}

static void fuzz(Slice input) {
    g_autofree char *text = g_strndup(input.data, input.length);
    Duration duration;
    Day day;
    if (duration_parse(text, &duration))
        check_duration(text, duration);
    if (day_parse(text, &day))
        check_day(text, day);
}
