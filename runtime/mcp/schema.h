// Checks a tool's arguments against its JSON Schema.
//
// The server's validation is authoritative, so whatever this module cannot evaluate is accepted: unsupported
// keywords, a `$ref` to another document, a pattern that PCRE cannot compile, and a schema that exceeds the
// step limit.
#pragma once

#include "format/json/scan.h"

// A cache of compiled `pattern` expressions, reused across checks.
typedef GHashTable SchemaPatterns;
SchemaPatterns *schema_patterns_new(void);

// Fails with invalid_input and a message that lists the tool's arguments.
bool schema_check(Slice schema, Slice arguments, SchemaPatterns *patterns, Error **error);

// Whether `value` is valid for the argument `name`.
bool schema_allows_argument(Slice schema, const char *name, Slice value);

// Whether the argument `name` is declared to be an array.
bool schema_expects_array(Slice schema, const char *name);
