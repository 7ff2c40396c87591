// Cached discovery results of MCP servers, so that the next run need not request them again. Each function
// runs its own transaction.
#pragma once

#include "config/provider.h"
#include "db/store.h"

// Owns its strings.
typedef struct {
    char *version;
    bool has_sessions;
    char *session;       // empty unless a session id was saved
    char *credential_id; // a digest of the credential that the session and the tools belong to
    char *tools;         // a JSON array
    Time expires_at;
} McpServerCache;

// False if there is no entry, or it cannot be read.
bool mcp_server_cache_load(Store *store, const Provider *provider, McpServerCache *cache);

// The cache only saves time, so a failure is ignored. The next charge will report it.
void mcp_server_cache_save(Store *store, const Provider *provider, const McpServerCache *cache);

void mcp_server_cache_clear(McpServerCache *cache);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(McpServerCache, mcp_server_cache_clear)
