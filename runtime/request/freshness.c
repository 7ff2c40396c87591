#include "request/freshness.h"

#include "base/day.h"
#include "config/paging.h"
#include "format/json/scan.h"
#include "net/headers.h"
#include "quota/window.h"

static bool are_dates_past(const CachePolicy *policy, Slice arguments, Time time) {
    Day today = day_from_time(policy->zone, time), day;
    for (char **name = policy->past_date_arguments; *name; name++) {
        Slice value;
        g_autofree char *text = json_get_member(arguments, *name, &value) ? json_to_text(value) : NULL;
        if (!text || !day_parse(text, &day) || day >= today)
            return false;
    }
    return true;
}

CacheTtlRule freshness_get_rule(const Operation *operation, Slice arguments, Time time) {
    const CachePolicy *policy = operation->cache;
    if (!policy)
        return (CacheTtlRule){CACHE_TTL_FROM_HEADERS, 0, NULL};
    return !policy->past_date_arguments || are_dates_past(policy, arguments, time) ? policy->ttl
                                                                                   : policy->fallback_ttl;
}

// Returns 0 for an invalid value, which makes the response stale.
static Duration parse_seconds(const char *text) {
    text += *text == '"';
    return g_ascii_isdigit(*text) ? duration_from_seconds(g_ascii_strtod(text, NULL)) : 0;
}

typedef struct {
    bool forbids_storing;
    bool requires_revalidation;
    bool has_validator;
    Duration max_age; // negative if not given
    Slice expires, date;
} Directives;

#define SEPARATORS ", \t"

// Replaces separators inside quoted strings, so that their content is not parsed as directives. An
// unterminated quote is ignored.
static void mask_quoted_separators(char *text) {
    char *quote = NULL;
    for (char *cursor = text; *cursor; cursor++) {
        if (quote && *cursor == '\\' && cursor[1]) {
            cursor++;
        } else if (quote && *cursor == '"') {
            for (; quote < cursor; quote++)
                *quote = strchr(SEPARATORS, *quote) ? '_' : *quote;
            quote = NULL;
        } else if (*cursor == '"') {
            quote = cursor;
        }
    }
}

static void read_cache_control(Directives *directives, Slice value) {
    g_autofree char *text = g_ascii_strdown(value.data, (gssize)value.length);
    mask_quoted_separators(text);
    g_auto(GStrv) tokens = g_strsplit_set(text, SEPARATORS, -1);
    for (char **token = tokens; *token; token++) {
        directives->forbids_storing |= g_str_equal(*token, "no-store");
        directives->requires_revalidation |= g_str_has_prefix(*token, "no-cache");
        if (g_str_has_prefix(*token, "max-age=") && directives->max_age < 0)
            directives->max_age = parse_seconds(*token + strlen("max-age="));
    }
}

static Directives read_directives(Slice headers) {
    Directives directives = {.max_age = -1};
    for (HeaderCursor field = {.remaining = headers}; headers_next(&field);) {
        if (header_has_name(&field, "cache-control"))
            read_cache_control(&directives, field.value);
        else if (header_has_name(&field,
                                 "vary")) // every request header is part of the key, so only "*" matters
            directives.forbids_storing |= memchr(field.value.data, '*', field.value.length) != NULL;
        else if (header_has_name(&field, "etag") || header_has_name(&field, "last-modified"))
            directives.has_validator = true;
        else if (header_has_name(&field, "expires") && !directives.expires.data)
            directives.expires = field.value;
        else if (header_has_name(&field, "date"))
            directives.date = field.value;
    }
    return directives;
}

Duration freshness_get_request_max_age(const struct curl_slist *headers) {
    static const char NAME[] = "Cache-Control:";
    Directives directives = {.max_age = -1};
    for (; headers; headers = headers->next)
        if (g_ascii_strncasecmp(headers->data, NAME, strlen(NAME)) == 0)
            read_cache_control(&directives, slice_from_string(headers->data + strlen(NAME)));
    if (directives.forbids_storing)
        return -1;
    return directives.requires_revalidation ? 0 : directives.max_age < 0 ? FOREVER : directives.max_age;
}

static Duration compute_http_lifetime(const Directives *directives, const StoredResponse *response) {
    if (directives->requires_revalidation || directives->forbids_storing)
        return 0;
    if (directives->max_age >= 0 || !directives->expires.length)
        return MAX(directives->max_age, 0);
    Time date = header_parse_date(directives->date);
    return header_parse_date(directives->expires) - (date ? date : response->fetched_at);
}

Duration freshness_get_age(const StoredResponse *response, Time now) {
    Slice age = headers_find(response->headers, "age");
    return MAX(now - response->fetched_at, 0) + (age.length ? parse_seconds(age.data) : 0);
}

Time freshness_get_expiry(CacheTtlRule rule, const StoredResponse *response) {
    if (rule.kind == CACHE_TTL_FIXED)
        return MIN(response->fetched_at + rule.duration, FOREVER);
    if (rule.kind == CACHE_TTL_UNTIL_RESET)
        return limit_get_usage_expiry(rule.limit, response->fetched_at, 0);
    if (rule.kind == CACHE_TTL_NONE)
        return 0;
    Directives directives = read_directives(response->headers);
    return response->fetched_at + compute_http_lifetime(&directives, response) -
           freshness_get_age(response, response->fetched_at);
}

bool freshness_is_explicit(const StoredResponse *response) {
    Directives directives = read_directives(response->headers);
    return directives.forbids_storing || directives.requires_revalidation || directives.max_age >= 0 ||
           directives.expires.length;
}

bool freshness_allows_storing(CacheTtlRule rule, const StoredResponse *response) {
    // Other statuses are partial or pending results.
    if (response->status != 200 && response->status != 203 && response->status != 204)
        return false;
    if (rule.kind != CACHE_TTL_FROM_HEADERS)
        return rule.kind != CACHE_TTL_NONE;
    Directives directives = read_directives(response->headers);
    return !directives.forbids_storing &&
           (directives.has_validator || compute_http_lifetime(&directives, response) > 0);
}

// Returns the ETag without "W/", since proxies that compress make a tag weak.
static Slice get_entity_tag(Slice headers) {
    Slice tag = headers_find(headers, "etag");
    return tag.length > 2 && memcmp(tag.data, "W/", 2) == 0 ? (Slice){tag.data + 2, tag.length - 2} : tag;
}

bool freshness_etags_match(Slice stored, Slice update) {
    Slice stored_tag = get_entity_tag(stored), update_tag = get_entity_tag(update);
    return !stored_tag.length || !update_tag.length || slice_equal(stored_tag, update_tag);
}

// A 304 has no body, so its values for these headers do not apply to the stored body.
static bool describes_body(const HeaderCursor *field) {
    return header_has_name(field, "content-length") || header_has_name(field, "content-type") ||
           header_has_name(field, "content-encoding");
}

void freshness_merge_headers(GString *out, Slice stored, Slice update) {
    for (HeaderCursor field = {.remaining = stored}; headers_next(&field);) {
        g_autofree char *name = g_strndup(field.name.data, field.name.length);
        // An old Date would restart the lifetime of an Expires that has passed.
        bool is_time_header = header_has_name(&field, "age") || header_has_name(&field, "date");
        if (describes_body(&field) || (!is_time_header && !headers_find(update, name).data))
            headers_append(out, &field);
    }
    for (HeaderCursor field = {.remaining = update}; headers_next(&field);)
        if (!describes_body(&field))
            headers_append(out, &field);
}
