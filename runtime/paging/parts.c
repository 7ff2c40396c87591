#include "paging/parts.h"

#include "base/text.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "net/headers.h"

enum { MAX_QUOTED_COLUMNS = 60 };

struct PartJoiner {
    const Split *split;
    bool is_part_start;
    GPtrArray *values; // of the paths in `same`, in the first part with content; NULL before that
    GString *header;   // the first lines of the first text; NULL before that
    bool is_line_open; // the text so far does not end in a line break
    GString *buffer;
};

PartJoiner *part_joiner_new(const Split *split) {
    PartJoiner *joiner = g_new(PartJoiner, 1);
    *joiner = (PartJoiner){.split = split, .is_part_start = true, .buffer = g_string_new(NULL)};
    return joiner;
}

void part_joiner_free(PartJoiner *joiner) {
    if (!joiner)
        return;
    g_clear_pointer(&joiner->values, g_ptr_array_unref);
    if (joiner->header)
        g_string_free(joiner->header, true);
    g_string_free(joiner->buffer, true);
    g_free(joiner);
}

void part_joiner_start_part(PartJoiner *joiner) {
    joiner->is_part_start = true;
}

// Returns a printable prefix of `text` for an error message, as a new string.
static char *format_excerpt(Slice text) {
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, text);
    Slice start = text_truncate_to_width(slice_from_buffer(printable), MAX_QUOTED_COLUMNS);
    return g_strdup_printf("%.*s%s", SLICE_ARGS(start), start.length < printable->len ? "…" : "");
}

static bool compare_members(PartJoiner *joiner, const Response *response, Error **error) {
    static const char *const UNIT_PATHS[] = {"unit", "units", "currency", NULL};
    const char *const *paths =
        joiner->split->invariant_paths ? (const char *const *)joiner->split->invariant_paths : UNIT_PATHS;
    if (!joiner->values)
        joiner->values = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; response->is_json && paths[i]; i++) {
        Slice value = slice_from_string("null");
        json_find(response->body, paths[i], &value);
        g_autofree char *text = json_to_text(value);
        if (i == joiner->values->len)
            g_ptr_array_add(joiner->values, g_strdup(text));
        if (g_str_equal(text, joiner->values->pdata[i]))
            continue;
        g_autofree char *expected = format_excerpt(slice_from_string(joiner->values->pdata[i]));
        g_autofree char *actual = format_excerpt(slice_from_string(text));
        return fail(
            error, ERROR_BAD_RESPONSE,
            "`%s` is %s in one part and %s in another, so their rows are not comparable; ask for less, "
            "or list in `split.same` only the paths that must agree",
            paths[i], expected, actual);
    }
    return true;
}

// Removes a line from the start of `text`, and returns it without its line break.
static Slice consume_line(Slice *text) {
    const char *end = slice_end(*text), *line_break = memchr(text->data, '\n', text->length);
    Slice line = slice_from_range(text->data, line_break ? line_break : end);
    *text = slice_from_range(line_break ? line_break + 1 : end, end);
    line.length -= line.length > 0 && line.data[line.length - 1] == '\r';
    return line;
}

static GString *consume_lines(Slice *text, int64_t line_count) {
    GString *lines = g_string_new(NULL);
    for (int64_t i = 0; i < line_count; i++)
        slice_append(g_string_append(lines, i ? "\n" : ""), consume_line(text));
    return lines;
}

// Whether `line` looks like column names. Unless the Content-Type is tabular, that requires several cells
// that all start with a letter.
static bool is_header_line(const Response *response, Slice line) {
    Slice field = headers_find(response->headers, "Content-Type");
    g_autofree char *type = g_ascii_strdown(field.length ? field.data : "", (gssize)field.length);
    g_autofree char *text = g_strndup(line.data, line.length);
    if (strstr(type, "header="))
        return !strstr(type, "header=absent");
    if (strstr(type, "csv") || strstr(type, "tab-separated"))
        return !g_regex_match_simple("^\"?[-+]?\\d", text, G_REGEX_RAW, 0);
    return g_regex_match_simple("^(\"?[A-Za-z_#\\x80-\\xff][^,;|\\t]*+([,;|\\t]|$)){2,}+$", text, G_REGEX_RAW,
                                0);
}

// Without `header_lines`, `joiner->header` holds two lines, and only the first can be a header.
static bool remove_detected_header(const PartJoiner *joiner, const Response *response, Slice *text,
                                   Error **error) {
    Slice first_part = slice_from_buffer(joiner->header), body = *text;
    Slice expected = consume_line(&first_part), actual = consume_line(&body);
    bool is_header = is_header_line(response, expected), is_repeated = slice_equal(expected, actual);
    if (!is_header && !is_repeated)
        return true;
    Slice remaining = body;
    bool is_second_repeated = first_part.length > 0 && slice_equal(first_part, consume_line(&remaining));
    if (is_header && is_repeated && !is_second_repeated) {
        *text = body;
        return true;
    }
    g_autofree char *expected_start = format_excerpt(expected);
    g_autofree char *actual_start = format_excerpt(actual);
    if (is_repeated)
        return fail(error, ERROR_BAD_RESPONSE,
                    "two parts start with the same text, \"%s\"; set `split.header_lines` to the number of "
                    "lines that "
                    "are a header, or to 0",
                    actual_start);
    return fail(
        error, ERROR_BAD_RESPONSE,
        "one part has the header \"%s\" and another \"%s\", so they cannot be joined; if those are data, set "
        "`split.header_lines: 0`",
        expected_start, actual_start);
}

// Stores the header of the first part, and removes it from the start of each later part.
static bool remove_header(PartJoiner *joiner, const Response *response, Slice *text, Error **error) {
    int64_t line_count = joiner->split->header_lines;
    Slice body = slice_strip_bom(*text);
    if (!joiner->header) {
        joiner->header = consume_lines(&body, line_count == HEADER_LINES_UNSET ? 2 : line_count);
        return true;
    }
    *text = body;
    if (line_count == HEADER_LINES_UNSET)
        return remove_detected_header(joiner, response, text, error);
    g_autoptr(GString) header = consume_lines(text, line_count);
    if (g_string_equal(header, joiner->header))
        return true;
    g_autofree char *expected = format_excerpt(slice_from_buffer(joiner->header));
    g_autofree char *actual = format_excerpt(slice_from_buffer(header));
    return fail(error, ERROR_BAD_RESPONSE,
                "one part has the header \"%s\" and another \"%s\", so they cannot be joined; check "
                "`split.header_lines`",
                expected, actual);
}

static bool join_text(PartJoiner *joiner, const Response *response, Slice *content, Error **error) {
    g_autoptr(GString) text = g_string_sized_new(content->length);
    json_append_text(text, *content);
    if (joiner->is_part_start) {
        Slice body = slice_from_buffer(text);
        if (!remove_header(joiner, response, &body, error))
            return false;
        g_string_erase(text, 0, body.data - text->str);
        if (joiner->is_line_open && text->len > 0)
            g_string_prepend_c(text, '\n');
        json_write_string(g_string_truncate(joiner->buffer, 0), slice_from_buffer(text));
        *content = slice_from_buffer(joiner->buffer);
    }
    if (text->len > 0)
        joiner->is_line_open = text->str[text->len - 1] != '\n';
    return true;
}

bool part_joiner_add_page(PartJoiner *joiner, const Response *response, Slice *content, Error **error) {
    JsonCursor row = json_iterate(*content);
    bool is_text = json_get_kind(*content) == JSON_STRING;
    if (is_text ? slice_equal_string(*content, "\"\"") : !json_next(&row))
        return true;
    if ((joiner->is_part_start && !compare_members(joiner, response, error)) ||
        (is_text && !join_text(joiner, response, content, error)))
        return false;
    joiner->is_part_start = false;
    return true;
}
