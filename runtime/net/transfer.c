#include "net/transfer.h"

#include "base/system/descriptors.h"
#include "base/version.h"
#include "net/headers.h"
#include "net/transfer_internal.h"

enum {
    MAX_TRANSFERS = 256,
    // Maximum idle time of a reused connection. A non-idempotent request cannot be resent if the server
    // closes the connection concurrently, so its limit is below any server's keep-alive timeout.
    MAX_IDLE_SECONDS_IDEMPOTENT = 118,
    MAX_IDLE_SECONDS_NON_IDEMPOTENT = 1,
};

#define USER_AGENT_HEADER "User-Agent: ration/" RATION_VERSION

// Runs just before each request is written. When a reused connection fails, curl would resend the request
// automatically, and the ledger would not count it.
static int on_before_send(void *data, G_GNUC_UNUSED char *remote, G_GNUC_UNUSED char *local,
                          G_GNUC_UNUSED int remote_port, G_GNUC_UNUSED int local_port) {
    TransferHandle *handle = data;
    Transfer *transfer = handle->transfer;
    Duration now = clock_get_monotonic(handle->transport->clock);
    if (response_stream_is_resumed(&handle->stream))
        return CURL_PREREQFUNC_OK;
    if (transfer->sent_at || now > transfer->send_by) {
        transfer->result = transfer->sent_at ? TRANSFER_STALE_CONNECTION : TRANSFER_SEND_DEADLINE_MISSED;
        return CURL_PREREQFUNC_ABORT;
    }
    transfer->sent_at = now;
    return CURL_PREREQFUNC_OK;
}

static char *format_error_message(const TransferHandle *handle, TransferResult result) {
    switch (result) {
    case TRANSFER_COMPLETE:
        return NULL;
    case TRANSFER_STALE_CONNECTION:
        return g_strdup("the server closed the connection without a response");
    case TRANSFER_TIMED_OUT:
        return g_strdup_printf("no %s within %s",
                               handle->transfer->sink_byte_count ? "more of the response"
                               : handle->transfer->sent_at       ? "complete response"
                                                                 : "connection",
                               duration_format(handle->timeout).text);
    case TRANSFER_TOO_LARGE:
        return g_strdup_printf("the response is larger than %zu bytes", handle->max_bytes);
    default:
        return g_strdup(handle->error_buffer);
    }
}

static void finish_transfer(TransferHandle *handle, TransferResult result) {
    Transport *transport = handle->transport;
    Transfer *transfer = handle->transfer;
    if (handle->stream.has_response && result != TRANSFER_TOO_LARGE)
        result = TRANSFER_COMPLETE;
    // The status of a resuming GET does not show whether the original request was executed.
    transfer->status = response_stream_is_resumed(&handle->stream) ? 200
                       : transfer->response_started_at             ? transfer_handle_get_status(handle)
                                                                   : 0;
    transfer->result = result;
    transfer->error_message = format_error_message(handle, result);
    transfer->handle = NULL;

    curl_multi_remove_handle(transport->multi, handle->easy);
    timer_stop(&handle->deadline);
    timer_stop(&handle->resume_timer);
    response_stream_clear(&handle->stream);
    g_ptr_array_add(transport->idle_handles, handle);
    loop_allow_time_skip(transport->loop);
    transfer->on_end(transfer->data);
}

// Whether a proxy has rejected the tunnel permanently. Also sets `needs_proxy_auth`.
static bool detect_tunnel_denial(const TransferHandle *handle, CURLcode curl_code) {
    long status = 0, socks = CURLPX_OK;
    curl_easy_getinfo(handle->easy, CURLINFO_HTTP_CONNECTCODE, &status);
    if (curl_code == CURLE_PROXY)
        curl_easy_getinfo(handle->easy, CURLINFO_PROXY_ERROR, &socks);
    handle->transfer->needs_proxy_auth =
        status == 407 || socks == CURLPX_NO_AUTH || socks == CURLPX_USER_REJECTED;
    return handle->transfer->needs_proxy_auth || socks == CURLPX_BAD_VERSION ||
           socks == CURLPX_REPLY_NOT_ALLOWED ||
           (status >= 300 && status < 500 && status != 408 && status != 429) || status == 501;
}

// curl reports these with the codes of a failed connection, so only the message distinguishes them.
static bool is_misconfigured(const TransferHandle *handle) {
    static const char *const MESSAGE_FRAGMENTS[] = {"Unsupported proxy", "wrong version number",
                                                    "alert protocol version", "unsupported protocol"};
    for (size_t i = 0; i < G_N_ELEMENTS(MESSAGE_FRAGMENTS); i++)
        if (strstr(handle->error_buffer, MESSAGE_FRAGMENTS[i]))
            return true;
    return false;
}

static TransferResult classify_curl_code(const TransferHandle *handle, CURLcode curl_code) {
    if (!handle->transfer->sent_at && (detect_tunnel_denial(handle, curl_code) || is_misconfigured(handle)))
        return TRANSFER_PERMANENT_FAILURE;
    switch (curl_code) {
    case CURLE_OK:
        return TRANSFER_COMPLETE;
    case CURLE_BAD_CONTENT_ENCODING:
    case CURLE_WEIRD_SERVER_REPLY:
    case CURLE_UNSUPPORTED_PROTOCOL: // curl's code for a response that is not HTTP
        return TRANSFER_MALFORMED;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_URL_MALFORMAT:
        return TRANSFER_PERMANENT_FAILURE;
    default:
        return TRANSFER_CONNECTION_FAILED;
    }
}

static void add_to_multi(TransferHandle *handle) {
    CURLMcode add_result = curl_multi_add_handle(handle->transport->multi, handle->easy);
    if (add_result != CURLM_OK) {
        g_strlcpy(handle->error_buffer, curl_multi_strerror(add_result), sizeof handle->error_buffer);
        finish_transfer(handle, TRANSFER_CONNECTION_FAILED);
    }
}

static void resume_stream(void *data) {
    TransferHandle *handle = data;
    curl_easy_setopt(handle->easy, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(handle->easy, CURLOPT_CUSTOMREQUEST, NULL);
    curl_easy_setopt(handle->easy, CURLOPT_HTTPHEADER, response_stream_prepare_resume(&handle->stream));
    add_to_multi(handle);
    transport_flush(handle->transport);
}

static void resume_or_fail_stream(TransferHandle *handle) {
    Duration delay =
        transfer_handle_is_streaming(handle) ? response_stream_get_resume_delay(&handle->stream) : 0;
    if (delay) {
        curl_multi_remove_handle(handle->transport->multi, handle->easy);
        timer_start(&handle->resume_timer, handle->transport->loop, delay);
    } else {
        g_strlcpy(handle->error_buffer, "the event stream ended before the response",
                  sizeof handle->error_buffer);
        finish_transfer(handle, TRANSFER_CONNECTION_FAILED);
    }
}

// curl reports descriptor exhaustion as an unreachable server.
static void fail_out_of_descriptors(TransferHandle *handle) {
    g_snprintf(handle->error_buffer, sizeof handle->error_buffer,
               "cannot connect, with all %zu file descriptors in use; close the files that the script opens, "
               "or raise `ulimit -n`",
               descriptors_get_limit());
    finish_transfer(handle, TRANSFER_PERMANENT_FAILURE);
}

static void collect_finished_transfers(void *data) {
    Transport *transport = data;
    int queued;
    for (CURLMsg *message; (message = curl_multi_info_read(transport->multi, &queued));) {
        TransferHandle *handle;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &handle);
        if (message->data.result != CURLE_OK && !*handle->error_buffer)
            g_strlcpy(handle->error_buffer, curl_easy_strerror(message->data.result),
                      sizeof handle->error_buffer);
        // A callback that stopped the transfer has already set its result.
        TransferResult callback_result = handle->transfer->result;
        if (callback_result != TRANSFER_COMPLETE)
            finish_transfer(handle, callback_result);
        else if (!handle->stream.has_response &&
                 (transfer_handle_is_streaming(handle) || response_stream_is_resumed(&handle->stream)))
            resume_or_fail_stream(handle);
        else if (!handle->transfer->sent_at &&
                 descriptors_count_available(2) < 2) // the resolver needs a socket pair
            fail_out_of_descriptors(handle);
        else
            finish_transfer(handle, classify_curl_code(handle, message->data.result));
    }
}

static void on_deadline(void *handle) {
    finish_transfer(handle, TRANSFER_TIMED_OUT);
}

static TransferHandle *handle_new(Transport *transport) {
    TransferHandle *handle = g_new0(TransferHandle, 1);
    CURL *easy = handle->easy = curl_easy_init();
    handle->transport = transport;
    handle->deadline = (Timer){.callback = on_deadline, .data = handle};
    handle->resume_timer = (Timer){.callback = resume_stream, .data = handle};
    socket_poller_attach(transport->poller, easy);
    transfer_handle_init_receive(handle);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, handle);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, handle->error_buffer);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_before_send);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, handle);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); // otherwise aborting would wait for the resolver thread
#endif
    return handle;
}

static void handle_free(void *data) {
    TransferHandle *handle = data;
    curl_easy_cleanup(handle->easy);
    parsed_url_cache_clear(&handle->url_cache);
    g_free(handle);
}

static void set_method(CURL *easy, const TransferRequest *request) {
    bool is_head = g_str_equal(request->method, "HEAD");
    if (request->body.data && !is_head) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 0L);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.length);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.data);
    } else {
        curl_easy_setopt(easy, is_head ? CURLOPT_NOBODY : CURLOPT_HTTPGET, 1L);
    }
    bool is_plain_get = !request->body.data && g_str_equal(request->method, "GET");
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, is_plain_get ? NULL : request->method);
}

static void set_connection_options(CURL *easy, const TransferRequest *request) {
    bool is_tls = g_ascii_strncasecmp(request->url, "https:", 6) == 0;
    curl_easy_setopt(easy, CURLOPT_PROXY, request->proxy);
    curl_easy_setopt(
        easy, CURLOPT_MAXAGE_CONN,
        (long)(request->is_idempotent ? MAX_IDLE_SECONDS_IDEMPOTENT : MAX_IDLE_SECONDS_NON_IDEMPOTENT));
    // For a proxy's CONNECT. Without TLS there is none, and the request would have it twice.
    static const struct curl_slist TUNNEL_HEADERS = {USER_AGENT_HEADER, NULL};
    curl_easy_setopt(easy, CURLOPT_PROXYHEADER, is_tls ? &TUNNEL_HEADERS : NULL);
    // Concurrent transfers wait to learn whether they can share one HTTP/2 connection.
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, (long)is_tls);
    if (is_tls) {
        // The system's CA directory is read one certificate at a time, whereas its CA bundle is parsed in
        // full for each connection.
        const curl_version_info_data *build_info = curl_version_info(CURLVERSION_NOW);
        curl_easy_setopt(easy, CURLOPT_CAINFO,
                         request->ca_file || build_info->capath ? request->ca_file : build_info->cainfo);
    }
}

// Prepends `line` to `headers`, using `node` as storage, unless a header of that name is present. curl could
// add these headers itself, but would format each twice per request.
static struct curl_slist *prepend_default_header(struct curl_slist *headers, struct curl_slist *node,
                                                 const char *line) {
    *node = (struct curl_slist){(char *)line, headers};
    return header_lines_contain(headers, (Slice){line, strchr(line, ':') - line}) ? headers : node;
}

static void set_headers(TransferHandle *handle, const TransferRequest *request) {
    struct curl_slist *headers = (struct curl_slist *)request->headers;
    headers =
        prepend_default_header(headers, &handle->accept_encoding_header, handle->transport->accept_encoding);
    headers = prepend_default_header(headers, &handle->user_agent_header, USER_AGENT_HEADER);
    handle->stream.headers = headers;
    // curl would delay a large body by a second, waiting for a "100 Continue" that many servers never send.
    if (request->body.data)
        headers = prepend_default_header(headers, &handle->empty_expect_header, "Expect:");
    curl_easy_setopt(handle->easy, CURLOPT_HTTPHEADER, headers);
}

void transfer_start(Transfer *transfer, Transport *transport, const TransferRequest *request) {
    GPtrArray *idle_handles = transport->idle_handles;
    TransferHandle *handle = idle_handles->len
                                 ? g_ptr_array_steal_index_fast(idle_handles, idle_handles->len - 1)
                                 : handle_new(transport);
    transfer_clear(transfer);
    *transfer = (Transfer){transfer->on_end,           transfer->data,
                           transfer->send_by,          .headers = g_string_sized_new(255),
                           .body = g_string_new(NULL), .handle = handle};
    handle->transfer = transfer;
    handle->timeout = request->timeout;
    handle->max_bytes = request->max_bytes;
    handle->sink = request->sink;
    handle->stream =
        (ResponseStream){.is_response_event = request->is_response_event, .may_resume = request->may_resume};
    handle->has_final_headers = false;
    *handle->error_buffer = '\0';

    set_method(handle->easy, request);
    parsed_url_cache_set_url(&handle->url_cache, handle->easy, request->url);
    set_connection_options(handle->easy, request);
    set_headers(handle, request);
    timer_start(&handle->deadline, transport->loop, request->timeout);
    loop_inhibit_time_skip(transport->loop);
    add_to_multi(handle);
}

void transfer_extend_timeout(Transfer *transfer, Duration extension) {
    TransferHandle *handle = transfer->handle;
    const Transport *transport = handle->transport;
    timer_start(&handle->deadline, transport->loop,
                handle->deadline.due - clock_get_monotonic(transport->clock) + extension);
}

void transfer_abort(Transfer *transfer) {
    finish_transfer(transfer->handle, TRANSFER_ABORTED);
}

void transfer_clear(Transfer *transfer) {
    g_clear_pointer(&transfer->error_message, g_free);
    if (transfer->body) {
        g_string_free(g_steal_pointer(&transfer->headers), true);
        g_string_free(g_steal_pointer(&transfer->body), true);
    }
}

Transport *transport_new(Loop *loop, const Clock *clock) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    Transport *transport = g_new(Transport, 1);
    *transport = (Transport){.loop = loop, .clock = clock, .multi = curl_multi_init()};
    transport->poller = socket_poller_new(loop, transport->multi, collect_finished_transfers, transport);
    int features = curl_version_info(CURLVERSION_NOW)->features;
    transport->accept_encoding =
        g_strconcat("Accept-Encoding: deflate, gzip", features & CURL_VERSION_BROTLI ? ", br" : "",
                    features & CURL_VERSION_ZSTD ? ", zstd" : "", NULL);
    transport->idle_handles = g_ptr_array_new_with_free_func(handle_free);
    curl_multi_setopt(transport->multi, CURLMOPT_MAXCONNECTS, (long)transport_get_capacity());
    return transport;
}

void transport_free(Transport *transport) {
    g_ptr_array_unref(transport->idle_handles);
    curl_multi_cleanup(transport->multi);
    socket_poller_free(transport->poller);
    g_free(transport->accept_encoding);
    g_free(transport);
}

void transport_flush(Transport *transport) {
    socket_poller_start_pending(transport->poller);
}

size_t transport_get_capacity(void) {
    // While connecting, a transfer can use the resolver's socket pair and a socket for each address family.
    return MIN((MAX(descriptors_get_limit(), MIN_DESCRIPTORS) - RESERVED_DESCRIPTORS) / 4, MAX_TRANSFERS);
}
