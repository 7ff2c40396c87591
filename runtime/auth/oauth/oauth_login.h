// The authorization code flow with PKCE, and logout. The caller directs the user to the authorization URL,
// and passes in the query of the redirect:
//
//     Login *login = oauth_login_new(context, provider, &error);
//     ... listen, on oauth_login_get_registered_port if it is available ...
//     const char *url = oauth_login_begin(login, redirect_uri, &error);
//     ... until oauth_login_matches_state(login, query) ...
//     oauth_login_finish(login, query, &error);
//
// Every step blocks. Error messages may contain secrets, all of which are registered in `context->secrets`.
#pragma once

#include "base/context.h"
#include "config/provider.h"

typedef struct OAuthLogin OAuthLogin;

// Discovers the authorization server.
OAuthLogin *oauth_login_new(const Context *context, const Provider *provider, Error **error);
void oauth_login_free(OAuthLogin *login);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OAuthLogin, oauth_login_free)

// Returns the port of the redirect URI that the saved client was registered with, or 0.
uint16_t oauth_login_get_registered_port(const OAuthLogin *login);

// Selects or registers a client. Returns the authorization URL, which `login` owns.
const char *oauth_login_begin(OAuthLogin *login, const char *redirect_uri, Error **error);

// Whether `query`, a table of decoded names and values, has the `state` of this login.
bool oauth_login_matches_state(const OAuthLogin *login, GHashTable *query);

// Exchanges the authorization code in `query` for tokens, and saves them, replacing any others. `query` must
// satisfy oauth_login_matches_state.
bool oauth_login_finish(OAuthLogin *login, GHashTable *query, Error **error);

// Deletes the saved session, then asks the server to revoke its tokens. A failed revocation is only logged.
bool oauth_logout(const Context *context, const Provider *provider, bool *was_signed_in, Error **error);
