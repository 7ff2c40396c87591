// The client state of each MCP server (protocol, session and tool list), in memory and cached in the store.
#include "base/text.h"
#include "engine/mcp/cached_tools.h"
#include "engine/mcp/rpc.h"
#include "store/cache/mcp_server_cache.h"

#define TOOL_LIST_FRESH_DURATION (10 * SECOND)

static ToolList *parse_cached_tools(const McpServerCache *cached) {
    Slice list;
    McpProtocolState protocol = {.version = mcp_find_version(cached->version)};
    return protocol.version && json_check(slice_from_string(cached->tools), &list, NULL)
               ? tool_list_new(list, mcp_protocol_is_stateless(protocol))
               : NULL;
}

ToolList *tools_load_cached(Store *store, const Provider *provider) {
    g_auto(McpServerCache) cached = {0};
    return provider->mcp && mcp_server_cache_load(store, provider, &cached) ? parse_cached_tools(&cached)
                                                                            : NULL;
}

void tools_write_cached_json(Store *store, const Provider *provider, GString *out) {
    g_autoptr(ToolList) tools = tools_load_cached(store, provider);
    slice_append(out, tools ? tool_list_get_json(tools) : slice_from_string("[]"));
}

static void load_cached_state(RemoteServer *server) {
    g_auto(McpServerCache) cached = {0};
    if (!mcp_server_cache_load(ledger_get_store(server->engine->ledger), server->provider, &cached))
        return;
    server->protocol.version = mcp_find_version(cached.version);
    // Another credential may be shown other tools.
    if (!g_str_equal(cached.credential_id, server->credential_id) ||
        !(server->tools = parse_cached_tools(&cached)))
        return;
    server->protocol.session_id = *cached.session ? g_ref_string_new(cached.session) : NULL;
    server->is_connected = *cached.session || !cached.has_sessions;
    server->expires_at = cached.expires_at;
}

// Runs may share a session only if no tool can leave state in it.
static bool is_session_reusable(const RemoteServer *server) {
    const Provider *provider = server->provider;
    return provider->tools_are_idempotent ||
           (!provider->tools_are_non_idempotent && server->tools && tool_list_is_read_only(server->tools));
}

static void save_cached_state(const RemoteServer *server) {
    char *session = server->protocol.session_id;
    const Secrets *secrets = server->engine->context->secrets;
    if (secrets_has_credential(secrets, tool_list_get_json(server->tools)) ||
        (session && secrets_has_credential(secrets, slice_from_string(session))))
        return;
    McpServerCache borrowed = {
        .version = (char *)server->protocol.version,
        .has_sessions = session,
        .session = session && is_session_reusable(server) ? session : "",
        .credential_id = server->credential_id,
        .tools = (char *)tool_list_get_json(server->tools).data,
        .expires_at = server->expires_at,
    };
    mcp_server_cache_save(ledger_get_store(server->engine->ledger), server->provider, &borrowed);
}

// Encodes the credential digest and the OAuth identity, as used in cache keys.
static char *compute_credential_id(const Call *call) {
    Hash parts[] = {call->request.credentials->digest, {.low = call->oauth.identity}};
    return g_base64_encode((const guchar *)parts, sizeof parts);
}

static void server_free(void *data) {
    RemoteServer *server = data;
    mcp_protocol_assign(&server->protocol, (McpProtocolState){0});
    mcp_protocol_assign(&server->pending_protocol, (McpProtocolState){0});
    g_clear_pointer(&server->tools, tool_list_free);
    g_ptr_array_unref(server->detached_requests);
    g_string_free(server->tool_list_json, true);
    g_free(server->credential_id);
    g_free(server);
}

// After a login in another process, the session and the tool list belong to the previous user.
static void reset_on_identity_change(RemoteServer *server, const Call *call) {
    if (server->identity == call->oauth.identity || server->discovery_request)
        return;
    server->identity = call->oauth.identity;
    g_free(server->credential_id);
    server->credential_id = compute_credential_id(call);
    server->is_connected = false;
    server->expires_at = server->fresh_until = 0;
}

RemoteServer *remote_server_get(const Call *call) {
    Engine *engine = call->engine;
    const Provider *provider = call->operation->provider;
    if (!engine->servers)
        engine->servers = g_hash_table_new_full(NULL, NULL, NULL, server_free);
    RemoteServer *server = g_hash_table_lookup(engine->servers, provider);
    if (server) {
        reset_on_identity_change(server, call);
        return server;
    }
    server = g_new(RemoteServer, 1);
    *server = (RemoteServer){
        .engine = engine,
        .provider = provider,
        // Not from the seeded source: processes that share a session must not share ids.
        .last_id = g_random_int_range(0, G_MAXINT32 / 2),
        .detached_requests = g_ptr_array_new_with_free_func((GDestroyNotify)call_free),
        .credential_id = compute_credential_id(call),
        .identity = call->oauth.identity,
        .tool_list_json = g_string_new(NULL),
    };
    g_hash_table_insert(engine->servers, (void *)provider, server);
    load_cached_state(server);
    return server;
}

bool remote_server_is_fresh(const RemoteServer *server) {
    return clock_get_monotonic(server->engine->context->clock) < server->fresh_until;
}

bool remote_server_has_valid_tools(const RemoteServer *server) {
    Duration remaining_ttl = server->expires_at - clock_now(server->engine->context->clock);
    // A `remaining_ttl` far above the maximum means that the list was stored before the clock was set back.
    return remote_server_is_fresh(server) || (remaining_ttl > 0 && remaining_ttl < 2 * MAX_TOOL_LIST_TTL);
}

void remote_server_invalidate_tools(RemoteServer *server) {
    server->expires_at = server->fresh_until = 0;
    save_cached_state(server);
}

void remote_server_defer_call(RemoteServer *server, Call *call, bool must_list) {
    call_move(call, &server->waiting);
    server->must_list |= must_list || !remote_server_has_valid_tools(server);
    if (!server->discovery_request)
        discover_server(server);
}

// A limit whose `only` misspells a tool name would never apply.
static void warn_of_tool_typos(const RemoteServer *server) {
    const Provider *provider = server->provider;
    for (guint i = 0; i < provider->limits->len; i++) {
        const Limit *limit = provider->limits->pdata[i];
        for (char **name = limit->operation_names; name && *name; name++) {
            const char *nearest = text_find_closest(*name, tool_list_get_names(server->tools));
            if (nearest && text_is_typo(*name, nearest) && !g_str_equal(*name, nearest) &&
                !provider_get_operation(provider, *name))
                log_line(server->engine->context->log,
                         "warning: the %s limit of %s names `%s`, which the server does not list; did you "
                         "mean `%s`?",
                         limit->name, provider->name, *name, nearest);
        }
    }
}

static void apply_discovery(RemoteServer *server) {
    const Clock *clock = server->engine->context->clock;
    mcp_protocol_assign(&server->protocol, server->pending_protocol);
    server->is_connected = true;
    server->discovery_generation++;
    if (server->tool_list_json->len) {
        g_clear_pointer(&server->tools, tool_list_free);
        server->tools = tool_list_new(slice_from_buffer(g_string_append_c(server->tool_list_json, ']')),
                                      mcp_protocol_is_stateless(server->protocol));
        server->expires_at = clock_now(clock) + server->ttl;
        server->fresh_until = clock_get_monotonic(clock) + TOOL_LIST_FRESH_DURATION;
        warn_of_tool_typos(server);
    }
    save_cached_state(server);
}

void remote_server_finish_discovery(RemoteServer *server, const Error *error) {
    if (!error)
        apply_discovery(server);
    else if (server->has_sent_initialize &&
             server->pending_protocol.session_id) // close the session that this discovery opened
        control_request_start_detached(server, server->pending_protocol, NULL, (Slice){0});
    server->must_list = false;
    // Dispatching may queue a call again, for the next discovery.
    for (guint remaining = server->waiting.length; remaining; remaining--) {
        Call *call = server->waiting.head->data;
        if (!error)
            dispatch_deferred_call(call);
        else if (call->rpc->mismatch == MISMATCH_POSSIBLE)
            call_fail(call, g_steal_pointer(&call->attempt_result.error));
        else
            call_fail(call, error_copy(error));
    }
}

static void close_session(G_GNUC_UNUSED void *provider, void *value, G_GNUC_UNUSED void *data) {
    RemoteServer *server = value;
    g_clear_pointer(&server->discovery_request, call_free);
    if (server->protocol.session_id && server->is_connected && !is_session_reusable(server))
        control_request_start_detached(server, server->protocol, NULL, (Slice){0});
}

void remote_servers_close(Engine *engine) {
    if (!engine->servers)
        return;
    g_hash_table_foreach(engine->servers, close_session, NULL);
    // Requests that a pause blocks are dropped.
    do
        engine_run_once(engine, engine->in_flight.length);
    while (engine->in_flight.length || engine->received.length);
    g_clear_pointer(&engine->servers, g_hash_table_unref);
}
