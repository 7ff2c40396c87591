// Builds Lua values from JSON text that json_check has accepted. Other text raises an error or gives an
// arbitrary value, and is never read out of bounds.
#include <lauxlib.h>

#include "format/json/scan.h"
#include "format/json/token.h"
#include "lua/binding.h"
#include "lua/bindings/json.h"

enum {
    // A container's first items are buffered on the Lua stack, so that a small table is created at its exact
    // size in one pass.
    MAX_STACKED_ITEMS = 64,
    // A number of up to this many digits, and its power of ten, are exact as doubles.
    MAX_EXACT_DIGITS = 15,
    // Everything decoded stays live until the end, so the garbage collector is paused for a text of at least
    // this length.
    MIN_BYTES_TO_PAUSE_GC = 256 * 1024,
};

typedef struct {
    lua_State *L;
    const char *at, *end;
    bool keeps_nulls;
    int depth;
} Decoder;

// Skips white space, and returns the next byte, or NUL at the end of the text.
static inline char peek_byte(Decoder *decoder) {
    decoder->at = token_skip_space(decoder->at, decoder->end);
    return decoder->at < decoder->end ? *decoder->at : '\0';
}

static inline bool accept_byte(Decoder *decoder, char expected) {
    bool matches = peek_byte(decoder) == expected;
    decoder->at += matches;
    return matches;
}

// A lone surrogate is encoded as three bytes, like any other code point of its range.
static void push_escaped_string(Decoder *decoder, const char *start) {
    const char *end = token_skip_value(start - 1, decoder->end) - 1;
    luaL_Buffer text;
    char *out = luaL_buffinitsize(decoder->L, &text, (size_t)(end + 1 - start));
    size_t length = 0;
    for (const char *at = start; at < end;) {
        gunichar character;
        size_t escape_length = *at == '\\' ? token_read_escape(at, end, &character) : 0;
        if (escape_length)
            length += (size_t)g_unichar_to_utf8(character, out + length);
        else
            out[length++] = *at;
        at += MAX(escape_length, 1);
    }
    luaL_pushresultsize(&text, length);
    decoder->at = end + 1;
}

static inline void push_string(Decoder *decoder) {
    const char *start = decoder->at + 1, *at = start;
    while (at < decoder->end && *at != '"' && *at != '\\')
        at++;
    if (at < decoder->end && *at == '\\') {
        push_escaped_string(decoder, start);
        return;
    }
    lua_pushlstring(decoder->L, start, (size_t)(at - start));
    decoder->at = at + (at < decoder->end);
}

// A number that neither an integer nor a double can represent is pushed as a string.
static void push_long_number(Decoder *decoder) {
    Slice text = slice_from_range(decoder->at, token_skip_number(decoder->at, decoder->end));
    if (!text.length)
        luaL_error(decoder->L, "invalid JSON");
    bool is_integer = token_skip_digits(text.data + 1, slice_end(text)) == slice_end(text) &&
                      !slice_equal_string(text, "-0");
    int64_t integer;
    double number;
    if (is_integer && json_parse_integer(text, &integer))
        lua_pushinteger(decoder->L, integer);
    else if (!is_integer && json_parse_number(text, &number))
        lua_pushnumber(decoder->L, number);
    else
        push_slice(decoder->L, text);
    decoder->at = slice_end(text);
}

static inline const char *accumulate_digits(const char *at, const char *end, uint64_t *digits) {
    for (; at < end && token_is_digit(*at); at++)
        *digits = *digits * 10 + (uint64_t)(*at - '0');
    return at;
}

// With exact operands, one division rounds correctly.
static void push_number(Decoder *decoder) {
    static const double POWERS_OF_TEN[MAX_EXACT_DIGITS] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                                           1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    const char *end = decoder->end;
    bool is_negative = decoder->at < end && *decoder->at == '-';
    uint64_t digits = 0;
    const char *start = decoder->at + is_negative, *point = accumulate_digits(start, end, &digits);
    const char *number_end =
        point < end && *point == '.' ? accumulate_digits(point + 1, end, &digits) : point;
    if (point == start || number_end - start > MAX_EXACT_DIGITS || (is_negative && !digits) ||
        (number_end < end && (*number_end == 'e' || *number_end == 'E'))) {
        push_long_number(decoder);
        return;
    }
    lua_Integer value = is_negative ? -(lua_Integer)digits : (lua_Integer)digits;
    if (number_end == point)
        lua_pushinteger(decoder->L, value);
    else
        lua_pushnumber(decoder->L, (double)value / POWERS_OF_TEN[number_end - point - 1]);
    decoder->at = number_end;
}

static void push_value(Decoder *decoder);

// Pushes an array's item, or a member's name and value, and consumes the comma that follows. Returns false if
// there is no comma.
static inline bool push_item(Decoder *decoder, bool is_array) {
    push_value(decoder);
    if (!is_array) {
        accept_byte(decoder, ':');
        bool is_dropped = !decoder->keeps_nulls && peek_byte(decoder) == 'n';
        push_value(decoder);
        if (is_dropped) {
            lua_pop(decoder->L, 1);
            lua_pushnil(decoder->L);
        }
    }
    return accept_byte(decoder, ',');
}

// Counts the container's remaining items. `decoder` is positioned after a comma.
static int count_remaining_items(Decoder decoder) {
    int count = 1;
    for (char next; (next = peek_byte(&decoder)) && next != ']' && next != '}';) {
        count += next == ',';
        decoder.at = next == ',' || next == ':' ? decoder.at + 1 : token_skip_value(decoder.at, decoder.end);
    }
    return count;
}

// A table's size and insertion order determine the order of `pairs`, which a replay must reproduce. So the
// table gets a slot for each member, null or not, and members are inserted in document order.
static void push_container(Decoder *decoder, bool is_array) {
    lua_State *L = decoder->L;
    if (++decoder->depth > JSON_MAX_DEPTH)
        luaL_error(L, "invalid JSON");
    luaL_checkstack(L, 2 * MAX_STACKED_ITEMS + LUA_MINSTACK, NULL);
    decoder->at++;
    int first = lua_gettop(L) + 1, count = 0;
    bool has_more = peek_byte(decoder) != (is_array ? ']' : '}');
    for (; has_more && count < MAX_STACKED_ITEMS; count++)
        has_more = push_item(decoder, is_array);

    int size = count + (has_more ? count_remaining_items(*decoder) : 0);
    lua_createtable(L, is_array ? size : 0, is_array ? 0 : size);
    for (int i = 0; i < count; i++) {
        lua_pushvalue(L, is_array ? first + i : first + 2 * i);
        if (is_array) {
            lua_rawseti(L, -2, i + 1);
        } else {
            lua_pushvalue(L, first + 2 * i + 1);
            lua_rawset(L, -3);
        }
    }
    lua_copy(L, -1, first);
    lua_settop(L, first);
    while (has_more) {
        has_more = push_item(decoder, is_array);
        if (is_array)
            lua_rawseti(L, first, ++count);
        else
            lua_rawset(L, first);
    }
    if (is_array)
        json_mark_array(L, first);
    accept_byte(decoder, is_array ? ']' : '}');
    decoder->depth--;
}

static void push_value(Decoder *decoder) {
    char first = peek_byte(decoder);
    if (first == '"') {
        push_string(decoder);
    } else if (first == '[' || first == '{') {
        push_container(decoder, first == '[');
    } else if (first == 'n' || first == 't' || first == 'f') {
        if (first == 'n')
            json_push_null(decoder->L);
        else
            lua_pushboolean(decoder->L, first == 't');
        decoder->at += MIN(decoder->end - decoder->at, first == 'f' ? 5 : 4);
    } else {
        push_number(decoder);
    }
}

static int decode_text(lua_State *L) {
    Decoder *decoder = lua_touserdata(L, 1);
    push_value(decoder);
    return 1;
}

// Loading ration.json makes null print as "null".
static void load_json_module(lua_State *L) {
    json_push_null(L);
    if (!lua_getmetatable(L, -1))
        luaL_requiref(L, "ration.json", luaopen_ration_json, false);
    lua_pop(L, 2);
}

void json_push_borrowed(lua_State *L, Slice value, bool keep_nulls) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    load_json_module(L);
    value = value.length ? value : slice_from_string("null");
    Decoder decoder = {L, value.data, slice_end(value), .keeps_nulls = keep_nulls};
    lua_pushcfunction(L, decode_text);
    lua_pushlightuserdata(L, &decoder);
    if (value.length >= MIN_BYTES_TO_PAUSE_GC)
        call_with_gc_paused(L, 1, 1);
    else
        lua_call(L, 1, 1);
}

void json_push(lua_State *L, Slice value, bool keep_nulls) {
    luaL_checkstack(L, 1, NULL);
    push_slice(L, value); // a finalizer may overwrite the caller's buffer
    json_push_borrowed(L, to_slice(L, -1), keep_nulls);
    lua_remove(L, -2);
}
