// Encodes rows as CSV or JSONL. The readers are in tabular_source.c.
#include "lua/tabular/tabular.h"

#include <math.h>

#include "base/text.h"
#include "format/csv/csv.h"
#include "format/file_format.h"
#include "format/json/write.h"
#include "lua/bindings/core.h"
#include "lua/bindings/json.h"
#include "lua/bindings/options.h"
#include "lua/errors.h"
#include "lua/tabular/columns.h"

// The stack indexes of the encoders. In encode_csv the key of each column follows.
enum { ROWS = 1, FIRST, LAST, WRITTEN, KEYS, SEPARATOR, DECIMAL, FIRST_KEY };

typedef struct {
    lua_State *L;
    GString *out;
    size_t non_finite;
    lua_Integer row; // row number, including rows already written to the file
    char separator, decimal;
} Encoder;

static int push_encoded(const Encoder *encoder) {
    push_slice(encoder->L, slice_from_buffer(encoder->out));
    lua_pushinteger(encoder->L, (lua_Integer)encoder->non_finite);
    return 2;
}

// After SAMPLE_ROWS rows, grows the buffer to its estimated final size, which avoids a copy at each doubling.
static void reserve_output(const Encoder *encoder, lua_Integer encoded_count, lua_Integer remaining_count) {
    enum { SAMPLE_ROWS = 1024, MAX_RESERVED_BYTES = 256 << 20 };
    size_t length = encoder->out->len;
    if (encoded_count == SAMPLE_ROWS)
        g_string_truncate(
            g_string_set_size(encoder->out, length + MIN(length / SAMPLE_ROWS * remaining_count / 4 * 5,
                                                         MAX_RESERVED_BYTES)),
            length);
}

static void encode_json(Encoder *encoder, const char *column) {
    Error *error = NULL;
    if (json_encode_value(encoder->L, -1, encoder->out, &encoder->non_finite, &error))
        return;
    error_prefix(error, "row %lld%s%s: ", encoder->row, column ? ", column " : "", column ? column : "");
    errors_raise(encoder->L, error);
}

static void encode_float(Encoder *encoder, double number) {
    size_t start = encoder->out->len;
    if (isfinite(number))
        json_write_number(encoder->out, number);
    else
        encoder->non_finite++;
    char *point = strchr(encoder->out->str + start, '.');
    if (point)
        *point = encoder->decimal;
}

static void encode_cell(Encoder *encoder, int key) {
    lua_State *L = encoder->L;
    GString *out = encoder->out;
    int type = lua_type(L, -1);
    if (type == LUA_TSTRING) {
        csv_write_cell(out, to_slice(L, -1));
    } else if (lua_isinteger(L, -1)) {
        json_write_integer(out, lua_tointeger(L, -1));
    } else if (type == LUA_TNUMBER) {
        encode_float(encoder, lua_tonumber(L, -1));
    } else if (type != LUA_TNIL && !json_is_null(L, -1)) {
        size_t start = out->len;
        encode_json(encoder, lua_type(L, key) == LUA_TSTRING ? lua_tostring(L, key) : NULL);
        g_autofree char *json = g_strdup(out->str + start);
        csv_write_cell(g_string_truncate(out, start), slice_from_string(json));
    }
}

// Pushes a row, and returns whether it is a table rather than json.null.
static bool push_row(lua_State *L, lua_Integer index, lua_Integer number) {
    if (lua_rawgeti(L, ROWS, index) != LUA_TTABLE && !json_is_null(L, -1))
        raise_invalid_input(L, "row %lld is %s, not a table such as { ticker = \"AAPL\" }", number,
                            luaL_typename(L, -1));
    return lua_istable(L, -1);
}

static int encode_csv(lua_State *L) {
    luaL_checktype(L, ROWS, LUA_TTABLE);
    luaL_checktype(L, KEYS, LUA_TTABLE);
    lua_settop(L, DECIMAL);
    int column_count = (int)lua_rawlen(L, KEYS);
    luaL_checkstack(L, column_count + LUA_MINSTACK, "too many columns");
    for (int i = 1; i <= column_count; i++)
        lua_rawgeti(L, KEYS, i);
    Encoder encoder = {L, vm_reset_scratch(L), .row = luaL_checkinteger(L, WRITTEN),
                       .separator = *luaL_checkstring(L, SEPARATOR),
                       .decimal = *luaL_checkstring(L, DECIMAL)};
    lua_Integer first = luaL_checkinteger(L, FIRST), last = luaL_checkinteger(L, LAST);
    for (lua_Integer i = first; i <= last; i++) {
        reserve_output(&encoder, i - first, last - i);
        size_t start = encoder.out->len;
        bool has_cells = push_row(L, i, ++encoder.row);
        for (int key = FIRST_KEY; key < FIRST_KEY + column_count; key++) {
            if (key > FIRST_KEY)
                g_string_append_c(encoder.out, encoder.separator);
            if (!has_cells)
                continue;
            lua_pushvalue(L, key);
            lua_rawget(L, -2);
            encode_cell(&encoder, key);
            lua_pop(L, 1);
        }
        csv_end_row(encoder.out, start);
        if (!text_is_utf8((Slice){encoder.out->str + start, encoder.out->len - start}))
            raise_invalid_input(L, "row %lld holds text that is not UTF-8; was it cut inside a character?",
                                encoder.row);
        lua_pop(L, 1);
    }
    return push_encoded(&encoder);
}

static int encode_jsonl(lua_State *L) {
    luaL_checktype(L, ROWS, LUA_TTABLE);
    Encoder encoder = {L, vm_reset_scratch(L), .row = luaL_checkinteger(L, WRITTEN)};
    lua_Integer first = luaL_checkinteger(L, FIRST), last = luaL_checkinteger(L, LAST);
    for (lua_Integer i = first; i <= last; i++) {
        reserve_output(&encoder, i - first, last - i);
        encoder.row++;
        lua_rawgeti(L, ROWS, i);
        encode_json(&encoder, NULL);
        g_string_append_c(encoder.out, '\n');
        lua_pop(L, 1);
    }
    return push_encoded(&encoder);
}

// Returns the set of all rows' keys. Rows of the same shape yield their keys in the same order, so a cache
// indexed by traversal position avoids most table lookups.
static int collect_row_keys(lua_State *L) {
    enum { KEY_SET = 3, ROW, KEY, KEY_CACHE_SIZE = 256 };
    luaL_checktype(L, ROWS, LUA_TTABLE);
    lua_Integer written = luaL_checkinteger(L, 2);
    lua_settop(L, 2);
    lua_newtable(L);
    const void *key_cache[KEY_CACHE_SIZE] = {0};
    for (lua_Integer i = 1, count = (lua_Integer)lua_rawlen(L, ROWS); i <= count; i++, lua_pop(L, 1)) {
        if (!push_row(L, i, written + i))
            continue;
        lua_pushnil(L);
        for (size_t slot = 0; lua_next(L, ROW); slot = (slot + 1) % KEY_CACHE_SIZE, lua_pop(L, 1)) {
            const void *key = lua_topointer(L, KEY);
            if (key && key == key_cache[slot])
                continue;
            key_cache[slot] = key;
            lua_pushvalue(L, KEY);
            lua_pushboolean(L, true);
            lua_rawset(L, KEY_SET);
        }
    }
    return 1;
}

static int push_names(lua_State *L, const char *const *names) {
    lua_newtable(L);
    for (lua_Integer i = 0; names[i]; i++) {
        lua_pushstring(L, names[i]);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

static int sort_column_names(lua_State *L) {
    const char **names = (const char **)check_string_list(L, 1, "the columns");
    columns_sort_default(names, lua_rawlen(L, 1));
    return push_names(L, names);
}

static int get_declared_columns(lua_State *L) {
    lua_settop(L, 1);
    GStrv names = core_get_columns(L, 1);
    if (!names)
        return 0;
    push_names(L, (const char *const *)names);
    g_strfreev(names);
    return 1;
}

static int get_path_format(lua_State *L) {
    lua_pushstring(L, file_format_from_path(check_string_value(L, 1, "the path")));
    return 1;
}

static int check_path_format(lua_State *L) {
    Error *error = NULL;
    if (!file_format_check(check_string_value(L, 1, "the path"), luaL_checkstring(L, 2), ERROR_INVALID_INPUT,
                           &error))
        errors_raise(L, error);
    return 0;
}

int luaopen_ration_tabular(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {
        {"encode_csv", encode_csv},
        {"encode_jsonl", encode_jsonl},
        {"keys", collect_row_keys},
        {"arranged", sort_column_names},
        {"declared", get_declared_columns},
        {"get_path_format", get_path_format},
        {"check_path_format", check_path_format},
        {0},
    };
    luaL_newlib(L, FUNCTIONS);
    open_tabular_source(L);
    return 1;
}
