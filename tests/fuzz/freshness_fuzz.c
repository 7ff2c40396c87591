// Cache-Control, Expires and Age: a ban holds whatever else is said, quoted text is no directive, and a 304
// that repeats the headers changes nothing.
#include "fuzz.h"

#include "request/freshness.h"

#define NOW (1781092800 * SECOND)
#define RULE ((CacheTtlRule){.kind = CACHE_TTL_FROM_HEADERS})

static StoredResponse reply_with(const GString *headers) {
    return (StoredResponse){.status = 200, .headers = slice_from_buffer(headers), .fetched_at = NOW};
}

static Time end_with(const GString *headers) {
    StoredResponse reply = reply_with(headers);
    g_assert_cmpint(freshness_get_age(&reply, NOW + HOUR), >=, HOUR);
    return freshness_get_expiry(RULE, &reply);
}

static void fuzz(Slice input) {
    if (memchr(input.data, '\0', input.length)) // libcurl refuses such a reply
        return;
    g_autoptr(GString) headers = buffer_of(input);
    g_autoptr(GString) merged = g_string_new(NULL);
    freshness_merge_headers(merged, input, input);
    g_assert_cmpint(end_with(merged), ==, end_with(headers));

    g_assert_cmpint(end_with(g_string_append(headers, "\r\nCache-Control: No-Cache\r\n")), <=, NOW);
    StoredResponse banned = reply_with(g_string_append(headers, "Cache-Control: no-store\r\n"));
    g_assert_false(freshness_allows_storing(RULE, &banned));

    g_autofree char *text = take_line(&input);
    append_quoted(g_string_assign(headers, "Cache-Control: note="), text);
    g_assert_cmpint(end_with(g_string_append(headers, ", max-age=60\r\n")), ==, NOW + MINUTE);
}
