#include "mcp/mcp_message.h"

#include "format/json/write.h"

#define META_KEY(name) "\"" MCP_META_PREFIX name "\":"
#define STATELESS_META                                                                                \
    "{" META_KEY("protocolVersion") "\"" MCP_STATELESS_VERSION                                        \
                                    "\"," META_KEY("clientCapabilities") "{}," META_KEY("clientInfo") \
                                        MCP_IMPLEMENTATION_INFO "}"
#define DECLINE_RESPONSE "{\"action\":\"decline\"}"
#define BASE64_PREFIX "=?base64?"
#define BASE64_SUFFIX "?="

// A 2024-11-05 server that responds to a POST at all implements the transport of the next version.
static const char *const VERSIONS[] = {MCP_STATELESS_VERSION, MCP_LATEST_HANDSHAKE_VERSION, "2025-06-18",
                                       "2025-03-26", "2024-11-05"};

const char *mcp_find_version(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(VERSIONS); i++)
        if (g_strcmp0(VERSIONS[i], name) == 0)
            return VERSIONS[i];
    return NULL;
}

bool mcp_protocol_is_stateless(McpProtocolState protocol) {
    return protocol.version == VERSIONS[0];
}

bool mcp_protocol_equal(McpProtocolState a, McpProtocolState b) {
    return a.version == b.version && g_strcmp0(a.session_id, b.session_id) == 0;
}

void mcp_protocol_assign(McpProtocolState *protocol, McpProtocolState value) {
    if (value.session_id)
        g_ref_string_acquire(value.session_id);
    g_clear_pointer(&protocol->session_id, g_ref_string_release);
    *protocol = value;
}

void mcp_message_write_request(GString *out, McpProtocolState protocol, int64_t id, const char *method,
                               Slice params) {
    g_string_append(out, "{\"jsonrpc\":\"2.0\"");
    if (id) {
        json_write_key(out, "id");
        json_write_integer(out, id);
    }
    json_write_key(out, "method");
    json_write_string(out, slice_from_string(method));
    json_write_key(out, "params");
    slice_append(out, (Slice){params.data, params.length - 1});
    if (mcp_protocol_is_stateless(protocol)) {
        json_write_key(out, "_meta");
        g_string_append(out, STATELESS_META);
    }
    g_string_append(out, "}}");
}

void mcp_message_write_initialize_params(GString *out) {
    g_string_append(out, "{\"protocolVersion\":\"" MCP_LATEST_HANDSHAKE_VERSION
                         "\",\"capabilities\":{},\"clientInfo\":" MCP_IMPLEMENTATION_INFO "}");
}

void mcp_message_write_response(GString *out, Slice request) {
    McpMessage message = mcp_message_parse(request);
    g_string_append_printf(out, "{\"jsonrpc\":\"2.0\",\"id\":%.*s,", SLICE_ARGS(message.id));
    if (json_string_is(message.method, "ping"))
        g_string_append(out, "\"result\":{}}");
    else
        g_string_append_printf(out, "\"error\":{\"code\":%d,\"message\":\"Method not found\"}}",
                               RPC_METHOD_NOT_FOUND);
}

bool mcp_message_write_continuation(GString *out, Slice result, Error **error) {
    Slice state, requests, method;
    if (json_get_member(result, "requestState", &state))
        slice_append(g_string_append(out, ",\"requestState\":"), state);
    if (!json_get_member(result, "inputRequests", &requests) || json_get_kind(requests) != JSON_OBJECT)
        return true;
    g_string_append(out, ",\"inputResponses\":{");
    for (JsonCursor request = json_iterate(requests); json_next(&request);) {
        if (!json_get_member(request.value, "method", &method) ||
            !json_string_is(method, "elicitation/create"))
            return fail(error, ERROR_BAD_RESPONSE,
                        "the tool needs a model or a workspace from its client, and Ration has neither");
        json_write_member(out, request.key, slice_from_string(DECLINE_RESPONSE));
    }
    g_string_append_c(out, '}');
    return true;
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *name, const char *value) {
    // "Name;" is curl's syntax for a header with an empty value.
    g_autofree char *line = value ? g_strconcat(name, *value ? ": " : ";", value, NULL) : NULL;
    return line ? curl_slist_append(headers, line) : headers;
}

struct curl_slist *mcp_message_build_headers(McpProtocolState protocol, const char *method) {
    struct curl_slist *headers = curl_slist_append(NULL, "Accept: application/json, text/event-stream");
    headers = curl_slist_append(headers, "Content-Type: application/json");
    headers = add_header(headers, "MCP-Protocol-Version", protocol.version);
    headers = add_header(headers, "Mcp-Session-Id", protocol.session_id);
    return add_header(headers, "Mcp-Method", mcp_protocol_is_stateless(protocol) ? method : NULL);
}

static bool needs_base64(const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (!g_ascii_isprint(text[i]))
            return true;
    return g_str_has_prefix(text, " ") || g_str_has_suffix(text, " ") ||
           (g_str_has_prefix(text, BASE64_PREFIX) && g_str_has_suffix(text, BASE64_SUFFIX));
}

struct curl_slist *mcp_message_add_encoded_header(struct curl_slist *headers, const char *name, Slice text) {
    g_autofree char *plain = g_strndup(text.data, text.length);
    if (!needs_base64(plain, text.length))
        return add_header(headers, name, plain);
    g_autofree char *encoded = g_base64_encode((const guchar *)text.data, text.length);
    g_autofree char *wrapped = g_strconcat(BASE64_PREFIX, encoded, BASE64_SUFFIX, NULL);
    return add_header(headers, name, wrapped);
}

McpMessage mcp_message_parse(Slice value) {
    McpMessage message = {0};
    for (JsonCursor member = json_iterate(value); member.in_object && json_next(&member);) {
        Slice *target = json_string_is(member.key, "id")       ? &message.id
                        : json_string_is(member.key, "method") ? &message.method
                        : json_string_is(member.key, "result") ? &message.result
                        : json_string_is(member.key, "error")  ? &message.error
                                                               : NULL;
        if (target && json_get_kind(member.value) != JSON_NULL)
            *target = member.value;
    }
    return message;
}

char *mcp_message_parse_tool_call(Slice text, Slice *arguments) {
    Slice value, method, name;
    if (!json_check(text, &value, NULL) || !json_get_member(value, "method", &method) ||
        !json_string_is(method, "tools/call") || !json_find(value, "params.name", &name))
        return NULL;
    if (json_find(value, "params.arguments", &value))
        *arguments = value;
    return json_to_text(name);
}

bool mcp_message_is_response_to(const McpMessage *message, int64_t id) {
    int64_t message_id;
    if (!message->id.length)
        return message->error.length;
    return (message->result.length || message->error.length) &&
           json_parse_integer(message->id, &message_id) && message_id == id;
}
