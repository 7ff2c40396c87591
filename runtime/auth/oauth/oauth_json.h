// Accessors for the flat JSON objects of OAuth.
#pragma once

#include "base/slice.h"

// Returns the member `name` as a new string, or NULL unless it is a non-empty string.
char *oauth_json_get_string(Slice object, const char *name);

// Returns the non-empty strings in the array `name` as a new list, or NULL if there is no such array.
GStrv oauth_json_get_strings(Slice object, const char *name);

bool oauth_json_get_boolean(Slice object, const char *name);

// Whether `list`, which may be NULL, contains `value`.
bool oauth_list_contains(GStrv list, const char *value);
