#include "mcp/server/mcp_service.h"

#include "format/json/write.h"
#include "mcp/mcp_message.h"
#include "mcp/schema.h"
#include "mcp/server/tool_response.h"

enum { MAX_LINE_BYTES = 16 << 20, MAX_ID_BYTES = 512 };

#define CAPABILITIES "\"capabilities\":{\"tools\":{}}"
#define INSTRUCTIONS                                                                                         \
    "\"instructions\":\"These tools spend limited quotas, so ask only for what is needed. When an answer "   \
    "is "                                                                                                    \
    "`trimmed`, call again with the same arguments, its `run`, and its `page.nextOffset` as `offset`; that " \
    "is free. After a failure with `retryAfterSeconds`, wait that long and call again with its `run`.\""
// The tool list is constant for this process, but can differ after a restart.
#define CACHE_HINTS "\"ttlMs\":60000,\"cacheScope\":\"private\""

struct McpService {
    const GPtrArray *tools;
    McpServiceHost host;
    SchemaPatterns *patterns;
    GHashTable *requests; // those that can be cancelled, by id
    GString *line;        // the incomplete input line
    bool is_line_too_long;
};

// The responses to one input line. They are sent together when the last reference is released.
typedef struct {
    McpService *service;
    GString *text;
    bool is_batch;
} ResponseGroup;

struct McpRequest {
    ResponseGroup *responses; // reference-counted
    char *id;                 // as JSON; NULL once it is cancelled
    bool is_stateless;
    char *progress_token; // as JSON, or NULL
    int64_t progress;
};

McpService *mcp_service_new(const GPtrArray *tools, McpServiceHost host) {
    McpService *service = g_new(McpService, 1);
    *service = (McpService){tools, host, schema_patterns_new(), g_hash_table_new(g_str_hash, g_str_equal),
                            .line = g_string_new(NULL)};
    return service;
}

void mcp_service_free(McpService *service) {
    g_hash_table_unref(service->patterns);
    g_hash_table_unref(service->requests);
    g_string_free(service->line, true);
    g_free(service);
}

static void send_responses(void *data) {
    ResponseGroup *responses = data;
    g_autoptr(GString) text = responses->text;
    if (!text->len)
        return;
    if (responses->is_batch)
        g_string_append_c(g_string_prepend_c(text, '['), ']');
    const McpServiceHost *host = &responses->service->host;
    host->send(host->data, slice_from_buffer(g_string_append_c(text, '\n')));
}

static void release_responses(ResponseGroup *responses) {
    g_rc_box_release_full(responses, send_responses);
}

static GString *begin_response(ResponseGroup *responses, const char *id, const char *member) {
    GString *text = responses->text;
    g_string_append_printf(text, "%s{\"jsonrpc\":\"2.0\",\"id\":%s,\"%s\":{", text->len ? "," : "", id,
                           member);
    return text;
}

// `data` is JSON, or NULL.
static void write_error(ResponseGroup *responses, const char *id, int code, const char *message,
                        const char *data) {
    GString *text = begin_response(responses, id, "error");
    json_write_count(text, "code", code, true);
    json_write_text(text, "message", message);
    if (data)
        json_write_member(text, slice_from_string("\"data\""), slice_from_string(data));
    g_string_append(text, "}}");
}

static void request_free(McpRequest *request) {
    ResponseGroup *responses = request->responses;
    if (request->id)
        g_hash_table_remove(responses->service->requests, request->id);
    g_free(request->id);
    g_free(request->progress_token);
    g_free(request);
    release_responses(responses);
}

static void reject_request(McpRequest *request, int code, const char *message, const char *data) {
    write_error(request->responses, request->id, code, message, data);
    request_free(request);
}

void mcp_service_respond(McpRequest *request, Slice members) {
    if (request->id) {
        GString *text = begin_response(request->responses, request->id, "result");
        slice_append(text, members);
        if (request->is_stateless) {
            json_write_text(text, "resultType", "complete");
            g_string_append(text,
                            ",\"_meta\":{\"" MCP_META_PREFIX "serverInfo\":" MCP_IMPLEMENTATION_INFO "}");
        }
        g_string_append(text, "}}");
    }
    request_free(request);
}

void mcp_service_fail_request(McpRequest *request, const Error *failure, int64_t run_id) {
    g_autoptr(GString) members = g_string_new(NULL);
    tool_response_write_failure(members, failure, run_id);
    mcp_service_respond(request, slice_from_buffer(members));
}

bool mcp_service_is_progress_requested(const McpRequest *request) {
    return request->id && request->progress_token;
}

void mcp_service_report_progress(McpRequest *request, const char *message) {
    const McpServiceHost *host = &request->responses->service->host;
    g_autoptr(GString) line =
        g_string_new("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\",\"params\":{");
    json_write_member(line, slice_from_string("\"progressToken\""),
                      slice_from_string(request->progress_token));
    json_write_count(line, "progress", ++request->progress, true);
    json_write_text(line, "message", message);
    host->send(host->data, slice_from_buffer(g_string_append(line, "}}\n")));
}

static bool is_valid_id(Slice id) {
    return id.length && id.length <= MAX_ID_BYTES &&
           (json_get_kind(id) == JSON_STRING || json_get_kind(id) == JSON_NUMBER);
}

static Slice get_meta_value(Slice params, const char *key) {
    JsonMatch match = json_follow(params, NULL, (const char *const[]){"_meta", key, NULL});
    return match.found ? match.value : (Slice){0};
}

// Returns the static string for the protocol version in the JSON `value`, or NULL if it is not supported.
static const char *parse_version(Slice value) {
    g_autofree char *name = value.length ? json_to_text(value) : NULL;
    return mcp_find_version(name);
}

static void handle_initialize(McpRequest *request, Slice params) {
    Slice requested_version = {0};
    json_get_member(params, "protocolVersion", &requested_version);
    McpProtocolState protocol = {.version = parse_version(requested_version)};
    g_autofree char *members = g_strdup_printf("\"protocolVersion\":\"%s\"," CAPABILITIES
                                               ",\"serverInfo\":" MCP_IMPLEMENTATION_INFO "," INSTRUCTIONS,
                                               protocol.version && !mcp_protocol_is_stateless(protocol)
                                                   ? protocol.version
                                                   : MCP_LATEST_HANDSHAKE_VERSION);
    mcp_service_respond(request, slice_from_string(members));
}

static void handle_ping(McpRequest *request, G_GNUC_UNUSED Slice params) {
    mcp_service_respond(request, slice_from_string(""));
}

static void handle_discover(McpRequest *request, G_GNUC_UNUSED Slice params) {
    mcp_service_respond(request, slice_from_string("\"supportedVersions\":[\"" MCP_STATELESS_VERSION
                                                   "\"]," CAPABILITIES "," INSTRUCTIONS "," CACHE_HINTS));
}

static void handle_list_tools(McpRequest *request, Slice params) {
    Slice cursor;
    if (json_get_member(params, "cursor", &cursor) && json_get_kind(cursor) != JSON_NULL &&
        !json_string_is(cursor, "")) {
        reject_request(request, RPC_INVALID_PARAMS, "Unknown cursor; the list has one page", NULL);
        return;
    }
    const GPtrArray *tools = request->responses->service->tools;
    g_autoptr(GString) members = g_string_new("\"tools\":[");
    for (guint i = 0; i < tools->len; i++) {
        const WorkflowTool *tool = tools->pdata[i];
        g_string_append(members, i ? ",{" : "{");
        json_write_text(members, "name", tool->name);
        json_write_text(members, "description", tool->description);
        json_write_member(members, slice_from_string("\"inputSchema\""), slice_from_string(tool->schema));
        g_string_append(members, tool->is_read_only ? ",\"annotations\":{\"readOnlyHint\":true}}" : "}");
    }
    g_string_append(members, request->is_stateless ? "]," CACHE_HINTS : "]");
    mcp_service_respond(request, slice_from_buffer(members));
}

static void handle_call_tool(McpRequest *request, Slice params) {
    McpService *service = request->responses->service;
    Slice name, arguments;
    if (!json_get_member(params, "arguments", &arguments) || json_get_kind(arguments) == JSON_NULL)
        arguments = slice_from_string("{}");
    g_autofree char *tool_name = json_get_member(params, "name", &name) ? json_to_text(name) : NULL;
    const WorkflowTool *tool = tool_name ? workflow_tools_find(service->tools, tool_name) : NULL;
    Slice token = get_meta_value(params, "progressToken");
    request->progress_token = is_valid_id(token) ? g_strndup(token.data, token.length) : NULL;
    g_autoptr(Error) error = NULL;
    if (!tool)
        reject_request(request, RPC_INVALID_PARAMS, "Unknown tool; tools/list names them", NULL);
    else if (json_get_kind(arguments) != JSON_OBJECT)
        reject_request(request, RPC_INVALID_PARAMS, "`arguments` must be an object", NULL);
    else if (!schema_check(slice_from_string(tool->schema), arguments, service->patterns, &error))
        mcp_service_fail_request(request, error, 0);
    else
        service->host.call(service->host.data, request, tool, arguments);
}

static const struct {
    const char *name;
    void (*handle)(McpRequest *request, Slice params);
    bool in_handshake, in_stateless;
} METHODS[] = {
    {"initialize", handle_initialize, true, false},    {"ping", handle_ping, true, false},
    {"server/discover", handle_discover, false, true}, {"tools/list", handle_list_tools, true, true},
    {"tools/call", handle_call_tool, true, true},
};

// Sets `request->is_stateless` from the request's `_meta` and `method`. Returns false after rejecting and
// freeing an invalid request.
static bool select_protocol_mode(McpRequest *request, Slice method, Slice params) {
    Slice version = get_meta_value(params, MCP_META_PREFIX "protocolVersion"),
          capabilities = get_meta_value(params, MCP_META_PREFIX "clientCapabilities");
    request->is_stateless =
        version.length || capabilities.length || json_string_is(method, "server/discover");
    if (!request->is_stateless)
        return true;
    bool has_version =
        version.length && version.length <= MAX_ID_BYTES && json_get_kind(version) == JSON_STRING;
    if (has_version && !mcp_protocol_is_stateless((McpProtocolState){.version = parse_version(version)})) {
        g_autofree char *data = g_strdup_printf(
            "{\"supported\":[\"" MCP_STATELESS_VERSION "\"],\"requested\":%.*s}", SLICE_ARGS(version));
        reject_request(request, RPC_UNSUPPORTED_VERSION, "Unsupported protocol version", data);
        return false;
    }
    if (has_version && capabilities.length && json_get_kind(capabilities) == JSON_OBJECT)
        return true;
    reject_request(request, RPC_INVALID_PARAMS,
                   "_meta needs " MCP_META_PREFIX "protocolVersion and " MCP_META_PREFIX "clientCapabilities",
                   NULL);
    return false;
}

static void dispatch_request(McpRequest *request, Slice method, Slice params) {
    if (!select_protocol_mode(request, method, params))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(METHODS); i++) {
        if (json_string_is(method, METHODS[i].name) &&
            (request->is_stateless ? METHODS[i].in_stateless : METHODS[i].in_handshake)) {
            METHODS[i].handle(request, params);
            return;
        }
    }
    reject_request(request, RPC_METHOD_NOT_FOUND, "Method not found", NULL);
}

static void handle_cancellation(McpService *service, Slice params) {
    Slice value;
    g_autofree char *id =
        json_get_member(params, "requestId", &value) ? g_strndup(value.data, value.length) : NULL;
    McpRequest *request = id ? g_hash_table_lookup(service->requests, id) : NULL;
    if (!request)
        return;
    g_hash_table_remove(service->requests, id);
    g_clear_pointer(&request->id, g_free);
    service->host.cancel(service->host.data, request);
}

static void handle_message(ResponseGroup *responses, Slice value) {
    McpService *service = responses->service;
    McpMessage message = mcp_message_parse(value);
    Slice params = slice_from_string("{}");
    json_get_member(value, "params", &params);
    bool has_method = message.method.length && json_get_kind(message.method) == JSON_STRING;
    if (has_method && !json_get_member(value, "id", &message.id)) {
        if (json_string_is(message.method, "notifications/cancelled"))
            handle_cancellation(service, params);
        return;
    }
    if (message.result.length || message.error.length) // a response, although this server sends no requests
        return;
    g_autofree char *id = is_valid_id(message.id) ? g_strndup(message.id.data, message.id.length) : NULL;
    if (!id || !has_method || g_hash_table_contains(service->requests, id)) {
        write_error(responses, id ? id : "null", RPC_INVALID_REQUEST,
                    "A request needs a method, and an id that is not in use", NULL);
        return;
    }
    McpRequest *request = g_new(McpRequest, 1);
    *request = (McpRequest){g_rc_box_acquire(responses), .id = g_steal_pointer(&id)};
    g_hash_table_insert(service->requests, request->id, request);
    dispatch_request(request, message.method, params);
}

static void handle_line(McpService *service) {
    ResponseGroup *responses = g_rc_box_new(ResponseGroup);
    *responses = (ResponseGroup){service, .text = g_string_new(NULL)};
    g_autoptr(Error) error = NULL;
    Slice value;
    if (service->is_line_too_long) {
        write_error(responses, "null", RPC_INVALID_REQUEST, "A message may take 16 MB at most", NULL);
    } else if (!json_check(slice_from_buffer(service->line), &value, &error)) {
        write_error(responses, "null", RPC_PARSE_ERROR, error->message, NULL);
    } else if (json_get_kind(value) == JSON_ARRAY && json_next((JsonCursor[]){json_iterate(value)})) {
        responses->is_batch = true;
        for (JsonCursor item = json_iterate(value); json_next(&item);)
            handle_message(responses, item.value);
    } else {
        handle_message(responses, value);
    }
    release_responses(responses);
}

void mcp_service_feed(McpService *service, Slice bytes) {
    GString *line = service->line;
    while (bytes.length) {
        const char *end = memchr(bytes.data, '\n', bytes.length);
        size_t length = end ? (size_t)(end + 1 - bytes.data) : bytes.length;
        service->is_line_too_long |= line->len + length > MAX_LINE_BYTES;
        slice_append(line, (Slice){bytes.data, service->is_line_too_long ? 0 : length});
        bytes = (Slice){bytes.data + length, bytes.length - length};
        if (!end)
            return;
        if (service->is_line_too_long || strspn(line->str, " \t\r\n") < line->len)
            handle_line(service);
        g_string_truncate(line, 0);
        service->is_line_too_long = false;
    }
}
