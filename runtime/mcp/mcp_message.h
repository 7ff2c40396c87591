// Serializes and parses MCP's JSON-RPC messages, and builds their HTTP headers.
#pragma once

#include <curl/curl.h>

#include "base/version.h"
#include "format/json/scan.h"

#define MCP_STATELESS_VERSION "2026-07-28"
#define MCP_LATEST_HANDSHAKE_VERSION "2025-11-25"
#define MCP_META_PREFIX "io.modelcontextprotocol/"
#define MCP_IMPLEMENTATION_INFO "{\"name\":\"ration\",\"version\":\"" RATION_VERSION "\"}"

enum {
    RPC_RESOURCE_NOT_FOUND = -32002,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_VERSION = -32022,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_PARSE_ERROR = -32700,
};

// The protocol version and session negotiated with one server. The zero value is used to send `initialize`.
typedef struct {
    const char *version; // from mcp_find_version
    char *session_id;    // a GRefString, or NULL
} McpProtocolState;

// Returns the static string for the protocol version `name`, or NULL if that version is not supported.
const char *mcp_find_version(const char *name);

bool mcp_protocol_is_stateless(McpProtocolState protocol);
bool mcp_protocol_equal(McpProtocolState a, McpProtocolState b);

// Copies `value` to `*protocol`, acquiring its session id. Assigning the zero value releases the session id.
void mcp_protocol_assign(McpProtocolState *protocol, McpProtocolState value);

// Appends a request or, with an `id` of 0, a notification. `params` is a JSON object.
void mcp_message_write_request(GString *out, McpProtocolState protocol, int64_t id, const char *method,
                               Slice params);

// Appends the params of `initialize`.
void mcp_message_write_initialize_params(GString *out);

// Appends the response to a request from the server.
void mcp_message_write_response(GString *out, Slice request);

// Appends the extra members of `params` that continue a call after an `input_required` result.
bool mcp_message_write_continuation(GString *out, Slice result, Error **error);

// Returns a new list of the HTTP headers for a message. `method` is NULL for a response.
struct curl_slist *mcp_message_build_headers(McpProtocolState protocol, const char *method);

// Appends the header `name` with the value `text`, base64-encoded if it is not valid as a header value.
struct curl_slist *mcp_message_add_encoded_header(struct curl_slist *headers, const char *name, Slice text);

// The members of a JSON-RPC message. Absent members are empty.
typedef struct {
    Slice id, method, result, error;
} McpMessage;

McpMessage mcp_message_parse(Slice value);

// If `text` is a `tools/call` request, returns the tool's name as a new string and sets `*arguments` if the
// request has any. Otherwise returns NULL.
char *mcp_message_parse_tool_call(Slice text, Slice *arguments);

// Whether `message` is the response to the request `id`, or an error response without an id.
bool mcp_message_is_response_to(const McpMessage *message, int64_t id);
