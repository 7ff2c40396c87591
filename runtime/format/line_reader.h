// A streaming line reader that buffers little more than one line. Lines end in LF, CRLF or CR, and a
// byte-order mark is dropped. Errors name the file and, if applicable, the line number.
#pragma once

#include "base/error.h"
#include "base/slice.h"

typedef struct LineReader LineReader;

// `encoding` is an iconv name, or NULL for UTF-8. Fails with not_found if the file does not exist.
LineReader *line_reader_open(const char *path, const char *encoding, Error **error);

// Copies `text`.
LineReader *line_reader_new_from_string(Slice text);
void line_reader_free(LineReader *reader);

// Reads the next `line` as UTF-8, with its terminator; it is empty at the end of the input. It is valid until
// the next call of this function or of line_reader_peek.
bool line_reader_next(LineReader *reader, Slice *line, Error **error);

// Sets `text` to the next 64 KB, or to all remaining input, without consuming or validating it.
bool line_reader_peek(LineReader *reader, Slice *text, Error **error);

// The 1-based number of the last line read.
size_t line_reader_get_line_number(const LineReader *reader);

// Sets invalid_input with the text "PATH, line NUMBER: MESSAGE". Always returns false.
bool line_reader_set_error(const LineReader *reader, size_t number, const char *message, Error **error);
