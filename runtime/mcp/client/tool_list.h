// The parsed result of an MCP server's `tools/list`.
#pragma once

#include <curl/curl.h>

#include "format/json/scan.h"

typedef struct ToolList ToolList;

// Owned by its ToolList.
typedef struct {
    char *name;
    Slice definition;
    Slice schema;               // of its arguments
    GPtrArray *header_mappings; // the arguments that are copied to headers, or NULL
} Tool;

// Copies `list`, a validated JSON array of tool definitions. Omits the tools that this client must not call:
// those that require task support or, if `is_stateless`, have an invalid `x-mcp-header`.
ToolList *tool_list_new(Slice list, bool is_stateless);
void tool_list_free(ToolList *tools);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ToolList, tool_list_free)

// Returns the JSON array of the accepted definitions. It is NUL-terminated.
Slice tool_list_get_json(const ToolList *tools);

// NULL-terminated, in the server's order.
const char *const *tool_list_get_names(const ToolList *tools);

// Whether every tool has the `readOnlyHint` annotation.
bool tool_list_is_read_only(const ToolList *tools);

// NULL if there is none of that name.
const Tool *tool_list_find(const ToolList *tools, const char *name);

// Returns the tool `name` if it is listed and `arguments` match its schema. Otherwise fails with
// invalid_input and a message that lists the valid names.
const Tool *tool_list_validate_call(ToolList *tools, const char *name, Slice arguments, Error **error);

// Adds the headers that a stateless call of the tool needs.
struct curl_slist *tool_add_headers(const Tool *tool, Slice arguments, struct curl_slist *headers);
