#include "cli/output/table.h"

#include "base/text.h"
#include "cli/output/grid.h"

enum { COLUMN_GAP = 2, MIN_TEXT_WIDTH = 12, MAX_INLINE_JSON_BYTES = 60 };

typedef struct {
    size_t width;
    size_t integer_width;  // the maximum number of characters before a decimal point
    size_t fraction_width; // the maximum number from the decimal point on
    bool has_text;
} Column;

void table_append_lines(GString *out, Slice text) {
    while (text.length) {
        const char *end = memchr(text.data, '\n', text.length);
        size_t length = end ? (size_t)(end - text.data) : text.length;
        size_t consumed = end ? length + 1 : length;
        bool has_return = end && length && end[-1] == '\r';
        text_append_printable(out, (Slice){text.data, length - has_return});
        g_string_append_c(out, '\n');
        text = (Slice){text.data + consumed, text.length - consumed};
    }
}

static void summarize_container(GString *out, Slice container) {
    size_t count = json_count(container);
    g_string_printf(out, json_get_kind(container) == JSON_ARRAY ? "[%zu item%s]" : "{%zu field%s}", count,
                    plural(count));
}

// Returns the printable form of the JSON `value`, which points into `buffer` or `value`.
static Slice format_cell(GString *buffer, Slice value) {
    g_string_truncate(buffer, 0);
    if (!value.data || json_get_kind(value) == JSON_NULL)
        return slice_from_buffer(buffer);
    if (json_get_kind(value) == JSON_NUMBER)
        return value;
    g_autoptr(GString) text = g_string_new(NULL);
    if (json_get_kind(value) == JSON_STRING) {
        json_append_text(text, value);
    } else {
        grid_append_compact(text, value);
        if (text->len > MAX_INLINE_JSON_BYTES)
            summarize_container(text, value);
    }
    text_append_printable(buffer, slice_from_buffer(text));
    return slice_from_buffer(buffer);
}

static Slice format_name(GString *buffer, const char *name) {
    text_append_printable(g_string_truncate(buffer, 0), slice_from_string(name));
    return slice_from_buffer(buffer);
}

static bool is_number(Slice cell) {
    return cell.data && json_get_kind(cell) == JSON_NUMBER;
}

static size_t get_integer_width(Slice number) {
    const char *point = memchr(number.data, '.', number.length);
    return point ? (size_t)(point - number.data) : number.length;
}

static void append_repeated(GString *out, const char *text, size_t count) {
    while (count--)
        g_string_append(out, text);
}

// Truncates or pads `text` to exactly `width` terminal columns.
static void append_fitted(GString *out, Slice text, size_t width) {
    bool is_truncated = text_get_width(text) > width;
    Slice visible = is_truncated ? text_truncate_to_width(text, width - 1) : text;
    slice_append(out, visible);
    append_repeated(out, "…", is_truncated);
    append_repeated(out, " ", width - text_get_width(visible) - is_truncated);
}

static void end_line(GString *out) {
    while (out->len && out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
    g_string_append_c(out, '\n');
}

static Column *measure_columns(Grid *grid, GString *buffer) {
    Column *columns = g_new0(Column, grid->column_count);
    for (size_t row = 0; row < grid->row_count; row++) {
        const Slice *cells = grid_get_row(grid, row);
        for (size_t i = 0; i < grid->column_count; i++) {
            Column *column = &columns[i];
            if (is_number(cells[i])) {
                column->integer_width = MAX(column->integer_width, get_integer_width(cells[i]));
                column->fraction_width =
                    MAX(column->fraction_width, cells[i].length - get_integer_width(cells[i]));
            } else if (cells[i].data) {
                size_t width = text_get_width(format_cell(buffer, cells[i]));
                column->width = MAX(column->width, width);
                column->has_text = true;
            }
        }
    }
    for (size_t i = 0; i < grid->column_count; i++) {
        size_t name = text_get_width(format_name(buffer, grid->column_names[i]));
        columns[i].width =
            MAX(MAX(columns[i].width, name), columns[i].integer_width + columns[i].fraction_width);
    }
    return columns;
}

static size_t get_capped_width(const Column *column, size_t max_width) {
    return MIN(column->width, MAX(max_width, column->integer_width + column->fraction_width));
}

static size_t get_line_width(const Column *columns, size_t count, size_t max_width) {
    size_t total = COLUMN_GAP * (count - 1);
    for (size_t i = 0; i < count; i++)
        total += get_capped_width(&columns[i], max_width);
    return total;
}

// Narrows the widest columns, and returns the number of columns that fit in `width`.
static size_t fit_columns(Column *columns, size_t count, size_t width) {
    size_t visible_count = 1, max_width = MAX(width, MIN_TEXT_WIDTH);
    while (visible_count < count && get_line_width(columns, visible_count + 1, MIN_TEXT_WIDTH) <= width)
        visible_count++;
    while (max_width > MIN_TEXT_WIDTH && get_line_width(columns, visible_count, max_width) > width)
        max_width--;
    for (size_t i = 0; i < visible_count; i++)
        columns[i].width = get_capped_width(&columns[i], max_width);
    return visible_count;
}

static void append_header(GString *out, const Grid *grid, const Column *columns, size_t count,
                          GString *buffer) {
    for (size_t i = 0; i < count; i++) {
        Slice name = format_name(buffer, grid->column_names[i]);
        size_t padding = columns[i].width - MIN(columns[i].width, text_get_width(name));
        size_t indent = columns[i].integer_width && !columns[i].has_text ? padding : 0;
        append_repeated(out, " ", indent);
        append_fitted(out, name, columns[i].width - indent);
        append_repeated(out, " ", COLUMN_GAP);
    }
    end_line(out);
    for (size_t i = 0; i < count; i++) {
        append_repeated(out, "-", columns[i].width);
        append_repeated(out, " ", COLUMN_GAP);
    }
    end_line(out);
}

static void append_row(GString *out, const Slice *cells, const Column *columns, size_t count,
                       GString *buffer) {
    for (size_t i = 0; i < count; i++) {
        size_t indent = is_number(cells[i])
                            ? columns[i].width - columns[i].fraction_width - get_integer_width(cells[i])
                            : 0;
        append_repeated(out, " ", indent);
        append_fitted(out, format_cell(buffer, cells[i]), columns[i].width - indent);
        append_repeated(out, " ", COLUMN_GAP);
    }
    end_line(out);
}

static void append_grid(GString *out, Slice value, OutputStyle style, size_t width) {
    g_autoptr(Grid) grid = grid_new(value, style);
    if (grid->column_count == 0) {
        g_string_append(out, grid->row_count ? "(empty rows)\n" : "(no rows)\n");
        return;
    }
    g_autoptr(GString) buffer = g_string_new(NULL);
    g_autofree Column *columns = measure_columns(grid, buffer);
    size_t count = width ? fit_columns(columns, grid->column_count, width) : grid->column_count;
    if (grid->has_header)
        append_header(out, grid, columns, count, buffer);
    for (size_t row = 0; row < grid->row_count; row++)
        append_row(out, grid_get_row(grid, row), columns, count, buffer);
    if (count < grid->column_count) {
        g_autofree char *names = g_strjoinv(", ", grid->column_names + count);
        Slice omitted_names = format_name(buffer, names);
        g_string_append_printf(out, "(no room for %.*s; %s shows all)\n", SLICE_ARGS(omitted_names),
                               style.overflow_hint ? style.overflow_hint : "--format csv");
    }
}

static bool is_section(Slice member) {
    return member.data && grid_is_record_collection(member);
}

// Appends a line for each field of `object`, and then a table for each field that contains rows.
static void append_record(GString *out, Slice object, OutputStyle style, size_t width) {
    g_autoptr(Grid) grid = grid_new(object, style);
    g_autoptr(GString) buffer = g_string_new(NULL);
    const Slice *cells = grid_get_row(grid, 0);
    size_t start = out->len, indent = 0;
    for (size_t i = 0; i < grid->column_count; i++) {
        size_t name = text_get_width(format_name(buffer, grid->column_names[i]));
        indent = is_section(cells[i]) ? indent : MAX(indent, name + COLUMN_GAP);
    }
    size_t available_width = width ? MAX(width, indent + MIN_TEXT_WIDTH) - indent : SIZE_MAX;
    for (size_t i = 0; i < grid->column_count; i++) {
        if (is_section(cells[i]))
            continue;
        append_fitted(out, format_name(buffer, grid->column_names[i]), indent);
        Slice text = format_cell(buffer, cells[i]);
        append_fitted(out, text,
                      is_number(cells[i]) ? text.length : MIN(available_width, text_get_width(text)));
        end_line(out);
    }
    for (size_t i = 0; i < grid->column_count; i++) {
        if (!is_section(cells[i]))
            continue;
        append_repeated(out, "\n", out->len > start);
        slice_append(out, format_name(buffer, grid->column_names[i]));
        g_string_append(out, ":\n");
        append_grid(out, cells[i], (OutputStyle){.sorts_columns = style.sorts_columns}, width);
    }
}

void table_append(GString *out, Slice value, OutputStyle style, size_t width) {
    if (json_get_kind(value) == JSON_ARRAY || grid_is_record_collection(value)) {
        append_grid(out, value, style, width);
    } else if (json_get_kind(value) == JSON_OBJECT) {
        append_record(out, value, style, width);
    } else {
        g_autoptr(GString) text = g_string_new(NULL);
        json_append_text(text, value);
        table_append_lines(out, slice_from_buffer(text));
    }
}
