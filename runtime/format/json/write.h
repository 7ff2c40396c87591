// Writes JSON text.
#pragma once

#include <stdint.h>

#include "base/slice.h"
#include "base/time.h"

// Returns false if `text` is not valid UTF-8; each invalid byte is then written as U+FFFD.
bool json_write_string(GString *out, Slice text);

void json_write_integer(GString *out, int64_t number);

// Writes the shortest text that parses back to the finite `number`. An integral value has no ".0".
void json_write_number(GString *out, double number);

// Appends `"name":` to an object that is being written, after a comma unless it is the first member.
void json_write_key(GString *out, const char *name);

// Append a member, whose value is null if `text` is NULL or `is_known` is false.
void json_write_text(GString *out, const char *name, const char *text);
void json_write_count(GString *out, const char *name, int64_t count, bool is_known);

// Like json_write_text, but omits the member if `text` is NULL.
void json_write_optional_text(GString *out, const char *name, const char *text);

// Appends a member whose value is `duration` in seconds.
void json_write_seconds(GString *out, const char *name, Duration duration);

// Appends a member with the value at the dotted `path` of `from`, or nothing if there is no such value.
void json_write_copy(GString *out, const char *name, Slice from, const char *path);

// Appends a member whose `key` and `value` are already JSON.
void json_write_member(GString *out, Slice key, Slice value);

// Appends `object` with the member `name` set to `value`, or left out if `value` is empty. Members that
// were sorted by name stay sorted.
void json_write_with_member(GString *out, Slice object, const char *name, Slice value);

// Appends `value` indented over several lines.
void json_write_pretty(GString *out, Slice value);
