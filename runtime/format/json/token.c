#include "format/json/token.h"

#include "format/json/block.h"

static const char *skip_string(const char *cursor, const char *end) {
    for (const char *quote = cursor; (quote = memchr(quote + 1, '"', (size_t)(end - quote - 1)));) {
        const char *backslashes = quote;
        while (backslashes[-1] == '\\')
            backslashes--;
        if ((quote - backslashes) % 2 == 0)
            return quote + 1;
    }
    return end;
}

static const char *skip_container(const char *cursor, const char *end) {
    BlockCarry carry = {0};
    int64_t depth = 0;
    for (ptrdiff_t offset = 0; offset < end - cursor; offset += BLOCK_SIZE) {
        Block block = block_read(cursor + offset, end, &carry);
        for (Mask brackets = block.open | block.close; brackets; brackets &= brackets - 1) {
            int bit_index = mask_find_first(brackets);
            depth += (int64_t)(block.open >> bit_index & 1) * 2 - 1;
            if (depth == 0)
                return cursor + offset + bit_index + 1;
        }
    }
    return end;
}

const char *token_skip_value(const char *cursor, const char *end) {
    if (cursor == end)
        return end;
    if (*cursor == '"')
        return skip_string(cursor, end);
    if (*cursor == '{' || *cursor == '[')
        return skip_container(cursor, end);
    do
        cursor++;
    while (cursor < end && !token_is_delimiter(*cursor));
    return cursor;
}

enum { UNICODE_ESCAPE_LENGTH = 6 };

static bool read_unicode_escape(const char *cursor, const char *end, gunichar *out) {
    if (end - cursor < UNICODE_ESCAPE_LENGTH || cursor[0] != '\\' || cursor[1] != 'u')
        return false;
    *out = 0;
    for (int i = 2; i < UNICODE_ESCAPE_LENGTH; i++) {
        if (!g_ascii_isxdigit(cursor[i]))
            return false;
        *out = *out << 4 | (gunichar)g_ascii_xdigit_value(cursor[i]);
    }
    return true;
}

size_t token_read_escape(const char *cursor, const char *end, gunichar *out) {
    static const char ESCAPED_CHARACTERS[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                                 ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    if (end - cursor >= 2 && ESCAPED_CHARACTERS[(uint8_t)cursor[1]]) {
        *out = (uint8_t)ESCAPED_CHARACTERS[(uint8_t)cursor[1]];
        return 2;
    }
    if (!read_unicode_escape(cursor, end, out))
        return 0;
    gunichar low;
    if (*out >> 10 != 0xD800 >> 10 || !read_unicode_escape(cursor + UNICODE_ESCAPE_LENGTH, end, &low) ||
        low >> 10 != 0xDC00 >> 10)
        return UNICODE_ESCAPE_LENGTH;
    *out = 0x10000 + ((*out & 0x3FF) << 10 | (low & 0x3FF));
    return (size_t)2 * UNICODE_ESCAPE_LENGTH;
}

size_t token_get_utf8_length(const char *cursor, const char *end) {
    if ((uint8_t)*cursor < 0x80)
        return 1;
    return g_utf8_get_char_validated(cursor, end - cursor) > 0x10FFFF
               ? 0
               : (size_t)(g_utf8_next_char(cursor) - cursor);
}
