// A view of a JSON value as rows and columns. An array has one row per item. An object of objects has one row
// per member, with the member's name in the column "key". Any other value is one row. The columns are the
// union of those of all rows.
#pragma once

#include "cli/output/output.h"
#include "format/json/scan.h"

typedef struct {
    size_t column_count;
    size_t row_count;
    char **column_names;
    bool has_header; // false if the rows are arrays, whose columns are only numbered

    // The remaining fields are private.
    bool is_keyed;
    GArray *rows; // of JsonCursor
    Slice *cells;
    GHashTable *cells_by_column; // maps a column's name to its element of `cells`
    GString *name_buffer;
} Grid;

// Borrows `value`.
Grid *grid_new(Slice value, OutputStyle style);
void grid_free(Grid *grid);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grid, grid_free)

// Returns the JSON values of row `row_index`, valid until the next call. A missing or null cell has NULL
// `data`.
const Slice *grid_get_row(Grid *grid, size_t row_index);

// Whether `value` is an array whose first item is an object, or a non-empty object whose members are all
// objects.
bool grid_is_record_collection(Slice value);

// Appends `value` without white space.
void grid_append_compact(GString *out, Slice value);
