#include "auth/oauth/oauth_grant.h"

#include "auth/oauth/oauth_json.h"
#include "format/json/scan.h"

// A token is refreshed this long before it expires, or a quarter of its lifetime before if that is less.
#define MAX_REFRESH_MARGIN MINUTE

static char *build_basic_auth_header(const Tokens *tokens) {
    g_autoptr(GString) pair = g_string_new(NULL);
    g_string_append_uri_escaped(pair, tokens->client_id, NULL, false);
    g_string_append_c(pair, ':');
    g_string_append_uri_escaped(pair, tokens->client_secret, NULL, false);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair->str, pair->len);
    return g_strconcat("Authorization: Basic ", encoded, NULL);
}

static bool post_as_client(OAuthHttpClient *http_client, const char *url, const Tokens *tokens, GString *form,
                           OAuthHttpResponse *response, Error **error) {
    g_autofree char *basic = NULL;
    if (tokens->client_secret && g_strcmp0(tokens->client_auth, "client_secret_basic") == 0)
        basic = build_basic_auth_header(tokens);
    else
        oauth_form_add(form, "client_id", tokens->client_id);
    if (g_strcmp0(tokens->client_auth, "client_secret_post") == 0)
        oauth_form_add(form, "client_secret", tokens->client_secret);
    const char *headers[] = {"Content-Type: application/x-www-form-urlencoded", "Accept: application/json",
                             basic, NULL};
    return oauth_http_send(http_client, url, headers, form->str, response, error);
}

// Classifies by the OAuth error code, not the status: a 403 from a proxy or a 404 during a deployment does
// not invalidate the session.
static Error *create_token_error(const OAuthHttpResponse *response) {
    static const char *const permanent_codes[] = {"invalid_grant",
                                                  "invalid_client",
                                                  "unauthorized_client",
                                                  "unsupported_grant_type",
                                                  "invalid_scope",
                                                  "invalid_target",
                                                  NULL};
    static const char *const transient_codes[] = {"temporarily_unavailable", "server_error", NULL};
    Error *error =
        oauth_http_create_error(response, ERROR_BAD_RESPONSE, "the authorization server gave no token");
    if (error->provider_code && g_strv_contains(permanent_codes, error->provider_code))
        error->code = ERROR_UNAUTHORIZED;
    else if (error->provider_code && g_strv_contains(transient_codes, error->provider_code))
        error->code = ERROR_SERVICE_UNAVAILABLE;
    return error;
}

static bool is_bearer_token(Slice response, const char *token) {
    g_autofree char *type = oauth_json_get_string(response, "token_type");
    while (g_ascii_isgraph(*token))
        token++;
    return !*token && (!type || g_ascii_strcasecmp(type, "bearer") == 0);
}

static void set_lifetime(Tokens *tokens, Slice response, Time now) {
    Slice value;
    double seconds;
    bool is_known =
        json_get_member(response, "expires_in", &value) && json_parse_number(value, &seconds) && seconds > 0;
    Duration lifetime = is_known ? duration_from_seconds(seconds) : 0;
    tokens->expires_at = lifetime ? now + lifetime : 0;
    tokens->refresh_at = tokens->expires_at - MIN(MAX_REFRESH_MARGIN, lifetime / 4);
}

bool oauth_grant_request(OAuthHttpClient *http_client, Tokens *tokens, GString *form, Time now,
                         Error **error) {
    OAuthHttpResponse response;
    oauth_form_add(form, "resource", tokens->resource);
    if (!post_as_client(http_client, tokens->token_endpoint, tokens, form, &response, error))
        return false;
    g_autofree char *access_token =
        response.status / 100 == 2 ? oauth_json_get_string(response.json, "access_token") : NULL;
    if (!access_token)
        return error_propagate(error, create_token_error(&response));
    if (!is_bearer_token(response.json, access_token))
        return fail(error, ERROR_BAD_RESPONSE, "what the authorization server gave is not a bearer token");
    g_free(tokens->access_token);
    tokens->access_token = g_steal_pointer(&access_token);
    char *refresh_token = oauth_json_get_string(response.json, "refresh_token");
    if (refresh_token) {
        g_free(tokens->refresh_token);
        tokens->refresh_token = refresh_token;
    }
    // Records the granted scope, so that a later login for additional scopes retains the server's defaults.
    if (!tokens->scope)
        tokens->scope = oauth_json_get_string(response.json, "scope");
    set_lifetime(tokens, response.json, now);
    return true;
}

bool oauth_grant_refresh(OAuthHttpClient *http_client, Tokens *tokens, Time now, Error **error) {
    g_autoptr(GString) form = g_string_new("grant_type=refresh_token");
    oauth_form_add(form, "refresh_token", tokens->refresh_token);
    return oauth_grant_request(http_client, tokens, form, now, error);
}

bool oauth_grant_revoke(OAuthHttpClient *http_client, const Tokens *tokens, Error **error) {
    g_autoptr(GString) form = g_string_new(NULL);
    oauth_form_add(form, "token", tokens->refresh_token ? tokens->refresh_token : tokens->access_token);
    oauth_form_add(form, "token_type_hint", tokens->refresh_token ? "refresh_token" : "access_token");
    OAuthHttpResponse response;
    return post_as_client(http_client, tokens->revocation_endpoint, tokens, form, &response, error) &&
           (response.status / 100 == 2 ||
            error_propagate(error, oauth_http_create_error(&response, ERROR_BAD_RESPONSE,
                                                           "the authorization server refused")));
}
