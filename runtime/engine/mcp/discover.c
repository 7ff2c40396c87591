// MCP server discovery: detects whether the server uses the stateless or the session protocol, opens a
// session if needed, and lists the tools. Each handshake falls back to the other if it is unsupported.
//
//     server/discover ------------------------> tools/list > remote_server_finish_discovery
//       ^ v                                       ^
//     initialize > notifications/initialized -----'
#include "engine/mcp/rpc.h"
#include "format/json/write.h"
#include "net/headers.h"

enum { MAX_TOOL_LIST_PAGES = 1000 };

#define NO_PARAMS slice_from_string("{}")

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Call, call_free)

static void send_probe(RemoteServer *server);
static void send_initialize(RemoteServer *server);
static void request_tool_page(RemoteServer *server, Slice params);

static void send_control_request(RemoteServer *server, const char *method, Slice params,
                                 CallFinishedCallback *finished) {
    server->discovery_request =
        control_request_start(server, server->pending_protocol, method, params, finished);
}

static void fail_discovery(RemoteServer *server, const char *reason) {
    g_autoptr(Error) error = error_new(ERROR_BAD_RESPONSE, "the server %s", reason);
    remote_server_finish_discovery(server, error);
}

// Whether the server rejected the request as unsupported. An outage, throttling or an authorization failure
// does not indicate its protocol.
static bool is_unsupported_request(const Call *call) {
    const Error *error = call->error;
    if (!error || !error->status || error->status >= 500)
        return error && error->status == 501;
    return error->code == ERROR_INVALID_INPUT || error->code == ERROR_NOT_FOUND ||
           error->code == ERROR_BAD_RESPONSE ||
           (error->code == ERROR_SERVICE_UNAVAILABLE && error->status < 300);
}

static void start_handshake(RemoteServer *server) {
    server->is_connected = false;
    if (server->protocol.version && !mcp_protocol_is_stateless(server->protocol))
        send_initialize(server);
    else
        send_probe(server);
}

// A `ttlMs` of 0 is what SDKs send when the server's author has not chosen one.
static void update_ttl(RemoteServer *server, Slice page) {
    Slice value;
    double milliseconds;
    if (json_get_member(page, "ttlMs", &value) && json_parse_number(value, &milliseconds) && milliseconds > 0)
        server->ttl = (Duration)MIN((double)server->ttl, milliseconds * MILLISECOND);
}

static void on_tool_page(void *data) {
    RemoteServer *server = data;
    g_autoptr(Call) call = g_steal_pointer(&server->discovery_request);
    Slice tools = slice_from_string("[]"), cursor;
    if (is_unsupported_request(call) && !server->has_probed && !server->has_sent_initialize) {
        start_handshake(server);
        return;
    }
    if (call->error) {
        remote_server_finish_discovery(server, call->error);
        return;
    }
    update_ttl(server, call->response.body);
    json_get_member(call->response.body, "tools", &tools);
    for (JsonCursor tool = json_iterate(tools); json_next(&tool);)
        slice_append(g_string_append(server->tool_list_json, server->tool_list_json->len > 1 ? "," : ""),
                     tool.value);
    if (!json_get_member(call->response.body, "nextCursor", &cursor) || json_get_kind(cursor) == JSON_NULL) {
        remote_server_finish_discovery(server, NULL);
        return;
    }
    g_autofree char *params = g_strdup_printf("{\"cursor\":%.*s}", SLICE_ARGS(cursor));
    if (++server->page_count == MAX_TOOL_LIST_PAGES ||
        server->tool_list_json->len > server->provider->max_response_bytes ||
        g_str_equal(params, call->request.body ? call->request.body->str : ""))
        fail_discovery(server, "lists its tools without end");
    else
        request_tool_page(server, slice_from_string(params));
}

static void request_tool_page(RemoteServer *server, Slice params) {
    send_control_request(server, "tools/list", params, on_tool_page);
}

static void continue_after_handshake(RemoteServer *server) {
    if (!server->must_list && server->pending_protocol.version == server->protocol.version) {
        remote_server_finish_discovery(server, NULL);
        return;
    }
    g_string_assign(server->tool_list_json, "[");
    server->page_count = 0;
    server->ttl = MAX_TOOL_LIST_TTL;
    request_tool_page(server, NO_PARAMS);
}

static void on_initialized_sent(void *data) {
    RemoteServer *server = data;
    g_autoptr(Call) call = g_steal_pointer(&server->discovery_request);
    if (call->error && !is_unsupported_request(call))
        remote_server_finish_discovery(server, call->error);
    else
        continue_after_handshake(server);
}

static bool is_session_id(Slice text) {
    for (size_t i = 0; i < text.length; i++)
        if (!g_ascii_isprint(text.data[i]))
            return false;
    return text.length;
}

static void accept_initialize_result(RemoteServer *server, const Response *response) {
    Slice name, session = headers_find(response->headers, "Mcp-Session-Id");
    g_autofree char *version =
        json_get_member(response->body, "protocolVersion", &name) ? json_to_text(name) : NULL;
    server->pending_protocol.version = mcp_find_version(version);
    if (is_session_id(session))
        server->pending_protocol.session_id = g_ref_string_new_len(session.data, (gssize)session.length);
    if (!server->pending_protocol.version) {
        g_autofree char *reason =
            g_strdup_printf("uses an unsupported MCP revision: %.40s", version ? version : "it names none");
        fail_discovery(server, reason);
        return;
    }
    if (mcp_protocol_is_stateless(server->pending_protocol))
        continue_after_handshake(server);
    else
        send_control_request(server, "notifications/initialized", NO_PARAMS, on_initialized_sent);
}

static void on_initialize_response(void *data) {
    RemoteServer *server = data;
    g_autoptr(Call) call = g_steal_pointer(&server->discovery_request);
    if (!call->error) {
        accept_initialize_result(server, &call->response);
    } else if (is_unsupported_request(call) && !server->has_probed) {
        send_probe(server);
    } else {
        if (is_unsupported_request(call))
            error_append(call->error, "; is `mcp` the URL of a Streamable HTTP server?");
        remote_server_finish_discovery(server, call->error);
    }
}

static void send_initialize(RemoteServer *server) {
    g_autoptr(GString) params = g_string_new(NULL);
    mcp_message_write_initialize_params(params);
    server->has_sent_initialize = true;
    mcp_protocol_assign(&server->pending_protocol, (McpProtocolState){0});
    send_control_request(server, "initialize", slice_from_buffer(params), on_initialize_response);
}

static bool lists_stateless_version(Slice value, const char *path) {
    Slice versions;
    if (json_find(value, path, &versions))
        for (JsonCursor version = json_iterate(versions); json_next(&version);)
            if (json_string_is(version.value, MCP_STATELESS_VERSION))
                return true;
    return false;
}

static void on_probe_response(void *data) {
    RemoteServer *server = data;
    g_autoptr(Call) call = g_steal_pointer(&server->discovery_request);
    const Error *error = call->error;
    if (error ? error->details && lists_stateless_version(slice_from_string(error->details), "supported")
              : lists_stateless_version(call->response.body, "supportedVersions"))
        continue_after_handshake(server);
    else if ((!error || is_unsupported_request(call)) && !server->has_sent_initialize)
        send_initialize(server);
    else if (error)
        remote_server_finish_discovery(server, call->error);
    else
        fail_discovery(server, "supports no MCP revision that Ration supports");
}

static void send_probe(RemoteServer *server) {
    server->has_probed = true;
    mcp_protocol_assign(&server->pending_protocol,
                        (McpProtocolState){.version = mcp_find_version(MCP_STATELESS_VERSION)});
    send_control_request(server, "server/discover", NO_PARAMS, on_probe_response);
}

void discover_server(RemoteServer *server) {
    server->has_probed = server->has_sent_initialize = false;
    g_string_truncate(server->tool_list_json, 0);
    mcp_protocol_assign(&server->pending_protocol, server->protocol);
    if (server->is_connected)
        continue_after_handshake(server);
    else
        start_handshake(server);
}
