// The stage that supplies calls with an OAuth access token. Included by engine/pipeline.h.
//
// The token is not part of a call's Credentials, since it may be replaced while the call waits: the admission
// queue checks for a valid token just before it charges the call, and the header is added when the request is
// sent. A call that the cache or the journal serves therefore needs no token.
#pragma once

#include "auth/credentials.h"
#include "base/hash.h"
#include "engine/call.h"

// Per-call state of this stage.
typedef struct {
    uint64_t identity;        // of the session when the cache key was computed
    struct curl_slist header; // of its last request; `data` is a GRefString, or NULL if it had no token
    int rejection_count;
    bool has_refreshed; // a rejection of this call has triggered a refresh
} CallOAuthState;

// The provider's OAuth session, or NULL if `credentials` do not use OAuth. The engine owns it.
OAuthSession *oauth_session_get(Engine *engine, const Provider *provider, const Credentials *credentials);

// Waits for a refresh in progress, so that its tokens are saved.
void oauth_sessions_free(Engine *engine);

// Reloads the token file if it has changed, and returns an id of the signed-in user that is stable across
// refreshes. 0 if nobody is signed in or `session` is NULL.
uint64_t oauth_session_poll_identity(OAuthSession *session);

// Call just before admission. Returns true if it has moved the call to `awaiting_token` or failed it.
bool oauth_session_intercept_call(Call *call);

// Returns the Authorization header, if there is a token, followed by `other_headers`, which must outlive the
// request.
const struct curl_slist *oauth_session_build_headers(Call *call, const struct curl_slist *other_headers);

// For a settled attempt: if the token was rejected and another is available, requeues the call and returns
// true. Otherwise appends login advice to an error that a login would fix.
bool oauth_session_try_resubmit(Call *call);

void call_oauth_state_clear(Call *call);
