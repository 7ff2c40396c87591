// A saved OAuth session: the tokens, and everything needed to refresh them. The client and the token endpoint
// are saved with their issuer, so neither can be used with another issuer.
#pragma once

#include "config/provider.h"
#include "secrets/secrets.h"

// Owns its strings. An unknown value is NULL or 0. The field names are also the keys of the saved JSON file.
typedef struct {
    char *identity; // random, not secret; a refresh preserves it and a new login replaces it
    char *issuer;
    char *resource;
    char *token_endpoint;
    char *revocation_endpoint;

    char *client_id;
    char *client_secret;
    char *client_auth;    // "none", "client_secret_basic" or "client_secret_post"
    char *registered_for; // the redirect URI, if Ration registered the client itself
    Time client_expires_at;

    char *scope;        // the requested scope or, if none was requested, the granted one
    char *access_token; // NULL if nobody is signed in
    char *refresh_token;
    Time refresh_at;
    Time expires_at;
} Tokens;

char *tokens_get_path(const Provider *provider);

// Returns zeroed tokens if the saved file is missing or incomplete, or NULL on error.
Tokens *tokens_load(const Provider *provider, Error **error);

// The caller must hold the OAuthLock.
bool tokens_save(const Tokens *tokens, const Provider *provider, Error **error);

// Accepts NULL.
void tokens_free(Tokens *tokens);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tokens, tokens_free)

void tokens_register_secrets(const Tokens *tokens, Secrets *secrets);

// Whether `now` has reached `refresh_at` and `expires_at` respectively. False if that time is unknown.
bool tokens_need_refresh(const Tokens *tokens, Time now);
bool tokens_have_expired(const Tokens *tokens, Time now);
