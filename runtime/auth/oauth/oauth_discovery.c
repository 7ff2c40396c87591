#include "auth/oauth/oauth_discovery.h"

#include "auth/oauth/oauth_challenge.h"
#include "auth/oauth/oauth_files.h"
#include "auth/oauth/oauth_json.h"
#include "base/url.h"

#define RESOURCE_METADATA "/.well-known/oauth-protected-resource"
#define ISSUER_METADATA "/.well-known/oauth-authorization-server"
#define OPENID_METADATA "/.well-known/openid-configuration"

typedef struct {
    OAuthHttpClient *http_client;
    const Provider *provider;
    AuthServerMetadata *metadata;
    const char *current_scope;
    OAuthChallenge challenge;
    bool is_issuer_assumed; // the issuer is assumed to be the server's origin
    bool allows_anonymous;  // `tools/list` without a token did not return 401
} Discovery;

// The parts of a URL, as they are written.
typedef struct {
    char *root;   // the scheme and host
    char *path;   // without a final slash
    char *suffix; // that slash, unless it is the whole path, and the query
} UrlParts;

static UrlParts split_url(const char *url) {
    const char *path = url_get_path(url);
    size_t length = strcspn(path, "?#");
    const char *suffix = path + length - (length > 1 && path[length - 1] == '/');
    length -= length && path[length - 1] == '/';
    return (UrlParts){g_strndup(url, path - url), g_strndup(path, length),
                      g_strndup(suffix, strcspn(suffix, "#"))};
}

static void url_parts_clear(UrlParts *parts) {
    g_free(parts->root);
    g_free(parts->path);
    g_free(parts->suffix);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(UrlParts, url_parts_clear)

static void replace_if_set(char **target, char **replacement) {
    if (*replacement) {
        g_free(*target);
        *target = g_steal_pointer(replacement);
    }
}

// Sends `tools/list` without a token, to obtain a challenge. A REST API has no request that is guaranteed to
// be free, so it relies on the challenge that earlier calls saved.
static bool request_challenge(Discovery *discovery, Error **error) {
    static const char *const headers[] = {"Content-Type: application/json",
                                          "Accept: application/json, text/event-stream", NULL};
    static const char request[] = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/list\"}";
    OAuthHttpResponse response;
    if (!discovery->provider->mcp)
        return true;
    if (!oauth_http_send(discovery->http_client, discovery->provider->mcp, headers, request, &response,
                         error))
        return false;
    g_auto(OAuthChallenge) received = oauth_challenge_parse(response.headers);
    discovery->allows_anonymous = response.status != 401;
    replace_if_set(&discovery->challenge.metadata_url, &received.metadata_url);
    replace_if_set(&discovery->challenge.scope, &received.scope);
    return true;
}

// Sets `*found` to the first document at `urls` that exists and has the member `key`; otherwise leaves it
// empty. Frees each of `urls`, and skips consecutive duplicates.
static bool fetch_first_document(Discovery *discovery, char **urls, const char *key, Slice *found,
                                 Error **error) {
    bool ok = true;
    for (char **url = urls; ok && *url && !found->data; url++) {
        OAuthHttpResponse response;
        if (url > urls && g_str_equal(*url, url[-1]))
            continue;
        ok = oauth_http_get(discovery->http_client, *url, &response, error);
        g_autofree char *value =
            ok && response.status == 200 ? oauth_json_get_string(response.json, key) : NULL;
        if (value)
            *found = response.json;
    }
    for (char **url = urls; *url; url++)
        g_free(*url);
    return ok;
}

// Whether `resource` is the URL `server` or one of its ancestors. A query can identify a tenant, so it must
// match if `resource` has one.
static bool resource_covers_server(const char *resource, const char *server) {
    g_autofree char *resource_origin = url_get_origin(resource);
    g_autofree char *server_origin = url_get_origin(server);
    g_auto(UrlParts) resource_parts = split_url(resource);
    g_auto(UrlParts) server_parts = split_url(server);
    const char *query = strchr(resource_parts.suffix, '?');
    return g_strcmp0(resource_origin, server_origin) == 0 && !strchr(resource, '#') &&
           (!query || g_strcmp0(query, strchr(server_parts.suffix, '?')) == 0) &&
           g_str_has_prefix(server_parts.path, resource_parts.path) &&
           strchr("/", server_parts.path[strlen(resource_parts.path)]);
}

static bool read_resource_metadata(Discovery *discovery, Slice document, Error **error) {
    AuthServerMetadata *metadata = discovery->metadata;
    const char *server = oauth_get_server_url(discovery->provider);
    const char *selected = discovery->provider->auth.oauth.issuer;
    metadata->resource = oauth_json_get_string(document, "resource");
    if (!resource_covers_server(metadata->resource, server))
        return fail(error, ERROR_BAD_RESPONSE, "%s offers a sign-in for another server, %s", server,
                    metadata->resource);
    g_auto(GStrv) issuers = oauth_json_get_strings(document, "authorization_servers");
    bool has_issuers = issuers && *issuers;
    if (!has_issuers && !selected)
        return fail(error, ERROR_BAD_RESPONSE, "%s names no authorization server; set `issuer`", server);
    if (has_issuers && selected && !oauth_list_contains(issuers, selected))
        return fail(error, ERROR_INVALID_CONFIG, "%s: `issuer` is %s, but %s signs in at %s",
                    discovery->provider->auth.source_location, selected, server, *issuers);
    metadata->issuer = g_strdup(selected ? selected : *issuers);
    g_auto(GStrv) scopes = oauth_json_get_strings(document, "scopes_supported");
    metadata->scope = scopes && *scopes ? g_strjoinv(" ", scopes) : NULL;
    return true;
}

static bool fetch_resource_metadata(Discovery *discovery, Slice *document, Error **error) {
    g_auto(UrlParts) server = split_url(oauth_get_server_url(discovery->provider));
    const char *challenge_url = discovery->challenge.metadata_url;
    char *urls[] = {g_strdup(challenge_url),
                    g_strconcat(server.root, RESOURCE_METADATA, server.path, server.suffix, NULL),
                    g_strconcat(server.root, RESOURCE_METADATA, server.path, NULL),
                    g_strconcat(server.root, RESOURCE_METADATA, NULL), NULL};
    return fetch_first_document(discovery, challenge_url ? urls : urls + 1, "resource", document, error);
}

static bool fetch_issuer_metadata(Discovery *discovery, Slice *document, Error **error) {
    g_auto(UrlParts) issuer = split_url(discovery->metadata->issuer);
    char *urls[] = {g_strconcat(issuer.root, ISSUER_METADATA, issuer.path, NULL),
                    g_strconcat(issuer.root, OPENID_METADATA, issuer.path, NULL),
                    g_strconcat(issuer.root, issuer.path, OPENID_METADATA, NULL), NULL};
    return fetch_first_document(discovery, urls, "issuer", document, error);
}

static bool read_issuer_metadata(Discovery *discovery, Slice document, Error **error) {
    AuthServerMetadata *metadata = discovery->metadata;
    g_autofree char *declared_issuer = oauth_json_get_string(document, "issuer");
    // The metadata URL is the same with and without a trailing slash, so an assumed issuer matches both.
    g_autofree char *issuer_with_slash = g_strconcat(metadata->issuer, "/", NULL);
    if (discovery->is_issuer_assumed && g_str_equal(declared_issuer, issuer_with_slash))
        replace_if_set(&metadata->issuer, &issuer_with_slash);
    if (!g_str_equal(declared_issuer, metadata->issuer))
        return fail(error, ERROR_BAD_RESPONSE, "the metadata of the issuer %s names another, %s",
                    metadata->issuer, declared_issuer);
    g_auto(GStrv) methods = oauth_json_get_strings(document, "code_challenge_methods_supported");
    if (!oauth_list_contains(methods, "S256"))
        return fail(error, ERROR_BAD_RESPONSE, "%s does not offer PKCE with S256, which a safe sign-in needs",
                    declared_issuer);
    metadata->authorization_endpoint = oauth_json_get_string(document, "authorization_endpoint");
    metadata->token_endpoint = oauth_json_get_string(document, "token_endpoint");
    metadata->registration_endpoint = oauth_json_get_string(document, "registration_endpoint");
    metadata->revocation_endpoint = oauth_json_get_string(document, "revocation_endpoint");
    metadata->client_auth_methods = oauth_json_get_strings(document, "token_endpoint_auth_methods_supported");
    g_auto(GStrv) grants = oauth_json_get_strings(document, "grant_types_supported");
    metadata->lacks_refresh_grant = grants && !oauth_list_contains(grants, "refresh_token");
    metadata->supports_client_metadata_documents =
        oauth_json_get_boolean(document, "client_id_metadata_document_supported");
    metadata->supports_iss_parameter =
        oauth_json_get_boolean(document, "authorization_response_iss_parameter_supported");
    if (!metadata->authorization_endpoint || !metadata->token_endpoint)
        return fail(error, ERROR_BAD_RESPONSE, "the metadata of %s lacks an authorization or token endpoint",
                    declared_issuer);
    return oauth_http_check_url(discovery->http_client, metadata->authorization_endpoint, error) &&
           oauth_http_check_url(discovery->http_client, metadata->token_endpoint, error);
}

// A 2025-03-26 server that publishes no metadata has its endpoints at fixed paths.
static bool use_default_endpoints(Discovery *discovery, Error **error) {
    AuthServerMetadata *metadata = discovery->metadata;
    if (discovery->allows_anonymous)
        return fail(error, ERROR_INVALID_CONFIG, "%s neither asks for a sign-in nor offers one",
                    discovery->provider->mcp);
    metadata->authorization_endpoint = g_strconcat(metadata->issuer, "/authorize", NULL);
    metadata->token_endpoint = g_strconcat(metadata->issuer, "/token", NULL);
    metadata->registration_endpoint = g_strconcat(metadata->issuer, "/register", NULL);
    return true;
}

static void choose_scope(Discovery *discovery, Slice issuer_document) {
    char **scope = &discovery->metadata->scope;
    GStrv configured = discovery->provider->auth.oauth.scopes;
    char *selected = configured ? g_strjoinv(" ", configured) : g_steal_pointer(&discovery->challenge.scope);
    replace_if_set(scope, &selected);
    if (discovery->challenge.additional_scope)
        oauth_scope_add(scope, discovery->current_scope);
    oauth_scope_add(scope, discovery->challenge.additional_scope);
    // Requested alone, `offline_access` would replace the server's default scopes.
    g_auto(GStrv) supported_scopes =
        issuer_document.data ? oauth_json_get_strings(issuer_document, "scopes_supported") : NULL;
    if (*scope && oauth_list_contains(supported_scopes, "offline_access"))
        oauth_scope_add(scope, "offline_access");
}

// Returns the resource identifier for a server without resource metadata. The browser displays it, so the
// userinfo, query and fragment, which may contain a key, are removed.
static char *canonicalize_url(const char *server) {
    g_autofree char *scheme = NULL, *host = NULL, *path = NULL;
    int port;
    if (!g_uri_split(server, G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, &scheme, NULL, &host, &port,
                     &path, NULL, NULL, NULL))
        return g_strndup(server, strcspn(server, "?#"));
    g_autofree char *lower_host = g_ascii_strdown(host, -1);
    return g_uri_join(G_URI_FLAGS_ENCODED, scheme, NULL, lower_host, port, g_str_equal(path, "/") ? "" : path,
                      NULL, NULL);
}

static bool discover_metadata(Discovery *discovery, Error **error) {
    AuthServerMetadata *metadata = discovery->metadata;
    const Provider *provider = discovery->provider;
    const char *server = oauth_get_server_url(provider);
    Slice resource = {0}, issuer = {0};
    for (char **origin = provider->origins; *origin; origin++)
        if (!oauth_http_check_url(discovery->http_client, *origin, error))
            return false;
    if (!request_challenge(discovery, error) || !fetch_resource_metadata(discovery, &resource, error) ||
        (resource.data && !read_resource_metadata(discovery, resource, error)))
        return false;
    bool is_issuer_assumed = discovery->is_issuer_assumed = !resource.data && !provider->auth.oauth.issuer;
    if (!resource.data) {
        const char *name = metadata->resource = canonicalize_url(server);
        metadata->issuer = is_issuer_assumed ? g_strndup(name, url_get_path(name) - name)
                                             : g_strdup(provider->auth.oauth.issuer);
    }
    if (!fetch_issuer_metadata(discovery, &issuer, error))
        return false;
    choose_scope(discovery, issuer);
    if (issuer.data)
        return read_issuer_metadata(discovery, issuer, error);
    if (is_issuer_assumed && provider->mcp)
        return use_default_endpoints(discovery, error);
    return fail(error, ERROR_BAD_RESPONSE, "%s publishes no OAuth metadata%s", metadata->issuer,
                is_issuer_assumed ? "; name its authorization server in `auth: {oauth: {issuer: URL}}`" : "");
}

AuthServerMetadata *auth_server_discover(OAuthHttpClient *http_client, const Provider *provider,
                                         const char *current_scope, Error **error) {
    g_autoptr(AuthServerMetadata) metadata = g_new0(AuthServerMetadata, 1);
    Discovery discovery = {http_client, provider, metadata, current_scope,
                           .challenge = oauth_challenge_load(provider)};
    bool ok = discover_metadata(&discovery, error);
    oauth_challenge_clear(&discovery.challenge);
    return ok ? g_steal_pointer(&metadata) : NULL;
}

void auth_server_metadata_free(AuthServerMetadata *metadata) {
    g_free(metadata->resource);
    g_free(metadata->scope);
    g_free(metadata->issuer);
    g_free(metadata->authorization_endpoint);
    g_free(metadata->token_endpoint);
    g_free(metadata->registration_endpoint);
    g_free(metadata->revocation_endpoint);
    g_strfreev(metadata->client_auth_methods);
    g_free(metadata);
}
