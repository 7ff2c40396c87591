#include "paging/pages.h"

#include <inttypes.h>

#include "base/url.h"
#include "config/assumed_names.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "net/link_header.h"
#include "paging/last_page.h"
#include "paging/pager.h"
#include "paging/split.h"

enum { STATUS_NO_CONTENT = 204 };

#define MAX_POSITION (INT64_MAX / 2)

const char *pages_get_rows_path(const Operation *operation) {
    return operation->pages && !operation->pages->is_text ? operation->pages->content : NULL;
}

bool pages_are_counted(const Pages *pages) {
    return pages->style == PAGES_OFFSET || pages->style == PAGES_NUMBER;
}

static bool find_non_null(const Response *response, const char *path, Slice *value) {
    return path && json_find(response->body, path, value) && json_get_kind(*value) != JSON_NULL;
}

static bool read_count(Slice value, int64_t *count) {
    return json_parse_integer(value, count) && *count >= 0 && *count <= MAX_POSITION;
}

// Reads the offset or page number that `arguments` request. Returns false if it is not a non-negative
// integer.
static bool read_position(const Operation *operation, Slice arguments, int64_t *position) {
    Slice value;
    *position = operation->pages->first;
    return !split_find_argument(operation, arguments, operation->pages->param, &value) ||
           read_count(value, position);
}

int64_t page_get_start_offset(const Operation *operation, Slice arguments) {
    const Pages *pages = operation->pages;
    int64_t position;
    Slice cursor;
    if (!pages || !pages->param)
        return 0;
    if (pages->style == PAGES_CURSOR)
        return arguments.length > 0 && json_get_member(arguments, pages->param, &cursor) ? COUNT_UNKNOWN : 0;
    if (!read_position(operation, arguments, &position) || position < pages->first)
        return COUNT_UNKNOWN;
    return pages->style == PAGES_OFFSET || position == pages->first ? position - pages->first : COUNT_UNKNOWN;
}

static bool read_total(const Pages *pages, const Response *response, Page *page, Error **error) {
    Slice value;
    page->total = COUNT_UNKNOWN;
    if (find_non_null(response, pages->total, &value) && !read_count(value, &page->total))
        return fail(error, ERROR_BAD_RESPONSE,
                    "`%s` in the reply is not a count of rows; check `pages.total`", pages->total);
    return true;
}

static bool is_truthy(Slice value) {
    JsonCursor item = json_iterate(value);
    JsonKind kind = json_get_kind(value);
    return kind >= JSON_ARRAY ? json_next(&item) : kind > JSON_FALSE && !slice_equal_string(value, "\"\"");
}

bool page_check_null_rows(const Response *response, Error **error) {
    for (JsonCursor member = json_iterate(response->body); member.in_object && json_next(&member);) {
        g_autofree char *name = json_to_text(member.key);
        bool is_failure = g_strv_contains((const char *const[]){"error", "errors", NULL}, name)
                              ? is_truthy(member.value) && !slice_equal_string(member.value, "0")
                          : g_str_equal(name, "status")
                              ? json_string_is(member.value, "error")
                              : g_strv_contains((const char *const[]){"ok", "success", NULL}, name) &&
                                    json_get_kind(member.value) == JSON_FALSE;
        if (is_failure)
            return fail(error, ERROR_BAD_RESPONSE,
                        "the reply has null for its rows, and `%s` reports a failure; a rule in `errors` can "
                        "give that a code",
                        name);
    }
    return true;
}

static bool matches_condition(const Condition *condition, const Response *response) {
    const char *const *values = (const char *const *)condition->values;
    Slice value;
    g_autofree char *text = find_non_null(response, condition->path, &value) ? json_to_text(value) : NULL;
    return text && (g_strv_contains(values, text) || (g_strv_contains(values, "*") && is_truthy(value)));
}

bool page_check_reject_rules(const Pages *pages, const Response *response, Error **error) {
    for (guint i = 0; i < pages->reject_rules->len; i++) {
        const RejectRule *rule = &g_array_index(pages->reject_rules, RejectRule, i);
        const Condition *conditions = &g_array_index(rule->conditions, Condition, 0);
        guint match_count = 0;
        while (match_count < rule->conditions->len && matches_condition(&conditions[match_count], response))
            match_count++;
        if (match_count == rule->conditions->len)
            return fail(error, ERROR_BAD_RESPONSE, "`%s` in the reply matches `pages.reject`%s%s",
                        conditions->path, rule->hint ? "; " : "", rule->hint ? rule->hint : "");
    }
    return true;
}

static bool read_content(const Pages *pages, const Response *response, Page *page, Error **error) {
    const char *path = pages->content ? pages->content : "";
    bool is_found = json_find(response->body, path, &page->location);
    page->content = page->location;
    if (response->status == STATUS_NO_CONTENT && json_get_kind(page->content) == JSON_NULL) {
        page->content = slice_from_string(pages->is_text ? "\"\"" : "[]");
    } else if (is_found && json_get_kind(page->content) == JSON_NULL && !pages->is_text) {
        if (!page_check_null_rows(response, error))
            return false;
        page->content = slice_from_string("[]");
    }
    if (json_get_kind(page->content) != (pages->is_text ? JSON_STRING : JSON_ARRAY)) {
        if (!*path)
            return fail(error, ERROR_BAD_RESPONSE, "the reply is not %s; say where that is with `pages.%s`",
                        pages->is_text ? "text" : "a list of rows", pages->is_text ? "text" : "items");
        return fail(error, ERROR_BAD_RESPONSE, "the reply has no %s at `%s`; check `pages.%s`",
                    pages->is_text ? "text" : "list of rows", path, pages->is_text ? "text" : "items");
    }
    page->row_count =
        pages->is_text ? !slice_equal_string(page->content, "\"\"") : (int64_t)json_count(page->content);
    return true;
}

bool page_is_token(Slice value) {
    return json_get_kind(value) != JSON_NULL && json_get_kind(value) != JSON_FALSE &&
           !slice_equal_string(value, "\"\"");
}

static bool find_page_token(const Pages *pages, const Response *response, Slice *value) {
    return find_non_null(response, pages->next, value) && page_is_token(*value);
}

static bool may_follow(const Operation *operation, const Response *response, const char *origin) {
    g_autofree char *current = url_get_origin(response->url);
    return g_strcmp0(origin, current) == 0 ||
           g_strv_contains((const char *const *)operation->provider->origins, origin);
}

static bool write_url(const Operation *operation, const Response *response, const char *reference,
                      GString *next, Error **error) {
    g_autofree char *escaped = g_uri_escape_string(
        reference, G_URI_RESERVED_CHARS_GENERIC_DELIMITERS G_URI_RESERVED_CHARS_SUBCOMPONENT_DELIMITERS "%",
        false);
    g_autofree char *url = g_uri_resolve_relative(response->url, escaped, G_URI_FLAGS_ENCODED, NULL);
    g_autofree char *origin = url ? url_get_origin(url) : NULL;
    if (!origin)
        return fail(error, ERROR_BAD_RESPONSE, "the link to the next page is not an http or https URL");
    if (!may_follow(operation, response, origin))
        return fail(error, ERROR_BAD_RESPONSE,
                    "the next page is at %s, outside this provider; add that to `hosts` if you trust it",
                    origin);
    json_write_string(next, slice_from_string(url));
    return true;
}

// For the styles in which the response contains the next-page token.
static bool write_provider_token(const Operation *operation, const Response *response, GString *next,
                                 Error **error) {
    const Pages *pages = operation->pages;
    Slice value;
    if (pages->style == PAGES_LINK) {
        g_autofree char *target =
            link_header_find(response->headers, "next", &value) ? g_strndup(value.data, value.length) : NULL;
        return !target || write_url(operation, response, target, next, error);
    }
    if (!find_page_token(pages, response, &value))
        return true;
    if (json_get_kind(value) == JSON_TRUE)
        return fail(error, ERROR_BAD_RESPONSE, "`%s` in the reply is only a flag; name it in `pages.more`",
                    pages->next);
    if (pages->style == PAGES_CURSOR) {
        slice_append(next, value);
        return true;
    }
    g_autofree char *reference = json_to_text(value);
    if (json_get_kind(value) != JSON_STRING || !strpbrk(reference, "/?"))
        return fail(error, ERROR_BAD_RESPONSE,
                    "`%s` in the reply is not a URL; for a cursor, name its argument in `pages.param`",
                    pages->next);
    return write_url(operation, response, reference, next, error);
}

bool page_write_next_position(const Operation *operation, Slice arguments, const Page *page, GString *next,
                              Error **error) {
    int64_t position;
    if (!read_position(operation, arguments, &position))
        return fail(error, ERROR_INVALID_INPUT, "`%s` must be a whole number, 0 or more",
                    operation->pages->param);
    json_write_integer(next, position + (operation->pages->style == PAGES_OFFSET ? page->row_count : 1));
    return true;
}

typedef enum { MORE_ABSENT, MORE_NO, MORE_YES } MoreFlag;

static bool read_more_flag(const Pages *pages, const Response *response, MoreFlag *more, Error **error) {
    Slice value;
    *more = MORE_ABSENT;
    if (!find_non_null(response, pages->has_more_path, &value))
        return true;
    if (json_get_kind(value) != JSON_TRUE && json_get_kind(value) != JSON_FALSE)
        return fail(error, ERROR_BAD_RESPONSE, "`%s` in the reply is not true or false; check `pages.more`",
                    pages->has_more_path);
    *more = json_get_kind(value) == JSON_TRUE ? MORE_YES : MORE_NO;
    return true;
}

static bool write_next_token(const Operation *operation, Slice arguments, const Response *response,
                             const Page *page, GString *next, Error **error) {
    MoreFlag more;
    if (!read_more_flag(operation->pages, response, &more, error))
        return false;
    if (more == MORE_NO)
        return true;
    if (pages_are_counted(operation->pages)) {
        // A short page need not be the last: the provider may cap the page size.
        bool is_last =
            page->row_count == 0 || (page->total != COUNT_UNKNOWN && page->end_offset >= page->total);
        return (is_last && more == MORE_ABSENT) ||
               page_write_next_position(operation, arguments, page, next, error);
    }
    size_t length = next->len;
    if (!write_provider_token(operation, response, next, error))
        return false;
    if (more == MORE_YES && next->len == length)
        return fail(error, ERROR_BAD_RESPONSE,
                    "`%s` says that there is more, but the reply names no next page",
                    operation->pages->has_more_path);
    return true;
}

// Only pagination by offset or page number ends at the total. In other styles rows may be added meanwhile, so
// only the first page is checked.
static bool check_row_count(const Pages *pages, const Page *page, Error **error) {
    bool is_testable = page->row_count > 0 && page->total != COUNT_UNKNOWN &&
                       (pages_are_counted(pages) || page->end_offset == page->row_count);
    int64_t row_count = MAX(page->end_offset, page->row_count);
    if (is_testable && row_count > page->total)
        return fail(error, ERROR_BAD_RESPONSE,
                    "`%s` in the reply is %" PRId64 ", but %" PRId64
                    " rows came; `pages.total` must name the number "
                    "of rows in all, not of pages, or be left out",
                    pages->total, page->total, row_count);
    return true;
}

bool page_read(const Operation *operation, Slice arguments, const Response *response, int64_t start,
               Page *page, GString *next, Error **error) {
    *page = (Page){0};
    if (!response->is_json)
        return fail(error, ERROR_BAD_RESPONSE, "the reply is not JSON, so its pages cannot be followed");
    if (!read_total(operation->pages, response, page, error))
        return false;
    if (!read_content(operation->pages, response, page, error)) {
        assumed_names_append_hint(operation->provider, operation->pages->content, error ? *error : NULL);
        return false;
    }
    page->end_offset = start == COUNT_UNKNOWN ? COUNT_UNKNOWN : start + page->row_count;
    return check_row_count(operation->pages, page, error) &&
           write_next_token(operation, arguments, response, page, next, error);
}

bool pages_write_next_token(const Operation *operation, Slice arguments, const Response *response,
                            GString *next, Error **error) {
    Page page;
    if (!operation || !operation->pages)
        return true;
    size_t length = next->len;
    if (!page_read(operation, arguments, response, page_get_start_offset(operation, arguments), &page, next,
                   error))
        return false;
    // Without a style, the caller may be following the pages itself.
    if (next->len > length || operation->pages->style == PAGES_ONE || pages_are_counted(operation->pages))
        return true;
    LastPage last = {operation,
                     arguments,
                     response,
                     &page,
                     COUNT_UNKNOWN,
                     .is_first = page.end_offset == page.row_count,
                     .is_single_call = true};
    return last_page_verify(&last, error);
}
