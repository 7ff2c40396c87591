// Queues calls for admission. An MCP tool call first needs the server's protocol revision and valid
// arguments.
#include "config/assumed_names.h"
#include "engine/mcp/rpc.h"

enum { MAX_RECOVERIES = 2 };

static void serve_tool_list(Call *call, const ToolList *tools) {
    GString *list = call->rpc->result;
    slice_append(list, tool_list_get_json(tools));
    call->response = (Response){
        .status = 200,
        .headers = slice_from_string(""),
        .url = call->request.url->str,
        .is_json = true,
        .body = slice_from_buffer(list),
        .source = call->rpc->server->discovery_generation ? "network" : "cache",
    };
    call_succeed(call);
}

static bool has_usable_tool_list(const Call *call) {
    const RemoteServer *server = call->rpc->server;
    const EngineOptions *options = &call->engine->options;
    if (options->offline)
        return server->tools;
    bool refreshes = call->reuse.refreshes || (options->refresh && !server->discovery_generation);
    return refreshes ? remote_server_is_fresh(server) : remote_server_has_valid_tools(server);
}

static void dispatch_list(Call *call) {
    if (has_usable_tool_list(call))
        serve_tool_list(call, call->rpc->server->tools);
    else if (call->engine->options.offline)
        call_fail(call,
                  error_new(ERROR_NOT_RECORDED, "no list of tools is stored, and the run is --offline"));
    else
        remote_server_defer_call(call->rpc->server, call, true);
}

// A tool that is idempotent only by its annotations could not be coalesced before its definition was known.
static void submit_tool_call(Call *call, const Tool *tool) {
    bool was_idempotent = call->is_idempotent;
    call->is_idempotent = tool_is_idempotent(call->operation, tool->definition);
    call->is_write =
        !call->operation->is_idempotent && !tool_has_annotation(tool->definition, "readOnlyHint");
    if (was_idempotent || call->transfer.sent_at || !coalesce_try_join(call))
        admission_queue_push(call->engine->admission_queue, call);
}

// Only a freshly fetched tool list may reject a call.
static void dispatch_tool(Call *call) {
    RemoteServer *server = call->rpc->server;
    if (!server->is_connected || !remote_server_has_valid_tools(server)) {
        remote_server_defer_call(server, call, false);
        return;
    }
    g_autoptr(Error) error = NULL;
    const Tool *tool = tool_list_validate_call(server->tools, call->operation->tool,
                                               slice_from_buffer(call->request.body), &error);
    if (!tool && !tool_list_find(server->tools, call->operation->tool))
        assumed_names_append_hint(call->operation->provider, call->operation->tool, error);
    if (tool)
        submit_tool_call(call, tool);
    else if (remote_server_is_fresh(server))
        call_fail(call, g_steal_pointer(&error));
    else
        remote_server_defer_call(server, call, true);
}

// A plan sends no discovery requests and uses the cached tool list.
static void dispatch_planned(Call *call) {
    ToolList *tools = call->rpc->server->tools;
    if (tools && call_lists_tools(call)) {
        serve_tool_list(call, tools);
        return;
    }
    bool has_placeholder = !call->request.body || !call->request.body->len;
    if (!tools || has_placeholder) {
        admission_queue_push(call->engine->admission_queue, call);
        return;
    }
    Error *error = NULL;
    const Tool *tool =
        tool_list_validate_call(tools, call->operation->tool, slice_from_buffer(call->request.body), &error);
    if (tool)
        submit_tool_call(call, tool);
    else
        call_fail(call, error);
}

void dispatch_call(Call *call) {
    if (call->is_raw || !operation_is_mcp(call->operation)) {
        admission_queue_push(call->engine->admission_queue, call);
        return;
    }
    if (!call->rpc)
        call->rpc = rpc_new(remote_server_get(call), "tools/call");
    if (call->engine->options.plan)
        dispatch_planned(call);
    else if (call_lists_tools(call))
        dispatch_list(call);
    else
        dispatch_tool(call);
}

// Keeps the server's error, unless the new tool list gives a validation error, or the protocol state has
// changed and the call can be resent.
static void revalidate_arguments(Call *call) {
    const RemoteServer *server = call->rpc->server;
    Error *error = NULL;
    if (!tool_list_validate_call(server->tools, call->operation->tool, slice_from_buffer(call->request.body),
                                 &error))
        call_fail(call, error);
    else if (call->transfer.status >= 400 && !mcp_protocol_equal(call->rpc->protocol, server->protocol))
        dispatch_tool(call);
    else
        call_fail(call, g_steal_pointer(&call->attempt_result.error));
}

void dispatch_deferred_call(Call *call) {
    bool is_possible_mismatch = call->rpc->mismatch == MISMATCH_POSSIBLE;
    call->rpc->mismatch = MISMATCH_NONE;
    if (is_possible_mismatch)
        revalidate_arguments(call);
    else
        dispatch_call(call);
}

static void handle_server_changes(Call *call) {
    Rpc *rpc = call->rpc;
    RemoteServer *server = rpc->server;
    if (rpc->has_list_changed && server->is_connected)
        remote_server_invalidate_tools(server);
    rpc->has_list_changed = false;
    if (!call->attempt_result.location || !rpc_was_rejected_early(call) || server->has_warned_of_redirect)
        return;
    log_line(
        call->engine->context->log,
        "warning: %s redirects each tool call to %.200s, at the cost of a request; set `mcp` to that URL",
        server->provider->name, call->attempt_result.location);
    server->has_warned_of_redirect = true;
}

bool rpc_try_resubmit(Call *call) {
    Rpc *rpc = call->rpc;
    RemoteServer *server = rpc->server;
    bool is_outdated = rpc->discovery_generation !=
                       server->discovery_generation; // a discovery has finished since it was sent
    if (!rpc->is_control_request)
        handle_server_changes(call);
    if (rpc->needs_continuation && !call->is_stopping) {
        admission_queue_push(call->engine->admission_queue, call);
        return true;
    }
    if (!rpc->mismatch || call->is_stopping || !call->request.body ||
        rpc->recovery_count++ == MAX_RECOVERIES ||
        (rpc->mismatch == MISMATCH_POSSIBLE && !is_outdated && remote_server_is_fresh(server)))
        return false;
    if (is_outdated) {
        dispatch_deferred_call(call);
        return true;
    }
    server->is_connected &= rpc->mismatch != MISMATCH_SESSION;
    remote_server_defer_call(server, call, rpc->mismatch != MISMATCH_SESSION);
    return true;
}
