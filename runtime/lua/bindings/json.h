// Exact conversion between JSON text and Lua values, and the module ration.json.
#pragma once

#include <lua.h>

#include "base/error.h"
#include "base/slice.h"

int luaopen_ration_json(lua_State *L);

// Decodes and pushes `value`, which json_check must have accepted. Omits null members unless `keep_nulls`.
// May raise a memory error.
void json_push(lua_State *L, Slice value, bool keep_nulls);

// Like json_push, but does not copy `value`, which must stay valid even if a finalizer runs.
void json_push_borrowed(lua_State *L, Slice value, bool keep_nulls);

// Pushes json.null, and marks the table at `index` as an array even when it is empty.
void json_push_null(lua_State *L);
void json_mark_array(lua_State *L, int index);

// Respectively, whether the value at `index` is json.null; is marked as an array; is a table that has a first
// item or is marked.
bool json_is_null(lua_State *L, int index);
bool json_is_marked_array(lua_State *L, int index);
bool json_is_array(lua_State *L, int index);

// Appends the value at `index` as JSON with sorted keys. A table whose keys are not 1 to n becomes an object,
// with its integer keys as strings. Never raises: a value that JSON cannot represent gives invalid_input,
// naming the field. If `non_finite` is NULL it is strict, and also rejects NaN, infinity, a float or boolean
// key, and a sparse or mixed array. Otherwise NaN and infinity are written as null and counted in
// `*non_finite`, and a sparse or mixed array is written as an object, with a warning.
bool json_encode_value(lua_State *L, int index, GString *out, size_t *non_finite, Error **error);

// Returns the boolean option `name` from the table at argument 2. Raises on any other option.
bool json_check_flag(lua_State *L, const char *name);
