// Private state shared by transfer.c, which starts and ends a transfer, and receive.c, which receives its
// response.
#pragma once

#include "net/parsed_url_cache.h"
#include "net/response_stream.h"
#include "net/socket_poller.h"
#include "net/transfer.h"

// A curl easy handle and its timers. Handles are pooled, because creating one costs more than a request.
struct TransferHandle {
    Transport *transport;
    CURL *easy;
    ParsedUrlCache url_cache;
    Transfer *transfer;
    Timer deadline;
    Duration timeout;
    size_t max_bytes;
    bool (*sink)(void *data, Slice bytes);
    bool has_final_headers; // of the final response, not a 1xx
    struct curl_slist user_agent_header, accept_encoding_header,
        empty_expect_header; // see prepend_default_header
    ResponseStream stream;
    Timer resume_timer;
    char error_buffer[CURL_ERROR_SIZE];
};

struct Transport {
    Loop *loop;
    const Clock *clock;
    CURLM *multi;
    SocketPoller *poller;
    GPtrArray *idle_handles;
    char *accept_encoding; // the header line that lists the encodings that curl can decode
};

void transfer_handle_init_receive(TransferHandle *handle);
int transfer_handle_get_status(const TransferHandle *handle);
bool transfer_handle_is_streaming(const TransferHandle *handle);
