// Encodes an MCP call for the server's protocol revision just before it is sent, and handles the messages in
// its event stream.
#include "engine/mcp/rpc.h"

#include "format/json/write.h"

enum { MAX_DETACHED_REQUESTS = 256 };

Rpc *rpc_new(RemoteServer *server, const char *method) {
    Rpc *rpc = g_new(Rpc, 1);
    *rpc = (Rpc){
        .server = server,
        .method = method,
        .is_request = method && !g_str_has_prefix(method, "notifications/"),
        .continuation = g_string_new(NULL),
        .message = g_string_new(NULL),
        .result = g_string_new(NULL),
    };
    return rpc;
}

void rpc_free(Rpc *rpc) {
    mcp_protocol_assign(&rpc->protocol, (McpProtocolState){0});
    g_string_free(rpc->continuation, true);
    g_string_free(rpc->message, true);
    g_string_free(rpc->result, true);
    curl_slist_free_all(rpc->headers);
    g_free(rpc);
}

static void write_message(Call *call, Slice body) {
    Rpc *rpc = call->rpc;
    g_autoptr(GString) params = g_string_new(NULL);
    if (!rpc->is_control_request) {
        json_write_string(g_string_append(params, "{\"name\":"), slice_from_string(call->operation->tool));
        slice_append(g_string_append(params, ",\"arguments\":"), body);
        slice_append(params, slice_from_buffer(rpc->continuation));
        body = slice_from_buffer(g_string_append_c(params, '}'));
    }
    rpc->id = rpc->is_request ? ++rpc->server->last_id : 0;
    mcp_message_write_request(g_string_truncate(rpc->message, 0), rpc->protocol, rpc->id, rpc->method, body);
}

// The protocol's headers override those that the provider sets for its REST operations.
static bool is_protocol_header(const char *line) {
    return g_ascii_strncasecmp(line, "Accept:", strlen("Accept:")) == 0 ||
           g_ascii_strncasecmp(line, "Content-Type:", strlen("Content-Type:")) == 0;
}

static struct curl_slist *build_headers(const Call *call, const TransferRequest *request) {
    const Rpc *rpc = call->rpc;
    McpProtocolState protocol = {rpc->protocol.version,
                                 call->request.is_cross_origin ? NULL : rpc->protocol.session_id};
    struct curl_slist *headers = mcp_message_build_headers(protocol, rpc->method);
    const Tool *tool =
        rpc->is_control_request ? NULL : tool_list_find(rpc->server->tools, call->operation->tool);
    if (tool && request->body.data && mcp_protocol_is_stateless(protocol))
        headers = tool_add_headers(tool, request->body, headers);
    for (const struct curl_slist *line = request->headers; line; line = line->next)
        if (!is_protocol_header(line->data))
            headers = curl_slist_append(headers, line->data);
    return headers;
}

static bool handle_message(Call *call, Slice value) {
    Rpc *rpc = call->rpc;
    McpMessage message = mcp_message_parse(value);
    if (message.method.length && message.id.length && !mcp_protocol_is_stateless(rpc->protocol) &&
        rpc->server->detached_requests->len < MAX_DETACHED_REQUESTS) {
        g_autoptr(GString) response = g_string_new(NULL);
        mcp_message_write_response(response, value);
        control_request_start_detached(rpc->server, rpc->protocol, NULL, slice_from_buffer(response));
    }
    rpc->has_list_changed |=
        message.method.length && json_string_is(message.method, "notifications/tools/list_changed");
    return mcp_message_is_response_to(&message, rpc->id);
}

static bool handle_event(void *call, Slice data) {
    if (!json_check(data, &data, NULL))
        return false;
    if (json_get_kind(data) != JSON_ARRAY)
        return handle_message(call, data);
    bool has_response = false;
    for (JsonCursor message = json_iterate(data); json_next(&message);)
        has_response |= handle_message(call, message.value);
    return has_response;
}

void rpc_encode_request(Call *call, TransferRequest *request) {
    Rpc *rpc = call->rpc;
    if (!rpc->is_control_request)
        mcp_protocol_assign(&rpc->protocol, rpc->server->protocol);
    rpc->discovery_generation = rpc->server->discovery_generation;
    curl_slist_free_all(rpc->headers);
    request->headers = rpc->headers = build_headers(call, request);
    if (rpc->method && request->body.data) {
        write_message(call, request->body);
        request->body = slice_from_buffer(rpc->message);
    }
    request->is_response_event = rpc->is_request ? handle_event : NULL;
    request->may_resume = rpc->protocol.version && !mcp_protocol_is_stateless(rpc->protocol);
}

void rpc_send_cancellation(Call *call) {
    Rpc *rpc = call->rpc;
    // A stateless server treats the closed connection as the cancellation, and `initialize` must not be
    // cancelled.
    bool is_overdue_list =
        call->transfer.result == TRANSFER_TIMED_OUT && g_strcmp0(rpc->method, "tools/list") == 0;
    if ((rpc->is_control_request && !is_overdue_list) || mcp_protocol_is_stateless(rpc->protocol))
        return;
    g_autoptr(GString) params = g_string_new("{\"requestId\":");
    json_write_integer(params, rpc->id);
    control_request_start_detached(rpc->server, rpc->protocol, "notifications/cancelled",
                                   slice_from_buffer(g_string_append_c(params, '}')));
}
