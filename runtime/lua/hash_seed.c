// The only file that depends on Lua's private layout. Lua 5.4 derives its hash seed from addresses and the
// time, and has no API to set it. It allocates once between choosing the seed and hashing its first string,
// so the allocator can overwrite the seed at that moment.
#include "lua/hash_seed.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/system/memory.h"

_Static_assert(LUA_VERSION_NUM == 504, "GlobalStatePrefix is the layout of Lua 5.4");

// The leading fields of global_State in lstate.h.
typedef struct {
    lua_Alloc allocate;
    void *allocator_data;
    size_t total_bytes, debt, estimate, last_atomic;
    struct {
        void *buckets;
        int used, size;
    } strings;
    struct {
        lua_Number value;
        unsigned char type;
    } registry, nil;
    unsigned seed;
} GlobalStatePrefix;

typedef struct {
    uint32_t seed;
    int allocation_count;
    char *first_block; // contains the global state
    size_t first_block_size;
    bool is_seed_set;
} SeedInjector;

static void *reallocate_block(G_GNUC_UNUSED void *data, void *block, G_GNUC_UNUSED size_t old_size,
                              size_t size) {
    if (size)
        return memory_try_realloc(block, size);
    free(block);
    return NULL;
}

static void *allocate_and_set_seed(void *data, void *block, size_t old_size, size_t size);

static void set_seed(SeedInjector *injector) {
    for (size_t offset = 0; offset + sizeof(GlobalStatePrefix) <= injector->first_block_size;
         offset += sizeof(void *)) {
        GlobalStatePrefix *state = (GlobalStatePrefix *)(void *)(injector->first_block + offset);
        if (state->allocate == allocate_and_set_seed && state->allocator_data == injector &&
            state->total_bytes == injector->first_block_size) {
            state->seed = injector->seed;
            injector->is_seed_set = true;
        }
    }
}

static void *allocate_and_set_seed(void *data, void *block, size_t old_size, size_t size) {
    SeedInjector *injector = data;
    if (++injector->allocation_count == 1) {
        injector->first_block_size = size;
        return injector->first_block = calloc(1, size);
    }
    if (injector->allocation_count == 2)
        set_seed(injector);
    return reallocate_block(NULL, block, old_size, size);
}

lua_State *hash_seed_create_state(uint32_t seed) {
    SeedInjector injector = {.seed = seed};
    lua_State *L = lua_newstate(allocate_and_set_seed, &injector);
    if (!L)
        return NULL;
    if (!injector.is_seed_set)
        g_error("cannot set the hash seed of this build of Lua, so a resumed run could not repeat the order "
                "of `pairs`");
    lua_setallocf(L, reallocate_block, NULL);
    return L;
}
