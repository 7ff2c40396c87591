// Tokenizing primitives shared by the JSON readers. Each starts at `cursor` and never reads at or past `end`.
#pragma once

#include "base/slice.h"

static inline bool token_is_space(char c) {
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static inline bool token_is_digit(char c) {
    return c >= '0' && c <= '9';
}

// Whether `c` cannot be part of a number, true, false or null.
static inline bool token_is_delimiter(char c) {
    return c == ',' || c == '}' || c == ']' || token_is_space(c) || c == ':' || c == '"' || c == '[' ||
           c == '{';
}

static inline const char *token_skip_space(const char *cursor, const char *end) {
    while (cursor < end && token_is_space(*cursor))
        cursor++;
    return cursor;
}

static inline const char *token_skip_digits(const char *cursor, const char *end) {
    while (cursor < end && token_is_digit(*cursor))
        cursor++;
    return cursor;
}

// The end of the longest JSON number at `cursor`, or `cursor` itself if there is none.
static inline const char *token_skip_number(const char *cursor, const char *end) {
    const char *digits = cursor + (cursor < end && *cursor == '-');
    const char *number_end = digits < end && *digits == '0' ? digits + 1 : token_skip_digits(digits, end);
    if (number_end == digits)
        return cursor;
    if (end - number_end >= 2 && *number_end == '.' && token_is_digit(number_end[1]))
        number_end = token_skip_digits(number_end + 1, end);
    if (end - number_end >= 2 && (*number_end == 'e' || *number_end == 'E')) {
        digits = number_end + 1 + (number_end[1] == '+' || number_end[1] == '-');
        if (digits < end && token_is_digit(*digits))
            number_end = token_skip_digits(digits, end);
    }
    return number_end;
}

// The end of the value that starts at `cursor`.
const char *token_skip_value(const char *cursor, const char *end);

// Decodes the escape whose backslash is at `cursor` and returns its length, or 0 if it is invalid. A
// surrogate pair is one escape; a lone surrogate decodes to itself.
size_t token_read_escape(const char *cursor, const char *end, gunichar *out);

static inline bool token_is_surrogate(gunichar c) {
    return c >= 0xD800 && c <= 0xDFFF;
}

// The length of the valid UTF-8 character at `cursor`, or 0.
size_t token_get_utf8_length(const char *cursor, const char *end);
