// A three-way merge of JSON objects, member by member at every depth.
#pragma once

#include "base/slice.h"

// Starts the name of a member that stands for an integer key. An array counts as an object with such names
// where it is merged with one.
#define JSON_INTEGER_KEY_PREFIX "\\u0000"

// A path is the names of nested members as JSON strings, one after the other: "seen""AAPL".
typedef struct {
    // Decides a value that both sides have changed to something different.
    bool (*prefers_theirs)(void *data, const char *path);
    // Is told of each value that is taken from `ours`.
    void (*on_change)(void *data, const char *path);
    void *data;
} MergePolicy;

// Appends the value that has the changes from `base` to `ours` and from `base` to `theirs`. A value without
// data is absent, and so is the result if nothing is appended. Arrays are merged only if both sides have
// just appended to them.
// `path` is that of the three values, and is restored before the function returns.
void json_merge(GString *out, Slice base, Slice ours, Slice theirs, GString *path, const MergePolicy *policy);
