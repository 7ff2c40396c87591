// The MCP part of classification: extracts the response from its JSON-RPC message and tool result.
#include "engine/mcp/rpc.h"
#include "mcp/client/tool_result.h"

enum { MAX_CONTINUATION_ROUNDS = 8 };

static bool find_response_message(Slice body, int64_t id, McpMessage *rpc_response) {
    if (json_get_kind(body) != JSON_ARRAY) {
        *rpc_response = mcp_message_parse(body);
        return mcp_message_is_response_to(rpc_response, id);
    }
    for (JsonCursor message = json_iterate(body); json_next(&message);)
        if (json_get_kind(message.value) == JSON_OBJECT &&
            find_response_message(message.value, id, rpc_response))
            return true;
    return false;
}

static bool is_success(int status) {
    return status >= 200 && status < 300;
}

// Points the response body at rpc->result, which holds the failure details.
static void set_rpc_failure(Call *call) {
    call->response.body = slice_from_buffer(call->rpc->result);
    call->attempt_result.is_rpc_failure = true;
}

static Error *prepare_continuation(Call *call, Slice result) {
    Rpc *rpc = call->rpc;
    Error *error = NULL;
    if (++rpc->round_count > MAX_CONTINUATION_ROUNDS)
        return error_new(ERROR_BAD_RESPONSE, "the tool asked for more input %d times", rpc->round_count);
    if (call->is_stopping)
        return error_new(ERROR_CANCELLED, "cancelled before the tool had finished");
    rpc->needs_continuation =
        mcp_message_write_continuation(g_string_truncate(rpc->continuation, 0), result, &error);
    return error;
}

static Error *unwrap_result(Call *call, Slice value) {
    Response *response = &call->response;
    ToolResult result = tool_result_parse(value);
    if (json_get_kind(value) != JSON_OBJECT)
        return error_new(ERROR_BAD_RESPONSE, "the result is %s, not an object",
                         json_get_kind_name(json_get_kind(value)));
    if (result.type.length && json_string_is(result.type, "input_required"))
        return prepare_continuation(call, value);
    if (result.type.length && !json_string_is(result.type, "complete"))
        return error_new(ERROR_BAD_RESPONSE, "the result has a `resultType` that Ration does not know");
    if (result.is_error) {
        tool_result_write_failure(call->rpc->result, &result);
        set_rpc_failure(call);
        return NULL;
    }
    response->is_json = tool_result_extract_data(&result, call->rpc->result, &response->body);
    if (!response->is_json && call->operation->format == FORMAT_JSON)
        return error_new(ERROR_BAD_RESPONSE, "the result should be JSON, but is text");
    return NULL;
}

Error *rpc_unwrap(Call *call) {
    Rpc *rpc = call->rpc;
    Response *response = &call->response;
    McpMessage rpc_response;
    g_string_truncate(rpc->result, 0);
    rpc->needs_continuation = false;
    response->is_json = json_check(response->body, &response->body, NULL);
    if (!response->is_json)
        response->body = slice_from_buffer(call->transfer.body);
    if (!rpc->is_request)
        return NULL;
    bool has_rpc_response =
        response->is_json && find_response_message(response->body, rpc->id, &rpc_response);
    if (has_rpc_response && rpc_response.error.length && json_get_kind(rpc_response.error) == JSON_OBJECT) {
        tool_result_write_rpc_failure(rpc->result, rpc_response.error);
        set_rpc_failure(call);
    } else if (!is_success(response->status)) {
        return NULL;
    } else if (!has_rpc_response || !rpc_response.result.length) {
        Error *error = response_error_new(
            call, call->is_idempotent ? ERROR_BAD_RESPONSE : ERROR_OUTCOME_UNKNOWN, (Slice){0});
        error_append(error, "; that is not an MCP answer to the request");
        return error;
    } else if (rpc->is_control_request) {
        response->body = rpc_response.result;
    } else {
        return unwrap_result(call, rpc_response.result);
    }
    return NULL;
}

bool rpc_rule_applies(const Call *call, const ErrorRule *rule) {
    if (call->attempt_result.is_rpc_failure || !is_success(call->response.status))
        return !call->rpc->is_control_request || !rule->limit; // few limits apply to control requests
    return !call->rpc->is_control_request && !call->rpc->needs_continuation && (rule->field || rule->header);
}

bool rpc_get_error_code(const Call *call, ErrorCode *code) {
    if (!call->attempt_result.is_rpc_failure)
        return false;
    if (tool_failure_parse_code(call->response.body, code))
        return true;
    *code = tool_failure_map_rpc_code(call->response.body);
    return is_success(call->response.status);
}

static bool body_contains_any(const Call *call, const char *const *phrases) {
    for (; *phrases; phrases++)
        if (strcasestr(call->transfer.body->str, *phrases))
            return true;
    return false;
}

static bool has_rpc_code(const Error *error, int code) {
    return error->provider_code && g_ascii_strtoll(error->provider_code, NULL, 10) == code;
}

static ProtocolMismatch detect_mismatch(const Call *call, const Error *error) {
    // The specification requires a 404, but many servers send a 400.
    static const char *const NO_SESSION[] = {"session id", "session-id", "sessionid", "not initialized",
                                             NULL};
    static const char *const WRONG_REVISION[] = {"protocol version", "protocolVersion", NULL};
    int status = call->response.status;
    if ((status == 404 && call->rpc->protocol.session_id) ||
        (status == 400 && body_contains_any(call, NO_SESSION)))
        return MISMATCH_SESSION;
    if (status == 400 &&
        (has_rpc_code(error, RPC_HEADER_MISMATCH) || has_rpc_code(error, RPC_UNSUPPORTED_VERSION) ||
         body_contains_any(call, WRONG_REVISION)))
        return MISMATCH_PROTOCOL;
    // A tool's `not_found` refers to its data; RPC_METHOD_NOT_FOUND may refer to the tool itself.
    bool is_possible_mismatch =
        error->code == ERROR_INVALID_INPUT || status == 404 || has_rpc_code(error, RPC_METHOD_NOT_FOUND);
    return is_possible_mismatch && !call->attempt_result.rule ? MISMATCH_POSSIBLE : MISMATCH_NONE;
}

void rpc_on_classified(Call *call) {
    Rpc *rpc = call->rpc;
    Error *error = call->attempt_result.error;
    const Transfer *transfer = &call->transfer;
    bool is_error_response = call->attempt_result.error && error->status;
    rpc->needs_continuation &= !error && !call->attempt_result.location;
    rpc->mismatch =
        is_error_response && !rpc->is_control_request ? detect_mismatch(call, error) : MISMATCH_NONE;
    if (transfer->sent_at && (transfer->result == TRANSFER_TIMED_OUT || transfer->result == TRANSFER_ABORTED))
        rpc_send_cancellation(call);
    if (!is_error_response)
        return;
    // A session-based server may report the unknown method as an internal error.
    call->attempt_result.is_final |= rpc->is_control_request && is_success(error->status) &&
                                     error->code == ERROR_SERVICE_UNAVAILABLE &&
                                     g_strcmp0(rpc->method, "server/discover") == 0;
    if (error->code == ERROR_AMBIGUOUS && error->details) {
        GString *details = g_string_new(NULL);
        tool_failure_write_with_candidates(details, slice_from_string(error->details));
        g_free(error->details);
        error->details = g_string_free(details, false);
    }
}
