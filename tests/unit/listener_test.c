#include <netinet/in.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>
#undef fail

#include "net/listener.h"

typedef struct {
    Clock *clock;
    Loop *loop;
    Listener *listener;
    uint16_t port;
    int handled;
} Fixture;

// Says what it was given. The query `echo` becomes a header.
static void describe(void *data, const ListenerRequest *request, ListenerResponse *reply) {
    ((Fixture *)data)->handled++;
    const char *echo = g_hash_table_lookup(request->query, "echo");
    if (echo)
        listener_set_header(reply, "X-Echo", echo);
    g_string_printf(reply->body, "%s %s from %s with %zu bytes", request->method, request->path,
                    (char *)g_hash_table_lookup(request->headers, "host"), request->body.length);
}

static int set_up(void **state) {
    Fixture *fixture = *state = g_new0(Fixture, 1);
    fixture->clock = clock_new_real();
    fixture->loop = loop_new(fixture->clock, NULL);
    fixture->listener = listener_open(fixture->loop, 0, describe, fixture, NULL);
    fixture->port = strtoul(strrchr(listener_get_url(fixture->listener), ':') + 1, NULL, 10);
    return 0;
}

static int tear_down(void **state) {
    Fixture *fixture = *state;
    listener_close(fixture->listener);
    loop_free(fixture->loop);
    clock_free(fixture->clock);
    g_free(fixture);
    return 0;
}

// Sends one request with a body of `length` bytes, and returns the whole reply.
static char *exchange(Fixture *fixture, const char *line, const char *host, size_t length) {
    g_autofree char *body = g_strnfill(length, 'x');
    g_autofree char *request =
        g_strdup_printf("%s HTTP/1.1\r\nHOST: %s\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s", line,
                        host, length, body);
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(fixture->port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int client = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);

    GString *reply = g_string_new(NULL);
    Slice unsent = slice_from_string(request);
    char piece[1024];
    for (ssize_t got = -1; got != 0; loop_poll(fixture->loop, false)) {
        ssize_t sent = send(client, unsent.data, unsent.length, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent > 0)
            unsent = (Slice){unsent.data + sent, unsent.length - sent};
        got = recv(client, piece, sizeof piece, MSG_DONTWAIT);
        g_string_append_len(reply, piece, MAX(got, 0));
    }
    close(client);
    return g_string_free(reply, FALSE);
}

static void hands_over_a_decoded_request(void **state) {
    g_autofree char *reply = exchange(*state, "POST /a%20b?echo=c%26d", "LocalHost:1", 100000);
    assert_true(g_str_has_prefix(reply, "HTTP/1.1 200"));
    assert_non_null(strstr(reply, "\r\nX-Echo: c&d\r\n"));
    assert_true(g_str_has_suffix(reply, "POST /a b from LocalHost:1 with 100000 bytes"));
}

static void refuses_another_host(void **state) {
    g_autofree char *reply = exchange(*state, "GET /", "localhost.example.test", 0);
    assert_true(g_str_has_prefix(reply, "HTTP/1.1 403"));
    assert_int_equal(((Fixture *)*state)->handled, 0);
}

static void refuses_a_body_over_the_limit(void **state) {
    g_autofree char *fits = exchange(*state, "PUT /", "127.0.0.1", LISTENER_MAX_BODY_BYTES);
    g_autofree char *over = exchange(*state, "PUT /", "127.0.0.1", LISTENER_MAX_BODY_BYTES + 1);
    assert_true(g_str_has_prefix(fits, "HTTP/1.1 200"));
    assert_true(g_str_has_prefix(over, "HTTP/1.1 413"));
}

static void never_sends_a_line_break_in_a_header(void **state) {
    g_autofree char *reply = exchange(*state, "GET /?echo=a%0D%0Asecond:%20line", "127.0.0.1", 0);
    assert_true(g_str_has_prefix(reply, "HTTP/1.1 500"));
    assert_null(strstr(reply, "second"));
}

static void says_that_a_port_is_taken(void **state) {
    Fixture *fixture = *state;
    g_autoptr(Error) error = NULL;
    assert_null(listener_open(fixture->loop, fixture->port, describe, fixture, &error));
    assert_non_null(strstr(error->message, "already in use"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(hands_over_a_decoded_request),  TEST(refuses_another_host),
        TEST(refuses_a_body_over_the_limit), TEST(never_sends_a_line_break_in_a_header),
        TEST(says_that_a_port_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
