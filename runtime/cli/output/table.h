// Formats a JSON value as a human-readable table.
#pragma once

#include "cli/output/output.h"

// Fits the table to `width` terminal columns, unless `width` is 0, by truncating text and then omitting
// columns, whose names it lists. Numbers are never truncated.
void table_append(GString *out, Slice value, OutputStyle style, size_t width);

// Appends `text` as newline-terminated lines, with all other control characters escaped.
void table_append_lines(GString *out, Slice text);
