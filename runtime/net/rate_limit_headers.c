#include "net/rate_limit_headers.h"

#include "format/json/scan.h"
#include "net/headers.h"

// No quota window exceeds a month. A longer delay is a server error, but does not justify an immediate retry.
#define MAX_PLAUSIBLE_DELAY (32 * DAY)
#define FALLBACK_DELAY DAY

// Thresholds for epoch timestamps: as seconds, these would be delays of 31 and of 31,000 years.
#define MIN_EPOCH_SECONDS 1e9
#define MIN_EPOCH_MILLISECONDS 1e12

typedef struct {
    char text[96];
} ValueBuffer;

static ValueBuffer copy_value(Slice value) {
    ValueBuffer buffer = {""};
    if (value.length)
        memcpy(buffer.text, value.data, MIN(value.length, sizeof buffer.text - 1));
    return buffer;
}

// Returns the number at the start of `value`, as in "100, 100;w=60", or -1.
static double parse_leading_number(Slice value) {
    ValueBuffer buffer = copy_value(value);
    char *end = buffer.text;
    double number = g_ascii_isdigit(*end) ? g_ascii_strtod(buffer.text, &end) : -1;
    return strchr(",; ", *end) ? number : -1;
}

static int64_t parse_count(Slice value) {
    double number = parse_leading_number(value);
    return (int64_t)MIN(number, 1e18);
}

// Parses an HTTP date or an ISO 8601 time. Returns 0 if `value` is neither.
static Time parse_time(Slice value) {
    if (!value.length)
        return 0;
    if (g_ascii_isalpha(*value.data))
        return header_parse_date(value);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) iso = g_date_time_new_from_iso8601(copy_value(value).text, utc);
    return iso ? g_date_time_to_unix(iso) * SECOND + g_date_time_get_microsecond(iso) : 0;
}

static Duration clamp_delay(Duration delay) {
    return delay > MAX_PLAUSIBLE_DELAY ? FALLBACK_DELAY : delay > 0 ? delay : -1;
}

static Duration convert_to_delay(double number, ResetUnit unit, Time now) {
    if (unit == RESET_AUTO)
        unit = number >= MIN_EPOCH_MILLISECONDS ? RESET_EPOCH_MS
               : number >= MIN_EPOCH_SECONDS    ? RESET_EPOCH
                                                : RESET_SECONDS;
    Duration duration = duration_from_seconds(unit == RESET_EPOCH_MS ? number / 1000 : number);
    return clamp_delay(unit == RESET_SECONDS ? duration : duration - now);
}

// Returns 0 if `value` is empty or invalid, and a negative delay if the time has passed.
static Duration parse_delay(Slice value, ResetUnit unit, Time now) {
    double number = parse_leading_number(value);
    Duration duration;
    if (number >= 0)
        return convert_to_delay(number, unit, now);
    if (duration_parse(copy_value(value).text, &duration)) // "6m0s"
        return clamp_delay(duration);
    Time time = parse_time(value);
    return time ? clamp_delay(time - now) : 0;
}

typedef struct {
    Slice date, age, retry_after, limit, remaining, reset, reset_after;
} RawHeaders;

static bool strip_name_prefix(HeaderCursor *field, const char *prefix) {
    size_t length = strlen(prefix);
    if (field->name.length < length || g_ascii_strncasecmp(field->name.data, prefix, length) != 0)
        return false;
    field->name = (Slice){field->name.data + length, field->name.length - length};
    return true;
}

// Of several policies, keeps the strictest: the lowest remaining count, and then the latest reset.
static void keep_stricter_policy(RawHeaders *fields, RawHeaders policy) {
    int64_t remaining_count = parse_count(policy.remaining), current_count = parse_count(fields->remaining);
    if (remaining_count < 0 || (current_count >= 0 && remaining_count > current_count) ||
        (remaining_count == current_count &&
         parse_leading_number(policy.reset) < parse_leading_number(fields->reset)))
        return;
    fields->remaining = policy.remaining;
    fields->reset = policy.reset;
    if (policy.limit.length)
        fields->limit = policy.limit;
}

// The IETF field, as `"day";r=50;t=30, "minute";r=5;t=2` or the earlier `limit=100, remaining=50, reset=30`.
static void read_ietf_field(RawHeaders *fields, Slice value) {
    RawHeaders policy = {0};
    for (const char *at = value.data, *end = at + value.length; at < end;) {
        const char *name = at;
        while (at < end && !strchr("=,; ", *at))
            at++;
        HeaderCursor parameter = {.name = {name, at - name}};
        Slice parameter_value = at < end && *at == '=' ? (Slice){at + 1, end - at - 1} : (Slice){0};
        if (header_has_name(&parameter, "r") || header_has_name(&parameter, "remaining"))
            policy.remaining = parameter_value;
        else if (header_has_name(&parameter, "t") || header_has_name(&parameter, "reset"))
            policy.reset = parameter_value;
        else if (header_has_name(&parameter, "limit"))
            policy.limit = parameter_value;
        else if (parameter.name.length && at < end && *at == ';' && (name == value.data || name[-1] != '=')) {
            keep_stricter_policy(fields, policy);
            policy = (RawHeaders){0};
        }
        at++;
    }
    keep_stricter_policy(fields, policy);
}

static void read_rate_field(RawHeaders *fields, const HeaderCursor *suffix) {
    if (header_has_name(suffix, ""))
        read_ietf_field(fields, suffix->value);
    else if (header_has_name(suffix, "-limit"))
        fields->limit = suffix->value;
    else if (header_has_name(suffix, "-remaining"))
        fields->remaining = suffix->value;
    else if (header_has_name(suffix, "-reset"))
        fields->reset = suffix->value;
    else if (header_has_name(suffix, "-reset-after"))
        fields->reset_after = suffix->value;
}

static RawHeaders find_fields(Slice headers) {
    RawHeaders fields = {0};
    for (HeaderCursor field = {.remaining = headers}; headers_next(&field);) {
        bool is_custom = strip_name_prefix(&field, "x-"); // an X-Date may be the date of the data
        if (!is_custom && header_has_name(&field, "date"))
            fields.date = field.value;
        else if (!is_custom && header_has_name(&field, "age"))
            fields.age = field.value;
        else if (header_has_name(&field, "retry-after"))
            fields.retry_after = field.value;
        else if (strip_name_prefix(&field, "ratelimit") || strip_name_prefix(&field, "rate-limit"))
            read_rate_field(&fields, &field);
    }
    return fields;
}

RateLimitHeaders rate_limit_headers_parse(Slice headers, ResetUnit reset_unit, Time now) {
    RawHeaders fields = find_fields(headers);
    bool is_uncached = parse_leading_number(fields.age) <= 0;
    Time date = is_uncached ? parse_time(fields.date) : 0;
    RateLimitHeaders parsed = {.date = MAX(date, 0)};
    if (parsed.date)
        now = parsed.date;
    if (fields.retry_after.length) {
        Duration delay = parse_delay(fields.retry_after, RESET_AUTO, now);
        parsed.retry_after = MAX(delay, 0);
    }
    int64_t remaining_count = is_uncached && fields.remaining.length ? parse_count(fields.remaining) : -1;
    if (remaining_count >= 0) {
        int64_t max = parse_count(fields.limit);
        Duration reset_in = fields.reset_after.length ? parse_delay(fields.reset_after, RESET_SECONDS, now)
                                                      : parse_delay(fields.reset, reset_unit, now);
        parsed.report = (RateReport){true, remaining_count, MAX(max, 0), reset_in};
    }
    return parsed;
}

Duration rate_limit_parse_body_delay(Slice value, Time now) {
    static const char *const names[] = {"retryAfterSeconds", "retry_after_s", "retry_after_seconds",
                                        "retry_after"};
    Slice objects[] = {value, value};
    json_get_member(value, "error", &objects[1]);
    for (size_t i = 0; i < G_N_ELEMENTS(objects) * G_N_ELEMENTS(names); i++) {
        Slice field;
        double seconds;
        if (json_get_member(objects[i % 2], names[i / 2], &field) && json_parse_number(field, &seconds)) {
            Duration delay = convert_to_delay(seconds, RESET_AUTO, now);
            return MAX(delay, 0);
        }
    }
    return 0;
}
