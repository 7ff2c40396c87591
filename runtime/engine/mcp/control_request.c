// MCP control requests: all requests other than tool calls, such as discovery, cancellation and session
// close.
#include "base/text.h"
#include "engine/mcp/rpc.h"

// Also bounds how long a run waits at exit for each detached request.
#define DETACHED_REQUEST_TIMEOUT (2 * SECOND)

static Call *create_control_request(RemoteServer *server, McpProtocolState protocol, const char *method,
                                    Slice body, CallFinishedCallback *finished) {
    const Operation *operation = server->provider->tool_list;
    Call *call = call_new(server->engine, &(CallRequest){0}, finished, server);
    call->operation = operation;
    call->is_idempotent = true;
    call->timeout = operation->timeout;
    call->request = (HttpRequest){
        .operation = operation,
        .method = g_strdup(body.length ? "POST" : "DELETE"),
        .url = g_string_new(server->provider->mcp),
        .body = body.length ? text_copy(body) : NULL,
        .charge = charge_new(operation, (Slice){0}),
    };
    call->rpc = rpc_new(server, method);
    call->rpc->is_control_request = true;
    mcp_protocol_assign(&call->rpc->protocol, protocol);
    return call;
}

static void submit_request(Call *call) {
    Error *error = NULL;
    if (attach_credentials(call, &error))
        admission_queue_push(call->engine->admission_queue, call);
    else
        call_fail(call, error);
}

Call *control_request_start(RemoteServer *server, McpProtocolState protocol, const char *method, Slice params,
                            CallFinishedCallback *finished) {
    Call *call = create_control_request(server, protocol, method, params, finished);
    submit_request(call);
    return call;
}

static void on_detached_finished(void *data) {
    Call *call = data;
    g_ptr_array_remove_fast(call->rpc->server->detached_requests, call);
}

void control_request_start_detached(RemoteServer *server, McpProtocolState protocol, const char *method,
                                    Slice body) {
    Call *call = create_control_request(server, protocol, method, body, on_detached_finished);
    call->data = call;
    call->timeout = DETACHED_REQUEST_TIMEOUT;
    call->is_stopping = true;
    g_ptr_array_add(server->detached_requests, call);
    submit_request(call);
}
