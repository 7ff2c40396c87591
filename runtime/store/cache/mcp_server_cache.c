#include "store/cache/mcp_server_cache.h"

#include "db/query.h"

// A digest, since a URL may hold a secret.
static char *compute_cache_key(const Provider *provider) {
    g_autofree char *identity = g_strjoin("\n", provider->name, provider->mcp, provider->account, NULL);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
}

// A session id may act as a credential, so with a shared store it is kept in a file on this machine.
static char *get_session_path(const char *key, const McpServerCache *cache) {
    g_autofree char *identity = g_strjoin("\n", key, cache->credential_id, cache->version, NULL);
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    return g_build_filename(g_get_user_state_dir(), "ration", "sessions", name, NULL);
}

static void read_session(const char *key, McpServerCache *cache) {
    g_autofree char *path = get_session_path(key, cache), *session = NULL;
    if (g_file_get_contents(path, &session, NULL, NULL)) {
        g_free(cache->session);
        cache->session = g_steal_pointer(&session);
    }
}

static void write_session(const char *key, const McpServerCache *cache) {
    g_autofree char *path = get_session_path(key, cache), *directory = g_path_get_dirname(path);
    g_mkdir_with_parents(directory, 0700);
    g_file_set_contents_full(path, cache->session, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL);
}

static void read_cache_row(Store *store, const char *key, McpServerCache *cache) {
    g_auto(Rows) rows = store_query(
        store,
        "SELECT version, has_sessions, session, owner, tools, expires_at FROM servers WHERE digest = ?1",
        TEXT(key));
    if (rows_next(&rows))
        *cache = (McpServerCache){
            .version = g_strdup(rows_get_text(&rows, 0)),
            .has_sessions = rows_get_integer(&rows, 1),
            .session = g_strdup(rows_get_text(&rows, 2)),
            .credential_id = g_strdup(rows_get_text(&rows, 3)),
            .tools = g_strdup(rows_get_text(&rows, 4)),
            .expires_at = rows_get_integer(&rows, 5),
        };
}

bool mcp_server_cache_load(Store *store, const Provider *provider, McpServerCache *cache) {
    g_autofree char *key = compute_cache_key(provider);
    *cache = (McpServerCache){0};
    store_begin_reading(store);
    read_cache_row(store, key, cache);
    if (cache->has_sessions && store_is_shared(store))
        read_session(key, cache);
    return store_commit(store, false, NULL) && cache->version;
}

void mcp_server_cache_save(Store *store, const Provider *provider, const McpServerCache *cache) {
    g_autofree char *key = compute_cache_key(provider);
    if (cache->has_sessions && store_is_shared(store))
        write_session(key, cache);
    store_begin(store);
    store_execute(store,
                  "INSERT INTO servers (digest, version, has_sessions, session, owner, tools, expires_at)"
                  " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (digest) DO UPDATE SET"
                  " version = ?2, has_sessions = ?3, session = ?4, owner = ?5, tools = ?6, expires_at = ?7",
                  TEXT(key), TEXT(cache->version), INTEGER(cache->has_sessions),
                  TEXT(store_is_shared(store) ? "" : cache->session), TEXT(cache->credential_id),
                  TEXT(cache->tools), INTEGER(cache->expires_at));
    store_commit(store, false, NULL);
}

void mcp_server_cache_clear(McpServerCache *cache) {
    g_free(cache->version);
    g_free(cache->session);
    g_free(cache->credential_id);
    g_free(cache->tools);
    *cache = (McpServerCache){0};
}
