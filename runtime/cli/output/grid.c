#include "cli/output/grid.h"

#include "lua/tabular/columns.h"

typedef void CellVisitor(Grid *grid, const char *column, Slice value, void *data);

static void visit_cells(Grid *grid, size_t row_index, CellVisitor *visit, void *data) {
    const JsonCursor *row = &g_array_index(grid->rows, JsonCursor, row_index);
    bool is_object = json_get_kind(row->value) == JSON_OBJECT;
    if (!is_object && grid->has_header) {
        if (json_get_kind(row->value) != JSON_NULL)
            visit(grid, "value", row->value, data);
        return;
    }
    size_t position = 0;
    for (JsonCursor cell = json_iterate(row->value); json_next(&cell);) {
        if (is_object)
            json_append_text(g_string_truncate(grid->name_buffer, 0), cell.key);
        else
            g_string_printf(grid->name_buffer, "%zu", ++position);
        visit(grid, grid->name_buffer->str, cell.value, data);
    }
}

static void add_column(Grid *grid, const char *column, G_GNUC_UNUSED Slice value, void *names) {
    if (g_hash_table_contains(grid->cells_by_column, column))
        return;
    char *name = g_strdup(column);
    g_ptr_array_add(names, name);
    g_hash_table_add(grid->cells_by_column, name);
}

// Prefixes "key" with underscores until it differs from every column of the rows.
static char *create_key_column_name(const Grid *grid) {
    GString *name = g_string_new("key");
    while (g_hash_table_contains(grid->cells_by_column, name->str))
        g_string_prepend_c(name, '_');
    return g_string_free(name, false);
}

static void find_columns(Grid *grid, OutputStyle style) {
    GPtrArray *names = g_ptr_array_new();

    for (const char *const *name = style.columns; grid->has_header && name && *name; name++)
        add_column(grid, *name, (Slice){0}, names);
    size_t fixed_count = names->len;
    for (size_t row = 0; row < grid->row_count; row++)
        visit_cells(grid, row, add_column, names);
    if (style.sorts_columns && grid->has_header && names->len > fixed_count)
        columns_sort_default((const char **)names->pdata + fixed_count, names->len - fixed_count);

    if (grid->is_keyed)
        g_ptr_array_insert(names, 0, create_key_column_name(grid));
    grid->column_count = names->len;
    g_ptr_array_add(names, NULL);
    grid->column_names = (char **)g_ptr_array_free(names, false);
    grid->cells = g_new(Slice, grid->column_count);
    for (size_t i = grid->is_keyed; i < grid->column_count; i++)
        g_hash_table_insert(grid->cells_by_column, grid->column_names[i], &grid->cells[i]);
}

static bool contains_only(Slice container, JsonKind kind) {
    bool has_items = false;
    for (JsonCursor item = json_iterate(container); json_next(&item); has_items = true)
        if (json_get_kind(item.value) != kind)
            return false;
    return has_items;
}

bool grid_is_record_collection(Slice value) {
    if (json_get_kind(value) != JSON_ARRAY)
        return json_get_kind(value) == JSON_OBJECT && contains_only(value, JSON_OBJECT);
    JsonCursor first = json_iterate(value);
    return json_next(&first) && json_get_kind(first.value) == JSON_OBJECT;
}

Grid *grid_new(Slice value, OutputStyle style) {
    bool is_array = json_get_kind(value) == JSON_ARRAY;
    Grid *grid = g_new0(Grid, 1);
    grid->is_keyed = !is_array && grid_is_record_collection(value);
    grid->has_header = !is_array || !contains_only(value, JSON_ARRAY);
    grid->cells_by_column = g_hash_table_new(g_str_hash, g_str_equal);
    grid->name_buffer = g_string_new(NULL);
    grid->rows = g_array_new(false, false, sizeof(JsonCursor));
    if (is_array || grid->is_keyed)
        for (JsonCursor row = json_iterate(value); json_next(&row);)
            g_array_append_val(grid->rows, row);
    else
        g_array_append_vals(grid->rows, &(JsonCursor){.value = value}, 1);
    grid->row_count = grid->rows->len;
    find_columns(grid, style);
    return grid;
}

void grid_free(Grid *grid) {
    g_array_unref(grid->rows);
    g_hash_table_unref(grid->cells_by_column);
    g_string_free(grid->name_buffer, true);
    g_strfreev(grid->column_names);
    g_free(grid->cells);
    g_free(grid);
}

static void set_cell(Grid *grid, const char *column, Slice value, G_GNUC_UNUSED void *data) {
    if (json_get_kind(value) != JSON_NULL)
        *(Slice *)g_hash_table_lookup(grid->cells_by_column, column) = value;
}

const Slice *grid_get_row(Grid *grid, size_t row_index) {
    for (size_t i = 0; i < grid->column_count; i++)
        grid->cells[i] = (Slice){0};
    if (grid->is_keyed)
        grid->cells[0] = g_array_index(grid->rows, JsonCursor, row_index).key;
    visit_cells(grid, row_index, set_cell, NULL);
    return grid->cells;
}

void grid_append_compact(GString *out, Slice value) {
    const char *span_start = value.data, *end = value.data + value.length;
    bool in_string = false;
    for (const char *cursor = span_start; cursor < end; cursor++) {
        if (*cursor == '\\') {
            cursor++;
        } else if (*cursor == '"') {
            in_string = !in_string;
        } else if (!in_string && g_ascii_isspace(*cursor)) {
            g_string_append_len(out, span_start, cursor - span_start);
            span_start = cursor + 1;
        }
    }
    g_string_append_len(out, span_start, end - span_start);
}
