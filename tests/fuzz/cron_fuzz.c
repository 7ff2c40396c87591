// An expression that is accepted means what its values do when listed, and fires just when the clocks show
// them.
#include "fuzz.h"

#include "calendar/cron.h"

static void append_values(GString *out, uint64_t bits, int least, int most) {
    g_assert_true(bits && !(bits & ((UINT64_C(1) << least) - 1)) && !(bits >> most >> 1));
    for (int value = least; value <= most; value++)
        if (bits >> value & 1)
            g_string_append_printf(out, "%d,", value);
    out->str[out->len - 1] = ' ';
}

static void check_listed(const Cron *cron) {
    g_autoptr(GString) text = g_string_new(NULL);
    append_values(text, cron->minutes, 0, 59);
    append_values(text, cron->hours, 0, 23);
    append_values(text, cron->days, 1, 31);
    append_values(text, cron->months, 1, 12);
    append_values(text, cron->weekdays, 0, 7);
    Cron listed;
    g_assert_true(cron_parse(text->str, &listed, NULL));
    g_assert_true(listed.minutes == cron->minutes && listed.hours == cron->hours &&
                  listed.days == cron->days && listed.months == cron->months &&
                  listed.weekdays == cron->weekdays);
}

// GLib's calendar is the judge.
static bool shows(const Cron *cron, GTimeZone *zone, Time time) {
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(time / SECOND);
    g_autoptr(GDateTime) local = g_date_time_to_timezone(utc, zone);
    bool by_date = cron->days >> g_date_time_get_day_of_month(local) & 1;
    bool by_weekday = cron->weekdays >> g_date_time_get_day_of_week(local) & 1;
    return (cron->minutes >> g_date_time_get_minute(local) & cron->hours >> g_date_time_get_hour(local) &
            cron->months >> g_date_time_get_month(local) & 1) &&
           (cron->matches_either_day_field ? by_date || by_weekday : by_date && by_weekday);
}

static void check_firing(const Cron *cron, GTimeZone *zone, Time after) {
    Day day = day_from_time(zone, after);
    Time next = cron_get_next_on_day(cron, zone, day, after);
    g_assert_cmpint(next, >, after);
    if (next != FOREVER) {
        bool is_at_a_jump = zone_get_offset(zone, next - SECOND) < zone_get_offset(zone, next);
        g_assert_true(next % MINUTE == 0 && (shows(cron, zone, next) || is_at_a_jump));
    }
    Time soon = after + MINUTE;
    bool is_repeated = zone_get_offset(zone, soon - HOUR) > zone_get_offset(zone, soon);
    if (day_from_time(zone, soon) == day && shows(cron, zone, soon) &&
        (cron->has_wildcard_hour || !is_repeated))
        g_assert_cmpint(next, ==, soon);
}

static void fuzz(Slice input) {
    g_autofree char *text = g_strndup(input.data, input.length);
    g_autoptr(Error) error = NULL;
    Cron cron;
    if (!cron_parse(text, &cron, &error)) {
        g_assert_cmpint(error->code, ==, ERROR_INVALID_CONFIG);
        return;
    }
    check_listed(&cron);

    // The hours around the two changes of New York's clocks in 2026.
    static const Time CHANGES[] = {1772953200 * SECOND, 1793512800 * SECOND};
    g_autoptr(GTimeZone) zone = zone_find("America/New_York");
    for (size_t i = 0; i < G_N_ELEMENTS(CHANGES); i++)
        for (int step = -4; step <= 4; step++)
            check_firing(&cron, zone, CHANGES[i] + step * 30 * MINUTE - MINUTE);
}
