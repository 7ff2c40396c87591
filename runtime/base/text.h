// String search, terminal-safe escaping, display width and fuzzy matching of names.
#pragma once

#include "base/slice.h"

// Unlike GLib's equivalents, these three treat NUL as an ordinary byte.
GString *text_copy(Slice text);
const char *text_find(Slice text, Slice pattern);
bool text_replace(GString *text, Slice pattern, const char *replacement); // returns whether it matched

// Appends `text` with control characters escaped ("\n", "\x1b") and invalid UTF-8 replaced, so that it can
// inject neither a terminal escape sequence nor a line break.
void text_append_printable(GString *out, Slice text);

// Like text_append_printable, but preserves line breaks and tabs.
void text_append_printable_lines(GString *out, Slice text);

// Whether `text` is valid UTF-8. It may contain NULs.
bool text_is_utf8(Slice text);

// The display width of `printable`, in terminal columns.
size_t text_get_width(Slice printable);

// The longest prefix of `printable` that fits in `columns`.
Slice text_truncate_to_width(Slice printable, size_t columns);

// The entry of the NULL-terminated `names` with the smallest edit distance from `input`, or NULL if none is
// close.
const char *text_find_closest(const char *input, const char *const *names);

// The 1-based index of the first entry of `names` that starts with `input`, ignoring case; 0 if there is none
// or `input` has fewer than 3 bytes.
int text_find_abbreviation(const char *input, const char *const *names);

// Whether the edit distance between `input` and `name` is small enough to assume a typo.
bool text_is_typo(const char *input, const char *name);

// The plural suffix of a regular noun for `count`.
static inline const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

// Whether `name` is a valid HTTP header name.
bool text_is_header_name(const char *name);
