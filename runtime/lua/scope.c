#include "lua/scope.h"

#include <lualib.h>

#include "lua/task.h"

// Indexes for scope_derive_identity. The items of a map use 1 and above.
enum { NEXT_SIBLING = 0, FIRST_CHILD = -1 };

// The two functions of a generator.
enum { RANDOM, RANDOMSEED, MATH_FUNCTION_COUNT };

static const void *get_registry_key(const Scope *scope, int function) {
    return (const char *)scope + function;
}

static uint64_t mix_index(uint64_t value, int64_t index) {
    uint64_t words[] = {GUINT64_TO_LE(value), GUINT64_TO_LE((uint64_t)index)};
    return hash_bytes((Slice){(const char *)words, sizeof words}).low;
}

ScopeIdentity scope_derive_identity(ScopeIdentity parent, int64_t index) {
    return (ScopeIdentity){mix_index(parent.id, index), mix_index(parent.seed, index)};
}

void scope_init_child(Scope *scope, ScopeIdentity identity) {
    *scope = (Scope){identity.id, identity.seed, .last_child = scope_derive_identity(identity, FIRST_CHILD)};
}

void scope_init_root(Scope *scope, uint64_t seed) {
    scope_init_child(scope, (ScopeIdentity){0, seed});
}

void scope_release(lua_State *L, Scope *scope) {
    if (!scope->has_generator)
        return;
    for (int function = 0; function < MATH_FUNCTION_COUNT; function++) {
        lua_pushnil(L);
        lua_rawsetp(L, LUA_REGISTRYINDEX, get_registry_key(scope, function));
    }
    scope->has_generator = false;
}

ScopeIdentity scope_add_child(Scope *scope) {
    return scope->last_child = scope_derive_identity(scope->last_child, NEXT_SIBLING);
}

// Opening the math library again is the only way to create an independent generator in Lua.
static void create_generator(lua_State *L, Scope *scope) {
    lua_pushcfunction(L, luaopen_math);
    lua_call(L, 0, 1);
    lua_getfield(L, -1, "random");
    lua_rawsetp(L, LUA_REGISTRYINDEX, get_registry_key(scope, RANDOM));
    lua_getfield(L, -1, "randomseed");
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, get_registry_key(scope, RANDOMSEED));
    lua_pushinteger(L, (lua_Integer)scope->seed);
    lua_call(L, 1, 0);
    lua_pop(L, 1);
    scope->has_generator = true;
}

static int call_math_function(lua_State *L, Scope *scope, int function) {
    if (!scope->has_generator)
        create_generator(L, scope);
    lua_rawgetp(L, LUA_REGISTRYINDEX, get_registry_key(scope, function));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

// The arguments are checked here, since an error of the inner call would name neither the function nor the
// line.
static int math_random(lua_State *L) {
    int count = lua_gettop(L);
    luaL_argcheck(L, count <= 2, 3, "wrong number of arguments");
    lua_Integer low = count == 2 ? luaL_checkinteger(L, 1) : 0,
                high = count ? luaL_checkinteger(L, count) : 0;
    luaL_argcheck(L, low <= high, count, "interval is empty");
    return call_math_function(L, task_get_scope(L), RANDOM);
}

// Without an argument, Lua would seed from the time and an address, which a replay cannot reproduce. Tasks
// that start later derive their seeds from the new seed.
static int math_randomseed(lua_State *L) {
    Scope *scope = task_get_scope(L);
    if (lua_isnone(L, 1)) {
        uint64_t seed = scope->seed + (uint64_t)++scope->reseed_count;
        lua_pushinteger(L, (lua_Integer)seed);
    }
    luaL_checknumber(L, 1);
    int count = call_math_function(L, scope, RANDOMSEED);
    scope->last_child.seed = mix_index((uint64_t)lua_tointeger(L, 1), lua_tointeger(L, 2));
    return count;
}

void open_random(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {{"random", math_random}, {"randomseed", math_randomseed}, {0}};
    lua_getglobal(L, "math");
    luaL_setfuncs(L, FUNCTIONS, 0);
    lua_pop(L, 1);
}
