// CSV writer. A spreadsheet evaluates no cell as a formula, and format/csv/csv_reader.h reads every cell back
// unchanged.
#pragma once

#include "base/slice.h"

// Appends a cell, quoted if necessary. Prefixes an apostrophe to `text` that a spreadsheet would evaluate as
// a formula, but not to a signed number.
void csv_write_cell(GString *out, Slice text);

// Terminates the row that begins at offset `start` of `out`.
void csv_end_row(GString *out, size_t start);

// Returns `cell` without the apostrophe that csv_write_cell would have added.
Slice csv_unescape_formula(Slice cell);
