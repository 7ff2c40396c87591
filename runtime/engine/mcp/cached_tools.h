// Reads the cached tool list of a provider's MCP server, for help and completion. It needs no network or
// credential.
#pragma once

#include "config/provider.h"
#include "db/store.h"
#include "mcp/client/tool_list.h"

// The server's last tool list, of any age, or NULL if none is stored. The caller frees it. For a current
// list, call the provider's `tool_list` operation.
ToolList *tools_load_cached(Store *store, const Provider *provider);

// Appends the same as a JSON array, which is empty if there are none.
void tools_write_cached_json(Store *store, const Provider *provider, GString *out);
