// ration.stats.core: a list of numbers as an array of doubles, in which NaN represents a missing value.
#include "base/arithmetic.h"
#include "lua/tabular/lists.h"
#include "lua/tabular/radix.h"
#include "lua/tabular/rolling.h"

#define VECTOR_CLASS "ration.vector"

typedef struct {
    size_t count;
    double items[];
} Vector;

static Vector *push_vector(lua_State *L, size_t count) {
    Vector *vector = lua_newuserdatauv(L, sizeof *vector + count * sizeof(double), 0);
    vector->count = count;
    luaL_setmetatable(L, VECTOR_CLASS);
    return vector;
}

static Vector *check_vector(lua_State *L) {
    return luaL_checkudata(L, 1, VECTOR_CLASS);
}

// Returns the vector at `argument`, which must be as long as `first`; or `first` if the argument is nil.
static Vector *check_second_vector(lua_State *L, int argument, Vector *first) {
    Vector *other = lua_isnoneornil(L, argument) ? first : luaL_checkudata(L, argument, VECTOR_CLASS);
    luaL_argcheck(L, other->count == first->count, argument, "another length");
    return other;
}

static int return_number(lua_State *L, double number) {
    lua_pushnumber(L, number);
    return 1;
}

static int return_self(lua_State *L) {
    lua_settop(L, 1);
    return 1;
}

static int read_list(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    Vector *vector = push_vector(L, check_count(L, 2));
    for (size_t i = 0; i < vector->count; i++, lua_pop(L, 1)) {
        int type = lua_rawgeti(L, 1, (lua_Integer)i + 1);
        if (type != LUA_TNUMBER && !is_missing(L, type)) {
            lua_pushnil(L);
            lua_pushinteger(L, (lua_Integer)i + 1);
            return 2;
        }
        vector->items[i] = type == LUA_TNUMBER ? lua_tonumber(L, -1) : NAN;
    }
    return 1;
}

static int push_items(lua_State *L, bool writes_nulls) {
    const Vector *vector = check_vector(L);
    lua_createtable(L, (int)vector->count, 0);
    for (size_t i = 0; i < vector->count; i++) {
        if (!isnan(vector->items[i]))
            lua_pushnumber(L, vector->items[i]);
        else if (writes_nulls)
            json_push_null(L);
        else
            continue;
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    json_mark_array(L, -1);
    return 1;
}

static int vector_list(lua_State *L) {
    return push_items(L, true);
}

static int vector_floats(lua_State *L) {
    return push_items(L, false);
}

static int vector_length(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)check_vector(L)->count);
    return 1;
}

static int vector_drop_missing(lua_State *L) {
    Vector *xs = check_vector(L), *ys = check_second_vector(L, 2, xs);
    size_t kept_count = 0;
    for (size_t i = 0; i < xs->count; i++) {
        double x = xs->items[i], y = ys->items[i];
        xs->items[kept_count] = x;
        ys->items[kept_count] = y;
        kept_count += !isnan(x) && !isnan(y);
    }
    xs->count = ys->count = kept_count;
    return return_self(L);
}

static double sum_items(const Vector *vector) {
    CompensatedSum sum = {0};
    for (size_t i = 0; i < vector->count; i++)
        compensated_sum_add(&sum, vector->items[i]);
    return compensated_sum_get_value(sum);
}

static int vector_total(lua_State *L) {
    return return_number(L, sum_items(check_vector(L)));
}

static int vector_dot(lua_State *L) {
    Vector *xs = check_vector(L), *ys = check_second_vector(L, 2, xs);
    CompensatedSum sum = {0};
    for (size_t i = 0; i < xs->count; i++)
        compensated_sum_add(&sum, xs->items[i] * ys->items[i]);
    return return_number(L, compensated_sum_get_value(sum));
}

static void subtract_scalar(Vector *vector, double amount) {
    for (size_t i = 0; i < vector->count; i++)
        vector->items[i] -= amount;
}

// Subtracts the mean from every item, and returns it. Subtracting the first item beforehand preserves the
// precision of large, close values, and makes the deviations of equal values exactly 0.
static int vector_center(lua_State *L) {
    Vector *vector = check_vector(L);
    double origin = vector->count ? vector->items[0] : NAN;
    subtract_scalar(vector, origin);
    double mean = sum_items(vector) / (double)vector->count;
    subtract_scalar(vector, mean);
    return return_number(L, origin + mean);
}

static int vector_subtract(lua_State *L) {
    Vector *ys = check_vector(L), *xs = check_second_vector(L, 2, ys);
    double factor = luaL_checknumber(L, 3);
    for (size_t i = 0; i < ys->count; i++)
        ys->items[i] -= factor * xs->items[i];
    return return_self(L);
}

static int vector_quantile(lua_State *L) {
    Vector *vector = check_vector(L);
    double probability = luaL_checknumber(L, 2), fractional_index = ((double)vector->count - 1) * probability,
           high;
    luaL_argcheck(L, probability >= 0 && probability <= 1, 2, "out of range");
    if (vector->count == 0)
        return return_number(L, NAN);
    double low = radix_select(vector->items, vector->count, (size_t)fractional_index, &high);
    return return_number(L, interpolate_linear(low, high, fractional_index - floor(fractional_index)));
}

static void replace_with_ranks(Vector *vector) {
    g_autofree RadixEntry *entries = g_new(RadixEntry, vector->count),
                          *scratch = g_new(RadixEntry, vector->count);
    size_t count = 0;
    for (uint32_t index = 0; index < vector->count; index++)
        if (!isnan(vector->items[index]))
            entries[count++] = (RadixEntry){.key = radix_encode_key(vector->items[index]), .index = index};
    radix_sort(entries, scratch, count);
    for (size_t start = 0, end; start < count; start = end) {
        end = radix_find_run_end(entries, start, count);
        for (size_t i = start; i < end; i++)
            vector->items[entries[i].index] = (double)(start + 1 + end) / 2;
    }
}

static int vector_rank(lua_State *L) {
    replace_with_ranks(check_vector(L));
    return return_self(L);
}

static int vector_accumulate(lua_State *L) {
    Vector *vector = check_vector(L);
    CompensatedSum sum = {0};
    for (double *item = vector->items; item < vector->items + vector->count; item++) {
        if (!isnan(*item)) {
            compensated_sum_add(&sum, *item);
            *item = compensated_sum_get_value(sum);
        }
    }
    return return_self(L);
}

static int vector_smooth(lua_State *L) {
    Vector *vector = check_vector(L);
    double alpha = luaL_checknumber(L, 2);
    const double *average = NULL;
    for (double *item = vector->items; item < vector->items + vector->count; item++) {
        if (!isnan(*item)) {
            *item = average ? interpolate_linear(*average, *item, alpha) : *item;
            average = item;
        }
    }
    return return_self(L);
}

static int vector_roll(lua_State *L) {
    static const char *const NAMES[] = {
        [ROLLING_SUM] = "sum",
        [ROLLING_MEAN] = "mean",
        [ROLLING_MIN] = "min",
        [ROLLING_MAX] = "max",
        [ROLLING_MEDIAN] = "median",
        [ROLLING_VARIANCE] = "variance",
        [ROLLING_STDEV] = "stdev",
        [ROLLING_COVARIANCE] = "covariance",
        [ROLLING_CORRELATION] = "correlation",
        [ROLLING_SLOPE] = "slope",
        NULL,
    };
    Vector *xs = check_vector(L), *ys = check_second_vector(L, 5, xs);
    lua_Integer window_size = luaL_checkinteger(L, 3), min_count = luaL_checkinteger(L, 4);
    luaL_argcheck(L, min_count >= 1 && min_count <= window_size, 4, "out of range");
    RollingInput rolling = {
        luaL_checkoption(L, 2, NULL, NAMES), xs->items, ys->items, xs->count, window_size, min_count};
    rolling_compute(&rolling, push_vector(L, xs->count)->items);
    return 1;
}

static int get_correlation(lua_State *L) {
    return return_number(
        L, compute_correlation(luaL_checknumber(L, 1), luaL_checknumber(L, 2), luaL_checknumber(L, 3)));
}

int luaopen_ration_stats_core(lua_State *L) {
    static const luaL_Reg METHODS[] = {
        {"list", vector_list},
        {"floats", vector_floats},
        {"close_up", vector_drop_missing},
        {"total", vector_total},
        {"dot", vector_dot},
        {"centre", vector_center},
        {"subtract", vector_subtract},
        {"quantile", vector_quantile},
        {"rank", vector_rank},
        {"accumulate", vector_accumulate},
        {"smooth", vector_smooth},
        {"roll", vector_roll},
        {"__len", vector_length},
        {0},
    };
    static const luaL_Reg FUNCTIONS[] = {{"read", read_list}, {"correlation", get_correlation}, {0}};
    class_define(L, VECTOR_CLASS, METHODS);
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
