#include "calendar/calendar.h"

#include "base/embedded.h"
#include "calendar/day_rule.h"
#include "config/layers.h"

#define BUILT_IN_DIRECTORY "calendars/"
#define BUILT_IN_SUFFIX ".yaml"

enum { MONDAY_TO_FRIDAY = 0x3e };

// `open` and `close` are minutes after midnight. `close` is 0 on a day when the market is closed.
typedef struct {
    int open, close;
    const char *name;
} Hours;

struct Calendar {
    char *name;
    YamlNode *source; // owns the strings of `Hours.name`
    GTimeZone *zone;
    Hours regular_hours;
    int64_t first_year, last_year;
    Day first_day, last_day;
    Hours *days; // from `first_day` to `last_day`
};

typedef enum { LATE_OPEN, EARLY_CLOSE, HOLIDAY, OVERRIDE_KIND_COUNT } OverrideKind;

static const struct {
    const char *key, *description;
} OVERRIDES[] = {
    [LATE_OPEN] = {"late_opens", "a late open"},
    [EARLY_CLOSE] = {"early_closes", "an early close"},
    [HOLIDAY] = {"holidays", "a holiday"},
};

static int read_time_of_day(Fields *fields, const char *key) {
    g_autofree char *text = fields_read_required_string(fields, key);
    if (!text)
        return 0;
    if (!g_regex_match_simple("^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$", text, 0, 0)) {
        fields_add_error(fields, key, "`%s` must be a time on the 24-hour clock, such as 16:00", key);
        return 0;
    }
    char *colon;
    int64_t hour = g_ascii_strtoll(text, &colon, 10);
    return (int)(hour * 60 + g_ascii_strtoll(colon + 1, NULL, 10));
}

static void apply_override(Calendar *calendar, OverrideKind kind, const char *name, int minute_of_day,
                           const GArray *days) {
    for (guint i = 0; i < days->len; i++) {
        Day day = g_array_index(days, Day, i);
        if (day < calendar->first_day || day > calendar->last_day)
            continue;
        Hours *hours = &calendar->days[day - calendar->first_day];
        if (!hours->close)
            continue;
        hours->name = name;
        if (kind == LATE_OPEN)
            hours->open = MAX(hours->open, minute_of_day);
        else
            hours->close = minute_of_day > hours->open ? MIN(hours->close, minute_of_day) : 0;
    }
}

static void read_override(Calendar *calendar, Fields *calendar_fields, OverrideKind kind, const char *name,
                          const YamlNode *node) {
    g_autoptr(GArray) days = g_array_new(false, false, sizeof(Day));
    int minute_of_day = 0;
    if (kind == HOLIDAY && node->kind != YAML_MAP) {
        dates_read(calendar_fields, node, days);
    } else {
        Fields rule = fields_open_into(calendar_fields->errors, node, OVERRIDES[kind].description);
        day_rule_read(&rule, calendar->first_year, calendar->last_year, days);
        minute_of_day = kind == HOLIDAY ? 0 : read_time_of_day(&rule, "at");
        if (kind != HOLIDAY && fields_are_valid(calendar_fields) &&
            (minute_of_day <= calendar->regular_hours.open || minute_of_day >= calendar->regular_hours.close))
            fields_add_error(&rule, "at", "`at` must be between `open` and `close`, on the 24-hour clock");
        fields_close(&rule, NULL);
    }
    apply_override(calendar, kind, name, minute_of_day, days);
}

static void read_regular_days(Calendar *calendar, Fields *fields) {
    static const char *const REQUIRED[] = {"zone", "from", "to"};
    for (size_t i = 0; i < G_N_ELEMENTS(REQUIRED); i++)
        fields_require(fields, REQUIRED[i]);
    calendar->zone = fields_read_zone(fields, "zone");
    calendar->first_year = fields_read_integer(fields, "from", FIRST_YEAR, LAST_YEAR, FIRST_YEAR);
    calendar->last_year =
        fields_read_integer(fields, "to", calendar->first_year, LAST_YEAR, calendar->first_year);
    calendar->regular_hours.open = read_time_of_day(fields, "open");
    calendar->regular_hours.close = read_time_of_day(fields, "close");
    if (fields_are_valid(fields) && calendar->regular_hours.close <= calendar->regular_hours.open)
        fields_add_error(fields, "close", "`close` must be later than `open`, on the 24-hour clock");

    Weekdays weekdays = weekdays_read(fields, "weekdays", MONDAY_TO_FRIDAY);
    day_from_parts((DayParts){calendar->first_year, 1, 1}, &calendar->first_day);
    day_from_parts((DayParts){calendar->last_year, 12, 31}, &calendar->last_day);
    calendar->days = g_new0(Hours, calendar->last_day - calendar->first_day + 1);
    for (Day day = calendar->first_day; day <= calendar->last_day; day++)
        if (weekdays_contain(weekdays, day))
            calendar->days[day - calendar->first_day] = calendar->regular_hours;
}

// Takes ownership of `source`. Returns NULL if it appends to `errors`.
static Calendar *calendar_read(const char *name, YamlNode *source, GPtrArray *errors) {
    g_autoptr(Calendar) calendar = g_new0(Calendar, 1);
    calendar->name = g_strdup(name);
    calendar->source = source;
    Fields fields = fields_open_into(errors, source, "a calendar");
    read_regular_days(calendar, &fields);
    for (OverrideKind kind = 0; kind < OVERRIDE_KIND_COUNT; kind++) {
        const YamlNode *rules = fields_read_map(&fields, OVERRIDES[kind].key);
        for (guint i = 0; i < yaml_get_count(rules); i++)
            if (yaml_has_value(yaml_get_item(rules, i)))
                read_override(calendar, &fields, kind, yaml_get_key(rules, i)->text, yaml_get_item(rules, i));
    }
    return fields_close(&fields, NULL) ? g_steal_pointer(&calendar) : NULL;
}

// Returns a new reference to the merged layers of the calendar `name`, or NULL if no layer defines it.
static YamlNode *find_source(const Config *config, const char *name) {
    g_autofree char *path = g_strconcat(BUILT_IN_DIRECTORY, name, BUILT_IN_SUFFIX, NULL);
    g_autofree char *source_name = g_strconcat("built-in ", path, NULL);
    const EmbeddedFile *file = embedded_find(path);
    YamlNode *source = file ? yaml_parse(file->content, source_name, NULL) : NULL;
    const GPtrArray *layers = config_get_calendars(config);
    g_autoptr(GPtrArray) dropped_keys = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < layers->len; i++) {
        const YamlNode *layer = yaml_get(g_ptr_array_index(layers, i), name);
        if (!layer)
            continue;
        g_autoptr(YamlNode) base_layer = source;
        source = layers_merge(base_layer, layer, dropped_keys);
    }
    return source;
}

static void add_configured_names(const Config *config, GPtrArray *names) {
    const GPtrArray *layers = config_get_calendars(config);
    for (guint i = 0; i < layers->len; i++) {
        const YamlNode *layer = g_ptr_array_index(layers, i);
        for (guint j = 0; j < yaml_get_count(layer); j++)
            if (!g_ptr_array_find_with_equal_func(names, yaml_get_key(layer, j)->text, g_str_equal, NULL))
                g_ptr_array_add(names, g_strdup(yaml_get_key(layer, j)->text));
    }
}

static Error *create_unknown_calendar_error(const Config *config, const char *name) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, g_free, true);
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        char *built_in = embedded_extract_name(file, BUILT_IN_DIRECTORY, BUILT_IN_SUFFIX);
        if (built_in)
            g_ptr_array_add(names, built_in);
    }
    add_configured_names(config, names);
    return error_append_suggestion(error_new(ERROR_INVALID_CONFIG, "unknown calendar `%s`", name), name,
                                   (const char *const *)names->pdata);
}

Calendar *calendar_load(const Config *config, const char *name, Error **error) {
    YamlNode *source = find_source(config, name);
    if (!source) {
        error_propagate(error, create_unknown_calendar_error(config, name));
        return NULL;
    }
    g_autoptr(GPtrArray) errors = error_list_new();
    Calendar *calendar = calendar_read(name, source, errors);
    if (!calendar)
        error_propagate(error, g_ptr_array_steal_index(errors, 0));
    return calendar;
}

void calendar_free(Calendar *calendar) {
    if (!calendar)
        return;
    g_free(calendar->name);
    yaml_unref(calendar->source);
    g_clear_pointer(&calendar->zone, g_time_zone_unref);
    g_free(calendar->days);
    g_free(calendar);
}

void calendars_check(const Config *config, GPtrArray *errors) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    add_configured_names(config, names);
    for (guint i = 0; i < names->len; i++) {
        const char *name = g_ptr_array_index(names, i);
        calendar_free(calendar_read(name, find_source(config, name), errors));
    }
}

GTimeZone *calendar_get_zone(const Calendar *calendar) {
    return calendar->zone;
}

static const Hours *get_hours(const Calendar *calendar, Day day, Error **error) {
    if (day >= calendar->first_day && day <= calendar->last_day)
        return &calendar->days[day - calendar->first_day];
    fail(error, ERROR_INVALID_INPUT,
         "the calendar %s covers %d to %d, not %s; to extend it, set calendars.%s.%s in ration.yaml and "
         "add those years' closures",
         calendar->name, (int)calendar->first_year, (int)calendar->last_year, day_format(day).text,
         calendar->name, day < calendar->first_day ? "from" : "to");
    return NULL;
}

bool calendar_get_day(const Calendar *calendar, Day day, TradingDay *out, Error **error) {
    const Hours *hours = get_hours(calendar, day, error);
    if (!hours)
        return false;
    *out = (TradingDay){.is_open = hours->close > 0, .name = hours->name};
    if (out->is_open) {
        out->closes_early = hours->close < calendar->regular_hours.close;
        out->open = zone_local_to_utc(calendar->zone, day * DAY + hours->open * MINUTE);
        out->close = zone_local_to_utc(calendar->zone, day * DAY + hours->close * MINUTE);
    }
    return true;
}

bool calendar_advance(const Calendar *calendar, Day *day, int64_t count, Error **error) {
    int step = count < 0 ? -1 : 1;
    while (count != 0) {
        const Hours *hours = get_hours(calendar, *day += step, error);
        if (!hours)
            return false;
        if (hours->close)
            count -= step;
    }
    return true;
}
