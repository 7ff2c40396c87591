#include "format/csv/csv_reader.h"

#include <csv.h>

#include "format/csv/csv.h"

enum { GROWTH_BYTES = 1024 * 1024, PARSER_OPTIONS = CSV_APPEND_NULL | CSV_EMPTY_IS_NULL | CSV_REPALL_NL };

struct CsvReader {
    LineReader *lines;
    char separator;
    struct csv_parser parser;
    GString *text; // of every cell of the record, each followed by a NUL
    Slice *cells;
    size_t count, capacity;
    size_t nonempty_count, quoted_empty_count;
    bool is_complete;
};

CsvReader *csv_reader_new(LineReader *lines, char separator) {
    CsvReader *reader = g_new0(CsvReader, 1);
    reader->lines = lines;
    reader->separator = separator;
    reader->text = g_string_new(NULL);
    csv_init(&reader->parser, PARSER_OPTIONS);
    csv_set_delim(&reader->parser, (unsigned char)separator);
    csv_set_blk_size(&reader->parser, GROWTH_BYTES);
    return reader;
}

void csv_reader_free(CsvReader *reader) {
    if (!reader)
        return;
    csv_free(&reader->parser);
    g_string_free(reader->text, true);
    g_free(reader->cells);
    g_free(reader);
}

static void add_cell(CsvReader *reader, Slice cell) {
    if (reader->count == reader->capacity) {
        reader->capacity = 2 * reader->capacity + 16;
        reader->cells = g_renew(Slice, reader->cells, reader->capacity);
    }
    reader->cells[reader->count++] = cell;
    reader->nonempty_count += cell.length > 0;
}

static bool is_padding(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static bool opens_quoted_cell(Slice line, char separator) {
    const char *end = line.data + line.length;
    for (const char *quote = line.data; (quote = memchr(quote, '"', (size_t)(end - quote))); quote++) {
        const char *start = quote;
        while (start > line.data && start[-1] != separator && is_padding(start[-1]))
            start--;
        if (start == line.data || start[-1] == separator)
            return true;
    }
    return false;
}

// Returns the length of the cell at `start` if it has the form ="text", which stops Excel from converting
// text to a number; otherwise 0.
static size_t measure_text_formula(const char *start, const char *end, char separator) {
    if (end - start < 3 || start[0] != '=' || start[1] != '"')
        return 0;
    const char *quote = memchr(start + 2, '"', (size_t)(end - start - 2));
    if (!quote)
        return 0;
    const char *after = quote + 1;
    while (after < end && *after != separator && is_padding(*after))
        after++;
    return after == end || *after == separator ? (size_t)(quote + 1 - start) : 0;
}

static Slice unwrap_text_formula(Slice cell) {
    if (cell.length == 0 || measure_text_formula(cell.data, slice_end(cell), '\0') != cell.length)
        return cell;
    ((char *)cell.data)[cell.length - 1] = '\0';
    return (Slice){cell.data + 2, cell.length - 3};
}

static void on_cell(void *bytes, size_t length, void *data) {
    CsvReader *reader = data;
    add_cell(reader, (Slice){.length = length});
    reader->quoted_empty_count += bytes && length == 0;
    slice_append(reader->text, (Slice){bytes ? bytes : "", length + 1});
}

static void on_record_end(G_GNUC_UNUSED int terminator, void *data) {
    ((CsvReader *)data)->is_complete = true;
}

static bool parse_part(CsvReader *reader, Slice part) {
    return csv_parse(&reader->parser, part.data, part.length, on_cell, on_record_end, reader) == part.length;
}

// libcsv rejects a quote inside an unquoted cell, so the `=` of ="text" is not passed to it. `is_quoted` is
// true for a line that continues a quoted cell.
static bool parse_line(CsvReader *reader, Slice line, bool is_quoted) {
    if (line.length == 0)
        return csv_fini(&reader->parser, on_cell, on_record_end, reader) == 0;
    const char *start = line.data, *end = slice_end(line);
    bool at_cell_start = !is_quoted;
    for (const char *at = memmem(start, line.length, "=\"", 2) ? start : end; at < end; at++) {
        if (at_cell_start && measure_text_formula(at, end, reader->separator)) {
            if (!parse_part(reader, slice_from_range(start, at)))
                return false;
            start = at + 1;
        }
        is_quoted ^= *at == '"';
        at_cell_start = !is_quoted && (*at == reader->separator || (at_cell_start && is_padding(*at)));
    }
    return parse_part(reader, slice_from_range(start, end));
}

// Parses the record that starts at `line`, reading more lines while a quoted cell is open.
static bool parse_record(CsvReader *reader, Slice line, Error **error) {
    // In a line with a quoted cell, an unbalanced quote could silently merge cells or rows. In any other line
    // it is literal text: 5" disks.
    bool is_strict = opens_quoted_cell(line, reader->separator);
    csv_set_opts(&reader->parser, PARSER_OPTIONS | (is_strict ? CSV_STRICT | CSV_STRICT_FINI : 0));
    size_t first_line = line_reader_get_line_number(reader->lines);
    for (reader->is_complete = false;;) {
        if (!parse_line(reader, line, line_reader_get_line_number(reader->lines) > first_line))
            return line_reader_set_error(
                reader->lines, first_line,
                "a quote is out of place or never closed; inside a quoted cell, write \" as \"\"", error);
        if (reader->is_complete || line.length == 0)
            break;
        if (!line_reader_next(reader->lines, &line, error))
            return false;
    }
    const char *text = reader->text->str;
    for (size_t i = 0; i < reader->count; i++) {
        reader->cells[i].data = text;
        text += reader->cells[i].length + 1;
    }
    return true;
}

bool csv_reader_next(CsvReader *reader, CsvRecord *record, Error **error) {
    // csv_end_row writes a row of only missing values as separators with one "".
    do {
        g_string_truncate(reader->text, 0);
        reader->count = reader->nonempty_count = reader->quoted_empty_count = 0;
        Slice line;
        if (!line_reader_next(reader->lines, &line, error))
            return false;
        record->line = line_reader_get_line_number(reader->lines);
        if (line.length == 0)
            break;
        if (!parse_record(reader, line, error))
            return false;
    } while (reader->nonempty_count == 0 && reader->quoted_empty_count != 1);
    for (size_t i = 0; i < reader->count; i++)
        reader->cells[i] = csv_unescape_formula(unwrap_text_formula(reader->cells[i]));
    record->cells = reader->cells;
    record->count = reader->count;
    return true;
}
