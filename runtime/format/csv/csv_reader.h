// Parses lines into CSV records with libcsv. Strips the spaces around an unquoted cell and the apostrophe
// that format/csv/csv.h puts before a formula. ="text" is read as text.
#pragma once

#include "format/line_reader.h"

typedef struct CsvReader CsvReader;

typedef struct {
    const Slice *cells; // each is followed by a NUL
    size_t count;       // 0 at the end of the text
    size_t line;        // the number of the record's first line
} CsvRecord;

// Borrows `lines`.
CsvReader *csv_reader_new(LineReader *lines, char separator);
void csv_reader_free(CsvReader *reader);

// Reads the next `record`, which is valid until the next call. Skips blank lines and lines that have only
// separators.
bool csv_reader_next(CsvReader *reader, CsvRecord *record, Error **error);
