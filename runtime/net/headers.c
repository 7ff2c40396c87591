#include "net/headers.h"

#include "base/day.h"

static inline Slice strip_whitespace(const char *start, const char *end) {
    while (start < end && g_ascii_isspace(*start))
        start++;
    while (start < end && g_ascii_isspace(end[-1]))
        end--;
    return (Slice){start, end - start};
}

static inline Slice take_line(Slice *remaining) {
    const char *newline = memchr(remaining->data, '\n', remaining->length);
    Slice line = {remaining->data, newline ? (size_t)(newline + 1 - remaining->data) : remaining->length};
    *remaining = (Slice){line.data + line.length, remaining->length - line.length};
    return line;
}

bool headers_next(HeaderCursor *cursor) {
    while (cursor->remaining.length) {
        Slice line = take_line(&cursor->remaining);
        const char *colon = memchr(line.data, ':', line.length);
        if (colon) {
            cursor->name = (Slice){line.data, colon - line.data};
            cursor->value = strip_whitespace(colon + 1, line.data + line.length);
            return true;
        }
    }
    return false;
}

Slice headers_find(Slice headers, const char *name) {
    size_t length = strlen(name);
    while (headers.length) {
        Slice line = take_line(&headers);
        if (line.length > length && line.data[length] == ':' &&
            g_ascii_strncasecmp(line.data, name, length) == 0)
            return strip_whitespace(line.data + length + 1, line.data + line.length);
    }
    return (Slice){0};
}

void headers_add_line(GString *headers, Slice line) {
    bool is_folded = line.length && (*line.data == ' ' || *line.data == '\t');
    while (is_folded && headers->len && g_ascii_isspace(headers->str[headers->len - 1]))
        g_string_truncate(headers, headers->len - 1);
    size_t start = headers->len;
    if (is_folded) {
        g_string_append_printf(headers, " %.*s\r\n",
                               SLICE_ARGS(strip_whitespace(line.data, line.data + line.length)));
    } else {
        slice_append(headers, line);
    }
    // A bare CR could split the field if its value is sent in a request, as an ETag is.
    for (char *carriage_return = headers->str + start;
         (carriage_return = strchr(carriage_return, '\r')) && carriage_return[1] != '\n';)
        *carriage_return = ' ';
}

void headers_append(GString *out, const HeaderCursor *field) {
    g_string_append_printf(out, "%.*s: %.*s\r\n", SLICE_ARGS(field->name), SLICE_ARGS(field->value));
}

bool header_line_has_name(const char *line, Slice name) {
    return g_ascii_strncasecmp(line, name.data, name.length) == 0 && strchr(":;", line[name.length]);
}

bool header_lines_contain(const struct curl_slist *lines, Slice name) {
    while (lines && !header_line_has_name(lines->data, name))
        lines = lines->next;
    return lines;
}

Time header_parse_date(Slice value) {
    g_autofree char *text = g_strndup(value.data, value.length);
    int64_t seconds = text ? curl_getdate(text, NULL) : 0;
    return seconds > 0 && seconds / (DAY / SECOND) <= MAX_DAY ? seconds * SECOND : 0;
}
