#include "cli/output/output.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system/file.h"
#include "base/text.h"
#include "cli/output/grid.h"
#include "cli/output/table.h"
#include "format/csv/csv.h"
#include "format/file_format.h"
#include "format/json/write.h"

const char *output_format_get_name(OutputFormat format) {
    static const char *const NAMES[] = {[OUTPUT_TABLE] = "table",
                                        [OUTPUT_JSON] = "json",
                                        [OUTPUT_JSONL] = "jsonl",
                                        [OUTPUT_CSV] = "csv",
                                        [OUTPUT_TSV] = "tsv"};
    return NAMES[format];
}

bool output_format_parse(const char *name, OutputFormat *out, Error **error) {
    *out = OUTPUT_AUTO;
    for (OutputFormat format = OUTPUT_TABLE; name && format <= OUTPUT_TSV; format++)
        if (g_ascii_strcasecmp(name, output_format_get_name(format)) == 0)
            *out = format;
    return !name || *out != OUTPUT_AUTO ||
           fail(error, ERROR_INVALID_CONFIG, "--format takes table, json, jsonl, csv or tsv, not \"%s\"",
                name);
}

static void append_json_line(GString *out, Slice value) {
    grid_append_compact(out, value);
    g_string_append_c(out, '\n');
}

static void append_json_lines(GString *out, Slice value) {
    if (json_get_kind(value) != JSON_ARRAY)
        append_json_line(out, value);
    else
        for (JsonCursor item = json_iterate(value); json_next(&item);)
            append_json_line(out, item.value);
}

static void append_csv_cell(GString *out, Slice cell, GString *scratch) {
    if (!cell.data)
        return;
    g_string_truncate(scratch, 0);
    if (json_get_kind(cell) == JSON_STRING)
        json_append_text(scratch, cell);
    else
        grid_append_compact(scratch, cell);
    csv_write_cell(out, slice_from_buffer(scratch));
}

static void append_csv(GString *out, Slice value, OutputStyle style) {
    g_autoptr(Grid) grid = grid_new(value, style);
    g_autoptr(GString) scratch = g_string_new(NULL);
    if (grid->column_count == 0)
        return;
    const char *separator = style.format == OUTPUT_TSV ? "\t" : ",";
    size_t start = out->len;
    if (grid->has_header) {
        for (size_t i = 0; i < grid->column_count; i++)
            csv_write_cell(g_string_append(out, i > 0 ? separator : ""),
                           slice_from_string(grid->column_names[i]));
        csv_end_row(out, start);
    }
    for (size_t row = 0; row < grid->row_count; row++) {
        const Slice *cells = grid_get_row(grid, row);
        start = out->len;
        for (size_t i = 0; i < grid->column_count; i++)
            append_csv_cell(g_string_append(out, i > 0 ? separator : ""), cells[i], scratch);
        csv_end_row(out, start);
    }
}

static void append_format(GString *out, Slice value, OutputStyle style, size_t width) {
    if (style.format == OUTPUT_TABLE || (style.format == OUTPUT_AUTO && width)) {
        table_append(out, value, style, width);
    } else if (style.format == OUTPUT_CSV || style.format == OUTPUT_TSV) {
        append_csv(out, value, style);
    } else if (style.format == OUTPUT_JSONL) {
        append_json_lines(out, value);
    } else if (width) {
        json_write_pretty(out, value);
        g_string_append_c(out, '\n');
    } else {
        append_json_line(out, value);
    }
}

void output_render(GString *out, Slice value, OutputStyle style, size_t width) {
    g_autoptr(GString) raw = g_string_new(NULL);
    append_format(width ? raw : out, value, style, width);
    table_append_lines(out, slice_from_buffer(raw));
}

OutputFormat output_format_resolve(OutputFormat format) {
    return format != OUTPUT_AUTO ? format : isatty(STDOUT_FILENO) ? OUTPUT_TABLE : OUTPUT_JSON;
}

bool output_write(Slice text, Error **error) {
    return (fwrite(text.data, 1, text.length, stdout) == text.length && fflush(stdout) == 0) ||
           errno == EPIPE || fail(error, ERROR_NOT_SAVED, "cannot write the result: %s", g_strerror(errno));
}

bool output_print(Slice value, OutputStyle style, Error **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    output_render(text, value, style, isatty(STDOUT_FILENO) ? terminal_get_width(STDOUT_FILENO) : 0);
    return output_write(slice_from_buffer(text), error);
}

bool output_check_path(const char *path, OutputFormat format, Error **error) {
    return file_format_check(path, output_format_get_name(format), ERROR_INVALID_CONFIG, error);
}

bool output_save(const Context *context, const char *path, Slice value, OutputStyle style, Error **error) {
    if (style.format == OUTPUT_AUTO)
        output_format_parse(file_format_from_path(path), &style.format, NULL);
    if (style.format == OUTPUT_AUTO && json_get_kind(value) != JSON_STRING)
        style.format = OUTPUT_JSON;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(Error) mismatch = NULL;
    if (!file_format_check(path, output_format_get_name(style.format), ERROR_NOT_SAVED, &mismatch)) {
        g_autofree char *json_path = g_strconcat(path, ".json", NULL);
        append_json_line(text, value);
        return file_write(context, json_path, slice_from_buffer(text), error) &&
               fail(error, ERROR_NOT_SAVED, "%s; the result is in %s", mismatch->message, json_path);
    }
    if (style.format == OUTPUT_AUTO)
        json_append_text(text, value);
    else
        output_render(text, value, style, 0);
    return file_write(context, path, slice_from_buffer(text), error);
}
