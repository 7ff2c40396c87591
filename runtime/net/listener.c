#include "net/listener.h"

#include <errno.h>
#include <netinet/in.h>

#include <microhttpd.h>

#include "base/system/shared_library.h"

// The library is loaded by the first listener, so that a run without one does not spend start-up time on it.
#define LIBRARY "libmicrohttpd.so.12"
#define EACH_FUNCTION(X)           \
    X(add_response_header)         \
    X(create_response_from_buffer) \
    X(destroy_response)            \
    X(get_connection_values)       \
    X(get_daemon_info)             \
    X(get_timeout)                 \
    X(queue_response)              \
    X(run)                         \
    X(start_daemon)                \
    X(stop_daemon)

typedef struct {
#define DECLARE(name) __typeof__(MHD_##name) *(name);
    EACH_FUNCTION(DECLARE)
} Microhttpd;

struct Listener {
    Microhttpd mhd;
    struct MHD_Daemon *daemon;
    ListenerHandler *handler;
    void *data;
    char *url;
    uv_poll_t epoll_watch;
    uv_timer_t run_timer; // uses real time: a simulated clock must not skip ahead to this timer
};

// The body of a request, while it arrives.
typedef struct {
    GString *body;
    bool is_too_large;
} Upload;

static bool load_library(Microhttpd *mhd, Error **error) {
#define SYMBOL(name) {"MHD_" #name, offsetof(Microhttpd, name)},
    static const LibrarySymbol SYMBOLS[] = {EACH_FUNCTION(SYMBOL){0}};
    return shared_library_load(LIBRARY, SYMBOLS, mhd, ERROR_INVALID_CONFIG, error);
}

static GHashTable *create_string_table(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void listener_set_header(ListenerResponse *response, const char *name, const char *value) {
    g_hash_table_replace(response->headers, g_strdup(name), g_strdup(value));
}

void listener_set_text_response(ListenerResponse *response, int status, const char *text) {
    response->status = status;
    g_hash_table_remove_all(response->headers);
    listener_set_header(response, "Content-Type", "text/plain; charset=utf-8");
    g_string_printf(response->body, "%s\n", text);
}

bool listener_is_get_or_head(const ListenerRequest *request) {
    return g_str_equal(request->method, MHD_HTTP_METHOD_GET) ||
           g_str_equal(request->method, MHD_HTTP_METHOD_HEAD);
}

void listener_reject_method(ListenerResponse *response, const char *text) {
    listener_set_text_response(response, MHD_HTTP_METHOD_NOT_ALLOWED, text);
    listener_set_header(response, "Allow", "GET, HEAD");
}

static enum MHD_Result collect_value(void *table, enum MHD_ValueKind kind, const char *name,
                                     const char *value) {
    char *key = kind == MHD_HEADER_KIND ? g_ascii_strdown(name, -1) : g_strdup(name);
    const char *previous_value = kind == MHD_HEADER_KIND ? g_hash_table_lookup(table, key) : NULL;
    g_hash_table_replace(table, key,
                         previous_value ? g_strjoin(", ", previous_value, value, NULL)
                                        : g_strdup(value ? value : ""));
    return MHD_YES;
}

static GHashTable *get_connection_table(const Microhttpd *mhd, struct MHD_Connection *connection,
                                        enum MHD_ValueKind kind) {
    GHashTable *table = create_string_table();
    mhd->get_connection_values(connection, kind, collect_value, table);
    return table;
}

// Accepts any port, and IPv6, since the client may connect through a tunnel.
static bool is_loopback_host(const char *host) {
    static const char *const NAMES[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
        if (g_ascii_strncasecmp(host, NAMES[i], strlen(NAMES[i])) != 0)
            continue;
        const char *port = host + strlen(NAMES[i]);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, G_CSET_DIGITS)]);
    }
    return false;
}

// Returns NULL if a header is invalid.
static struct MHD_Response *create_mhd_response(const Microhttpd *mhd, const ListenerResponse *response) {
    struct MHD_Response *mhd_response =
        mhd->create_response_from_buffer(response->body->len, response->body->str, MHD_RESPMEM_MUST_COPY);
    GHashTableIter headers;
    void *name, *value;
    for (g_hash_table_iter_init(&headers, response->headers);
         mhd_response && g_hash_table_iter_next(&headers, &name, &value);)
        if (!mhd->add_response_header(mhd_response, name, value))
            mhd->destroy_response(g_steal_pointer(&mhd_response));
    return mhd_response;
}

static enum MHD_Result send_response(const Microhttpd *mhd, struct MHD_Connection *connection,
                                     ListenerResponse *response) {
    struct MHD_Response *mhd_response = create_mhd_response(mhd, response);
    if (!mhd_response) {
        listener_set_text_response(response, MHD_HTTP_INTERNAL_SERVER_ERROR,
                                   "The response has an invalid header.");
        mhd_response = create_mhd_response(mhd, response);
    }
    enum MHD_Result queued = mhd->queue_response(connection, (unsigned)response->status, mhd_response);
    mhd->destroy_response(mhd_response);
    return queued;
}

static enum MHD_Result handle_request(Listener *listener, struct MHD_Connection *connection,
                                      const char *method, const char *path, const Upload *upload) {
    g_autoptr(GHashTable) query = get_connection_table(&listener->mhd, connection, MHD_GET_ARGUMENT_KIND);
    g_autoptr(GHashTable) headers = get_connection_table(&listener->mhd, connection, MHD_HEADER_KIND);
    g_autoptr(GHashTable) response_headers = create_string_table();
    g_autoptr(GString) response_body = g_string_new(NULL);
    ListenerRequest request = {method, path, query, headers, slice_from_buffer(upload->body)};
    ListenerResponse response = {MHD_HTTP_OK, response_headers, response_body};

    const char *host = g_hash_table_lookup(headers, "host");
    if (!host || strchr(host, ','))
        listener_set_text_response(&response, MHD_HTTP_BAD_REQUEST, "A request needs exactly one Host.");
    else if (!is_loopback_host(host))
        listener_set_text_response(&response, MHD_HTTP_FORBIDDEN,
                                   "This server answers only to 127.0.0.1 and localhost.");
    else if (upload->is_too_large)
        listener_set_text_response(&response, MHD_HTTP_CONTENT_TOO_LARGE, "The request's body is too large.");
    else
        listener->handler(listener->data, &request, &response);
    return send_response(&listener->mhd, connection, &response);
}

// Called once for the headers, once for each chunk of the body, and once more at its end.
static enum MHD_Result on_request(void *listener, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version G_GNUC_UNUSED, const char *chunk,
                                  size_t *length, void **state) {
    Upload *upload = *state;
    if (!upload) {
        *state = upload = g_new(Upload, 1);
        *upload = (Upload){.body = g_string_new(NULL)};
        return MHD_YES;
    }
    if (*length == 0)
        return handle_request(listener, connection, method, path, upload);
    upload->is_too_large |= upload->body->len + *length > LISTENER_MAX_BODY_BYTES;
    if (!upload->is_too_large)
        slice_append(upload->body, (Slice){chunk, *length});
    *length = 0;
    return MHD_YES;
}

static void on_request_completed(void *data G_GNUC_UNUSED, struct MHD_Connection *connection G_GNUC_UNUSED,
                                 void **state, enum MHD_RequestTerminationCode reason G_GNUC_UNUSED) {
    g_autofree Upload *upload = g_steal_pointer(state);
    if (upload)
        g_string_free(upload->body, TRUE);
}

// The daemon's sockets are edge-triggered, so it requests another run while it has pending work.
static void run_daemon(uv_timer_t *run_timer) {
    Listener *listener = run_timer->data;
    MHD_UNSIGNED_LONG_LONG delay;
    listener->mhd.run(listener->daemon);
    if (listener->mhd.get_timeout(listener->daemon, &delay))
        uv_timer_start(run_timer, run_daemon, delay, 0);
}

static void on_epoll_ready(uv_poll_t *epoll_watch, int status G_GNUC_UNUSED, int events G_GNUC_UNUSED) {
    Listener *listener = epoll_watch->data;
    run_daemon(&listener->run_timer);
}

Listener *listener_open(Loop *loop, uint16_t port, ListenerHandler *handler, void *data, Error **error) {
    g_autofree Listener *listener = g_new(Listener, 1);
    *listener = (Listener){.handler = handler, .data = data};
    Microhttpd *mhd = &listener->mhd;
    if (!load_library(mhd, error))
        return NULL;
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    listener->daemon =
        mhd->start_daemon(MHD_USE_EPOLL, port, NULL, NULL, on_request, listener, MHD_OPTION_SOCK_ADDR,
                          &address, MHD_OPTION_NOTIFY_COMPLETED, on_request_completed, NULL, MHD_OPTION_END);
    if (!listener->daemon) {
        fail(error, ERROR_INVALID_CONFIG, "cannot listen on 127.0.0.1:%u: %s", port, g_strerror(errno));
        return NULL;
    }
    listener->url = g_strdup_printf("http://127.0.0.1:%u",
                                    mhd->get_daemon_info(listener->daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    uv_poll_init(loop_get_uv(loop), &listener->epoll_watch,
                 mhd->get_daemon_info(listener->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_timer_init(loop_get_uv(loop), &listener->run_timer);
    listener->epoll_watch.data = listener->run_timer.data = listener;
    uv_poll_start(&listener->epoll_watch, UV_READABLE, on_epoll_ready);
    return g_steal_pointer(&listener);
}

static void on_run_timer_closed(uv_handle_t *run_timer) {
    g_free(run_timer->data);
}

static void on_epoll_watch_closed(uv_handle_t *epoll_watch) {
    Listener *listener = epoll_watch->data;
    uv_close((uv_handle_t *)&listener->run_timer, on_run_timer_closed);
}

void listener_close(Listener *listener) {
    uv_timer_stop(&listener->run_timer);
    uv_close((uv_handle_t *)&listener->epoll_watch, on_epoll_watch_closed);
    listener->mhd.stop_daemon(listener->daemon);
    g_free(listener->url);
}

const char *listener_get_url(const Listener *listener) {
    return listener->url;
}
