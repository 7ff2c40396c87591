#include "format/json/write.h"

#include <float.h>
#include <math.h>

#include "format/json/scan.h"
#include "format/json/token.h"

// The lone surrogate whose three-byte encoding is at `cursor`, or 0. See json_append_text.
static gunichar read_surrogate(const char *cursor, const char *end) {
    bool found = end - cursor >= 3 && (uint8_t)cursor[0] == 0xED && (cursor[1] & 0xE0) == 0xA0 &&
                 (cursor[2] & 0xC0) == 0x80;
    return found ? g_utf8_get_char(cursor) : 0;
}

static void write_escape(GString *out, gunichar c) {
    static const char LETTERS[] = {
        ['"'] = '"', ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    if (c < sizeof LETTERS && LETTERS[c]) {
        g_string_append_c(out, '\\');
        g_string_append_c(out, LETTERS[c]);
    } else {
        g_string_append_printf(out, "\\u%04x", c);
    }
}

// The end of the run of characters that need no escape.
static const char *skip_plain(const char *cursor, const char *end) {
    while (cursor < end) {
        uint8_t c = (uint8_t)*cursor;
        size_t length = c < 0x80 ? c >= ' ' && c != '"' && c != '\\' : token_get_utf8_length(cursor, end);
        if (length == 0)
            break;
        cursor += length;
    }
    return cursor;
}

bool json_write_string(GString *out, Slice text) {
    bool is_valid_utf8 = true;
    g_string_append_c(out, '"');
    while (text.length > 0) {
        const char *end = slice_end(text), *cursor = skip_plain(text.data, end);
        slice_append(out, slice_from_range(text.data, cursor));
        if (cursor == end)
            break;
        gunichar surrogate = read_surrogate(cursor, end);
        bool is_invalid_byte = !surrogate && *cursor & 0x80;
        write_escape(out, surrogate ? surrogate : is_invalid_byte ? 0xFFFD : (uint8_t)*cursor);
        is_valid_utf8 &= !is_invalid_byte;
        text = slice_from_range(cursor + (surrogate ? 3 : 1), end);
    }
    g_string_append_c(out, '"');
    return is_valid_utf8;
}

// Writes `digits` with a point before the last `decimals` of them.
static void write_decimal(GString *out, bool negative, uint64_t digits, int decimals) {
    char text[32];
    char *end = text + sizeof text, *cursor = end;
    for (int digit_index = 0; digits > 0 || digit_index <= decimals; digit_index++, digits /= 10) {
        if (digit_index == decimals && digit_index > 0)
            *--cursor = '.';
        *--cursor = (char)('0' + digits % 10);
    }
    if (negative)
        *--cursor = '-';
    slice_append(out, slice_from_range(cursor, end));
}

void json_write_integer(GString *out, int64_t number) {
    write_decimal(out, number < 0, number < 0 ? -(uint64_t)number : (uint64_t)number, 0);
}

// Prices and most other numbers have at most 15 digits. Such digits and a power of ten are both exact as
// doubles, so their quotient rounds exactly as parsing the text would.
static bool write_short_decimal(GString *out, double number) {
    double magnitude = fabs(number), scale = 10;
    for (int decimals = 1; magnitude * scale < 1e15; decimals++) {
        uint64_t digits = (uint64_t)llrint(magnitude * scale);
        if ((double)digits / scale == magnitude) {
            write_decimal(out, number < 0, digits, decimals);
            return true;
        }
        scale *= 10;
    }
    return false;
}

static void write_long_decimal(GString *out, double number, int min_digits) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (int digits = min_digits; digits <= DBL_DECIMAL_DIG; digits++) {
        char format[] = {'%', '.', (char)('0' + digits / 10), (char)('0' + digits % 10), 'g', 0};
        g_ascii_formatd(text, sizeof text, format, number);
        if (digits == DBL_DECIMAL_DIG || g_ascii_strtod(text, NULL) == number)
            break;
    }
    g_string_append(out, text);
}

void json_write_number(GString *out, double number) {
    double magnitude = fabs(number);
    if (magnitude < 0x1p63 && magnitude == (double)(uint64_t)magnitude)
        write_decimal(out, signbit(number), (uint64_t)magnitude, 0);
    else if (magnitude < 1e-6 || magnitude >= 1e14)
        write_long_decimal(out, number, magnitude < DBL_MIN ? 1 : DBL_DIG);
    else if (!write_short_decimal(out, number))
        write_long_decimal(out, number, DBL_DIG + 1);
}

static void write_comma(GString *out) {
    if (out->len > 0 && out->str[out->len - 1] != '{')
        g_string_append_c(out, ',');
}

void json_write_key(GString *out, const char *name) {
    write_comma(out);
    json_write_string(out, slice_from_string(name));
    g_string_append_c(out, ':');
}

void json_write_text(GString *out, const char *name, const char *text) {
    json_write_key(out, name);
    if (text)
        json_write_string(out, slice_from_string(text));
    else
        g_string_append(out, "null");
}

void json_write_optional_text(GString *out, const char *name, const char *text) {
    if (text)
        json_write_text(out, name, text);
}

void json_write_count(GString *out, const char *name, int64_t count, bool is_known) {
    json_write_key(out, name);
    if (is_known)
        json_write_integer(out, count);
    else
        g_string_append(out, "null");
}

void json_write_seconds(GString *out, const char *name, Duration duration) {
    json_write_key(out, name);
    json_write_number(out, duration_to_seconds(duration));
}

void json_write_copy(GString *out, const char *name, Slice from, const char *path) {
    Slice value;
    if (json_find(from, path, &value)) {
        json_write_key(out, name);
        slice_append(out, value);
    }
}

void json_write_member(GString *out, Slice key, Slice value) {
    write_comma(out);
    slice_append(out, key);
    g_string_append_c(out, ':');
    slice_append(out, value);
}

void json_write_with_member(GString *out, Slice object, const char *name, Slice value) {
    bool pending = value.length > 0;
    g_string_append_c(out, '{');
    for (JsonCursor member = json_iterate(object); json_next(&member);) {
        g_autofree char *key = json_to_text(member.key);
        if (pending && strcmp(key, name) >= 0) {
            json_write_key(out, name);
            slice_append(out, value);
            pending = false;
        }
        if (!json_string_is(member.key, name))
            json_write_member(out, member.key, member.value);
    }
    if (pending) {
        json_write_key(out, name);
        slice_append(out, value);
    }
    g_string_append_c(out, '}');
}

static void start_line(GString *out, int depth) {
    g_string_append_c(out, '\n');
    for (int i = 0; i < 2 * depth; i++)
        g_string_append_c(out, ' ');
}

void json_write_pretty(GString *out, Slice value) {
    int depth = 0;
    bool just_opened = false;
    for (const char *cursor = value.data, *end = slice_end(value);
         (cursor = token_skip_space(cursor, end)) < end;) {
        char c = *cursor;
        bool opens = c == '{' || c == '[', closes = c == '}' || c == ']';
        depth -= closes;
        if (just_opened != closes)
            start_line(out, depth);
        const char *token_end =
            opens || closes || c == ',' || c == ':' ? cursor + 1 : token_skip_value(cursor, end);
        slice_append(out, slice_from_range(cursor, token_end));
        if (c == ',')
            start_line(out, depth);
        else if (c == ':')
            g_string_append_c(out, ' ');
        depth += opens;
        just_opened = opens;
        cursor = token_end;
    }
}
