#include <sys/stat.h>

#include "auth/oauth/oauth_challenge.h"
#include "auth/oauth/oauth_files.h"
#include "auth/oauth/oauth_refresh.h"
#include "engine/pipeline.h"

// The minimum interval between two refreshes, unless a rejected token triggers the second.
#define MIN_REFRESH_INTERVAL SECOND
#define MIN_REFRESH_RETRY_INTERVAL (10 * SECOND)
// If the server also rejects a token that was refreshed after a rejection, rejections trigger no further
// refresh for this long.
#define REJECTION_COOLDOWN MINUTE

enum { MAX_REJECTIONS = 3 };

// Times are monotonic.
struct OAuthSession {
    Engine *engine;
    const Provider *provider;

    char *path;
    Hash file_fingerprint;
    uint64_t checked_transaction; // in which the token file was last checked
    Tokens *tokens;               // never NULL
    char *header;                 // a GRefString, or NULL without an access token
    uint64_t identity;
    bool is_rejected; // the server has rejected the access token
    Duration cooldown_until;

    OAuthRefresh *refresh;
    Timer retry_timer;
    int attempt_count;
    Duration next_refresh_at;
    Error *error; // why the tokens could not be read, or were not refreshed
};

static Duration get_monotonic_time(const OAuthSession *session) {
    return clock_get_monotonic(session->engine->context->clock);
}

static bool is_refreshing(const OAuthSession *session) {
    return session->refresh || session->retry_timer.queue_node;
}

// Takes ownership of `tokens`.
static void set_tokens(OAuthSession *session, Tokens *tokens) {
    tokens_register_secrets(tokens, session->engine->context->secrets);
    if (g_strcmp0(tokens->access_token, session->tokens->access_token) != 0) {
        g_autofree char *line = g_strconcat("Authorization: Bearer ", tokens->access_token, NULL);
        g_clear_pointer(&session->header, g_ref_string_release);
        session->header = tokens->access_token ? g_ref_string_new(line) : NULL;
        session->is_rejected = false;
        session->next_refresh_at = session->cooldown_until = 0;
        g_clear_pointer(&session->error, error_free);
    }
    session->identity = tokens->identity ? hash_bytes(slice_from_string(tokens->identity)).low : 0;
    tokens_free(session->tokens);
    session->tokens = tokens;
}

static void set_error(OAuthSession *session, Error *error) {
    error_free(session->error);
    session->error = error;
}

// Another process may sign in, refresh or sign out at any time. Detecting that costs one stat per
// transaction.
static void reload_if_changed(OAuthSession *session) {
    uint64_t transaction = store_get_transaction_id(session->engine->reuse.store);
    if (session->checked_transaction == transaction || session->refresh)
        return;
    session->checked_transaction = transaction;
    struct stat file;
    if (stat(session->path, &file) != 0)
        file = (struct stat){0};
    int64_t attributes[] = {(int64_t)file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
    Hash fingerprint = hash_bytes((Slice){(const char *)attributes, sizeof attributes});
    if (hash_equal(&fingerprint, &session->file_fingerprint))
        return;
    session->file_fingerprint = fingerprint;
    Error *error = NULL;
    Tokens *tokens = tokens_load(session->provider, &error);
    set_tokens(session, tokens ? tokens : g_new0(Tokens, 1));
    if (!session->header)
        set_error(session, error);
}

static bool has_valid_token(const OAuthSession *session) {
    return session->header && !session->is_rejected &&
           !tokens_have_expired(session->tokens, clock_now(session->engine->context->clock));
}

static void requeue_waiting_calls(const OAuthSession *session) {
    for (GList *link = session->engine->awaiting_token.head, *next; link; link = next) {
        Call *call = link->data;
        next = link->next;
        if (call->request.credentials->oauth_session == session)
            admission_queue_push(session->engine->admission_queue, call);
    }
}

// Retries a refresh with the provider's retry policy. Returns whether a retry was scheduled.
static bool schedule_refresh_retry(OAuthSession *session, const Error *error) {
    Engine *engine = session->engine;
    Duration wait = error->retry_after
                        ? error->retry_after
                        : retry_compute_backoff(engine, session->provider, session->attempt_count);
    if (has_valid_token(session) || !error_code_is_retryable(error->code) ||
        session->attempt_count >= session->provider->max_attempts || wait > engine->options.max_wait)
        return false;
    timer_start(&session->retry_timer, engine->loop, wait);
    return true;
}

static void record_refresh_failure(OAuthSession *session, Error *error) {
    if (error->code == ERROR_UNAUTHORIZED)
        error_prefix(error, "the sign-in has ended: ");
    else if (error->code != ERROR_NOT_SAVED)
        error_prefix(error, "the sign-in is kept, but was not refreshed: ");
    if (has_valid_token(session))
        log_line(session->engine->context->log, "warning: %s: %s", session->provider->name, error->message);
    session->next_refresh_at =
        get_monotonic_time(session) + MAX(error->retry_after, MIN_REFRESH_RETRY_INTERVAL);
    set_error(session, error);
}

static void on_refreshed(void *data) {
    OAuthSession *session = data;
    bool was_rejected = session->is_rejected;
    g_autoptr(Error) error = NULL;
    Tokens *tokens = oauth_refresh_finish(g_steal_pointer(&session->refresh), &error);
    if (tokens)
        set_tokens(session, tokens);
    if (error && schedule_refresh_retry(session, error))
        return;
    session->attempt_count = 0;
    if (error) {
        record_refresh_failure(session, g_steal_pointer(&error));
    } else {
        set_error(session, NULL);
        session->is_rejected = false; // even if the server has given the same token again
        session->next_refresh_at = get_monotonic_time(session) + MIN_REFRESH_INTERVAL;
        session->cooldown_until = was_rejected ? get_monotonic_time(session) + REJECTION_COOLDOWN : 0;
    }
    requeue_waiting_calls(session);
}

static void start_refresh(void *data) {
    OAuthSession *session = data;
    Engine *engine = session->engine;
    session->attempt_count++;
    session->refresh =
        oauth_refresh_start(engine->loop, engine->context->clock, session->provider,
                            session->tokens->access_token, session->is_rejected, on_refreshed, session);
}

static bool needs_refresh(const OAuthSession *session) {
    if (!session->tokens->refresh_token)
        return false;
    if (get_monotonic_time(session) < session->next_refresh_at)
        return session->is_rejected && !session->error;
    return session->is_rejected ||
           tokens_need_refresh(session->tokens, clock_now(session->engine->context->clock));
}

// Returns a new error if a request is certain to be rejected for lack of a valid token, or NULL.
static Error *create_token_error(const OAuthSession *session) {
    const Provider *provider = session->provider;
    Error *error;
    if (has_valid_token(session))
        return NULL;
    if (session->error)
        error = error_copy(session->error);
    else if (session->header && !session->tokens->refresh_token)
        error = error_new(ERROR_UNAUTHORIZED, "the sign-in has ended");
    else if (!session->header && provider->auth.kind == AUTH_OAUTH)
        error = error_new(ERROR_UNAUTHORIZED, "you are not signed in");
    else
        return NULL; // the server may need no token, or accept one that was issued with a short lifetime
    return error->code == ERROR_UNAUTHORIZED ? oauth_append_login_hint(error, provider) : error;
}

bool oauth_session_intercept_call(Call *call) {
    OAuthSession *session = call->request.credentials->oauth_session;
    if (!session)
        return false;
    reload_if_changed(session);
    if (!is_refreshing(session) && !call->is_stopping && needs_refresh(session))
        start_refresh(session);
    if (is_refreshing(session)) {
        call_move(call, &call->engine->awaiting_token);
        return true;
    }
    Error *error = create_token_error(session);
    if (error)
        call_fail(call, error);
    return error;
}

const struct curl_slist *oauth_session_build_headers(Call *call, const struct curl_slist *other_headers) {
    const OAuthSession *session = call->request.credentials->oauth_session;
    call_oauth_state_clear(call);
    if (!session || !session->header)
        return other_headers;
    call->oauth.header =
        (struct curl_slist){g_ref_string_acquire(session->header), (struct curl_slist *)other_headers};
    return &call->oauth.header;
}

void call_oauth_state_clear(Call *call) {
    g_clear_pointer(&call->oauth.header.data, g_ref_string_release);
}

// Counts a rejection and, if a refresh is allowed, marks the token as rejected. Returns whether there is, or
// will be, a token that the call has not tried.
static bool request_other_token(OAuthSession *session, Call *call) {
    reload_if_changed(session);
    if (!session->header || call->is_stopping || ++call->oauth.rejection_count > MAX_REJECTIONS)
        return false;
    if (session->header != call->oauth.header.data)
        return true;
    if (!session->tokens->refresh_token || call->oauth.has_refreshed ||
        get_monotonic_time(session) < session->cooldown_until)
        return false;
    return session->is_rejected = call->oauth.has_refreshed = true;
}

static void append_login_advice(const OAuthSession *session, Error *error, const OAuthChallenge *challenge) {
    const Provider *provider = session->provider;
    if (challenge->is_insufficient_scope &&
        oauth_scope_contains_all(session->tokens->scope, challenge->additional_scope) && session->header) {
        error_append(error, "; the sign-in lacks a scope that %s",
                     challenge->additional_scope ? "it asked for and was not granted"
                                                 : "the server does not name");
        return;
    }
    if (challenge->additional_scope)
        error_append(error, "; the sign-in needs the scope `%.200s`", challenge->additional_scope);
    oauth_challenge_save(provider, challenge);
    oauth_append_login_hint(error, provider);
    if (provider->auth.kind == AUTH_NONE && !session->header && !challenge->metadata_url)
        error_append(error, " or, if it takes a key, set `auth`");
}

bool oauth_session_try_resubmit(Call *call) {
    OAuthSession *session = call->request.credentials->oauth_session;
    Error *error = call->attempt_result.error;
    int status = call->transfer.status;
    if (!session || !status || status == 407)
        return false;
    bool is_rejected = error && error->code == ERROR_UNAUTHORIZED;
    if (!is_rejected && session->header == call->oauth.header.data)
        session->cooldown_until = 0;
    if (!is_rejected && status != 403)
        return false;

    g_auto(OAuthChallenge) challenge = oauth_challenge_parse(slice_from_buffer(call->transfer.headers));
    bool may_repeat = call->is_idempotent || call->attempt_result.is_unprocessed;
    if (is_rejected && !challenge.is_insufficient_scope && may_repeat && request_other_token(session, call)) {
        admission_queue_push(call->engine->admission_queue, call);
        return true;
    }
    if (is_rejected || challenge.is_insufficient_scope)
        append_login_advice(session, error, &challenge);
    return false;
}

uint64_t oauth_session_poll_identity(OAuthSession *session) {
    if (session)
        reload_if_changed(session);
    return session ? session->identity : 0;
}

static void sign_in_free(void *data) {
    OAuthSession *session = data;
    if (session->refresh)
        tokens_free(oauth_refresh_finish(session->refresh, NULL));
    timer_stop(&session->retry_timer);
    tokens_free(session->tokens);
    g_clear_pointer(&session->header, g_ref_string_release);
    error_free(session->error);
    g_free(session->path);
    g_free(session);
}

OAuthSession *oauth_session_get(Engine *engine, const Provider *provider, const Credentials *credentials) {
    if (!oauth_is_enabled(provider) || credentials_have_header(credentials, "Authorization"))
        return NULL;
    if (!engine->oauth_sessions)
        engine->oauth_sessions = g_hash_table_new_full(NULL, NULL, NULL, sign_in_free);
    OAuthSession *session = g_hash_table_lookup(engine->oauth_sessions, provider);
    if (session)
        return session;
    session = g_new(OAuthSession, 1);
    *session = (OAuthSession){
        .engine = engine,
        .provider = provider,
        .path = tokens_get_path(provider),
        .checked_transaction = UINT64_MAX,
        .tokens = g_new0(Tokens, 1),
        .retry_timer = {.callback = start_refresh, .data = session},
    };
    g_hash_table_insert(engine->oauth_sessions, (void *)provider, session);
    return session;
}

void oauth_sessions_free(Engine *engine) {
    g_clear_pointer(&engine->oauth_sessions, g_hash_table_unref);
}
