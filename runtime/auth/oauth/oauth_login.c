#include "auth/oauth/oauth_login.h"

#include "auth/oauth/oauth_challenge.h"
#include "auth/oauth/oauth_client.h"
#include "auth/oauth/oauth_files.h"
#include "auth/oauth/oauth_grant.h"
#include "net/nonce.h"

struct OAuthLogin {
    const Context *context;
    const Provider *provider;
    OAuthHttpClient *http_client;
    AuthServerMetadata *metadata;
    Tokens *old_tokens;
    Tokens *tokens;
    char *redirect_uri;
    char *state;
    char *verifier;
    char *url;
};

static char *compute_code_challenge(const char *verifier) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guchar digest[NONCE_BYTES];
    g_checksum_update(checksum, (const guchar *)verifier, -1);
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    return nonce_encode_base64url(digest);
}

// Ignores load errors: a corrupt session file must not prevent login or logout.
static Tokens *load_tokens_or_empty(const Context *context, const Provider *provider) {
    Tokens *tokens = tokens_load(provider, NULL);
    if (tokens)
        tokens_register_secrets(tokens, context->secrets);
    return tokens ? tokens : g_new0(Tokens, 1);
}

OAuthLogin *oauth_login_new(const Context *context, const Provider *provider, Error **error) {
    g_autoptr(OAuthLogin) login = g_new(OAuthLogin, 1);
    *login = (OAuthLogin){context, provider, .old_tokens = load_tokens_or_empty(context, provider),
                          .tokens = g_new0(Tokens, 1)};
    if (!(login->http_client = oauth_http_new(provider, error)) ||
        !(login->metadata =
              auth_server_discover(login->http_client, provider, login->old_tokens->scope, error)))
        return NULL;
    Tokens *tokens = login->tokens;
    tokens->identity = nonce_new();
    tokens->issuer = g_strdup(login->metadata->issuer);
    tokens->resource = g_strdup(login->metadata->resource);
    tokens->token_endpoint = g_strdup(login->metadata->token_endpoint);
    tokens->revocation_endpoint = g_strdup(login->metadata->revocation_endpoint);
    tokens->scope = g_strdup(login->metadata->scope);
    return g_steal_pointer(&login);
}

void oauth_login_free(OAuthLogin *login) {
    g_clear_pointer(&login->http_client, oauth_http_free);
    g_clear_pointer(&login->metadata, auth_server_metadata_free);
    tokens_free(login->old_tokens);
    tokens_free(login->tokens);
    g_free(login->redirect_uri);
    g_free(login->state);
    g_free(login->verifier);
    g_free(login->url);
    g_free(login);
}

uint16_t oauth_login_get_registered_port(const OAuthLogin *login) {
    int port = 0;
    if (login->old_tokens->registered_for)
        g_uri_split_network(login->old_tokens->registered_for, G_URI_FLAGS_NONE, NULL, NULL, &port, NULL);
    return MAX(port, 0);
}

const char *oauth_login_begin(OAuthLogin *login, const char *redirect_uri, Error **error) {
    const Tokens *tokens = login->tokens;
    if (!oauth_client_select(login->http_client, login->provider, login->metadata, redirect_uri,
                             login->old_tokens, login->tokens, error))
        return NULL;
    tokens_register_secrets(tokens, login->context->secrets);
    login->redirect_uri = g_strdup(redirect_uri);
    login->state = nonce_new();
    login->verifier = nonce_new();
    secrets_add(login->context->secrets, login->verifier);

    g_autofree char *challenge = compute_code_challenge(login->verifier);
    g_autoptr(GString) query = g_string_new("response_type=code&code_challenge_method=S256");
    oauth_form_add(query, "code_challenge", challenge);
    oauth_form_add(query, "client_id", tokens->client_id);
    oauth_form_add(query, "redirect_uri", redirect_uri);
    oauth_form_add(query, "state", login->state);
    oauth_form_add(query, "resource", tokens->resource);
    oauth_form_add(query, "scope", tokens->scope);
    const char *endpoint = login->metadata->authorization_endpoint;
    return login->url = g_strconcat(endpoint, strchr(endpoint, '?') ? "&" : "?", query->str, NULL);
}

bool oauth_login_matches_state(const OAuthLogin *login, GHashTable *query) {
    return login->state && g_strcmp0(g_hash_table_lookup(query, "state"), login->state) == 0;
}

// RFC 9207. No other parameter of the query may be trusted or displayed until this check has passed.
static bool check_issuer(const AuthServerMetadata *metadata, const char *received_issuer, Error **error) {
    if (received_issuer ? g_str_equal(received_issuer, metadata->issuer) : !metadata->supports_iss_parameter)
        return true;
    return fail(error, ERROR_BAD_RESPONSE, "the answer may not be from %s: its `iss` %s", metadata->issuer,
                received_issuer ? "names another issuer" : "is missing");
}

static Error *create_authorization_error(const OAuthLogin *login, GHashTable *query) {
    const char *code = g_hash_table_lookup(query, "error");
    Error *error = error_new(ERROR_UNAUTHORIZED, "%s did not approve the sign-in", login->metadata->issuer);
    oauth_append_error_details(error, code, g_hash_table_lookup(query, "error_description"));
    if (g_strcmp0(code, "invalid_scope") == 0)
        error_append(error, "; set `scopes`, or forget those that calls asked for with `ration logout %s`",
                     login->provider->name);
    return error;
}

bool oauth_login_finish(OAuthLogin *login, GHashTable *query, Error **error) {
    const char *code = g_hash_table_lookup(query, "code");
    if (!check_issuer(login->metadata, g_hash_table_lookup(query, "iss"), error))
        return false;
    if (!code || g_hash_table_contains(query, "error"))
        return error_propagate(error, create_authorization_error(login, query));
    secrets_add(login->context->secrets, code);

    g_autoptr(GString) form = g_string_new("grant_type=authorization_code");
    oauth_form_add(form, "code", code);
    oauth_form_add(form, "code_verifier", login->verifier);
    oauth_form_add(form, "redirect_uri", login->redirect_uri);
    if (!oauth_grant_request(login->http_client, login->tokens, form, clock_now(login->context->clock),
                             error))
        return false;
    tokens_register_secrets(login->tokens, login->context->secrets);
    g_autoptr(OAuthLock) lock = oauth_lock_acquire(login->provider, NULL, error);
    return lock && tokens_save(login->tokens, login->provider, error);
}

static Tokens *remove_saved_tokens(const Context *context, const Provider *provider, Error **error) {
    g_autoptr(OAuthLock) lock = oauth_lock_acquire(provider, NULL, error);
    g_autoptr(Tokens) tokens = load_tokens_or_empty(context, provider);
    g_autofree char *path = tokens_get_path(provider);
    return lock && oauth_file_remove(path, error) && oauth_challenge_delete(provider, error)
               ? g_steal_pointer(&tokens)
               : NULL;
}

bool oauth_logout(const Context *context, const Provider *provider, bool *was_signed_in, Error **error) {
    g_autoptr(Tokens) tokens = remove_saved_tokens(context, provider, error);
    if (!tokens)
        return false;
    *was_signed_in = tokens->access_token;
    if (!tokens->access_token || !tokens->revocation_endpoint)
        return true;
    g_autoptr(Error) revoke_error = NULL;
    g_autoptr(OAuthHttpClient) http_client = oauth_http_new(provider, &revoke_error);
    if (!http_client || !oauth_grant_revoke(http_client, tokens, &revoke_error))
        log_line(context->log, "The tokens are gone from this machine, but were not revoked: %s",
                 revoke_error->message);
    return true;
}
