// An incremental parser of server-sent events. It accepts chunks of any size and buffers one event at a time.
#pragma once

#include "base/slice.h"
#include "base/time.h"

// Zero-initialize before use.
typedef struct {
    char *last_id;  // of the last complete event that had an id, or NULL
    Duration retry; // the reconnection delay that the server requested, or 0

    GString *line, *data;
    char *pending_id;
    bool is_after_carriage_return, is_past_first_line, has_event;
} SseReader;

// Consumes `input` until an event with data is complete; returns false if `input` ends first. `data` is valid
// until the next call. The event type is ignored.
bool sse_next(SseReader *reader, Slice *input, Slice *data);

// The number of buffered bytes of an incomplete event, which the caller must limit.
size_t sse_get_pending_bytes(const SseReader *reader);

// Discards an incomplete event, to continue on a new connection. Keeps `last_id` and `retry`.
void sse_discard_pending(SseReader *reader);

void sse_clear(SseReader *reader);
