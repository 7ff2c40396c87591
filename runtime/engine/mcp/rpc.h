// State shared by the stages for calls to MCP servers.
//
// A tool call waits in its RemoteServer until discovery has found the protocol revision and the tools.
// Discovery uses control requests: free calls of the provider's `tool_list` that pass through the same stages
// and are owned by the RemoteServer.
#pragma once

#include "engine/pipeline.h"
#include "mcp/client/tool_list.h"
#include "mcp/mcp_message.h"

// Annotations and schemas can change without making any call fail, so the TTL of a tool list is capped.
#define MAX_TOOL_LIST_TTL DAY

// This process's client state for one provider's MCP server.
typedef struct {
    Engine *engine;
    const Provider *provider;
    int64_t last_id;
    GQueue waiting;               // calls that wait for discovery
    GPtrArray *detached_requests; // control requests that nothing waits for

    McpProtocolState protocol;
    bool is_connected;             // else `protocol` only selects the handshake to try first
    char *credential_id;           // a digest of the credential
    uint64_t identity;             // of the OAuth session, which is part of `credential_id`
    ToolList *tools;               // or NULL
    Time expires_at;               // of `tools`
    Duration fresh_until;          // monotonic; after that `tools` may be out of date
    uint64_t discovery_generation; // the number of successful discoveries
    bool has_warned_of_redirect;

    // During discovery:
    Call *discovery_request;
    McpProtocolState pending_protocol;
    bool must_list, has_probed, has_sent_initialize;
    GString *tool_list_json; // the tools of the pages so far, without the closing bracket
    int page_count;
    Duration ttl; // the minimum over the pages so far
} RemoteServer;

// What a failure indicates about the cached state of the server.
typedef enum {
    MISMATCH_NONE,
    MISMATCH_POSSIBLE, // the tool or the revision may have changed
    MISMATCH_PROTOCOL, // this and the next: rejected before the request reached a tool
    MISMATCH_SESSION,
} ProtocolMismatch;

// The body of the call's HttpRequest holds the params or, for a tool, the arguments. The JSON-RPC message is
// encoded again for each attempt.
struct Rpc {
    RemoteServer *server;
    const char *method; // NULL for a control request that sends its body, if any, unchanged
    bool is_control_request;
    bool is_request; // not a notification, so it has a response
    int recovery_count, round_count;
    GString *continuation; // the members that the last round adds to the params

    // Of the last attempt:
    McpProtocolState protocol;
    uint64_t discovery_generation;
    int64_t id;
    GString *message;
    struct curl_slist *headers;
    GString *result; // holds the response body, unless that is part of the transfer's
    ProtocolMismatch mismatch;
    bool needs_continuation; // the result was `input_required`
    bool has_list_changed;   // the server sent notifications/tools/list_changed
};

// rpc.c
Rpc *rpc_new(RemoteServer *server, const char *method);
void rpc_free(Rpc *rpc);

static inline bool call_is_control_request(const Call *call) {
    return call->rpc && call->rpc->is_control_request;
}

static inline bool call_lists_tools(const Call *call) {
    return call->operation && call->operation == call->operation->provider->tool_list;
}

// Whether the last attempt was rejected before it reached a tool, because of its URL, revision or session.
static inline bool rpc_was_rejected_early(const Call *call) {
    bool has_moved = call->attempt_result.location && call->transfer.status >= 307;
    return call->rpc && (has_moved || call->rpc->mismatch >= MISMATCH_PROTOCOL);
}

// Whether the next request counts as the same attempt.
static inline bool rpc_is_unfinished(const Call *call) {
    return rpc_was_rejected_early(call) || (call->rpc && call->rpc->needs_continuation);
}

// Sets the JSON-RPC message and the headers of a request that is about to be sent.
void rpc_encode_request(Call *call, TransferRequest *request);

// Sends notifications/cancelled for the call, if its protocol revision and method need it.
void rpc_send_cancellation(Call *call);

// unwrap.c

// Replaces the response body with the tool's data or the failure details. Returns an error if the body is not
// a usable result.
Error *rpc_unwrap(Call *call);

// Whether a rule of `errors` applies to the unwrapped response.
bool rpc_rule_applies(const Call *call, const ErrorRule *rule);

// Sets `code` for a JSON-RPC or tool failure. Returns false if the HTTP status should determine the code
// instead.
bool rpc_get_error_code(const Call *call, ErrorCode *code);

// After classification: sets `mismatch`, and cancels a request that timed out or was aborted.
void rpc_on_classified(Call *call);

// remote_server.c

// Returns the server of a call that has its credentials, creating it on first use.
RemoteServer *remote_server_get(const Call *call);

// Whether the tools were listed in the last few seconds, and whether the list is unexpired.
bool remote_server_is_fresh(const RemoteServer *server);
bool remote_server_has_valid_tools(const RemoteServer *server);

// Expires the tool list, so that this and later runs fetch it again before their next call.
void remote_server_invalidate_tools(RemoteServer *server);

// Queues `call` until a discovery has finished. `must_list` makes that discovery list the tools.
void remote_server_defer_call(RemoteServer *server, Call *call, bool must_list);

// Applies `pending_protocol` and any new tool list and dispatches the waiting calls or, with `error`, fails
// them.
void remote_server_finish_discovery(RemoteServer *server, const Error *error);

// Ends the sessions that are not persisted, and waits briefly for the detached requests.
void remote_servers_close(Engine *engine);

// discover.c: sends control requests until it can call remote_server_finish_discovery.
void discover_server(RemoteServer *server);

// dispatch.c

// Dispatches a call that remote_server_defer_call has queued.
void dispatch_deferred_call(Call *call);

// After a settled attempt: resubmits the call for a continuation or after a protocol mismatch. Returns
// whether it did.
bool rpc_try_resubmit(Call *call);

// control_request.c. `params` is a JSON object.
Call *control_request_start(RemoteServer *server, McpProtocolState protocol, const char *method, Slice params,
                            CallFinishedCallback *finished);

// Starts a control request with one attempt, whose result is discarded. If `method` is NULL, `body` is a
// complete message or, if it is empty, the request ends the session.
void control_request_start_detached(RemoteServer *server, McpProtocolState protocol, const char *method,
                                    Slice body);
