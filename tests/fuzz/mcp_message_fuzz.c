// Whatever an MCP server says, all that is made of it is JSON, and no header gets a line of the server's own.
#include "fuzz.h"

#include "mcp/client/tool_list.h"
#include "mcp/client/tool_result.h"
#include "mcp/mcp_message.h"

static void check_failure(const GString *failure) {
    Slice object = assert_json(slice_from_buffer(failure)), candidates;
    ErrorCode code;
    g_assert_cmpint(json_get_kind(object), ==, JSON_OBJECT);
    g_assert_true(!tool_failure_parse_code(object, &code) || code < ERROR_OUTCOME_UNKNOWN);
    g_autoptr(GString) more = g_string_new(NULL);
    tool_failure_write_with_candidates(more, object);
    g_assert_true(json_get_member(assert_json(slice_from_buffer(more)), "candidates", &candidates));
}

static void check_result(Slice value) {
    ToolResult result = tool_result_parse(value);
    g_autoptr(GString) out = g_string_new(NULL);
    Slice data;
    if (tool_result_extract_data(&result, out, &data))
        assert_json(data);
    tool_result_write_failure(g_string_truncate(out, 0), &result);
    check_failure(out);
    if (mcp_message_write_continuation(g_string_assign(out, "{\"name\":\"\""), value, NULL))
        assert_json(slice_from_buffer(g_string_append_c(out, '}')));
}

static void check_tools(Slice list, Slice arguments) {
    g_autoptr(ToolList) tools = tool_list_new(list, true);
    assert_json(tool_list_get_json(tools));
    for (const char *const *name = tool_list_get_names(tools); *name; name++) {
        struct curl_slist *headers = tool_add_headers(tool_list_find(tools, *name), arguments, NULL);
        for (struct curl_slist *header = headers; header; header = header->next)
            for (const char *at = header->data; *at; at++)
                g_assert_true(g_ascii_isprint(*at));
        curl_slist_free_all(headers);
    }
}

static void fuzz(Slice input) {
    Slice value, list, echoed, arguments = slice_from_string("{}");
    g_free(mcp_message_parse_tool_call(input, &arguments));
    if (!json_check(input, &value, NULL))
        return;
    McpMessage message = mcp_message_parse(value);
    g_assert_true(!message.id.length || !mcp_message_is_response_to(&message, 1) ||
                  !mcp_message_is_response_to(&message, 2));
    g_autoptr(GString) out = g_string_new(NULL);
    if (message.id.length) {
        mcp_message_write_response(out, value);
        g_assert_true(json_get_member(assert_json(slice_from_buffer(out)), "id", &echoed));
        assert_same(echoed, message.id);
    }
    if (message.error.length) {
        tool_result_write_rpc_failure(g_string_truncate(out, 0), message.error);
        check_failure(out);
    }
    if (message.result.length)
        check_result(message.result);
    json_get_member(value, "arguments", &arguments);
    if (json_find(value, "result.tools", &list) && json_get_kind(list) == JSON_ARRAY)
        check_tools(list, arguments);
}
