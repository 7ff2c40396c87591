// Receives a response's headers and body, and enforces their size limits.
#include "net/headers.h"
#include "net/transfer_internal.h"

enum {
    RECEIVE_BUFFER_BYTES = 64 * 1024,
    MAX_PREALLOCATED_BYTES = 16 << 20, // based on Content-Length alone
    MAX_HEADER_BYTES = 256 * 1024,
    MAX_COMPRESSION_RATIO = 200,     // for a download that is larger than `max_bytes`
    RETAINED_SINK_BYTES = 64 * 1024, // enough for an error document sent instead of a file
};

// How long a stream may stay open after its response event. If it ends in time, its connection is reusable.
#define STREAM_CLOSE_TIMEOUT (20 * MILLISECOND)

int transfer_handle_get_status(const TransferHandle *handle) {
    long status = 0;
    curl_easy_getinfo(handle->easy, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static size_t on_header(char *line, G_GNUC_UNUSED size_t item_size, size_t length, void *data) {
    TransferHandle *handle = data;
    Transfer *transfer = handle->transfer;
    // This callback also receives trailers, which must not be treated as headers.
    if (handle->has_final_headers)
        return length;
    handle->has_final_headers = (*line == '\r' || *line == '\n') && transfer_handle_get_status(handle) >= 200;
    if (!transfer->response_started_at)
        transfer->response_started_at = clock_get_monotonic(handle->transport->clock);
    // A status line resets the headers, since an interim response may have preceded it.
    if (length > 5 && memcmp(line, "HTTP/", 5) == 0)
        g_string_truncate(transfer->headers, 0);
    else
        headers_add_line(transfer->headers, (Slice){line, length});
    if (transfer->headers->len <= MAX_HEADER_BYTES)
        return length;
    transfer->result = TRANSFER_MALFORMED;
    return 0;
}

bool transfer_handle_is_streaming(const TransferHandle *handle) {
    const char *type = NULL;
    if (!handle->stream.is_response_event || transfer_handle_get_status(handle) != 200)
        return false;
    curl_easy_getinfo(handle->easy, CURLINFO_CONTENT_TYPE, &type);
    return type && strcasestr(type, "text/event-stream");
}

static bool read_stream(TransferHandle *handle, Slice bytes) {
    Transfer *transfer = handle->transfer;
    if (response_stream_read(&handle->stream, bytes, transfer->data, transfer->body))
        timer_start(&handle->deadline, handle->transport->loop, STREAM_CLOSE_TIMEOUT);
    if (MAX(transfer->body->len, sse_get_pending_bytes(&handle->stream.reader)) <= handle->max_bytes)
        return true;
    transfer->result = TRANSFER_TOO_LARGE;
    return false;
}

// curl's count may exclude the buffer that it is currently decompressing.
static bool is_compression_bomb(const TransferHandle *handle) {
    curl_off_t received = 0;
    curl_easy_getinfo(handle->easy, CURLINFO_SIZE_DOWNLOAD_T, &received);
    size_t decompressed_bytes = handle->transfer->sink_byte_count;
    return decompressed_bytes > handle->max_bytes &&
           decompressed_bytes / MAX_COMPRESSION_RATIO > (size_t)received + RECEIVE_BUFFER_BYTES;
}

static bool pass_to_sink(TransferHandle *handle, Slice bytes) {
    Transfer *transfer = handle->transfer;
    slice_append(transfer->body,
                 (Slice){bytes.data, MIN(bytes.length, RETAINED_SINK_BYTES - transfer->body->len)});
    transfer->sink_byte_count += bytes.length;
    timer_start(&handle->deadline, handle->transport->loop, handle->timeout);
    if (is_compression_bomb(handle))
        transfer->result = TRANSFER_TOO_LARGE;
    else if (!handle->sink(transfer->data, bytes))
        transfer->result = TRANSFER_ABORTED;
    return transfer->result == TRANSFER_COMPLETE;
}

// Preallocates Content-Length bytes, so that a long body is not copied each time that its buffer doubles.
static void preallocate_body(TransferHandle *handle) {
    curl_off_t content_length = 0;
    curl_easy_getinfo(handle->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &content_length);
    if (content_length > 0 && (size_t)content_length <= handle->max_bytes)
        g_string_truncate(
            g_string_set_size(handle->transfer->body, MIN(content_length, MAX_PREALLOCATED_BYTES)), 0);
}

static size_t on_body(char *bytes, G_GNUC_UNUSED size_t item_size, size_t length, void *data) {
    TransferHandle *handle = data;
    Transfer *transfer = handle->transfer;
    if (transfer_handle_is_streaming(handle))
        return read_stream(handle, (Slice){bytes, length}) ? length : 0;
    if (handle->sink && transfer_handle_get_status(handle) == 200)
        return pass_to_sink(handle, (Slice){bytes, length}) ? length : 0;
    if (length > handle->max_bytes - transfer->body->len) {
        transfer->result = TRANSFER_TOO_LARGE;
        return 0;
    }
    if (!transfer->body->len)
        preallocate_body(handle);
    slice_append(transfer->body, (Slice){bytes, length});
    return length;
}

void transfer_handle_init_receive(TransferHandle *handle) {
    CURL *easy = handle->easy;
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, handle);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, handle);
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER_BYTES);
}
