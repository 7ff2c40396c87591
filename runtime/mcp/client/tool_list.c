#include "mcp/client/tool_list.h"

#include "config/provider.h"
#include "mcp/client/header_mapping.h"
#include "mcp/mcp_message.h"
#include "mcp/schema.h"

struct ToolList {
    char *source; // the JSON text that each tool's slices point into
    GString *json;
    GPtrArray *names;
    GHashTable *by_name;
    SchemaPatterns *patterns;
    bool is_read_only;
};

static void tool_free(void *data) {
    Tool *tool = data;
    g_free(tool->name);
    g_clear_pointer(&tool->header_mappings, g_ptr_array_unref);
    g_free(tool);
}

static Tool *parse_tool(Slice definition, bool is_stateless) {
    Slice name, task_support;
    if (!json_get_member(definition, "name", &name) || json_get_kind(name) != JSON_STRING ||
        (json_find(definition, "execution.taskSupport", &task_support) &&
         json_string_is(task_support, "required")))
        return NULL;
    Tool *tool = g_new(Tool, 1);
    *tool = (Tool){.name = json_to_text(name), .definition = definition};
    if (!json_get_member(definition, "inputSchema", &tool->schema))
        tool->schema = slice_from_string("{}");
    if (is_stateless && !header_mappings_parse(tool->schema, &tool->header_mappings))
        g_clear_pointer(&tool, tool_free);
    return tool;
}

static void add_tool(ToolList *tools, Tool *tool) {
    if (tool_list_find(tools, tool->name)) {
        tool_free(tool);
        return;
    }
    slice_append(g_string_append(tools->json, tools->names->len ? "," : ""), tool->definition);
    g_ptr_array_add(tools->names, tool->name);
    g_hash_table_insert(tools->by_name, tool->name, tool);
    tools->is_read_only &= tool_has_annotation(tool->definition, "readOnlyHint");
}

ToolList *tool_list_new(Slice list, bool is_stateless) {
    ToolList *tools = g_new(ToolList, 1);
    *tools = (ToolList){
        .source = g_strndup(list.data, list.length),
        .json = g_string_new("["),
        .names = g_ptr_array_new_null_terminated(16, NULL, true),
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, tool_free),
        .patterns = schema_patterns_new(),
        .is_read_only = true,
    };
    for (JsonCursor item = json_iterate(slice_from_string(tools->source)); json_next(&item);) {
        Tool *tool = parse_tool(item.value, is_stateless);
        if (tool)
            add_tool(tools, tool);
    }
    g_string_append_c(tools->json, ']');
    return tools;
}

void tool_list_free(ToolList *tools) {
    g_hash_table_unref(tools->patterns);
    g_hash_table_unref(tools->by_name);
    g_ptr_array_unref(tools->names);
    g_string_free(tools->json, true);
    g_free(tools->source);
    g_free(tools);
}

Slice tool_list_get_json(const ToolList *tools) {
    return slice_from_buffer(tools->json);
}

const char *const *tool_list_get_names(const ToolList *tools) {
    return (const char *const *)tools->names->pdata;
}

bool tool_list_is_read_only(const ToolList *tools) {
    return tools->is_read_only;
}

const Tool *tool_list_find(const ToolList *tools, const char *name) {
    return g_hash_table_lookup(tools->by_name, name);
}

const Tool *tool_list_validate_call(ToolList *tools, const char *name, Slice arguments, Error **error) {
    const Tool *tool = tool_list_find(tools, name);
    if (tool)
        return schema_check(tool->schema, arguments, tools->patterns, error) ? tool : NULL;
    error_propagate(
        error, error_append_suggestion(error_new(ERROR_INVALID_INPUT, "the server has no tool `%s`", name),
                                       name, tool_list_get_names(tools)));
    return NULL;
}

struct curl_slist *tool_add_headers(const Tool *tool, Slice arguments, struct curl_slist *headers) {
    headers = mcp_message_add_encoded_header(headers, "Mcp-Name", slice_from_string(tool->name));
    return tool->header_mappings ? header_mappings_apply(tool->header_mappings, arguments, headers) : headers;
}
