#include "paging/hints.h"

#include "base/text.h"
#include "config/paging.h"
#include "format/json/path.h"
#include "format/json/scan.h"
#include "net/headers.h"
#include "net/link_header.h"

enum { MAX_DEPTH = 4 }; // of objects, below one that contains the rows

typedef enum {
    NAME_BACKWARD,
    NAME_UNRELATED,
    NAME_MORE_FLAG,
    NAME_LAST_FLAG,
    NAME_TRUNCATED_FLAG,
    NAME_NEXT,
    NAME_CURSOR,
    NAME_POSITION,
    NAME_ROW_COUNT,
    NAME_PAGE_COUNT,
    NAME_METADATA,
    NAME_CLASS_COUNT,
} NameClass;

#define VENDOR "^x?(odata|ms|amz|wp|cb|sforce|pagination|paging)?"
#define ROWS "(results?|items?|rows?|records?|entries|elements|hits|data)"
#define POINTER "(page|cursor|token|offset|marker|batch|continuation)"
#define FORM                                                                               \
    "(" POINTER "|" ROWS                                                                   \
    "|ur[il]|link|href|path|query|params|id|key|mark|handle|start|index|position|pointer|" \
    "number|num|no|str|string|value|range|set|max|min|from|since|after|skip|scroll|partition|uid)"

// Each matches a name in lower case and without punctuation, so one covers nextPage, next_page and Next-Page.
static const char *const PATTERNS[NAME_CLASS_COUNT] = {
    [NAME_BACKWARD] = "prev|before|backward",
    [NAME_UNRELATED] = "sync|delta|refresh|access|csrf|ratelimit|nextjs",
    [NAME_MORE_FLAG] =
        VENDOR "((has|is)(more|next)|more)(pages?|" ROWS ")?(available|exists?|incollection)?$",
    [NAME_LAST_FLAG] = VENDOR "((is)?(last|final)(page)?|endof(stream|list|" ROWS "))$",
    [NAME_TRUNCATED_FLAG] = VENDOR "((is|was|" ROWS ")?(truncated|trimmed)|exceededtransferlimit)$",
    [NAME_NEXT] = VENDOR FORM "*next" FORM "*$|next.*" POINTER FORM "*$|^(query)?continue$",
    [NAME_CURSOR] =
        VENDOR "((end|last|after|page)?cursor|continu(e|ation)|(page|pagination|resume|resumption)"
               "(token|key)|scroll(id|token)|lastevaluated|searchafter|pagingstate)" FORM "*$",
    [NAME_POSITION] = VENDOR "((starting)?after|marker|bookmark|locator)$",
    [NAME_ROW_COUNT] = VENDOR "(total" ROWS "?(count)?|numfound|nbhits)$|^(odata|xpagination)count$",
    [NAME_PAGE_COUNT] = VENDOR "(totalpages?(count)?|pages?count|lastpage|(num|nb|numberof)pages)$",
    [NAME_METADATA] = "meta|pag(e|ing|inat)|cursor|link|^info$",
};

static void *compile_patterns(G_GNUC_UNUSED void *data) {
    static GRegex *regexes[NAME_CLASS_COUNT];
    for (int i = 0; i < NAME_CLASS_COUNT; i++) {
        regexes[i] = g_regex_new(PATTERNS[i], G_REGEX_RAW, 0, NULL);
        g_assert(regexes[i]);
    }
    return (void *)regexes;
}

static bool name_matches(const char *name, NameClass class) {
    static GOnce once = G_ONCE_INIT;
    GRegex *const *regexes = (GRegex *const *)g_once(&once, compile_patterns, NULL);
    return g_regex_match(regexes[class], name, 0, NULL);
}

// A name as PATTERNS match it. One that is too long to be about paging is empty.
typedef struct {
    char text[48];
} Name;

static Name normalize_name(Slice text) {
    Name name = {0};
    for (size_t i = 0, length = 0; i < text.length && text.length < sizeof name.text; i++)
        if (g_ascii_isalnum(text.data[i]))
            name.text[length++] = g_ascii_tolower(text.data[i]);
    return name;
}

bool hints_is_backward(const char *path) {
    return name_matches(normalize_name(slice_from_string(path)).text, NAME_BACKWARD);
}

typedef struct {
    const Operation *operation;
    Slice arguments;
    const Response *response;
    Slice rows;
    char *rows_key; // NULL unless the rows are a member of an object
    GString *path;  // of the current member, or the name of the current header
    bool is_header;
    Hints hints;
} Scan;

// The location of a name, which determines how specific it must be to count as a hint.
typedef enum {
    SCOPE_DATA,     // an object that may be about anything
    SCOPE_METADATA, // the headers, or an object such as `meta` or `pagination`
    SCOPE_ENVELOPE, // an object that contains the rows
} Scope;

static bool contains_slice(Slice outer, Slice inner) {
    return (uintptr_t)inner.data >= (uintptr_t)outer.data &&
           (uintptr_t)slice_end(inner) <= (uintptr_t)slice_end(outer);
}

static bool is_any_of(Slice value, const char *const *candidates) {
    Slice text = json_strip_quotes(value);
    for (; *candidates; candidates++)
        if (text.length == strlen(*candidates) &&
            g_ascii_strncasecmp(text.data, *candidates, text.length) == 0)
            return true;
    return false;
}

#define IS_ANY_OF(value, ...) is_any_of(value, (const char *const[]){__VA_ARGS__, NULL})

static bool is_container(const Scan *scan, Slice value) {
    return !scan->is_header && json_get_kind(value) >= JSON_ARRAY;
}

static bool is_nonempty(const Scan *scan, Slice value) {
    if (!is_container(scan, value))
        return !IS_ANY_OF(value, "", "null", "none", "false", "0", "-1");
    for (JsonCursor item = json_iterate(value); json_next(&item);)
        if (is_nonempty(scan, item.value))
            return true;
    return false;
}

static bool is_ignored(const Scan *scan, Slice value) {
    const Pages *pages = scan->operation->pages;
    Slice ignored;
    for (char **name = pages ? pages->ignore : NULL; name && *name; name++)
        if (scan->is_header
                ? g_ascii_strcasecmp(*name, scan->path->str) == 0
                : json_find(scan->response->body, *name, &ignored) && contains_slice(ignored, value))
            return true;
    return false;
}

static bool has_member_with_text(Slice object, const char *text) {
    for (JsonCursor member = json_iterate(object); json_next(&member);)
        if (json_string_is(member.value, text) || slice_equal_string(member.value, text))
            return true;
    return false;
}

static bool echoes_argument(const Scan *scan, Slice value) {
    g_autofree char *text = json_to_text(value);
    const char *defaults = scan->operation->defaults;
    return has_member_with_text(scan->arguments, text) ||
           (defaults && has_member_with_text(slice_from_string(defaults), text));
}

static void add_hint(Scan *scan, HintKind kind, Slice value, int64_t count) {
    Hint *hint = &scan->hints.by_kind[kind];
    if ((hint->name && count <= hint->count) || is_ignored(scan, value))
        return;
    GString *name = g_string_new(NULL);
    text_append_printable(name, slice_from_buffer(scan->path));
    g_free(hint->name);
    *hint = (Hint){g_string_free(name, false), scan->is_header, count};
}

// Returns whether the name and the value make a flag.
static bool scan_flag(Scan *scan, const char *name, Slice value, Scope scope) {
    bool is_true = IS_ANY_OF(value, "true"), is_false = IS_ANY_OF(value, "false");
    bool indicates_more, indicates_end = false;
    if (name_matches(name, NAME_MORE_FLAG)) {
        indicates_more = is_true || IS_ANY_OF(value, "1", "yes");
        indicates_end = is_false || IS_ANY_OF(value, "0", "no");
    } else if (!is_true && !is_false) {
        return false;
    } else if (name_matches(name, NAME_LAST_FLAG)) {
        indicates_more = is_false && scope != SCOPE_DATA;
        indicates_end = is_true;
    } else {
        indicates_more = is_true && (name_matches(name, NAME_NEXT) ||
                                     (scope != SCOPE_DATA && name_matches(name, NAME_TRUNCATED_FLAG)));
    }
    if (indicates_more || (indicates_end && scope != SCOPE_DATA))
        add_hint(scan, indicates_more ? HINT_MORE : HINT_END, value, 0);
    return indicates_more || indicates_end || is_true || is_false;
}

// `parent` is the object that has the member.
static void scan_count(Scan *scan, const char *name, Slice value, Slice parent, Scope scope) {
    int64_t count;
    Slice page;
    if (is_container(scan, value)) // Elasticsearch writes "total": {"value": 250}
        json_get_member(value, "value", &value);
    if (scope == SCOPE_DATA || memchr(value.data, '.', value.length) || !json_parse_integer(value, &count))
        return;
    // `count` is also the size of a page, and `pages` the length of a document.
    if (name_matches(name, NAME_ROW_COUNT) ||
        (g_str_equal(name, "count") && scope == SCOPE_ENVELOPE && !echoes_argument(scan, value)))
        add_hint(scan, HINT_ROW_COUNT, value, count);
    else if (name_matches(name, NAME_PAGE_COUNT) ||
             (g_str_equal(name, "pages") &&
              (scope == SCOPE_METADATA || json_get_member(parent, "page", &page))))
        add_hint(scan, HINT_PAGE_COUNT, value, count);
}

static bool is_cursor(const char *name, Slice value, Scope scope) {
    bool is_opaque_offset = g_str_equal(name, "offset") && g_ascii_isalpha(*json_strip_quotes(value).data);
    return name_matches(name, NAME_CURSOR) ||
           (scope != SCOPE_DATA && (is_opaque_offset || name_matches(name, NAME_POSITION)));
}

// Scans one member or header. Returns whether the members of `value` may contain further hints.
static bool scan_field(Scan *scan, const char *name, Slice value, Slice parent, Scope scope) {
    int64_t number;
    if (name_matches(name, NAME_BACKWARD) || name_matches(name, NAME_UNRELATED) ||
        scan_flag(scan, name, value, scope))
        return false;
    if (name_matches(name, NAME_NEXT)) {
        // A server that computes the next offset or page number may do so on the last page too.
        if (is_nonempty(scan, value))
            add_hint(scan, json_parse_integer(value, &number) ? HINT_CURSOR : HINT_NEXT, value, 0);
        return false;
    }
    bool is_metadata = is_container(scan, value) && name_matches(name, NAME_METADATA);
    if (!is_metadata && is_cursor(name, value, scope) && is_nonempty(scan, value) &&
        !echoes_argument(scan, value))
        add_hint(scan, HINT_CURSOR, value, 0);
    scan_count(scan, name, value, parent, scope);
    return true;
}

// A list of links, as in [{"rel": "next", "href": "..."}].
static void scan_links(Scan *scan, Slice links) {
    size_t length = scan->path->len, index = 1;
    for (JsonCursor link = json_iterate(links); json_next(&link); index++) {
        Slice relation, target;
        if ((json_get_member(link.value, "rel", &relation) ||
             json_get_member(link.value, "relation", &relation)) &&
            json_string_is(relation, "next") &&
            (json_get_member(link.value, "href", &target) || json_get_member(link.value, "url", &target)) &&
            is_nonempty(scan, target)) {
            g_string_append_printf(g_string_truncate(scan->path, length), ".%zu", index);
            add_hint(scan, HINT_NEXT, target, 0);
        }
    }
}

// Whether `object` is the envelope of other rows, whose pages are not this operation's.
static bool is_other_envelope(const Scan *scan, Slice object) {
    Slice rows;
    return scan->rows_key && json_get_member(object, scan->rows_key, &rows) &&
           json_get_kind(rows) == JSON_ARRAY;
}

static void scan_container(Scan *scan, Slice container, Scope scope, int depth) {
    size_t length = scan->path->len, index = 1;
    for (JsonCursor item = json_iterate(container); json_next(&item); index++) {
        if (item.value.data == scan->rows.data)
            continue;
        g_string_truncate(scan->path, length);
        if (item.in_object)
            path_append_key(scan->path, item.key);
        else
            g_string_append_printf(scan->path, length ? ".%zu" : "%zu", index);
        if (contains_slice(item.value, scan->rows)) {
            scan_container(scan, item.value, SCOPE_ENVELOPE, 0);
            continue;
        }
        Name name = normalize_name(item.key);
        if (!scan_field(scan, name.text, item.value, container, scope) || !is_container(scan, item.value))
            continue;
        // The response may be a pair, [metadata, rows].
        bool is_metadata = item.in_object ? name_matches(name.text, NAME_METADATA) : length == 0;
        if (json_get_kind(item.value) == JSON_ARRAY && is_metadata)
            scan_links(scan, item.value);
        else if (json_get_kind(item.value) == JSON_OBJECT && depth < MAX_DEPTH &&
                 (is_metadata || !is_other_envelope(scan, item.value)))
            scan_container(scan, item.value, is_metadata ? SCOPE_METADATA : SCOPE_DATA, depth + 1);
    }
}

static void scan_headers(Scan *scan) {
    Slice target;
    scan->is_header = true;
    g_string_assign(scan->path, "Link");
    if (link_header_find(scan->response->headers, "next", &target))
        add_hint(scan, HINT_NEXT, target, 0);
    for (HeaderCursor field = {.remaining = scan->response->headers}; headers_next(&field);) {
        slice_append(g_string_truncate(scan->path, 0), field.name);
        const char *slash = memchr(field.value.data, '/', field.value.length);
        // Some APIs write "items 0-99/250" or "0-99/250".
        if (header_has_name(&field, "Content-Range") && slash &&
            g_ascii_strncasecmp(field.value.data, "bytes", 5) != 0)
            scan_count(scan, "total", slice_from_range(slash + 1, slice_end(field.value)), (Slice){0},
                       SCOPE_METADATA);
        else if (field.value.length > 0)
            scan_field(scan, normalize_name(field.name).text, field.value, (Slice){0}, SCOPE_METADATA);
    }
}

static char *find_rows_key(Slice container, Slice rows) {
    for (JsonCursor item = json_iterate(container); json_next(&item);) {
        if (item.value.data == rows.data)
            return item.in_object ? json_to_text(item.key) : NULL;
        if (contains_slice(item.value, rows))
            return find_rows_key(item.value, rows);
    }
    return NULL;
}

Hints hints_find(const Operation *operation, Slice arguments, const Response *response, Slice rows) {
    g_autoptr(GString) path = g_string_new(NULL);
    Scan scan = {operation, arguments, response, rows, .path = path};
    if (response->is_json && rows.data != response->body.data) {
        g_autofree char *rows_key = find_rows_key(response->body, rows);
        scan.rows_key = rows_key;
        scan_container(&scan, response->body, SCOPE_ENVELOPE, 0);
    }
    scan_headers(&scan);
    return scan.hints;
}

void hints_clear(Hints *hints) {
    for (int i = 0; i < HINT_KIND_COUNT; i++)
        g_free(hints->by_kind[i].name);
    *hints = (Hints){0};
}
