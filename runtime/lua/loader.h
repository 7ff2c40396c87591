// Loads Lua code: the modules embedded in the binary, scripts, and the modules in a script's directory.
#pragma once

#include "lua/binding.h"

// The prefix of every embedded module's chunk name.
#define LIBRARY_CHUNK_PREFIX "=ration/"

// Lets `require` find the C modules and those under stdlib/ration/. Each is loaded when it is first required.
void open_loader(lua_State *L);

// Sets the directory that `require` searches after the embedded modules and before package.path; NULL for
// none.
void loader_set_directory(lua_State *L, const char *directory);

// Loads ration.plan, which from then on instruments the script and its modules.
void loader_start_plan(lua_State *L);

// Compiles `source`, skipping any byte-order mark or #! line, and pushes the function. Raises on a syntax
// error.
void loader_push_script(lua_State *L, const char *name, Slice source);
