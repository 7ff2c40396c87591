// Extracts a response that arrives as one event of an SSE stream, which may span several connections.
#pragma once

#include <curl/curl.h>

#include "net/sse.h"

// Its owner sets the first three fields, from the TransferRequest.
typedef struct {
    bool (*is_response_event)(void *data, Slice event);
    bool may_resume;
    const struct curl_slist *headers;

    SseReader reader;
    bool has_response;
    struct curl_slist *resume_headers;
} ResponseStream;

// Returns true if `bytes` complete the response event, whose data is then appended to `response`.
bool response_stream_read(ResponseStream *stream, Slice bytes, void *data, GString *response);

// For a stream that ended early: the delay before resuming it, or 0 if it cannot be resumed.
Duration response_stream_get_resume_delay(const ResponseStream *stream);

// Discards any incomplete event and returns the headers of the GET that resumes the stream, which owns them.
const struct curl_slist *response_stream_prepare_resume(ResponseStream *stream);

static inline bool response_stream_is_resumed(const ResponseStream *stream) {
    return stream->resume_headers;
}

void response_stream_clear(ResponseStream *stream);
