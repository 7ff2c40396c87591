#include "auth/oauth/oauth_refresh.h"

#include <signal.h>

#include "auth/oauth/oauth_files.h"
#include "auth/oauth/oauth_grant.h"
#include "base/system/memory.h"

struct OAuthRefresh {
    uv_async_t done;
    Loop *loop;
    GThread *thread;
    void (*on_finished)(void *data);
    void *data;
    int is_cancelled; // atomic

    // Owned by the thread until it is joined.
    const Clock *clock;
    const Provider *provider;
    char *stale_token;
    bool was_rejected;
    Tokens *tokens;
    Error *error;
};

// Discards the refresh token and, if `was_rejected`, expires the access token, so that later calls neither
// repeat the refresh nor spend quota on a request with an invalid token.
static void invalidate_session(OAuthRefresh *refresh, bool was_rejected) {
    g_clear_pointer(&refresh->tokens->refresh_token, g_free);
    if (was_rejected)
        refresh->tokens->expires_at = 1; // in the past on any clock; 0 would mean unknown
    tokens_save(refresh->tokens, refresh->provider, NULL);
}

static void refresh_under_lock(OAuthRefresh *refresh) {
    Error **error = &refresh->error;
    Tokens *tokens = refresh->tokens = tokens_load(refresh->provider, error);
    if (!tokens || !tokens->refresh_token)
        return;
    Time now = clock_now(refresh->clock);
    bool is_same_token = g_strcmp0(tokens->access_token, refresh->stale_token) == 0;
    if (!(is_same_token && refresh->was_rejected) && !tokens_need_refresh(tokens, now))
        return;
    g_autoptr(OAuthHttpClient) http_client = oauth_http_new(refresh->provider, error);
    if (http_client && oauth_grant_refresh(http_client, tokens, now, error))
        tokens_save(tokens, refresh->provider, error);
    else if ((*error)->code == ERROR_UNAUTHORIZED)
        invalidate_session(refresh, is_same_token && refresh->was_rejected);
}

static void *run_refresh_thread(void *data) {
    OAuthRefresh *refresh = data;
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    OAuthLock *lock = oauth_lock_acquire(refresh->provider, &refresh->is_cancelled, &refresh->error);
    if (lock) {
        refresh_under_lock(refresh);
        oauth_lock_release(lock);
    }
    uv_async_send(&refresh->done);
    return NULL;
}

static void on_done(uv_async_t *done) {
    OAuthRefresh *refresh = done->data;
    refresh->on_finished(refresh->data);
}

OAuthRefresh *oauth_refresh_start(Loop *loop, const Clock *clock, const Provider *provider,
                                  const char *stale_token, bool was_rejected, void (*on_finished)(void *data),
                                  void *data) {
    OAuthRefresh *refresh = g_new(OAuthRefresh, 1);
    *refresh = (OAuthRefresh){.done.data = refresh,
                              .loop = loop,
                              .on_finished = on_finished,
                              .data = data,
                              .clock = clock,
                              .provider = provider,
                              .stale_token = g_strdup(stale_token),
                              .was_rejected = was_rejected};
    uv_async_init(loop_get_uv(loop), &refresh->done, on_done);
    loop_inhibit_time_skip(loop);
    refresh->thread = memory_start_thread("refresh", run_refresh_thread, refresh);
    return refresh;
}

Tokens *oauth_refresh_finish(OAuthRefresh *refresh, Error **error) {
    g_atomic_int_set(&refresh->is_cancelled, true);
    g_thread_join(refresh->thread);
    loop_allow_time_skip(refresh->loop);
    g_free(refresh->stale_token);
    if (refresh->error)
        error_propagate(error, refresh->error);
    loop_close_and_free(&refresh->done);
    return refresh->tokens;
}
