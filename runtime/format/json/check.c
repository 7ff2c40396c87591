// Validates JSON one block at a time. The grammar is checked on masks: each bracket, comma and colon
// determines the next token, and the expected tokens must equal the actual tokens.
#include "base/text.h"
#include "format/json/block.h"
#include "format/json/scan.h"
#include "format/json/token.h"

typedef struct {
    const char *end;
    BlockCarry carry;
    Mask after_open, after_comma, after_colon, after_key, in_key; // carried into the next block
    const char *valid_to;                                         // the end of the last UTF-8 character read
    int depth;
    char *containers; // the opening bracket at each depth; 0 at depth 0
} Checker;

// The container of each byte, and the positions at which the grammar expects each kind of token.
typedef struct {
    Mask in_object, in_array;
    Mask key, value, colon;
} Expected;

// Moves each bit of `from` past the run of set bits of `over` that contains it.
static inline Mask skip_runs(Mask from, Mask over, Mask *carry) {
    Mask sum;
    *carry = __builtin_add_overflow(from | *carry, over, &sum);
    return sum & ~over;
}

// The start of the token that follows each bit of `tokens`.
static inline Mask find_next_tokens(Mask tokens, Mask space, Mask *carry) {
    Mask next = skip_runs(tokens << 1, space, carry);
    *carry |= tokens >> (BLOCK_SIZE - 1);
    return next;
}

// Records the container kind of each byte. Returns the first mismatched or too deeply nested bracket, if any.
static inline Mask match_brackets(Checker *checker, const char *cursor, Mask open, Mask close,
                                  Expected *expected) {
    Mask remaining = ~(Mask)0;
    for (Mask brackets = open | close;; brackets &= brackets - 1) {
        char container = checker->containers[checker->depth];
        expected->in_object = (expected->in_object & ~remaining) | (container == '{' ? remaining : 0);
        expected->in_array = (expected->in_array & ~remaining) | (container == '[' ? remaining : 0);
        if (!brackets)
            return 0;
        Mask bracket = brackets & -brackets;
        char c = cursor[mask_find_first(brackets)];
        if (bracket & open ? checker->depth == JSON_MAX_DEPTH
                           : c != (container == '{' ? '}' : ']') || !container)
            return bracket;
        if (bracket & open)
            checker->containers[++checker->depth] = c;
        else
            checker->depth--;
        remaining = -bracket << 1;
    }
}

static inline Mask find_misplaced_tokens(Checker *checker, const char *cursor, const Block *block,
                                         Expected *expected) {
    Mask misplaced = match_brackets(checker, cursor, block->open, block->close, expected);
    Mask item = find_next_tokens(block->comma, block->space, &checker->after_comma) |
                (find_next_tokens(block->open, block->space, &checker->after_open) & ~block->close);
    expected->key = item & expected->in_object;
    expected->value =
        (item & ~expected->in_object) | find_next_tokens(block->colon, block->space, &checker->after_colon);

    Mask string_start = block->quote & block->string;
    Mask key_end = skip_runs(expected->key & string_start, block->string, &checker->in_key);
    expected->colon = find_next_tokens(key_end, block->space, &checker->after_key);

    return misplaced |
           ((string_start | block->literal_start | block->open) ^ (expected->key | expected->value)) |
           (expected->key & ~string_start) | (expected->colon ^ block->colon) |
           (block->comma & ~(expected->in_object | expected->in_array));
}

static inline bool is_valid_literal(const char *cursor, const char *end) {
    const char *token_end = token_skip_number(cursor, end);
    if (token_end == cursor) {
        if (end - cursor >= 4 && (memcmp(cursor, "null", 4) == 0 || memcmp(cursor, "true", 4) == 0))
            token_end += 4;
        else if (end - cursor >= 5 && memcmp(cursor, "false", 5) == 0)
            token_end += 5;
    }
    return token_end == end || token_is_delimiter(*token_end);
}

// Whether every literal in a full block is a number without an exponent, judging by this block alone.
static inline bool has_only_plain_numbers(const char *cursor, const Block *block) {
    Mask digit = 0, zero = 0, point = 0, minus = 0, carry = 0;
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK_SIZE; i += LANE_SIZE) {
        Lane bytes;
        memcpy(&bytes, cursor + i, sizeof bytes);
        digit |= lane_to_mask((bytes > '0' - 1) & (bytes < '9' + 1)) << i;
        zero |= lane_to_mask(bytes == '0') << i;
        point |= lane_to_mask(bytes == '.') << i;
        minus |= lane_to_mask(bytes == '-') << i;
    }
    digit &= block->literal;
    Mask before_digit = digit >> 1 | (Mask)1 << (BLOCK_SIZE - 1);
    minus &= block->literal_start & before_digit;
    point &= (digit << 1) & before_digit;
    Mask leading_zero = (block->literal_start | minus << 1) & zero & digit >> 1;
    Mask second_point = skip_runs(point << 1, digit, &carry) & point;
    return !((block->literal & ~(digit | point | minus)) | leading_zero | second_point);
}

// The starts of the literals that must be validated individually.
static inline Mask find_unverified_literals(const Checker *checker, const char *cursor, const Block *block) {
    Mask starts = block->literal_start;
    bool has_several = starts & (starts - 1);
    if (!has_several || checker->end - cursor < BLOCK_SIZE || !has_only_plain_numbers(cursor, block))
        return starts;
    return checker->carry.literal << mask_find_last(starts); // it continues in the next block
}

static inline Mask find_invalid_literal(const Checker *checker, const char *cursor, Mask starts) {
    for (; starts; starts &= starts - 1) {
        if (!is_valid_literal(cursor + mask_find_first(starts), checker->end))
            return starts & -starts;
    }
    return 0;
}

static inline Mask find_invalid_escape(const Checker *checker, const char *cursor, Mask escaped) {
    for (gunichar c; escaped; escaped &= escaped - 1) {
        if (!token_read_escape(cursor + mask_find_first(escaped) - 1, checker->end, &c))
            return escaped & -escaped;
    }
    return 0;
}

static inline Mask find_invalid_character(Checker *checker, const char *cursor, Mask candidates) {
    for (; candidates; candidates &= candidates - 1) {
        const char *character = cursor + mask_find_first(candidates);
        if (character < checker->valid_to)
            continue;
        size_t length = token_get_utf8_length(character, checker->end);
        if (length < 2)
            return candidates & -candidates;
        checker->valid_to = character + length;
    }
    return 0;
}

static bool fail_at(Slice text, const char *cursor, const char *message, Error **error) {
    enum { EXCERPT_BYTES = 24 };
    size_t line = 1, column = 1;
    for (const char *c = text.data; c < cursor; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + ((*c & 0xC0) != 0x80);
    }
    g_autoptr(GString) excerpt = g_string_new(NULL);
    if (cursor < slice_end(text)) {
        // The excerpt ends with the token, so that it never contains a partial echoed secret.
        const char *token_end = cursor + 1;
        while (token_end < slice_end(text) && !token_is_delimiter(*token_end) &&
               token_end - cursor <= EXCERPT_BYTES)
            token_end++;
        g_string_append(excerpt, " near '");
        text_append_printable(
            excerpt, slice_from_range(cursor, token_end - cursor > EXCERPT_BYTES ? cursor + 1 : token_end));
        g_string_append_c(excerpt, '\'');
    }
    return fail(error, ERROR_BAD_RESPONSE, "invalid JSON at line %zu, column %zu: %s%s", line, column,
                message, excerpt->str);
}

// Returns a message if `cursor` is at a common non-JSON construct, such as a comment or a trailing comma.
static const char *describe_common_mistake(Slice text, const char *cursor) {
    Slice literal = slice_from_range(cursor, token_skip_value(cursor, slice_end(text)));
    if (slice_equal_string(literal, "NaN") || slice_equal_string(literal, "Infinity") ||
        slice_equal_string(literal, "-Infinity"))
        return "NaN and Infinity are not JSON numbers";
    if (*cursor == '/')
        return "comments are not allowed";
    const char *before = cursor;
    while (before > text.data && token_is_space(before[-1]))
        before--;
    bool after_comma = before > text.data && before[-1] == ',';
    return after_comma && (*cursor == '}' || *cursor == ']') ? "a comma after the last item" : NULL;
}

// Returns the message for the byte `c`, the first error in its block.
static const char *describe_error(char c, Mask error_bit, Block block, Expected expected) {
    if (error_bit & block.string & block.escaped)
        return "unknown escape";
    if (error_bit & block.string & block.control_or_non_ascii)
        return c & 0x80 ? "text that is not UTF-8" : "control character in a string";
    if (error_bit & expected.key)
        return "expected a name in double quotes";
    if (error_bit & expected.colon)
        return "expected ':'";
    if (error_bit & expected.value)
        return error_bit & block.open ? "nested more than 512 deep" : "expected a value";
    if (error_bit & expected.in_object)
        return "expected ',' or '}'";
    return error_bit & expected.in_array ? "expected ',' or ']'" : "more text after the value";
}

G_STATIC_ASSERT(JSON_MAX_DEPTH == 512);

static bool check_blocks(Slice text, Error **error) {
    char containers[JSON_MAX_DEPTH + 1];
    containers[0] = 0;
    // The text begins as if after a colon: with a value.
    Checker checker = {
        .end = slice_end(text), .after_colon = 1, .valid_to = text.data, .containers = containers};
    for (size_t offset = 0; offset < text.length; offset += BLOCK_SIZE) {
        const char *cursor = text.data + offset;
        Block block = block_read(cursor, checker.end, &checker.carry);
        Expected expected = {0};
        Mask error_bits =
            find_misplaced_tokens(&checker, cursor, &block, &expected) |
            find_invalid_literal(&checker, cursor, find_unverified_literals(&checker, cursor, &block)) |
            find_invalid_escape(&checker, cursor, block.escaped & block.string) |
            find_invalid_character(&checker, cursor, block.control_or_non_ascii & block.string);
        if (G_UNLIKELY(error_bits)) {
            cursor += mask_find_first(error_bits);
            if (cursor >= checker.end)
                break;
            const char *mistake = describe_common_mistake(text, cursor);
            return fail_at(text, cursor,
                           mistake ? mistake
                                   : describe_error(*cursor, error_bits & -error_bits, block, expected),
                           error);
        }
    }
    if (checker.depth > 0 || checker.carry.string || checker.after_colon)
        return fail_at(text, checker.end, "the text ends too soon", error);
    return true;
}

bool json_check(Slice text, Slice *value, Error **error) {
    text = slice_strip_bom(text);
    if (text.length == 0)
        return fail(error, ERROR_BAD_RESPONSE, "invalid JSON: the text is empty");
    if (!check_blocks(text, error))
        return false;
    const char *end = slice_end(text);
    while (token_is_space(end[-1]))
        end--;
    *value = slice_from_range(token_skip_space(text.data, end), end);
    return true;
}
