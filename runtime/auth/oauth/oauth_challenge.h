// Parses the Bearer challenge in the WWW-Authenticate header of a rejected request. Calls save it to a file,
// for the next login.
#pragma once

#include "config/provider.h"

// Owns its strings, any of which may be NULL. Scopes are separated by spaces.
typedef struct {
    char *metadata_url;
    char *scope;                // the scope to request at login
    char *additional_scope;     // the scope that a token lacked
    bool is_insufficient_scope; // `error` is `insufficient_scope`, with or without a scope
} OAuthChallenge;

// `headers` are as in net/headers.h.
OAuthChallenge oauth_challenge_parse(Slice headers);
void oauth_challenge_clear(OAuthChallenge *challenge);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OAuthChallenge, oauth_challenge_clear)

// Merges `challenge` into the saved one: `additional_scope` accumulates, and the other fields are replaced if
// set. The saved challenge is only a hint, so read and write errors are ignored.
void oauth_challenge_save(const Provider *provider, const OAuthChallenge *challenge);
OAuthChallenge oauth_challenge_load(const Provider *provider);
bool oauth_challenge_delete(const Provider *provider, Error **error);

// Adds the scopes in `additional` to the owned string `*scope`, without duplicates. Either may be NULL.
void oauth_scope_add(char **scope, const char *additional);

// Whether `scope` contains every scope in `required`. Either may be NULL.
bool oauth_scope_contains_all(const char *scope, const char *required);
