// Reads lines, JSONL values and CSV rows from a file or a string. Cells in canonical form are converted here;
// the others are passed to a Lua converter.
#include <math.h>

#include "base/system/file.h"
#include "format/csv/csv_reader.h"
#include "format/json/scan.h"
#include "format/json/token.h"
#include "lua/bindings/file.h"
#include "lua/bindings/json.h"
#include "lua/bindings/options.h"
#include "lua/errors.h"
#include "lua/tabular/tabular.h"

#define SOURCE_CLASS "ration.source"

typedef struct {
    LineReader *lines;
    CsvReader *reader;
    char separator;
    char decimal; // the decimal separator; 0 until it is detected
} Source;

static Source *check_source(lua_State *L) {
    Source *source = luaL_checkudata(L, 1, SOURCE_CLASS);
    if (!source->lines)
        raise_invalid_input(L, "the file is closed");
    return source;
}

static int open_file(lua_State *L) {
    const char *path = check_path(L),
               *encoding = lua_isnoneornil(L, 2) ? NULL : check_string_value(L, 2, "encoding");
    const char *read_path = push_read_path(L, path, lua_toboolean(L, 3) ? READ_HEADER : READ_RECORDED);
    Source *source = class_push(L, SOURCE_CLASS, sizeof *source, 0);
    Error *error = NULL;
    source->lines = line_reader_open(read_path, encoding, &error);
    if (!source->lines)
        errors_raise(L, error);
    return 1;
}

static int open_text(lua_State *L) {
    if (lua_type(L, 1) != LUA_TSTRING)
        raise_invalid_input(L, "expected text, not %s", luaL_typename(L, 1));
    Source *source = class_push(L, SOURCE_CLASS, sizeof *source, 0);
    source->lines = line_reader_new_from_string(to_slice(L, 1));
    return 1;
}

static int source_close(lua_State *L) {
    Source *source = luaL_checkudata(L, 1, SOURCE_CLASS);
    csv_reader_free(g_steal_pointer(&source->reader));
    line_reader_free(g_steal_pointer(&source->lines));
    return 0;
}

static Slice peek_text(lua_State *L, Source *source) {
    Slice text;
    Error *error = NULL;
    if (!line_reader_peek(source->lines, &text, &error))
        errors_raise(L, error);
    return text;
}

static int source_peek(lua_State *L) {
    push_slice(L, peek_text(L, check_source(L)));
    return 1;
}

// Returns the next line without its terminator. `data` is NULL at the end of the input.
static Slice read_line(lua_State *L, Source *source) {
    Slice line;
    Error *error = NULL;
    if (!line_reader_next(source->lines, &line, &error))
        errors_raise(L, error);
    if (line.length == 0)
        return (Slice){0};
    while (line.length > 0 && (line.data[line.length - 1] == '\n' || line.data[line.length - 1] == '\r'))
        line.length--;
    return line;
}

static int push_line(lua_State *L, const Source *source, Slice line) {
    push_slice(L, line);
    lua_pushinteger(L, (lua_Integer)line_reader_get_line_number(source->lines));
    return 2;
}

static int source_line(lua_State *L) {
    Source *source = check_source(L);
    Slice line = read_line(L, source);
    return line.data ? push_line(L, source, line) : 0;
}

static int source_value(lua_State *L) {
    Source *source = check_source(L);
    Slice line, value;
    do {
        line = read_line(L, source);
        if (!line.data)
            return 0;
    } while (token_skip_space(line.data, slice_end(line)) == slice_end(line));
    Error *error = NULL;
    if (json_check(line, &value, &error)) {
        json_push(L, value, lua_toboolean(L, 2));
        return 1;
    }
    GString *message = g_string_append(vm_reset_scratch(L), error->message);
    error_free(error);
    lua_pushnil(L);
    push_line(L, source, line);
    push_slice(L, slice_from_buffer(message));
    return 4;
}

static int source_split_at(lua_State *L) {
    Source *source = check_source(L);
    source->separator = *luaL_checkstring(L, 2);
    csv_reader_free(source->reader);
    source->reader = csv_reader_new(source->lines, source->separator);
    return 0;
}

static int source_set_decimal(lua_State *L) {
    Source *source = luaL_checkudata(L, 1, SOURCE_CLASS);
    source->decimal = *luaL_checkstring(L, 2);
    return 0;
}

static bool read_record(lua_State *L, CsvRecord *record) {
    Source *source = check_source(L);
    luaL_argcheck(L, source->reader, 1, "no separator was set");
    Error *error = NULL;
    if (!csv_reader_next(source->reader, record, &error))
        errors_raise(L, error);
    return record->count > 0;
}

static int push_record(lua_State *L, const CsvRecord *record) {
    lua_createtable(L, (int)record->count, 0);
    for (size_t i = 0; i < record->count; i++) {
        push_slice(L, record->cells[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_pushinteger(L, (lua_Integer)record->line);
    return 2;
}

static int source_record(lua_State *L) {
    CsvRecord record;
    return read_record(L, &record) ? push_record(L, &record) : 0;
}

// Up to 15 digits and their power of ten are exact as doubles, so dividing them rounds as strtod would.
static bool push_plain_number(lua_State *L, Slice cell, bool allows_fraction) {
    enum { MAX_EXACT_DIGITS = 15 };
    const char *start = cell.data + (*cell.data == '-'), *end = slice_end(cell);
    const char *point = token_skip_digits(start, end);
    if (point == start || token_skip_number(cell.data, end) != end || (point < end && !allows_fraction))
        return false;
    if (point == end)
        return end - start <= MAX_EXACT_DIGITS && lua_stringtonumber(L, cell.data);
    if (end - start > MAX_EXACT_DIGITS + 1 || *point != '.' || token_skip_digits(point + 1, end) != end) {
        double number = g_ascii_strtod(cell.data, NULL);
        if (isfinite(number))
            lua_pushnumber(L, number);
        return isfinite(number);
    }
    double digits = 0, scale = start == cell.data ? 1 : -1;
    for (const char *at = start; at < end; at++) {
        digits = at == point ? digits : 10 * digits + (*at - '0');
        scale *= at > point ? 10 : 1;
    }
    lua_pushnumber(L, digits / scale);
    return true;
}

static bool push_comma_number(lua_State *L, Slice cell) {
    char text[32];
    if (cell.length >= sizeof text || memchr(cell.data, '.', cell.length))
        return false;
    memcpy(text, cell.data, cell.length + 1);
    return push_plain_number(L, (Slice){g_strdelimit(text, ",", '.'), cell.length}, true);
}

// Whether `cell` matches `pattern`, in which a digit matches any digit up to that value.
static bool matches_pattern(Slice cell, const char *pattern) {
    if (cell.length != strlen(pattern))
        return false;
    for (size_t i = 0; i < cell.length; i++) {
        char c = cell.data[i];
        if (token_is_digit(pattern[i]) ? c < '0' || c > pattern[i] : c != pattern[i])
            return false;
    }
    return true;
}

static int parse_two_digits(const char *text) {
    return 10 * (text[0] - '0') + (text[1] - '0');
}

static bool push_plain_date(lua_State *L, Slice cell, bool has_time) {
    const char *text = cell.data;
    if (!matches_pattern(cell, has_time ? "9999-19-39T29:59:59Z" : "9999-19-39") ||
        (has_time && parse_two_digits(text + 11) > 23))
        return false;
    int year = 100 * parse_two_digits(text) + parse_two_digits(text + 2);
    if (!g_date_valid_dmy((GDateDay)parse_two_digits(text + 8), (GDateMonth)parse_two_digits(text + 5),
                          (GDateYear)year))
        return false;
    push_slice(L, cell);
    return true;
}

// Pushes `cell` if it is in canonical form; otherwise returns false. `kind` is the column's letter in the
// `kinds` argument of source_rows.
static bool push_plain_cell(lua_State *L, const Source *source, char kind, Slice cell) {
    if (kind == 'f')
        return false;
    if (kind == 's')
        push_slice(L, cell);
    else if (cell.length == 0)
        lua_pushnil(L);
    else if (kind == 'd' || kind == 't')
        return push_plain_date(L, cell, kind == 't');
    else if (kind == 'n' && source->decimal == ',')
        return push_comma_number(L, cell);
    else
        return push_plain_number(L, cell, kind == 'n' && source->decimal == '.');
    return true;
}

// The stack indexes of source_rows. The key of each column follows.
enum { SOURCE = 1, ROWS, MAX_ROWS, KEYS, KINDS, CONVERT, METATABLE, FIRST_KEY };

static void push_row(lua_State *L, const Source *source, const CsvRecord *record, Slice kinds,
                     int column_count) {
    lua_createtable(L, 0, column_count);
    for (size_t i = 0; i < kinds.length; i++) {
        if (kinds.data[i] == '-' || kinds.data[i] == ' ')
            continue;
        Slice cell = i < record->count ? record->cells[i] : slice_from_string("");
        lua_pushvalue(L, FIRST_KEY + (int)i);
        if (!push_plain_cell(L, source, kinds.data[i], cell)) {
            lua_pushvalue(L, CONVERT);
            push_slice(L, cell);
            lua_pushinteger(L, (lua_Integer)i + 1);
            lua_pushinteger(L, (lua_Integer)record->line);
            lua_pushvalue(L, -6);
            lua_call(L, 4, 1);
            check_source(L); // a script's converter could have closed it
        }
        lua_rawset(L, -3);
    }
    lua_pushvalue(L, METATABLE);
    lua_setmetatable(L, -2);
}

static bool has_unexpected_cell(const CsvRecord *record, Slice kinds) {
    for (size_t i = 0; i < record->count; i++)
        if (record->cells[i].length > 0 && (i >= kinds.length || kinds.data[i] == ' '))
            return true;
    return false;
}

static bool is_trailing_totals_row(lua_State *L, Source *source, const CsvRecord *record) {
    static const char *const LABELS[] = {"total", "totals", "total:", "grand total"};
    const char *first = record->cells[0].data;
    for (size_t i = 0; i < G_N_ELEMENTS(LABELS); i++) {
        if (record->cells[0].length == strlen(LABELS[i]) && g_ascii_strcasecmp(first, LABELS[i]) == 0) {
            Slice remaining = peek_text(L, source);
            return strspn(remaining.data, " \t\r\n,;|\"") >= remaining.length;
        }
    }
    return false;
}

static int push_stop_reason(lua_State *L, const char *reason, const CsvRecord *record) {
    lua_pushstring(L, reason);
    return 1 + push_record(L, record);
}

static int source_rows(lua_State *L) {
    Source *source = check_source(L);
    luaL_checktype(L, ROWS, LUA_TTABLE);
    luaL_checktype(L, KEYS, LUA_TTABLE);
    luaL_checkstring(L, KINDS);
    bool detects_totals = lua_toboolean(L, METATABLE + 1);
    lua_settop(L, METATABLE);
    Slice kinds = to_slice(L, KINDS);
    luaL_checkstack(L, (int)kinds.length + LUA_MINSTACK, "too many columns");
    int column_count = 0;
    for (size_t i = 0; i < kinds.length; i++)
        column_count += lua_rawgeti(L, KEYS, (lua_Integer)i + 1) != LUA_TNIL;
    lua_Integer count = (lua_Integer)lua_rawlen(L, ROWS), last = count + luaL_checkinteger(L, MAX_ROWS);
    for (CsvRecord record; count < last;) {
        if (!read_record(L, &record))
            return push_stop_reason(L, "end", &record);
        if (has_unexpected_cell(&record, kinds))
            return push_stop_reason(L, "stray", &record);
        if (detects_totals && is_trailing_totals_row(L, source, &record))
            return push_stop_reason(L, "totals", &record);
        push_row(L, source, &record, kinds, column_count);
        lua_rawseti(L, ROWS, ++count);
    }
    return 0;
}

void open_tabular_source(lua_State *L) {
    static const luaL_Reg METHODS[] = {
        {"peek", source_peek},
        {"line", source_line},
        {"value", source_value},
        {"split_at", source_split_at},
        {"record", source_record},
        {"rows", source_rows},
        {"set_decimal", source_set_decimal},
        {"close", source_close},
        {"__close", source_close},
        {"__gc", source_close},
        {0},
    };
    static const luaL_Reg FUNCTIONS[] = {{"open", open_file}, {"open_text", open_text}, {0}};
    class_define(L, SOURCE_CLASS, METHODS);
    luaL_setfuncs(L, FUNCTIONS, 0);
}
