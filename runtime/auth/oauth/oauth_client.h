// Selects or registers the OAuth client that identifies Ration to an authorization server.
#pragma once

#include "auth/oauth/oauth_discovery.h"
#include "auth/oauth/oauth_tokens.h"

// Sets the client fields of `tokens` from the first available of: the configured client; the configured
// client metadata document, if the server supports those; the client in `old_tokens`, if it was registered
// with the same issuer, redirect URI and scopes, and does not expire; a dynamically registered new client.
bool oauth_client_select(OAuthHttpClient *http_client, const Provider *provider,
                         const AuthServerMetadata *metadata, const char *redirect_uri,
                         const Tokens *old_tokens, Tokens *tokens, Error **error);
