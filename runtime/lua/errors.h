// Errors as Lua values: tables that carry the script's source location and print as one line.
#pragma once

#include "lua/binding.h"

void open_errors(lua_State *L);

// Pushes the table for `error`, with the script's current source location.
void errors_push(lua_State *L, const Error *error);

// Raises `error`, taking ownership of it.
G_GNUC_NORETURN void errors_raise(lua_State *L, Error *error);

#define raise_invalid_input(L, ...) errors_raise(L, error_new(ERROR_INVALID_INPUT, __VA_ARGS__))

// Reads `code` from the value at `index`. Returns false unless it is a table with a known error code.
bool errors_get_code(lua_State *L, int index, ErrorCode *code);

// Pushes and returns the message of any error value.
const char *errors_push_message(lua_State *L, int index);

// Pushes and returns the script's current source location, such as "flow.lua:3". If the stack has no script
// frame, it is the location at which the running task was spawned.
const char *errors_push_source_location(lua_State *L);

// Appends a line for each script frame, omitting the frames of Ration's library.
void errors_append_trace(lua_State *L, GString *out);
