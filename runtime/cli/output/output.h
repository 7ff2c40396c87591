// Formats a result, which must be valid JSON, as a table, JSON, JSON Lines, CSV or TSV, and writes it to
// stdout or a file.
#pragma once

#include "base/context.h"
#include "base/slice.h"

typedef enum {
    OUTPUT_AUTO, // a table on a terminal, JSON in a pipe
    OUTPUT_TABLE,
    OUTPUT_JSON,
    OUTPUT_JSONL,
    OUTPUT_CSV,
    OUTPUT_TSV,
} OutputFormat;

// Returns the name that --format takes, or NULL for OUTPUT_AUTO.
const char *output_format_get_name(OutputFormat format);

// All zeros is the default.
typedef struct {
    OutputFormat format;
    const char *const *columns; // these come first, in this order; NULL-terminated
    // Member order is arbitrary, so sort the other columns by name, with `id`, `date` and similar first.
    bool sorts_columns;
    // How the user can see the columns that do not fit in a table. NULL means "--format csv".
    const char *overflow_hint;
} OutputStyle;

// Parses the value of --format. A NULL `name` gives OUTPUT_AUTO.
bool output_format_parse(const char *name, OutputFormat *out, Error **error);

// Returns `format`, with OUTPUT_AUTO resolved by whether stdout is a terminal.
OutputFormat output_format_resolve(OutputFormat format);

// Appends complete lines for a terminal of `width` columns or, if `width` is 0, for a file.
void output_render(GString *out, Slice value, OutputStyle style, size_t width);

// Both write to stdout. EPIPE, as when `head` exits, is not an error.
bool output_write(Slice text, Error **error);
bool output_print(Slice value, OutputStyle style, Error **error);

// Checks, before there is a result, that the extension of `path` is compatible with `format`.
bool output_check_path(const char *path, OutputFormat format, Error **error);

// Replaces the file at `path`. With OUTPUT_AUTO the extension selects the format: csv, tsv, jsonl or json.
// With any other extension a string is written verbatim, and other values as JSON. If the format conflicts
// with the extension, writes the result to PATH.json and fails.
bool output_save(const Context *context, const char *path, Slice value, OutputStyle style, Error **error);
