// The operations of an MCP server that are implicit, with no entry in `operations`.
#include "config/paging.h"
#include "config/parse/read.h"
#include "format/json/scan.h"

static Operation *tool_new(const Provider *provider, const char *name) {
    Fields empty_fields = fields_open(NULL, "");
    Operation *tool = operation_read(&empty_fields, name, provider, NULL);
    fields_close(&empty_fields, NULL);
    return tool;
}

void provider_init_tools(Provider *provider) {
    if (!provider->mcp)
        return;
    provider->implicit_tools = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, operation_free);
    Operation *list = provider->tool_list = tool_new(provider, "tools/list");
    g_clear_pointer(&list->tool, g_free);
    g_clear_pointer(&list->pages, pages_free);
    for (guint i = list->costs->len; i-- > 0;) {
        const Limit *limit = g_array_index(list->costs, Cost, i).limit;
        if (!limit->counts_all || !limit_counts_every_call(limit))
            g_array_remove_index(list->costs, i);
    }
    list->is_free = list->is_idempotent = true;
}

void provider_clear_tools(Provider *provider) {
    g_clear_pointer(&provider->implicit_tools, g_hash_table_unref);
    g_clear_pointer(&provider->tool_list, operation_free);
}

const Operation *provider_get_tool(const Provider *provider, const char *name) {
    if (!provider->mcp)
        return NULL;
    const Operation *same_name_operation = provider_get_operation(provider, name);
    if (same_name_operation && g_strcmp0(same_name_operation->tool, name) == 0)
        return same_name_operation;
    for (guint i = 0; i < provider->operations->len; i++) {
        const Operation *operation = g_ptr_array_index(provider->operations, i);
        if (g_strcmp0(operation->tool, name) == 0)
            return operation;
    }
    Operation *tool = g_hash_table_lookup(provider->implicit_tools, name);
    if (!tool) {
        tool = tool_new(provider, name);
        g_hash_table_insert(provider->implicit_tools, tool->name, tool);
    }
    return tool;
}

bool tool_has_annotation(Slice definition, const char *annotation) {
    JsonMatch match = json_follow(definition, NULL, (const char *const[]){"annotations", annotation, NULL});
    return match.found && json_get_kind(match.value) == JSON_TRUE;
}

bool tool_is_idempotent(const Operation *tool, Slice definition) {
    return tool->is_idempotent ||
           (tool->is_idempotent_if_annotated && (tool_has_annotation(definition, "readOnlyHint") ||
                                                 tool_has_annotation(definition, "idempotentHint")));
}

const Operation *provider_get_operation_or_tool(const Provider *provider, const char *name) {
    const Operation *operation = provider_get_operation(provider, name);
    return operation ? operation : provider_get_tool(provider, name);
}
