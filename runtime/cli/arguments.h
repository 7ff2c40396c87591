// Converts NAME=VALUE pairs from the command line to the JSON arguments of a call.
#pragma once

#include "base/error.h"
#include "base/slice.h"

// Sets `object` to a JSON object with sorted keys. A value that is a JSON number, boolean or null has that
// type and any other is a string, unless `schema` (an MCP tool's input schema, or an empty slice) requires
// another type. NAME:=JSON gives any JSON value.
bool arguments_write_json(GString *object, const char *const *pairs, Slice schema, Error **error);
