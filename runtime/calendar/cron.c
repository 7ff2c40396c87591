#include "calendar/cron.h"

#include <string.h>

#include "base/text.h"

enum { FIELD_COUNT = 5, SUNDAY = 7 };

typedef struct {
    const char *description;
    int min, max;
    const char *const *names; // of the values from 1, or NULL
} CronField;

static const CronField FIELDS[FIELD_COUNT] = {
    {"minute", 0, 59, NULL},
    {"hour", 0, 23, NULL},
    {"day of the month", 1, 31, NULL},
    {"month", 1, 12, MONTH_NAMES},
    {"day of the week", 0, SUNDAY, WEEKDAY_NAMES},
};

static const char *const MACRO_NAMES[] = {"@yearly", "@annually", "@monthly", "@weekly",
                                          "@daily",  "@midnight", "@hourly",  NULL};
static const char *const MACRO_EXPANSIONS[] = {"0 0 1 1 *", "0 0 1 1 *", "0 0 1 * *", "0 0 * * 0",
                                               "0 0 * * *", "0 0 * * *", "0 * * * *"};

static bool has_bit(uint64_t bits, int64_t value) {
    return bits >> value & 1;
}

static bool parse_number(const char *token, int min, int max, int *out) {
    guint64 number = 0;
    bool is_number = g_ascii_string_to_unsigned(token, 10, min, max, &number, NULL);
    *out = (int)number;
    return is_number;
}

static bool parse_value(const CronField *field, const char *token, int *out, Error **error) {
    int index = field->names ? text_find_abbreviation(token, field->names) : 0;
    if (index) {
        *out = field->max == SUNDAY ? index % SUNDAY : index; // so that a range can start with `sun`
        return true;
    }
    if (parse_number(token, field->min, field->max, out))
        return true;
    return fail(error, ERROR_INVALID_CONFIG, "the %s must be from %d to %d%s, not `%s`", field->description,
                field->min, field->max, field->names ? " or a name" : "", token);
}

// Terminates `text` at `separator` and returns the text after it, or NULL if there is no separator.
static char *split_at(char *text, char separator) {
    char *at = strchr(text, separator);
    if (at)
        *at++ = '\0';
    return at;
}

// Parses "*", "5" or "1-5", with or without "/STEP".
static bool parse_range(const CronField *field, char *range, uint64_t *bits, Error **error) {
    const char *step_text = split_at(range, '/'), *end = split_at(range, '-');
    int first = field->min, last = field->max, step = 1, max_step = field->max - field->min + 1;
    if ((end || !g_str_equal(range, "*")) &&
        (!parse_value(field, range, &first, error) ||
         ((end || !step_text) && !parse_value(field, end ? end : range, &last, error))))
        return false;
    if (step_text && !parse_number(step_text, 1, max_step, &step))
        return fail(error, ERROR_INVALID_CONFIG,
                    "a step of the %s must be from 1 to %d, not `%s`; `every` takes any interval",
                    field->description, max_step, step_text);
    if (field->max == SUNDAY && last == 0 && first > 0)
        last = SUNDAY;
    if (first > last)
        return fail(error, ERROR_INVALID_CONFIG,
                    "the range `%s-%s` runs backwards; write it as two, with a comma", range, end);
    for (int value = 0; value <= last; value++)
        if (value >= first && (value - first) % step == 0)
            *bits |= UINT64_C(1) << value;
    return true;
}

static bool parse_field(const CronField *field, const char *token, uint64_t *bits, Error **error) {
    g_auto(GStrv) ranges = g_strsplit(token, ",", -1);
    for (char **range = ranges; *range; range++)
        if (!parse_range(field, *range, bits, error))
            return false;
    return true;
}

// Whether any date matches. Weekdays need no check: every date falls on each weekday in some year.
static bool matches_any_date(const Cron *cron) {
    enum { LEAP_YEAR = 2000 };
    Day found;
    for (int month = 1; month <= 12; month++)
        for (int day = 1; has_bit(cron->months, month) && day <= 31; day++)
            if (has_bit(cron->days, day) && day_from_parts((DayParts){LEAP_YEAR, month, day}, &found))
                return true;
    return cron->matches_either_day_field;
}

static bool parse_cron_macro(const char *name, Cron *out, Error **error) {
    for (size_t i = 0; MACRO_NAMES[i]; i++)
        if (g_str_equal(MACRO_NAMES[i], name))
            return cron_parse(MACRO_EXPANSIONS[i], out, error);
    return error_propagate(
        error, error_append_suggestion(error_new(ERROR_INVALID_CONFIG, "unknown schedule macro `%s`", name),
                                       name, MACRO_NAMES));
}

bool cron_parse(const char *text, Cron *out, Error **error) {
    g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
    if (*lower == '@')
        return parse_cron_macro(lower, out, error);
    const char *tokens[FIELD_COUNT];
    int field_count = 0;
    for (char *remaining, *token = strtok_r(lower, " \t", &remaining); token;
         token = strtok_r(NULL, " \t", &remaining), field_count++)
        if (field_count < FIELD_COUNT)
            tokens[field_count] = token;
    if (field_count != FIELD_COUNT)
        return fail(
            error, ERROR_INVALID_CONFIG,
            "it takes five fields (minute, hour, day, month, weekday) such as \"30 9 * * mon-fri\", not %d",
            field_count);

    *out = (Cron){.matches_either_day_field = *tokens[2] != '*' && *tokens[4] != '*',
                  .has_wildcard_hour = *tokens[1] == '*'};
    uint64_t *bits[] = {&out->minutes, &out->hours, &out->days, &out->months, &out->weekdays};
    for (int i = 0; i < FIELD_COUNT; i++)
        if (!parse_field(&FIELDS[i], tokens[i], bits[i], error))
            return false;
    out->weekdays |= (out->weekdays & 1) << SUNDAY;
    return matches_any_date(out) ||
           fail(error, ERROR_INVALID_CONFIG, "it can never fire, since none of its months has such a day");
}

static bool matches_day(const Cron *cron, Day day) {
    DayParts parts = day_to_parts(day);
    bool by_date = has_bit(cron->days, parts.day), by_weekday = has_bit(cron->weekdays, day_get_weekday(day));
    return has_bit(cron->months, parts.month) &&
           (cron->matches_either_day_field ? by_date || by_weekday : by_date && by_weekday);
}

// A change of a zone's UTC offset near a day.
typedef struct {
    Duration before, after;
    Time at; // FOREVER if the offset does not change
} OffsetTransition;

static OffsetTransition find_transition(GTimeZone *zone, Day day) {
    Time low = (day - 1) * DAY, high = (day + 2) * DAY;
    OffsetTransition transition = {zone_get_offset(zone, low), zone_get_offset(zone, high), FOREVER};
    if (transition.before == transition.after)
        return transition;
    while (high - low > SECOND) {
        Time middle = low + (high - low) / SECOND / 2 * SECOND;
        *(zone_get_offset(zone, middle) == transition.before ? &low : &high) = middle;
    }
    transition.at = high;
    return transition;
}

static Time resolve_local_time(const Cron *cron, OffsetTransition transition, Time local, Time after) {
    Time first = local - transition.before, second = local - transition.after;
    if (!cron->has_wildcard_hour) {
        Time resolved = first < transition.at ? first : MAX(second, transition.at);
        return resolved > after ? resolved : FOREVER;
    }
    if (first < transition.at && first > after)
        return first;
    return second >= transition.at && second > after ? second : FOREVER;
}

Time cron_get_next_on_day(const Cron *cron, GTimeZone *zone, Day day, Time after) {
    if (!matches_day(cron, day))
        return FOREVER;
    OffsetTransition transition = find_transition(zone, day);
    Time next = FOREVER;
    for (int hour = 0; hour < 24; hour++) {
        for (int minute = 0; has_bit(cron->hours, hour) && minute < 60; minute++) {
            if (!has_bit(cron->minutes, minute))
                continue;
            Time timestamp =
                resolve_local_time(cron, transition, day * DAY + hour * HOUR + minute * MINUTE, after);
            next = MIN(next, timestamp);
        }
    }
    return next;
}
