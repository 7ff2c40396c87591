#include "net/sse.h"

static Slice skip_bytes(Slice text, size_t count) {
    return (Slice){text.data + count, text.length - count};
}

static size_t find_byte(Slice text, char byte) {
    const char *found = memchr(text.data, byte, text.length);
    return found ? (size_t)(found - text.data) : text.length;
}

// Moves input to `line`, up to a CR, an LF or both. Returns whether the line is complete.
static bool take_line(SseReader *reader, Slice *input) {
    if (reader->is_after_carriage_return && input->data[0] == '\n')
        *input = skip_bytes(*input, 1);
    size_t length = find_byte((Slice){input->data, find_byte(*input, '\n')}, '\r');
    slice_append(reader->line, (Slice){input->data, length});
    bool is_complete = length < input->length;
    reader->is_after_carriage_return = is_complete && input->data[length] == '\r';
    *input = skip_bytes(*input, length + is_complete);
    return is_complete;
}

static void read_field(SseReader *reader, Slice line) {
    const char *colon = memchr(line.data, ':', line.length);
    Slice name = {line.data, colon ? (size_t)(colon - line.data) : line.length};
    Slice value = skip_bytes(line, colon ? name.length + 1 + (colon[1] == ' ') : line.length);
    guint64 milliseconds;
    if (slice_equal_string(name, "data")) {
        slice_append(reader->data, value);
        g_string_append_c(reader->data, '\n');
    } else if (slice_equal_string(name, "id") && !memchr(value.data, '\0', value.length)) {
        g_free(reader->pending_id);
        reader->pending_id = g_strndup(value.data, value.length);
    } else if (slice_equal_string(name, "retry") &&
               g_ascii_string_to_unsigned(value.data, 10, 0, G_MAXUINT32, &milliseconds, NULL)) {
        reader->retry = (Duration)milliseconds * MILLISECOND;
    }
}

// Returns whether the event has data.
static bool end_event(SseReader *reader) {
    if (reader->pending_id) {
        g_free(reader->last_id);
        reader->last_id = g_steal_pointer(&reader->pending_id);
        if (!*reader->last_id)
            g_clear_pointer(&reader->last_id, g_free);
    }
    return g_string_truncate(reader->data, MAX(reader->data->len, 1) - 1)->len;
}

bool sse_next(SseReader *reader, Slice *input, Slice *data) {
    if (!reader->line) {
        reader->line = g_string_new(NULL);
        reader->data = g_string_new(NULL);
    }
    if (reader->has_event)
        g_string_truncate(reader->data, 0);
    reader->has_event = false;
    while (!reader->has_event && input->length && take_line(reader, input)) {
        Slice line = slice_from_buffer(reader->line);
        if (!reader->is_past_first_line)
            line = slice_strip_bom(line);
        reader->is_past_first_line = true;
        if (line.length)
            read_field(reader, line);
        else
            reader->has_event = end_event(reader);
        g_string_truncate(reader->line, 0);
    }
    *data = slice_from_buffer(reader->data);
    return reader->has_event;
}

size_t sse_get_pending_bytes(const SseReader *reader) {
    return reader->line ? reader->line->len + reader->data->len : 0;
}

void sse_discard_pending(SseReader *reader) {
    SseReader next = {.last_id = g_steal_pointer(&reader->last_id), .retry = reader->retry};
    sse_clear(reader);
    *reader = next;
}

void sse_clear(SseReader *reader) {
    if (reader->line) {
        g_string_free(reader->line, true);
        g_string_free(reader->data, true);
    }
    g_free(reader->last_id);
    g_free(reader->pending_id);
    *reader = (SseReader){0};
}
