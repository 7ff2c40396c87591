// A scope identifies a task to a resume or a replay: the script, a task that it spawned, or one item of a
// ration.map. Recorded readings, calls and appends belong to a scope, and each scope has its own math.random
// generator, so none of them depends on the order in which tasks run.
#pragma once

#include "lua/binding.h"

// A scope's id and seed, derived from those of its parent and from its ordinal or index.
typedef struct {
    TaskId id;
    uint64_t seed;
} ScopeIdentity;

typedef struct {
    TaskId id;
    uint64_t seed;            // of math.random
    ScopeIdentity last_child; // the next child's identity derives from it
    int64_t last_response;    // see TaskPosition
    int reseed_count;
    bool has_generator; // in the registry, at the scope's address
} Scope;

ScopeIdentity scope_derive_identity(ScopeIdentity parent, int64_t index);

void scope_init_root(Scope *scope, uint64_t seed);
void scope_init_child(Scope *scope, ScopeIdentity identity);
void scope_release(lua_State *L, Scope *scope);

// Returns the identity of the next task or map that `scope` starts.
ScopeIdentity scope_add_child(Scope *scope);

// Replaces math.random and math.randomseed.
void open_random(lua_State *L);
