// Requests, refreshes and revokes tokens. Each request authenticates as the client in `tokens`. The error is
// `unauthorized` if the server rejects the grant or the client; no other error means that the session is
// invalid.
#pragma once

#include "auth/oauth/oauth_http.h"
#include "auth/oauth/oauth_tokens.h"

// `form` contains the grant parameters. On success, updates `tokens` and computes their expiry from `now`.
bool oauth_grant_request(OAuthHttpClient *http_client, Tokens *tokens, GString *form, Time now,
                         Error **error);

// Preserves the refresh token unless the response contains a new one.
bool oauth_grant_refresh(OAuthHttpClient *http_client, Tokens *tokens, Time now, Error **error);

// `tokens` must have a revocation endpoint and an access token.
bool oauth_grant_revoke(OAuthHttpClient *http_client, const Tokens *tokens, Error **error);
