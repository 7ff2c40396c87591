// Truncates a response without decoding it: JSON at row boundaries, text at character boundaries.
#pragma once

#include "base/error.h"
#include "base/slice.h"

// All zeros selects the entire response. The strings are borrowed.
typedef struct {
    const char *select;             // a dotted path
    const char *const *select_keys; // or its keys, NULL-terminated, for names with dots
    const char *const *fields;      // NULL-terminated
    size_t max_rows;
    size_t max_bytes;
    size_t offset;
} TrimOptions;

// Whether any option is set.
static inline bool trim_is_requested(const TrimOptions *trim) {
    return trim->select || trim->select_keys || trim->fields || trim->max_rows || trim->max_bytes ||
           trim->offset;
}

// A copy that owns its strings, until trim_clear.
TrimOptions trim_copy(const TrimOptions *trim);
void trim_clear(TrimOptions *copy);

typedef struct {
    Slice data;      // part of the input, or of `buffer`
    GString *buffer; // NULL unless the result had to be assembled
    bool trimmed;    // trailing rows were omitted; they start at `next_offset`
    size_t next_offset;
} TrimResult;

// Trims a validated JSON value. `rows` is the dotted path of its rows if the operation defines one, or NULL;
// the rows are then truncated inside their envelope. A string is truncated like text. On failure `out` is
// empty.
bool trim_json(Slice value, const char *rows, const TrimOptions *trim, TrimResult *out, Error **error);

// Here `offset` and `next_offset` count characters.
bool trim_text(Slice text, const TrimOptions *trim, TrimResult *out, Error **error);

void trim_result_clear(TrimResult *trimmed);
