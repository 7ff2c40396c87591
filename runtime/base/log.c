#include "base/log.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

#define ERASE_LINE "\r\033[K"

enum { MAX_TAIL_BYTES = 64 << 10 };

struct Log {
    GString *tail;
    LogFilter filter;
    bool is_terminal;
    bool shows_status;
};

Log *log_new(void) {
    Log *log = g_new0(Log, 1);
    log->tail = g_string_new(NULL);
    log->is_terminal = isatty(STDERR_FILENO);
    return log;
}

void log_free(Log *log) {
    log_set_status(log, NULL);
    g_string_free(log->tail, true);
    if (log->filter.data)
        log->filter.free_data(log->filter.data);
    g_free(log);
}

void log_set_filter(Log *log, LogFilter filter) {
    log->filter = filter;
}

bool log_mask(const Log *log, GString *text) {
    return log->filter.apply && log->filter.apply(log->filter.data, text);
}

void log_mask_string(const Log *log, char **text) {
    if (!*text)
        return;
    GString *buffer = g_string_new(*text);
    log_mask(log, buffer);
    g_free(*text);
    *text = g_string_free(buffer, false);
}

bool log_is_terminal(const Log *log) {
    return log->is_terminal;
}

static GString *sanitize_line(const Log *log, const char *text) {
    g_autoptr(GString) filtered = g_string_new(text);
    log_mask(log, filtered);
    GString *out = g_string_new(NULL);
    text_append_printable(out, slice_from_buffer(filtered));
    return out;
}

// Discards only whole lines, so that the tail never holds a fragment of a secret, which later masking would
// not match.
static void append_to_tail(Log *log, const GString *line) {
    GString *tail = log->tail;
    if (line->len < MAX_TAIL_BYTES / 2)
        slice_append(tail, slice_from_buffer(line));
    else
        g_string_append_printf(tail, "(a line of %zu bytes)", line->len);
    g_string_append_c(tail, '\n');
    if (tail->len > MAX_TAIL_BYTES)
        g_string_erase(tail, 0, strchr(tail->str + tail->len - MAX_TAIL_BYTES / 2 - 1, '\n') + 1 - tail->str);
}

Slice log_get_tail(const Log *log) {
    return slice_from_buffer(log->tail);
}

void log_line(Log *log, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autoptr(GString) line = sanitize_line(log, text);
    log_set_status(log, NULL);
    fprintf(stderr, "%s\n", line->str);
    append_to_tail(log, line);
}

void log_set_status(Log *log, const char *status) {
    if (log->is_terminal && status) {
        g_autoptr(GString) line = sanitize_line(log, status);
        Slice truncated =
            text_truncate_to_width(slice_from_buffer(line), terminal_get_width(STDERR_FILENO) - 1);
        fprintf(stderr, "\r%.*s\033[K", SLICE_ARGS(truncated));
    } else if (log->shows_status) {
        fputs(ERASE_LINE, stderr);
    }
    log->shows_status = log->is_terminal && status;
}

size_t terminal_get_width(int descriptor) {
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}
