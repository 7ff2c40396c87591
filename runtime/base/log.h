// All output to stderr. Each line passes through the filter, and its control characters are escaped.
#pragma once

#include "base/slice.h"

typedef struct Log Log;

Log *log_new(void);
void log_free(Log *log);

// `apply` may change each line before it is written, and returns whether it did. The log owns `data`.
typedef struct {
    bool (*apply)(void *data, GString *line);
    void *data;
    GDestroyNotify free_data;
} LogFilter;

void log_set_filter(Log *log, LogFilter filter);

// Apply the filter to a diagnostic that goes elsewhere, such as an error. The first returns whether `text`
// has changed. The second takes an owned string, which may be NULL.
bool log_mask(const Log *log, GString *text);
void log_mask_string(const Log *log, char **text);

bool log_is_terminal(const Log *log);

// Writes one line, above the status line if one is shown.
void log_line(Log *log, const char *format, ...) G_GNUC_PRINTF(2, 3);

// The most recent lines, up to 64 KB.
Slice log_get_tail(const Log *log);

// On a terminal, replaces the status line by `status`; NULL removes it. Otherwise writes nothing.
void log_set_status(Log *log, const char *status);

// The width of the terminal on `descriptor`, or 80.
size_t terminal_get_width(int descriptor);
