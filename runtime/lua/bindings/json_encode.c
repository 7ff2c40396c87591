// Writes Lua values as JSON. Nothing here allocates in Lua or runs a metamethod, so nothing raises.
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "lua/bindings/json.h"

// A table that is being encoded, and its current item.
typedef struct Frame {
    const struct Frame *parent;
    const void *table;
    int depth;
    Slice key;         // in an object
    lua_Integer index; // in an array
} Frame;

// A member that has been written.
typedef struct {
    Slice key;         // borrowed from the Lua table or from Encoder.key_texts
    bool is_number;    // whether the table's key is a number
    double number;     // that key's value
    size_t start, end; // of its text in the output
} Member;

typedef struct {
    lua_State *L;
    GString *out;
    size_t *non_finite;
    Error **error;
    GArray *members;         // of every open object, the innermost last
    GString *scratch;        // for sorting members; allocated on first use
    GStringChunk *key_texts; // string forms of non-string keys; allocated on first use
    bool has_warned;
} Encoder;

// The types of a table's keys.
typedef struct {
    lua_Integer index_count, highest_index; // of the keys that are positive integers
    Slice name;                             // any one string key
    bool has_other_keys;                    // neither strings nor positive integers
} KeySummary;

static void append_path(GString *path, const Frame *frame) {
    if (!frame)
        return;
    append_path(path, frame->parent);
    if (frame->key.data) {
        g_string_append(path, path->len ? "." : "");
        text_append_printable(path, frame->key);
    } else {
        g_string_append_printf(path, "[%lld]", frame->index);
    }
}

// "field 'rows[3].price'", or "the value" at the root. The caller frees it.
static char *describe_location(const Frame *frame) {
    enum { PATH_COLUMNS = 200 };
    if (!frame)
        return g_strdup("the value");
    g_autoptr(GString) path = g_string_new(NULL);
    append_path(path, frame);
    Slice truncated = text_truncate_to_width(slice_from_buffer(path), PATH_COLUMNS);
    return g_strdup_printf("field '%.*s'", SLICE_ARGS(truncated));
}

G_GNUC_PRINTF(3, 4)
static bool reject_value(Encoder *encoder, const Frame *frame, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *reason = g_strdup_vprintf(format, args), *location = describe_location(frame);
    va_end(args);
    return fail(encoder->error, ERROR_INVALID_INPUT, "%s %s", location, reason);
}

static Slice get_string_slice(lua_State *L, int index) {
    Slice text;
    text.data = lua_tolstring(L, index, &text.length);
    return text;
}

static bool encode_value(Encoder *encoder, const Frame *parent);

static bool encode_number(Encoder *encoder, const Frame *parent) {
    if (lua_isinteger(encoder->L, -1)) {
        json_write_integer(encoder->out, lua_tointeger(encoder->L, -1));
        return true;
    }
    double number = lua_tonumber(encoder->L, -1);
    if (isfinite(number)) {
        json_write_number(encoder->out, number);
        return true;
    }
    if (!encoder->non_finite)
        return reject_value(encoder, parent, "is %s, which JSON cannot hold",
                            isnan(number) ? "NaN" : "infinite");
    ++*encoder->non_finite;
    g_string_append(encoder->out, "null");
    return true;
}

static KeySummary summarize_keys(lua_State *L) {
    KeySummary keys = {0};
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        lua_Integer index = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
        keys.index_count += index > 0;
        keys.highest_index = MAX(keys.highest_index, index);
        if (lua_type(L, -2) == LUA_TSTRING)
            keys.name = get_string_slice(L, -2);
        else if (index <= 0)
            keys.has_other_keys = true;
    }
    return keys;
}

// Lua cannot distinguish { 1, nil, 3 } from { [1] = 1, [3] = 3 }. Such a table becomes an object, which
// preserves every key, with a warning. It is rejected if it is marked as an array, or in strict mode.
static bool check_irregular_array(Encoder *encoder, const Frame *parent, KeySummary keys) {
    lua_State *L = encoder->L;
    bool is_marked = json_is_marked_array(L, -1);
    bool resembles_array = !keys.has_other_keys && (keys.index_count > (keys.highest_index - 1) / 2 ||
                                                    (lua_Integer)lua_rawlen(L, -1) == keys.highest_index);
    if (!is_marked && (keys.index_count == 0 || !resembles_array))
        return true;
    g_autoptr(GString) reason = g_string_new(NULL);
    if (keys.name.data) {
        g_string_append(reason, "mixes array items with the key '");
        text_append_printable(reason, keys.name);
        g_string_append_c(reason, '\'');
    } else if (keys.has_other_keys) {
        g_string_append(reason, "is an array with a key that is not an index");
    } else {
        g_string_printf(reason,
                        "is a sparse array: it has item %lld but not all from 1 to there (fill gaps with "
                        "json.null, or make the keys strings)",
                        keys.highest_index);
    }
    if (is_marked || !encoder->non_finite)
        return reject_value(encoder, parent, "%s", reason->str);
    if (!encoder->has_warned) {
        g_autofree char *location = describe_location(parent);
        g_autofree char *warning =
            g_strdup_printf("%s %s; it is written as an object", location, reason->str);
        lua_warning(L, warning, false);
        encoder->has_warned = true;
    }
    return true;
}

static bool encode_array(Encoder *encoder, Frame *frame) {
    lua_State *L = encoder->L;
    g_string_append_c(encoder->out, '[');
    for (frame->index = 1; lua_rawgeti(L, -1, frame->index) != LUA_TNIL; frame->index++, lua_pop(L, 1)) {
        if (frame->index > 1)
            g_string_append_c(encoder->out, ',');
        if (!encode_value(encoder, frame))
            return false;
    }
    lua_pop(L, 1);
    g_string_append_c(encoder->out, ']');
    return true;
}

static GString *reset_scratch(Encoder *encoder) {
    return encoder->scratch = encoder->scratch ? g_string_truncate(encoder->scratch, 0) : g_string_new(NULL);
}

// Reads the key below the top of the stack into `member`.
static bool read_key(Encoder *encoder, const Frame *parent, Member *member) {
    lua_State *L = encoder->L;
    int type = lua_type(L, -2);
    if (type == LUA_TSTRING) {
        member->key = get_string_slice(L, -2);
        return true;
    }
    member->is_number = type == LUA_TNUMBER;
    member->number = lua_tonumber(L, -2);
    GString *text = reset_scratch(encoder);
    if (lua_isinteger(L, -2))
        json_write_integer(text, lua_tointeger(L, -2));
    else if (encoder->non_finite && member->is_number && isfinite(member->number))
        json_write_number(text, member->number);
    else if (encoder->non_finite && type == LUA_TBOOLEAN)
        g_string_append(text, lua_toboolean(L, -2) ? "true" : "false");
    else
        return reject_value(encoder, parent, "has a key that is a %s; use a string or an integer",
                            member->is_number ? "float" : lua_typename(L, type));
    if (!encoder->key_texts)
        encoder->key_texts = g_string_chunk_new(1024);
    member->key = (Slice){g_string_chunk_insert(encoder->key_texts, text->str), text->len};
    return true;
}

static int compare_key_texts(const void *first, const void *second) {
    Slice a = ((const Member *)first)->key, b = ((const Member *)second)->key;
    int order = memcmp(a.data, b.data, MIN(a.length, b.length));
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

// Numeric keys sort first, by value.
static int compare_keys(const void *first, const void *second) {
    const Member *a = first, *b = second;
    if (a->is_number != b->is_number)
        return b->is_number - a->is_number;
    int order = (a->number > b->number) - (a->number < b->number);
    return order ? order : compare_key_texts(a, b);
}

// Rewrites the members from index `first` on, which were written in traversal order, in key order. Fails if
// two keys have the same string form.
static bool sort_members(Encoder *encoder, const Frame *parent, guint first) {
    size_t count = encoder->members->len - first;
    if (count < 2)
        return true;
    Member *members = &g_array_index(encoder->members, Member, first);
    size_t start = members[0].start;
    qsort(members, count, sizeof *members, compare_key_texts);
    if (encoder->key_texts) {
        for (size_t i = 1; i < count; i++) {
            if (compare_key_texts(&members[i - 1], &members[i]) == 0)
                return reject_value(encoder, parent,
                                    "has both the keys [%.*s] and [\"%.*s\"], which are one key in JSON",
                                    SLICE_ARGS(members[i].key), SLICE_ARGS(members[i].key));
        }
        qsort(members, count, sizeof *members, compare_keys);
    }
    char *text = encoder->out->str, *at = text + start;
    GString *unsorted = reset_scratch(encoder);
    slice_append(unsorted, (Slice){at, encoder->out->len - start});
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            *at++ = ',';
        at = mempcpy(at, unsorted->str + (members[i].start - start), members[i].end - members[i].start);
    }
    return true;
}

static bool encode_object(Encoder *encoder, Frame *frame) {
    lua_State *L = encoder->L;
    GString *out = g_string_append_c(encoder->out, '{');
    guint first = encoder->members->len;
    bool has_only_names = true;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        has_only_names &= lua_type(L, -2) == LUA_TSTRING;
        if (encoder->members->len > first)
            g_string_append_c(out, ',');
        Member member = {.start = out->len};
        if (!read_key(encoder, frame->parent, &member))
            return false;
        frame->key = member.key;
        if (!json_write_string(out, member.key))
            return reject_value(encoder, frame, "has a name that is not UTF-8 text");
        g_string_append_c(out, ':');
        if (!encode_value(encoder, frame))
            return false;
        member.end = out->len;
        g_array_append_val(encoder->members, member);
    }
    if (!sort_members(encoder, frame->parent, first))
        return false;
    g_array_set_size(encoder->members, first);
    g_string_append_c(out, '}');
    return (has_only_names && !json_is_marked_array(L, -1)) ||
           check_irregular_array(encoder, frame->parent, summarize_keys(L));
}

static bool is_sequence(lua_State *L) {
    if (!json_is_array(L, -1))
        return false;
    KeySummary keys = summarize_keys(L);
    return keys.index_count == keys.highest_index && !keys.name.data && !keys.has_other_keys;
}

static bool encode_table(Encoder *encoder, const Frame *parent) {
    lua_State *L = encoder->L;
    Frame frame = {.parent = parent, .table = lua_topointer(L, -1), .depth = parent ? parent->depth + 1 : 1};
    for (const Frame *outer = parent; outer; outer = outer->parent) {
        if (outer->table == frame.table)
            return reject_value(encoder, parent, "leads back to a table that holds it (a cycle)");
    }
    if (frame.depth > JSON_MAX_DEPTH || !lua_checkstack(L, 4))
        return reject_value(encoder, parent, "is nested more than %d deep", JSON_MAX_DEPTH);
    return is_sequence(L) ? encode_array(encoder, &frame) : encode_object(encoder, &frame);
}

// Encodes the value on top of the stack. The stack is unchanged unless it fails.
static bool encode_value(Encoder *encoder, const Frame *parent) {
    lua_State *L = encoder->L;
    int type = lua_type(L, -1);
    if (type == LUA_TSTRING)
        return json_write_string(encoder->out, get_string_slice(L, -1)) ||
               reject_value(encoder, parent, "is not UTF-8 text, which JSON cannot hold");
    if (type == LUA_TNUMBER)
        return encode_number(encoder, parent);
    if (type == LUA_TTABLE)
        return encode_table(encoder, parent);
    if (type == LUA_TBOOLEAN)
        g_string_append(encoder->out, lua_toboolean(L, -1) ? "true" : "false");
    else if (type == LUA_TNIL || json_is_null(L, -1))
        g_string_append(encoder->out, "null");
    else
        return reject_value(encoder, parent, "is a %s, which JSON cannot hold", lua_typename(L, type));
    return true;
}

bool json_encode_value(lua_State *L, int index, GString *out, size_t *non_finite, Error **error) {
    if (!lua_checkstack(L, 1))
        return fail(error, ERROR_INVALID_INPUT, "the Lua stack is full");
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(Member));
    Encoder encoder = {.L = L, .out = out, .error = error, .members = members};
    encoder.non_finite = non_finite;
    int top = lua_gettop(L);
    size_t length = out->len;
    lua_pushvalue(L, index);
    bool succeeded = encode_value(&encoder, NULL);
    lua_settop(L, top);
    if (encoder.scratch)
        g_string_free(encoder.scratch, true);
    if (encoder.key_texts)
        g_string_chunk_free(encoder.key_texts);
    if (!succeeded)
        g_string_truncate(out, length);
    return succeeded;
}
