// The module ration.file: base/system/file.h for scripts and for the library's Lua writers.
#pragma once

#include <lua.h>

#include "store/runs/record.h"

int luaopen_ration_file(lua_State *L);

// Returns argument 1, which must be a non-empty string.
const char *check_path(lua_State *L);

// Pushes the content of `path`, read through push_read_path. Raises on failure.
void push_file_content(lua_State *L, const char *path);

// Pushes and returns the path at which to open `path` for reading. See record_read_file.
const char *push_read_path(lua_State *L, const char *path, ReadKind kind);

// Call after the script has succeeded. Raises if record_finish_files fails.
void finish_files(lua_State *L);
