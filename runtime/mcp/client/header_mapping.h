// Implements `x-mcp-header`: a schema annotation with which a stateless server asks for a tool argument to be
// copied to an HTTP header, so that its gateway can route by it.
#pragma once

#include <curl/curl.h>

#include "base/slice.h"

// Sets `*mappings` to a new array, or to NULL if `schema` has no annotation. Returns false if an annotation
// is invalid.
bool header_mappings_parse(Slice schema, GPtrArray **mappings);

// Appends a header for each mapped argument that is present in `arguments` and not null.
struct curl_slist *header_mappings_apply(const GPtrArray *mappings, Slice arguments,
                                         struct curl_slist *headers);
