#include "net/response_stream.h"

#define DEFAULT_RESUME_DELAY SECOND
#define MIN_RESUME_DELAY (50 * MILLISECOND)

bool response_stream_read(ResponseStream *stream, Slice bytes, void *data, GString *response) {
    for (Slice event; !stream->has_response && sse_next(&stream->reader, &bytes, &event);) {
        if (stream->is_response_event(data, event)) {
            slice_append(response, event);
            return stream->has_response = true;
        }
    }
    return false;
}

Duration response_stream_get_resume_delay(const ResponseStream *stream) {
    const SseReader *reader = &stream->reader;
    if (!stream->may_resume || !reader->last_id)
        return 0;
    return reader->retry ? MAX(reader->retry, MIN_RESUME_DELAY) : DEFAULT_RESUME_DELAY;
}

const struct curl_slist *response_stream_prepare_resume(ResponseStream *stream) {
    g_autofree char *line = g_strconcat("Last-Event-ID: ", stream->reader.last_id, NULL);
    sse_discard_pending(&stream->reader);
    curl_slist_free_all(stream->resume_headers);
    stream->resume_headers = curl_slist_append(NULL, line);
    for (const struct curl_slist *header = stream->headers; header; header = header->next)
        curl_slist_append(stream->resume_headers, header->data);
    return stream->resume_headers;
}

void response_stream_clear(ResponseStream *stream) {
    sse_clear(&stream->reader);
    g_clear_pointer(&stream->resume_headers, curl_slist_free_all);
}
