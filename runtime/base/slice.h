// A borrowed range of bytes, not necessarily NUL-terminated.
#pragma once

#include <stdbool.h>
#include <string.h>

#include <glib.h>

typedef struct {
    const char *data;
    size_t length;
} Slice;

// The two arguments that "%.*s" takes.
#define SLICE_ARGS(slice) (int)(slice).length, (slice).data

static inline Slice slice_from_string(const char *text) {
    return (Slice){text, strlen(text)};
}

static inline Slice slice_from_buffer(const GString *buffer) {
    return (Slice){buffer->str, buffer->len};
}

static inline const char *slice_end(Slice slice) {
    return slice.data + slice.length;
}

static inline Slice slice_from_range(const char *start, const char *end) {
    return (Slice){start, (size_t)(end - start)};
}

static inline bool slice_equal(Slice a, Slice b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

static inline bool slice_equal_string(Slice slice, const char *text) {
    return slice_equal(slice, slice_from_string(text));
}

static inline void slice_append(GString *out, Slice slice) {
    g_string_append_len(out, slice.data, (gssize)slice.length);
}

static inline Slice slice_strip_bom(Slice text) {
    bool has_bom = text.length >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0;
    return has_bom ? (Slice){text.data + 3, text.length - 3} : text;
}
