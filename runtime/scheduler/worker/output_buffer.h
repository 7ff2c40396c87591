// A bounded buffer for a run's output: printable lines with secrets masked. Of long output, only the start
// and the end are retained.
#pragma once

#include "base/log.h"

typedef struct {
    GString *text;
    GString *partial_line; // not yet terminated by a newline
    bool is_dirty;
} OutputBuffer;

OutputBuffer output_buffer_new(void);
void output_buffer_clear(OutputBuffer *buffer);

void output_buffer_append(OutputBuffer *buffer, const Log *log, Slice bytes);

// Terminates the partial line, if there is one.
void output_buffer_flush_line(OutputBuffer *buffer, const Log *log);

// Returns at most 64 KB, valid until the next append.
Slice output_buffer_get_text(OutputBuffer *buffer);

// Returns the last complete line, without its newline, as a new string.
char *output_buffer_get_last_line(const OutputBuffer *buffer);
