#include "base/text.h"

#include <stdint.h>

static bool is_bidi_control(gunichar c) {
    return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

GString *text_copy(Slice text) {
    return g_string_new_len(text.data, (gssize)text.length);
}

const char *text_find(Slice text, Slice pattern) {
    return text.length ? memmem(text.data, text.length, pattern.data, pattern.length) : NULL;
}

bool text_replace(GString *text, Slice pattern, const char *replacement) {
    Slice remaining = slice_from_buffer(text);
    const char *found = text_find(remaining, pattern);
    if (!found)
        return false;
    g_autoptr(GString) out = g_string_sized_new(text->len);
    for (; found; found = text_find(remaining, pattern)) {
        slice_append(out, slice_from_range(remaining.data, found));
        g_string_append(out, replacement);
        remaining = slice_from_range(found + pattern.length, slice_end(remaining));
    }
    slice_append(out, remaining);
    slice_append(g_string_truncate(text, 0), slice_from_buffer(out));
    return true;
}

void text_append_printable(GString *out, Slice text) {
    g_autofree char *valid = g_utf8_make_valid(text.data ? text.data : "", (gssize)text.length);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (c == '\n' || c == '\t' || c == '\r')
            g_string_append(out, c == '\n' ? "\\n" : c == '\t' ? "\\t" : "\\r");
        else if (g_unichar_iscntrl(c) || is_bidi_control(c))
            g_string_append_printf(out, c < 0x100 ? "\\x%02x" : "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
    }
}

void text_append_printable_lines(GString *out, Slice text) {
    size_t start = 0;
    for (size_t at = 0; at < text.length; at++) {
        if (text.data[at] != '\n' && text.data[at] != '\t')
            continue;
        bool has_carriage_return = text.data[at] == '\n' && at > start && text.data[at - 1] == '\r';
        text_append_printable(out, (Slice){text.data + start, at - start - has_carriage_return});
        g_string_append_c(out, text.data[at]);
        start = at + 1;
    }
    text_append_printable(out, (Slice){text.data + start, text.length - start});
}

static size_t get_character_width(const char *at) {
    gunichar c = g_utf8_get_char(at);
    return c < 0x80 ? 1 : g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
}

bool text_is_utf8(Slice text) {
    const char *at = text.data, *end = text.data + text.length;
    while (!g_utf8_validate_len(at, (size_t)(end - at), &at))
        if (*at++)
            return false;
    return true;
}

size_t text_get_width(Slice printable) {
    size_t width = 0;
    for (const char *at = printable.data; at < printable.data + printable.length; at = g_utf8_next_char(at))
        width += get_character_width(at);
    return width;
}

Slice text_truncate_to_width(Slice printable, size_t columns) {
    const char *at = printable.data;
    for (size_t width = 0; at < printable.data + printable.length; at = g_utf8_next_char(at)) {
        width += get_character_width(at);
        if (width > columns)
            break;
    }
    return (Slice){printable.data, at - printable.data};
}

enum { MAX_NAME_LENGTH = 64 };

// The case-insensitive edit distance from `a` to `b`. Transposing adjacent characters counts as one edit.
static size_t compute_edit_distance(const char *a, const char *b) {
    size_t rows = strnlen(a, MAX_NAME_LENGTH), columns = strnlen(b, MAX_NAME_LENGTH);
    size_t cost[MAX_NAME_LENGTH + 1][MAX_NAME_LENGTH + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differs = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

const char *text_find_closest(const char *input, const char *const *names) {
    const char *closest = NULL;
    size_t min_distance = SIZE_MAX;
    for (; *names; names++) {
        size_t distance = compute_edit_distance(input, *names);
        if (distance < min_distance && 2 * distance <= MAX(strlen(input), strlen(*names))) {
            closest = *names;
            min_distance = distance;
        }
    }
    return closest;
}

bool text_is_typo(const char *input, const char *name) {
    return compute_edit_distance(input, name) <= MIN(2, MAX(strlen(input), strlen(name)) / 4);
}

bool text_is_header_name(const char *name) {
    return *name && !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$%&'*+-.^_`|~")];
}

int text_find_abbreviation(const char *input, const char *const *names) {
    size_t length = strlen(input);
    for (int i = 0; length >= 3 && names[i]; i++)
        if (g_ascii_strncasecmp(input, names[i], length) == 0)
            return i + 1;
    return 0;
}
