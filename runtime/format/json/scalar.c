// Decodes JSON strings and numbers.
#include <errno.h>
#include <math.h>

#include "format/json/scan.h"
#include "format/json/token.h"

void json_append_text(GString *out, Slice value) {
    if (json_get_kind(value) != JSON_STRING) {
        slice_append(out, value);
        return;
    }
    Slice content = json_strip_quotes(value);
    const char *cursor = content.data, *end = slice_end(content);
    for (const char *escape; (escape = memchr(cursor, '\\', (size_t)(end - cursor)));) {
        gunichar c;
        size_t length = token_read_escape(escape, end, &c);
        slice_append(out, slice_from_range(cursor, escape));
        g_string_append_unichar(out, length ? c : '\\');
        cursor = escape + MAX(length, 1);
    }
    slice_append(out, slice_from_range(cursor, end));
}

// Appends the digits of `mantissa` with the point moved right by `exponent`.
static void append_shifted(GString *out, Slice mantissa, long exponent) {
    g_autoptr(GString) digits = g_string_new(NULL);
    long point = -1;
    for (const char *cursor = mantissa.data; cursor < slice_end(mantissa); cursor++) {
        if (*cursor == '.')
            point = (long)digits->len;
        else
            g_string_append_c(*cursor == '-' ? out : digits, *cursor);
    }
    long length = (long)digits->len, first = (long)strspn(digits->str, "0");
    point = (point < 0 ? length : point) + exponent;
    for (long i = MIN(first < length ? first : point, point - 1); i < MAX(length, point); i++) {
        if (i == point)
            g_string_append_c(out, '.');
        g_string_append_c(out, i >= 0 && i < length ? digits->str[i] : '0');
    }
}

void json_append_plain_text(GString *out, Slice value) {
    enum { MAX_EXPONENT = 400 }; // beyond that of any double
    const char *exponent_marker = json_get_kind(value) == JSON_NUMBER ? value.data : slice_end(value);
    while (exponent_marker < slice_end(value) && g_ascii_tolower(*exponent_marker) != 'e')
        exponent_marker++;
    bool is_signed = exponent_marker < slice_end(value) && !token_is_digit(exponent_marker[1]);
    g_autofree char *text =
        is_signed ? g_strndup(exponent_marker + 1, (size_t)(slice_end(value) - exponent_marker - 1)) : NULL;
    gint64 exponent;
    if (text && g_ascii_string_to_signed(text, 10, -MAX_EXPONENT, MAX_EXPONENT, &exponent, NULL))
        append_shifted(out, slice_from_range(value.data, exponent_marker), exponent);
    else
        json_append_text(out, value);
}

char *json_to_text(Slice value) {
    GString *text = g_string_sized_new(value.length);
    json_append_text(text, value);
    return g_string_free(text, false);
}

char *json_get_text_at(Slice value, const char *path) {
    return json_find(value, path, &value) ? json_to_text(value) : NULL;
}

bool json_string_equal(Slice value, Slice text) {
    if (json_get_kind(value) != JSON_STRING)
        return false;
    Slice content = json_strip_quotes(value);
    size_t common_length = 0;
    while (common_length < content.length && common_length < text.length &&
           content.data[common_length] == text.data[common_length] && content.data[common_length] != '\\')
        common_length++;
    if (common_length == content.length || content.data[common_length] != '\\')
        return common_length == content.length && common_length == text.length;
    g_autoptr(GString) unescaped = g_string_sized_new(value.length);
    json_append_text(unescaped, value);
    return slice_equal(slice_from_buffer(unescaped), text);
}

bool json_string_is(Slice value, const char *text) {
    return json_string_equal(value, slice_from_string(text));
}

// A number's digits, and the power of ten that the last of them stands for.
typedef struct {
    bool is_negative;
    Slice integer_part, fraction;
    int64_t exponent;
} Decimal;

// Leading zeros are allowed, because identifiers in strings have them.
static bool parse_decimal(Slice text, Decimal *out) {
    if (text.length == 0)
        return false;
    const char *cursor = text.data, *end = slice_end(text);
    *out = (Decimal){.is_negative = *cursor == '-'};
    cursor += out->is_negative;
    while (end - cursor >= 2 && *cursor == '0' && token_is_digit(cursor[1]))
        cursor++;
    if (cursor == end || !token_is_digit(*cursor) || token_skip_number(cursor, end) != end)
        return false;
    out->integer_part = slice_from_range(cursor, token_skip_digits(cursor, end));
    cursor = slice_end(out->integer_part);
    cursor += cursor < end && *cursor == '.';
    out->fraction = slice_from_range(cursor, token_skip_digits(cursor, end));
    cursor = slice_end(out->fraction);
    if (cursor < end) {
        for (const char *digit = cursor + 1 + !token_is_digit(cursor[1]); digit < end; digit++)
            out->exponent = MIN(out->exponent * 10 + (*digit - '0'), INT32_MAX);
        if (cursor[1] == '-')
            out->exponent = -out->exponent;
    }
    out->exponent -= (int64_t)out->fraction.length;
    return true;
}

bool json_parse_number(Slice value, double *out) {
    Slice text = json_strip_quotes(value);
    Decimal decimal;
    if (!parse_decimal(text, &decimal))
        return false;
    g_autofree char *terminated = g_strndup(text.data, text.length);
    double number = g_ascii_strtod(terminated, NULL);
    if (errno == ERANGE && (isinf(number) || number == 0))
        return false;
    *out = number;
    return true;
}

bool json_parse_integer(Slice value, int64_t *out) {
    Decimal decimal;
    if (!parse_decimal(json_strip_quotes(value), &decimal))
        return false;
    int64_t number = 0;
    size_t digit_count = decimal.integer_part.length + decimal.fraction.length;
    for (size_t i = 0; i < digit_count; i++) {
        size_t integer_length = decimal.integer_part.length;
        int digit =
            (i < integer_length ? decimal.integer_part.data[i] : decimal.fraction.data[i - integer_length]) -
            '0';
        bool after_point = (int64_t)(digit_count - 1 - i) + decimal.exponent < 0;
        if (after_point ? digit != 0
                        : __builtin_mul_overflow(number, 10, &number) ||
                              __builtin_add_overflow(number, decimal.is_negative ? -digit : digit, &number))
            return false;
    }
    for (int64_t zeros = decimal.exponent; zeros > 0 && number != 0; zeros--) {
        if (__builtin_mul_overflow(number, 10, &number))
            return false;
    }
    *out = number;
    return true;
}
