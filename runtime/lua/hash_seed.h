// Creates a Lua state whose order of `pairs` is the same in every process, which a resume and a replay rely
// on.
#pragma once

#include <stdint.h>

#include <lua.h>

// lua_newstate, with `seed` as the seed of string hashes. Returns NULL if out of memory. Aborts if this build
// of Lua does not have the global_State layout of Lua 5.4.
lua_State *hash_seed_create_state(uint32_t seed);
