#include "calendar/day_rule.h"

#include "base/text.h"

static const char *const ORDINALS[] = {"first", "second", "third", "fourth", "last", NULL};

enum { ORDINAL_LAST = 5, EVERY_WEEKDAY = 0xfe, LEAP_YEAR = 2000 };

// A day that recurs annually.
typedef struct {
    enum { ON_DATE, ON_WEEKDAY, ON_EASTER } kind;
    int month;
    int number; // the day of the month, or the ordinal of the weekday in the month
    int weekday;
} AnnualDay;

static bool parse_month_and_day(const char *month, const char *number, AnnualDay *out) {
    gint64 day_of_month;
    Day unused;
    if (!g_ascii_string_to_signed(number, 10, 1, 31, &day_of_month, NULL))
        return false;
    *out = (AnnualDay){ON_DATE, text_find_abbreviation(month, MONTH_NAMES), (int)day_of_month, 0};
    return day_from_parts((DayParts){LEAP_YEAR, out->month, out->number}, &unused);
}

static bool parse_annual_day(const char *text, AnnualDay *out) {
    g_auto(GStrv) words = g_strsplit(text, " ", 0);
    switch (g_strv_length(words)) {
    case 1:
        *out = (AnnualDay){.kind = ON_EASTER};
        return g_ascii_strcasecmp(text, "easter") == 0;
    case 2:
        return parse_month_and_day(words[0], words[1], out) || parse_month_and_day(words[1], words[0], out);
    case 4:
        *out = (AnnualDay){ON_WEEKDAY, text_find_abbreviation(words[3], MONTH_NAMES),
                           text_find_abbreviation(words[0], ORDINALS),
                           text_find_abbreviation(words[1], WEEKDAY_NAMES)};
        return out->month && out->number && out->weekday &&
               (g_ascii_strcasecmp(words[2], "of") == 0 || g_ascii_strcasecmp(words[2], "in") == 0);
    default:
        return false;
    }
}

// The Gregorian computus: the Sunday after the first full moon of spring.
static Day compute_easter(int64_t year) {
    int64_t golden = year % 19, century = year / 100;
    int64_t moon = (19 * golden + century - century / 4 - (8 * century + 13) / 25 + 15) % 30;
    if (moon == 29 || (moon == 28 && golden > 10))
        moon--;
    Day equinox = 0;
    day_from_parts((DayParts){year, 3, 21}, &equinox);
    return equinox + moon + 7 - day_get_weekday(equinox + moon) % 7;
}

// Returns false for February 29 of a non-leap year.
static bool resolve_annual_day(AnnualDay annual_day, int64_t year, Day *out) {
    if (annual_day.kind == ON_DATE)
        return day_from_parts((DayParts){year, annual_day.month, annual_day.number}, out);
    if (annual_day.kind == ON_EASTER) {
        *out = compute_easter(year);
        return true;
    }
    int week_start = annual_day.number == ORDINAL_LAST
                         ? g_date_get_days_in_month(annual_day.month, (GDateYear)year) - 6
                         : 7 * annual_day.number - 6;
    day_from_parts((DayParts){year, annual_day.month, week_start}, out);
    *out += (annual_day.weekday - day_get_weekday(*out) + 7) % 7;
    return true;
}

Weekdays weekdays_read(Fields *fields, const char *key, Weekdays fallback) {
    g_auto(GStrv) names = fields_read_strings(fields, key);
    Weekdays weekdays = 0;
    for (char **name = names; name && *name; name++) {
        int weekday = text_find_abbreviation(*name, WEEKDAY_NAMES);
        if (!weekday)
            fields_add_unknown_name_error(fields, key, "weekday", *name, WEEKDAY_NAMES);
        weekdays |= 1U << weekday;
    }
    return names ? weekdays : fallback;
}

void dates_read(Fields *fields, const YamlNode *node, GArray *days) {
    bool is_list = node && node->kind == YAML_LIST;
    for (guint i = 0; node && i < (is_list ? yaml_get_count(node) : 1); i++) {
        const YamlNode *item = is_list ? yaml_get_item(node, i) : node;
        Day day;
        if (item->kind == YAML_TEXT && day_parse(item->text, &day))
            g_array_append_val(days, day);
        else
            fields_take_error(
                fields, yaml_create_error(item, "a date must exist and be written as YYYY-MM-DD; a day that "
                                                "comes each year is written like {day: July 4}"));
    }
}

static bool days_contain(const GArray *days, Day day) {
    for (guint i = 0; i < days->len; i++)
        if (g_array_index(days, Day, i) == day)
            return true;
    return false;
}

static void read_annual_rule(Fields *rule, int64_t first_year, int64_t last_year, GArray *days) {
    g_autofree char *text = fields_read_string(rule, "day");
    int64_t from = fields_read_integer(rule, "from", FIRST_YEAR, LAST_YEAR, FIRST_YEAR);
    int64_t to = fields_read_integer(rule, "to", from, LAST_YEAR, LAST_YEAR);
    int64_t offset = fields_read_integer(rule, "offset", -180, 180, 0);
    int64_t weekend_offsets[] = {[6] = fields_read_integer(rule, "if_saturday", -6, 6, 0),
                                 [7] = fields_read_integer(rule, "if_sunday", -6, 6, 0)};
    Weekdays allowed_weekdays = weekdays_read(rule, "only", EVERY_WEEKDAY);
    g_autoptr(GArray) exceptions = g_array_new(false, false, sizeof(Day));
    dates_read(rule, fields_read_node(rule, "except"), exceptions);
    AnnualDay annual_day;
    if (!text || !parse_annual_day(text, &annual_day)) {
        fields_add_error(rule, "day",
                         "%s needs `dates`, or a `day` such as July 4, last Monday of May or Easter",
                         rule->title);
        return;
    }
    // An offset can move a day into the covered range from the adjacent years.
    for (int64_t year = MAX(from, first_year - 1); year <= MIN(to, last_year + 1); year++) {
        Day day = 0;
        if (!resolve_annual_day(annual_day, year, &day))
            continue;
        day += offset + weekend_offsets[day_get_weekday(day + offset)];
        if (weekdays_contain(allowed_weekdays, day) && !days_contain(exceptions, day))
            g_array_append_val(days, day);
    }
}

void day_rule_read(Fields *rule, int64_t first_year, int64_t last_year, GArray *days) {
    const YamlNode *dates = fields_read_node(rule, "dates");
    dates_read(rule, dates, days);
    if (!dates || fields_read_node(rule, "day"))
        read_annual_rule(rule, first_year, last_year, days);
}
