// Reports operations whose endpoint the provider has not published. Their limits are built in, and the user
// must configure the URL or path.
#include "engine/pipeline.h"

// Appends `auth` to the suggested configuration, since a new origin inherits no credential. It quotes only a
// variable reference, never a literal key.
static void append_auth(Error *error, const Auth *auth) {
    if (auth->kind == AUTH_BEARER && g_str_has_prefix(auth->value, "${"))
        error_append(error, ", auth: {bearer: \"%.*s}\"}", (int)strcspn(auth->value, ":}"), auth->value);
    else if (auth->kind != AUTH_NONE)
        error_append(error, ", auth: ...");
}

static Error *create_missing_server_error(const Operation *tool) {
    const Provider *provider = tool->provider;
    Error *error = tool->tool && !provider_get_operation(provider, tool->name)
                       ? provider_create_unknown_operation_error(provider, tool->name, ERROR_INVALID_CONFIG)
                       : error_new(ERROR_INVALID_CONFIG, "nothing was sent");
    error_append(error,
                 "%s tools need the URL of its MCP server, which is not published: add it to ration.yaml as "
                 "`providers: {%s: {mcp: URL",
                 g_str_has_suffix(error->message, "?") ? " Its" : "; its", provider->name);
    append_auth(error, &provider->auth);
    error_append(error, "}}`");
    return error;
}

bool check_endpoint_configured(const Call *call, Error **error) {
    const Operation *operation = call->operation;
    const EngineOptions *options = &call->engine->options;
    bool is_mcp = operation_is_mcp(operation);
    if (options->sandbox_url || !(is_mcp ? operation->provider->is_mcp_unknown : operation->is_path_unknown))
        return true;
    if (is_mcp)
        return error_propagate(error, create_missing_server_error(operation));
    g_autofree char *method = g_ascii_strdown(operation->method, -1);
    return fail(error, ERROR_INVALID_CONFIG,
                "its path is not published; take it from your account's documentation, and add it to "
                "ration.yaml as `providers: {%s: {operations: {%s: {%s: \"/PATH\"}}}}`",
                operation->provider->name, operation->name, method);
}
