#include "calendar/schedule.h"

#include "quota/window.h"

// The 29th of February can take 40 years to fall on the same day of the week again.
enum { MAX_SEARCH_DAYS = 41 * 366 };

static bool parse_market_time(const char *text, Schedule *out, Error **error) {
    g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
    bool is_open = g_str_has_prefix(lower, "open"), is_close = g_str_has_prefix(lower, "close");
    out->kind = is_open ? SCHEDULE_AT_OPEN : SCHEDULE_AT_CLOSE;
    char *offset = is_open || is_close ? g_strchug(lower + strlen(is_open ? "open" : "close")) : NULL;
    if (offset && !*offset)
        return true;
    // A number without a unit is rejected: it would mean seconds, where minutes are most likely intended.
    if (!offset || !strchr("+-", *offset) || !g_ascii_isalpha(offset[strlen(offset) - 1]) ||
        !duration_parse(g_strchug(offset + 1), &out->duration) || out->duration > DAY)
        return fail(error, ERROR_INVALID_CONFIG,
                    "it takes open or close, with an offset of up to a day, such as open-30m or close+15m");
    if (*offset == '-')
        out->duration = -out->duration;
    return true;
}

bool schedule_parse(const Job *job, const Calendar *calendar, Schedule *out, Error **error) {
    *out = (Schedule){
        .kind = job->cron    ? SCHEDULE_CRON
                : job->every ? SCHEDULE_INTERVAL
                             : SCHEDULE_AFTER_JOBS,
        .duration = job->every,
        .zone = job->zone || !calendar ? job->zone : calendar_get_zone(calendar),
        .calendar = calendar,
    };
    g_autoptr(Error) parse_error = NULL;
    if (job->cron ? cron_parse(job->cron, &out->cron, &parse_error)
                  : !job->at || parse_market_time(job->at, out, &parse_error))
        return true;
    const char *key = job->cron ? "cron" : "at";
    return yaml_fail(error, yaml_get(job->source, key), "`%s`: %s", key, parse_error->message);
}

// Whole days start at the zone's midnight. Other intervals count from 1970, so every scheduler agrees on
// them.
static Time get_next_interval(const Schedule *schedule, Time after) {
    if (schedule->duration % DAY == 0)
        return window_get_containing(schedule->duration, schedule->zone, after).end;
    return (after / schedule->duration + 1) * schedule->duration;
}

static Time get_next_interval_on_day(const Schedule *schedule, Day day, Time after) {
    Time next = get_next_interval(schedule, MAX(after, zone_local_to_utc(schedule->zone, day * DAY) - 1));
    return day_from_time(schedule->zone, next) == day ? next : FOREVER;
}

static Time get_next_on_day(const Schedule *schedule, Day day, Time after) {
    TradingDay hours = {0};
    if (schedule->calendar && (!calendar_get_day(schedule->calendar, day, &hours, NULL) || !hours.is_open))
        return FOREVER;
    if (schedule->kind == SCHEDULE_CRON)
        return cron_get_next_on_day(&schedule->cron, schedule->zone, day, after);
    if (schedule->kind == SCHEDULE_INTERVAL)
        return get_next_interval_on_day(schedule, day, after);
    Time due = (schedule->kind == SCHEDULE_AT_OPEN ? hours.open : hours.close) + schedule->duration;
    return due > after ? due : FOREVER;
}

Time schedule_get_next(const Schedule *schedule, Time after) {
    if (schedule->kind == SCHEDULE_AFTER_JOBS)
        return FOREVER;
    if (schedule->kind == SCHEDULE_INTERVAL && !schedule->calendar)
        return get_next_interval(schedule, after);
    // A zone and an offset can each move a day's time into another day of UTC.
    Day first = after / DAY - 2, last = MIN(first + MAX_SEARCH_DAYS, MAX_DAY - 2);
    for (Day day = first; day < last; day++) {
        Time next = get_next_on_day(schedule, day, after);
        if (next == FOREVER)
            continue;
        // An offset transition backwards across midnight interleaves the times of two days.
        Time tomorrow = get_next_on_day(schedule, day + 1, after);
        return MIN(next, tomorrow);
    }
    return FOREVER;
}

Time schedule_get_last(const Schedule *schedule, Time after, Time until) {
    Time last = schedule_get_next(schedule, after);
    for (Time next; (next = schedule_get_next(schedule, last)) <= until;) {
        Time middle = next + (until - next) / 2, after_middle = schedule_get_next(schedule, middle);
        last = after_middle <= until ? after_middle : next;
        if (after_middle > until)
            until = middle;
    }
    return last;
}

char *schedule_describe(const Job *job) {
    GString *text = g_string_new(job->cron ? job->cron : job->at);
    g_autofree char *upstream_names = job->after ? g_strjoinv(" and ", job->after) : NULL;
    if (job->every)
        g_string_printf(text, "every %s", duration_format(job->every).text);
    if (upstream_names)
        g_string_printf(text, "after %s", upstream_names);
    if (job->zone)
        g_string_append_printf(text, ", %s", g_time_zone_get_identifier(job->zone));
    if (job->calendar)
        g_string_append_printf(text, ", %s", job->calendar);
    return g_string_free(text, false);
}
