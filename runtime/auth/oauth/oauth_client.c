#include "auth/oauth/oauth_client.h"

#include "auth/oauth/oauth_challenge.h"
#include "auth/oauth/oauth_json.h"
#include "config/variables.h"
#include "format/json/scan.h"
#include "format/json/write.h"

#define MANUAL_REGISTRATION_HINT "; register one there yourself, and set `auth: {oauth: {client_id: ID}}`"

static const char *const CLIENT_AUTH_METHODS[] = {"none", "client_secret_basic", "client_secret_post", NULL};

// Returns the first of CLIENT_AUTH_METHODS that the server supports, skipping "none" if `has_secret`. Falls
// back to "none".
static const char *select_auth_method(const AuthServerMetadata *metadata, bool has_secret) {
    for (const char *const *method = CLIENT_AUTH_METHODS + has_secret; *method; method++)
        if (!metadata->client_auth_methods || oauth_list_contains(metadata->client_auth_methods, *method))
            return *method;
    return "none";
}

static char *expand_setting(const char *text, const Auth *auth, Error **error) {
    char *value = config_expand(text, auth->source_location, error);
    return value ? g_strstrip(value) : NULL;
}

static bool use_configured_client(const Auth *auth, const AuthServerMetadata *metadata,
                                  const Tokens *old_tokens, Tokens *tokens, Error **error) {
    if (!(tokens->client_id = expand_setting(auth->oauth.client_id, auth, error)) ||
        (auth->oauth.client_secret &&
         !(tokens->client_secret = expand_setting(auth->oauth.client_secret, auth, error))))
        return false;
    if (!auth->oauth.issuer && g_strcmp0(old_tokens->client_id, tokens->client_id) == 0 &&
        !g_str_equal(old_tokens->issuer, metadata->issuer))
        return fail(error, ERROR_INVALID_CONFIG,
                    "%s: this client belongs to %s, but the server now signs in at %s; if it is valid there "
                    "too, say so with `issuer`",
                    auth->source_location, old_tokens->issuer, metadata->issuer);
    tokens->client_auth = g_strdup(tokens->client_secret ? select_auth_method(metadata, true) : "none");
    return true;
}

static bool register_client(OAuthHttpClient *http_client, const AuthServerMetadata *metadata,
                            const char *redirect_uri, Tokens *tokens, Error **error) {
    static const char *const headers[] = {"Content-Type: application/json", "Accept: application/json", NULL};
    if (!metadata->registration_endpoint)
        return fail(error, ERROR_INVALID_CONFIG,
                    "%s does not let clients register themselves" MANUAL_REGISTRATION_HINT, metadata->issuer);
    g_autoptr(GString) request =
        g_string_new("{\"client_name\":\"Ration\",\"application_type\":\"native\","
                     "\"response_types\":[\"code\"],\"grant_types\":[\"authorization_code\"");
    g_string_append(request, metadata->lacks_refresh_grant ? "]" : ",\"refresh_token\"]");
    json_write_optional_text(request, "token_endpoint_auth_method", select_auth_method(metadata, false));
    json_write_optional_text(request, "scope",
                             metadata->scope); // otherwise the server may restrict the client to its default
    g_string_append(request, ",\"redirect_uris\":[");
    json_write_string(request, slice_from_string(redirect_uri));
    g_string_append(request, "]}");

    OAuthHttpResponse response;
    if (!oauth_http_send(http_client, metadata->registration_endpoint, headers, request->str, &response,
                         error))
        return false;
    if (response.status / 100 != 2 ||
        !(tokens->client_id = oauth_json_get_string(response.json, "client_id"))) {
        g_autofree char *summary =
            g_strconcat(metadata->issuer, " did not register Ration as a client", NULL);
        Error *rejection = oauth_http_create_error(&response, ERROR_UNAUTHORIZED, summary);
        error_append(rejection, MANUAL_REGISTRATION_HINT);
        return error_propagate(error, rejection);
    }
    tokens->client_secret = oauth_json_get_string(response.json, "client_secret");
    tokens->registered_for = g_strdup(redirect_uri);
    Slice expiry;
    double seconds;
    if (tokens->client_secret && json_get_member(response.json, "client_secret_expires_at", &expiry) &&
        json_parse_number(expiry, &seconds) && seconds > 0)
        tokens->client_expires_at = duration_from_seconds(seconds);
    if (!(tokens->client_auth = oauth_json_get_string(response.json, "token_endpoint_auth_method")))
        tokens->client_auth = g_strdup(tokens->client_secret ? select_auth_method(metadata, true) : "none");
    return g_strv_contains(CLIENT_AUTH_METHODS, tokens->client_auth) ||
           fail(error, ERROR_BAD_RESPONSE, "%s requires the unsupported client authentication method %s",
                metadata->issuer, tokens->client_auth);
}

bool oauth_client_select(OAuthHttpClient *http_client, const Provider *provider,
                         const AuthServerMetadata *metadata, const char *redirect_uri,
                         const Tokens *old_tokens, Tokens *tokens, Error **error) {
    const OAuthSettings *settings = &provider->auth.oauth;
    if (settings->client_id)
        return use_configured_client(&provider->auth, metadata, old_tokens, tokens, error);
    if (settings->client_metadata_url && metadata->supports_client_metadata_documents) {
        tokens->client_id = g_strdup(settings->client_metadata_url);
        tokens->client_auth = g_strdup("none");
        return true;
    }
    // A server reports an unknown client only to the browser, so a client is reused only while it has a
    // refresh token. A client whose secret expires is not reused, since the new session would expire with it.
    if (!old_tokens->refresh_token || old_tokens->client_expires_at ||
        g_strcmp0(old_tokens->registered_for, redirect_uri) != 0 ||
        !g_str_equal(old_tokens->issuer, metadata->issuer) ||
        !oauth_scope_contains_all(old_tokens->scope, metadata->scope))
        return register_client(http_client, metadata, redirect_uri, tokens, error);
    tokens->client_id = g_strdup(old_tokens->client_id);
    tokens->client_secret = g_strdup(old_tokens->client_secret);
    tokens->client_auth = g_strdup(old_tokens->client_auth);
    tokens->registered_for = g_strdup(redirect_uri);
    return true;
}
