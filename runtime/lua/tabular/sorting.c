// Sorts rows by columns of Lua values, and implements what derives from that order: group ids, as-of matches
// and extrema.
#include "lua/tabular/lists.h"
#include "lua/tabular/radix.h"

// The kinds of values, in sort order.
enum { NUMBER, TEXT, BOOLEAN, OBJECT, MISSING, KIND_COUNT };

// Each function allocates its Lua results before sorter_open, so that no Lua error can leak these arrays.
typedef struct {
    lua_State *L;
    RadixEntry *entries, *scratch;
    Slice *strings; // by row index, borrowed from the column
    size_t count;
    uint64_t direction_mask; // XORed with keys: all ones in a descending column
} Sorter;

// Reads row `index` of the column on top of the stack. A large integer is split into the nearest double and a
// residual.
static RadixEntry read_entry(const Sorter *sorter, uint32_t index) {
    lua_State *L = sorter->L;
    RadixEntry entry = {.index = index, .kind = MISSING};
    int type = lua_rawgeti(L, -1, index + 1);
    if (type == LUA_TNUMBER) {
        double number = lua_tonumber(L, -1);
        entry.kind = NUMBER;
        entry.key = radix_encode_key(number) ^ sorter->direction_mask;
        if (fabs(number) >= 0x1p53 && lua_isinteger(L, -1))
            entry.residual = (int16_t)((long double)lua_tointeger(L, -1) - number);
    } else if (type == LUA_TSTRING) {
        entry.kind = TEXT;
        sorter->strings[index] = to_slice(L, -1);
    } else if (type == LUA_TBOOLEAN) {
        entry.kind = BOOLEAN;
        entry.key = lua_toboolean(L, -1) ^ sorter->direction_mask;
    } else if (type != LUA_TNIL) {
        entry.kind = OBJECT;
        entry.key = (uintptr_t)lua_topointer(L, -1);
    }
    lua_pop(L, 1);
    return entry;
}

static void sort_by_residual(const Sorter *sorter, RadixEntry *run, size_t count) {
    for (size_t i = 0; i < count; i++)
        run[i].key = (uint64_t)(run[i].residual - INT16_MIN) ^ sorter->direction_mask;
    radix_sort(run, sorter->scratch, count);
}

// Advances `offset` past the common prefix of the strings. Returns false if they are all equal.
static bool find_difference(const Sorter *sorter, const RadixEntry *run, size_t count, size_t *offset) {
    Slice first = sorter->strings[run->index];
    size_t prefix_length = first.length;
    bool differ = false;
    for (size_t i = 1; i < count && !(differ && prefix_length == *offset); i++) {
        Slice text = sorter->strings[run[i].index];
        if (text.data == first.data)
            continue;
        size_t at = *offset;
        while (at < prefix_length && at < text.length && text.data[at] == first.data[at])
            at++;
        prefix_length = at;
        differ |= at < first.length || at < text.length;
    }
    *offset = prefix_length;
    return differ;
}

// A key holds this many bytes of a string, then its remaining length, capped at KEY_BYTES + 1.
enum { KEY_BYTES = 7 };

static uint64_t compute_string_key(Slice text, size_t offset) {
    size_t remaining = MIN(text.length - offset, KEY_BYTES + 1);
    uint64_t key = remaining;
    for (size_t i = 0; i < MIN(remaining, KEY_BYTES); i++)
        key |= (uint64_t)(uint8_t)text.data[offset + i] << 8 * (KEY_BYTES - i);
    return key;
}

// The strings are equal before `offset`.
static void sort_strings(const Sorter *sorter, RadixEntry *run, size_t count, size_t offset) {
    bool differ = find_difference(sorter, run, count, &offset);
    for (size_t i = 0; differ && i < count; i++)
        run[i].key = compute_string_key(sorter->strings[run[i].index], offset) ^ sorter->direction_mask;
    radix_sort(run, sorter->scratch, count);
    for (size_t start = 0, end; differ && start < count; start = end) {
        end = radix_find_run_end(run, start, count);
        if (end - start > 1 && (uint8_t)(run[start].key ^ sorter->direction_mask) > KEY_BYTES)
            sort_strings(sorter, run + start, end - start, offset + KEY_BYTES);
    }
}

// Sorts a run of tied rows by the column on top of the stack.
static void sort_run(const Sorter *sorter, RadixEntry *run, size_t count) {
    size_t ends[KIND_COUNT + 1] = {0};
    bool has_residuals = false;
    for (size_t i = 0; i < count; i++) {
        RadixEntry entry = sorter->scratch[i] = read_entry(sorter, run[i].index);
        ends[entry.kind + 1]++;
        has_residuals |= entry.residual != 0;
    }
    for (int kind = 1; kind < KIND_COUNT; kind++)
        ends[kind] += ends[kind - 1];
    for (size_t i = 0; i < count; i++)
        run[ends[sorter->scratch[i].kind]++] = sorter->scratch[i];
    for (size_t kind = 0, start = 0; kind < KIND_COUNT; start = ends[kind++]) {
        if (kind == TEXT && ends[kind] > start)
            sort_strings(sorter, run + start, ends[kind] - start, 0);
        else
            radix_sort(run + start, sorter->scratch, ends[kind] - start);
    }
    for (size_t start = 0, end; has_residuals && start < ends[NUMBER]; start = end) {
        end = radix_find_run_end(run, start, ends[NUMBER]);
        sort_by_residual(sorter, run + start, end - start);
    }
}

// The first arguments of each function that sorts.
enum { COLUMNS = 1, COUNT };

// Sorts the rows. Each column only breaks the ties of those before it. `descending` is the stack index of a
// list of booleans, or 0.
static Sorter sorter_open(lua_State *L, int descending) {
    luaL_checktype(L, COLUMNS, LUA_TTABLE);
    size_t count = check_count(L, COUNT);
    Sorter sorter = {L, g_new(RadixEntry, count), g_new(RadixEntry, count), g_new(Slice, count), count, 0};
    for (uint32_t index = 0; index < count; index++)
        sorter.entries[index] = (RadixEntry){.index = index, .is_tied = index > 0};
    int top = lua_gettop(L);
    for (int column = 1; lua_rawgeti(L, COLUMNS, column) == LUA_TTABLE; column++) {
        sorter.direction_mask =
            descending && lua_rawgeti(L, descending, column) && lua_toboolean(L, -1) ? UINT64_MAX : 0;
        lua_settop(L, top + 1);
        for (size_t start = 0, end; start < count; start = end) {
            end = radix_find_run_end(sorter.entries, start, count);
            if (end - start > 1)
                sort_run(&sorter, sorter.entries + start, end - start);
        }
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return sorter;
}

static void sorter_close(Sorter *sorter) {
    g_free(sorter->entries);
    g_free(sorter->scratch);
    g_free(sorter->strings);
}

static void set_item(lua_State *L, lua_Integer position, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_rawseti(L, -2, position);
}

static int compute_sort_order(lua_State *L) {
    enum { DESCENDING = COUNT + 1 };
    bool has_directions = lua_istable(L, DESCENDING);
    lua_createtable(L, check_count(L, COUNT), 0);
    Sorter sorter = sorter_open(L, has_directions ? DESCENDING : 0);
    for (size_t i = 0; i < sorter.count; i++)
        set_item(L, (lua_Integer)i + 1, sorter.entries[i].index + 1);
    sorter_close(&sorter);
    return 1;
}

static int compute_group_ids(lua_State *L) {
    lua_createtable(L, check_count(L, COUNT), 0);
    Sorter sorter = sorter_open(L, 0);
    // For each row: first the index of the first row with the same key, then its group id.
    uint32_t *group_ids = (uint32_t *)sorter.scratch, first = 0, group_count = 0;
    for (size_t i = 0; i < sorter.count; i++) {
        first = sorter.entries[i].is_tied ? first : sorter.entries[i].index;
        group_ids[sorter.entries[i].index] = first;
    }
    for (uint32_t index = 0; index < sorter.count; index++) {
        group_ids[index] = group_ids[index] == index ? ++group_count : group_ids[group_ids[index]];
        set_item(L, index + 1, group_ids[index]);
    }
    sorter_close(&sorter);
    lua_pushinteger(L, group_count);
    return 2;
}

// The state of an as-of join's scan over the sorted timestamps of both sides. Each entry's key is its row's
// group id; the scan replaces a left row's key by the 1-based index of its match. An id or a match of 0 means
// none.
typedef struct {
    uint32_t left_count; // the right rows have the indexes from here on
    uint32_t *latest;    // by group id: the 1-based index of the last right row scanned
    bool is_forward, is_strict;
} AsofScan;

static void scan_side(const AsofScan *scan, RadixEntry *run, size_t count, bool is_left) {
    for (size_t i = 0; i < count; i++) {
        RadixEntry *entry = &run[scan->is_forward ? count - 1 - i : i];
        if (is_left && entry->index < scan->left_count)
            entry->key = scan->latest[entry->key];
        else if (!is_left && entry->index >= scan->left_count && entry->key)
            scan->latest[entry->key] = entry->index - scan->left_count + 1;
    }
}

static void scan_timestamps(const AsofScan *scan, RadixEntry *entries, size_t count) {
    for (size_t scanned_count = 0, length; scanned_count < count; scanned_count += length) {
        RadixEntry *run = entries + scanned_count;
        if (scan->is_forward) {
            for (run = entries + count - scanned_count - 1, length = 1; run->is_tied; run--)
                length++;
        } else {
            length = radix_find_run_end(entries, scanned_count, count) - scanned_count;
        }
        scan_side(scan, run, length, scan->is_strict);
        scan_side(scan, run, length, !scan->is_strict);
    }
}

static int find_asof_matches(lua_State *L) {
    enum { IDS = COUNT + 1, LEFT_COUNT, FORWARD, STRICT };
    luaL_checktype(L, IDS, LUA_TTABLE);
    uint32_t left_count = check_count(L, LEFT_COUNT);
    AsofScan scan = {left_count, .is_forward = lua_toboolean(L, FORWARD),
                     .is_strict = lua_toboolean(L, STRICT)};
    lua_createtable(L, (int)left_count, 0);
    Sorter sorter = sorter_open(L, 0);
    // Each loop with random access to this array is short, so that the CPU can overlap its cache misses.
    uint32_t *by_row = (uint32_t *)sorter.scratch, max_id = 0;
    for (uint32_t index = 0; index < sorter.count; index++) {
        by_row[index] = (uint32_t)get_integer_item(L, IDS, index + 1);
        max_id = MAX(max_id, by_row[index]);
    }
    for (size_t i = 0; i < sorter.count; i++)
        sorter.entries[i].key = sorter.entries[i].kind == MISSING ? 0 : by_row[sorter.entries[i].index];
    scan.latest = g_new0(uint32_t, (size_t)max_id + 1);
    scan_timestamps(&scan, sorter.entries, sorter.count);
    g_free(scan.latest);
    for (size_t i = 0; i < sorter.count; i++)
        by_row[sorter.entries[i].index] = (uint32_t)sorter.entries[i].key;
    for (uint32_t index = 0; index < MIN(left_count, sorter.count); index++)
        if (by_row[index])
            set_item(L, index + 1, by_row[index]);
    sorter_close(&sorter);
    return 1;
}

static bool is_less(lua_State *L, int type, int first, int second) {
    if (type == LUA_TBOOLEAN)
        return lua_toboolean(L, first) < lua_toboolean(L, second);
    if (type != LUA_TSTRING)
        return lua_compare(L, first, second, LUA_OPLT);
    Slice a = to_slice(L, first), b = to_slice(L, second);
    int order = memcmp(a.data, b.data, MIN(a.length, b.length));
    return order ? order < 0 : a.length < b.length;
}

static int find_extremum(lua_State *L) {
    enum { VALUES = 1, FINDS_MAXIMUM = COUNT + 1, POSITIONS, BEST, VALUE };
    luaL_checktype(L, VALUES, LUA_TTABLE);
    lua_settop(L, BEST);
    bool finds_maximum = lua_toboolean(L, FINDS_MAXIMUM), has_positions = lua_istable(L, POSITIONS);
    lua_Integer best = 0;
    for (int i = 1, count = check_count(L, COUNT); i <= count; i++, lua_settop(L, BEST)) {
        lua_Integer position = has_positions ? get_integer_item(L, POSITIONS, i) : i;
        int type = lua_rawgeti(L, VALUES, position);
        if (is_missing(L, type))
            continue;
        if (!best || (finds_maximum ? is_less(L, type, BEST, VALUE) : is_less(L, type, VALUE, BEST))) {
            lua_copy(L, VALUE, BEST);
            best = position;
        }
    }
    lua_pushinteger(L, best);
    return best ? 1 : 0;
}

void open_sorting(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {
        {"order", compute_sort_order},
        {"ids", compute_group_ids},
        {"neighbours", find_asof_matches},
        {"extreme", find_extremum},
        {0},
    };
    luaL_setfuncs(L, FUNCTIONS, 0);
}
