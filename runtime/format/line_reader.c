#include "format/line_reader.h"

#include "base/system/file.h"
#include "base/text.h"

enum { CHUNK_BYTES = 64 * 1024, MAX_LINE_BYTES = 256 * 1024 * 1024 };

struct LineReader {
    char *name;
    GIOChannel *channel; // NULL after the end of the file
    GString *buffer;
    size_t start; // offset in `buffer` of the unconsumed text
    size_t number;
};

static Slice get_pending_text(const LineReader *reader) {
    return (Slice){reader->buffer->str + reader->start, reader->buffer->len - reader->start};
}

static bool read_chunk(LineReader *reader, Error **error) {
    size_t old_length = g_string_erase(reader->buffer, 0, (gssize)reader->start)->len, read_length = 0;
    reader->start = 0;
    g_string_set_size(reader->buffer, old_length + CHUNK_BYTES);
    g_autoptr(GError) io_error = NULL;
    GIOStatus status = g_io_channel_read_chars(reader->channel, reader->buffer->str + old_length, CHUNK_BYTES,
                                               &read_length, &io_error);
    g_string_set_size(reader->buffer, old_length + read_length);
    if (status == G_IO_STATUS_EOF)
        g_io_channel_unref(g_steal_pointer(&reader->channel));
    return !io_error || file_set_read_error(reader->name, io_error, error);
}

static LineReader *create_reader(const char *name, Slice text) {
    LineReader *reader = g_new0(LineReader, 1);
    reader->name = g_strdup(name);
    reader->buffer = text_copy(text);
    return reader;
}

static LineReader *skip_bom(LineReader *reader) {
    reader->start = reader->buffer->len - slice_strip_bom(get_pending_text(reader)).length;
    return reader;
}

LineReader *line_reader_new_from_string(Slice text) {
    return skip_bom(create_reader("the text", text));
}

LineReader *line_reader_open(const char *path, const char *encoding, Error **error) {
    LineReader *reader = create_reader(path, slice_from_string(""));
    g_autoptr(GError) io_error = NULL;
    reader->channel = g_io_channel_new_file(path, "r", &io_error);
    if (reader->channel) {
        g_io_channel_set_buffer_size(reader->channel, CHUNK_BYTES);
        g_io_channel_set_encoding(reader->channel, encoding, &io_error);
    }
    if (io_error ? file_set_read_error(reader->name, io_error, error) : read_chunk(reader, error))
        return skip_bom(reader);
    line_reader_free(reader);
    return NULL;
}

void line_reader_free(LineReader *reader) {
    if (!reader)
        return;
    if (reader->channel)
        g_io_channel_unref(reader->channel);
    g_string_free(reader->buffer, true);
    g_free(reader->name);
    g_free(reader);
}

// Reads until the buffer holds a whole line and the byte after it, which may be the LF of a CRLF.
static bool find_line(LineReader *reader, Slice *line, Error **error) {
    for (size_t length = 0;;) {
        Slice text = get_pending_text(reader);
        while (length < text.length && text.data[length] != '\n' && text.data[length] != '\r')
            length += MAX(strcspn(text.data + length, "\r\n"), 1);
        if (length + 1 < text.length || !reader->channel) {
            size_t end = text.data[length] == '\r' && text.data[length + 1] == '\n' ? 2 : 1;
            *line = (Slice){text.data, MIN(length + end, text.length)};
            return true;
        }
        if (length > MAX_LINE_BYTES)
            return line_reader_set_error(reader, reader->number + 1, "the line is longer than 256 MB", error);
        if (!read_chunk(reader, error))
            return false;
    }
}

bool line_reader_next(LineReader *reader, Slice *line, Error **error) {
    if (!find_line(reader, line, error))
        return false;
    reader->start += line->length;
    reader->number += line->length > 0;
    return text_is_utf8(*line) ||
           line_reader_set_error(
               reader, reader->number,
               "this is not UTF-8 text; save the file as UTF-8 (in Excel, as \"CSV UTF-8\"), or name its "
               "encoding, such as encoding = \"windows-1252\" or \"utf-16\"",
               error);
}

bool line_reader_peek(LineReader *reader, Slice *text, Error **error) {
    while (reader->channel && get_pending_text(reader).length < CHUNK_BYTES)
        if (!read_chunk(reader, error))
            return false;
    *text = (Slice){get_pending_text(reader).data, MIN(get_pending_text(reader).length, CHUNK_BYTES)};
    return true;
}

size_t line_reader_get_line_number(const LineReader *reader) {
    return reader->number;
}

bool line_reader_set_error(const LineReader *reader, size_t number, const char *message, Error **error) {
    return fail(error, ERROR_INVALID_INPUT, "%s, line %zu: %s", reader->name, number, message);
}
