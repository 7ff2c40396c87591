// The syntax of a path, which every setting and option shares; docs/json.md describes it. Steps are separated
// by dots. A step in double quotes is a JSON string and may hold any character. Any text is a valid path.
#pragma once

#include "base/slice.h"

// The first step of `path` as written, with any quotes. It ends at a dot or at the end of `path`.
Slice path_get_first_step(const char *path);

// The same for the last step.
Slice path_get_last_step(const char *path);

// What follows `step` in the path that it points into, or NULL if it is the last step.
static inline const char *path_skip_step(Slice step) {
    return *slice_end(step) ? slice_end(step) + 1 : NULL;
}

// The start of `path` that names the member whose name is the JSON string `key`: one quoted step, or the name
// as it is, dots included. Its data is NULL if `path` does not start with that name.
Slice path_match_key(const char *path, Slice key);

// The array index that `step` names, counted from 1, or 0.
size_t path_parse_index(Slice step);

// The first `*` of `path` that is not in a quoted step, or NULL.
const char *path_find_wildcard(const char *path);

// Appends a step for the member whose name is the JSON string `key`, in quotes unless it is unambiguous.
void path_append_key(GString *path, Slice key);
