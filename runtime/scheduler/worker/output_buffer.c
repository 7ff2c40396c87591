#include "scheduler/worker/output_buffer.h"

#include "base/text.h"

enum {
    MAX_TEXT_BYTES = 64 << 10,
    RETAINED_HEAD_BYTES = 16 << 10,
    MAX_LINE_BYTES = 4 << 10,
    // More is buffered than is retained, because a truncated secret could not be detected.
    MAX_BUFFERED_LINE_BYTES = 4 * MAX_LINE_BYTES,
};

#define OMISSION_MARKER "[lines left out]\n"

OutputBuffer output_buffer_new(void) {
    return (OutputBuffer){g_string_new(NULL), g_string_new(NULL), false};
}

void output_buffer_clear(OutputBuffer *buffer) {
    g_string_free(buffer->text, true);
    g_string_free(buffer->partial_line, true);
}

Slice output_buffer_get_text(OutputBuffer *buffer) {
    GString *text = buffer->text;
    if (text->len > MAX_TEXT_BYTES) {
        // `head_end` can be NULL: the log of an earlier manual execution may begin with a longer line.
        const char *head_end = memrchr(text->str, '\n', RETAINED_HEAD_BYTES);
        size_t start = head_end ? head_end + 1 - text->str : 0;
        size_t end = strchr(text->str + start + text->len - MAX_TEXT_BYTES + strlen(OMISSION_MARKER), '\n') +
                     1 - text->str;
        g_string_insert(g_string_erase(text, (gssize)start, (gssize)(end - start)), (gssize)start,
                        OMISSION_MARKER);
    }
    return slice_from_buffer(text);
}

static void commit_line(OutputBuffer *buffer, const Log *log) {
    GString *text = buffer->text, *line = buffer->partial_line;
    size_t start = text->len;
    log_mask(log, line);
    g_string_replace(line, "\t", "  ", 0);
    text_append_printable(text, slice_from_buffer(line));
    if (text->len - start > MAX_LINE_BYTES)
        g_string_append(
            g_string_truncate(text, g_utf8_prev_char(text->str + start + MAX_LINE_BYTES) - text->str), "...");
    g_string_append_c(text, '\n');
    g_string_truncate(line, 0);
    buffer->is_dirty = true;
    if (text->len > (size_t)2 * MAX_TEXT_BYTES)
        output_buffer_get_text(buffer);
}

void output_buffer_append(OutputBuffer *buffer, const Log *log, Slice bytes) {
    for (const char *cursor = bytes.data, *end = cursor + bytes.length; cursor < end; cursor++) {
        if (*cursor == '\n')
            commit_line(buffer, log);
        else if (buffer->partial_line->len < MAX_BUFFERED_LINE_BYTES)
            g_string_append_c(buffer->partial_line, *cursor);
    }
}

void output_buffer_flush_line(OutputBuffer *buffer, const Log *log) {
    if (buffer->partial_line->len)
        commit_line(buffer, log);
}

char *output_buffer_get_last_line(const OutputBuffer *buffer) {
    const GString *text = buffer->text;
    size_t end = text->len ? text->len - 1 : 0;
    const char *previous_newline = memrchr(text->str, '\n', end),
               *start = previous_newline ? previous_newline + 1 : text->str;
    return g_strndup(start, text->str + end - start);
}
