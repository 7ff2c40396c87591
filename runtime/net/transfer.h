// HTTP transfers on libcurl. A transfer sends its request at most once, and follows no redirect.
#pragma once

#include <curl/curl.h>

#include "base/slice.h"
#include "net/loop.h"

typedef struct Transport Transport;

Transport *transport_new(Loop *loop, const Clock *clock);

// Every transfer must have ended.
void transport_free(Transport *transport);

// Starts the transfers that were added since the last flush.
void transport_flush(Transport *transport);

// The maximum number of concurrent transfers, given the process's file descriptor limit.
size_t transport_get_capacity(void);

// The headers and the body are borrowed until the transfer ends; the rest is copied.
typedef struct {
    const char *method;
    const char *url;
    const struct curl_slist *headers;
    Slice body; // none if its data is NULL
    const char *ca_file;
    const char *proxy; // NULL uses the proxy environment variables
    size_t max_bytes;  // of the body, after decompression
    Duration timeout;
    bool is_idempotent;

    // If set, an event-stream response is parsed event by event, and the data of the first event that this
    // callback accepts becomes the body. It receives the transfer's `data`, and must not start or abort a
    // transfer.
    bool (*is_response_event)(void *data, Slice event);
    bool may_resume; // a stream that ends early is resumed with a GET, from its last event id

    // If set, receives the body of a 200 response, of any size unless it is a compression bomb, and the
    // transfer retains only its start. `timeout` then restarts whenever bytes arrive. It receives the
    // transfer's `data`, and returns false to abort.
    bool (*sink)(void *data, Slice bytes);
} TransferRequest;

typedef enum {
    TRANSFER_COMPLETE,
    TRANSFER_CONNECTION_FAILED, // could not connect, or the connection was lost
    TRANSFER_STALE_CONNECTION,  // a reused connection was already closed
    TRANSFER_TIMED_OUT,
    TRANSFER_TOO_LARGE,
    TRANSFER_MALFORMED,
    TRANSFER_PERMANENT_FAILURE,    // a retry cannot succeed, as with an untrusted certificate
    TRANSFER_SEND_DEADLINE_MISSED, // not ready to send by `send_by`
    TRANSFER_ABORTED,
} TransferResult;

typedef struct TransferHandle TransferHandle;

// Embedded in its owner, which sets the first three fields. Times are on the monotonic clock.
typedef struct {
    void (*on_end)(void *data); // must not start or abort a transfer
    void *data;
    Duration send_by; // may be changed while the transfer runs

    TransferResult result;
    char *error_message;          // NULL if the transfer is complete
    Duration sent_at;             // 0 while it is certain that nothing was sent
    Duration response_started_at; // 0 until the response begins
    bool needs_proxy_auth;        // the proxy rejected the tunnel for missing or invalid credentials
    int status;
    GString *headers; // see net/headers.h
    GString *body;
    size_t sink_byte_count; // bytes passed to `sink`

    TransferHandle *handle; // NULL unless it is running
} Transfer;

// Clears the result of any previous use of `transfer`.
void transfer_start(Transfer *transfer, Transport *transport, const TransferRequest *request);

// Postpones the deadline of a running transfer by `extension`.
void transfer_extend_timeout(Transfer *transfer, Duration extension);

// Ends a running transfer immediately, and calls `on_end`.
void transfer_abort(Transfer *transfer);

// Frees the result.
void transfer_clear(Transfer *transfer);
