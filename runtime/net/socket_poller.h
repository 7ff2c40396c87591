// Drives a curl multi handle from libuv: polls its sockets and runs its timer.
#pragma once

#include <curl/curl.h>

#include "net/loop.h"

typedef struct SocketPoller SocketPoller;

// `after_action` runs after each curl_multi_socket_action.
SocketPoller *socket_poller_new(Loop *loop, CURLM *multi, void (*after_action)(void *data), void *data);

// Call after curl_multi_cleanup.
void socket_poller_free(SocketPoller *poller);

// Makes `easy` open and close its sockets through `poller`.
void socket_poller_attach(SocketPoller *poller, CURL *easy);

// Starts the easy handles that were just added, without waiting for the next loop iteration.
void socket_poller_start_pending(SocketPoller *poller);
