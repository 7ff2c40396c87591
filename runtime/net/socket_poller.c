#include "net/socket_poller.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

// curl unregisters a socket after each transfer and registers it again for the next. Mirroring that would
// cost four system calls per request, so a connection stays polled until it closes or has an event while
// idle. That is safe only once it is connected: curl 7.88 closes other sockets, including the resolver's,
// without calling the close callback.
typedef struct {
    uv_poll_t poll;
    SocketPoller *poller;
    curl_socket_t socket;
    int events;         // that libuv polls for
    bool is_registered; // curl has registered the socket
    bool is_connection; // false for a resolver socket
} SocketWatch;

struct SocketPoller {
    Loop *loop;
    CURLM *multi;
    GHashTable *watches; // by socket
    uv_timer_t timer;
    void (*after_action)(void *data);
    void *data;
};

static void run_socket_action(SocketPoller *poller, curl_socket_t socket, int readiness) {
    int running_count;
    curl_multi_socket_action(poller->multi, socket, readiness, &running_count);
    poller->after_action(poller->data);
}

static void close_watch(void *data) {
    SocketWatch *watch = data;
    loop_close_and_free(&watch->poll);
}

static bool is_tcp(curl_socket_t socket) {
    int protocol = 0;
    getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol});
    return protocol == IPPROTO_TCP;
}

// While it connects, curl waits only to write.
static bool is_connected(const SocketWatch *watch) {
    return watch->is_connection && watch->events == UV_READABLE;
}

static SocketWatch *add_watch(SocketPoller *poller, curl_socket_t socket) {
    SocketWatch *watch = g_new(SocketWatch, 1);
    *watch = (SocketWatch){.poller = poller, .socket = socket, .is_connection = is_tcp(socket)};
    if (uv_poll_init_socket(loop_get_uv(poller->loop), &watch->poll, socket) != 0) {
        g_free(watch);
        return NULL;
    }
    watch->poll.data = watch;
    g_hash_table_insert(poller->watches, &watch->socket, watch);
    return watch;
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    SocketWatch *watch = poll->data;
    if (!watch->is_registered || status < 0) {
        uv_poll_stop(poll);
        watch->events = 0;
    }
    // After an error, curl must read the socket to get the cause.
    if (watch->is_registered)
        run_socket_action(watch->poller, watch->socket,
                          (status < 0 || events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                              (status < 0 || events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static int on_interest(G_GNUC_UNUSED CURL *easy, curl_socket_t socket, int interest, void *data,
                       G_GNUC_UNUSED void *socket_data) {
    SocketPoller *poller = data;
    SocketWatch *watch = g_hash_table_lookup(poller->watches, &socket);
    if (interest == CURL_POLL_REMOVE) {
        if (watch && is_connected(watch))
            watch->is_registered = false;
        else
            g_hash_table_remove(poller->watches, &socket);
        return 0;
    }
    if (!watch && !(watch = add_watch(poller, socket)))
        return -1;
    int events = (interest & CURL_POLL_IN ? UV_READABLE : 0) | (interest & CURL_POLL_OUT ? UV_WRITABLE : 0);
    if (events != watch->events)
        uv_poll_start(&watch->poll, events, on_ready);
    watch->events = events;
    watch->is_registered = true;
    return 0;
}

static curl_socket_t open_socket(void *data, G_GNUC_UNUSED curlsocktype purpose,
                                 struct curl_sockaddr *address) {
    curl_socket_t descriptor = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    // When it tries the next address, curl may get the descriptor that it has just closed, and assume that it
    // is still polled.
    SocketWatch *watch = g_hash_table_lookup(((SocketPoller *)data)->watches, &descriptor);
    if (watch) {
        watch->is_connection = true;
        uv_poll_start(&watch->poll, watch->events, on_ready);
    }
    return descriptor;
}

static int close_socket(void *data, curl_socket_t socket) {
    SocketPoller *poller = data;
    g_hash_table_remove(poller->watches, &socket);
    return close(socket);
}

static void on_timeout(uv_timer_t *timer) {
    // libuv may run this timer before it polls, and a finished transfer must not wait for that poll.
    uv_stop(timer->loop);
    socket_poller_start_pending(timer->data);
}

static int on_timer_change(G_GNUC_UNUSED CURLM *multi, long milliseconds, void *data) {
    SocketPoller *poller = data;
    if (milliseconds < 0)
        uv_timer_stop(&poller->timer);
    else
        uv_timer_start(&poller->timer, on_timeout, milliseconds, 0);
    return 0;
}

SocketPoller *socket_poller_new(Loop *loop, CURLM *multi, void (*after_action)(void *data), void *data) {
    SocketPoller *poller = g_new(SocketPoller, 1);
    *poller = (SocketPoller){.loop = loop, .multi = multi, .after_action = after_action, .data = data};
    poller->watches = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, close_watch);
    uv_timer_init(loop_get_uv(loop), &poller->timer);
    poller->timer.data = poller;
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_interest);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, poller);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timer_change);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, poller);
    return poller;
}

void socket_poller_free(SocketPoller *poller) {
    g_hash_table_unref(poller->watches);
    loop_close_and_free(&poller->timer);
}

void socket_poller_attach(SocketPoller *poller, CURL *easy) {
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, poller);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, poller);
}

void socket_poller_start_pending(SocketPoller *poller) {
    run_socket_action(poller, CURL_SOCKET_TIMEOUT, 0);
}
