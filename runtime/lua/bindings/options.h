// Reads the arguments and options of a call from the Lua stack. An invalid value raises invalid_input.
// Results are borrowed from values that are left on the stack.
#pragma once

#include "engine/call.h"
#include "lua/binding.h"

// The options that every kind of call takes.
#define CALL_OPTIONS "select", "fields", "max_rows", "max_bytes", "offset", "timeout", "refresh", "download"

// Checks that the value at `index` is a table whose keys are all in the NULL-terminated `names`.
void options_check(lua_State *L, int index, const char *const *names);

// Reads CALL_OPTIONS from a table that options_check has accepted.
void options_read(lua_State *L, int index, CallRequest *request);

// Checks and reads a table of CALL_OPTIONS, which may be nil.
void options_parse_call(lua_State *L, int index, CallRequest *request);

// Returns NULL if the table has no option `name`.
const char *options_get_string(lua_State *L, int index, const char *name);

// Check for a string without NULs, or a non-empty list of them. `label` names the value in errors.
const char *check_string_value(lua_State *L, int index, const char *label);
const char *const *check_string_list(lua_State *L, int index, const char *label);

// Accepts a number of seconds, or a string such as "1h30m".
Duration check_duration(lua_State *L, int index, const char *label);

// Encodes a table with string keys as JSON in the VM's scratch buffer. nil gives an empty slice.
Slice check_arguments(lua_State *L, int index, const char *label);
