// Replacements for Lua's standard file and command functions, with the same guarantees as ration.file: a
// sandbox or a replay modifies no real file, and a resume applies no change twice.
#pragma once

#include "lua/binding.h"

void open_io(lua_State *L);

// Flushes the files that the script opened in mode "a". Call it before switching to another task or scope, so
// that each append belongs to one scope and has the same bytes in a resume.
void io_flush_appends(Vm *vm);

// Whether `path` is a device, a pipe or similar, which stores no user data and is not redirected.
bool io_is_special_file(const char *path);
