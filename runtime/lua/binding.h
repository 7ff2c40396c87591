// The VM's state and the helpers that all bindings use. A Lua error is a longjmp, so a binding must own no C
// memory while it calls the Lua API: it writes to the VM's scratch buffer, or stores its allocations in a
// userdata.
#pragma once

#include <lauxlib.h>

#include "lua/vm.h"

typedef struct Scheduler Scheduler;

struct Vm {
    lua_State *L;
    VmHost host;
    Scheduler *scheduler;
    GString *scratch;
    GString *warning;      // pieces of an unfinished Lua warning
    Error *pending_error;  // see errors_raise
    Record *own_record;    // used if the host provides none
    GQueue append_streams; // see lua/bindings/io.c
    int quota_read_count;
    bool has_recorded_zone;
    bool prints_to_terminal;
};

static inline Vm *vm_get(lua_State *L) {
    return *(Vm **)lua_getextraspace(L);
}

// Clears and returns the scratch buffer. Its content is valid until the next wait or call into Lua.
static inline GString *vm_reset_scratch(lua_State *L) {
    return g_string_truncate(vm_get(L)->scratch, 0);
}

static inline void push_slice(lua_State *L, Slice text) {
    lua_pushlstring(L, text.data, text.length);
}

static inline Slice to_slice(lua_State *L, int index) {
    Slice text;
    text.data = lua_tolstring(L, index, &text.length);
    return text;
}

// Pushes a field of the table at `index` without running a metamethod. Returns it if it is a string, else
// NULL.
const char *push_raw_field(lua_State *L, int index, const char *name);

// Set a field of the table on top of the stack. A NULL `value` sets nil.
void set_string(lua_State *L, const char *name, const char *value);
void set_integer(lua_State *L, const char *name, lua_Integer value);
void set_boolean(lua_State *L, const char *name, bool value);
void set_seconds(lua_State *L, const char *name, Duration value);

// Registers a metatable. Unless `members` has an __index, they are also its methods.
void class_define(lua_State *L, const char *name, const luaL_Reg *members);

// Pushes a zeroed userdata with the metatable `name`.
void *class_push(lua_State *L, const char *name, size_t size, int user_values);

// Replaces each of `functions` in the global table `library`. The original becomes upvalue 1 of its
// replacement.
void library_replace(lua_State *L, const char *library, const luaL_Reg *functions);

// From such a replacement, calls the original with the whole stack.
int library_call_original(lua_State *L);

// Like lua_call, with the garbage collector paused, which would otherwise mark a large live structure
// repeatedly while it is built. Restarting the collector triggers a collection step, so do not use it for
// small results.
void call_with_gc_paused(lua_State *L, int argument_count, int result_count);

// Each adds its functions to the table on top of the stack, which becomes the module ration.core.
void open_api(lua_State *L);
void open_http(lua_State *L);
void open_concurrency(lua_State *L);

int luaopen_ration_core(lua_State *L);

// Both patch Lua's standard library: coroutines forward waits to the scheduler, and print, os.time and
// similar functions use the VmHost.
void open_coroutines(lua_State *L);
void open_standard(lua_State *L);
