// A stream gives the same events however it is cut into pieces and however its lines end, and an event that
// follows it arrives whole.
#include "fuzz.h"

#include "net/sse.h"

// All that a reader makes of the stream. The caller frees it.
static GString *read_in_pieces(Slice stream, size_t size) {
    GString *seen = g_string_new(NULL);
    SseReader reader = {0};
    for (size_t at = 0; at < stream.length; at += size) {
        Slice piece = {stream.data + at, MIN(size, stream.length - at)}, data;
        while (sse_next(&reader, &piece, &data)) {
            g_assert_true(data.length > 0 && !memchr(data.data, '\r', data.length));
            g_string_append_printf(seen, "\r%s\r%" G_GINT64_FORMAT "\r", reader.last_id ? reader.last_id : "",
                                   reader.retry);
            slice_append(seen, data);
        }
        g_assert_true(piece.length == 0 && sse_get_pending_bytes(&reader) <= at + size);
    }
    sse_clear(&reader);
    return seen;
}

static void assert_reads_as(Slice stream, size_t size, const GString *expected) {
    g_autoptr(GString) seen = read_in_pieces(stream, size);
    assert_same(slice_from_buffer(seen), slice_from_buffer(expected));
}

static void fuzz(Slice input) {
    g_autoptr(GString) stream = g_string_append(buffer_of(input), "\r\n\r\ndata: the\ndata:end\n\n");
    g_autoptr(GString) whole = read_in_pieces(slice_from_buffer(stream), stream->len);
    assert_same((Slice){whole->str + whole->len - strlen("\rthe\nend"), strlen("\rthe\nend")},
                slice_from_string("\rthe\nend"));
    assert_reads_as(slice_from_buffer(stream), 1, whole);
    assert_reads_as(slice_from_buffer(stream), 2 + input.length % 13, whole);

    g_autoptr(GString) plain = g_string_new(NULL);
    for (const char *at = stream->str; at < stream->str + stream->len; at++)
        if (at[0] != '\r' || at[1] != '\n')
            g_string_append_c(plain, *at == '\r' ? '\n' : *at);
    assert_reads_as(slice_from_buffer(plain), plain->len, whole);
}
