// What the fuzz targets share. A target states its properties with GLib's assertions, which abort.
#pragma once

#include <stdint.h>

#include "format/json/scan.h"

// Each target defines this. The bytes end where their allocation does, so reading past them is noticed.
static void fuzz(Slice input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { // NOLINT(misc-definitions-in-headers)
    fuzz((Slice){(const char *)data, size});
    return 0;
}

// Takes the first line off `input`, as a new string.
static inline char *take_line(Slice *input) {
    const char *newline = memchr(input->data, '\n', input->length);
    size_t length = newline ? (size_t)(newline - input->data) : input->length;
    char *line = g_strndup(input->data, length);
    length += newline != NULL;
    *input = (Slice){input->data + length, input->length - length};
    return line;
}

static inline GString *buffer_of(Slice bytes) {
    return g_string_new_len(bytes.data, (gssize)bytes.length);
}

static inline void assert_same(Slice actual, Slice expected) {
    if (!slice_equal(actual, expected))
        g_error("expected <%.*s>, got <%.*s>", SLICE_ARGS(expected), SLICE_ARGS(actual));
}

static inline void assert_within(Slice part, Slice whole) {
    g_assert_true(part.data >= whole.data && part.data + part.length <= whole.data + whole.length);
}

// Returns the value.
static inline Slice assert_json(Slice text) {
    Slice value;
    Error *error = NULL;
    if (!json_check(text, &value, &error))
        g_error("%s in <%.*s>", error->message, SLICE_ARGS(text));
    return value;
}

// Appends JSON text without the white space between its tokens.
static inline void append_compact(GString *out, Slice text) {
    bool in_string = false, is_escaped = false;
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        if (in_string || !g_ascii_isspace(c))
            g_string_append_c(out, c);
        in_string ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
    }
}

// Appends `text` as a quoted string of HTTP.
static inline void append_quoted(GString *out, const char *text) {
    g_string_append_c(out, '"');
    for (; *text; text++)
        g_string_append_c(g_string_append(out, strchr("\"\\", *text) ? "\\" : ""), *text);
    g_string_append_c(out, '"');
}
