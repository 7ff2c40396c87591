// The send stage: starts the transfers of admitted calls.
//
// A charge assumes that its request is sent at once. The quota reservation of a request that is slow to
// connect is extended; a request whose reservation has expired (after a system sleep, for example) is not
// sent but admitted again.
#include "base/url.h"
#include "engine/mcp/rpc.h"
#include "quota/window.h"
#include "request/url_template.h"

#define SEND_MARGIN (MAX_REQUEST_LATENCY / 2)
#define SLOW_CHECK_INTERVAL (SEND_MARGIN / 2)
#define SEND_DELAY_TOLERANCE (50 * MILLISECOND)

static void on_transfer_ended(void *data) {
    Call *call = data;
    Engine *engine = call->engine;
    call_move(call, &engine->received);
    if (!engine->in_flight.length)
        timer_stop(&engine->slow_check_timer);
}

static bool is_slow(const Call *call) {
    Duration sent_at = call->transfer.sent_at;
    return !sent_at ||
           sent_at + MAX_REQUEST_LATENCY > call->request.charge->arrives_by + SEND_DELAY_TOLERANCE;
}

static void check_for_slow_calls(void *data) {
    Engine *engine = data;
    for (const GList *link = engine->in_flight.head; link; link = link->next)
        engine->has_slow_calls |= is_slow(link->data);
    if (engine->has_slow_calls)
        timer_start(&engine->slow_check_timer, engine->loop, SLOW_CHECK_INTERVAL);
}

void postpone_slow_calls(Engine *engine) {
    Duration now = clock_get_monotonic(engine->context->clock);
    for (const GList *link = engine->has_slow_calls ? engine->in_flight.head : NULL; link;
         link = link->next) {
        Call *call = link->data;
        Duration send_time = call->transfer.sent_at ? call->transfer.sent_at : now;
        if (is_slow(call))
            ledger_postpone(engine->ledger, call->request.charge, send_time + MAX_REQUEST_LATENCY);
    }
}

static void set_send_deadline(Call *call) {
    call->transfer.send_by = call->request.charge->arrives_by - SEND_MARGIN;
}

void extend_slow_calls(Engine *engine) {
    for (const GList *link = engine->has_slow_calls ? engine->in_flight.head : NULL; link; link = link->next)
        set_send_deadline(link->data);
    engine->has_slow_calls = false;
}

// A mock provider's paths are relative to the configured base URL.
static const char *get_path_below_base(const HttpRequest *http_request) {
    const char *url = http_request->url->str, *base = http_request->operation->base;
    return base && g_str_has_prefix(url, base) && url[strlen(base)] == '/' ? url + strlen(base)
                                                                           : url_get_path(url);
}

// Returns the URL with the sandbox prefix or the query credential, or NULL if neither applies.
static GString *build_send_url(const Call *call) {
    const HttpRequest *http_request = &call->request;
    const char *sandbox_url = call->engine->options.sandbox_url;
    if (!sandbox_url && !http_request->credentials->query_value)
        return NULL;
    GString *url = g_string_new(sandbox_url ? sandbox_url : http_request->url->str);
    if (sandbox_url) {
        g_string_append_printf(url, "/%s%s", http_request->operation->provider->name,
                               get_path_below_base(http_request));
        // A mock provider cannot know the path that the user has configured for an unpublished operation.
        url_template_add_parameter(url, slice_from_string("ration.operation"),
                                   slice_from_string(http_request->operation->name));
    }
    if (http_request->credentials->query_value) {
        const char *name = call->operation->provider->auth.name;
        url_template_remove_parameter(url, name);
        url_template_add_parameter(url, slice_from_string(name),
                                   slice_from_string(http_request->credentials->query_value));
    }
    return url;
}

static void send_call(Call *call) {
    Engine *engine = call->engine;
    const HttpRequest *http_request = &call->request;
    const Provider *provider = call->operation->provider;
    g_autoptr(GString) url = build_send_url(call);
    TransferRequest request = {
        .method = http_request->method,
        .url = (url ? url : http_request->url)->str,
        .headers = oauth_session_build_headers(
            call, cache_build_request_headers(call, http_request->credentials->headers)),
        .body = http_request->body ? slice_from_buffer(http_request->body) : (Slice){0},
        .ca_file = provider->ca_file,
        .proxy = engine->options.sandbox_url ? "" : provider->proxy,
        .max_bytes = provider->max_response_bytes,
        .timeout = call->timeout,
        .is_idempotent = call->is_idempotent,
    };
    if (call->rpc)
        rpc_encode_request(call, &request);
    if (call->download)
        download_attach_sink(call, &request);
    call->transfer.on_end = on_transfer_ended;
    call->transfer.data = call;
    set_send_deadline(call);
    call_move(call, &engine->in_flight);
    transfer_start(&call->transfer, engine->transport, &request);
}

void send_calls(Engine *engine, GQueue *admitted) {
    while (engine->options.plan && admitted->head)
        plan_simulate_send(admitted->head->data);
    if (!admitted->length)
        return;
    if (!engine->transport)
        engine->transport = transport_new(engine->loop, engine->context->clock);
    if (!engine->slow_check_timer.queue_node) {
        engine->slow_check_timer = (Timer){.callback = check_for_slow_calls, .data = engine};
        timer_start(&engine->slow_check_timer, engine->loop, SLOW_CHECK_INTERVAL);
    }
    while (admitted->head)
        send_call(admitted->head->data);
    transport_flush(engine->transport);
}
