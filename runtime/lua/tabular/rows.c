// ration.rows.core: converts between rows and columns. Each list is preallocated at its final size.
#include "format/json/token.h"
#include "lua/tabular/lists.h"

static int find_first_non_table(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    for (int i = 1, count = check_count(L, 2); i <= count; i++, lua_pop(L, 1)) {
        if (lua_rawgeti(L, 1, i) != LUA_TTABLE) {
            lua_pushinteger(L, i);
            return 1;
        }
    }
    return 0;
}

static int extract_column(lua_State *L) {
    enum { ROWS = 1, COUNT, NAME, KEEPS_MISSING, VALUES };
    luaL_checktype(L, ROWS, LUA_TTABLE);
    int count = check_count(L, COUNT);
    bool keeps_missing = lua_toboolean(L, KEEPS_MISSING);
    lua_settop(L, KEEPS_MISSING);
    lua_createtable(L, count, 0);
    for (int i = 1; i <= count; i++, lua_settop(L, VALUES)) {
        lua_rawgeti(L, ROWS, i);
        lua_pushvalue(L, NAME);
        int type = lua_gettable(L, -2);
        if (keeps_missing || !is_missing(L, type))
            lua_rawseti(L, VALUES, i);
    }
    return 1;
}

static int gather_values(lua_State *L) {
    enum { VALUES = 1, POSITIONS, COUNT, DROPS_NILS, GATHERED };
    luaL_checktype(L, VALUES, LUA_TTABLE);
    int count = check_count(L, COUNT), gathered_count = 0;
    bool has_positions = lua_istable(L, POSITIONS), drops_nils = lua_toboolean(L, DROPS_NILS);
    lua_settop(L, DROPS_NILS);
    lua_createtable(L, count, 0);
    for (int i = 1; i <= count; i++) {
        if (lua_rawgeti(L, VALUES, has_positions ? get_integer_item(L, POSITIONS, i) : i) == LUA_TNIL &&
            drops_nils)
            lua_pop(L, 1);
        else
            lua_rawseti(L, GATHERED, ++gathered_count);
    }
    json_mark_array(L, GATHERED);
    return 1;
}

static int build_groups(lua_State *L) {
    enum { IDS = 1, GROUP_COUNT };
    luaL_checktype(L, IDS, LUA_TTABLE);
    int count = (int)lua_rawlen(L, IDS), group_count = check_count(L, GROUP_COUNT);
    size_t size = (2 * (size_t)count + group_count + 2) * sizeof(int);
    int *ids = memset(lua_newuserdatauv(L, size, 0), 0, size), *positions = ids + count;
    int *ends = positions + count;
    for (int i = 0; i < count; i++) {
        lua_Integer id = get_integer_item(L, IDS, i + 1);
        luaL_argcheck(L, id >= 1 && id <= group_count, IDS, "out of range");
        ids[i] = (int)id;
        ends[id + 1]++;
    }
    for (int id = 2; id <= group_count; id++)
        ends[id] += ends[id - 1];
    for (int i = 0; i < count; i++)
        positions[ends[ids[i]]++] = i + 1;
    lua_createtable(L, group_count, 0);
    for (int id = 1; id <= group_count; id++) {
        lua_createtable(L, ends[id] - ends[id - 1], 0);
        for (int at = ends[id - 1]; at < ends[id]; at++) {
            lua_pushinteger(L, positions[at]);
            lua_rawseti(L, -2, at - ends[id - 1] + 1);
        }
        lua_rawseti(L, -2, id);
    }
    return 1;
}

static int index_rows(lua_State *L) {
    enum { ROWS = 1, COUNT, KEYS, INDEX };
    luaL_checktype(L, ROWS, LUA_TTABLE);
    luaL_checktype(L, KEYS, LUA_TTABLE);
    int count = check_count(L, COUNT);
    lua_settop(L, KEYS);
    lua_createtable(L, 0, count);
    for (int i = 1; i <= count; i++) {
        bool has_key = lua_rawgeti(L, KEYS, i) != LUA_TNIL;
        lua_pushvalue(L, -1);
        if (!has_key || lua_rawget(L, INDEX) != LUA_TNIL) {
            lua_settop(L, INDEX);
            lua_pushinteger(L, i);
            return 2;
        }
        lua_pop(L, 1);
        lua_rawgeti(L, ROWS, i);
        lua_rawset(L, INDEX);
    }
    return 1;
}

// Pushes each key and value of the table on top of the stack, keeping `extra_slots` of the stack free.
static void push_fields(lua_State *L, int extra_slots) {
    int row = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, row); lua_pushvalue(L, -2))
        luaL_checkstack(L, extra_slots, "too many columns");
}

// A row's fields are collected on the stack first, so that its table is allocated once, at its exact size.
static int build_rows(lua_State *L) {
    enum { BUILT = 1, FIRST, LAST, NAMES, LISTS, BASES, EXTRA_FIELDS, FIRST_NAME };
    luaL_checktype(L, BUILT, LUA_TTABLE);
    luaL_checktype(L, NAMES, LUA_TTABLE);
    luaL_checktype(L, LISTS, LUA_TTABLE);
    lua_settop(L, EXTRA_FIELDS);
    bool has_bases = lua_istable(L, BASES);
    int column_count = (int)lua_rawlen(L, NAMES),
        extra_field_count = (int)luaL_optinteger(L, EXTRA_FIELDS, 0);
    luaL_checkstack(L, 4 * column_count + LUA_MINSTACK, "too many columns");
    for (int i = 1; i <= column_count; i++) {
        lua_rawgeti(L, NAMES, i);
        lua_rawgeti(L, LISTS, i);
    }
    int row = FIRST_NAME + 2 * column_count;
    for (int i = check_count(L, FIRST), last = check_count(L, LAST); i <= last; i++) {
        if (!has_bases)
            lua_pushnil(L);
        else if (lua_rawgeti(L, BASES, i) == LUA_TTABLE)
            push_fields(L, 2 * column_count + LUA_MINSTACK);
        for (int name = FIRST_NAME; name < row; name += 2) {
            lua_pushvalue(L, name);
            int type = lua_geti(L, name + 1, i);
            if (has_bases ? type == LUA_TNIL : is_null_or_nan(L, type))
                lua_pop(L, 2);
        }
        int field_count = (lua_gettop(L) - row) / 2;
        lua_createtable(L, 0, field_count + extra_field_count);
        lua_replace(L, row);
        while (field_count-- > 0)
            lua_rawset(L, row);
        lua_rawseti(L, BUILT, i);
    }
    return 0;
}

// Kinds in addition to Lua's types. LUA_TSTRING is any other string.
enum { DATE = LUA_NUMTYPES, TIME, KIND_COUNT };

static bool matches_prefix_pattern(Slice text, const char *pattern) {
    for (size_t i = 0; pattern[i]; i++)
        if (i == text.length ||
            (pattern[i] == '9' ? !token_is_digit(text.data[i]) : text.data[i] != pattern[i]))
            return false;
    return true;
}

// Classifies the value on top of the stack, whose Lua type is `type`.
static int classify_value(lua_State *L, int type) {
    if (type != LUA_TSTRING)
        return type == LUA_TLIGHTUSERDATA ? LUA_TUSERDATA : type;
    Slice text = to_slice(L, -1);
    if (!matches_prefix_pattern(text, "9999-99-99"))
        return type;
    Slice suffix = {text.data + 10, text.length - 10};
    return suffix.length == 0                                                                 ? DATE
           : matches_prefix_pattern(suffix, "T99:") || matches_prefix_pattern(suffix, " 99:") ? TIME
                                                                                              : type;
}

static int describe_kind(lua_State *L) {
    static const char *const NAMES[KIND_COUNT] = {
        [LUA_TNIL] = "missing", [LUA_TSTRING] = "text", [DATE] = "a date", [TIME] = "a time"};
    lua_settop(L, 1);
    const char *name = NAMES[classify_value(L, lua_type(L, 1))];
    lua_pushfstring(L, name ? "%s" : "a %s", name ? name : luaL_typename(L, 1));
    return 1;
}

static int find_kind_examples(lua_State *L) {
    enum { VALUES = 1, COUNT, EXAMPLES, POSITIONS };
    luaL_checktype(L, VALUES, LUA_TTABLE);
    lua_settop(L, COUNT);
    lua_newtable(L);
    lua_newtable(L);
    bool is_seen[KIND_COUNT] = {false};
    for (int i = 1, count = check_count(L, COUNT), found_count = 0; i <= count;
         i++, lua_settop(L, POSITIONS)) {
        int kind = classify_value(L, lua_rawgeti(L, VALUES, i));
        bool is_example = !is_seen[kind] && kind != LUA_TNIL;
        is_seen[kind] = true;
        if (!is_example)
            continue;
        lua_rawseti(L, EXAMPLES, ++found_count);
        lua_pushinteger(L, i);
        lua_rawseti(L, POSITIONS, found_count);
    }
    lua_pushboolean(L, is_seen[LUA_TNIL]);
    return 3;
}

static int have_same_format(lua_State *L) {
    enum { TEXTS = 1, COUNT, TEMPLATE, FIXED_SUFFIX_LENGTH };
    luaL_checktype(L, TEXTS, LUA_TTABLE);
    luaL_checktype(L, TEMPLATE, LUA_TSTRING);
    Slice template = to_slice(L, TEMPLATE);
    size_t fixed_suffix_length = check_count(L, FIXED_SUFFIX_LENGTH);
    bool all_match = true;
    for (int i = 1, count = check_count(L, COUNT); all_match && i <= count; i++, lua_pop(L, 1)) {
        Slice text = lua_rawgeti(L, TEXTS, i) == LUA_TSTRING ? to_slice(L, -1) : template;
        all_match = text.length == template.length;
        for (size_t at = 0; all_match && at < template.length; at++) {
            bool may_vary = token_is_digit(template.data[at]) && at + fixed_suffix_length < template.length;
            all_match = may_vary ? token_is_digit(text.data[at]) : text.data[at] == template.data[at];
        }
    }
    lua_pushboolean(L, all_match);
    return 1;
}

// A fast prefilter that rejects words, dates and most identifiers.
static bool may_be_numeric(Slice text) {
    bool has_digit = false;
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        bool joins_digits = c == '-' && i > 0 && i + 1 < text.length && token_is_digit(text.data[i - 1]);
        if (c == '/' || joins_digits || (g_ascii_isalpha(c) && !(has_digit && strchr("eEKMBT", c))))
            return false;
        has_digit |= token_is_digit(c);
    }
    return has_digit;
}

static int find_number_candidates(lua_State *L) {
    enum { TEXTS = 1, COUNT, POSITIONS };
    luaL_checktype(L, TEXTS, LUA_TTABLE);
    lua_settop(L, COUNT);
    lua_newtable(L);
    for (int i = 1, count = check_count(L, COUNT), found_count = 0; i <= count; i++, lua_pop(L, 1)) {
        if (lua_rawgeti(L, TEXTS, i) == LUA_TSTRING && may_be_numeric(to_slice(L, -1))) {
            lua_pushinteger(L, i);
            lua_rawseti(L, POSITIONS, ++found_count);
        }
    }
    return 1;
}

int luaopen_ration_rows_core(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {
        {"index", index_rows},
        {"have_one_form", have_same_format},
        {"find_number_candidates", find_number_candidates},
        {"first_stray", find_first_non_table},
        {"column", extract_column},
        {"gather", gather_values},
        {"groups", build_groups},
        {"build", build_rows},
        {"kind", describe_kind},
        {"examples", find_kind_examples},
        {0},
    };
    luaL_newlib(L, FUNCTIONS);
    open_sorting(L);
    return 1;
}
