#include "base/time.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

static const struct {
    const char *names[5];
    Duration length;
} UNITS[] = {
    {{"ms"}, MILLISECOND},
    {{"s", "sec", "second", "seconds"}, SECOND},
    {{"m", "min", "minute", "minutes"}, MINUTE},
    {{"h", "hr", "hour", "hours"}, HOUR},
    {{"d", "day", "days"}, DAY},
    {{"w", "week", "weeks"}, 7 * DAY},
};

static Duration find_unit(const char *name, size_t length) {
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++)
        for (const char *const *known = UNITS[i].names; *known; known++)
            if (strlen(*known) == length && g_ascii_strncasecmp(*known, name, length) == 0)
                return UNITS[i].length;
    return 0;
}

bool duration_parse(const char *text, Duration *out) {
    double total = 0;
    const char *at = text;
    do {
        char *end;
        double count = g_ascii_strtod(at, &end);
        if (end == at || (size_t)(end - at) != strspn(at, "0123456789."))
            return false;
        bool is_unitless = at == text && !*end;
        at = end + strspn(end, " ");
        size_t unit_length = 0;
        while (g_ascii_isalpha(at[unit_length]))
            unit_length++;
        Duration unit = is_unitless ? SECOND : find_unit(at, unit_length);
        if (!unit)
            return false;
        total += count * (double)unit;
        at += unit_length + strspn(at + unit_length, " ");
    } while (*at);
    if (total >= (double)FOREVER)
        return false;
    *out = llround(total);
    return true;
}

Duration duration_from_seconds(double seconds) {
    double microseconds = ceil(seconds * SECOND);
    if (microseconds >= (double)FOREVER)
        return FOREVER;
    return microseconds > 0 ? (Duration)microseconds : 0;
}

double duration_to_seconds(Duration duration) {
    return (double)duration / SECOND;
}

static int64_t divide_rounding_up(int64_t amount, int64_t unit) {
    return amount / unit + (amount % unit > 0);
}

TimeText duration_format(Duration duration) {
    static const struct {
        Duration length;
        const char *name;
    } steps[] = {{DAY, "d"}, {HOUR, "h"}, {MINUTE, "min"}, {SECOND, "s"}};
    TimeText out;
    for (size_t i = 0; i + 1 < G_N_ELEMENTS(steps); i++) {
        int64_t minor_unit_count = divide_rounding_up(duration, steps[i + 1].length);
        int64_t ratio = steps[i].length / steps[i + 1].length;
        if (duration < steps[i].length)
            continue;
        int used =
            g_snprintf(out.text, sizeof out.text, "%" PRId64 " %s", minor_unit_count / ratio, steps[i].name);
        if (minor_unit_count % ratio)
            g_snprintf(out.text + used, sizeof out.text - used, " %" PRId64 " %s", minor_unit_count % ratio,
                       steps[i + 1].name);
        return out;
    }
    bool is_subsecond = duration > 0 && duration < SECOND;
    g_snprintf(out.text, sizeof out.text, "%" PRId64 " %s",
               divide_rounding_up(MAX(duration, 0), is_subsecond ? MILLISECOND : SECOND),
               is_subsecond ? "ms" : "s");
    return out;
}

TimeText time_format(Time time) {
    TimeText out = {""};
    time_t seconds = divide_rounding_up(time, SECOND);
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(out.text, sizeof out.text, "%4Y-%m-%dT%H:%M:%SZ", &parts);
    return out;
}

TimeText time_format_floor(Time time) {
    return time_format(time - time % SECOND);
}

// Converts a name such as "america/new york" to the zone database's capitalization. A name without a region,
// such as UTC, becomes upper case.
static char *normalize_zone_name(const char *zone) {
    char *name = g_strdelimit(g_strdup(zone), " ", '_');
    bool has_region = strchr(name, '/');
    for (char *at = name; *at; at++)
        *at = !has_region || at == name || !g_ascii_isalpha(at[-1]) ? g_ascii_toupper(*at)
                                                                    : g_ascii_tolower(*at);
    return name;
}

// EST has no daylight saving time, and UTC+2 would be parsed as in POSIX: two hours behind UTC.
static bool is_unambiguous_zone(const char *name) {
    return strchr(name, '/') || *name == '+' || *name == '-' || g_str_equal(name, "UTC") ||
           g_str_equal(name, "GMT");
}

GTimeZone *zone_find(const char *name) {
    g_autofree char *normalized = normalize_zone_name(name);
    if (!is_unambiguous_zone(normalized))
        return NULL;
    GTimeZone *zone = g_time_zone_new_identifier(name);
    return zone ? zone : g_time_zone_new_identifier(normalized);
}

Duration zone_get_offset(GTimeZone *zone, Time time) {
    if (!zone)
        return 0;
    int interval = g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, time / SECOND);
    return g_time_zone_get_offset(zone, interval) * SECOND;
}

Time zone_local_to_utc(GTimeZone *zone, Time local) {
    Duration before = zone_get_offset(zone, local - DAY);
    Duration after = zone_get_offset(zone, local + DAY);
    return zone_get_offset(zone, local - before) == before || zone_get_offset(zone, local - after) != after
               ? local - before
               : local - after;
}
