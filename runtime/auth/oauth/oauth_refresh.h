// One asynchronous token refresh: acquires the lock, reloads the tokens, sends the request unless another
// process has already refreshed them, and saves the result. A refresh token may be single-use, so this runs
// on its own thread: the new token is saved and the lock released even if the script is busy or blocked on
// input.
#pragma once

#include "auth/oauth/oauth_tokens.h"
#include "net/loop.h"

typedef struct OAuthRefresh OAuthRefresh;

// `stale_token` is the access token to replace, and `was_rejected` is whether the server has rejected it.
// `on_finished` is called from loop_poll.
OAuthRefresh *oauth_refresh_start(Loop *loop, const Clock *clock, const Provider *provider,
                                  const char *stale_token, bool was_rejected, void (*on_finished)(void *data),
                                  void *data);

// Waits for any request in flight, and frees `refresh`. Returns the current tokens, or NULL if they could not
// be loaded. `error` may be set in either case.
Tokens *oauth_refresh_finish(OAuthRefresh *refresh, Error **error);
