// A loopback-only HTTP server. It binds to 127.0.0.1 and rejects a request whose Host is not a name of the
// loopback address, which prevents DNS rebinding attacks.
#pragma once

#include "base/slice.h"
#include "net/loop.h"

// A request with a longer body gets a 413 response.
enum { LISTENER_MAX_BODY_BYTES = 16 << 20 };

typedef struct Listener Listener;

// Valid while the handler runs.
typedef struct {
    const char *method;
    const char *path;    // decoded, without the query
    GHashTable *query;   // decoded names to decoded values; of a repeated name, the last
    GHashTable *headers; // lower-case names to values; those of a repeated name, joined by commas
    Slice body;
} ListenerRequest;

// Starts as an empty 200, for the handler to fill in.
typedef struct {
    int status;
    GHashTable *headers; // owns its names and values; a line break in one causes a 500 response
    GString *body;
} ListenerResponse;

void listener_set_header(ListenerResponse *response, const char *name, const char *value);

// Replaces `response` with one line of plain text.
void listener_set_text_response(ListenerResponse *response, int status, const char *text);

// For read-only handlers: the method test, and the 405 response to any other method.
bool listener_is_get_or_head(const ListenerRequest *request);
void listener_reject_method(ListenerResponse *response, const char *text);

// Runs inside loop_poll, once the whole request has arrived. It must not close the listener.
typedef void ListenerHandler(void *data, const ListenerRequest *request, ListenerResponse *response);

// Port 0 selects a free port. Fails with invalid_config if the port cannot be bound.
Listener *listener_open(Loop *loop, uint16_t port, ListenerHandler *handler, void *data, Error **error);

// Closes every client connection and frees the listener.
void listener_close(Listener *listener);

// "http://127.0.0.1:PORT"
const char *listener_get_url(const Listener *listener);
