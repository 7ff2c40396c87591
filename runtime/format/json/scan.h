// Reads JSON text in place, without building values. A value is the slice of its text, with no white space
// around it. Only json_check validates: the other functions expect text that it accepted, though no input
// makes them read out of bounds.
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/slice.h"

enum { JSON_MAX_DEPTH = 512 };

typedef enum { JSON_NULL, JSON_FALSE, JSON_TRUE, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT } JsonKind;

// Validates `text` and sets `value` to its single value, skipping a byte-order mark and white space. Invalid
// JSON, including invalid UTF-8, NaN and Infinity, fails with bad_response and the line and column.
bool json_check(Slice text, Slice *value, Error **error);

JsonKind json_get_kind(Slice value);
const char *json_get_kind_name(JsonKind kind); // "an array"

// Iterates over an array or an object:
//     for (JsonCursor item = json_iterate(array); json_next(&item);) use(item.value);
typedef struct {
    Slice key; // in an object: the member's name, as a JSON string
    Slice value;
    Slice remaining;
    bool in_object;
} JsonCursor;

JsonCursor json_iterate(Slice container);
bool json_next(JsonCursor *cursor);

// The number of items or members in `container`.
size_t json_count(Slice container);

// Finds the member `name`. Returns false if it is absent or `object` is not an object. Of duplicate names the
// last wins, as in decoding.
bool json_get_member(Slice object, const char *name, Slice *out);

// Follows a path such as "page.nextOffset" (see format/json/path.h); a number picks from an array, counting
// from 1. The empty path is `value` itself.
bool json_find(Slice value, const char *path, Slice *out);

typedef struct {
    Slice value;        // the match, or else the last value reached
    Slice missing_step; // the step that `value` lacks
    size_t step_count;  // the number of steps that led to `value`
    bool found;
} JsonMatch;

// Follows a dotted `path` or NULL-terminated `keys`, in one pass over `value`. Either may be NULL.
JsonMatch json_follow(Slice value, const char *path, const char *const *keys);

// The text between a string's quotes, with escapes intact. Any other value is returned unchanged.
static inline Slice json_strip_quotes(Slice value) {
    bool quoted = value.length >= 2 && value.data[0] == '"';
    return quoted ? (Slice){value.data + 1, value.length - 2} : value;
}

// Whether the JSON string `value`, once unescaped, equals `text`.
bool json_string_is(Slice value, const char *text);
bool json_string_equal(Slice value, Slice text);

// Appends a string unquoted and unescaped, and any other value verbatim. A lone surrogate becomes its
// three-byte encoding, which json_write_string converts back.
void json_append_text(GString *out, Slice value);

// Like json_append_text, for a URL or a header: 2.5e-07 becomes 0.00000025. Digits are shifted, never
// rounded. An unsigned exponent is kept, since only hand-typed text has one, and that may be an identifier
// such as 92343E102.
void json_append_plain_text(GString *out, Slice value);

// Returns the output of json_append_text as a new string.
char *json_to_text(Slice value);

// Like json_to_text, for the value at the dotted `path`; NULL if there is none.
char *json_get_text_at(Slice value, const char *path);

// Parse a number, or a string that contains one. json_parse_number requires the range of a double, and
// json_parse_integer an integral value that fits in 64 bits.
bool json_parse_number(Slice value, double *out);
bool json_parse_integer(Slice value, int64_t *out);
